"""Every periodic orbit of a given period, stable or not.

With a negative Schwarzian, an itinerary belongs to at most one repelling cycle, and that cycle's
itinerary repeats no shorter word. The stable cycles are those that the critical points find.
"""

import math
from dataclasses import dataclass

import numpy as np

from simulator.compiled.jit import Floats, Integers, kernel
from simulator.theory.sewa.attractors import attractors
from simulator.theory.sewa.branches import lap_edges, preimage
from simulator.theory.sewa.equilibrium import fixed_point
from simulator.theory.sewa.parameters import checked_count
from simulator.theory.sewa.settling import FLIP_MARGIN
from simulator.theory.sewa.step import (
    MIDDLE,
    advance,
    images_and_slopes,
    minority,
    to_share,
    turning_point,
)

_LONGEST = 16  # the number of cycles grows exponentially with the period


@dataclass(frozen=True, eq=False)
class Cycle:
    """A periodic orbit of the sEWA map, stable or not. `SEWAMap.periodic_orbits` finds them.

    Attributes
    ----------
    log_odds
        Its points in the order visited, from the lowest.
    multiplier
        The product of the map's slopes at those points.
    stable
        Whether it attracts the starts near it.

    Examples
    --------
    >>> from simulator import SEWAMap
    >>> cycles = SEWAMap(a=40, b=0.28, sigma=0.5).periodic_orbits(3)
    >>> sorted((cycle.period, cycle.stable) for cycle in cycles)
    [(3, False), (3, True)]
    """

    log_odds: Floats
    multiplier: float
    stable: bool

    @property
    def period(self) -> int:
        """The least period."""
        return len(self.log_odds)

    @property
    def points(self) -> Floats:
        """`log_odds` as shares of route 1."""
        return to_share(self.log_odds)

    def __repr__(self) -> str:
        return f"Cycle(points={self.points.tolist()}, multiplier={self.multiplier:.6g})"


def periodic_orbits(period: int, a: float, b: float, sigma: float) -> list[Cycle]:
    """The cycles in (0, 1) with this least period, sorted by their lowest point."""
    period = checked_count("period", period, 1, _LONGEST)

    def cycle(points: Floats, stable: bool) -> Cycle:
        multiplier = float(images_and_slopes(points, a, b, sigma)[1].prod())
        return Cycle(np.roll(points, -points.argmin()), multiplier, stable)

    _, centre, variance = fixed_point(a, b, sigma)
    is_stable = sigma + a * variance <= 2
    if period == 1:
        return [cycle(np.array([centre]), is_stable)]
    if is_stable:  # the fixed point then attracts every start
        return []
    found = attractors(a, b, sigma, precise=False)
    cycles = [cycle(each.log_odds, True) for each in found if each.period == period]
    if turning_point(a, sigma):
        edges = lap_edges(a, b, sigma)
        for word in _itineraries(period, edges, a, b, sigma):
            points = np.empty(period)
            if _find_repeller(word, edges, a, b, sigma, points):
                cycles.append(cycle(points, False))
    return sorted(cycles, key=lambda each: each.log_odds[0])


def _itineraries(period: int, edges: Floats, a: float, b: float, sigma: float) -> Integers:
    """The words of laps that some orbit follows, and that precede all their own rotations."""
    codes, low, high = np.zeros(1, np.int64), edges[:1], edges[3:]
    for _ in range(period):
        codes = (3 * codes[:, None] + np.arange(3)).ravel()
        low = np.maximum(low[:, None], edges[:3]).ravel()
        high = np.minimum(high[:, None], edges[1:]).ravel()
        possible = (low <= high) & (np.diff(edges) > 0)[codes % 3]
        ends = images_and_slopes([low[possible], high[possible]], a, b, sigma)[0]
        codes, low, high = codes[possible], ends.min(axis=0), ends.max(axis=0)
    for shift in range(1, period):
        head, tail = np.divmod(codes, 3**shift)
        codes = codes[codes < tail * 3 ** (period - shift) + head]
    return codes[:, None] // 3 ** np.arange(period - 1, -1, -1) % 3


@kernel
def _find_repeller(
    word: Integers, edges: Floats, a: float, b: float, sigma: float, points: Floats
) -> bool:
    """Bisect for a u that the word's inverse branches B bring back to itself with |B′| < 1.

    |B′| has a single trough (the minimum principle), so the search first heads down into it.
    """
    low, high = edges[word[0]], edges[word[0] + 1]
    for _ in range(90):
        guess = u = 0.5 * (low + high)
        slope, bend, miss = 1.0, 0.0, 0  # B′, (ln|B′|)′, and the side on which B has no value
        for step in range(len(word) - 1, -1, -1):
            u, miss = preimage(u, word[step], edges, a, b, sigma)
            if miss:
                break
            points[step], minor = u, minority(u)
            forward = advance(u, a, b, sigma)[1]
            slope /= math.copysign(forward, -1.0 if word[step] == MIDDLE else 1.0)
            bend -= math.copysign(a * minor * (1 - minor) * (1 - 2 * minor), u) / forward * slope
        if miss:
            go_up = (miss < 0) == (slope > 0.0)
        elif slope < 1.0:
            go_up = u > guess
        else:
            go_up = bend < 0.0
        low, high = (guess, high) if go_up else (low, guess)
    repels = -1.0 - FLIP_MARGIN < slope < 1.0
    return miss == 0 and repels and abs(u - guess) < 1e-11 * (1.0 + abs(u)) + 1e-14 * a
