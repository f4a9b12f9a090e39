"""Run the map backwards along a chosen itinerary.

What repels forwards attracts backwards, so this finds unstable orbits to full precision.
"""

import math

import numpy as np

from simulator.compiled.jit import Floats, Integers, kernel, routine
from simulator.theory.sewa.step import MIDDLE, advance, iterate, turning_point


def lap_edges(a: float, b: float, sigma: float) -> Floats:
    """The four ends of the laps within [G(κ_r), G(κ_l)], which holds every cycle."""
    turn = turning_point(a, sigma)
    lowest, highest = (iterate(start, a, b, sigma, 2)[1] for start in (turn, -turn))
    return np.clip([lowest, -turn, turn, highest], lowest, highest)


@routine
def preimage(
    target: float, lap: int, edges: Floats, a: float, b: float, sigma: float
) -> tuple[float, int]:
    """The u in a lap with G(u) = target, and 0; or NaN, and the side on which target misses."""
    under, over = (edges[2], edges[1]) if lap == MIDDLE else (edges[lap], edges[lap + 1])
    if target < advance(under, a, b, sigma)[0]:
        return math.nan, -1
    if target > advance(over, a, b, sigma)[0]:
        return math.nan, 1
    u = 0.5 * (under + over)
    for _ in range(100):  # Newton's method, kept inside a shrinking bracket
        image, slope = advance(u, a, b, sigma)
        under, over = (u, over) if image < target else (under, u)
        newton = u - (image - target) / slope
        if min(abs(newton - u), abs(over - under)) <= 1e-15 * (1.0 + abs(u)):
            break
        u = newton if min(under, over) < newton < max(under, over) else 0.5 * (under + over)
    return u, 0


@kernel
def pull_back(
    u: float, laps: Integers, edges: Floats, a: float, b: float, sigma: float, orbit: Floats
) -> None:
    """Fill in the orbit that visits `laps` and then lands on u."""
    for step in range(len(laps) - 1, -1, -1):
        u = orbit[step] = preimage(u, laps[step], edges, a, b, sigma)[0]
