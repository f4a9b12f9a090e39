"""Timing and memory, as the benchmarks share them. They need Linux, and a quiet machine."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

CORES = sorted(os.sched_getaffinity(0))

# A child's peak memory starts at its parent's, so a small process stands between.
_METER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def best_time(work: Callable[[], Any], repeats: int = 3) -> float:
    """The least of several wall times, after a first call that compiles."""
    return best_times([work], repeats)[0]


def best_times(works: Sequence[Callable[[], Any]], repeats: int = 3) -> list[float]:
    """`best_time` for each. They take turns, so that a slow spell of the machine meets them all."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(repeats + 1):
        for work, own in zip(works, times, strict=True):
            began = time.perf_counter()
            work()
            own.append(time.perf_counter() - began)
    return [min(own[1:]) for own in times]


def command(*arguments: Any, **environment: str) -> Usage:
    """The wall time and the peak memory of one `ewasim` command."""
    line = [sys.executable, "-c", _METER, sys.executable, "-m", "simulator", *map(str, arguments)]
    seconds, kibibytes = subprocess.check_output(line, env=os.environ | environment).split()
    return Usage(float(seconds), int(kibibytes) * 1024 / 1e6)


@contextlib.contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Confine every thread of this process, and any that it starts, to so many cores."""

    def confine(cores: Sequence[int]) -> None:
        for thread in os.listdir("/proc/self/task"):  # noqa: PTH208
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cores)

    before = sorted(os.sched_getaffinity(0))
    confine(CORES[:count])
    try:
        yield
    finally:
        confine(before)
