"""A Scenario, from a file, an example's name or a mapping."""

import dataclasses
import hashlib
import json
import os
import secrets
import warnings
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from simulator.errors import InputError, RunFolderError
from simulator.manifest import SCENARIO, holds_run, read_manifest, sound_inputs
from simulator.printing import printable
from simulator.scenario.document import Document
from simulator.scenario.explicit import explicit_tree
from simulator.scenario.numbers import parse_integer
from simulator.scenario.setup import Setup, build_setup
from simulator.scenario.shipped import example
from simulator.scenario.sweep import Sweep, build_sweep, with_numbers
from simulator.scenario.yaml_text import MAX_BYTES, read_yaml

Source: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | Scenario"
_SEED_BITS = 48  # few enough to survive a spreadsheet


@dataclasses.dataclass(frozen=True, repr=False)
class Scenario:
    """A checked scenario. It always has a seed; `seed_was_drawn` says if the user gave none."""

    document: Document
    sweep: Sweep
    seed_was_drawn: bool
    first: Setup

    @property
    def name(self) -> str:
        """The scenario's name."""
        return self.first.spec.name

    @property
    def seed(self) -> int:
        """The seed; the first one, if they are swept."""
        return parse_integer(self.sweep.apply(self.document, 0).tree["run"]["seed"])

    def setup(self, cell: int = 0) -> Setup:
        """One cell, resolved. A scenario without a sweep has only cell 0."""
        if not 0 <= cell < self.sweep.size:
            raise InputError(f"there is no cell {cell}", f"use 0 to {self.sweep.size - 1}")
        return self.first if cell == 0 else _setup(self.document, self.sweep, cell)

    def cell(self, cell: int) -> "Scenario":
        """One cell of a sweep as a scenario of its own, which gives the same values."""
        tree = explicit_tree(self.setup(cell), swept=False)
        return _from_document(
            dataclasses.replace(self.document, tree=tree, lines={}, overridden=())
        )

    def to_dict(self) -> dict[str, Any]:
        """The scenario with every default written out."""
        if not self.sweep.axes:
            return explicit_tree(self.first, swept=False)
        base = Sweep(tuple(axis for axis in self.sweep.axes if axis.path)).apply(self.document, 0)
        try:
            tree = explicit_tree(build_setup(base), swept=True)
        except InputError:  # only its cases complete it
            tree = with_numbers(self.document.tree)
        return tree | {"sweep": self.sweep.stated()}

    def to_yaml(self) -> str:
        """`to_dict` as the text of a scenario file."""
        return yaml.safe_dump(
            self.to_dict(), sort_keys=False, allow_unicode=True, default_flow_style=None
        )

    def fingerprint(self) -> str:
        """Text that is the same for scenarios that give the same tables, from the same files."""
        return json.dumps(
            {key: value for key, value in self.to_dict().items() if key != "description"}
        )

    def with_drawn_seed(self, seed: int) -> "Scenario":
        """The scenario as if this seed had been drawn for it."""
        tree = self.document.tree | {"run": self.document.tree["run"] | {"seed": seed}}
        document = dataclasses.replace(self.document, tree=tree)
        return Scenario(document, self.sweep, True, _setup(document, self.sweep, 0))

    def __repr__(self) -> str:
        return printable(f"<Scenario {self.name!r}, {self.sweep.size:,} cell(s)>")


def load_scenario(
    source: Source, overrides: Mapping[str, Any] | None = None, *, origin: str = "overrides"
) -> Scenario:
    """Read and check a scenario.

    Parameters
    ----------
    source
        The path of a YAML file, the name of a shipped example, or the same content as a dict.
    overrides
        Values to set by key path, such as ``{"population.agents": 100}``. An override of a swept
        key pins it.
    origin
        What error messages call the overrides.
    """
    if isinstance(source, Scenario) and not overrides:
        return source
    document = _document(source)
    if isinstance(source, str | os.PathLike):
        document = _with_stored_inputs(document, changed=bool(overrides))
    for key, value in (overrides or {}).items():
        document = document.override(key, value, origin)
    return _from_document(document)


