"""The ranges of the map's parameters, and the checks that hold callers to them."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simulator.compiled.jit import Floats
from simulator.errors import InputError

LARGEST_INTENSITY = 1e9  # log-odds reach a, and beyond this a double blurs the critical points
MOST_STEPS = 10_000_000

_RANGES = {
    "a": (lambda a: (a > 0) & (a <= LARGEST_INTENSITY), "above 0 and at most 1e9"),
    "b": (lambda b: (b > 0) & (b < 1), "strictly between 0 and 1"),
    "sigma": (lambda sigma: (sigma >= 0) & (sigma <= 1), "from 0 to 1"),
    "start": (lambda x: (x > 0) & (x < 1), "strictly between 0 and 1"),
    "x": (lambda x: (x >= 0) & (x <= 1), "from 0 to 1"),
    "epsilon": (lambda rate: (rate > 0) & (rate < 1), "strictly between 0 and 1"),
    "log_odds": (lambda u: abs(u) < math.inf, "that is finite"),
    **dict.fromkeys(
        ["demand", "alpha", "beta", "weights"],
        (lambda size: (size > 0) & (size < math.inf), "above 0 and finite"),
    ),
}


def checked(name: str, value: Any) -> float:
    """The value as a float, if it is a number in the range that its name has."""
    holds, wording = _RANGES[name]
    if type(value) is not float and (
        isinstance(value, bool) or not isinstance(value, numbers.Real)
    ):
        raise InputError(f"{value!r} is not a number", f"give a number {wording}", name)
    if not holds(value):
        raise InputError(f"{value} is out of range", f"give a number {wording}", name)
    return float(value)


def checked_array(name: str, values: ArrayLike) -> Floats:
    """`checked` for every element."""
    array = np.asarray(values)
    suspects = array[~_RANGES[name][0](array)] if array.dtype.kind in "fiu" else array.ravel()
    for value in suspects.tolist():
        checked(name, value)
    return np.asarray(array, dtype=float)


def checked_count(name: str, value: Any, least: int, most: int = MOST_STEPS) -> int:
    """The value as an int, if it is a whole number from `least` to `most`."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and least <= value <= most and value == int(value)):
        fix = f"give a whole number from {least} to {most:,}"
        raise InputError(f"{value!r} is out of range", fix, name)
    return int(value)
