"""The `arrays` engine: every agent's own state, in blocks that a compiled kernel advances."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.compiled.jit import Floats, Integers
from simulator.compiled.lanes import WIDTH, Real
from simulator.compiled.team import STOP
from simulator.engine import array_kernel
from simulator.engine.array_kernel import (
    BLOCKS_IN_A_TILE,
    ROWS_IN_A_TILE,
    Agents,
    Orders,
    Workspace,
)
from simulator.engine.layout import CohortShape, blocks_for, lay_out, panel_lanes, share_out
from simulator.games.board import Board
from simulator.games.prices import new_prices
from simulator.learning.draws import HEADS_PER_BLOCK
from simulator.scenario.behaviour import Behaviour
from simulator.scenario.frames import BY_STRATEGY, Frames, new_frames
from simulator.scenario.population import draw_parameters, first_attractions, portions
from simulator.scenario.setup import Segment, Setup

_EXPERIENCE_DIMENSIONS = {1, 3, 4}  # η, κ and the initial experience


class ArrayEngine:
    """The agents of some replicates. `state` is all that a checkpoint needs."""

    def __init__(self, setup: Setup, replicates: range) -> None:
        self.setup, self.replicates = setup, replicates
        self.layout = layout = lay_out(cohort_shapes(setup))
        count = len(replicates)
        self.state: dict[str, NDArray[Any]] = {
            "attractions": _aligned(count, layout.attractions),
            "experience": _aligned(count, layout.experience),
            "choices": np.zeros((count, layout.choices), np.uint16),
        }
        for_batch = layout.attractions if setup.spec.population.batch > 1 else 0
        self._batch_arrays = _aligned(count, for_batch), _aligned(count, for_batch)
        self._enter(setup.segments[0], start=True)

    def advance(
        self, segment: Segment, steps: range, signals: Integers, workers: int = 1
    ) -> Frames:
        """Play some steps of a segment, with this many threads on each round."""
        if segment is not self._segment:
            self._enter(segment, start=False)
        layout, board, batch = self.layout, segment.board, self.setup.spec.population.batch
        panel = (len(steps) * batch, BY_STRATEGY + 3 * layout.most_strategies, layout.panel)
        frames = new_frames(board, len(self.replicates), len(steps), panel)
        state = self.state["attractions"], self.state["experience"], self.state["choices"]
        agents = Agents(*state, *self._batch_arrays, *self._parameters, layout.spans)
        sums = _aligned(2, layout.sums)
        workers = min(workers, len(layout.spans))
        bounds = share_out(layout, workers).tolist() if workers > 1 else [0, len(layout.spans)]
        when = np.uint64(self.setup.seed), self.replicates.start, steps.start, batch

        def work(worker: int) -> None:
            try:
                orders = Orders(*when, worker, workers, bounds[worker], bounds[worker + 1])
                space = _workspace(board, layout.most_strategies)
                array_kernel.advance(orders, board, agents, space, sums, frames, signals)
            except BaseException:
                signals[STOP] = 1  # or the rest of the team would wait for ever
                raise

        if workers == 1:
            work(0)
        else:
            with ThreadPoolExecutor(workers - 1) as team:
                others = team.map(work, range(1, workers))
                work(0)
                list(others)
        if not layout.panel:
            return frames
        return frames._replace(panel=frames.panel.take(panel_lanes(layout), axis=3))

    def _enter(self, segment: Segment, start: bool) -> None:
        """Draw the segment's parameters and, at the start, the first attractions with them."""
        self._segment, cohorts = segment, self.setup.cohorts
        strides = np.array([varying_parameters(each) for each in segment.behaviours], np.int64)
        blocks = np.array([[blocks_for(cohort.size)] for cohort in cohorts])
        lengths = WIDTH * np.maximum(strides * blocks, 1)
        starts = np.cumsum(lengths).reshape(lengths.shape) - lengths
        parameters = _aligned(len(self.replicates), int(lengths.sum()))
        for index, (cohort, behaviour) in enumerate(zip(cohorts, segment.behaviours, strict=True)):
            for portion in portions(cohort):
                drawn = draw_parameters(self.setup, behaviour, self.replicates, portion)
                skipped = portion.start - cohort.first_agent
                for values, first, varies in zip(
                    drawn, starts[index], strides[index], strict=False
                ):
                    width = len(portion) if varies else WIDTH
                    parameters[:, first + skipped * varies :][:, :width] = values
                if start:
                    numbers = (
                        np.arange(portion.start, portion.stop)[None]
                        if cohort.start.is_listed
                        else None
                    )
                    attractions = first_attractions(cohort, behaviour.linear, drawn.rate, numbers)
                    self._start(index, skipped, len(portion), attractions, drawn.experience)
        linear = np.array([behaviour.linear for behaviour in segment.behaviours])
        self._parameters: tuple[Any, Any, Any, Any] = parameters, starts, strides, linear

    def _start(
        self, cohort: int, skipped: int, agents: int, attractions: list[Real], experience: Real
    ) -> None:
        spans = self.layout.spans
        span, size, blocks = (
            spans[self.layout.first_spans[cohort]],
            len(attractions),
            blocks_for(agents),
        )
        target = self.state["attractions"][:, span["attractions"] + skipped * size :]
        target = target[:, : blocks * size * WIDTH].reshape(-1, blocks, size, WIDTH)
        for strategy, values in enumerate(attractions):
            if np.ndim(values):
                values = np.pad(values, ((0, 0), (0, -agents % WIDTH))).reshape(-1, blocks, WIDTH)
            target[:, :, strategy] = values
        target = self.state["experience"][:, span["experience"] :]
        if span["experience_stride"]:
            target[:, skipped : skipped + agents] = experience
        else:
            target[:, : WIDTH * np.count_nonzero(spans["cohort"] == cohort)] = experience


