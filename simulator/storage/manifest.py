"""The small files that say what a run folder holds. docs/runs.md describes the format."""

import collections
import contextlib
import dataclasses
import hashlib
import json
import zlib
from pathlib import Path
from typing import Any

from simulator.errors import RunFolderError

FORMAT = 3
MANIFEST, SCENARIO = "run.json", "scenario.yaml"
MARKERS, CHECKPOINTS, INPUTS = "parts", "checkpoints", "inputs"
MANIFESTS = (MANIFEST, f"{MARKERS}/{MANIFEST}")  # twice, as it alone could not be worked out again
_DECISIVE = ("scenario", "inputs", "agent_rule", "results_version")

Manifest = dict[str, Any]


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
    """Finished units, the cells that they belong to, and their pieces in order.

    `run` is the `identity` of their run. Format 1 has none.
    """

    units: range
    cells: range
    pieces: tuple[Piece, ...]
    run: str | None

    @property
    def file(self) -> str:
        """Its name from the run folder."""
        return f"{MARKERS}/{self.units.start:012d}.json"

    def to_json(self) -> bytes:
        """The marker's file."""
        units, cells = ([span.start, span.stop] for span in (self.units, self.cells))
        pieces = [dataclasses.asdict(piece) for piece in self.pieces]
        return sealed({"run": self.run, "units": units, "cells": cells, "pieces": pieces})

    @classmethod
    def from_json(cls, data: bytes) -> "Marker":
        """Raises ValueError if the file is damaged, or no marker."""
        stored = unsealed(data, "pieces")
        pieces = tuple(Piece(**piece) for piece in stored["pieces"])
        return cls(range(*stored["units"]), range(*stored["cells"]), pieces, stored.get("run"))


def identity(manifest: Manifest) -> str:
    """A hash of all that decides a run's values."""
    decisive = json.dumps([manifest[key] for key in _DECISIVE])
    return hashlib.sha256(decisive.encode()).hexdigest()[:16]


def read_piece(path: Path, piece: Piece) -> bytes | None:
    """A piece's bytes, if it lies within the folder and is just as it was written."""
    place = Path(piece.file)
    with contextlib.suppress(OSError):
        inside = not place.is_absolute() and ".." not in place.parts
        if inside and zlib.crc32(data := (path / place).read_bytes()) == piece.crc32:
            return data
    return None


def sound_inputs(path: Path, manifest: Manifest) -> dict[str, bytes]:
    """The folder's copies of the files that its scenario names, less any that are damaged."""
    found = {name: read_piece(path, Piece(**each)) for name, each in manifest["inputs"].items()}
    return {name: data for name, data in found.items() if data is not None}


def descriptions(manifest: Manifest) -> dict[str, bytes]:
    """The files that follow from the manifest alone, by name. Format 1 lacks the scenario's."""
    text = {SCENARIO: manifest["scenario_yaml"].encode()} if "scenario_yaml" in manifest else {}
    return dict.fromkeys(MANIFESTS, sealed(manifest)) | text


def holds_run(path: Path) -> bool:
    """Whether the folder has a manifest, sound or not."""
    return any((path / name).is_file() for name in MANIFESTS)


def read_markers(path: Path) -> dict[Path, Marker | None]:
    """What each marker's file holds, in order, with None for a damaged one."""
    markers: dict[Path, Marker | None] = dict.fromkeys(sorted((path / MARKERS).glob("[0-9]*.json")))
    for file in markers:
        with contextlib.suppress(ValueError):
            markers[file] = Marker.from_json(file.read_bytes())
    return markers


def read_manifest(path: Path) -> Manifest:
    """A sound copy of the manifest; of two that differ, the one that more work belongs to."""
    if not holds_run(path):
        raise RunFolderError(f"{path} is not a run folder: it has no {MANIFEST}")
    copies = []
    for name in MANIFESTS:
        with contextlib.suppress(FileNotFoundError, ValueError):
            copies.append(unsealed((path / name).read_bytes(), "format"))
    if not copies:
        raise RunFolderError(f"{path / MANIFEST} and its copy are damaged. Run into a new folder.")
    if any(each["format"] > FORMAT for each in copies):
        raise RunFolderError(f"{path} comes from a later ewasim. Upgrade to open it.")
    if copies[0] == copies[-1] and not _has_another_scenario(path, copies[0]):
        return copies[0]
    return _backed_by_markers(path, copies[0], copies[-1])


def _backed_by_markers(path: Path, *copies: Manifest) -> Manifest:
    """Where a folder's descriptions disagree, its finished work decides between them."""
    units = collections.Counter[str | None]()
    for marker in filter(None, read_markers(path).values()):
        units[marker.run] += len(marker.units)
    best, other = sorted(copies, key=lambda each: -units[identity(each)])
    own, names = units[identity(best)], " and ".join(str(path / name) for name in MANIFESTS)
    if identity(best) != identity(other) and own == units[identity(other)]:
        raise RunFolderError(
            f"{names} describe different runs. "
            "Remove the one that was copied in, or run into a new folder."
        )
    if not own and any(units) and _has_another_scenario(path, best):
        raise RunFolderError(
            f"{names} belong to another run than the tables do. "
            f"Put back its own, or run {path / SCENARIO} into a new folder."
        )
    return best


def _has_another_scenario(path: Path, manifest: Manifest) -> bool:
    file = path / SCENARIO
    return file.is_file() and file.read_bytes() != descriptions(manifest).get(SCENARIO)


def sealed(content: dict[str, Any]) -> bytes:
    """JSON that carries a checksum of its own content."""
    return json.dumps(content | {"crc32": _checksum(content)}, indent=1).encode()


def unsealed(data: bytes, key: str) -> dict[str, Any]:
    """The content of `sealed`. Raises ValueError if it has changed, or lacks the key."""
    content = json.loads(data)
    if not isinstance(content, dict) or key not in content:
        raise ValueError("it is another kind of file")
    if content.pop("crc32", None) != _checksum(content):
        raise ValueError("the checksum does not match")
    return content


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content).encode())
