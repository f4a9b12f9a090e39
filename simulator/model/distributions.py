"""Distributions of a learning parameter over agents, each given by its quantile function."""

import dataclasses
import math
import statistics
from typing import Any

import numpy as np

from simulator.compiled.jit import Floats
from simulator.errors import InputError, did_you_mean
from simulator.readers.numbers import parse_number

ARGUMENTS = {
    "uniform": "[low, high]",
    "loguniform": "[low, high], both above 0",
    "normal": "[mean, sd], with sd above 0",
    "lognormal": "[mean, sd] of the logarithm, with the mean within ±50 and sd from 0 to 5",
    "beta": "[alpha, beta], both from 0.01 to 1e6",
    "choice": "a list of up to 1,000 values",
}
_EXTRAS = {"choice": "weights", "normal": "within", "lognormal": "within", "beta": "within"}
_QUIET_TRUNCATION = 0.01
_BELOW_ONE = 1 - 2.0**-53


@dataclasses.dataclass(frozen=True)
class Distribution:
    """`within` truncates a normal or lognormal distribution, and stretches a beta one."""

    kind: str
    values: tuple[float, ...]
    within: tuple[float, float]
    weights: tuple[float, ...] = ()

    @classmethod
    def parse(cls, stated: dict[str, Any], low: float, high: float) -> "Distribution":
        """Read a mapping such as {uniform: [0.2, 0.6]} for a parameter in [low, high]."""
        kind = _kind(stated)
        values = _numbers(stated[kind], kind)
        if not _sound(kind, values):
            raise InputError(f"{kind} cannot be {list(values)[:9]}", f"give {ARGUMENTS[kind]}")
        within = (min(values), max(values))
        if "within" in stated:
            bounds = _numbers(stated["within"], "within")
            if len(bounds) != 2 or bounds[0] >= bounds[1]:
                raise InputError("within is not a range", "give [low, high]")
            within = (bounds[0], bounds[1])
        elif _EXTRAS.get(kind) == "within":
            within = (0.0, 1.0) if kind == "beta" else (low, high)
        if within[0] < low or within[1] > high:
            cause = f"the distribution reaches from {within[0]:g} to {within[1]:g}"
            raise InputError(cause, f"keep it from {low:g} to {high:g}")
        weights = _weights(stated.get("weights"), len(values)) if kind == "choice" else ()
        distribution = cls(kind, values, within, weights)
        if kind in ("normal", "lognormal"):
            below, up_to = distribution._kept()
            if up_to - below < (1e-6 if "within" in stated else 1 - _QUIET_TRUNCATION):
                cause = f"{1 - up_to + below:.1%} of it lies outside [{within[0]:g}, {within[1]:g}]"
                raise InputError(cause, "move or narrow it, or truncate it by within: [low, high]")
        return distribution

    def stated(self) -> dict[str, list[float]]:
        """The explicit form that `parse` reads."""
        extra = {"weights": list(self.weights), "within": list(self.within)}
        kept = {key: value for key, value in extra.items() if key == _EXTRAS.get(self.kind)}
        return {self.kind: list(self.values), **kept}

    def jumps(self) -> Floats:
        """The levels at which a choice's quantile function jumps."""
        cumulative = np.cumsum(self.weights)
        return cumulative[:-1] / cumulative[-1]

    def quantile(self, level: Floats) -> Floats:
        """The value below which this share of agents lies."""
        if self.kind == "choice":
            return np.array(self.values)[np.searchsorted(self.jumps(), level, side="right")]
        low, high = self.within
        if self.kind == "uniform":
            return low + (high - low) * level
        if self.kind == "loguniform":
            return np.clip(low * (high / low) ** level, low, high)
        from scipy import special

        if self.kind == "beta":
            return low + (high - low) * special.betaincinv(*self.values, level)
        below, up_to = self._kept()
        score = special.ndtri(np.minimum(below + (up_to - below) * level, _BELOW_ONE))
        value = self.values[0] + self.values[1] * score
        return np.clip(np.exp(value) if self.kind == "lognormal" else value, low, high)

    def _kept(self) -> tuple[float, float]:
        """The untruncated distribution function at both ends of `within`."""
        low, high = self.within
        if self.kind == "lognormal":
            low, high = (math.log(end) if end > 0 else -math.inf for end in (low, high))
        normal = statistics.NormalDist(*self.values)
        return normal.cdf(low), normal.cdf(high)


@dataclasses.dataclass(frozen=True, eq=False)
class Listed:
    """A value for each agent, from a file. The list repeats if there are more agents."""

    values: Floats
    within: tuple[float, float]
    kind = "listed"

    @classmethod
    def of(cls, values: Floats) -> "Listed":
        """The values, with their range."""
        return cls(values, (float(values.min()), float(values.max())))

    def has_unlike_parts(self, size: int) -> bool:
        """Whether a run of so many rows has a mean rank five standard errors from the whole's."""
        if len(self.values) <= size:
            return False
        ordered = np.sort(self.values)
        ranks = sum(np.searchsorted(ordered, self.values, side) for side in ("left", "right"))
        parts = np.resize(ranks - np.mean(ranks), (-(-len(ordered) // size), size))
        return bool(np.abs(parts.mean(axis=1)).max() > 5 * np.std(ranks) / math.sqrt(size) + 1e-9)

    def quantile(self, agents: Floats) -> Floats:
        """The values of the agents with these numbers, which stand in for their levels."""
        return self.values[agents.astype(np.int64) % len(self.values)]


def _kind(stated: dict[str, Any]) -> str:
    for key in stated:
        if key not in ARGUMENTS and key not in _EXTRAS.values():
            raise InputError(f"unknown distribution '{key}'", did_you_mean(key, ARGUMENTS))
    kinds = [key for key in stated if key in ARGUMENTS]
    if len(kinds) != 1:
        raise InputError("expected one distribution", "write it like {uniform: [0.2, 0.6]}")
    for key in stated.keys() - {kinds[0], _EXTRAS.get(kinds[0])}:
        raise InputError(f"{kinds[0]} takes no {key}", "remove it")
    return kinds[0]


def _numbers(stated: Any, key: str) -> tuple[float, ...]:
    if not isinstance(stated, list):
        raise InputError(f"{key} needs a list", f"give {ARGUMENTS.get(key, 'numbers in [ ]')}")
    return tuple(map(parse_number, stated))


def _sound(kind: str, values: tuple[float, ...]) -> bool:
    if kind == "choice" or len(values) != 2:
        return kind == "choice" and 0 < len(values) <= 1000
    first, second = values
    return {
        "uniform": first <= second,
        "loguniform": 1e-30 <= first <= second,
        "normal": second > 0,
        "lognormal": abs(first) <= 50 and 0 < second <= 5,
        "beta": min(values) >= 0.01 and max(values) <= 1e6,
    }[kind]


def _weights(stated: Any, size: int) -> tuple[float, ...]:
    weights = (1.0,) * size if stated is None else _numbers(stated, "weights")
    if len(weights) != size or min(weights) <= 0:
        raise InputError("the weights do not fit the choices", "give each a weight above 0")
    return weights
