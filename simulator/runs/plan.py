"""Checking every cell of a run, and cutting its replicates into tasks.

Replicates are numbered through the cells in order. `simulator.storage` explains these serial
numbers.
"""

import dataclasses
import math
from collections.abc import Iterable, Iterator

import numpy as np

from simulator.compiled.jit import Floats
from simulator.engine import ENGINES
from simulator.model.setup import Setup
from simulator.runs.footprint import Footprint, footprint
from simulator.runs.job import Job
from simulator.scenario.scenario import Scenario
from simulator.storage.new_rows import NamedArrays
from simulator.theory.limits import default_limits

PIECE_BYTES = 32 * 2**20  # of tables, at which a task ends
_SHORTEST_TASK_SECONDS, _LONGEST_TASK_SECONDS = 0.005, 1.0
# A thread with this much to do gets several tasks, so that all threads end at about the same time.
_SECONDS_WORTH_SPLITTING, _TASKS_FOR_A_THREAD = 0.2, 8
_FEW_RECORD_BYTES = 2**28
# A population's size is in lanes: agents times strategies.
LANES_FOR_A_THREAD = 8192  # the fewest that repay another thread
_HUGE_LANES = 2**21  # these overflow the cache, so all threads play one such population at a time


@dataclasses.dataclass(frozen=True)
class Task:
    """Some consecutive replicates, which one worker plays.

    `by_cell` has them as pairs of a cell and that cell's own replicate numbers. `seconds` and
    `rounds` are estimates of the work, and `threads` is how many threads share each population.

    A long replicate is a task of its own. If it has begun, it carries on from `paused_job`, or
    from `saved_state` if it began in another process.
    """

    serial_numbers: range
    by_cell: tuple[tuple[int, range], ...]
    seconds: float
    rounds: float
    threads: int = 1
    paused_job: Job | None = None
    saved_state: NamedArrays | None = None

    @property
    def cells(self) -> range:
        """The cells that its replicates belong to."""
        (first, _), (last, _) = self.by_cell[0], self.by_cell[-1]
        return range(first, last + 1)

    @property
    def is_one_replicate(self) -> bool:
        """Whether it has only one replicate. Only such a task can be paused."""
        return len(self.serial_numbers) == 1


