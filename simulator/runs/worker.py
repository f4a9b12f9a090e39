"""Carrying out a task, here or on another machine. A worker never touches the run folder."""

import collections
import dataclasses
import functools
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from simulator.comparison.summary_table import summary_table
from simulator.compiled.jit import Integers
from simulator.compiled.team import new_signals
from simulator.errors import EwasimError
from simulator.recording.columns import Columns, Labels, merge, to_arrow
from simulator.runs.footprint import CHUNK_BYTES
from simulator.runs.job import Cell, Job, Part
from simulator.runs.plan import PIECE_BYTES, Task
from simulator.scenario.scenario import Scenario
from simulator.storage.parquet import encode
from simulator.version import VERSION

_JOBS_IN_A_BATCH, _BRIEF_SECONDS = 32, 0.005
_SLICE_SECONDS, _REMOTE_SLICE_SECONDS = 1.0, 10.0


@dataclasses.dataclass
class Order:
    """What all tasks of a run share. `form` is how their tables come back."""

    scenario: Scenario | bytes
    agent_class: Any
    form: Literal["lazy", "arrow", "parquet"]
    remote: bool
    version: str = VERSION

    @functools.cached_property
    def cell(self) -> Callable[[int], Cell]:
        """A cell by number. The last few are kept, with their limits."""
        scenario: Any = self.scenario
        scenario = pickle.loads(scenario) if isinstance(scenario, bytes) else scenario
        agent_class = self.agent_class
        return functools.lru_cache(4)(lambda cell: Cell(scenario.setup(cell), agent_class))

    def __getstate__(self) -> dict[str, Any]:
        """The scenario travels as bytes. A Dask worker of another release would otherwise die in
        unpickling it, before it could say so, and the run would wait for ever."""
        state = {name: value for name, value in vars(self).items() if name != "cell"}
        packed = isinstance(self.scenario, bytes)
        return state if packed else state | {"scenario": pickle.dumps(self.scenario)}


class Outcome(NamedTuple):
    """A task's tables from `first_step` on. If it is not finished, `resume` carries it on."""

    tables: dict[str, Any]
    first_step: int
    resume: Any = None
    share_done: float = 1.0


def carry_out(order: Order, task: Task, signals: Integers | None = None) -> Outcome:
    """Do the task or, if it is one long replicate, its next slice."""
    if order.version != VERSION:
        raise EwasimError(f"a worker has ewasim {VERSION}, but the run needs {order.version}")
    signals = new_signals() if signals is None else signals
    parts: dict[str, list[Any]] = collections.defaultdict(list)
    deadline = time.monotonic() + (_REMOTE_SLICE_SECONDS if order.remote else _SLICE_SECONDS)
    first_step = size = 0
    for jobs in _batches(order, task):
        for job in jobs:
            first_step = job.step
            while not job.finished:
                for name, part in job.advance(signals).items():
                    parts[name].append(part if order.form == "lazy" else part())
                    size += 0 if order.form == "lazy" else _size(parts[name][-1])
                due = size >= PIECE_BYTES or time.monotonic() >= deadline
                pauses = due and len(task.units) == 1 and not job.finished
                if pauses and (resume := job.snapshot() if order.remote else job):
                    share_done = job.step / job.cell.setup.steps
                    return Outcome(_pack(order, parts), first_step, resume, share_done)
        parts["summary"] += _summaries(jobs, order.form == "lazy", signals)
        del jobs, job  # or their agents would stay in memory beside the next ones'
    return Outcome(_pack(order, parts), first_step)


def build(name: str, parts: Iterable[Columns]) -> pa.Table:
    """One table from its parts."""
    return summary_table(list(parts)) if name == "summary" else to_arrow(merge(list(parts)))


def _batches(order: Order, task: Task) -> Iterator[list[Job]]:
    """Small jobs go through each stage together, since Python is slow after a long kernel."""
    if isinstance(task.resume, Job):
        yield [task.resume]
        return
    waiting, room = list[tuple[Cell, range]](), 0.0
    for number, replicates in task.jobs:
        cell = order.cell(number)
        together = cell.replicates_at_once if task.workers == 1 else 1
        for first in range(0, len(replicates), together):
            some = replicates[first : first + together]
            share = max(len(some) * cell.needs.memory / CHUNK_BYTES, 1 / _JOBS_IN_A_BATCH)
            # Brief kernels leave Python warm, and in between them let other threads have a turn.
            share = share if len(some) * cell.needs.seconds > _BRIEF_SECONDS else 1.0
            if waiting and share > room:
                yield [Job(*each, task.workers) for each in waiting]
                waiting = []
            room = (room if waiting else 1.0) - share
            waiting.append((cell, some))
    yield [Job(*each, task.workers, task.resume) for each in waiting]


def _summaries(jobs: list[Job], lazy: bool, signals: Integers) -> list[Any]:
    if lazy:
        return [functools.partial(job.cell.summary, job.running_sums) for job in jobs]
    for job in jobs:
        job.cell.limits(signals)
    return [job.cell.summary(job.running_sums) for job in jobs]


def _pack(order: Order, parts: dict[str, list[Any]]) -> dict[str, Any]:
    if order.form == "lazy":
        return {name: functools.partial(_build_late, name, found) for name, found in parts.items()}
    built = {name: build(name, parts.pop(name)) for name in list(parts)}
    return (
        built if order.form == "arrow" else {name: encode(table) for name, table in built.items()}
    )


def _build_late(name: str, parts: list[Part]) -> pa.Table:
    return build(name, (part() for part in parts))


def _size(columns: Columns) -> int:
    return sum((c.codes if isinstance(c, Labels) else c).nbytes for c in columns.values())
