"""Writing a run folder: finding what is left to do, and keeping each outcome."""

import contextlib
import dataclasses
import datetime
import itertools
import re
import time
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from simulator.errors import RunFolderError
from simulator.files import DRAFT, drafting, remove_abandoned_drafts
from simulator.recording.tables import TABLES
from simulator.runs.job import Job, Snapshot
from simulator.runs.plan import Plan, Task
from simulator.runs.worker import Outcome
from simulator.storage.folder import Folder
from simulator.storage.manifest import (
    CHECKPOINTS,
    FORMAT,
    INPUTS,
    MARKERS,
    SCENARIO,
    Manifest,
    Marker,
    Piece,
    descriptions,
    holds_run,
    read_manifest,
)
from simulator.version import RESULTS_VERSION, versions

CHECKPOINT_SECONDS = 2.0
_CHECKPOINT_PATIENCE = 20  # run this many times as long as a checkpoint took before the next
_FOR_GIT = ".gitattributes"
_OWN_FILE = re.compile(r"\d{12}(-\d{11}\.parquet|\.json|\.npz)(\.\d+\.tmp)?")


class FolderWriter:
    """The store for a claimed folder that is new, or holds part of this very run."""

    def __init__(self, path: Path, plan: Plan, agent_rule: str | None) -> None:
        self.path = path
        self._pieces: dict[int, list[Piece]] = {}  # of replicates in progress, by unit
        self._next_checkpoint: dict[int, float] = {}
        self._snapshots: dict[int, Path] = {}
        self._describe(plan, agent_rule)
        folder = Folder(path)
        self._identity = folder.identity
        sound = [marker for marker in folder.markers if all(map(folder.is_sound, marker.pieces))]
        folder.markers = sound
        if folder.missing() and folder.manifest["results_version"] != RESULTS_VERSION:
            raise RunFolderError(
                f"{path} was begun by ewasim {folder.manifest['versions']['ewasim']}, whose "
                "seeded results differ from this one's. Finish it there, or use another folder."
            )
        self.missing = folder.missing()
        self._find_checkpoints(folder)
        self._remove_strays(sound)

    def resumed(self, tasks: Iterator[Task]) -> Iterator[Task]:
        """The tasks, each with its checkpoint if it has one."""
        for task in tasks:
            if file := self._snapshots.pop(task.units.start, None):
                with np.load(file) as stored:
                    task = dataclasses.replace(task, resume=dict(stored))
            yield task

    def gaps(self) -> Iterator[range]:
        """The missing units, cut so that each one with a checkpoint stands alone."""
        cuts = sorted({cut for unit in self._snapshots for cut in (unit, unit + 1)})
        for gap in self.missing:
            ends = [gap.start, *(cut for cut in cuts if gap.start < cut < gap.stop), gap.stop]
            yield from itertools.starmap(range, itertools.pairwise(ends))

    def keep(self, task: Task, outcome: Outcome) -> None:
        """Write the outcome's pieces, and then its marker or, now and then, a checkpoint."""
        unit = task.units.start
        pieces = self._pieces.setdefault(unit, [])
        for table, (data, rows) in outcome.tables.items():
            file = f"{table}/{unit:012d}-{outcome.first_step:011d}.parquet"
            pieces.append(self._write_piece(table, file, data, rows))
        marker = Marker(task.units, task.cells, tuple(pieces), self._identity)
        checkpoint = self.path / CHECKPOINTS / f"{unit:012d}.npz"
        if outcome.resume is None:
            self._write(marker.file, marker.to_json())
            checkpoint.unlink(missing_ok=True)
            del self._pieces[unit]
        elif (began := time.monotonic()) >= self._next_checkpoint.setdefault(
            unit, began + CHECKPOINT_SECONDS / 2
        ):
            snapshot = (
                outcome.resume.snapshot() if isinstance(outcome.resume, Job) else outcome.resume
            )
            if snapshot:
                self._write_checkpoint(checkpoint, snapshot, marker)
            took = time.monotonic() - began
            self._next_checkpoint[unit] = began + max(
                CHECKPOINT_SECONDS, _CHECKPOINT_PATIENCE * took
            )

    def _describe(self, plan: Plan, agent_rule: str | None) -> None:
        """Write the manifest, the scenario and its inputs, unless they are there and sound."""
        manifest = (
            read_manifest(self.path) if holds_run(self.path) else _new_manifest(plan, agent_rule)
        )
        inputs = plan.scenario.document.inputs
        contents = descriptions(manifest)
        if SCENARIO not in contents and not (self.path / SCENARIO).exists():
            contents[SCENARIO] = plan.scenario.to_yaml().encode()
        contents |= {
            piece["file"]: inputs[name]
            for name, piece in manifest["inputs"].items()
            if name in inputs
        }
        for name, data in contents.items():
            found = (self.path / name).read_bytes() if (self.path / name).is_file() else None
            if name == SCENARIO and found and found != data:  # it may be the user's own edit
                self._write(f"scenario-edited-{zlib.crc32(found):08x}.yaml", found)
            if found != data:
                self._write(name, data)
        if not (self.path / _FOR_GIT).exists():  # a change of line ends would damage the inputs
            self._write(_FOR_GIT, b"* -text\n")

    def _find_checkpoints(self, folder: Folder) -> None:
        for file in (self.path / CHECKPOINTS).glob("[0-9]*.npz"):
            with (
                contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
                np.load(file) as stored,
            ):
                marker = Marker.from_json(stored["marker"].tobytes())
                wanted = any(marker.units.start in gap for gap in self.missing)
                wanted &= folder.owns(marker)
                if (
                    wanted
                    and stored.zip.testzip() is None
                    and all(map(folder.is_sound, marker.pieces))
                ):
                    self._snapshots[marker.units.start] = file
                    self._pieces[marker.units.start] = list(marker.pieces)

    def _remove_strays(self, sound: list[Marker]) -> None:
        """Remove what an interrupted run left behind. Only files with this format's names go."""
        pieces = itertools.chain(*(marker.pieces for marker in sound), *self._pieces.values())
        kept = {self.path / piece.file for piece in pieces} | {*self._snapshots.values()}
        kept |= {self.path / marker.file for marker in sound}
        for name in (MARKERS, CHECKPOINTS, *TABLES):
            for file in (self.path / name).glob("*"):
                own = _OWN_FILE.fullmatch(file.name) or DRAFT.fullmatch(file.name)
                if own and file not in kept:
                    file.unlink()
        for folder in (self.path, self.path / INPUTS):  # where a report may be on its way
            remove_abandoned_drafts(folder)

    def _write_piece(self, table: str, file: str, data: bytes, rows: int) -> Piece:
        self._write(file, data)
        return Piece(table, file, rows, len(data), zlib.crc32(data))

    def _write_checkpoint(self, path: Path, snapshot: Snapshot, marker: Marker) -> None:
        arrays: dict[str, Any] = snapshot | {"marker": np.frombuffer(marker.to_json(), np.uint8)}
        # A checkpoint only saves time, so a disk too full for one does not stop the run.
        with contextlib.suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            with drafting(path) as file:
                np.savez(file, **arrays)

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


def _new_manifest(plan: Plan, agent_rule: str | None) -> Manifest:
    scenario, resolved, inputs = plan.scenario, plan.scenario.to_dict(), {}
    for number, (name, data) in enumerate(sorted(scenario.document.inputs.items())):
        file = f"{INPUTS}/{number}-{re.sub(r'[^0-9A-Za-z.-]', '_', Path(name).name)[-60:]}"
        inputs[name] = dataclasses.asdict(Piece(INPUTS, file, 0, len(data), zlib.crc32(data)))
    return {
        "format": FORMAT,
        "results_version": RESULTS_VERSION,
        "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "seed": str(scenario.seed),  # as text, since many readers round large numbers
        "seed_was_drawn": scenario.seed_was_drawn,
        "versions": versions(),
        "agent_rule": agent_rule,
        "units": plan.units,
        "inputs": inputs,
        "scenario": resolved,
        "scenario_yaml": scenario.to_yaml(),
    }
