"""`ArrayEngine`: setting up the agents' arrays, and calling the kernel on one thread or more."""

import contextlib
import functools
import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from simulator.compiled.jit import Integers
from simulator.compiled.lanes import WIDTH, Real, aligned_zeros
from simulator.compiled.team import STOP
from simulator.engine.arrays import kernel
from simulator.engine.arrays.kernel import AgentArrays, ThreadShare, Workspace
from simulator.engine.arrays.layout import (
    SMALL_POPULATION,
    SUMS_PER_STRATEGY,
    CohortShape,
    blocks_for,
    lay_out,
    panel_lanes,
    share_out,
    tile_size,
)
from simulator.engine.arrays.pacing import Pacer
from simulator.engine.arrays.rule_values import RuleValues, in_lanes, values_per_agent
from simulator.engine.contract import Engine, EngineNeeds, seconds_to_find_costs
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import new_round_costs
from simulator.learning.draws import HEADS_PER_BLOCK
from simulator.learning.rules import compiled_with
from simulator.model.population import draw_parameters, file_rows, first_attractions, portions
from simulator.model.setup import Setup, Stretch
from simulator.recording.step_records import (
    StepRecords,
    new_step_records,
    panel_columns,
)

_LANES_THAT_OUTLAST_A_WAIT = 2**23
_SECONDS_PER_LANE = 7.5e-10


