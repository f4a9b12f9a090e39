"""Reading a run folder.

No file says that a run is finished, since such a flag could be wrong. It is finished when every
replicate has a marker.
"""

import warnings
from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from simulator.errors import InputError, RunFolderError
from simulator.learning.rules import RULES
from simulator.scenario.scenario import Scenario, restore_scenario
from simulator.storage.manifest import UNRELEASED_RULES, accepted_hashes, read_manifest
from simulator.storage.markers import Marker, Piece, read_markers, read_piece

REPAIR = "Run the scenario into this folder again: that redoes only what is bad or missing."


class Folder:
    """A run folder, as far as it has been written.

    `markers` are the run's own, in order and without overlap. `bad_markers` are the files of those
    that are damaged, misnamed or another run's.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = read_manifest(path)
        self._accepted_hashes = accepted_hashes(self.manifest)
        self.markers: list[Marker] = []
        self.bad_markers: list[Path] = []
        covered = 0
        for file, marker in read_markers(path).items():
            if not marker or file != path / marker.file or not self.owns(marker):
                self.bad_markers.append(file)
            elif marker.serial_numbers.start >= covered:
                self.markers.append(marker)
                covered = marker.serial_numbers.stop

    def owns(self, marker: Marker) -> bool:
        """Whether the marker is this run's, as far as its format can tell."""
        return marker.run_hash in self._accepted_hashes

    def has_intact_pieces(self, marker: Marker) -> bool:
        """Whether every piece that the marker lists is just as it was written."""
        return all(read_piece(self.path, piece) is not None for piece in marker.pieces)

    def scenario(self) -> Scenario:
        """The scenario that was run, with the folder's copies of the files that it names."""
        copies = self.manifest["inputs"]
        inputs = {name: self._read(Piece(**copy)) for name, copy in copies.items()}
        stored = self.manifest.get(UNRELEASED_RULES, {})
        changed = [n for n in stored if n not in RULES or RULES[n].source_hash != stored[n]]
        remark = f"{self.path} was played by other code for the rule {', '.join(changed)}"
        try:
            scenario = restore_scenario(self.manifest["scenario"], inputs)
        except InputError as error:
            if not changed:
                raise
            fix = "Put back the rule's file as it was, or read the folder's Parquet files directly."
            raise RunFolderError(f"{remark}, and no longer fits it: {error.cause}. {fix}") from None
        if changed:
            warnings.warn(
                f"{remark}. New limits and parameters follow the present code.", stacklevel=3
            )
        return scenario

    def missing(self) -> list[range]:
        """The serial numbers of the replicates that have no marker."""
        gaps, start = [], 0
        for marker in self.markers:
            gaps.append(range(start, marker.serial_numbers.start))
            start = marker.serial_numbers.stop
        gaps.append(range(start, self.manifest["units"]))
        return [gap for gap in gaps if gap]

    def check_finished(self) -> None:
        """Raise RunFolderError unless every replicate is finished."""
        missing, total = sum(map(len, self.missing())), self.manifest["units"]
        if missing and self.bad_markers:
            cause = f"{self.bad_markers[0]} is damaged, misnamed or another run's"
            raise RunFolderError(f"{cause}. {REPAIR}")
        if missing:
            raise RunFolderError(
                f"{self.path} is unfinished: it holds {total - missing:,} of {total:,} replicates. "
                "Run the scenario into it again to finish it."
            )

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
