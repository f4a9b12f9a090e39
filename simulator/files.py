"""Writing a file whole or not at all.

Every file that ewasim writes begins as a *draft*: a temporary file in the same folder, which is
renamed once it is complete.
"""

import contextlib
import errno
import os
import platform
import re
import secrets
import shutil
import signal
import stat
import sys
import tempfile
import threading
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

UNFINISHED = ".tmp"
# A draft's name says which machine and process writes it, so that an abandoned one is recognised.
DRAFT = re.compile(r".*\.ewasim-(?P<machine>\w{8})-(?P<process>\d{1,9})-\w{8}\.tmp", re.DOTALL)
# Containers can share a host's name and a folder, and yet not see each other's processes.
_PROCESSES = Path(os.path.realpath("/proc/self/ns/pid")).name
_MACHINE = f"{zlib.crc32(os.fsencode(platform.node() + _PROCESSES)):08x}"
_LETTERS_KEPT = 40  # of the file's own name, which may be as long as a name can be
_ABANDONED_SECONDS = 24 * 3600
_ENDINGS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
_open_drafts: set[Path] = set()


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that the user named, whole or not at all. An OSError names `path`.

    A symbolic link stays, and the file that it points to is replaced.
    """
    try:
        old = path.stat() if path.exists() else None
        if old and (not stat.S_ISREG(old.st_mode) or _descriptor(path) is not None):
            with _streaming(path) as file:
                yield file
            return
        if old and not os.access(path, os.W_OK):  # renaming would get round its protection
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        target = Path(os.path.realpath(path))
        remove_abandoned_drafts(target.parent)
        with drafting(target) as file:
            yield file
            if old:  # or a power cut could lose both the old file and the new
                file.flush()
                os.fsync(file.fileno())
    except OSError as error:
        if not error.errno or (error.filename and not DRAFT.fullmatch(str(error.filename))):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


@contextlib.contextmanager
def drafting(path: Path) -> Iterator[IO[bytes]]:
    """Write a draft, and rename it to `path` at the end. It takes any old file's permissions.

    This is enough for ewasim's own files, such as a run's. For the user's, see `replacing`.
    """
    writer = f"ewasim-{_MACHINE}-{os.getpid()}-{secrets.token_hex(4)}"
    draft = path.with_name(f"{path.name[:_LETTERS_KEPT]}.{writer}{UNFINISHED}")
    with _removed_at_the_end(draft):
        with draft.open("xb") as file:
            with contextlib.suppress(OSError):  # there is no old file, or the disk has no owners
                old = path.stat()
                draft.chmod(stat.S_IMODE(old.st_mode))
                if sys.platform != "win32":
                    os.chown(draft, -1, old.st_gid)
                    os.chown(draft, old.st_uid, -1)  # which only root may do
            yield file
        draft.replace(path)


def remove_abandoned_drafts(folder: Path) -> None:
    """Remove drafts whose process has died, and those over a day old.

    Age is all there is to go by for a draft that another machine wrote.
    """
    for file in folder.glob(f"*{UNFINISHED}"):
        if draft := DRAFT.fullmatch(file.name):
            import psutil

            dead = draft["machine"] == _MACHINE and not psutil.pid_exists(int(draft["process"]))
            with contextlib.suppress(OSError):
                if dead or time.time() - file.stat().st_mtime > _ABANDONED_SECONDS:
                    file.unlink()


@contextlib.contextmanager
def _removed_at_the_end(draft: Path) -> Iterator[None]:
    """Remove the draft however the block ends.

    SIGTERM and SIGHUP skip `finally`, so they are caught for as long as the draft exists. At any
    other time they stop the process at once, even in compiled code. A program's own handlers, and
    `nohup`, are left alone.
    """
    endings = _ENDINGS if threading.current_thread() is threading.main_thread() else []
    caught = [each for each in endings if signal.getsignal(each) is signal.SIG_DFL]
    try:
        for each in caught:
            signal.signal(each, _remove_drafts_and_end)
        _open_drafts.add(draft)
        yield
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
        _open_drafts.discard(draft)
        for each in caught:
            signal.signal(each, signal.SIG_DFL)


def _remove_drafts_and_end(number: int, frame: object) -> None:
    for draft in list(_open_drafts):
        with contextlib.suppress(OSError):
            draft.unlink()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process outlives the signal


@contextlib.contextmanager
def _streaming(path: Path) -> Iterator[IO[bytes]]:
    """A pipe or a device cannot be replaced, so it is sent the complete file."""
    number = _descriptor(path)
    # Opening /dev/stdout anew would empty a file that the output is redirected to.
    with (
        path.open("wb") if number is None else open(number, "wb", closefd=False) as stream,
        tempfile.TemporaryFile() as file,
    ):
        yield file
        sys.stdout.flush()  # so that what was printed before comes first
        file.seek(0)
        shutil.copyfileobj(file, stream)


def _descriptor(path: Path) -> int | None:
    """The number of the open file that a path such as /dev/stdout stands for."""
    if path.parent.resolve() == Path("/dev/fd").resolve():
        return int(path.name)
    return _descriptor(path.parent / path.readlink()) if path.is_symlink() else None
