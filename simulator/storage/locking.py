"""Whose folder it is, and keeping other processes out while it is written."""

import contextlib
import itertools
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import filelock

from simulator.errors import InputError, RunFolderError
from simulator.files import UNFINISHED
from simulator.scenario.scenario import Scenario, restore_scenario
from simulator.storage.manifest import MANIFEST, Manifest, holds_run, read_manifest, sound_inputs

_LOCK = ".lock"
_Result = TypeVar("_Result")


class FolderTakenError(RunFolderError):
    """The folder holds something else, or another process is writing it."""


def scenario_for(path: Path, scenario: Scenario, agent_rule: str | None) -> Scenario:
    """The scenario to run into the folder, with the stored seed if none was given.

    Raises RunFolderError if the folder holds anything else.
    """
    if not path.exists() or (path.is_dir() and all(map(_is_debris, path.iterdir()))):
        return scenario
    held = "is neither empty nor a run"
    if holds_run(path):
        manifest = read_manifest(path)
        if scenario.seed_was_drawn and manifest["seed_was_drawn"]:
            scenario = scenario.with_drawn_seed(int(manifest["seed"]))
        if (difference := _difference(path, manifest, scenario, agent_rule)) is None:
            return scenario
        held = f"holds a run of another scenario{difference}"
    raise FolderTakenError(
        f"{path} {held}, and is left as it is. Use another folder, or remove it."
    )


def _difference(
    path: Path, manifest: Manifest, scenario: Scenario, agent_rule: str | None
) -> str | None:
    """None if the stored run is this one, and else words for any difference that is hard to see."""
    inputs = scenario.document.inputs
    if manifest["agent_rule"] != agent_rule:
        return " (the agent class, or a value that it uses, differs)"
    for name, piece in manifest["inputs"].items():
        if name in inputs and piece["crc32"] != zlib.crc32(inputs[name]):
            return f" (the bytes of {name} differ)"
    try:
        stored = restore_scenario(manifest["scenario"], sound_inputs(path, manifest) | inputs)
    except InputError:  # it names a file that this one does not, whose copy is not there yet
        return ""
    return None if stored.fingerprint() == scenario.fingerprint() else ""


def in_default_folder(scenario: Scenario, run: Callable[[Path], _Result]) -> _Result:
    """Call `run` with runs/<name>, or with runs/<name>-2 and so on where that is taken."""
    stem = re.sub(r"[^\w.-]+", "-", scenario.name).strip(".-")[:60] or "run"
    path, numbers = Path("runs", stem), itertools.count(2)
    while True:
        if _suits(path, scenario):
            try:
                return run(path)
            except FolderTakenError:  # by a process that got there first
                if not scenario.seed_was_drawn and holds_run(path) and _suits(path, scenario):
                    raise  # it is doing this very run
        path = Path("runs", f"{stem}-{next(numbers)}")


def _suits(path: Path, scenario: Scenario) -> bool:
    try:
        scenario_for(path, scenario, None)
    except RunFolderError:
        return False
    return True


@contextlib.contextmanager
def claim(path: Path) -> Iterator[None]:
    """Hold the folder against other processes. The system frees it if this one is killed."""
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / _LOCK).acquire(timeout=0)
    except filelock.Timeout:
        message = f"another process is writing {path}. Wait for it, or use another folder."
        raise FolderTakenError(message) from None
    with lock:
        yield


def _is_debris(file: Path) -> bool:
    """What a run leaves if it is killed before its manifest is in place."""
    return file.name == _LOCK or (file.name.startswith(MANIFEST) and file.suffix == UNFINISHED)
