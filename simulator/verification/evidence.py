"""What a check finds, and the exact tests that several checks share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from simulator.compiled.jit import Floats


class Evidence(NamedTuple):
    """The largest error in an identity, or else the p-value of a statistical test."""

    check: str
    error: float | None = None
    p_value: float | None = None


def identity(check: str, found: ArrayLike, expected: ArrayLike) -> Evidence:
    """Values that must agree but for rounding."""
    return Evidence(check, error=float(np.max(np.abs(np.subtract(found, expected)))))


def two_sided(below: ArrayLike, above: ArrayLike) -> float:
    """One p-value from both tails of one or more tests, by Bonferroni's bound."""
    tails = np.minimum(below, above)
    return float(np.minimum(1.0, 2 * tails.size * tails.min()))


def unit_variance(check: str, scores: Floats, slack: float = 0.0) -> Evidence:
    """The χ² test that independent normal scores have a mean square within `slack` of 1."""
    squares = np.square(scores).sum()
    below = special.chdtr(scores.size, squares / (1 - slack))
    above = special.chdtrc(scores.size, squares / (1 + slack))
    return Evidence(check, p_value=two_sided(below, above))
