"""Writing a run folder: finding what is left to do, and storing rows as they come."""

import itertools
import re
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from simulator.errors import RunFolderError
from simulator.files import DRAFT, drafting, remove_abandoned_drafts
from simulator.recording.tables import TABLES
from simulator.scenario.scenario import Scenario
from simulator.storage.checkpoints import checkpoint_marker, checkpoint_state, write_checkpoint
from simulator.storage.folder import Folder
from simulator.storage.manifest import (
    CHECKPOINTS,
    INPUTS,
    SCENARIO,
    Manifest,
    describing_files,
    holds_run,
    new_manifest,
    read_manifest,
    run_hash,
)
from simulator.storage.markers import MARKERS, Marker, Piece
from simulator.storage.new_rows import NamedArrays, NewRows
from simulator.version import RESULTS_VERSION

CHECKPOINT_SECONDS = 2.0  # the shortest time between two checkpoints of a replicate
_CHECKPOINT_PATIENCE = 20  # run this many times as long as a checkpoint took before the next
_FOR_GIT = ".gitattributes"
_OWN_FILE = re.compile(r"\d{12}(-\d{11}\.parquet|\.json|\.npz)(\.\d+\.tmp)?")


class FolderWriter:
    """Writes into a folder that is locked, and is either new or holds part of this very run.

    Making one repairs the folder: whatever is damaged, or was left half done, is cleared away, and
    its replicates count as `missing`.
    """

    def __init__(
        self, path: Path, scenario: Scenario, replicate_count: int, agent_rule: str | None
    ) -> None:
        self.path = path
        # These three are about replicates in progress, by serial number.
        self._pieces: dict[int, list[Piece]] = {}
        self._checkpoint_due: dict[int, float] = {}
        self._found_checkpoints: dict[int, Path] = {}

        if holds_run(path):
            manifest = read_manifest(path)
        else:
            manifest = new_manifest(scenario, replicate_count, agent_rule)
        self._run_hash = run_hash(manifest)
        self._describe_run(manifest, scenario)

        folder = Folder(path)
        folder.markers = [marker for marker in folder.markers if folder.has_intact_pieces(marker)]
        self.missing = folder.missing()
        if self.missing and manifest["results_version"] != RESULTS_VERSION:
            raise RunFolderError(
                f"{path} was begun by ewasim {manifest['versions']['ewasim']}, whose "
                "seeded results differ from this one's. Finish it there, or use another folder."
            )
        self._find_checkpoints(folder)
        self._remove_leftovers(folder.markers)

    def gaps(self) -> Iterator[range]:
        """The `missing` serial numbers, cut so that each one with a checkpoint stands alone."""
        cuts = sorted({cut for serial in self._found_checkpoints for cut in (serial, serial + 1)})
        for gap in self.missing:
            ends = [gap.start, *(cut for cut in cuts if gap.start < cut < gap.stop), gap.stop]
            for start, stop in itertools.pairwise(ends):
                yield range(start, stop)

    def saved_state(self, serial_number: int) -> NamedArrays | None:
        """The state in which an earlier run left a replicate, or None if it starts afresh."""
        file = self._found_checkpoints.get(serial_number)
        return checkpoint_state(file) if file else None

    def keep(self, rows: NewRows) -> None:
        """Write the rows as pieces. Then write their marker or, now and then, a checkpoint."""
        first = rows.serial_numbers.start
        pieces = self._pieces.setdefault(first, [])
        for table, (data, row_count) in rows.tables.items():
            file = f"{table}/{first:012d}-{rows.first_step:011d}.parquet"
            self._write(file, data)
            pieces.append(Piece(table, file, row_count, len(data), zlib.crc32(data)))
        marker = Marker(rows.serial_numbers, rows.cells, tuple(pieces), self._run_hash)
        if rows.finished:
            self._write(marker.file, marker.to_json())
            self._checkpoint_file(first).unlink(missing_ok=True)
            del self._pieces[first]
        elif rows.state:
            self._checkpoint_if_due(rows.state, marker)

    def _checkpoint_if_due(self, state: NamedArrays, marker: Marker) -> None:
        serial, now = marker.serial_numbers.start, time.monotonic()
        if now < self._checkpoint_due.setdefault(serial, now + CHECKPOINT_SECONDS / 2):
            return
        write_checkpoint(self._checkpoint_file(serial), state, marker)
        took = time.monotonic() - now
        self._checkpoint_due[serial] = now + max(CHECKPOINT_SECONDS, _CHECKPOINT_PATIENCE * took)

    def _checkpoint_file(self, serial_number: int) -> Path:
        return self.path / CHECKPOINTS / f"{serial_number:012d}.npz"

    def _describe_run(self, manifest: Manifest, scenario: Scenario) -> None:
        """Write the manifest, the scenario and its inputs, unless they are there and intact."""
        contents = describing_files(manifest)
        if SCENARIO not in contents and not (self.path / SCENARIO).exists():  # format 1
            contents[SCENARIO] = scenario.to_yaml().encode()
        for name, copy in manifest["inputs"].items():
            if name in scenario.document.inputs:
                contents[copy["file"]] = scenario.document.inputs[name]
        for name, data in contents.items():
            found = (self.path / name).read_bytes() if (self.path / name).is_file() else None
            if name == SCENARIO and found and found != data:  # it may be the user's own edit
                self._write(f"scenario-edited-{zlib.crc32(found):08x}.yaml", found)
            if found != data:
                self._write(name, data)
        if not (self.path / _FOR_GIT).exists():  # a change of line ends would damage the inputs
            self._write(_FOR_GIT, b"* -text\n")

    def _find_checkpoints(self, folder: Folder) -> None:
        """Note those that are intact, this run's own, and of a replicate that is missing."""
        for file in (self.path / CHECKPOINTS).glob("[0-9]*.npz"):
            marker = checkpoint_marker(file)
            if marker and folder.owns(marker):
                serial = marker.serial_numbers.start
                if any(serial in gap for gap in self.missing) and folder.has_intact_pieces(marker):
                    self._found_checkpoints[serial] = file
                    self._pieces[serial] = list(marker.pieces)

    def _remove_leftovers(self, markers: list[Marker]) -> None:
        """Remove the files that no marker or checkpoint needs, if ewasim gave them their names."""
        needed = set(self._found_checkpoints.values())
        for marker in markers:
            needed.add(self.path / marker.file)
            needed.update(self.path / piece.file for piece in marker.pieces)
        for pieces in self._pieces.values():
            needed.update(self.path / piece.file for piece in pieces)
        for name in (MARKERS, CHECKPOINTS, *TABLES):
            for file in (self.path / name).glob("*"):
                own = _OWN_FILE.fullmatch(file.name) or DRAFT.fullmatch(file.name)
                if own and file not in needed:
                    file.unlink()
        # Another process may be writing a report here, so a draft goes only if its writer is gone.
        for folder in (self.path, self.path / INPUTS):
            remove_abandoned_drafts(folder)

    def _write(self, name: str, data: bytes) -> None:
        path = self.path / name
        try:
            path.parent.mkdir(exist_ok=True)
            with drafting(path) as file:
                file.write(data)
        except OSError as error:
            raise RunFolderError(
                f"cannot write {path}: {error.strerror}. "
                "Finished work is kept, and running again carries on from it."
            ) from None
