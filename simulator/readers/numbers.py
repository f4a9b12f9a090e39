"""Numbers as people type them: 1e3, 1_000, 10^4, 1/4, 25%, 0,25."""

import functools
import math
import re
from decimal import Decimal
from typing import Any

from simulator.errors import InputError

LARGEST = 1e30

_PLAIN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,4})?"
_NUMBER = re.compile(rf"({_PLAIN})(?:\s*(/|\^|\*\*)\s*({_PLAIN})|\s*(%))?", re.ASCII)
_DIGIT_SEPARATOR = re.compile(r"(?<=\d)(?:_(?=\d)|[\s'’](?=\d{3}(?!\d)))")
_ONE_GROUP = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")


def parse_number(value: Any) -> float:
    """A finite float from a number or its text. Raises InputError rather than guess."""
    if isinstance(value, str):
        number = _from_text(value)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        number = value
    else:
        raise InputError(f"expected a number, not {describe(value)}", "write one, such as 0.5")
    if not abs(number) <= LARGEST:
        raise InputError(
            f"{describe(value)} is not a finite number within ±{LARGEST:g}", "use a smaller one"
        )
    return float(number)


def parse_integer(value: Any) -> int:
    """A whole number, exact however many digits it has."""
    if type(value) is int and abs(value) <= LARGEST:
        return value
    if isinstance(value, str) and _ONE_GROUP.fullmatch(value.strip()):
        raise _ambiguous(value)
    number = parse_number(value)
    if not number.is_integer():
        raise InputError(f"{value} is not a whole number", f"write {round(number)}, say")
    digits = _DIGIT_SEPARATOR.sub("", str(value).strip())
    return int(Decimal(digits)) if re.fullmatch(_PLAIN, digits.lower()) else int(number)


def describe(value: Any) -> str:
    """A short account of a value, for a message."""
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    text = "a huge number" if isinstance(value, int) and abs(value) > LARGEST else repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


@functools.lru_cache(maxsize=1024)  # a sweep reads the same text for every cell
def _from_text(original: str) -> float:
    text = _DIGIT_SEPARATOR.sub("", original.strip().lower().replace("−", "-"))
    if "," in text:
        if _ONE_GROUP.fullmatch(text):
            raise _ambiguous(original)
        text = text.replace(",", "" if _GROUPED.fullmatch(text) else ".")
    match = _NUMBER.fullmatch(text) if len(text) <= 400 else None
    if not match:
        raise InputError(
            f"{describe(original)} is not a finite number", "write it like 0.25, 1/4, 1e3 or 1_000"
        )
    first, operation, second, percent = match.groups()
    if not operation:
        return float(Decimal(first).scaleb(-2) if percent else first)
    try:
        if operation == "/":
            return float(first) / float(second)
        return math.copysign(abs(float(first)) ** float(second), float(first))
    except ArithmeticError:
        return math.inf


def _ambiguous(text: str) -> InputError:
    whole, fraction = re.split("[.,]", text.strip())
    return InputError(
        f"'{text}' could mean {whole}{fraction} or {float(f'{whole}.{fraction}'):g}",
        "write the one you mean, with no thousands separator",
    )
