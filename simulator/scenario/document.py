"""A scenario's tree in standard spelling, with where each part of it came from."""

import contextlib
import dataclasses
import functools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from simulator.errors import InputError, resembles
from simulator.readers.yaml_text import MAX_DEPTH, MAX_VALUES, KeyPath, too_deep, too_many_values
from simulator.scenario.keys import (
    COST_FORMS,
    BadKey,
    alternative_keys,
    holds_names,
    is_section,
    keyword,
    parse_path,
)

MAX_INPUT_BYTES = 200_000_000
Origin = int | str | None  # a line of the file, or the option that set the value


@dataclasses.dataclass(frozen=True)
class Document:
    """Overriding gives a new document, which shares all that it leaves unchanged."""

    tree: dict[str, Any]
    lines: Mapping[KeyPath, int]
    file: str = ""
    folder: Path = Path()
    overridden: tuple[tuple[KeyPath, Origin], ...] = ()
    # The files that the scenario names. They travel with it, to workers and into run folders.
    inputs: dict[str, bytes] = dataclasses.field(default_factory=dict)
    stored: bool = False  # it has been run, so checks that only guard against slips are skipped

    @classmethod
    def standardised(
        cls, tree: Any, lines: Mapping[KeyPath, int], file: str, folder: Path
    ) -> "Document":
        """A document from a tree as it was typed, or as Python code built it."""
        if not isinstance(tree, Mapping) or not tree:
            fix = "give it the sections game, population and run; `ewasim examples` has models"
            raise InputError("not a scenario", fix, line=lines.get(()))
        speller = _Speller(lines)
        tree = speller.standardise(tree, (), ())
        if isinstance(tree.get("population"), dict):
            tree["population"].setdefault("groups", [{"name": "all"}])
        return cls(tree, speller.lines, file, folder)

    def override(self, dotted: str, value: Any, origin: Origin) -> "Document":
        """Set a key. A mapping is merged into a section, and None removes the key."""
        try:
            path = parse_path(dotted, self.tree)
            value = _Speller({}).standardise(value, path, path)
            for leaf, _ in self._leaves(path, value) if len(path) != 3 else ():
                self._check_resource_is_meant(leaf)
        except InputError as error:
            raise self._error(error.cause, error.fix, dotted, origin) from None
        return self.with_value(path, value, origin)

    def with_value(self, path: KeyPath, value: Any, origin: Origin) -> "Document":
        """`override`, for a path and a value that are in standard spelling."""
        tree, overridden = self.tree, self.overridden
        leaves = dict(self._leaves(path, value))
        for leaf, item in leaves.items():
            kept = [key for key in alternative_keys(leaf) if (*leaf[:-1], key) in leaves]
            tree = _replace(tree, leaf, item, set(alternative_keys(leaf)).difference(kept))
            overridden += ((leaf, origin),)
        place = self.lines, self.file, self.folder
        return Document(tree, *place, overridden, self.inputs, self.stored)

    def read_input(self, name: str, path: KeyPath) -> bytes:
        """The content of a file that the key at `path` names, relative to the scenario file."""
        if name not in self.inputs:
            place = self.folder / name
            if not os.path.isfile(place):  # noqa: PTH113  (it takes any text without raising)
                raise BadKey(
                    path, f"there is no file {place}", "give it from the scenario's folder"
                )
            if place.stat().st_size > MAX_INPUT_BYTES:
                raise BadKey(path, f"{name} is over {MAX_INPUT_BYTES:,} bytes", "make it smaller")
            self.inputs[name] = place.read_bytes()
        return self.inputs[name]

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn a BadKey raised inside into the error for users."""
        try:
            yield
        except BadKey as bad:
            raise self.explain(bad) from None

    def explain(self, bad: BadKey) -> InputError:
        """The error for users, with the line or option that the faulty value came from."""
        return self._error(bad.cause, bad.fix, self.dotted(bad.path), self.origin(bad.path))

    def origin(self, path: KeyPath) -> Origin:
        """The override that set a path, or else its line or that of the nearest thing around it."""
        for overridden, origin in reversed(self.overridden):
            if path[: len(overridden)] == overridden or overridden[:-1] == path:
                return origin
        prefixes = (path[:length] for length in range(len(path), -1, -1))
        return next((self.lines[prefix] for prefix in prefixes if prefix in self.lines), None)

    def has(self, path: KeyPath) -> bool:
        """Whether anything stands at the path."""
        with contextlib.suppress(LookupError, TypeError):
            return functools.reduce(lambda tree, key: tree[key], path, self.tree) is not None  # type: ignore[index]
        return False

    def dotted(self, path: KeyPath) -> str:
        """A path as users write it, with groups by name."""
        match path:
            case ("population", "groups", int(index), *rest):
                group = self.tree["population"]["groups"][index]
                name = group.get("name", index) if isinstance(group, dict) else index
                path = ("population", "groups", name, *rest)
        return ".".join(str(part)[:60] for part in path)

    def _check_resource_is_meant(self, path: KeyPath) -> None:
        """Setting the cost of `mian` beside `main` would add a road. `r3` beside `r2` is meant."""
        is_cost = path[:2] == ("game", "resources") and not {*path[3:4]}.isdisjoint(COST_FORMS)
        if self.stored or not is_cost or self.has(path[:3]) or not self.has(path[:2]):
            return
        typed, stated = str(path[2]), self.tree["game"]["resources"]
        for name in stated if isinstance(stated, dict) else ():
            if resembles(typed, name) and re.sub(r"\d", "", typed) != re.sub(r"\d", "", name):
                fix = f"did you mean '{name}'? To add one, set game.resources.{typed} as a whole"
                raise InputError(f"there is no resource '{typed}'", fix)

    def _leaves(self, path: KeyPath, value: Any) -> Iterator[tuple[KeyPath, Any]]:
        whole_game = path == ("game",) and isinstance(value, dict) and "kind" in value
        if isinstance(value, dict) and is_section(path) and not whole_game:
            for key, item in value.items():
                yield from self._leaves((*path, key), item)
        else:
            yield path, value

    def _error(self, cause: str, fix: str, key: str, origin: Origin) -> InputError:
        if isinstance(origin, str):
            return InputError(cause, fix, key, origin)
        return InputError(cause, fix, key, self.file, origin)


def _replace(tree: Any, path: KeyPath, value: Any, dropped: set[str]) -> Any:
    key, rest = path[0], path[1:]
    if isinstance(key, int):
        item = _replace(tree[key], rest, value, dropped) if rest else value
        return [*tree[:key], *([] if item is None else [item]), *tree[key + 1 :]]
    copy = dict(tree) if isinstance(tree, dict) else {}
    if rest:
        copy[key] = _replace(copy.get(key), rest, value, dropped)
        return copy
    for name in {key} if value is None else dropped:
        copy.pop(name, None)
    return copy if value is None else copy | {key: value}


class _Speller:
    def __init__(self, typed_lines: Mapping[KeyPath, int]) -> None:
        self.typed_lines, self.values = typed_lines, 0
        self.lines: dict[KeyPath, int] = {}

    def standardise(self, value: Any, typed: KeyPath, path: KeyPath) -> Any:
        self.values += 1
        if line := self.typed_lines.get(typed):
            self.lines[path] = line
        if len(path) > MAX_DEPTH or self.values > MAX_VALUES:
            raise too_deep(line) if len(path) > MAX_DEPTH else too_many_values(line)
        if hasattr(value, "tolist"):
            value = value.tolist()
        if isinstance(value, str | os.PathLike):
            return os.fspath(value)
        if isinstance(value, Sequence):
            return [self.standardise(v, (*typed, i), (*path, i)) for i, v in enumerate(value)]
        if not isinstance(value, Mapping):
            return value
        if path == ("population", "groups"):  # groups may be keyed by name, like resources
            named = [(key, item or {}) for key, item in value.items()]
            groups = [
                self.standardise(g, (*typed, k), (*path, i)) for i, (k, g) in enumerate(named)
            ]
            return [
                {"name": str(key), **group} if isinstance(group, dict) else group
                for key, group in zip(value, groups, strict=True)
            ]
        mapping, spelt = {}, dict[str, Any]()
        for key, item in value.items():
            name = str(key) if holds_names(path) else keyword(str(key))
            if name in spelt:
                cause = f"repeats the key '{spelt[name]}'"
                line = self.typed_lines.get((*typed, key))
                raise InputError(cause, "keep one of the two", str(key), line=line)
            spelt[name] = key
            mapping[name] = self.standardise(item, (*typed, key), (*path, name))
        return mapping
