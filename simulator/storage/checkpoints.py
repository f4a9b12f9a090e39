"""Checkpoints, from which a long replicate carries on after an interruption.

One is an .npz file of named arrays: the replicate's state, and under the name `marker` a marker
that lists the pieces written so far.
"""

import contextlib
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from simulator.files import drafting
from simulator.storage.markers import Marker
from simulator.storage.new_rows import NamedArrays


def write_checkpoint(file: Path, state: NamedArrays, marker: Marker) -> None:
    """Write one if possible. It only saves time, so a disk too full for it does not stop a run."""
    arrays: dict[str, Any] = state | {"marker": np.frombuffer(marker.to_json(), np.uint8)}
    with contextlib.suppress(OSError):
        file.parent.mkdir(exist_ok=True)
        with drafting(file) as draft:
            np.savez(draft, **arrays)


def checkpoint_marker(file: Path) -> Marker | None:
    """A checkpoint's marker, or None if any part of the file is damaged."""
    with (
        contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        np.load(file) as stored,
    ):
        if stored.zip.testzip() is None:
            return Marker.from_json(stored["marker"].tobytes())
    return None


def checkpoint_state(file: Path) -> NamedArrays:
    """The state that a checkpoint was written with."""
    with np.load(file) as stored:
        return {name: stored[name] for name in stored if name != "marker"}
