"""Handing tasks to threads or an executor, and the rows that come back to a store.

The calling thread only waits and writes, so it answers Ctrl-C at once.
"""

import collections
import dataclasses
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

from simulator.compiled.jit import Integers
from simulator.compiled.team import PROGRESS, STOP, new_signals
from simulator.runs.plan import Task
from simulator.runs.progress import ProgressBar
from simulator.runs.worker import TaskResult, Worker, carry_out
from simulator.storage.new_rows import Store

_POLL_SECONDS = 0.1


class _Running(NamedTuple):
    """A task under way. Through `signals` its kernel counts its rounds, and is told to stop."""

    task: Task
    signals: Integers


class Driver:
    """Plays the tasks of one run, on `threads` threads of its own or on the user's executor."""

    def __init__(self, threads: int, executor: Any = None) -> None:
        self.threads = threads
        self.is_local = executor is None
        if self.is_local:
            executor = ThreadPoolExecutor(threads, "ewasim")  # it starts none until it is used
        elif hasattr(executor, "get_executor"):  # a Dask client
            executor = executor.get_executor(pure=False)
        self._executor = executor
        self._waiting: collections.deque[Task] = collections.deque()
        self._running: dict[Future[TaskResult], _Running] = {}
        self._stored_seconds = 0.0  # the estimated work behind all rows stored so far
        self._stored_shares: dict[int, float] = {}  # of paused replicates, by serial number

    def play(self, tasks: Iterator[Task], worker: Worker, store: Store, bar: ProgressBar) -> None:
        """Have the worker play every task, and pass its rows to the store."""
        try:
            self._start_tasks(tasks, worker)
            while self._running:
                self._store_outcomes(store)
                bar.show(self._seconds_done(), is_busy=bool(self._running))
                self._start_tasks(tasks, worker)
        finally:
            self._stop()

    def _start_tasks(self, tasks: Iterator[Task], worker: Worker) -> None:
        """Start as many as there is room for, paused ones first."""
        while True:
            task = self._waiting.popleft() if self._waiting else next(tasks, None)
            if task is None:
                return
            if not self._has_room_for(task):
                self._waiting.appendleft(task)
                return
            signals = new_signals(task.threads)
            if self.is_local:
                future = self._executor.submit(worker.play, task, signals)
            else:
                future = self._executor.submit(carry_out, worker.for_sending, task)
            self._running[future] = _Running(task, signals)

    def _has_room_for(self, task: Task) -> bool:
        """Short tasks may queue up, so that no thread waits. Others need their threads free."""
        if not self._running:
            return True
        tasks = [task, *(running.task for running in self._running.values())]
        all_short = all(each.threads == 1 and not each.is_one_replicate for each in tasks)
        room = 2 * self.threads if all_short else self.threads
        return sum(each.threads for each in tasks) <= room

    def _store_outcomes(self, store: Store) -> None:
        """Wait a moment for tasks to end or pause. Store their rows, and queue the paused ones."""
        for future in wait(self._running, _POLL_SECONDS, FIRST_COMPLETED).done:
            task, result = self._running.pop(future).task, future.result()
            store.keep(result.rows)
            serial = task.serial_numbers.start
            new_share = result.share_done - self._stored_shares.pop(serial, 0.0)
            self._stored_seconds += task.seconds * new_share
            if not result.rows.finished:
                self._stored_shares[serial] = result.share_done
                rest = dataclasses.replace(
                    task, paused_job=result.paused_job, saved_state=result.rows.state
                )
                self._waiting.appendleft(rest)

    def _seconds_done(self) -> float:
        """The estimated work that is stored, or has been played by the running tasks."""
        return self._stored_seconds + sum(
            task.seconds * signals[PROGRESS] / task.rounds
            for task, signals in self._running.values()
        )

    def _stop(self) -> None:
        """Abandon whatever is still running, without waiting for it."""
        for future, running in self._running.items():
            running.signals[STOP] = 1
            future.cancel()
        if self.is_local:
            self._executor.shutdown(wait=False)
