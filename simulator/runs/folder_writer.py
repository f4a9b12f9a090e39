"""Writing a run folder: claiming it, finding what is left to do, and keeping each outcome."""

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

import filelock
import numpy as np
import yaml

from simulator.errors import RunFolderError
from simulator.runs.folder import (
    CHECKPOINTS,
    FORMAT,
    INPUTS,
    MANIFEST,
    MARKERS,
    UNFINISHED,
    Folder,
    Marker,
    Piece,
    replacing,
    sealed,
)
from simulator.runs.job import Job, Snapshot
from simulator.runs.plan import Plan, Task
from simulator.runs.tables import TABLES
from simulator.runs.worker import Outcome
from simulator.scenario.loading import Scenario, restore_scenario
from simulator.version import RESULTS_VERSION, versions

CHECKPOINT_SECONDS = 2.0
_CHECKPOINT_PATIENCE = 20  # run this many times as long as a checkpoint took before the next
_LOCK, _SCENARIO = ".lock", "scenario.yaml"
_OWN_FILE = re.compile(r"\d{12}(-\d{11}\.parquet|\.json|\.npz)(\.\d+\.tmp)?")


def scenario_for(path: Path, scenario: Scenario, agent_rule: str | None) -> Scenario | None:
    """The scenario to run into the folder, with its stored seed if none was given; None if the
    folder holds something else."""
    if not path.exists() or (path.is_dir() and all(map(_is_debris, path.iterdir()))):
        return scenario
    if not (path / MANIFEST).is_file():
        return None
    try:
        manifest = Folder(path).manifest
    except RunFolderError:
        return _same_as_copy(path, scenario)
    if scenario.seed_was_drawn and manifest["seed_was_drawn"]:
        scenario = scenario.with_drawn_seed(int(manifest["seed"]))
    same = (manifest["fingerprint"], manifest["agent_rule"]) == (scenario.fingerprint(), agent_rule)
    return scenario if same else None


def default_folder(scenario: Scenario) -> Path:
    """runs/<name>, or runs/<name>-2 and so on where that holds something else."""
    stem = re.sub(r"[^\w.-]+", "-", scenario.name).strip(".-")[:60] or "run"
    paths = (
        Path("runs", stem if number == 1 else f"{stem}-{number}") for number in itertools.count(1)
    )
    return next(path for path in paths if scenario_for(path, scenario, None))


@contextlib.contextmanager
def claim(path: Path) -> Iterator[None]:
    """Hold the folder against other processes. The system frees it if this one is killed."""
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / _LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise RunFolderError(
            f"another process is writing {path}. Wait for it, or use another folder."
        ) from None
    with lock:
        yield


