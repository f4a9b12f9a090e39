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
from simulator.storage.manifest import SCENARIO, holds_run, read_manifest, sound_inputs

ScenarioSource: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | Scenario"


def load_scenario(
    source: ScenarioSource, overrides: Mapping[str, Any] | None = None, *, origin: str = "overrides"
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
    document = read_document(source)
    if isinstance(source, str | os.PathLike):
        document = _with_stored_inputs(document, changed=bool(overrides))
    for key, value in (overrides or {}).items():
        document = document.override(key, value, origin)
    return checked_scenario(document)


def load_single(source: ScenarioSource, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """`load_scenario`, for uses that take one cell."""
    scenario = load_scenario(source, overrides)
    if scenario.sweep.axes:
        fix = "set each swept key, or pick a cell with load_scenario(...).cell(number)"
        raise InputError("this takes one cell, but the scenario has a sweep", fix)
    return scenario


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
