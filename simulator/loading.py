"""`load_scenario`: a scenario from a file, an example's name, a mapping or a run folder's copy."""

import dataclasses
import os
import warnings
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from simulator.errors import InputError, RunFolderError
from simulator.scenario.document import Document
from simulator.scenario.scenario import Scenario, checked_scenario, read_document
from simulator.storage.manifest import SCENARIO, holds_run, intact_inputs, read_manifest

ScenarioSource: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | Scenario"


def load_scenario(
    source: ScenarioSource, overrides: Mapping[str, Any] | None = None, *, origin: str = "overrides"
) -> Scenario:
    """Read a scenario and check it, without running it.

    Parameters
    ----------
    source : str, path, dict or Scenario
        The path of a YAML file, the name of a shipped example, the same content as a dict, or a
        scenario that is already loaded.
    overrides : dict, optional
        Values to set by key path, such as ``{"population.agents": 100}``. A swept key that is set
        here is no longer swept.
    origin : str, default "overrides"
        What error messages call the overrides.

    Returns
    -------
    Scenario
        The checked scenario, which `run` and the other functions take. If it states no seed, one
        has been drawn for it. Its `to_dict` and `to_yaml` write out every default, and `cell` gives
        one cell of a sweep as a scenario of its own.

    Raises
    ------
    InputError
        If the scenario is invalid. Of a sweep, only the first cell is checked here; `run` checks
        the rest before it starts.

    Examples
    --------
    >>> import simulator
    >>> scenario = simulator.load_scenario("stable", {"population.agents": 100, "run.seed": 7})
    >>> scenario.name, scenario.seed
    ('stable', 7)
    >>> scenario.to_dict()["population"]["agents"]
    100
    """
    if isinstance(source, Scenario) and not overrides:
        return source
    document = read_document(source)
    if isinstance(source, str | os.PathLike):
        document = _with_stored_inputs(document, changed=bool(overrides))
    for key, value in (overrides or {}).items():
        document = document.override(key, value, origin)
    return checked_scenario(document)


def load_single(source: ScenarioSource, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """`load_scenario`, for callers that take one cell. A sweep raises InputError."""
    scenario = load_scenario(source, overrides)
    if scenario.sweep.axes:
        fix = "set each swept key, or pick a cell with load_scenario(...).cell(number)"
        raise InputError("this takes one cell, but the scenario has a sweep", fix)
    return scenario


def _with_stored_inputs(document: Document, changed: bool) -> Document:
    """If the document is a run folder's scenario.yaml, give it the folder's copies of its inputs.

    A file that lies beside it and differs from the copy is the user's edit, so then none is given.
    """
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
    return dataclasses.replace(document, inputs=intact_inputs(file.parent, manifest), stored=as_run)
