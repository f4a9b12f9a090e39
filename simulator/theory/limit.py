"""The three deterministic limits, behind the same contract as an engine."""

import copy

import numpy as np

from simulator.compiled.jit import Floats, Integers
from simulator.compiled.lanes import WIDTH
from simulator.errors import InputError
from simulator.games.prices import new_prices
from simulator.scenario.behaviour import Parameters
from simulator.scenario.frames import Frames, new_frames
from simulator.scenario.population import first_attractions
from simulator.scenario.setup import Segment, Setup
from simulator.scenario.spec import limit_kind
from simulator.theory.node_steps import Nodes, advance_mean_field
from simulator.theory.nodes import distinct_agents, quadrature

MAX_DISTINCT_AGENTS = 10**7
_COHORT = np.dtype([(name, "i8") for name in ("first_block", "blocks", "first_row", "linear")])


class Limit:
    """A limit's state. `sewa` is `mean_field` for the setup's agents with δ = κ = E = 1."""

    def __init__(self, setup: Setup, kind: str) -> None:
        self.kind = kind = limit_kind(kind)
        self.setup = setup = setup.as_sewa() if kind == "sewa" else setup
        _check_size(setup, kind)
        sample = distinct_agents if kind == "adiabatic" else quadrature
        self._samples = [sample(setup, index) for index in range(len(setup.cohorts))]
        placed, blocks, rows = [], 0, 0
        behaviours = setup.segments[0].behaviours
        for cohort, (agents, _), behaviour in zip(
            setup.cohorts, self._samples, behaviours, strict=True
        ):
            count = -(-len(agents) // WIDTH)
            placed.append((blocks, count, rows, behaviour.linear))
            blocks, rows = blocks + count, rows + count * len(cohort.strategies)
        self._placed = placed
        by_node, attractions = np.zeros((6, blocks * WIDTH)), np.zeros(rows * WIDTH)
        arrays = by_node[0], by_node[1:5], by_node[5], attractions
        self.nodes = Nodes(np.array(placed, _COHORT), *arrays, **_scratch(rows * WIDTH, kind))
        self._enter(0, start=True)

    def advance(
        self, segment: Segment, steps: range, signals: Integers | None = None, workers: int = 1
    ) -> Frames:
        """Play some steps of a segment of `self.setup`."""
        if segment is not self.segment:
            self._enter(self.setup.segments.index(segment), start=False)
        board = segment.board
        frames, prices = new_frames(board, 1, len(steps)), new_prices(board)
        if self.kind == "adiabatic":
            from simulator.theory.adiabatic import advance_adiabatic, new_workspace

            advance_adiabatic(self.nodes, board, prices, frames, new_workspace(self.nodes, board))
        else:
            advance_mean_field(self.nodes, board, prices, frames)
        return frames

    @property
    def steps_at_once(self) -> int:
        """How many steps take a small fraction of a second, and little memory."""
        work = len(self.nodes.attractions) + 8 * len(self.segment.board.uses)
        return max(1, (100_000 if self.kind == "adiabatic" else 8_000_000) // work)

    def mean_eta(self, segment: Segment) -> Floats:
        """Each cohort's mean η, as a row."""
        index = self.setup.segments.index(segment)
        etas = ((agents, parameters[index].eta) for agents, parameters in self._samples)
        return np.array(
            [[np.average(eta, weights=agents) if np.ndim(eta) else eta for agents, eta in etas]]
        )

    def by_node(self, array: Floats, cohort: int) -> Floats:
        """A cohort's part of an array like the attractions, as a view [block, strategy, lane]."""
        _, blocks, first_row, _ = self._placed[cohort]
        size = len(self.setup.cohorts[cohort].strategies)
        return array[first_row * WIDTH :][: blocks * size * WIDTH].reshape(blocks, size, WIDTH)

    @property
    def distinct(self) -> int:
        """The number of nodes."""
        return sum(len(agents) for agents, _ in self._samples)

    def sample(self, cohort: int) -> tuple[Floats, Parameters]:
        """How many agents each of a cohort's nodes stands for, and their present parameters."""
        agents, by_segment = self._samples[cohort]
        return agents, by_segment[self.setup.segments.index(self.segment)]

    def settled_gains(self, cohort: int) -> Floats:
        """Each node's λ/E, once its experience has settled."""
        agents, (rate, eta, _, kappa, _) = self.sample(cohort)
        return np.full(len(agents), rate * (1 - eta * (1 - kappa)))

    def intensities(self, cohort: int) -> Floats:
        """What turns a cohort's attractions, as `by_node` shapes them, into log-odds."""
        first_block, blocks, _, linear = self._placed[cohort]
        rates = self.nodes.parameters[0, first_block * WIDTH :][: blocks * WIDTH]
        return (np.ones_like(rates) if linear else rates).reshape(blocks, 1, WIDTH)

    def node_probabilities(self, cohort: int) -> Floats:
        """What a cohort's nodes played the last step with, as [node, strategy]."""
        by_lane = self.by_node(self.nodes.probabilities, cohort).transpose(0, 2, 1)
        return np.array(by_lane).reshape(-1, by_lane.shape[2])[: len(self._samples[cohort].agents)]

    def copy(self, kind: str = "") -> "Limit":
        """A limit that goes on by itself from the same nodes, perhaps as another kind."""
        twin, nodes = copy.copy(self), self.nodes
        twin.kind = kind or self.kind
        twin.nodes = nodes._replace(
            parameters=nodes.parameters.copy(),
            experience=nodes.experience.copy(),
            attractions=nodes.attractions.copy(),
            **_scratch(len(nodes.attractions), twin.kind),
        )
        return twin

    def _enter(self, index: int, start: bool) -> None:
        self.segment, nodes = self.setup.segments[index], self.nodes
        for position, (agents, by_segment) in enumerate(self._samples):
            first_block, blocks, _, linear = self._placed[position]
            lanes = slice(first_block * WIDTH, (first_block + blocks) * WIDTH)
            # Padding repeats real nodes, so its numbers stay as tame as theirs.
            padded = Parameters(
                *(np.resize(v, blocks * WIDTH) if np.ndim(v) else v for v in by_segment[index])
            )
            for row, values in zip(nodes.parameters, padded, strict=False):
                row[lanes] = values
            if start:
                nodes.agents[lanes][: len(agents)] = agents
                nodes.experience[lanes] = padded.experience
                rate = nodes.parameters[0, lanes].reshape(blocks, WIDTH)
                target = self.by_node(nodes.attractions, position)
                for strategy, values in enumerate(
                    first_attractions(self.setup.cohorts[position], bool(linear), rate)
                ):
                    target[:, strategy] = values


def _scratch(length: int, kind: str) -> dict[str, Floats]:
    """In the mean field, a strategy costs those who choose it what it costs everyone."""
    probabilities, seen, own = np.zeros((3, length))
    return {
        "probabilities": probabilities,
        "seen": seen,
        "own": own if kind == "adiabatic" else seen,
    }


def _check_size(setup: Setup, kind: str) -> None:
    differ = [
        any(s.behaviours[i].spread for s in setup.segments) for i in range(len(setup.cohorts))
    ]
    distinct = sum(cohort.size for cohort, flag in zip(setup.cohorts, differ, strict=True) if flag)
    if kind == "adiabatic" and distinct > MAX_DISTINCT_AGENTS:
        cause = f"the adiabatic limit follows each of {distinct:,} agents that differ"
        raise InputError(cause, f"use at most {MAX_DISTINCT_AGENTS:,}, or the mean_field limit")
