"""The map in log-odds u = ln(x/(1 - x)): G(u) = (1 - σ)u - a(x - b).

In doubles a share rounds to 1 and sticks there, so nothing in this package iterates in x.
A lap is an interval on which G is monotone, and an orbit's itinerary is the laps that it visits.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from simulator.compiled.jit import Floats, formula, kernel, routine
from simulator.compiled.lanes import Real, fma, shift_bits, where

LEFT, MIDDLE, RIGHT = 0, 1, 2  # the laps: G rises, falls and rises again
UNDERFLOW = 700.0  # beyond these log-odds the minority counts as 0

_LN2, _LN2_REST = math.log(2), 2.3190468138462996e-17
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves a power of two's exponent in the lowest bits


def to_share(log_odds: ArrayLike) -> Floats:
    """Convert log-odds to shares, without overflow.

    Parameters
    ----------
    log_odds
        A number or an array, u.

    Returns
    -------
    numpy.ndarray
        1/(1 + exp(−u)).

    Examples
    --------
    >>> from simulator.theory.sewa import to_share
    >>> to_share([-1000, 0, 1000])
    array([0. , 0.5, 1. ])
    """
    odds = np.exp(-np.abs(log_odds))
    return np.where(np.greater(log_odds, 0), 1.0, odds) / (1 + odds)


def to_log_odds(share: ArrayLike) -> Floats:
    """Convert shares to log-odds.

    Parameters
    ----------
    share
        A number or an array, x, from 0 to 1.

    Returns
    -------
    numpy.ndarray
        ln(x/(1 − x)), which is infinite at 0 and 1.

    Examples
    --------
    >>> from simulator.theory.sewa import to_log_odds
    >>> to_log_odds([0.2, 0.8, 1]).round(3)
    array([-1.386,  1.386,    inf])
    """
    with np.errstate(divide="ignore"):
        return np.log(share) - np.log1p(np.negative(share))


@formula
def turning_point(a: float, sigma: float) -> float:
    """The κ > 0 at which G′(±κ) = 0, or 0 where the map is monotone."""
    variance = (1.0 - sigma) / a
    if not 0.0 < variance < 0.25:
        return 0.0
    return 2.0 * math.log(0.5 + math.sqrt(0.25 - variance)) - math.log(variance)


@formula
def minority(u: Real) -> Real:
    """min(x, 1 - x), to a few units in the last place, even where x rounds to 1.

    With e^-|u| = 2^k·e^r and e^r as its [6/6] Padé fraction, the whole logistic is one division.
    """
    size = abs(u)
    rounded = fma(size, -1 / _LN2, _ROUNDER)
    halvings = _ROUNDER - rounded
    rest = fma(halvings, _LN2_REST, fma(halvings, _LN2, 0.0 - size))
    square = rest * rest
    even = fma(fma(square + 840.0, square, 75600.0), square, 665280.0)
    odd = rest * fma(fma(square, 42.0, 10080.0), square, 332640.0)
    odds = (even + odd) * shift_bits(rounded, 52)
    return where(size > UNDERFLOW, 0.0, odds / (odds + (even - odd)))


@formula
def advance(u: Real, a: Real, b: Real, sigma: Real) -> tuple[Real, Real]:
    """G(u) and G′(u)."""
    minor = minority(u)
    shortfall = where(u > 0.0, minor - (1.0 - b), b - minor)
    return fma(a, shortfall, (1.0 - sigma) * u), (1.0 - sigma) - a * minor * (1.0 - minor)


@formula
def nudged(u: Real) -> Real:
    """A point just beside u. No orbit then rests on a repelling cycle through rounding."""
    return u + 1e-12 * (1.0 + abs(u))


@routine
def cycle_exponent(u: float, period: int, a: float, b: float, sigma: float) -> float:
    """The mean of ln|G′| over `period` steps from u."""
    total = 0.0
    for _ in range(period):
        image, slope = advance(u, a, b, sigma)
        if sigma == 1.0:  # the slope itself can underflow
            total += math.log(a) - abs(u) - 2.0 * math.log1p(math.exp(-abs(u)))
        else:
            total += math.log(abs(slope))
        u = image
    return total / period


@kernel
def _fill_orbit(u: float, a: float, b: float, sigma: float, skipped: int, orbit: Floats) -> None:
    for step in range(-skipped, len(orbit)):
        orbit[max(step, 0)] = u
        u = advance(u, a, b, sigma)[0]


@kernel
def _fill_images(u: Floats, a: float, b: float, sigma: float, results: Floats) -> None:
    for index in range(len(u)):
        results[0, index], results[1, index] = advance(u[index], a, b, sigma)


def iterate(u: float, a: float, b: float, sigma: float, length: int, skipped: int = 0) -> Floats:
    """`length` points of u's orbit, from step `skipped` on."""
    orbit = np.empty(length)
    _fill_orbit(u, a, b, sigma, skipped, orbit)
    return orbit


def images_and_slopes(u: ArrayLike, a: float, b: float, sigma: float) -> Floats:
    """G(u) and G′(u), stacked."""
    results = np.empty((2, np.size(u)))
    _fill_images(np.array(u, dtype=float).ravel(), a, b, sigma, results)
    return results.reshape((2, *np.shape(u)))