def cohort_shapes(setup: Setup) -> tuple[CohortShape, ...]:
    """What the layout needs to know of each cohort."""
    return tuple(
        CohortShape(
            cohort.size,
            len(cohort.strategies),
            cohort.watched,
            any(_own_experience(segment.behaviours[index]) for segment in setup.segments),
        )
        for index, cohort in enumerate(setup.cohorts)
    )


def varying_parameters(behaviour: Behaviour) -> list[bool]:
    """Whether the agents differ in rate, η, δ and κ. Stated as ρ, κ differs wherever η does."""
    spread = behaviour.spread
    through_rho = 1 in spread and behaviour.stated[3].key == "rho"
    return [0 in spread, 1 in spread, 2 in spread, 3 in spread or through_rho]


def _own_experience(behaviour: Behaviour) -> bool:
    return not _EXPERIENCE_DIMENSIONS.isdisjoint(behaviour.spread)


def _workspace(board: Board, strategies: int) -> Workspace:
    words = np.zeros(2 * (BLOCKS_IN_A_TILE * WIDTH // HEADS_PER_BLOCK + 1), np.uint64)
    ends = [
        0,
        1,
        BLOCKS_IN_A_TILE,
        2 * BLOCKS_IN_A_TILE,
        max(ROWS_IN_A_TILE, strategies),
        4 * strategies + 1,
    ]
    ends = [WIDTH * end for end in itertools.accumulate(ends)]
    lanes = _aligned(ends[-1])
    parts = (lanes[first:stop] for first, stop in itertools.pairwise(ends))
    return Workspace(new_prices(board), words, words.view(np.uint16), *parts)


def _aligned(*shape: int) -> Floats:
    """Zeros that start on a cache line, since a vector that straddles two costs two loads."""
    size = math.prod(shape)
    spare = np.zeros(size + 8)
    skip = -spare.__array_interface__["data"][0] % 64 // 8
    return spare[skip : skip + size].reshape(shape)
