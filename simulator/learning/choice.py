"""From attractions to probabilities, and from probabilities to a choice."""

import math
from typing import Any

from simulator.compiled.elementary import LOG2_E, exp2, maximum, minimum
from simulator.compiled.jit import Floats, formula
from simulator.compiled.lanes import Real, Row, absolute, where


@formula
def logit(attractions: Row, intensity: Real, is_open: Any, probabilities: Row) -> None:
    """Fill in p ∝ exp(λQ) over the open strategies. `is_open` has a flag for each strategy."""
    size, steepness = len(is_open), intensity * -LOG2_E
    if size == 2 and is_open[0] and is_open[1]:  # one exp will do
        lead = attractions[0] - attractions[1]
        odds = exp2(steepness * absolute(lead))
        likelier = 1.0 / (1.0 + odds)
        probabilities[0] = where(lead >= 0.0, likelier, odds * likelier)
        probabilities[1] = where(lead >= 0.0, odds * likelier, likelier)
        return
    best = -math.inf
    for strategy in range(size):
        if is_open[strategy]:
            best = maximum(attractions[strategy], best)
    total_weight = 0.0
    for strategy in range(size):
        weight = exp2(steepness * (best - attractions[strategy])) if is_open[strategy] else 0.0
        probabilities[strategy] = weight
        total_weight += weight
    scale = 1.0 / total_weight
    for strategy in range(size):
        probabilities[strategy] = probabilities[strategy] * scale


@formula
def log_logit(attractions: Floats, intensity: float, is_open: Any, logs: Floats) -> None:
    """Fill in ln p for one agent, exact even where p underflows. Closed strategies get -∞."""
    best = -math.inf
    for strategy in range(len(is_open)):
        if is_open[strategy]:
            best = max(best, attractions[strategy])
    total_weight = 0.0
    for strategy in range(len(is_open)):
        lag = intensity * (attractions[strategy] - best) if is_open[strategy] else -math.inf
        logs[strategy] = lag
        total_weight += math.exp(lag)
    log_weight = math.log(total_weight)
    for strategy in range(len(is_open)):
        logs[strategy] -= log_weight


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
        margin = minimum(absolute(cumulative - draw), margin)
    return choice, margin
