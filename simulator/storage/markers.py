"""Markers: the small files that say which replicates are finished, and where their rows are.

A marker is written after all the pieces that it lists, and readers find pieces only through
markers. So whatever an interrupted run leaves behind is never read as part of a table.
"""

import contextlib
import dataclasses
import zlib
from pathlib import Path

from simulator.storage.checked_json import checked_content, with_checksum

MARKERS = "parts"  # their folder


@dataclasses.dataclass(frozen=True)
class Piece:
    """A file with some rows of a table, or a copy of an input. `file` is relative to the folder."""

    table: str
    file: str
    rows: int
    size: int
    crc32: int


@dataclasses.dataclass(frozen=True)
class Marker:
    """Some finished replicates, the cells that they belong to, and their pieces in row order.

    `run_hash` says which run they are part of (see manifest.py). In format 1 it is None.
    """

    serial_numbers: range
    cells: range
    pieces: tuple[Piece, ...]
    run_hash: str | None

    @property
    def file(self) -> str:
        """Its path, relative to the run folder."""
        return f"{MARKERS}/{self.serial_numbers.start:012d}.json"

    def to_json(self) -> bytes:
        """The content of its file."""
        return with_checksum(
            {
                "run": self.run_hash,
                "units": [self.serial_numbers.start, self.serial_numbers.stop],
                "cells": [self.cells.start, self.cells.stop],
                "pieces": [dataclasses.asdict(piece) for piece in self.pieces],
            }
        )

    @classmethod
    def from_json(cls, data: bytes) -> "Marker":
        """Undo `to_json`. Raises ValueError if the file is damaged, or is not a marker."""
        stored = checked_content(data, "pieces")
        pieces = tuple(Piece(**piece) for piece in stored["pieces"])
        return cls(range(*stored["units"]), range(*stored["cells"]), pieces, stored.get("run"))


def read_markers(path: Path) -> dict[Path, Marker | None]:
    """The folder's markers by file, in order, with None for a damaged one."""
    markers: dict[Path, Marker | None] = {}
    for file in sorted((path / MARKERS).glob("[0-9]*.json")):
        try:
            markers[file] = Marker.from_json(file.read_bytes())
        except ValueError:
            markers[file] = None
    return markers


def read_piece(path: Path, piece: Piece) -> bytes | None:
    """A piece's bytes, or None unless it lies within the folder and is just as it was written."""
    place = Path(piece.file)
    with contextlib.suppress(OSError):
        inside = not place.is_absolute() and ".." not in place.parts
        if inside and zlib.crc32(data := (path / place).read_bytes()) == piece.crc32:
            return data
    return None
