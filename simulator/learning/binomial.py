"""Exact binomial draws for up to 10^12 trials, from the project's own random numbers.

NumPy does not promise that its samplers keep their streams between versions.
"""

import math

from simulator.compiled.jit import formula, routine
from simulator.learning.draws import COUNTS, Stream, open_unit, random_block

_SMALL_MEAN = 10.0


@routine
def binomial(
    stream: Stream, round_: int, used: int, trials: float, chance: float
) -> tuple[float, int]:
    """A draw, and how many of the round's random blocks are used after it."""
    rarer = min(chance, 1 - chance)
    if trials == 0 or not rarer > 0:
        hits = 0.0
    elif trials * rarer < _SMALL_MEAN:
        hits, used = _by_inversion(stream, round_, used, trials, rarer)
    else:
        hits, used = _by_rejection(stream, round_, used, trials, rarer)
    return (hits if chance <= 0.5 else trials - hits), used


@formula
def _by_inversion(
    stream: Stream, round_: int, used: int, trials: float, chance: float
) -> tuple[float, int]:
    while True:
        left, used = open_unit(random_block(stream, used, round_, COUNTS)[0]), used + 1
        hits, mass = 0.0, math.exp(trials * math.log1p(-chance))
        while left > mass > 0:
            left, hits = left - mass, hits + 1
            mass *= (trials - hits + 1) / hits * chance / (1 - chance)
        if mass > 0:  # else rounding left a sliver past the last outcome
            return hits, used


@formula
def _by_rejection(
    stream: Stream, round_: int, used: int, trials: float, chance: float
) -> tuple[float, int]:
    """Hörmann's transformed rejection with squeeze, BTRS (1993)."""
    deviation = math.sqrt(trials * chance * (1 - chance))
    b = 1.15 + 2.53 * deviation
    a = -0.0873 + 0.0248 * b + 0.01 * chance
    mode, odds = float(math.floor((trials + 1) * chance)), chance / (1 - chance)
    while True:
        first, second = random_block(stream, used, round_, COUNTS)
        u, v, used = open_unit(first) - 0.5, open_unit(second), used + 1
        edge = 0.5 - abs(u)
        position = (2 * a / edge + b) * u + trials * chance + 0.5
        if not 0 <= position < trials + 1:
            continue
        hits = float(math.floor(position))
        if edge >= 0.07 and v <= 0.92 - 4.2 / b:
            return hits, used
        height = v * (2.83 + 5.1 / b) * deviation / (a / edge**2 + b)
        # ln(P(hits)/P(mode)) by Stirling's formula, arranged so that large terms never cancel.
        gap, misses = hits - mode, trials - hits
        ratio = (
            (trials - mode + 0.5) * math.log1p(gap / (misses + 1))
            - (mode + 0.5) * math.log1p(gap / (mode + 1))
            + gap * math.log(odds * (misses + 1) / (hits + 1))
            + (_stirling_rest(mode) + _stirling_rest(trials - mode))
            - (_stirling_rest(hits) + _stirling_rest(misses))
        )
        if math.log(height) <= ratio:
            return hits, used


@formula
def _stirling_rest(k: float) -> float:
    """ln k! - [(k + 1/2)·ln(k + 1) - (k + 1) + ln(2π)/2]."""
    x = k + 1
    if k < 30:
        return math.lgamma(x) - (k + 0.5) * math.log(x) + x - math.log(2 * math.pi) / 2
    return (1 / 12 - (1 / 360 - 1 / (1260 * x * x)) / (x * x)) / x
