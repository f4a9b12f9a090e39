"""Whether a run may go into a folder, and which folder it gets if the user names none."""

import itertools
import re
import zlib
from collections.abc import Callable
from pathlib import Path

from simulator.errors import InputError, RunFolderError
from simulator.files import UNFINISHED
from simulator.scenario.scenario import Scenario, restore_scenario
from simulator.storage.locking import LOCK, FolderTakenError
from simulator.storage.manifest import (
    MANIFEST,
    UNRELEASED_RULES,
    Manifest,
    holds_run,
    intact_inputs,
    read_manifest,
    unreleased_rules,
)
from simulator.storage.run import Run

UNPICKLABLE = "(cannot be pickled)"  # ends the fingerprint of a class that matches no folder
_RELEASES_WITH_OTHER_FINGERPRINTS = ("0.1.0", "0.2.0", "0.3.0")


def check_destination(path: Path, scenario: Scenario, agent_rule: str | None) -> Scenario:
    """Raise RunFolderError unless the folder is new, empty, or holds this very run.

    Returns the scenario to run there. If the user gave no seed, it has the folder's.
    """
    if not path.exists() or (path.is_dir() and all(map(_is_from_a_false_start, path.iterdir()))):
        return scenario
    if not holds_run(path):
        raise _taken(path, "is neither empty nor a run")
    manifest = read_manifest(path)
    if scenario.seed_was_drawn and manifest["seed_was_drawn"]:
        scenario = scenario.with_drawn_seed(int(manifest["seed"]))

    another = "holds a run of another scenario"
    if agent_rule and agent_rule.endswith(UNPICKLABLE):
        doubt = "the agent class uses a value that cannot be pickled, so it may have changed"
        raise _taken(path, f"already holds a run ({doubt})")
    release = manifest["versions"]["ewasim"]
    if agent_rule and manifest["agent_rule"] and release in _RELEASES_WITH_OTHER_FINGERPRINTS:
        raise FolderTakenError(
            f"{path} comes from ewasim {release}, whose fingerprint of an agent class this release "
            f"cannot check. Read it with open_run, finish it with {release}, or use another folder."
        )
    if manifest["agent_rule"] != agent_rule:
        raise _taken(path, f"{another} (the agent class, or a value that it uses, differs)")
    inputs = scenario.document.inputs
    for name, copy in manifest["inputs"].items():
        if name in inputs and copy["crc32"] != zlib.crc32(inputs[name]):
            raise _taken(path, f"{another} (the bytes of {name} differ)")
    if not _has_the_same_settings(path, manifest, scenario):
        raise _taken(path, another)
    if manifest.get(UNRELEASED_RULES, {}) != unreleased_rules(scenario):
        raise _taken(path, f"{another} (the code of its learning rule differs)")
    return scenario


def in_default_folder(scenario: Scenario, run_into: Callable[[Path], Run]) -> Run:
    """Call `run_into` with runs/<name>, or with runs/<name>-2 and so on where that is taken."""
    stem = re.sub(r"[^\w.-]+", "-", scenario.name).strip(".-")[:60] or "run"
    path, numbers = Path("runs", stem), itertools.count(2)
    while True:
        if _suits(path, scenario):
            try:
                return run_into(path)
            except FolderTakenError:  # by a process that got there first
                if not scenario.seed_was_drawn and holds_run(path) and _suits(path, scenario):
                    raise  # that process is doing this very run
        path = Path("runs", f"{stem}-{next(numbers)}")


def _has_the_same_settings(path: Path, manifest: Manifest, scenario: Scenario) -> bool:
    inputs = intact_inputs(path, manifest) | scenario.document.inputs
    try:
        stored = restore_scenario(manifest["scenario"], inputs)
    except InputError:  # it names a file that this scenario does not, and has no copy of it yet
        return False
    return stored.fingerprint() == scenario.fingerprint()


def _suits(path: Path, scenario: Scenario) -> bool:
    try:
        check_destination(path, scenario, None)
    except RunFolderError:
        return False
    return True


def _is_from_a_false_start(file: Path) -> bool:
    """Whether a run that was killed before its manifest was in place could have left the file."""
    return file.name == LOCK or (file.name.startswith(MANIFEST) and file.suffix == UNFINISHED)


def _taken(path: Path, reason: str) -> FolderTakenError:
    return FolderTakenError(
        f"{path} {reason}, and is left as it is. Use another folder, or remove it."
    )
