"""The kinds of value in a scenario: how each is read, and how editors are told of it."""

import dataclasses
from collections.abc import Callable
from typing import Any

from pydantic_core import core_schema

from simulator.errors import InputError, did_you_mean
from simulator.games.game import MAX_NAME_LENGTH
from simulator.model.distributions import ARGUMENTS, Distribution
from simulator.readers.numbers import LARGEST, describe, parse_integer, parse_number
from simulator.scenario.keys import keyword

_NUMBER_AS_TEXT = {"type": "string", "pattern": r"^[-+]?\.?[0-9]"}
_ANY_NUMBER = {"anyOf": [{"type": "number"}, _NUMBER_AS_TEXT]}
_NUMBER_LIST = {"type": "array", "items": _ANY_NUMBER}


@dataclasses.dataclass(frozen=True, eq=False)
class Reader:
    """An annotation that gives pydantic a field's parser and its JSON Schema."""

    read: Callable[[Any], Any]
    schema: dict[str, Any]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        written = core_schema.plain_serializer_function_ser_schema(_written)
        return core_schema.no_info_plain_validator_function(self.read, serialization=written)

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        return dict(self.schema)


def _written(value: Any) -> Any:
    return value.stated() if isinstance(value, Distribution) else value


def number(
    low: float = -LARGEST, high: float = LARGEST, *, whole: bool = False, strict: str = ""
) -> Reader:
    """A number in a range. `strict` names the ends, "low" or "high", that are left out."""
    ends = [
        f"{'above' if 'low' in strict else 'at least'} {low:,}" if low > -LARGEST else "",
        f"{'below' if 'high' in strict else 'at most'} {high:,}" if high < LARGEST else "",
    ]
    excluded = [end for name, end in (("low", low), ("high", high)) if name in strict]

    def read(stated: Any) -> float:
        value = parse_integer(stated) if whole else parse_number(stated)
        if not low <= value <= high or value in excluded:
            fix = "use a value " + " and ".join(filter(None, ends))
            raise InputError(f"{stated} is out of range", fix)
        return value

    bounds = {"exclusiveMinimum" if "low" in strict else "minimum": low} if ends[0] else {}
    bounds |= {"exclusiveMaximum" if "high" in strict else "maximum": high} if ends[1] else {}
    kind = {"type": "integer" if whole else "number", **bounds}
    return Reader(read, {"anyOf": [kind, _NUMBER_AS_TEXT]})


def word(*choices: str) -> Reader:
    """One of a few words, in any letter case."""

    def read(stated: Any) -> str:
        if keyword(str(stated)) not in choices:
            raise InputError(
                f"unknown value {describe(stated)}", did_you_mean(str(stated), choices)
            )
        return keyword(stated)

    return Reader(read, {"enum": list(choices)})


def word_or(choice: str, other: Reader) -> Reader:
    """A special word, or else what the other reader takes."""

    def read(stated: Any) -> Any:
        if isinstance(stated, str) and keyword(stated) == choice:
            return choice
        try:
            return other.read(stated)
        except InputError as error:
            raise InputError(error.cause, f"{error.fix}, or the word {choice}") from None

    return Reader(read, {"anyOf": [{"const": choice}, other.schema]})


def parameter(low: float, high: float = LARGEST) -> Reader:
    """A number for all agents, or a distribution over them."""
    single = number(low, high)

    def read(stated: Any) -> float | Distribution:
        if isinstance(stated, list):
            fix = "write {uniform: [low, high]} or {choice: [...]}, or list the values under sweep"
            raise InputError("a list is neither a number nor a distribution", fix)
        if isinstance(stated, dict):
            return Distribution.parse(stated, low, high)
        return single.read(stated)

    keys = {name: _NUMBER_LIST | {"description": text} for name, text in ARGUMENTS.items()}
    keys |= {"within": _NUMBER_LIST, "weights": _NUMBER_LIST}
    spread = {"type": "object", "properties": keys, "additionalProperties": False}
    return Reader(read, {"anyOf": [*single.schema["anyOf"], spread]})


def _read_name(stated: Any) -> str:
    if isinstance(stated, bool) or not isinstance(stated, str | int | float):
        raise InputError(f"expected a name, not {describe(stated)}", "write a word")
    text = str(stated)
    if not text.strip() or len(text) > MAX_NAME_LENGTH or not " ".join(text.split()).isprintable():
        fix = f"use 1 to {MAX_NAME_LENGTH} printable characters"
        raise InputError(f"{describe(stated)} cannot be a name", fix)
    return text


def _read_names(stated: Any) -> list[str]:
    names = [_read_name(item) for item in (stated if isinstance(stated, list) else [stated])]
    if len({*names}) < len(names):
        raise InputError("a name is listed twice", "list each once")
    return names


def _read_numbers(stated: Any) -> float | list[float] | dict[str, float]:
    if isinstance(stated, dict):
        return {key: parse_number(item) for key, item in stated.items()}
    return list(map(parse_number, stated)) if isinstance(stated, list) else parse_number(stated)


def _read_table(stated: Any) -> dict[float, float]:
    pairs = list(map(list, stated.items())) if isinstance(stated, dict) else stated
    if not isinstance(pairs, list) or any(not isinstance(p, list) or len(p) != 2 for p in pairs):
        raise InputError("not a table", "write it as load: cost, like {0: 1, 10: 4}")
    table = dict(sorted((parse_number(load), parse_number(cost)) for load, cost in pairs))
    if len(table) < max(2, len(pairs)):
        raise InputError("a table needs two loads or more, each once", "add or remove a row")
    return table


_NAME = {"type": ["string", "number"]}
_NUMBER_MAP = {"type": "object", "additionalProperties": _ANY_NUMBER}
NAME = Reader(_read_name, _NAME)
NAMES = Reader(_read_names, {"anyOf": [_NAME, {"type": "array", "items": _NAME}]})
BY_STRATEGY = Reader(_read_numbers, {"anyOf": [_ANY_NUMBER, _NUMBER_LIST, _NUMBER_MAP]})
TABLE = Reader(_read_table, {"anyOf": [_NUMBER_MAP, {"type": "array", "items": _NUMBER_LIST}]})
