"""The example scenarios."""

import importlib.resources
from pathlib import Path

from simulator.errors import InputError, did_you_mean
from simulator.readers.yaml_text import read_yaml


def examples() -> dict[str, Path]:
    """Their files, by name."""
    folder = Path(str(importlib.resources.files("simulator.examples")))
    return dict(sorted((path.stem, path) for path in folder.glob("*.yaml")))


def example(name: str) -> Path:
    """The file of the example with this name, or InputError."""
    known = examples()
    if (key := name.casefold().replace("_", "-")) not in known:
        raise InputError(f"there is no example '{name}'", did_you_mean(name, known))
    return known[key]


def description(path: Path) -> str:
    """An example's own account of itself."""
    return read_yaml(path.read_bytes())[0]["description"]


def with_inputs(path: Path) -> list[Path]:
    """An example's file, and those beside it that it names."""
    game = read_yaml(path.read_bytes())[0]["game"]
    return [path, *(path.with_name(game[key]) for key in ("net", "trips", "nodes") if key in game)]
