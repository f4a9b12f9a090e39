"""`Scenario`: a checked scenario with its sweep, and how one is made from a file or a mapping."""

import dataclasses
import hashlib
import json
import operator
import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from simulator.errors import InputError
from simulator.model.setup import Setup
from simulator.printing import printable
from simulator.readers.numbers import parse_integer
from simulator.readers.yaml_text import MAX_BYTES, read_yaml
from simulator.scenario.document import Document
from simulator.scenario.explicit import explicit_tree
from simulator.scenario.resolving import Resolved, resolve
from simulator.scenario.shipped import example
from simulator.scenario.sweep import Sweep, build_sweep, with_numbers

_SEED_BITS = 48  # few enough to survive a spreadsheet


@dataclasses.dataclass(frozen=True, repr=False)
class Scenario:
    """A scenario that has been read and checked, from `load_scenario`.

    Every function that takes a scenario takes one of these. It always has a seed.

    Attributes
    ----------
    document
        The keys and values as they were stated, with their file and lines for error messages.
    sweep
        The swept keys and their values. `sweep.size` is the number of cells, 1 without a sweep.
    seed_was_drawn
        Whether the seed was drawn at random, because the scenario gave none.

    Examples
    --------
    >>> import simulator
    >>> scenario = simulator.load_scenario("stable", {"sweep": {"population.agents": [10, 20]}})
    >>> scenario.name, scenario.seed, scenario.sweep.size
    ('stable', 1, 2)
    >>> scenario.cell(1).to_dict()["population"]["agents"]
    20
    """

    document: Document
    sweep: Sweep
    seed_was_drawn: bool
    _first_cell: Resolved

    @property
    def name(self) -> str:
        """The scenario's name."""
        return self.setup().name

    @property
    def seed(self) -> int:
        """The seed; the first one, if they are swept."""
        return parse_integer(self.sweep.apply(self.document, 0).tree["run"]["seed"])

    def setup(self, cell: int = 0) -> Setup:
        """One cell as the model that engines and limits read. Without a sweep there is only cell 0.

        :meta private:
        """
        return self._resolved(cell).setup

    def stated(self, key: str) -> Any:
        """The first cell's value for a key such as `game.b`, or None if it is left out.

        :meta private:
        """
        return operator.attrgetter(key)(self._first_cell.spec)

    def _resolved(self, cell: int) -> Resolved:
        if not 0 <= cell < self.sweep.size:
            raise InputError(f"there is no cell {cell}", f"use 0 to {self.sweep.size - 1}")
        return self._first_cell if cell == 0 else _resolve_cell(self.document, self.sweep, cell)

    def cell(self, cell: int) -> "Scenario":
        """Take one cell of a sweep as a scenario of its own.

        Parameters
        ----------
        cell
            The cell's number, from 0.

        Returns
        -------
        Scenario
            A scenario without a sweep, whose run gives the same values as that cell.
        """
        tree = explicit_tree(self._resolved(cell), swept=False)
        return checked_scenario(
            dataclasses.replace(self.document, tree=tree, lines={}, overridden=())
        )

    def to_dict(self) -> dict[str, Any]:
        """Write the scenario out with every default.

        Returns
        -------
        dict
            Its sections, as `load_scenario` takes them.
        """
        if not self.sweep.axes:
            return explicit_tree(self._first_cell, swept=False)
        base = Sweep(tuple(axis for axis in self.sweep.axes if axis.path)).apply(self.document, 0)
        try:
            tree = explicit_tree(resolve(base), swept=True)
        except InputError:  # only its cases complete it
            tree = with_numbers(self.document.tree)
        return tree | {"sweep": self.sweep.stated()}

    def to_yaml(self) -> str:
        """Write the scenario out with every default, as YAML.

        Returns
        -------
        str
            The text of a scenario file.
        """
        return yaml.safe_dump(
            self.to_dict(), sort_keys=False, allow_unicode=True, default_flow_style=None
        )

    def fingerprint(self) -> str:
        """Text that is the same for scenarios that give the same tables, from the same files.

        :meta private:
        """
        return json.dumps(
            {key: value for key, value in self.to_dict().items() if key != "description"}
        )

    def with_drawn_seed(self, seed: int) -> "Scenario":
        """The scenario as if this seed had been drawn for it.

        :meta private:
        """
        tree = self.document.tree | {"run": self.document.tree["run"] | {"seed": seed}}
        document = dataclasses.replace(self.document, tree=tree)
        return Scenario(document, self.sweep, True, _resolve_cell(document, self.sweep, 0))

    def __repr__(self) -> str:
        return printable(f"<Scenario {self.name!r}, {self.sweep.size:,} cell(s)>")


def restore_scenario(tree: Mapping[str, Any], inputs: Mapping[str, bytes]) -> Scenario:
    """A scenario from its `to_dict` and the content of the files that it names."""
    document = Document.standardised(tree, {}, "", Path())
    return checked_scenario(dataclasses.replace(document, inputs=dict(inputs), stored=True))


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


def read_document(source: "str | os.PathLike[str] | Mapping[str, Any] | Scenario") -> Document:
    """The keys and values that a source states, not yet checked."""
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


def checked_scenario(document: Document) -> Scenario:
    """The scenario that a document states, with a seed drawn if it has none."""
    with document.explaining():
        sweep = build_sweep(document)
    tree = {key: value for key, value in document.tree.items() if key != "sweep"}
    unseeded = isinstance(tree.get("run"), dict) and tree["run"].get("seed") is None
    drawn = unseeded and all(axis.path != ("run", "seed") for axis in sweep.axes)
    if drawn:
        tree["run"] = tree["run"] | {"seed": secrets.randbits(_SEED_BITS)}
    document = dataclasses.replace(document, tree=tree)
    return Scenario(document, sweep, drawn, _resolve_cell(document, sweep, 0))


def _resolve_cell(document: Document, sweep: Sweep, cell: int) -> Resolved:
    try:
        spec, setup = resolve(sweep.apply(document, cell), cell)
    except InputError as error:
        if not sweep.axes:
            raise
        cause = f"{error.cause} (in cell {cell}: {sweep.describe(cell)})"
        raise InputError(cause, error.fix, error.key, error.file, error.line) from None
    if spec.run.common_random_numbers or not sweep.axes:
        return Resolved(spec, setup)
    digest = hashlib.sha256(f"{setup.seed}/{cell}".encode()).digest()
    seed = int.from_bytes(digest[: _SEED_BITS // 8])
    spec = spec.model_copy(update={"run": spec.run.model_copy(update={"seed": seed})})
    return Resolved(spec, dataclasses.replace(setup, seed=seed))
