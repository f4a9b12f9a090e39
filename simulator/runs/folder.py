"""The run folder's format, and reading it. docs/runs.md describes it for users.

A file appears only by renaming, and a piece counts only once a marker in `parts/` lists it. The
run is whole when the markers cover every unit, so there is no flag that could be wrong.
"""

import contextlib
import dataclasses
import json
import os
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from simulator.errors import RunFolderError
from simulator.scenario.loading import Scenario, restore_scenario

FORMAT = 1
MANIFEST, MARKERS, CHECKPOINTS, INPUTS = "run.json", "parts", "checkpoints", "inputs"
MANIFESTS = (MANIFEST, f"{MARKERS}/{MANIFEST}")  # twice, as it alone could not be worked out again
UNFINISHED = ".tmp"
_REPAIR = "Run the scenario into this folder again: that redoes only what is bad or missing."


@dataclasses.dataclass(frozen=True)
class Piece:
    """One Parquet file, named from the run folder."""

    table: str
    file: str
    rows: int
    size: int
    crc32: int


@dataclasses.dataclass(frozen=True)
class Marker:
    """Finished units, the cells that they belong to, and their pieces in order."""

    units: range
    cells: range
    pieces: tuple[Piece, ...]

    def to_json(self) -> bytes:
        """The marker's file."""
        spans = {
            name: [span.start, span.stop]
            for name, span in (("units", self.units), ("cells", self.cells))
        }
        return sealed(spans | {"pieces": [dataclasses.asdict(piece) for piece in self.pieces]})

    @classmethod
    def from_json(cls, data: bytes) -> "Marker":
        """Raises ValueError if the file is damaged."""
        stored = unsealed(data)
        pieces = tuple(Piece(**piece) for piece in stored["pieces"])
        return cls(range(*stored["units"]), range(*stored["cells"]), pieces)


class Folder:
    """A run folder, as far as it has been written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = read_manifest(path)
        self.markers: list[Marker] = []
        self.bad_markers: list[Path] = []
        for file in sorted((path / MARKERS).glob("[0-9]*.json")):
            try:
                marker = Marker.from_json(file.read_bytes())
            except ValueError:
                self.bad_markers.append(file)
                continue
            if (
                not self.markers or marker.units.start >= self.markers[-1].units.stop
            ):  # not a stray copy
                self.markers.append(marker)

    def inputs(self) -> dict[str, bytes]:
        """The files that the scenario read."""
        return {name: self._read(Piece(**piece)) for name, piece in self.manifest["inputs"].items()}

    def scenario(self) -> Scenario:
        """The scenario that was run."""
        return restore_scenario(self.manifest["scenario"], self.inputs())

    def missing(self) -> list[range]:
        """The units that no marker covers."""
        ends = [
            0,
            *(end for m in self.markers for end in (m.units.start, m.units.stop)),
            self.manifest["units"],
        ]
        return [
            range(first, stop)
            for first, stop in zip(ends[::2], ends[1::2], strict=True)
            if first < stop
        ]

    def check_whole(self) -> None:
        """Raise RunFolderError unless every unit is finished."""
        if missing := sum(map(len, self.missing())):
            if self.bad_markers:
                raise RunFolderError(f"{self.bad_markers[0]} is damaged. {_REPAIR}")
            units = self.manifest["units"]
            raise RunFolderError(
                f"{self.path} is unfinished: it holds {units - missing:,} of {units:,} replicates. "
                "Run the scenario into it again to finish it."
            )

    def is_sound(self, piece: Piece) -> bool:
        """Whether the piece's file is just as it was written."""
        with contextlib.suppress(RunFolderError):
            self._read(piece)
            return True
        return False

    def pieces(
        self, table: str, cells: Collection[int] | None, columns: Collection[str] | None
    ) -> Iterator[pa.Table]:
        """The table's pieces that hold any of the cells, cut down to the columns."""
        for marker in self.markers:
            if cells is None or any(cell in cells for cell in marker.cells):
                yield from (self._open(p, columns) for p in marker.pieces if p.table == table)

    def _open(self, piece: Piece, columns: Collection[str] | None) -> pa.Table:
        if columns is None:
            return pq.ParquetFile(pa.BufferReader(self._read(piece))).read()
        # Reading only some columns leaves the checking to their pages' own checksums.
        with (
            contextlib.suppress(OSError, ValueError, pa.ArrowException),
            self._place(piece).open("rb") as stream,
        ):
            file = pq.ParquetFile(stream, page_checksum_verification=True)
            table = file.read([name for name in file.schema_arrow.names if name in columns])
            if (table.num_rows, os.fstat(stream.fileno()).st_size) == (piece.rows, piece.size):
                return table
        raise self._damaged(piece)

    def _read(self, piece: Piece) -> bytes:
        with contextlib.suppress(OSError):
            if zlib.crc32(data := self._place(piece).read_bytes()) == piece.crc32:
                return data
        raise self._damaged(piece)

    def _place(self, piece: Piece) -> Path:
        place = Path(piece.file)
        if place.is_absolute() or ".." in place.parts:
            raise self._damaged(piece)
        return self.path / place

    def _damaged(self, piece: Piece) -> RunFolderError:
        return RunFolderError(f"{self.path / piece.file} is damaged or missing. {_REPAIR}")


def holds_run(path: Path) -> bool:
    """Whether the folder has a manifest, sound or not."""
    return any((path / name).is_file() for name in MANIFESTS)


def read_manifest(path: Path) -> dict[str, Any]:
    """The first sound copy of the manifest, or RunFolderError."""
    if not holds_run(path):
        raise RunFolderError(f"{path} is not a run folder: it has no {MANIFEST}")
    for name in MANIFESTS:
        with contextlib.suppress(FileNotFoundError, ValueError):
            manifest = unsealed((path / name).read_bytes())
            if manifest["format"] > FORMAT:
                raise RunFolderError(f"{path} comes from a later ewasim. Upgrade to open it.")
            return manifest
    raise RunFolderError(f"{path / MANIFEST} and its copy are damaged. Run into a new folder.")


def sealed(content: dict[str, Any]) -> bytes:
    """JSON that carries a checksum of its own content."""
    return json.dumps(
        content | {"crc32": zlib.crc32(json.dumps(content).encode())}, indent=1
    ).encode()


def unsealed(data: bytes) -> dict[str, Any]:
    """The content of `sealed`. Raises ValueError if it has changed."""
    content = json.loads(data)
    if not isinstance(content, dict) or content.pop("crc32", None) != zlib.crc32(
        json.dumps(content).encode()
    ):
        raise ValueError("the checksum does not match")
    return content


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
