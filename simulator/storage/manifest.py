"""The manifest, run.json, which says what run a folder holds. docs/runs.md describes the format."""

import contextlib
import dataclasses
import datetime
import hashlib
import json
import re
import zlib
from pathlib import Path
from typing import Any

from simulator.errors import RunFolderError
from simulator.learning.rules import RULES
from simulator.scenario.scenario import Scenario
from simulator.storage.checked_json import checked_content, with_checksum
from simulator.storage.markers import MARKERS, Piece, read_markers, read_piece
from simulator.version import RESULTS_VERSION, versions

FORMAT = 3
MANIFEST, SCENARIO = "run.json", "scenario.yaml"
CHECKPOINTS, INPUTS = "checkpoints", "inputs"
# There are two copies, because it is the only file that running again could not bring back.
MANIFESTS = (MANIFEST, f"{MARKERS}/{MANIFEST}")
UNRELEASED_RULES = "unreleased_rules"  # a key that a manifest has only if its run has any
_KEYS_THAT_DECIDE_VALUES = ("scenario", "inputs", "agent_rule", "results_version", UNRELEASED_RULES)

Manifest = dict[str, Any]


def new_manifest(scenario: Scenario, replicate_count: int, agent_rule: str | None) -> Manifest:
    """The manifest of a run that starts now. `agent_rule` is its agent class's fingerprint."""
    inputs = {}
    for number, (name, data) in enumerate(sorted(scenario.document.inputs.items())):
        safe_name = re.sub(r"[^0-9A-Za-z.-]", "_", Path(name).name)[-60:]
        copy = Piece(INPUTS, f"{INPUTS}/{number}-{safe_name}", 0, len(data), zlib.crc32(data))
        inputs[name] = dataclasses.asdict(copy)
    manifest = {
        "format": FORMAT,
        "results_version": RESULTS_VERSION,
        "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "seed": str(scenario.seed),  # as text, since many readers round large numbers
        "seed_was_drawn": scenario.seed_was_drawn,
        "versions": versions(),
        "agent_rule": agent_rule,
        "units": replicate_count,
        "inputs": inputs,
        "scenario": scenario.to_dict(),
        "scenario_yaml": scenario.to_yaml(),
    }
    if rules := unreleased_rules(scenario):
        manifest[UNRELEASED_RULES] = rules
    return manifest


def unreleased_rules(scenario: Scenario) -> dict[str, str]:
    """A hash of the code of each of the scenario's rules that may still be edited, by name."""
    if all(rule.is_released for rule in RULES.values()):
        return {}  # without resolving every cell
    used = {rule for cell in range(scenario.sweep.size) for rule in scenario.setup(cell).rules}
    return {
        name: rule.source_hash
        for name, rule in RULES.items()
        if rule in used and not rule.is_released
    }


def holds_run(path: Path) -> bool:
    """Whether the folder has a manifest, even a damaged one."""
    return any((path / name).is_file() for name in MANIFESTS)


def read_manifest(path: Path) -> Manifest:
    """The folder's manifest. Raises RunFolderError if it is lost, or may be another run's."""
    if not holds_run(path):
        raise RunFolderError(f"{path} is not a run folder: it has no {MANIFEST}")
    copies = {}
    for name in MANIFESTS:
        with contextlib.suppress(FileNotFoundError, ValueError):
            copies[path / name] = checked_content((path / name).read_bytes(), "format")
    if not copies:
        raise RunFolderError(f"{path / MANIFEST} and its copy are damaged. Run into a new folder.")
    if any(copy["format"] > FORMAT for copy in copies.values()):
        raise RunFolderError(f"{path} comes from a later ewasim. Upgrade to open it.")
    if len({run_hash(copy) for copy in copies.values()}) > 1:
        raise RunFolderError(
            f"{' and '.join(map(str, copies))} describe different runs. "
            "Remove the one that was copied in, or run into a new folder."
        )
    manifest = next(iter(copies.values()))
    _check_not_copied_in(path, manifest)
    return manifest


def _check_not_copied_in(path: Path, manifest: Manifest) -> None:
    """Refuse a folder where a marker and the manifest disagree, and either could be the stranger.

    The marker is the stranger only if both copies of the manifest and scenario.yaml are all there
    and agree. Then running again may replace it.
    """
    if SCENARIO in describing_files(manifest) and not altered_files(path, manifest):
        return
    accepted = accepted_hashes(manifest)
    for file, marker in read_markers(path).items():
        if marker and marker.run_hash not in accepted:
            raise RunFolderError(
                f"{file} and {path / MANIFEST} belong to different runs. Remove the first if it "
                f"was copied in. Otherwise put back the folder's own {' and '.join(MANIFESTS)}, "
                f"or run {path / SCENARIO} into a new folder."
            )


def run_hash(manifest: Manifest) -> str:
    """A hash of all that decides a run's values. Each marker and checkpoint carries it."""
    decisive = json.dumps([manifest[key] for key in _KEYS_THAT_DECIDE_VALUES if key in manifest])
    return hashlib.sha256(decisive.encode()).hexdigest()[:16]


def accepted_hashes(manifest: Manifest) -> set[str | None]:
    """The values of `Marker.run_hash` in this run's own markers. Format 1 wrote none."""
    return {run_hash(manifest), None} if manifest["format"] == 1 else {run_hash(manifest)}


def describing_files(manifest: Manifest) -> dict[str, bytes]:
    """What the two manifests and scenario.yaml should hold. Format 1 cannot say for the last."""
    files = dict.fromkeys(MANIFESTS, with_checksum(manifest))
    if "scenario_yaml" in manifest:
        files[SCENARIO] = manifest["scenario_yaml"].encode()
    return files


def altered_files(path: Path, manifest: Manifest) -> list[str]:
    """The names of those `describing_files` that are damaged, edited or missing."""
    return [
        name
        for name, data in describing_files(manifest).items()
        if not (path / name).is_file() or (path / name).read_bytes() != data
    ]


def intact_inputs(path: Path, manifest: Manifest) -> dict[str, bytes]:
    """The folder's copies of the files that its scenario names, less any that are damaged."""
    found = {name: read_piece(path, Piece(**each)) for name, each in manifest["inputs"].items()}
    return {name: data for name, data in found.items() if data is not None}
