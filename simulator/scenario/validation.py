"""Checking a tree against the format, and putting pydantic's findings in plain words."""

import typing
from typing import Any

from pydantic import ValidationError

from simulator.errors import InputError, did_you_mean
from simulator.readers.numbers import describe
from simulator.readers.yaml_text import KeyPath
from simulator.scenario import spec
from simulator.scenario.keys import ALIASES, BadKey

_EXPECTED = {
    "model_type": "a mapping, like {key: value}",
    "dict_type": "a mapping, like {key: value}",
    "list_type": "a list, like [1, 2]",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "string_type": "text",
}
_SECTIONS = {"game": spec.GameSection, "population": spec.PopulationSection, "run": spec.RunSection}
_HOMES = _SECTIONS | {"population.learning": spec.LearningSection, "record": spec.RecordSection}


def validate(tree: dict[str, Any]) -> spec.Spec:
    """The tree as a frozen Spec, or BadKey for its most telling fault."""
    try:
        return spec.Spec.model_validate(tree)
    except ValidationError as failure:
        # A misspelt key also shows up as a missing one, and the misspelling is the cause.
        fault = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise _in_plain_words(fault) from None


def json_schema() -> dict[str, Any]:
    """The format as a JSON Schema, for editors."""
    schema = spec.Spec.model_json_schema()
    learning = schema["$defs"]["LearningSection"]["properties"]
    learning.update({alias: learning[name] for alias, name in ALIASES.items()})
    schema["required"].remove("name")
    del schema["$defs"]["PopulationSection"]["required"]  # agents_from may count the agents
    schema["title"] = "ewasim scenario"
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _in_plain_words(fault: Any) -> BadKey:
    path: KeyPath = tuple(part for part in fault["loc"] if part != "[key]")
    kind, value = fault["type"], fault["input"]
    if kind == "extra_forbidden":
        return BadKey(path, "unknown key", _fix_for_unknown(path, value))
    if kind == "missing":
        return BadKey(path, "this key is required", f"add {path[-1]}")
    if value == "" or value is None:
        return BadKey(path, "no value is given", "give one, or remove the key")
    if isinstance(error := fault.get("ctx", {}).get("error"), InputError):
        return BadKey(path, error.cause, error.fix)
    if kind in _EXPECTED:
        return BadKey(path, f"{describe(value)} does not fit here", f"write {_EXPECTED[kind]}")
    return BadKey(path, fault["msg"].replace(" after validation", ""), "add or remove entries")


def _fix_for_unknown(path: KeyPath, value: Any) -> str:
    key = str(path[-1])
    if value == "" and key.isdigit():
        return "inside { } a comma ends the value, so write numbers like 0.35 and 10_000"
    if value == "" and (":" in key or "=" in key):
        return "write key: value, with a space after the colon"
    for home, section in _HOMES.items():
        if key in _keys(section):
            return f"it belongs under {home}"
    return did_you_mean(key, _keys(_section_at(path[:-1])))


def _keys(section: Any) -> list[str]:
    return [field.alias or name for name, field in section.model_fields.items()]


def _section_at(path: KeyPath) -> Any:
    section: Any = spec.Spec
    parts = iter(path)
    for part in parts:
        annotation = section.model_fields[part].annotation
        if typing.get_origin(annotation) in (list, dict):
            next(parts)
        kinds = (annotation, *typing.get_args(annotation))
        section = next(kind for kind in kinds if hasattr(kind, "model_fields"))
    return section
