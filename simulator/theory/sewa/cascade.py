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
    """`thresholds[k]` is the a at which period 2^k gives way to period 2^(k+1)."""

    thresholds: Floats

    @property
    def feigenbaum_ratios(self) -> Floats:
        """Each gap between thresholds over the next. In a full cascade they tend to 4.6692."""
        gaps = np.diff(self.thresholds)
        return gaps[:-1] / gaps[1:]


def period_doublings(b: float, sigma: float, count: int = 8) -> Cascade:
    """The first `count` doublings as a grows, or fewer where the cascade breaks off.

    It breaks off where a cycle stays stable for good, as in the predictable band, or where it
    merges back or vanishes before it doubles.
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
