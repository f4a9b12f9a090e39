"""Theorem IV.17: the orderings (28) and (29), and an orbit whose time averages never settle."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.theory.sewa.branches import lap_edges, pull_back
from simulator.theory.sewa.equilibrium import fixed_point
from simulator.theory.sewa.parameters import MOST_STEPS, checked_count
from simulator.theory.sewa.periodic import periodic_orbits
from simulator.theory.sewa.step import LEFT, MIDDLE, iterate, turning_point

_ORDERINGS = {
    28: ("f(kappa_r)", "q1", "kappa_l", "f2(kappa_r)", "p", "q2", "kappa_r", "f(kappa_l)"),
    29: ("f(kappa_r)", "q1", "f2(kappa_r)", "kappa_l", "p", "q2", "kappa_r", "f(kappa_l)"),
}
# The laps that the proof's intervals D, C and D, B, E, A lie in.
_NEAR_FIXED_POINT, _NEAR_CYCLE = (MIDDLE, MIDDLE), (MIDDLE, LEFT, MIDDLE, LEFT)


def landmarks(a: float, b: float, sigma: float) -> dict[str, float]:
    """The log-odds of those points of (28) that exist. q₁ and q₂ need a unique 2-cycle."""
    points = {"p": fixed_point(a, b, sigma)[1]}
    if turn := turning_point(a, sigma):
        left, right = iterate(-turn, a, b, sigma, 2), iterate(turn, a, b, sigma, 3)
        points.update(zip(("kappa_l", "f(kappa_l)"), left.tolist(), strict=True))
        points.update(zip(("kappa_r", "f(kappa_r)", "f2(kappa_r)"), right.tolist(), strict=True))
    if len(cycles := periodic_orbits(2, a, b, sigma)) == 1:
        points["q1"], points["q2"] = cycles[0].log_odds.tolist()
    return points


def ordering(a: float, b: float, sigma: float) -> int | None:
    """28 or 29 if that ordering holds, for b > 1/2 with the routes exchanged. Otherwise None."""
    points = landmarks(a, min(b, 1 - b), sigma)
    for number, names in _ORDERINGS.items():
        if all(points.get(low, np.nan) < points.get(high, np.nan) for low, high in pairwise(names)):
            return number
    return None


def swinging_orbit(stays: Sequence[int], a: float, b: float, sigma: float) -> Floats:
    """The log-odds of an orbit that stays by turns at the fixed point and at the 2-cycle."""
    if ordering(a, b, sigma) is None:
        raise InputError(
            "Theorem IV.17 needs the ordering (28) or (29), and neither holds here",
            "try a = 35, b = 0.28, sigma = 0.5",
        )
    stays = [checked_count("stays", stay, 4) for stay in stays]
    checked_count("sum of stays", sum(stays), 4, MOST_STEPS // 5)
    words = [(_NEAR_FIXED_POINT, _NEAR_CYCLE)[index % 2] for index in range(len(stays))]
    laps = np.concatenate(
        [np.tile(word, stay // len(word)) for word, stay in zip(words, stays, strict=True)]
    )
    lower_b = min(b, 1 - b)
    points, orbit = landmarks(a, lower_b, sigma), np.empty(len(laps))
    inside_d = (points["p"] + points["q2"]) / 2
    pull_back(inside_d, laps, lap_edges(a, lower_b, sigma), a, lower_b, sigma, orbit)
    return orbit if b <= 0.5 else -orbit
