"""The one time loop: some replicates of one cell, advanced a chunk of steps at a time."""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from simulator.comparison.summary import summarise
from simulator.comparison.summary_table import summary_columns
from simulator.compiled.jit import Integers
from simulator.compiled.team import raise_if_stopped
from simulator.engine import ENGINES
from simulator.engine.contract import Engine
from simulator.errors import RuleError
from simulator.model.setup import Setup
from simulator.recording import tables
from simulator.recording.columns import Columns
from simulator.recording.running_sums import RunningSums
from simulator.recording.step_records import ATTRACTION, PROBABILITY, StepRecords
from simulator.runs.footprint import CHUNK_BYTES, footprint
from simulator.storage.new_rows import NamedArrays
from simulator.theory.kinetic.own_weight import (
    SortingPath,
    follow_sorting,
    is_cheap,
    sorting_obstacle,
)
from simulator.theory.limit_path import LimitPath
from simulator.theory.limits import default_limits, follow_limit

# Records that are only summed stay in the cache. From 4 MiB on, NumPy asks for huge pages.
_UNRECORDED_CHUNK_BYTES = 5.5 * 2**20
_BUNDLE_BYTES = 2**28
_CHUNK_SECONDS = 1.0
_FEWEST_STEPS_IN_A_CHUNK = 16

Part: TypeAlias = Callable[[], Columns]  # some rows of a table, built when asked for


class Cell:
    """What the replicates of one cell share: its setup and its limits."""

    def __init__(self, setup: Setup, agent_class: Any) -> None:
        self.setup, self.agent_class, self.needs = setup, agent_class, footprint(setup)
        self._limits: dict[str, list[LimitPath]] = {}
        self._sorting: SortingPath | None = None
        self._own_rule = agent_class is not None or not setup.has_own_limits
        self._lock = threading.Lock()

    @property
    def replicates_at_once(self) -> int:
        """How many replicates one job plays together."""
        setup, needs = self.setup, self.needs
        if not ENGINES[setup.engine].is_compiled:
            return 1
        if setup.recorded:
            # A table's rows go replicate by replicate, so all steps must fit into one chunk.
            if len(setup.stretches) > 1:
                return 1
            fitting = CHUNK_BYTES / (needs.step_bytes * setup.steps + needs.memory)
        else:
            one_bundle = min(needs.bundle, _BUNDLE_BYTES / needs.memory)
            in_memory = max(CHUNK_BYTES / needs.memory, one_bundle)
            in_cache = _UNRECORDED_CHUNK_BYTES / needs.step_bytes / _FEWEST_STEPS_IN_A_CHUNK
            fitting = min(in_memory, max(in_cache, needs.bundle))
        in_whole_bundles = fitting // needs.bundle * needs.bundle
        return max(1, int(in_whole_bundles or fitting))

    def engine(self, replicates: range, threads: int) -> Engine:
        """The scenario's engine, at step 0."""
        return ENGINES[self.setup.engine](self.setup, replicates, threads, self.agent_class)

    def limits(self, signals: Integers | None = None) -> dict[str, list[LimitPath]]:
        """The limits that summaries compare with. The first call plays them, and the sorting."""
        with self._lock:
            if not self._limits:
                setup, kinds = self.setup, default_limits(self.setup)
                sorts = setup.feels_own_weight and not self._own_rule
                if sorts and not sorting_obstacle(setup) and is_cheap(setup):
                    self._sorting = follow_sorting(setup, signals)
                self._limits = {kind: follow_limit(setup, kind, signals) for kind in kinds}
        return self._limits

    def summary(self, running_sums: RunningSums) -> Columns:
        """The summary's rows for some replicates that have been played to the end."""
        limits = self.limits()
        statistics = summarise(running_sums, limits, self._sorting, self._own_rule)
        return summary_columns(self.setup, running_sums.replicates, statistics)


class Job:
    """Some replicates of one cell, which an engine plays together from step 0 or a snapshot."""

    def __init__(
        self, cell: Cell, replicates: range, threads: int, snapshot: NamedArrays | None = None
    ) -> None:
        self.cell, self.replicates, self.step = cell, replicates, 0
        self.engine = cell.engine(replicates, threads)
        self.running_sums = RunningSums(cell.setup, replicates, self.engine.width)
        if snapshot:
            self.step = int(snapshot["step"])
            for name, array in self._state().items():
                array[...] = snapshot[name]

    @property
    def finished(self) -> bool:
        """Whether every step has been played."""
        return self.step == self.cell.setup.steps

    def advance(self, signals: Integers) -> dict[str, Part]:
        """Play the next chunk of steps, and return its part of each recorded table."""
        setup = self.cell.setup
        stretch = setup.stretch_at(self.step)
        steps = range(self.step, min(self.step + self._chunk_length(), stretch.stop_step))
        records = self.engine.advance(stretch, steps, signals)
        raise_if_stopped(signals)
        if not all(rule.is_released for rule in setup.rules):
            _check_finite(records, steps, self.cell.agent_class is None)
        self.running_sums.enter(records, stretch, steps)
        self.step, kept = steps.stop, tables.kept_steps(setup, steps)
        played = tables.PlayedSteps(setup, stretch, self.replicates, steps, records, kept)
        recorded = setup.recorded if steps[kept] else ()
        return {name: functools.partial(tables.STEP_TABLES[name], played) for name in recorded}

    def _chunk_length(self) -> int:
        """As many steps as fit into memory, and into about a second."""
        setup, needs, count = self.cell.setup, self.cell.needs, len(self.replicates)
        if count > 1 and setup.recorded:
            return setup.steps  # `replicates_at_once` left room for them all
        room = CHUNK_BYTES if count == 1 else _UNRECORDED_CHUNK_BYTES
        in_time = _CHUNK_SECONDS * setup.steps / needs.seconds
        return max(1, int(min(room / needs.step_bytes, in_time) / count))

    def snapshot(self) -> NamedArrays | None:
        """All that is needed to go on from here, if the engine can say. It is not a copy."""
        return self._state() | {"step": np.array(self.step)} if self.engine.state else None

    def _state(self) -> NamedArrays:
        history = {"shares": self.running_sums.state["shares"][:, :, : self.step]}
        return self.engine.state | self.running_sums.state | history


def _check_finite(records: StepRecords, steps: range, has_probabilities: bool) -> None:
    """A rule that divides by 0, say, would otherwise pass for agents who never switch."""
    columns = [ATTRACTION, PROBABILITY] if has_probabilities else [ATTRACTION]
    is_finite = np.isfinite(records.slots[columns]).all(axis=(0, 1, 3))
    if not is_finite.all():
        raise RuleError(
            f"at step {steps[is_finite.argmin()]:,}, some attractions or probabilities are not "
            "finite. Look in the learning rule for a division by 0, or for an overflow."
        )