def load_single(source: Source, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """`load_scenario`, for uses that take one cell."""
    scenario = load_scenario(source, overrides)
    if scenario.sweep.axes:
        fix = "set each swept key, or pick a cell with load_scenario(...).cell(number)"
        raise InputError("this takes one cell, but the scenario has a sweep", fix)
    return scenario


def restore_scenario(tree: Mapping[str, Any], inputs: Mapping[str, bytes]) -> Scenario:
    """A scenario from its `to_dict` and the content of the files that it names."""
    document = Document.standardised(tree, {}, "", Path())
    return _from_document(dataclasses.replace(document, inputs=dict(inputs), stored=True))


def parse_override(text: str) -> tuple[str, Any]:
    """KEY=VALUE from the command line, with the value in YAML."""
    key, _, value = text.partition("=")
    if not value.strip():
        fix = "write it like --set population.agents=100"
        raise InputError(f"'{text}' is not KEY=VALUE", fix, file="--set")
    try:
        return key, read_yaml(value)[0]
    except InputError as error:
        raise InputError(error.cause, error.fix, key, "--set") from None


def _document(source: Source) -> Document:
    if isinstance(source, Scenario):
        document = source.document
        return dataclasses.replace(document, tree=document.tree | {"sweep": source.sweep.stated()})
    if isinstance(source, Mapping):
        return _named(Document.standardised(source, {}, "", Path.cwd()), "scenario")
    path = _locate(source)
    try:
        with path.open("rb") as file:
            tree, lines = read_yaml(file.read(MAX_BYTES + 1))
        document = Document.standardised(tree, lines, str(path), path.absolute().parent)
    except InputError as error:
        raise InputError(error.cause, error.fix, error.key, str(path), error.line) from None
    return _named(document, path.stem)


def _with_stored_inputs(document: Document, changed: bool) -> Document:
    """A run folder's own scenario takes the folder's copies of files that are no longer there."""
    file = Path(document.file)
    if file.name != SCENARIO or not holds_run(file.parent):
        return document
    try:
        manifest = read_manifest(file.parent)
    except RunFolderError:  # the file may be all that is left to run again
        return document
    if rule := manifest["agent_rule"]:
        lost = f"{file} was played by the class {rule.split()[0]}, which it does not bring along"
        warnings.warn(f"{lost}. Without agent_class=, its agents follow EWA.", stacklevel=3)
    for name, piece in manifest["inputs"].items():
        own = file.parent / name
        if os.path.isfile(own) and zlib.crc32(own.read_bytes()) != piece["crc32"]:  # noqa: PTH113
            warnings.warn(f"{own} is not as it was when this run was made", stacklevel=3)
            return document
    stated = file.read_text("utf-8", "replace")
    as_run = not changed and manifest.get("scenario_yaml", stated) == stated
    return dataclasses.replace(document, inputs=sound_inputs(file.parent, manifest), stored=as_run)


def _locate(source: "str | os.PathLike[str]") -> Path:
    path = Path(source).expanduser()
    if os.path.exists(path) and not path.is_dir():  # noqa: PTH110  (it takes any text without raising)
        return path
    try:
        return example(os.fspath(source))
    except InputError as error:
        cause = f"'{source}' is neither a scenario file nor an example"
        raise InputError(cause, f"check the path; for an example, {error.fix}") from None


def _named(document: Document, name: str) -> Document:
    return dataclasses.replace(document, tree={"name": name} | document.tree)


def _from_document(document: Document) -> Scenario:
    with document.explaining():
        sweep = build_sweep(document)
    tree = {key: value for key, value in document.tree.items() if key != "sweep"}
    unseeded = isinstance(tree.get("run"), dict) and tree["run"].get("seed") is None
    drawn = unseeded and all(axis.path != ("run", "seed") for axis in sweep.axes)
    if drawn:
        tree["run"] = tree["run"] | {"seed": secrets.randbits(_SEED_BITS)}
    document = dataclasses.replace(document, tree=tree)
    return Scenario(document, sweep, drawn, _setup(document, sweep, 0))


def _setup(document: Document, sweep: Sweep, cell: int) -> Setup:
    try:
        setup = build_setup(sweep.apply(document, cell), cell)
    except InputError as error:
        if not sweep.axes:
            raise
        cause = f"{error.cause} (in cell {cell}: {sweep.describe(cell)})"
        raise InputError(cause, error.fix, error.key, error.file, error.line) from None
    run = setup.spec.run
    if run.common_random_numbers or not sweep.axes:
        return setup
    digest = hashlib.sha256(f"{run.seed}/{cell}".encode()).digest()
    run = run.model_copy(update={"seed": int.from_bytes(digest[: _SEED_BITS // 8])})
    return dataclasses.replace(setup, spec=setup.spec.model_copy(update={"run": run}))
