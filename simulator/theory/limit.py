"""The three deterministic limits, behind the same contract as an engine."""

import copy
import functools

import numpy as np

from simulator.compiled.jit import Floats, Integers, Structs
from simulator.compiled.lanes import WIDTH, aligned_zeros
from simulator.games.round_costs import new_round_costs
from simulator.learning.rules import choice_intensity
from simulator.model.behaviour import Parameters
from simulator.model.population import first_attractions
from simulator.model.setup import Setup, Stretch
from simulator.recording.step_records import StepRecords, new_step_records
from simulator.scenario.spec import limit_kind
from simulator.theory.node_steps import Nodes, advance_mean_field
from simulator.theory.nodes import distinct_agents, quadrature

_COHORT = np.dtype([(name, "i8") for name in ("first_block", "blocks", "first_row", "rule")])


class Limit:
    """A limit's state. `sewa` is `mean_field` for the setup's agents with δ = κ = E = 1."""

    def __init__(self, setup: Setup, kind: str) -> None:
        self.kind = kind = limit_kind(kind)
        self.setup = setup = setup.as_sewa() if kind == "sewa" else setup
        sample = distinct_agents if kind == "adiabatic" else quadrature
        self._samples = [sample(setup, index) for index in range(len(setup.cohorts))]
        self.distinct = sum(len(each.agents) for each in self._samples)
        self._placed, blocks, rows = list[tuple[int, int, int, int]](), 0, 0
        for index, behaviour in enumerate(setup.stretches[0].behaviours):
            count = -(-len(self._samples[index].agents) // WIDTH)
            self._placed.append((blocks, count, rows, behaviour.rule))
            blocks, rows = blocks + count, rows + count * len(setup.cohorts[index].strategies)
        self.nodes = _new_nodes(np.array(self._placed, _COHORT), blocks * WIDTH, rows * WIDTH, kind)
        self._enter(0, start=True)

    def advance(self, stretch: Stretch, steps: range) -> StepRecords:
        """Play some steps of a stretch of `self.setup`."""
        if stretch is not self.stretch:
            self._enter(self.setup.stretches.index(stretch), start=False)
        game = stretch.game_arrays
        records, round_costs = new_step_records(game, 1, len(steps)), new_round_costs(game)
        if self.kind == "adiabatic":
            from simulator.theory.adiabatic import advance_adiabatic, new_workspace

            advance_adiabatic(
                self.nodes, game, round_costs, records.data[0], new_workspace(self.nodes, game)
            )
        else:
            advance_mean_field(self.nodes, game, round_costs, records.data[0])
        return records

    def copy(self, kind: str = "") -> "Limit":
        """A limit that goes on by itself from the same nodes, perhaps as another kind."""
        twin, nodes = copy.copy(self), self.nodes
        twin.kind = kind or self.kind
        twin.nodes = _new_nodes(nodes.cohorts, len(nodes.agents), len(nodes.attractions), twin.kind)
        for name in ("agents", "parameters", "experience", "attractions"):
            getattr(twin.nodes, name)[:] = getattr(nodes, name)
        return twin

    @property
    def steps_at_once(self) -> int:
        """How many steps take a small fraction of a second, and little memory."""
        work = len(self.nodes.attractions) + 8 * len(self.stretch.game_arrays.uses)
        return max(1, min((200_000 if self.kind == "adiabatic" else 8_000_000) // work, 2**15))

    def mean_eta(self, stretch: Stretch) -> Floats:
        """Each cohort's mean η, as a row."""
        index = self.setup.stretches.index(stretch)
        etas = ((each.agents, each.parameters[index].eta) for each in self._samples)
        return np.array(
            [[eta if isinstance(eta, float) else np.average(eta, weights=w) for w, eta in etas]]
        )

    def sample(self, cohort: int) -> tuple[Floats, Parameters]:
        """How many agents each of a cohort's nodes stands for, and their present parameters."""
        sample = self._samples[cohort]
        return sample.agents, sample.parameters[self.setup.stretches.index(self.stretch)]

    def settled_gains(self, cohort: int) -> Floats:
        """Each node's λ/E, once its experience has settled."""
        agents, (rate, eta, _, kappa, _) = self.sample(cohort)
        return np.full(len(agents), rate * (1 - eta * (1 - kappa)))

    def node_probabilities(self, cohort: int) -> Floats:
        """What a cohort's nodes played the last step with, as [node, strategy]."""
        by_lane = self._by_node(self.nodes.probabilities, cohort).transpose(0, 2, 1)
        return np.array(by_lane).reshape(-1, by_lane.shape[2])[: len(self._samples[cohort].agents)]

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
        intensities = self.nodes.parameters[0].reshape(-1, WIDTH).copy()
        for first, blocks, _, rule in self._placed:
            intensities[first:][:blocks] = choice_intensity(rule, intensities[first:][:blocks])
        return intensities[self.row_index[0]]

    def _by_node(self, array: Floats, cohort: int) -> Floats:
        _, blocks, first_row, _ = self._placed[cohort]
        size = len(self.setup.cohorts[cohort].strategies)
        return array[first_row * WIDTH :][: blocks * size * WIDTH].reshape(blocks, size, WIDTH)

    def _enter(self, index: int, start: bool) -> None:
        self.stretch, nodes = self.setup.stretches[index], self.nodes
        for position, (agents, by_stretch, numbers) in enumerate(self._samples):
            first_block, blocks, _, rule = self._placed[position]
            lanes = slice(first_block * WIDTH, (first_block + blocks) * WIDTH)
            shape = (blocks, WIDTH)
            # Padding repeats real nodes, so its numbers stay as tame as theirs.
            *padded, numbers = (
                np.resize(values, shape) if isinstance(values, np.ndarray) else values
                for values in (*by_stretch[index], numbers)
            )
            for row, values in zip(nodes.parameters, padded, strict=False):
                row[lanes].reshape(shape)[:] = values
            if start:
                nodes.agents[lanes][: len(agents)] = agents
                nodes.experience[lanes].reshape(shape)[:] = padded[4]
                target = self._by_node(nodes.attractions, position)
                cohort = self.setup.cohorts[position]
                for strategy, values in enumerate(
                    first_attractions(cohort, rule, padded[0], numbers)
                ):
                    target[:, strategy] = values


def _new_nodes(cohorts: Structs, lanes: int, length: int, kind: str) -> Nodes:
    """In the mean field, a strategy costs those who choose it what it costs everyone."""
    by_node, (attractions, probabilities, seen, own) = (
        aligned_zeros(6, lanes),
        aligned_zeros(4, length),
    )
    state = by_node[0], by_node[1:5], by_node[5], attractions
    return Nodes(cohorts, *state, probabilities, seen, own if kind == "adiabatic" else seen)
