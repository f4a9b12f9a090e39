"""Checking every cell, and cutting the work into tasks. No value depends on where the cuts fall.

A unit is one replicate of one cell. Units are numbered through the cells in order.
"""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from simulator.engine import ENGINES
from simulator.model.setup import Setup
from simulator.runs.footprint import Footprint, footprint
from simulator.scenario.scenario import Scenario
from simulator.theory.limit_path import default_limits

PIECE_BYTES = 32 * 2**20
_LONGEST_TASK, _SHORTEST_TASK = 1.0, 0.005
_FEW_BYTES = 2**28
_LANES_FOR_A_WORKER = 8192
_ALWAYS_A_TEAM = 2**21  # lanes that overflow the cache: hold one such population at a time


@dataclasses.dataclass(frozen=True)
class Task:
    """Consecutive units, as (cell, replicates). A single long one goes on from `resume`."""

    units: range
    jobs: tuple[tuple[int, range], ...]
    seconds: float
    rounds: float
    workers: int = 1
    resume: Any = None

    @property
    def cells(self) -> range:
        """Those that its units belong to."""
        return range(self.jobs[0][0], self.jobs[-1][0] + 1)


class Plan:
    """Making one checks every cell, so that a bad one stops the run before any other starts."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.threaded, records = scenario, False, 0.0
        table = np.empty((scenario.sweep.size, 1 + len(Footprint._fields)))
        self._shapes = np.empty(len(table), np.int64)
        for cell, row in enumerate(table):
            setup = scenario.setup(cell)
            row[:] = setup.replicates, *footprint(setup)
            records += row[0] * setup.steps * Footprint(*row[1:]).step_bytes
            self._shapes[cell] = _shape(setup)
            self.threaded |= ENGINES[setup.engine].is_compiled
        self.replicates, self.needs = table[:, 0].astype(np.int64), table[:, 1:]
        self.first_units = np.concatenate([[0], np.cumsum(self.replicates)])
        # StepRecords are kept until a table is asked for, unless they far outweigh the tables.
        light = records < _FEW_BYTES and bool(scenario.setup().recorded)
        self.records_can_wait = light or scenario.setup().keeps_whole_trace
        self.units = int(self.first_units[-1])
        self.total = Footprint(*(self.replicates @ self.needs).tolist())
        self.seconds = self.total.seconds + float(np.sum(Footprint(*self.needs.T).limit_seconds))

    def working_memory(self, threads: int) -> float:
        """The most bytes that the replicates in hand take at once."""
        needs = Footprint(*self.needs.T)
        together = np.where(needs.lanes >= _ALWAYS_A_TEAM, 1, min(threads, self.units))
        return float(np.max(needs.memory * together))

    def tasks(self, missing: Iterable[range], threads: int, teams: bool) -> Iterator[Task]:
        """Tasks for the missing units. With `teams`, threads may share one population."""
        share = self.seconds / threads / (1 if self.seconds < 0.2 * threads else 8)
        target = min(max(share, _SHORTEST_TASK), _LONGEST_TASK)
        for gap in missing:
            unit = gap.start
            while unit < gap.stop:
                task = self._task(range(unit, gap.stop), target, threads if teams else 1)
                yield task
                unit = task.units.stop

    def _task(self, gap: range, target: float, threads: int) -> Task:
        jobs, unit, workers = list[tuple[int, range]](), gap.start, 1
        seconds = rounds = output = 0.0
        while unit < gap.stop and seconds < 0.999 * target and output < PIECE_BYTES:
            cell = int(self.first_units.searchsorted(unit, "right")) - 1
            need, first = Footprint(*self.needs[cell].tolist()), unit - int(self.first_units[cell])
            alone = need.seconds > _LONGEST_TASK or need.output > PIECE_BYTES
            alone |= bool(jobs) and self._shapes[cell] != self._shapes[jobs[0][0]]
            if jobs and (alone or self._workers(need, threads) != workers):
                break
            workers = self._workers(need, threads)
            seconds = seconds + need.limit_seconds * (first == 0)
            room = min((target - seconds) / need.seconds, (PIECE_BYTES - output) / need.output)
            count = min(
                1 if alone else int(max(math.ceil(room / need.bundle - 1e-6), 1) * need.bundle),
                int(self.replicates[cell]) - first,
                gap.stop - unit,
            )
            jobs.append((cell, range(first, first + count)))
            unit, seconds = unit + count, seconds + count * need.seconds
            rounds, output = rounds + count * need.rounds, output + count * need.output
        return Task(range(gap.start, unit), tuple(jobs), seconds, rounds, workers)

    def _workers(self, need: Footprint, threads: int) -> int:
        """Replicates run side by side, unless they are huge or too few to keep all threads busy."""
        wanted = threads // math.gcd(self.units, threads) if self.units < 4 * threads else 1
        wanted = threads if need.lanes >= _ALWAYS_A_TEAM else wanted
        return max(1, min(wanted, int(need.lanes) // _LANES_FOR_A_WORKER))


def _shape(setup: Setup) -> int:
    """Cells share a piece only if they have the same columns and labels."""
    cohorts = ((cohort.group, cohort.strategies, cohort.watched > 0) for cohort in setup.cohorts)
    return hash((*cohorts, *default_limits(setup)))
