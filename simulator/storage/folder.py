"""Reading a run folder.

A file appears only by renaming, and a piece counts only once a marker in `parts/` lists it. The
run is whole when the markers cover every unit, so there is no flag that could be wrong.
"""

from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from simulator.errors import RunFolderError
from simulator.scenario.scenario import Scenario, restore_scenario
from simulator.storage.manifest import (
    Marker,
    Piece,
    descriptions,
    identity,
    read_manifest,
    read_markers,
    read_piece,
)

REPAIR = "Run the scenario into this folder again: that redoes only what is bad or missing."


class Folder:
    """A run folder, as far as it has been written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = read_manifest(path)
        self.identity = identity(self.manifest)
        self.markers: list[Marker] = []
        self.bad_markers: list[Path] = []
        for file, marker in read_markers(path).items():
            covered = self.markers[-1].units.stop if self.markers else 0
            if not marker or file != path / marker.file or not self.owns(marker):
                self.bad_markers.append(file)
            elif marker.units.start >= covered:
                self.markers.append(marker)

    def owns(self, marker: Marker) -> bool:
        """Whether the marker is this run's, as far as its format can tell."""
        return marker.run == self.identity or (marker.run is None and self.manifest["format"] == 1)

    def misleading_files(self) -> list[str]:
        """Those that do not describe the run as they should. No table depends on them."""
        return [
            name
            for name, data in descriptions(self.manifest).items()
            if not (self.path / name).is_file() or (self.path / name).read_bytes() != data
        ]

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
                cause = f"{self.bad_markers[0]} is damaged, misnamed or another run's"
                raise RunFolderError(f"{cause}. {REPAIR}")
            units = self.manifest["units"]
            raise RunFolderError(
                f"{self.path} is unfinished: it holds {units - missing:,} of {units:,} replicates. "
                "Run the scenario into it again to finish it."
            )

    def is_sound(self, piece: Piece) -> bool:
        """Whether the piece's file is just as it was written."""
        return read_piece(self.path, piece) is not None

    def pieces(
        self, table: str, cells: Collection[int] | None, columns: Collection[str] | None
    ) -> Iterator[pa.Table]:
        """The table's pieces that hold any of the cells, cut down to the columns."""
        for marker in self.markers:
            if cells is None or any(cell in cells for cell in marker.cells):
                yield from (self._open(p, columns) for p in marker.pieces if p.table == table)

    def _open(self, piece: Piece, columns: Collection[str] | None) -> pa.Table:
        file = pq.ParquetFile(pa.BufferReader(self._read(piece)))
        return file.read([n for n in file.schema_arrow.names if columns is None or n in columns])

    def _read(self, piece: Piece) -> bytes:
        if (data := read_piece(self.path, piece)) is None:
            cause = f"{self.path / piece.file} is damaged, missing or another run's"
            raise RunFolderError(f"{cause}. {REPAIR}")
        return data
