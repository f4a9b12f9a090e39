"""EWA's log-likelihood with its exact gradient and Fisher information, compiled.

Each lane of a vector follows one subject through its steps. The derivatives are carried along. With
R = E·Q the update is R′ = ηR + gain. So ∂R/∂η and ∂R/∂δ, divided by E, obey the attractions' own
rule with other gains, and κ and the initial experience act only through E and the start.
"""

import math
from typing import Any

from simulator.compiled.elementary import exp, log, maximum
from simulator.compiled.jit import Floats, Integers, Structs, formula, kernel
from simulator.compiled.lanes import WIDTH, Real, Row, align_stack, fma, lanes, rows, view, where
from simulator.learning.compiled_self import agents_with
from simulator.learning.rule import MeanOutcome
from simulator.learning.rule_sets import RuleSet
from simulator.learning.rules.ewa import EWA, age_experience, mean_gain, weighted_sum

LAMBDA, ETA, DELTA, KAPPA, EXPERIENCE, ATTRACTIONS = range(len(EWA.parameters) + 1)
COUNT, PAYOFF, EARNED, FIELDS = range(4)  # a closed strategy has a negative count


def scratch_size(strategies: int, free: int, outputs: int) -> int:
    """How many doubles `accumulate` works in."""
    return WIDTH * (ATTRACTIONS + (6 + free) * strategies + outputs)


@kernel
def accumulate(
    data: Floats,
    tiles: Structs,
    members: Integers,
    parameters: Floats,
    unit: Integers,
    weights: Floats,
    free: Integers,
    slot: Integers,
    out: Floats,
    scratch: Floats,
) -> None:
    """Add each subject's weighted results, at parameters[unit[subject]], to out[slot[subject]].

    They are the log-likelihood, its derivative in each free parameter and, if `out` is wide
    enough, the lower triangle of the information.
    """
    align_stack()
    size, outputs = parameters.shape[1], out.shape[1]
    for tile in tiles:
        subjects = members[tile.first : tile.first + tile.width]
        needed = False
        for subject in subjects:
            needed |= weights[subject] != 0
        if not needed:
            continue
        for lane in range(WIDTH):
            own = unit[subjects[min(lane, tile.width - 1)]]
            for index in range(size):
                scratch[index * WIDTH + lane] = parameters[own, index]
        _tile_likelihood(data, tile, size - ATTRACTIONS, free, outputs, rows(scratch, 0))
        for lane, subject in enumerate(subjects):
            for index in range(outputs if weights[subject] != 0 else 0):
                out[slot[subject], index] += (
                    weights[subject] * scratch[(size + index) * WIDTH + lane]
                )


@formula
def _tile_likelihood(
    data: Floats, tile: Any, size: int, free: Integers, outputs: int, theta: Row
) -> None:
    """Follow a tile's subjects through their steps, for `size` strategies.

    `theta` is the scratch space. It starts with the parameters, and the results are summed just
    after them. A name like `e_by_eta` is a derivative: that of the experience E by η.
    """
    intensity, eta, delta, kappa = theta[LAMBDA], theta[ETA], theta[DELTA], theta[KAPPA]
    initial = theta + ATTRACTIONS
    sums = initial + size
    attractions = sums + outputs
    by_eta, by_delta = attractions + size, attractions + 2 * size
    counts, chances, slopes = attractions + 3 * size, attractions + 4 * size, attractions + 5 * size
    for index in range(outputs):
        sums[index] = 0.0
    for j in range(size):
        attractions[j], by_eta[j], by_delta[j] = initial[j], 0.0, 0.0
    experience, inverse_experience = theta[EXPERIENCE], lanes(0.0)
    e_by_eta, e_by_kappa, e_by_start = lanes(0.0), lanes(0.0), lanes(1.0)
    decay, start_weight = lanes(1.0), lanes(1.0)
    for step in range(tile.steps):
        base = tile.offset + step * size * FIELDS * tile.width
        for j in range(size):
            counts[j] = rows(data, base + (j * FIELDS + COUNT) * tile.width)[0]
        rounds = _add_log_likelihood(attractions, intensity, counts, size, chances, sums)
        # The derivatives of λQ. Before the first update, Q does not depend on E.
        for position, index in enumerate(free):
            slope = slopes + position * size
            if index == LAMBDA:
                _weighted_difference(slope, attractions, lanes(1.0), attractions, lanes(0.0), size)
            elif index == ETA:
                _weighted_difference(
                    slope,
                    by_eta,
                    intensity,
                    attractions,
                    intensity * inverse_experience * e_by_eta,
                    size,
                )
            elif index == DELTA:
                _weighted_difference(slope, by_delta, intensity, attractions, lanes(0.0), size)
            elif index == KAPPA:
                _weighted_difference(
                    slope,
                    initial,
                    lanes(0.0),
                    attractions,
                    intensity * inverse_experience * e_by_kappa,
                    size,
                )
            elif index == EXPERIENCE:
                scale = intensity * inverse_experience
                _weighted_difference(
                    slope, initial, scale * decay, attractions, scale * e_by_start, size
                )
            else:
                for j in range(size):
                    slope[j] = where(j == index - ATTRACTIONS, intensity * start_weight, 0.0)
        _add_scores(slopes, len(free), counts, chances, size, sums + 1)
        if outputs > 1 + len(free):
            _add_information(slopes, len(free), rounds, chances, size, sums + (1 + len(free)))
        aged, retention, inverse_experience = age_experience(experience, eta, kappa)
        for j in range(size):
            payoff = rows(data, base + (j * FIELDS + PAYOFF) * tile.width)[0]
            earned = rows(data, base + (j * FIELDS + EARNED) * tile.width)[0]
            by_eta[j] = weighted_sum(
                by_eta[j], experience * attractions[j], retention, inverse_experience
            )
            by_delta[j] = weighted_sum(by_delta[j], payoff - earned, retention, inverse_experience)
            gain = mean_gain(payoff, earned, 1.0, delta)
            attractions[j] = weighted_sum(attractions[j], gain, retention, inverse_experience)
        e_by_eta = (1.0 - kappa) * fma(eta, e_by_eta, experience)
        e_by_kappa = eta * ((1.0 - kappa) * e_by_kappa - experience)
        e_by_start = _faded(e_by_start, eta * (1.0 - kappa))
        decay, start_weight = _faded(decay, eta), _faded(start_weight, retention)
        experience = aged


