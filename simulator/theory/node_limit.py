"""The limits whose state is a set of nodes: `sewa`, `mean_field` and `adiabatic`."""

import copy
import functools
from typing import NamedTuple, Self

import numpy as np

from simulator.compiled.jit import Floats, Integers, Structs
from simulator.compiled.lanes import WIDTH, Real, aligned_zeros
from simulator.games.round_costs import new_round_costs
from simulator.learning.rules import compiled_with
from simulator.model.population import first_attractions
from simulator.model.setup import Setup, Stretch
from simulator.recording.step_records import StepRecords, new_step_records
from simulator.theory.limit import Limit
from simulator.theory.node_steps import Nodes, advance_mean_field
from simulator.theory.nodes import COARSE_NODES, NODES, Sample, distinct_agents, quadrature

_COHORT = np.dtype([(name, "i8") for name in ("first_block", "blocks", "first_row", "rule")])


class NodeLimit(Limit):
    """`sewa` is `mean_field` for the setup's agents with δ = κ = E = 1."""

    def __init__(self, setup: Setup, kind: str, coarse: bool = False) -> None:
        self.kind, self._coarse = kind, coarse
        self.setup = setup = setup.as_sewa() if kind == "sewa" else setup
        setup.check_has_own_limits(kind)
        self._rules = compiled_with(setup.rules, "limits")
        self._samples = [self._sample(index) for index in range(len(setup.cohorts))]
        self._placed, blocks, rows = list[tuple[int, int, int, int]](), 0, 0
        for index, behaviour in enumerate(setup.stretches[0].behaviours):
            count = -(-len(self._samples[index].agents) // WIDTH)
            self._placed.append((blocks, count, rows, self._rules.position(behaviour.rule)))
            blocks, rows = blocks + count, rows + count * len(setup.cohorts[index].strategies)
        self._shape = _NodeShape.of(setup, np.array(self._placed, _COHORT), blocks, rows)
        self.nodes = self._shape.new_nodes(kind)
        self._enter(0, start=True)

    def advance(self, stretch: Stretch, steps: range) -> StepRecords:
        self._move_to(stretch)
        game = stretch.game_arrays
        records, round_costs = new_step_records(game, 1, len(steps)), new_round_costs(game)
        if self.kind == "adiabatic":
            from simulator.theory.adiabatic import advance_adiabatic, new_workspace

            advance_adiabatic(
                self._rules,
                self.nodes,
                game,
                round_costs,
                records.data[0],
                new_workspace(self.nodes, game),
            )
        else:
            advance_mean_field(self._rules, self.nodes, game, round_costs, records.data[0])
        return records

    def copy(self, kind: str = "") -> Self:
        """A limit that goes on by itself from the same nodes, perhaps as another kind."""
        twin, nodes = copy.copy(self), self.nodes
        twin.kind = kind or self.kind
        twin.nodes = self._shape.new_nodes(twin.kind)
        for name in ("agents", "values", "attractions"):
            getattr(twin.nodes, name)[:] = getattr(nodes, name)
        return twin

    @property
    def steps_at_once(self) -> int:
        work = len(self.nodes.attractions) + 8 * len(self.stretch.game_arrays.uses)
        return max(1, min((200_000 if self.kind == "adiabatic" else 8_000_000) // work, 2**15))

    @property
    def size(self) -> int:
        return 4 * self.nodes.attractions.nbytes + 3 * self.nodes.values.nbytes

    def shift(self, log_odds: Floats, afresh: bool = False) -> None:
        intensities = self.intensities()
        if afresh:
            self.rows[:] = 0
        self.rows[:] += log_odds[self.row_index[1], None] / np.where(intensities, intensities, 1)

    def node_probabilities(self, cohort: int) -> Floats:
        """What a cohort's nodes played the last step with, as [node, strategy]."""
        return self._of_each_node(self.nodes.probabilities, cohort)

    def node_attractions(self, cohort: int) -> Floats:
        """What they will play the next step with, likewise."""
        return self._of_each_node(self.nodes.attractions, cohort)

    @property
    def rows(self) -> Floats:
        """The attractions as a view [row, lane], with a row for each block and strategy."""
        return self.nodes.attractions.reshape(-1, WIDTH)

    @functools.cached_property
    def row_index(self) -> tuple[Integers, Integers, Integers]:
        """Each row's block, each row's slot, and each block's first row."""
        cohorts, blocks = self.stretch.game_arrays.cohorts, self.nodes.cohorts["blocks"]
        sizes = (cohorts["stop_slot"] - cohorts["first_slot"]).repeat(blocks)
        row_blocks, first_rows = np.arange(len(sizes)).repeat(sizes), sizes.cumsum() - sizes
        offsets = cohorts["first_slot"].repeat(blocks) - first_rows
        return row_blocks, np.arange(len(row_blocks)) + offsets[row_blocks], first_rows

    def intensities(self) -> Floats:
        """What turns `rows` into log-odds."""
        return self._intensities[self.row_index[0]]

    def set_value(self, name: str, value: float) -> None:
        """Set a parameter or state in every node of a limit whose agents follow one rule."""
        (rule,) = self.setup.rules
        self.nodes.values[rule.value_names().index(name)] = value

    def _of_each_node(self, array: Floats, cohort: int) -> Floats:
        by_lane = self._by_node(array, cohort).transpose(0, 2, 1)
        return np.array(by_lane, order="C").reshape(-1, by_lane.shape[2])[
            : len(self._samples[cohort].agents)
        ]

    def _by_node(self, array: Floats, cohort: int) -> Floats:
        _, blocks, first_row, _ = self._placed[cohort]
        size = len(self.setup.cohorts[cohort].strategies)
        return array[first_row * WIDTH :][: blocks * size * WIDTH].reshape(blocks, size, WIDTH)

    def _sample(self, cohort: int) -> Sample:
        if self.kind == "adiabatic":
            return distinct_agents(self.setup, cohort)
        return quadrature(self.setup, cohort, COARSE_NODES if self._coarse else NODES)

    def _move_to(self, stretch: Stretch) -> None:
        if stretch is not self.stretch:
            self._enter(self.setup.stretches.index(stretch), start=False)

    def _enter(self, index: int, start: bool) -> None:
        self.stretch, nodes = self.setup.stretches[index], self.nodes
        self._intensities = np.empty((self._shape.blocks, WIDTH))
        for position, (agents, by_stretch, file_rows) in enumerate(self._samples):
            first_block, blocks, _, _ = self._placed[position]
            own, rule = (
                slice(first_block, first_block + blocks),
                self.stretch.behaviours[position].rule,
            )
            parameters = {name: _padded(each, blocks) for name, each in by_stretch[index].items()}
            self._intensities[own] = rule(parameters).intensity()
            values = parameters | (rule.first_state(parameters) if start else {})
            for row, each in zip(nodes.values, values.values(), strict=False):
                row.reshape(-1, WIDTH)[own] = each
            if start:
                nodes.agents[first_block * WIDTH :][: len(agents)] = agents
                cohort, target = (
                    self.setup.cohorts[position],
                    self._by_node(nodes.attractions, position),
                )
                starts = first_attractions(cohort, rule, parameters, _padded(file_rows, blocks))
                for strategy, each in enumerate(starts):
                    target[:, strategy] = each


def _padded(values: Real, blocks: int) -> Real:
    """Padding repeats real nodes, so that its numbers stay as tame as theirs."""
    return np.resize(values, (blocks, WIDTH)) if isinstance(values, np.ndarray) else values


class _NodeShape(NamedTuple):
    """How much room a limit's nodes take."""

    cohorts: Structs
    blocks: int
    rows: int  # one for each block and strategy
    strategies: int
    places: Integers

    @classmethod
    def of(cls, setup: Setup, cohorts: Structs, blocks: int, rows: int) -> "_NodeShape":
        values = max(len(rule.value_names()) for rule in setup.rules)
        places = np.array([(value * blocks, 1) for value in range(values)]).ravel()
        strategies = max(len(cohort.strategies) for cohort in setup.cohorts)
        return cls(cohorts, blocks, rows, strategies, places)

    def new_nodes(self, kind: str) -> Nodes:
        values = len(self.places) // 2
        by_node = aligned_zeros(1 + values, self.blocks * WIDTH)
        attractions, probabilities, seen, own = aligned_zeros(4, self.rows * WIDTH)
        scratch = aligned_zeros((values + self.strategies) * WIDTH)
        return Nodes(
            cohorts=self.cohorts,
            agents=by_node[0],
            values=by_node[1:],
            places=self.places,
            weights=scratch[: values * WIDTH],
            gains=scratch[values * WIDTH :],
            attractions=attractions,
            probabilities=probabilities,
            seen=seen,
            # In the mean field, a strategy costs those who choose it what it costs everyone.
            own=own if kind == "adiabatic" else seen,
        )
