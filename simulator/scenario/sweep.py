"""The `sweep` section: a product of axes, each a list, a range or a set of named cases."""

import contextlib
import dataclasses
import math
from typing import Any

import numpy as np

from simulator.errors import InputError, did_you_mean
from simulator.readers.numbers import parse_integer, parse_number
from simulator.readers.yaml_text import KeyPath
from simulator.scenario.document import Document
from simulator.scenario.fields import number, word
from simulator.scenario.keys import BadKey, alternative_keys, keyword, parse_path

MAX_CELLS = 1_000_000
_SWEEPABLE = ("game", "population", "run", "events")
_WHOLE = ("agents", "batch", "steps", "replicates", "seed", "burn_in", "paths")
_TEXT = ("strategies", "name", "net", "trips", "nodes", "agents_from")
_RANGE_KEYS = ("from", "to", "count", "step", "scale")


@dataclasses.dataclass(frozen=True)
class Axis:
    """One swept key and its values. The axis of cases has no path, and `names` for its values."""

    key: str
    path: KeyPath
    values: tuple[Any, ...]
    names: tuple[str, ...] = ()

    @property
    def labels(self) -> tuple[Any, ...]:
        """What tables and messages show for each value."""
        return self.values if self.path else self.names


@dataclasses.dataclass(frozen=True)
class Sweep:
    """Cells are numbered from 0, with the last axis varying fastest."""

    axes: tuple[Axis, ...] = ()

    @property
    def size(self) -> int:
        """The number of cells."""
        return math.prod(len(axis.values) for axis in self.axes)

    def positions(self, cell: int) -> list[tuple[Axis, int]]:
        """Which value of each axis the cell has."""
        positions = []
        for axis in reversed(self.axes):
            cell, position = divmod(cell, len(axis.values))
            positions.append((axis, position))
        return positions[::-1]

    def describe(self, cell: int) -> str:
        """The cell's values, for a message."""
        return ", ".join(f"{axis.key} = {axis.labels[i]}" for axis, i in self.positions(cell))

    def apply(self, document: Document, cell: int) -> Document:
        """The document with the cell's case applied, and then its other values."""
        for axis, index in sorted(self.positions(cell), key=lambda pair: bool(pair[0].path)):
            if axis.path:
                origin = document.origin(("sweep", axis.key))
                value = axis.values[index]
                if isinstance(value, float | int | str) and {"groups", "resources"}.isdisjoint(
                    axis.path
                ):
                    document = document.with_value(axis.path, value, origin)
                else:  # a case may change what a name means, and a mapping is still as typed
                    document = document.override(axis.key, value, origin)
                continue
            for key, value in axis.values[index].items():
                origin = document.origin(("sweep", axis.key, axis.names[index], key))
                document = document.override(key, value, origin)
        return document

    def stated(self) -> dict[str, Any]:
        """The section with each range written out."""
        return {
            axis.key: list(axis.values)
            if axis.path
            else dict(zip(axis.names, axis.values, strict=True))
            for axis in self.axes
        }


def build_sweep(document: Document) -> Sweep:
    """The document's sweep, less any key that an option has since pinned. Raises BadKey."""
    section = document.tree.get("sweep") or {}
    if not isinstance(section, dict):
        raise BadKey(("sweep",), "expected a mapping", "write it like population.agents: [10, 100]")
    pinned = {_meaning(path) for path, _ in document.overridden}
    axes, cells = [], 1
    for key, stated in section.items():
        try:
            axis = (
                _cases(key, stated, document)
                if keyword(key) == "cases"
                else _axis(key, stated, document)
            )
        except InputError as error:
            raise BadKey(("sweep", key), error.cause, error.fix) from None
        if not axis.path or _meaning(axis.path) not in pinned:
            axes.append(axis)
            cells *= len(axis.values)
        if cells > MAX_CELLS:  # at once, since each further range takes time to write out
            raise BadKey(("sweep",), f"it has {cells:,} cells or more", f"keep it to {MAX_CELLS:,}")
    _check_clashes(axes, document, pinned)
    return Sweep(tuple(axes))


