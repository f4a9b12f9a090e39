"""Keeping other processes out of a run folder while it is written."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from simulator.errors import RunFolderError

LOCK = ".lock"


class FolderTakenError(RunFolderError):
    """The folder holds something else, or another process is writing it."""


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Make the folder if need be, and lock it. The system unlocks it if this process is killed."""
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / LOCK).acquire(timeout=0)
    except filelock.Timeout:
        message = f"another process is writing {path}. Wait for it, or use another folder."
        raise FolderTakenError(message) from None
    with lock:
        yield
