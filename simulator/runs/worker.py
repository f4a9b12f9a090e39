"""Playing a task, here or on another machine. A worker never touches the run folder."""

import functools
import pickle
import time
from collections.abc import Iterator
from types import SimpleNamespace
from typing import NamedTuple

from simulator.compiled.jit import Integers
from simulator.compiled.team import new_signals
from simulator.errors import EwasimError
from simulator.learning.rules import RULES
from simulator.runs.footprint import CHUNK_BYTES
from simulator.runs.job import Cell, Job
from simulator.runs.plan import PIECE_BYTES, Task
from simulator.runs.table_parts import TableForm, TableParts
from simulator.scenario.scenario import Scenario
from simulator.storage.new_rows import NewRows
from simulator.version import VERSION

# How long a replicate plays before it pauses. An executor's must send its whole state each time.
_SECONDS_TO_PAUSE, _REMOTE_SECONDS_TO_PAUSE = 1.0, 10.0
_MOST_JOBS_TOGETHER = 32
_BRIEF_JOB_SECONDS = 0.005
_CELLS_KEPT = 4


class TaskResult(NamedTuple):
    """A task's rows, the share of it that is done, and its job if that paused in this process."""

    rows: NewRows
    share_done: float = 1.0
    paused_job: Job | None = None


class Worker:
    """Plays any task of one run. Several threads may use it at once.

    A `remote` one runs on the user's executor, so all that it returns must be fit to be pickled.
    """

    def __init__(
        self, scenario: Scenario, agent_class: type | None, form: TableForm, remote: bool = False
    ) -> None:
        self._scenario, self._agent_class = scenario, agent_class
        self._form, self._remote = form, remote
        # The last few cells are kept, so that the tasks of one cell share its limits.
        make_cell = functools.partial(_make_cell, scenario, agent_class)
        self._cell = functools.lru_cache(_CELLS_KEPT)(make_cell)

    def play(self, task: Task, signals: Integers) -> TaskResult:
        """Play the task to its end or, if it is one long replicate, to its next pause."""
        parts, first_step = TableParts(self._form), 0
        seconds = _REMOTE_SECONDS_TO_PAUSE if self._remote else _SECONDS_TO_PAUSE
        pause_time = time.monotonic() + seconds
        for jobs in self._jobs(task):
            for job in jobs:
                first_step = job.step
                while not job.finished:
                    for table, part in job.advance(signals).items():
                        parts.add(table, part)
                    due = parts.size >= PIECE_BYTES or time.monotonic() >= pause_time
                    if due and task.is_one_replicate and self._can_pause(job):
                        return self._pause(task, job, first_step, parts)
            self._summarise(jobs, parts, signals)
            del jobs, job  # or their agents would stay in memory beside the next ones'
        return TaskResult(NewRows(task.serial_numbers, task.cells, first_step, parts.take_tables()))

    def _jobs(self, task: Task) -> Iterator[list[Job]]:
        """The task's jobs, a few at a time.

        Python runs slowly just after a long kernel, which has filled the processor's caches. So
        a few jobs are all set up, then all played, and then all summarised.
        """
        if task.paused_job:
            yield [task.paused_job]
            return
        together: list[tuple[Cell, range]] = []
        room = 1.0
        for cell, replicates in self._replicates_of_each_job(task):
            share = _share_of_room(cell, replicates)
            if together and share > room:
                yield _new_jobs(together, task)
                together, room = [], 1.0
            together.append((cell, replicates))
            room -= share
        yield _new_jobs(together, task)

    def _replicates_of_each_job(self, task: Task) -> Iterator[tuple[Cell, range]]:
        for number, replicates in task.by_cell:
            cell = self._cell(number)
            at_once = cell.replicates_at_once if task.threads == 1 else 1
            for first in range(0, len(replicates), at_once):
                yield cell, replicates[first : first + at_once]

    def _can_pause(self, job: Job) -> bool:
        """A remote job can carry on only from a snapshot, which not every engine gives."""
        return not job.finished and (not self._remote or bool(job.snapshot()))

    def _pause(self, task: Task, job: Job, first_step: int, parts: TableParts) -> TaskResult:
        tables, state = parts.take_tables(), job.snapshot()
        rows = NewRows(
            task.serial_numbers, task.cells, first_step, tables, finished=False, state=state
        )
        return TaskResult(rows, job.step / job.cell.setup.steps, None if self._remote else job)

    def _summarise(self, jobs: list[Job], parts: TableParts, signals: Integers) -> None:
        if self._form is not TableForm.DEFERRED:
            for job in jobs:
                job.cell.limits(signals)  # played here, where `signals` can stop them
        for job in jobs:
            parts.add("summary", functools.partial(job.cell.summary, job.running_sums))

    @functools.cached_property
    def for_sending(self) -> SimpleNamespace:
        """What `carry_out` needs to make this worker in another process.

        It names no class of ewasim. A Dask worker of another release would die in unpickling one
        that has changed, before it could say so, and the run would wait for ever.
        """
        return SimpleNamespace(
            version=VERSION,
            rules=_unreleased_rules(),
            scenario=pickle.dumps(self._scenario),
            agent_class=self._agent_class,
            form=self._form.name,
        )


def carry_out(sent: SimpleNamespace, task: Task) -> TaskResult:
    """Play a task on the user's executor.

    Every release must find this function, `Task` and `sent.version` under these names, so that it
    gets as far as comparing versions.
    """
    if sent.version != VERSION:
        raise EwasimError(f"a worker has ewasim {VERSION}, but the run needs {sent.version}")
    if sent.rules != _unreleased_rules():
        raise EwasimError("a worker has other code for the unreleased learning rules than the run")
    scenario = pickle.loads(sent.scenario)
    worker = Worker(scenario, sent.agent_class, TableForm[sent.form], remote=True)
    return worker.play(task, new_signals())


def _unreleased_rules() -> list[str]:
    return [rule.source_hash for rule in RULES.values() if not rule.is_released]


def _make_cell(scenario: Scenario, agent_class: type | None, number: int) -> Cell:
    return Cell(scenario.setup(number), agent_class)


def _new_jobs(together: list[tuple[Cell, range]], task: Task) -> list[Job]:
    return [Job(cell, replicates, task.threads, task.saved_state) for cell, replicates in together]


def _share_of_room(cell: Cell, replicates: range) -> float:
    """How much a job takes of the room for jobs that are set up together, where 1 is all of it."""
    if len(replicates) * cell.needs.seconds <= _BRIEF_JOB_SECONDS:
        # A brief kernel does not slow Python, and gives other threads their turn at it.
        return 1.0
    return max(len(replicates) * cell.needs.memory / CHUNK_BYTES, 1 / _MOST_JOBS_TOGETHER)
