"""Priors, each a penalty on one parameter."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from simulator.compiled.jit import Floats
from simulator.errors import InputError, did_you_mean
from simulator.readers.numbers import parse_number

_KINDS = ("normal", "lognormal", "probit_normal", "beta")
_EDGE = 1e-9


@dataclasses.dataclass(frozen=True)
class Prior:
    """A normal prior on the parameter, its log or its probit, by mean and sd; or a beta prior.

    The fit is the posterior mode on the scale on which the prior is normal.
    """

    kind: str
    first: float
    second: float

    @classmethod
    def parse(cls, name: str, stated: Any, allowed_range: tuple[float, float]) -> "Prior":
        """Read a mapping such as {normal: [1.2, 0.5]}."""
        pair = [*stated.values()] if isinstance(stated, Mapping) else []
        if len(pair) != 1 or not isinstance(pair[0], list | tuple) or len(pair[0]) != 2:
            raise InputError("this is no prior", "write it like {normal: [1.2, 0.5]}", name)
        prior = cls(str(*stated), *map(parse_number, pair[0]))
        if prior.kind not in _KINDS:
            raise InputError(
                f"unknown prior '{prior.kind}'", did_you_mean(prior.kind, _KINDS), name
            )
        if prior.second <= 0 or (prior.kind == "beta" and min(prior.first, prior.second) < 1):
            fix = "give a standard deviation above 0, or beta shapes of at least 1"
            raise InputError(f"{prior.kind} cannot be {list(pair[0])}", fix, name)
        if prior.kind in ("probit_normal", "beta") and allowed_range != (0, 1):
            raise InputError(
                f"{prior.kind} is for parameters from 0 to 1, such as eta", "use another", name
            )
        return prior

    @property
    def support(self) -> tuple[float, float]:
        """Where the penalty is finite."""
        unbounded = {"normal": (-math.inf, math.inf), "lognormal": (1e-30, math.inf)}
        return unbounded.get(self.kind, (_EDGE, 1 - _EDGE))

    def evaluate(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """The log density less a constant, its slope, and a positive stand-in for its curvature."""
        x = np.clip(x, *self.support)
        if self.kind == "beta":
            a, b = self.first - 1, self.second - 1
            value = a * np.log(x) + b * np.log1p(-x)
            return value, a / x - b / (1 - x), a / x**2 + b / (1 - x) ** 2
        if self.kind == "probit_normal":
            scaled = special.ndtri(x)
            slope = math.sqrt(2 * math.pi) * np.exp(scaled**2 / 2)
        else:
            scaled, slope = (np.log(x), 1 / x) if self.kind == "lognormal" else (x, np.ones_like(x))
        score, slope = (scaled - self.first) / self.second, slope / self.second
        return -(score**2) / 2, -score * slope, slope**2