@formula
def _faded(value: Real, factor: Real) -> Real:
    """The product, cut off before it turns subnormal and slow."""
    product = value * factor
    return where(product * product < 1e-200, 0.0, product)


@formula
def _weighted_difference(
    out: Row, first: Row, plus: Real, second: Row, minus: Real, size: int
) -> None:
    for j in range(size):
        out[j] = first[j] * plus - second[j] * minus


@formula
def _add_log_likelihood(
    attractions: Row, intensity: Real, counts: Row, size: int, chances: Row, sums: Row
) -> Real:
    """Add the step's log-likelihood, which is taken in logs and so never underflows."""
    best = lanes(-1e300)
    for j in range(size):
        best = where(counts[j] < 0.0, best, maximum(best, intensity * attractions[j]))
    weight, rounds, value = lanes(0.0), lanes(0.0), lanes(0.0)
    for j in range(size):
        behind = intensity * attractions[j] - best
        chances[j] = where(counts[j] < 0.0, 0.0, exp(behind))
        counts[j] = maximum(counts[j], 0.0)
        weight += chances[j]
        rounds += counts[j]
        value = fma(counts[j], behind, value)
    sums[0] += value - rounds * log(weight)
    scale = 1.0 / weight
    for j in range(size):
        chances[j] *= scale
    return rounds


@formula
def _add_scores(slopes: Row, free: int, counts: Row, chances: Row, size: int, sums: Row) -> None:
    """Centre the slopes on their means under the logit, and add those of the choices made."""
    for position in range(free):
        slope, mean, score = slopes + position * size, lanes(0.0), lanes(0.0)
        for j in range(size):
            mean = fma(chances[j], slope[j], mean)
        for j in range(size):
            slope[j] -= mean
            score = fma(counts[j], slope[j], score)
        sums[position] += score


@formula
def _add_information(
    slopes: Row, free: int, rounds: Real, chances: Row, size: int, sums: Row
) -> None:
    """Add the covariance of the centred slopes under the logit, as a lower triangle."""
    index = 0
    for row in range(free):
        for column in range(row + 1):
            covariance = lanes(0.0)
            for j in range(size):
                product = slopes[row * size + j] * slopes[column * size + j]
                covariance = fma(chances[j], product, covariance)
            sums[index] = fma(rounds, covariance, sums[index])
            index += 1


@kernel
def replay(
    rule: RuleSet,
    starts: Integers,
    payoffs: Floats,
    earned: Floats,
    values: Floats,
    attractions: Floats,
    gains: Floats,
    out: Floats,
) -> None:
    """Fill in the attractions of each step, from each subject's first values and attractions."""
    for subject in range(len(values)):
        agent = agents_with(rule, attractions[subject], len(gains), view(0.0, values[subject]))
        for step in range(starts[subject], starts[subject + 1]):
            for j in range(agent.size):
                out[step, j] = agent.attractions[j]
                # `earned` already holds the share of rounds in which j was chosen.
                mean = MeanOutcome(payoffs[step, j], math.nan, 1.0, earned[step, j])
                gains[j] = agent.expected_gain(mean)
            agent.age()
            agent.update(gains)
