"""The period-doubling cascade that begins at a₀, by continuation in a."""

from dataclasses import dataclass

import numpy as np

from simulator.compiled.jit import Floats
from simulator.theory.sewa.attractors import attractor_from
from simulator.theory.sewa.equilibrium import bisect, fixed_point, stability_threshold
from simulator.theory.sewa.parameters import LARGEST_INTENSITY, checked_count
from simulator.theory.sewa.settling import nearest_cycle
from simulator.theory.sewa.step import iterate

_MOST_DOUBLINGS = 10
_REACH = 1e4  # a branch that has not doubled by this multiple of its first a is taken never to


@dataclass(frozen=True, eq=False)
class Cascade:
    """The values of a at which the attractor's period doubles. `period_doublings` finds them.

    Attributes
    ----------
    thresholds
        Element k is the a at which period 2^k gives way to period 2^(k+1).

    Examples
    --------
    >>> from simulator.theory.sewa import period_doublings
    >>> period_doublings(b=0.4, sigma=0.25).feigenbaum_ratios[-1:].round(2)
    array([4.67])
    """

    thresholds: Floats

    @property
    def feigenbaum_ratios(self) -> Floats:
        """Each gap between thresholds over the next. In a full cascade they tend to 4.6692."""
        gaps = np.diff(self.thresholds)
        return gaps[:-1] / gaps[1:]


def period_doublings(b: float, sigma: float, count: int = 8) -> Cascade:
    """Follow the fixed point, and then each cycle, to the a at which its period doubles.

    The cascade breaks off where a cycle stays stable for good, as in the predictable band, or where
    it merges back or vanishes before it doubles.

    Parameters
    ----------
    b
        Route 1's share at the Nash equilibrium, strictly between 0 and 1.
    sigma
        The memory loss σ, from 0 (none) to 1 (only the last step counts).
    count
        How many doublings to look for, up to 10.

    Returns
    -------
    Cascade
        The first `count` doublings, or fewer where the cascade breaks off.

    Examples
    --------
    >>> from simulator.theory.sewa import period_doublings
    >>> period_doublings(b=0.4, sigma=0.25, count=3).thresholds.round(2)
    array([ 7.22, 19.  , 30.7 ])
    """
    count = checked_count("count", count, 1, _MOST_DOUBLINGS)
    thresholds = [stability_threshold(b, sigma)]
    u, scale = fixed_point(min(thresholds[0], LARGEST_INTENSITY), b, sigma)[1], thresholds[0]
    while len(thresholds) < count:
        doubling = _next_doubling(u, 2 ** len(thresholds), thresholds[-1], scale / 1000, b, sigma)
        if doubling is None:
            break
        a, u = doubling
        scale = min(scale, a - thresholds[-1])
        thresholds.append(a)
    return Cascade(np.array(thresholds))


def _next_doubling(
    u: float, period: int, birth: float, stride: float, b: float, sigma: float
) -> tuple[float, float] | None:
    """Track the cycle born beside u at a = `birth`, to the a and point where it doubles."""
    a, end = birth + stride, min(_REACH * birth, LARGEST_INTENSITY)
    beside = u + 1e-6  # the parent cycle may not have moved, and it repels very slowly
    if a > end or (born := attractor_from(beside, a, b, sigma, precise=False)).period != period:
        return None
    u, multiplier = nearest_cycle(born.log_odds[0], period, a, b, sigma)
    while a < end and stride > 1e-13 * a:
        # The point nearest an even split moves least with a.
        u = min(iterate(u, a, b, sigma, period), key=abs)
        moved, changed = nearest_cycle(u, period, a + stride, b, sigma)
        if not (abs(changed - multiplier) < 0.1 and abs(moved - u) < 0.1 * (1 + abs(u))):
            stride /= 2
        elif changed < -1:
            return _flip(u, period, a, a + stride, b, sigma)
        elif np.ptp(iterate(moved, a + stride, b, sigma, period).reshape(2, -1), 0).max() < 1e-7:
            return None  # merged back into its parent
        else:
            a, u, multiplier, stride = a + stride, moved, changed, min(1.5 * stride, a / 50)
    return None


def _flip(
    u: float, period: int, low: float, high: float, b: float, sigma: float
) -> tuple[float, float]:
    a = bisect(lambda a: nearest_cycle(u, period, a, b, sigma)[1] < -1, low, high)
    return a, nearest_cycle(u, period, a, b, sigma)[0]
