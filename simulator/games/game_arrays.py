"""A game and its players, packed for kernels.

A cohort is a run of agents with the same strategies and behaviour. A slot is one strategy of one
cohort. What a slot costs an agent depends on what the agent chose: it has one cost for those on
it, one for those on a strategy that shares nothing with it, and one for each overlap.
"""

import collections
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from simulator.compiled.jit import Integers, Structs
from simulator.games.cost_functions import CostFunctions, pack_cost_functions
from simulator.games.game import Game

_COHORT = np.dtype([(name, "i8") for name in ("first_slot", "stop_slot", "size", "counterfactual")])
_SLOT = np.dtype(
    [(name, "i8") for name in ("first_use", "stop_use", "first_overlap", "stop_overlap")]
)


class Players(Protocol):
    """What the game needs to know of a cohort."""

    @property
    def size(self) -> int: ...
    @property
    def strategies(self) -> tuple[str, ...]: ...
    @property
    def counterfactual(self) -> bool: ...


class GameArrays(NamedTuple):
    """`uses` lists each slot's resources, and `overlaps` the strategies that share any of them."""

    cost_functions: CostFunctions
    cohorts: Structs
    slots: Structs
    is_open: NDArray[np.bool_]
    uses: Integers
    overlaps: Integers
    agents: int
    weight: float
    endowment: float


def build_game_arrays(game: Game, cohorts: Sequence[Players]) -> GameArrays:
    """Pack a game for these cohorts."""
    cohort_rows, slots, is_open = [], list[tuple[int, ...]](), []
    uses: list[int] = []
    overlaps: list[int] = []
    for cohort in cohorts:
        first_slot = len(slots)
        users = collections.defaultdict(list)
        for position, name in enumerate(cohort.strategies if cohort.counterfactual else ()):
            for resource in game.strategies[name]:
                users[resource].append(position)
        for position, name in enumerate(cohort.strategies):
            first_use, first_overlap = len(uses), len(overlaps)
            uses += game.strategies[name]
            overlaps += sorted(set().union(*(users[r] for r in game.strategies[name])) - {position})
            slots.append((first_use, len(uses), first_overlap, len(overlaps)))
            is_open.append(game.is_open(name))
        cohort_rows.append((first_slot, len(slots), cohort.size, cohort.counterfactual))
    agents = sum(cohort.size for cohort in cohorts)
    return GameArrays(
        pack_cost_functions(game.resources),
        np.array(cohort_rows, _COHORT),
        np.array(slots, _SLOT),
        np.array(is_open),
        np.array(uses, np.int64),
        np.array(overlaps, np.int64),
        agents,
        game.demand / agents,
        game.endowment,
    )
