"""What this machine has to offer a run."""

import contextlib
from pathlib import Path

import psutil


def free_memory() -> float:
    """The bytes that can be had, within a container's cap if there is one."""
    free = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):
        cap = int(Path("/sys/fs/cgroup/memory.max").read_text())
        free = min(free, cap - psutil.Process().memory_info().rss)
    return float(free)
