"""What the grid and the particles have in common."""

import abc
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, formula
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import RoundCosts, work_out_costs
from simulator.model.setup import Stretch
from simulator.recording.step_records import StepRecords
from simulator.theory.limit import Limit

UNMARKED = -1


class Conditions(NamedTuple):
    """How some steps are played. `marked` and `costs` are explained at `KineticLimit.advance`."""

    batch: int
    own_weight: bool
    costs: Floats
    marked: int


class KineticLimit(Limit):
    """A law of attractions in each cohort.

    With `own_weight`, each agent keeps the weight D/N in its foregone payoffs. That is no longer a
    limit, but it predicts how a population of N sorts.
    """

    kind = "kinetic"
    own_weight: bool

    def advance(
        self, stretch: Stretch, steps: range, costs: Floats | None = None, marked: int = UNMARKED
    ) -> StepRecords:
        """Play some steps of a stretch.

        Given `costs` [step, slot], agents learn from those, whatever their loads. With `marked`,
        each agent counts from the second step on only as far as it chose its strategy of that
        position in the first.
        """
        imposed = np.empty((0, 0)) if costs is None else np.array(costs, order="C")
        return self._play(
            stretch, len(steps), Conditions(self.setup.batch, self.own_weight, imposed, marked)
        )

    @abc.abstractmethod
    def _play(self, stretch: Stretch, steps: int, conditions: Conditions) -> StepRecords: ...

    @abc.abstractmethod
    def choice_products(self, cohort: int) -> Floats:
        """The mean of p_j·p_k over a cohort's agents in the coming step."""


@formula
def settle_costs(
    game: GameArrays, round_costs: RoundCosts, conditions: Conditions, step: int
) -> None:
    """Turn the costs at the expected loads into those that the agents learn from."""
    if conditions.own_weight:
        work_out_costs(game, round_costs)
    if len(conditions.costs):
        for slot in range(len(game.slots)):
            round_costs.slot_costs[slot] = conditions.costs[step, slot]