class FolderWriter:
    """The store for a claimed folder that is new, or holds part of this very run."""

    def __init__(self, path: Path, plan: Plan, agent_rule: str | None) -> None:
        self.path = path
        self._pieces: dict[int, list[Piece]] = {}  # of replicates in progress, by unit
        self._next_checkpoint: dict[int, float] = {}
        self._snapshots: dict[int, Path] = {}
        self._describe(plan, agent_rule)
        folder = Folder(path)
        sound = [marker for marker in folder.markers if all(map(folder.is_sound, marker.pieces))]
        folder.markers = sound
        if folder.missing() and folder.manifest["results_version"] != RESULTS_VERSION:
            raise RunFolderError(
                f"{path} was begun by ewasim {folder.manifest['versions']['ewasim']}, whose seeded "
                "results differ from this release's. Finish it with that one, or use another folder."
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
        marker = Marker(task.units, range(task.jobs[0][0], task.jobs[-1][0] + 1), tuple(pieces))
        checkpoint = self.path / CHECKPOINTS / f"{unit:012d}.npz"
        if outcome.resume is None:
            self._write(f"{MARKERS}/{unit:012d}.json", marker.to_json())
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
        """Write the manifest, and the copies of the scenario and its inputs, unless they are sound."""
        scenario, files = plan.scenario, plan.scenario.document.inputs
        inputs = {
            name: Piece(
                INPUTS,
                f"{INPUTS}/{number}-{re.sub(r'[^0-9A-Za-z.-]', '_', Path(name).name)[-60:]}",
                0,
                len(data),
                zlib.crc32(data),
            )
            for number, (name, data) in enumerate(sorted(files.items()))
        }
        try:
            Folder(self.path)
        except RunFolderError:
            manifest = {
                "format": FORMAT,
                "results_version": RESULTS_VERSION,
                "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
                "seed": str(scenario.seed),  # as text, since many readers round large numbers
                "seed_was_drawn": scenario.seed_was_drawn,
                "versions": versions(),
                "agent_rule": agent_rule,
                "fingerprint": scenario.fingerprint(),
                "units": plan.units,
                "inputs": {name: dataclasses.asdict(piece) for name, piece in inputs.items()},
                "scenario": scenario.to_dict(),
            }
            self._write(MANIFEST, sealed(manifest))
        folder = Folder(self.path)
        for name, piece in inputs.items():
            if not folder.is_sound(piece):
                self._write(piece.file, files[name])
        if not (self.path / _SCENARIO).exists():
            self._write(_SCENARIO, scenario.to_yaml().encode())

    def _find_checkpoints(self, folder: Folder) -> None:
        for file in (self.path / CHECKPOINTS).glob("[0-9]*.npz"):
            with (
                contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
                np.load(file) as stored,
            ):
                marker = Marker.from_json(stored["marker"].tobytes())
                wanted = any(marker.units.start in gap for gap in self.missing)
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
        kept |= {self.path / MARKERS / f"{marker.units.start:012d}.json" for marker in sound}
        for name in (MARKERS, CHECKPOINTS, *TABLES):
            for file in (self.path / name).glob("*"):
                if file not in kept and _OWN_FILE.fullmatch(file.name):
                    file.unlink()

    def _write_piece(self, table: str, file: str, data: bytes, rows: int) -> Piece:
        self._write(file, data)
        return Piece(table, file, rows, len(data), zlib.crc32(data))

    def _write_checkpoint(self, path: Path, snapshot: Snapshot, marker: Marker) -> None:
        arrays: dict[str, Any] = snapshot | {"marker": np.frombuffer(marker.to_json(), np.uint8)}
        path.parent.mkdir(exist_ok=True)
        # A checkpoint only saves time, so a disk too full for one does not stop the run.
        with contextlib.suppress(OSError), replacing(path) as file:
            np.savez(file, **arrays)

    def _write(self, name: str, data: bytes) -> None:
        path = self.path / name
        try:
            path.parent.mkdir(exist_ok=True)
            with replacing(path) as file:
                file.write(data)
        except OSError as error:
            raise RunFolderError(
                f"cannot write {path}: {error.strerror}. Finished work is kept, and running again carries on from it."
            ) from None


def _is_debris(file: Path) -> bool:
    return file.name == _LOCK or (file.name.startswith(MANIFEST) and file.name.endswith(UNFINISHED))


def _same_as_copy(path: Path, scenario: Scenario) -> Scenario | None:
    """With the manifest damaged, the readable copy of the scenario says whose folder it is."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, yaml.YAMLError):
        stored = restore_scenario(
            yaml.safe_load((path / _SCENARIO).read_bytes()), scenario.document.inputs
        )
        scenario = scenario.with_drawn_seed(stored.seed) if scenario.seed_was_drawn else scenario
        if stored.fingerprint() == scenario.fingerprint() and _unreadable(path / MANIFEST):
            return scenario
    return None


def _unreadable(manifest: Path) -> bool:
    """False for a later release's manifest, which is not ours to replace."""
    found = re.search(rb'"format": (\d+)', manifest.read_bytes())
    return not found or int(found[1]) <= FORMAT
