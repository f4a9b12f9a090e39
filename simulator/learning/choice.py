"""From attractions to probabilities, and from probabilities to a choice."""

import math
from typing import Any

from simulator.compiled.elementary import LOG2_E, exp2, log, maximum, minimum
from simulator.compiled.jit import formula
from simulator.compiled.lanes import Real, Row, where


@formula
def logit(attractions: Row, intensity: Real, is_open: Any, probabilities: Row) -> None:
    """Fill in p ∝ exp(λQ) over the open strategies. `is_open` has a flag for each strategy."""
    size, steepness = len(is_open), intensity * -LOG2_E
    if size == 2 and is_open[0] and is_open[1]:  # one exp will do
        lead = attractions[0] - attractions[1]
        odds = exp2(steepness * abs(lead))
        likelier = 1.0 / (1.0 + odds)
        probabilities[0] = where(lead >= 0.0, likelier, odds * likelier)
        probabilities[1] = where(lead >= 0.0, odds * likelier, likelier)
        return
    best, total_weight = _best(attractions, is_open), 0.0
    for strategy in range(size):
        weight = exp2(steepness * (best - attractions[strategy])) if is_open[strategy] else 0.0
        probabilities[strategy] = weight
        total_weight += weight
    scale = 1.0 / total_weight
    for strategy in range(size):
        probabilities[strategy] = probabilities[strategy] * scale


@formula
def logit_normaliser(attractions: Row, intensity: Real, is_open: Any) -> tuple[Real, Real]:
    """The best open attraction Q*, and ln Σ exp(λ(Q - Q*)). ln p is λ(Q - Q*) less the latter."""
    best, total_weight = _best(attractions, is_open), 0.0
    for strategy in range(len(is_open)):
        if is_open[strategy]:
            total_weight += exp2(intensity * LOG2_E * (attractions[strategy] - best))
    return best, log(total_weight)


@formula
def _best(attractions: Row, is_open: Any) -> Real:
    best = -math.inf
    for strategy in range(len(is_open)):
        if is_open[strategy]:
            best = maximum(attractions[strategy], best)
    return best


@formula
def last_open(is_open: Any) -> int:
    """The last strategy that can be chosen."""
    strategy = len(is_open) - 1
    while not is_open[strategy]:
        strategy -= 1
    return strategy


@formula
def pick(probabilities: Row, last: int, draw: Real) -> tuple[Real, Real]:
    """The first strategy whose cumulative probability exceeds the draw, at most `last`.

    Also gives how far the draw is from picking another.
    """
    choice, cumulative, margin = 0.0, 0.0, 1.0
    for strategy in range(last):
        cumulative += probabilities[strategy]
        choice = where(cumulative <= draw, choice + 1.0, choice)
        margin = minimum(abs(cumulative - draw), margin)
    return choice, margin
