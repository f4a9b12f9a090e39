"""The one way in which the product writes a file."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

UNFINISHED = ".tmp"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that takes its name only once it is complete."""
    draft = path.with_name(f"{path.name}.{os.getpid()}{UNFINISHED}")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
