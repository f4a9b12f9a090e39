"""Decide whether an orbit is bound for a cycle, without waiting for it to arrive.

A close return only suggests a period. It counts once the cycle has been solved for, its multiplier
shows that it attracts, and the orbit is seen to lie in its basin. So slow convergence near a
bifurcation gives the right period or none, and a cycle that exists only by rounding gives none.
"""

import math

from simulator.compiled.jit import formula, kernel, routine
from simulator.theory.sewa.step import UNDERFLOW, advance, minority, turning_point

LONGEST_PERIOD = 20_000
FLIP_MARGIN = 1e-10  # a multiplier this near -1 is too close to call
_FOLD_MARGIN = 1e-7  # near +1 the cycle itself is ill-conditioned, so the margin is wider
_ARRIVED = 1e-9
_SAME_POINT = 1e-6


@routine
def _round_trip(u: float, period: int, a: float, b: float, sigma: float) -> tuple[float, ...]:
    """Gⁿ(u) - u, the slope of Gⁿ, and the least slope of G on the way.

    The gap is summed from its causes. At large a and small σ it is far below the rounding of u.
    """
    tails, memory, majorities = 0.0, 0.0, 0
    multiplier, least_slope, nearest_above, nearest_below = 1.0, 1.0, math.inf, math.inf
    for _ in range(period):
        if u > 0.0:
            tails, majorities = tails + minority(u), majorities + 1
            nearest_above = min(nearest_above, u)
        else:
            tails, nearest_below = tails - minority(u), min(nearest_below, -u)
        memory += u
        u, slope = advance(u, a, b, sigma)
        multiplier, least_slope = multiplier * slope, min(least_slope, slope)
    gap = a * (tails + (period * b - majorities)) - sigma * memory
    if gap == 0.0 and min(nearest_above, nearest_below) > UNDERFLOW:  # the nearer tail decides
        gap = 1e-290 * (nearest_below - nearest_above)
    return gap, multiplier, least_slope


@routine
def _solve(u: float, period: int, a: float, b: float, sigma: float) -> tuple[float, float, bool]:
    """The first root of Gⁿ(u) = u in the direction that u drifts, its multiplier, and whether
    it surely attracts. The root is NaN if there is none."""
    gap, multiplier, least_slope = _round_trip(u, period, a, b, sigma)
    direction = math.copysign(1.0, gap)
    stride, near, far = max(abs(gap), 1e-15 * (1.0 + abs(u))), u, math.nan
    while gap != 0.0 and not abs(far - near) <= 1e-15 * (1.0 + abs(near)):
        if stride > 4.0 * (a + abs(near) + 750.0):
            return math.nan, math.nan, False
        if math.isnan(far):
            u, stride = near + direction * stride, 2.0 * stride
        else:
            u = 0.5 * (near + far)
        gap, multiplier, least_slope = _round_trip(u, period, a, b, sigma)
        near, far = (u, far) if gap * direction > 0.0 else (near, u)
    # G′ < 1 everywhere, so a cycle with no falling step attracts, though its multiplier rounds to 1
    attracts = least_slope >= 0.0 or FLIP_MARGIN - 1.0 < multiplier < 1.0 - _FOLD_MARGIN
    return u, multiplier, attracts


@formula
def _is_in_basin(u: float, root: float, period: int, a: float, b: float, sigma: float) -> bool:
    """Whether G²ⁿ is monotone from the root to u, and moves u towards the root."""
    if abs(u - root) < _ARRIVED:
        return True
    if (_round_trip(u, 2 * period, a, b, sigma)[0] > 0.0) != (root > u):
        return False
    turn = turning_point(a, sigma)
    for _ in range(2 * period if turn > 0.0 else 0):
        if (u < turn) != (root < turn) or (u < -turn) != (root < -turn):
            return False
        u, root = advance(u, a, b, sigma)[0], advance(root, a, b, sigma)[0]
    return True


@formula
def _least_period(root: float, period: int, a: float, b: float, sigma: float) -> tuple[int, float]:
    u = root
    for divisor in range(1, period // 2 + 1):
        u = advance(u, a, b, sigma)[0]
        if period % divisor == 0 and abs(u - root) < _SAME_POINT:
            shorter, _, attracts = _solve(root, divisor, a, b, sigma)
            if attracts and abs(shorter - root) < _SAME_POINT:
                return divisor, shorter
    return period, root


@routine
def settle(start: float, longest: int, a: float, b: float, sigma: float) -> tuple[int, float]:
    """The period and a point of the cycle that `start` is bound for; period 0 if none is shown."""
    u, multiplier, closest = start, 1.0, math.inf
    for period in range(1, longest + 1):
        u, slope = advance(u, a, b, sigma)
        multiplier *= slope
        if abs(multiplier) > 1e20:  # rounding errors now outweigh the orbit
            break
        if abs(u - start) < 0.5 * closest:
            closest = abs(u - start)
            if abs(multiplier) < 2.0:
                root, _, attracts = _solve(start, period, a, b, sigma)
                if attracts and _is_in_basin(start, root, period, a, b, sigma):
                    return _least_period(root, period, a, b, sigma)
    return 0, start


@kernel
def nearest_cycle(u: float, period: int, a: float, b: float, sigma: float) -> tuple[float, float]:
    """A point and the multiplier of the cycle beside u, whose multiplier must be below 1."""
    return _solve(u, period, a, b, sigma)[:2]