class ArrayEngine(Engine):
    """Many small replicates are bundled, with one in each lane. Threads share a large one."""

    name = "arrays"

    def __init__(self, setup: Setup, replicates: range, threads: int, agent_class: Any) -> None:
        super().__init__(setup, replicates, threads, agent_class)
        self.width = WIDTH if len(replicates) >= WIDTH // 2 and can_bundle(setup) else 1
        shapes = (CohortShape(c.size, len(c.strategies), c.followed) for c in setup.cohorts)
        self._layout = layout = lay_out(tuple(shapes), self.width)
        self._threads = min(threads, len(layout.thread_chunks))
        self._rows = rows = -(-len(replicates) // self.width)
        self._rules = compiled_with(setup.rules)
        self._values = RuleValues(setup, layout, rows, self.width)
        self.state = {
            "attractions": aligned_zeros(rows, layout.attractions),
            "choices": np.zeros((rows, layout.choices), np.uint16),
            **self._values.state_by_name,
        }
        for_batch = layout.attractions if setup.batch > 1 else 0
        self._gains = aligned_zeros(rows, for_batch)
        self._probabilities = aligned_zeros(rows, for_batch)
        self._workspaces: list[Workspace] = []
        self._pacer = Pacer()
        self._enter(setup.stretches[0], start=True)

    @classmethod
    def needs(cls, setup: Setup, may_bundle: bool) -> EngineNeeds:
        lanes = memory = 0
        copies = 3 if setup.batch > 1 else 1  # a batch keeps gains and probabilities too
        for index, cohort in enumerate(setup.cohorts):
            padded, size = blocks_for(cohort.size) * WIDTH, len(cohort.strategies)
            doubles = size * copies + values_per_agent(setup, index)
            lanes += padded * size
            memory += padded * (8 * doubles + 2) + 5 * 8 * WIDTH
        if may_bundle and setup.replicates >= WIDTH and can_bundle(setup):
            unpadded = sum(cohort.size for cohort, _ in setup.slots)
            seconds = seconds_to_find_costs(setup) / 8 + _SECONDS_PER_LANE * unpadded
            return EngineNeeds(seconds, memory, lanes, WIDTH)
        return EngineNeeds(seconds_to_find_costs(setup) + _SECONDS_PER_LANE * lanes, memory, lanes)

    def advance(self, stretch: Stretch, steps: range, signals: Integers) -> StepRecords:
        if stretch is not self._stretch:
            self._enter(stretch, start=False)
        layout, game, threads = self._layout, stretch.game_arrays, self._threads
        panel = len(steps) * self.setup.batch, panel_columns(self.setup), layout.panel
        records = new_step_records(game, len(self.replicates), len(steps), panel, self.width)
        while len(self._workspaces) < threads:
            self._workspaces.append(self._workspace(game))
        helpers: Any = ThreadPoolExecutor(threads - 1) if threads > 1 else contextlib.nullcontext()
        with helpers:
            play = functools.partial(self._play, steps, records, signals, helpers)
            if threads > 1 and self._rows == 1 and layout.attractions < _LANES_THAT_OUTLAST_A_WAIT:
                self._pacer.run(len(steps), threads, play)
            else:
                play(slice(0, len(steps)), threads)
        if not layout.panel:
            return records
        return records._replace(panel=records.panel.take(panel_lanes(layout), axis=3))

    def _play(
        self,
        steps: range,
        records: StepRecords,
        signals: Integers,
        helpers: ThreadPoolExecutor,
        part: slice,
        threads: int,
    ) -> None:
        """Play a part of the steps on this thread and `threads` - 1 helpers."""
        layout, game, batch = self._layout, self._stretch.game_arrays, self.setup.batch
        rounds = slice(part.start * batch, part.stop * batch)
        own = records._replace(data=records.data[:, part], panel=records.panel[:, rounds])
        when = np.uint64(self.setup.seed), self.replicates.start, steps[part].start, batch
        bounds = (
            share_out(layout, threads).tolist() if threads > 1 else [0, len(layout.thread_chunks)]
        )
        sums = aligned_zeros(2, layout.sums * self.width)
        advance = kernel.advance if self.width == 1 else kernel.advance_bundles

        def work(thread: int) -> None:
            share = ThreadShare(*when, thread, threads, bounds[thread], bounds[thread + 1])
            workspace = self._workspaces[thread]
            try:
                advance(self._rules, share, game, self._agents, workspace, sums, own, signals)
            except BaseException:
                signals[STOP] = 1  # or the other threads would wait for ever
                raise

        others = [helpers.submit(work, thread) for thread in range(1, threads)]
        work(0)
        for other in others:
            other.result()

    def _workspace(self, game: GameArrays) -> Workspace:
        layout, blocks = self._layout, self._layout.most_blocks_in_a_tile
        words = np.zeros(2 * WIDTH * (blocks // HEADS_PER_BLOCK + 2), np.uint64)
        rows = {
            "draws": 1,
            "choices": blocks,
            "weights": self._values.most_values,
            "probabilities": layout.most_rows_in_a_tile,
            "lane_sums": SUMS_PER_STRATEGY * layout.most_strategies + 1,
        }
        ends = [WIDTH * end for end in itertools.accumulate(rows.values(), initial=0)]
        lanes = aligned_zeros(ends[-1])
        parts = (lanes[first:stop] for first, stop in itertools.pairwise(ends))
        tabulated = game.agents + 2 if self.width > 1 else 0
        return Workspace(
            round_costs=new_round_costs(game, self.width),
            by_users=np.empty((2, len(game.cost_functions.resources), tabulated)),
            head_words=words,
            heads=words.view(np.uint16),
            **dict(zip(rows, parts, strict=True)),
        )

    def _enter(self, stretch: Stretch, start: bool) -> None:
        """Draw the stretch's parameters and, at the start, the first state with them."""
        self._stretch, cohorts, values = stretch, self.setup.cohorts, self._values
        values.make_room_for(stretch)
        work = [(index, each) for index, cohort in enumerate(cohorts) for each in portions(cohort)]
        shared = self._threads > 1 and len(work) > len(cohorts)  # else all cohorts are small
        with ThreadPoolExecutor(self._threads) as pool:
            fill = functools.partial(self._fill, start)
            list((pool.map if shared else map)(fill, *zip(*work, strict=True)))
        self._agents = AgentArrays(
            attractions=self.state["attractions"],
            choices=self.state["choices"],
            gains=self._gains,
            probabilities=self._probabilities,
            parameters=values.parameters,
            state=values.state,
            places=values.places,
            rules=np.array([self._rules.position(each.rule) for each in stretch.behaviours]),
            ages_alike=values.ages_alike,
            thread_chunks=self._layout.thread_chunks,
        )

    def _fill(self, start: bool, index: int, agents: range) -> None:
        cohort, behaviour = self.setup.cohorts[index], self._stretch.behaviours[index]
        drawn = draw_parameters(self.setup, behaviour, self.replicates, agents)
        skipped = agents.start - cohort.first_agent
        lanes = range(skipped, skipped + len(agents) * self.width)
        self._values.set_parameters(index, lanes, drawn)
        if start:
            self._values.start_state(index, lanes, drawn)
            rows = (
                file_rows(self.setup, self.replicates, agents) if cohort.start.is_listed else None
            )
            self._start_attractions(
                index, lanes, first_attractions(cohort, behaviour.rule, drawn, rows)
            )

    def _start_attractions(self, cohort: int, lanes: range, attractions: list[Real]) -> None:
        size, blocks = len(attractions), blocks_for(len(lanes))
        first_chunk = self._layout.thread_chunks[self._layout.first_chunks[cohort]]
        target = self.state["attractions"][:, first_chunk["attractions"] + lanes.start * size :]
        target = target[:, : blocks * size * WIDTH].reshape(-1, blocks, size, WIDTH)
        for strategy, values in enumerate(attractions):
            if np.ndim(values):
                padding = (0, 0), (0, -len(lanes) % WIDTH)
                values = np.pad(in_lanes(values, self.width), padding).reshape(-1, blocks, WIDTH)
            target[:, :, strategy] = values


def can_bundle(setup: Setup) -> bool:
    """Whether bundling the replicates pays, and adds each sum in the usual order."""
    return setup.agents <= SMALL_POPULATION and all(
        not cohort.followed and cohort.size <= tile_size(len(cohort.strategies))
        for cohort in setup.cohorts
    )
