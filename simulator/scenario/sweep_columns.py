"""The columns that say which cell of a sweep a row belongs to."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from simulator.compiled.jit import Integers
from simulator.errors import InputError
from simulator.recording.columns import Columns, Labels
from simulator.scenario.scenario import Scenario
from simulator.scenario.sweep import Axis

_STRUCTURE = ("game", "population", "run", "resources", "groups", "learning")


def swept_names(scenario: Scenario) -> list[str]:
    """A short name for each axis: its last key, after the group or resource that it belongs to."""
    names = []
    for axis in scenario.sweep.axes:
        parts = list(axis.path)
        if parts[:2] == ["population", "groups"] and len(parts) > 2:
            parts[2] = scenario.document.dotted(axis.path[:3]).removeprefix("population.groups.")
        # Only the format's own words are dropped; positions 2 and beyond may be users' names.
        short = [str(p) for i, p in enumerate(parts) if p not in _STRUCTURE or i == 2]
        names.append("_".join(short or map(str, parts[-1:])) or "case")
    return [
        name if names.count(name) == 1 else f"{name}_{index}" for index, name in enumerate(names)
    ]


def swept_columns(scenario: Scenario, cells: Integers) -> Columns:
    """Each swept key's value in each of the cells."""
    axes = scenario.sweep.axes
    positions = np.unravel_index(cells, [len(axis.values) for axis in axes]) if axes else ()
    return {
        name: _values(axis, at)
        for name, axis, at in zip(swept_names(scenario), axes, positions, strict=True)
    }


def _values(axis: Axis, positions: Integers) -> Any:
    numeric = all(type(value) in (int, float) for value in axis.labels)
    if numeric and all(type(value) is float or abs(value) < 2**53 for value in axis.labels):
        return np.array(axis.labels)[positions]
    texts = (v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in axis.labels)
    return Labels(positions, tuple(texts))


def picked_cells(scenario: Scenario, cells: Iterable[int] | int) -> set[int]:
    """The cells that a user asks for, checked."""
    picked, fix = set[int](), f"give numbers from 0 to {scenario.sweep.size - 1}"
    for cell in cells if isinstance(cells, Iterable) else [cells]:
        whole = isinstance(cell, int | np.integer) and not isinstance(cell, bool)
        if not whole or not 0 <= cell < scenario.sweep.size:
            raise InputError(f"there is no cell {cell!r}", fix)
        picked.add(int(cell))
    if not picked:
        raise InputError("no cells were picked", fix)
    return picked