def with_numbers(value: Any, key: str = "") -> Any:
    """An override's value with its numbers parsed, so that equal scenarios look equal."""
    if any(part in _TEXT for part in key.split(".")):
        return value
    if isinstance(value, dict):
        return {name: with_numbers(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [with_numbers(item) for item in value]
    if isinstance(value, str) and value.casefold() in ("true", "false"):
        return value.casefold() == "true"
    for parse in (parse_integer, parse_number) if key.endswith(_WHOLE) else (parse_number,):
        with contextlib.suppress(InputError):
            return parse(value)
        if isinstance(value, str) and key.endswith(_WHOLE):
            break  # the field's own check will say what is wrong with the text
    return value


def _meaning(path: KeyPath) -> KeyPath:
    return (*path[:-1], (alternative_keys(path) or path[-1:])[0])


def _path(key: str, document: Document) -> KeyPath:
    path = parse_path(key, document.tree)
    if path[0] not in _SWEEPABLE:
        fix = "give the whole path, such as population.learning.lambda or game.b"
        raise InputError(f"'{key}' cannot be swept", fix)
    return path


def _axis(key: str, stated: Any, document: Document) -> Axis:
    path = _path(key, document)
    if isinstance(stated, dict):
        stated = _range({keyword(name): item for name, item in stated.items()}, path[-1] in _WHOLE)
    if stated in ([], "", None):
        raise InputError("it has no values", "list some, like [10, 100]")
    dotted = ".".join(map(str, path))
    values = [with_numbers(v, dotted) for v in (stated if isinstance(stated, list) else [stated])]
    if len({repr(value) for value in values}) < len(values):
        raise InputError("a value occurs twice", "list each once, or lower the range's count")
    return Axis(key, path, tuple(values))


def _range(stated: dict[str, Any], whole: bool) -> list[float]:
    for key in stated.keys() - _RANGE_KEYS:
        raise InputError(f"a range has no key '{key}'", did_you_mean(key, _RANGE_KEYS))
    if stated.keys() - {"scale"} not in ({"from", "to", "count"}, {"from", "to", "step"}):
        raise InputError("a range needs from, to, and count or step", "add what is missing")
    first, last = parse_number(stated["from"]), parse_number(stated["to"])
    logarithmic = word("linear", "lin", "log").read(stated.get("scale", "linear")) == "log"
    if logarithmic and (min(first, last) <= 0 or "step" in stated):
        raise InputError("a log scale needs ends above 0 and a count", "give those")
    count = stated.get("count")
    if "step" in stated:
        step = math.copysign(number(1e-30).read(abs(parse_number(stated["step"]))), last - first)
        count = math.floor((last - first) / step + 1e-9) + 1
        last = first + (count - 1) * step
    space = np.geomspace if logarithmic else np.linspace
    if (count := number(1, whole=True).read(count)) > MAX_CELLS:
        raise InputError(f"the range has {count:,} values", f"keep it to {MAX_CELLS:,} cells")
    values = space(first, last, count)
    # Rounding makes 0.3 of 0.30000000000000004, so that cells can be picked by their value.
    sizes = values if logarithmic else [max(abs(first), abs(last), 1e-30)] * len(values)
    digits = (None if whole else 13 - math.floor(math.log10(size)) for size in sizes)
    return [round(value, places) + 0 for value, places in zip(values.tolist(), digits, strict=True)]


def _cases(key: str, stated: Any, document: Document) -> Axis:
    if not stated or not isinstance(stated, dict):
        raise InputError("expected named cases", "write them like {slow: {game.b: 0.4}}")
    cases = []
    for name, overrides in stated.items():
        if not name.isprintable():
            raise InputError(f"{name[:60]!r} cannot be a name", "use printable characters")
        if not isinstance(overrides := overrides or {}, dict):
            raise InputError(f"case '{name}' is not a mapping", "write it like {game.b: 0.4}")
        cases.append(with_numbers(overrides))
    return Axis(key, (), tuple(cases), tuple(stated))


def _check_clashes(axes: list[Axis], document: Document, pinned: set[KeyPath]) -> None:
    """A key that is set twice would leave a column that does not describe its cells."""
    taken = set(pinned)
    for axis in sorted(axes, key=lambda axis: not axis.path):
        paths = {axis.path} if axis.path else set()
        for case in () if axis.path else axis.values:
            changed = document
            for key, value in case.items():
                changed = changed.override(key, value, document.origin(("sweep", axis.key)))
            paths |= {path for path, _ in changed.overridden[len(document.overridden) :]}
        for path in paths:
            if _meaning(path) in taken or path[0] not in _SWEEPABLE:
                why = (
                    "is set twice, by a swept key, a case or an override"
                    if path[0] in _SWEEPABLE
                    else "cannot be swept"
                )
                raise BadKey(("sweep", axis.key), f"{document.dotted(path)} {why}", "keep one")
        taken |= set(map(_meaning, paths))
