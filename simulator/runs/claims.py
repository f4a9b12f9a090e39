"""Whose folder it is, and keeping other processes out while it is written."""

import contextlib
import itertools
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from simulator.errors import RunFolderError
from simulator.runs.folder import UNFINISHED, Folder
from simulator.runs.manifest import MANIFEST, holds_run, read_manifest
from simulator.scenario.loading import Scenario, restore_scenario

_LOCK = ".lock"


def scenario_for(path: Path, scenario: Scenario, agent_rule: str | None) -> Scenario:
    """The scenario to run into the folder, with the stored seed if none was given.

    Raises RunFolderError if the folder holds anything else.
    """
    if not path.exists() or (path.is_dir() and all(map(_is_debris, path.iterdir()))):
        return scenario
    if holds_run(path):
        manifest, inputs = read_manifest(path), scenario.document.inputs
        if scenario.seed_was_drawn and manifest["seed_was_drawn"]:
            scenario = scenario.with_drawn_seed(int(manifest["seed"]))
        shared = (name for name in manifest["inputs"] if name in inputs)
        if (
            manifest["agent_rule"] == agent_rule
            and all(
                manifest["inputs"][name]["crc32"] == zlib.crc32(inputs[name]) for name in shared
            )
            and restore_scenario(manifest["scenario"], _stored_inputs(path) | inputs).fingerprint()
            == scenario.fingerprint()
        ):
            return scenario
    held = "holds a run of another scenario" if holds_run(path) else "is neither empty nor a run"
    raise RunFolderError(f"{path} {held}, and is left as it is. Use another folder, or remove it.")


def default_folder(scenario: Scenario) -> Path:
    """runs/<name>, or runs/<name>-2 and so on where that holds something else."""
    stem = re.sub(r"[^\w.-]+", "-", scenario.name).strip(".-")[:60] or "run"
    for number in itertools.count(1):
        path = Path("runs", stem if number == 1 else f"{stem}-{number}")
        with contextlib.suppress(RunFolderError):
            scenario_for(path, scenario, None)
            break
    return path


@contextlib.contextmanager
def claim(path: Path) -> Iterator[None]:
    """Hold the folder against other processes. The system frees it if this one is killed."""
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / _LOCK).acquire(timeout=0)
    except filelock.Timeout:
        message = f"another process is writing {path}. Wait for it, or use another folder."
        raise RunFolderError(message) from None
    with lock:
        yield


def _stored_inputs(path: Path) -> dict[str, bytes]:
    with contextlib.suppress(RunFolderError):  # damaged copies are replaced from the originals
        return Folder(path).inputs()
    return {}


def _is_debris(file: Path) -> bool:
    """What a run leaves if it is killed before its manifest is in place."""
    return file.name == _LOCK or (file.name.startswith(MANIFEST) and file.suffix == UNFINISHED)
