"""Handing tasks to threads or an executor, and their outcomes to a store.

The calling thread only waits and writes, so it answers Ctrl-C at once.
"""

import collections
import dataclasses
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from typing import Protocol

from simulator.compiled.jit import Integers
from simulator.compiled.team import PROGRESS, STOP, new_signals
from simulator.runs.plan import Task
from simulator.runs.worker import Order, Outcome, carry_out

_POLL_SECONDS = 0.1


class Store(Protocol):
    """Where outcomes go."""

    def keep(self, task: Task, outcome: Outcome) -> None: ...


def drive(
    order: Order,
    tasks: Iterator[Task],
    store: Store,
    threads: int,
    executor: Executor | None,
    report: Callable[[float], None],
) -> None:
    """Carry out the tasks. `report` is given the estimated seconds of work done so far."""
    pool = executor or ThreadPoolExecutor(threads, "ewasim")
    waiting: collections.deque[Task] = collections.deque()
    running: dict[Future[Outcome], tuple[Task, Integers]] = {}
    reached: dict[int, float] = {}  # the share done of each unfinished long task
    finished = 0.0
    try:
        while True:
            while _has_next(waiting, tasks) and _fits(
                waiting[0], [t for t, _ in running.values()], threads
            ):
                task = waiting.popleft()
                signals = new_signals(task.workers)
                running[pool.submit(carry_out, order, task, None if executor else signals)] = (
                    task,
                    signals,
                )
            if not running:
                return
            for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                (task, _), outcome = running.pop(future), future.result()
                store.keep(task, outcome)
                finished += task.seconds * (outcome.share_done - reached.pop(task.units.start, 0.0))
                if outcome.resume is not None:
                    reached[task.units.start] = outcome.share_done
                    waiting.appendleft(dataclasses.replace(task, resume=outcome.resume))
                del future, outcome, task  # each may hold a whole population
            report(finished + sum(t.seconds * s[PROGRESS] / t.rounds for t, s in running.values()))
    finally:
        for future, (_, signals) in running.items():
            signals[STOP] = 1
            future.cancel()
        if not executor:
            pool.shutdown(wait=False)


def _has_next(waiting: collections.deque[Task], tasks: Iterator[Task]) -> bool:
    if not waiting and (task := next(tasks, None)):
        waiting.append(task)
    return bool(waiting)


def _fits(task: Task, running: list[Task], threads: int) -> bool:
    """Short tasks queue up, so that no thread waits. Teams and long replicates need a free seat."""
    busy = sum(each.workers for each in (task, *running))
    short = all(each.workers == 1 and len(each.units) > 1 for each in (task, *running))
    return not running or busy <= threads * (2 if short else 1)
