"""The `arrays` engine: every agent's own state, in blocks that a compiled kernel advances."""

import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.compiled.jit import Integers
from simulator.compiled.lanes import WIDTH, Real, aligned_zeros
from simulator.compiled.team import STOP
from simulator.engine import array_kernel
from simulator.engine.array_kernel import Agents, Orders, Workspace
from simulator.engine.layout import (
    SMALL_POPULATION,
    CohortShape,
    blocks_for,
    lay_out,
    panel_lanes,
    share_out,
    tile_size,
)
from simulator.engine.pacing import Pacer
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import new_round_costs
from simulator.learning.draws import HEADS_PER_BLOCK
from simulator.model.behaviour import Behaviour
from simulator.model.population import draw_parameters, file_rows, first_attractions, portions
from simulator.model.setup import Setup, Stretch
from simulator.recording.step_records import BY_STRATEGY, StepRecords, new_step_records, pack

_LANES_THAT_OUTLAST_A_WAIT = 2**23


class ArrayEngine:
    """The agents of some replicates. `state` is all that a checkpoint needs.

    With a `width` of WIDTH the replicates are packed, and each agent is a block. Up to `workers`
    threads share each round.
    """

    def __init__(self, setup: Setup, replicates: range, workers: int) -> None:
        self.setup, self.replicates = setup, replicates
        self.width = WIDTH if len(replicates) >= WIDTH // 2 and can_pack(setup) else 1
        self._layout = layout = lay_out(_cohort_shapes(setup), self.width)
        self._workers = min(workers, len(layout.spans))
        self._rows = rows = -(-len(replicates) // self.width)
        self.state: dict[str, NDArray[Any]] = {
            "attractions": aligned_zeros(rows, layout.attractions),
            "experience": aligned_zeros(rows, layout.experience),
            "choices": np.zeros((rows, layout.choices), np.uint16),
        }
        for_batch = layout.attractions if setup.batch > 1 else 0
        self._batch_arrays = aligned_zeros(rows, for_batch), aligned_zeros(rows, for_batch)
        self._workspaces: list[Workspace] = []
        self._pacer = Pacer()
        self._enter(setup.stretches[0], start=True)

    def advance(self, stretch: Stretch, steps: range, signals: Integers) -> StepRecords:
        """Play some steps of a stretch."""
        if stretch is not self._stretch:
            self._enter(stretch, start=False)
        layout, game, batch = self._layout, stretch.game_arrays, self.setup.batch
        panel = (len(steps) * batch, BY_STRATEGY + 3 * layout.most_strategies, layout.panel)
        records = new_step_records(game, len(self.replicates), len(steps), panel, self.width)
        state = self.state["attractions"], self.state["experience"], self.state["choices"]
        agents = Agents(*state, *self._batch_arrays, *self._parameters, layout.spans)
        sums = aligned_zeros(2, layout.sums * self.width)
        workers = self._workers
        self._workspaces += (self._workspace(game) for _ in range(len(self._workspaces), workers))
        shared_out = share_out(layout, workers).tolist() if workers > 1 else []
        kernel = array_kernel.advance if self.width == 1 else array_kernel.advance_packs

        helpers: Any = ThreadPoolExecutor(workers - 1) if workers > 1 else contextlib.nullcontext()

        def play(part: slice, team: int) -> None:
            rounds = slice(part.start * batch, part.stop * batch)
            own = records._replace(data=records.data[:, part], panel=records.panel[:, rounds])
            when = np.uint64(self.setup.seed), self.replicates.start, steps[part].start, batch
            bounds = shared_out if team > 1 else [0, len(layout.spans)]

            def work(worker: int) -> None:
                try:
                    orders = Orders(*when, worker, team, bounds[worker], bounds[worker + 1])
                    kernel(orders, game, agents, self._workspaces[worker], sums, own, signals)
                except BaseException:
                    signals[STOP] = 1  # or the rest of the team would wait for ever
                    raise

            others = [helpers.submit(work, worker) for worker in range(1, team)]
            work(0)
            for other in others:
                other.result()

        with helpers:
            if workers > 1 and self._rows == 1 and layout.attractions < _LANES_THAT_OUTLAST_A_WAIT:
                self._pacer.run(len(steps), workers, play)
            else:
                play(slice(0, len(steps)), workers)
        if not layout.panel:
            return records
        return records._replace(panel=records.panel.take(panel_lanes(layout), axis=3))

    def _workspace(self, game: GameArrays) -> Workspace:
        layout, packed = self._layout, self.width > 1
        blocks, strategies = layout.most_blocks_in_a_tile, layout.most_strategies
        words = np.zeros(2 * WIDTH * (blocks // HEADS_PER_BLOCK + 2), np.uint64)
        lengths = 1, blocks, 2, layout.most_rows_in_a_tile, 4 * strategies + 1
        ends = [WIDTH * end for end in itertools.accumulate(lengths, initial=0)]
        lanes = aligned_zeros(ends[-1])
        by_users = np.empty((2, len(game.cost_functions.resources), (game.agents + 2) * packed))
        parts = (lanes[first:stop] for first, stop in itertools.pairwise(ends))
        return Workspace(
            new_round_costs(game, self.width), by_users, words, words.view(np.uint16), *parts
        )

    def _enter(self, stretch: Stretch, start: bool) -> None:
        """Draw the stretch's parameters and, at the start, the first attractions with them."""
        self._stretch, cohorts = stretch, self.setup.cohorts
        strides = np.array([varying_parameters(each) for each in stretch.behaviours], np.int64)
        blocks = np.array([[blocks_for(cohort.size * self.width)] for cohort in cohorts])
        lengths = WIDTH * np.maximum(strides * blocks, 1)
        starts = np.cumsum(lengths).reshape(lengths.shape) - lengths
        parameters = aligned_zeros(self._rows, int(lengths.sum()))

        def fill(index: int, portion: range) -> None:
            cohort, behaviour = cohorts[index], stretch.behaviours[index]
            drawn = draw_parameters(self.setup, behaviour, self.replicates, portion)
            skipped, lanes = portion.start - cohort.first_agent, len(portion) * self.width
            for values, first, varies in zip(drawn, starts[index], strides[index], strict=False):
                target = parameters[:, first + skipped * varies :]
                target[:, : lanes if varies else WIDTH] = self._in_lanes(values)
            if start:
                listed = cohort.start.is_listed
                numbers = file_rows(self.setup, self.replicates, portion) if listed else None
                attractions = first_attractions(cohort, behaviour.rule, drawn.rate, numbers)
                self._start(index, skipped, lanes, attractions, drawn.experience)

        work = [(index, each) for index, cohort in enumerate(cohorts) for each in portions(cohort)]
        shared = self._workers > 1 and len(work) > len(cohorts)  # else all cohorts are small
        with ThreadPoolExecutor(self._workers) as pool:
            list((pool.map if shared else map)(fill, *zip(*work, strict=True)))
        rules = np.array([behaviour.rule for behaviour in stretch.behaviours])
        self._parameters: tuple[Any, Any, Any, Any] = parameters, starts, strides, rules

    def _start(
        self, cohort: int, skipped: int, lanes: int, attractions: list[Real], experience: Real
    ) -> None:
        spans, size, blocks = self._layout.spans, len(attractions), blocks_for(lanes)
        span = spans[self._layout.first_spans[cohort]]
        target = self.state["attractions"][:, span["attractions"] + skipped * size :]
        target = target[:, : blocks * size * WIDTH].reshape(-1, blocks, size, WIDTH)
        for strategy, values in enumerate(map(self._in_lanes, attractions)):
            if np.ndim(values):
                values = np.pad(values, ((0, 0), (0, -lanes % WIDTH))).reshape(-1, blocks, WIDTH)
            target[:, :, strategy] = values
        target = self.state["experience"][:, span["experience"] :]
        if span["experience_stride"]:
            target[:, skipped : skipped + lanes] = self._in_lanes(experience)
        else:
            target[:, : WIDTH * np.count_nonzero(spans["cohort"] == cohort)] = experience

    def _in_lanes(self, values: Real) -> Real:
        return pack(values, self.width) if isinstance(values, np.ndarray) else values


def can_pack(setup: Setup) -> bool:
    """Whether packing the replicates pays, and adds each sum in the usual order."""
    return setup.agents <= SMALL_POPULATION and all(
        not cohort.watched and cohort.size <= tile_size(len(cohort.strategies))
        for cohort in setup.cohorts
    )


def varying_parameters(behaviour: Behaviour) -> list[bool]:
    """Whether the agents differ in rate, η, δ and κ. Stated as ρ, κ differs wherever η does."""
    rate, memory, delta, growth, _ = behaviour.stated
    through_rho = memory.varies and growth.key == "rho"
    return [rate.varies, memory.varies, delta.varies, growth.varies or through_rho]


def _cohort_shapes(setup: Setup) -> tuple[CohortShape, ...]:
    def own_experience(index: int) -> bool:
        stated = (stretch.behaviours[index].stated for stretch in setup.stretches)
        return any(s.memory.varies or s.growth.varies or s.experience.varies for s in stated)

    return tuple(
        CohortShape(cohort.size, len(cohort.strategies), cohort.watched, own_experience(index))
        for index, cohort in enumerate(setup.cohorts)
    )
