"""The interior fixed point and the parameters at which it loses stability.

Every result is found for b ≤ 1/2, where small shares keep their digits, and then mirrored.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from simulator.compiled.jit import Floats
from simulator.theory.sewa.parameters import checked, checked_array

_LOWEST_LOG_ODDS = -700.0


def fixed_point(a: float, b: float, sigma: float) -> tuple[float, float, float]:
    """x̄, its log-odds and x̄(1 - x̄), from σu + a(x - b) = 0 (equation 11)."""
    target = min(b, 1 - b)
    if sigma == 0:
        minor, u = target, math.log(target) - math.log1p(-target)
    else:
        # The left side is convex for u < 0, so Newton's steps fall from 0 without overshooting.
        pull, push = sigma / max(a, sigma), a / max(a, sigma)
        u, lower = math.inf, 0.0
        while lower < u:
            u, minor = lower, _small_share(lower)
            lower = u - (pull * u + push * (minor - target)) / (pull + push * minor * (1 - minor))
    variance = minor * (1 - minor)
    return (minor, u, variance) if b <= 0.5 else (1 - minor, -u, variance)


def stability_threshold(b: float, sigma: float) -> float:
    """Find the intensity a₀ at which the fixed point loses stability (Theorem IV.5).

    Parameters
    ----------
    b
        Route 1's share at the Nash equilibrium, strictly between 0 and 1.
    sigma
        The memory loss σ, from 0 (none) to 1 (only the last step counts).

    Returns
    -------
    float
        a₀. The fixed point attracts every start below it, and repels above it.

    Examples
    --------
    >>> from simulator.theory.sewa import stability_threshold
    >>> round(stability_threshold(b=0.4, sigma=0.25), 3)
    7.222
    """
    b, sigma = checked("b", b), checked("sigma", sigma)
    if sigma == 0:
        return 2 / (b * (1 - b))
    return _threshold(min(b, 1 - b), sigma)


def universal_threshold(sigma: float) -> float:
    """Find the intensity a* above which the fixed point repels at every b (Proposition IV.6).

    Parameters
    ----------
    sigma
        The memory loss σ, from 0 (none) to 1 (only the last step counts).

    Returns
    -------
    float
        a*, which grows like e^(2/σ). It is infinite at σ = 0, and is reported so below σ = 0.003,
        where it passes 1e300.

    Examples
    --------
    >>> from simulator.theory.sewa import universal_threshold
    >>> round(universal_threshold(sigma=0.5), 2)
    37.41
    """
    return _threshold(0.0, checked("sigma", sigma))


def stability_boundary(a: ArrayLike, sigma: ArrayLike) -> tuple[Floats, Floats]:
    """Find the range of b in which the fixed point repels (Proposition IV.6).

    Parameters
    ----------
    a, sigma
        The intensity of choice and the memory loss, as numbers or arrays.

    Returns
    -------
    lower, upper : numpy.ndarray
        b₁ and b₂. Both are NaN below a = 4(2 − σ), where the fixed point attracts at every b.
        Above `universal_threshold` they lie outside (0, 1).

    Examples
    --------
    >>> from simulator.theory.sewa import stability_boundary
    >>> [round(float(end), 3) for end in stability_boundary(a=10, sigma=0)]
    [0.276, 0.724]
    """
    a, sigma = checked_array("a", a), checked_array("sigma", sigma)
    variance = np.where(a >= 4 * (2 - sigma), 2 - sigma, np.nan) / a
    major = 0.5 + np.sqrt(0.25 - variance)
    lower = variance / major - sigma / a * np.log(major**2 / variance)
    return lower, 1 - lower


def predictable_band(sigma: ArrayLike) -> tuple[Floats, Floats]:
    """Give the range of b in which a large intensity of choice leads to a 2-cycle.

    A b inside it gives a 2-cycle at large a (Theorem IV.9), and a b outside it gives Li-Yorke chaos
    (Theorem IV.11).

    Parameters
    ----------
    sigma
        The memory loss, as a number or an array.

    Returns
    -------
    lower, upper : numpy.ndarray
        (1 − σ)/(2 − σ) and 1/(2 − σ).

    Examples
    --------
    >>> from simulator.theory.sewa import predictable_band
    >>> [round(float(end), 3) for end in predictable_band(0.5)]
    [0.333, 0.667]
    """
    sigma = checked_array("sigma", sigma)
    return (1 - sigma) / (2 - sigma), 1 / (2 - sigma)


def _small_share(u: float) -> float:
    odds = math.exp(u)
    return odds / (1 + odds)


def _threshold(b: float, sigma: float) -> float:
    """Solve equation 11 for u with a = (2 - σ)/(x(1 - x)), which makes the multiplier -1."""

    def is_above(u: float) -> bool:
        x = _small_share(u)
        return 1 + sigma * u * (1 - x) / (2 - sigma) > b / x

    if is_above(_LOWEST_LOG_ODDS):
        return math.inf
    return (2 - sigma) * (2 + 2 * math.cosh(bisect(is_above, _LOWEST_LOG_ODDS, 0.0)))


def bisect(is_above: Callable[[float], bool], low: float, high: float, halvings: int = 64) -> float:
    """The point between `low` and `high` at which `is_above` turns true."""
    for _ in range(halvings):
        middle = (low + high) / 2
        low, high = (low, middle) if is_above(middle) else (middle, high)
    return (low + high) / 2