class Plan:
    """The work of a run. Making one checks every cell, so a bad one stops the run at the start.

    Attributes
    ----------
    replicate_count
        The number of replicates in all cells together.
    total
        The sum of their footprints.
    seconds
        The estimated time on one thread, with the limits that summaries compare with.
    gains_from_threads
        Whether any cell's engine lets other threads run beside it.
    tables_can_wait
        Whether a run in memory may keep the engines' records, and build a table only when it is
        asked for. It may unless the records far outweigh the tables.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.gains_from_threads = False
        # Arrays by cell, since a sweep may have a million cells.
        cells = scenario.sweep.size
        self._replicates = np.empty(cells, np.int64)
        self._footprints = np.empty((cells, len(Footprint._fields)))
        self._layouts = np.empty(cells, np.int64)
        record_bytes = 0.0
        for cell in range(cells):
            setup = scenario.setup(cell)
            needs = footprint(setup)
            self._replicates[cell], self._footprints[cell] = setup.replicates, needs
            self._layouts[cell] = _table_layout(setup)
            record_bytes += setup.replicates * setup.steps * needs.step_bytes
            self.gains_from_threads |= ENGINES[setup.engine].is_compiled
        self._first_serials = np.concatenate([[0], np.cumsum(self._replicates)])

        self.replicate_count = int(self._first_serials[-1])
        self.total = Footprint(*(self._replicates @ self._footprints).tolist())
        self.seconds = self.total.seconds + float(self._by_cell("limit_seconds").sum())
        first = scenario.setup()
        few_records = record_bytes < _FEW_RECORD_BYTES and bool(first.recorded)
        self.tables_can_wait = few_records or first.keeps_whole_trace

    def footprint(self, cell: int) -> Footprint:
        """What one replicate of the cell needs."""
        return Footprint(*self._footprints[cell].tolist())

    def largest_cell(self) -> int:
        """The cell whose replicates take the most memory."""
        return int(self._by_cell("memory").argmax())

    def working_memory(self, threads: int) -> float:
        """The most bytes that the replicates being played take at once."""
        huge = self._by_cell("lanes") >= _HUGE_LANES
        at_once = np.where(huge, 1, min(threads, self.replicate_count))
        return float(np.max(self._by_cell("memory") * at_once))

    def tasks(self, gaps: Iterable[range], threads: int, share_populations: bool) -> Iterator[Task]:
        """Tasks for the serial numbers in `gaps`, of a size that keeps `threads` threads busy.

        With `share_populations`, a task may ask for several threads to play one population.
        """
        seconds = self.seconds / threads
        if seconds >= _SECONDS_WORTH_SPLITTING:
            seconds /= _TASKS_FOR_A_THREAD
        seconds = min(max(seconds, _SHORTEST_TASK_SECONDS), _LONGEST_TASK_SECONDS)
        for gap in gaps:
            while gap:
                task = self._first_task(gap, seconds, threads if share_populations else 1)
                yield task
                gap = range(task.serial_numbers.stop, gap.stop)

    def _first_task(self, gap: range, target_seconds: float, most_threads: int) -> Task:
        """Take replicates from the start of the gap, cell by cell, until the task is full."""
        first_cell, _ = self._locate(gap.start)
        threads = self._threads_for_one_population(first_cell, most_threads)
        by_cell: list[tuple[int, range]] = []
        serial = gap.start
        seconds = rounds = output = 0.0
        while serial < gap.stop and seconds < 0.999 * target_seconds and output < PIECE_BYTES:
            cell, first = self._locate(serial)
            needs = self.footprint(cell)
            is_long = needs.seconds > _LONGEST_TASK_SECONDS or needs.output > PIECE_BYTES
            if by_cell and (
                is_long
                or self._layouts[cell] != self._layouts[first_cell]
                or self._threads_for_one_population(cell, most_threads) != threads
            ):
                break
            if first == 0:
                seconds += needs.limit_seconds
            count = 1
            if not is_long:
                count = _replicates_to_fill(target_seconds - seconds, PIECE_BYTES - output, needs)
            count = min(count, int(self._replicates[cell]) - first, gap.stop - serial)
            by_cell.append((cell, range(first, first + count)))
            serial += count
            seconds += count * needs.seconds
            rounds += count * needs.rounds
            output += count * needs.output
        return Task(range(gap.start, serial), tuple(by_cell), seconds, rounds, threads)

    def _locate(self, serial_number: int) -> tuple[int, int]:
        """A replicate's cell, and its number within that cell."""
        cell = int(self._first_serials.searchsorted(serial_number, "right")) - 1
        return cell, serial_number - int(self._first_serials[cell])

    def _threads_for_one_population(self, cell: int, threads: int) -> int:
        """One, unless the population is huge or the replicates are too few for the threads."""
        lanes = int(self.footprint(cell).lanes)
        if lanes >= _HUGE_LANES:
            wanted = threads
        elif self.replicate_count < 4 * threads:
            # The fewest with which no thread is idle while the last replicates are played.
            wanted = threads // math.gcd(self.replicate_count, threads)
        else:
            wanted = 1
        return max(1, min(wanted, lanes // LANES_FOR_A_THREAD))

    def _by_cell(self, field: str) -> Floats:
        """One field of each cell's footprint."""
        return self._footprints[:, Footprint._fields.index(field)]


def _replicates_to_fill(seconds: float, output_bytes: float, needs: Footprint) -> int:
    """How many replicates use up the time or the bytes, rounded up to a number that is cheap."""
    fitting = min(seconds / needs.seconds, output_bytes / needs.output)
    multiples = math.ceil(fitting / needs.bundle - 1e-6)
    return int(max(multiples, 1) * needs.bundle)


def _table_layout(setup: Setup) -> int:
    """A hash of the columns and labels of a cell's tables. A task's cells must share it."""
    cohorts = ((cohort.group, cohort.strategies, cohort.followed > 0) for cohort in setup.cohorts)
    state = (name for rule in setup.rules for name in rule.state if name != "experience")
    return hash((*cohorts, *default_limits(setup), *state))
