"""The log-likelihood of any learning rule, from its own methods, for one subject at a time.

A subject is replayed at the parameters and, side by side, a little above and below each free one.
Central differences of the log-probabilities then give the gradient and the Fisher information.
"""

import math
from typing import Any, NamedTuple

from simulator.compiled.elementary import log, maximum
from simulator.compiled.jit import Floats, Integers, formula, kernel
from simulator.compiled.lanes import view
from simulator.learning.compiled_self import RuleSelf, agents_with
from simulator.learning.rule import Outcome
from simulator.learning.rule_sets import RuleSet

_LEAST_PROBABILITY = 1e-300


class Choices(NamedTuple):
    """The arrays of `Histories`, where each step is one round."""

    starts: Integers
    counts: Floats
    is_open: Any
    payoffs: Floats


class Copies(NamedTuple):
    """Copies of one subject, a row for each."""

    values: Floats  # the rule's
    attractions: Floats
    probabilities: Floats
    gains: Floats


@kernel
def accumulate(
    rule: RuleSet,
    choices: Choices,
    subjects: Integers,
    first_values: Floats,
    first_attractions: Floats,
    widths: Floats,
    unit: Integers,
    weights: Floats,
    slot: Integers,
    out: Floats,
    copies: Copies,
    slopes: Floats,
) -> None:
    """Add each subject's weighted results to out[slot[subject]].

    They are the log-likelihood, its derivative in each free parameter and, if `out` is wide enough,
    the lower triangle of the information. The first values and attractions are [unit, copy, ...].
    Copies 2k + 1 and 2k + 2 lie widths[unit, k] apart in the k-th free parameter.
    """
    for subject in subjects:
        own, sums, weight = unit[subject], out[slot[subject]], weights[subject]
        _restart(copies, first_values[own], first_attractions[own])
        for step in range(choices.starts[subject], choices.starts[subject + 1]):
            choice = _choice(choices, step)
            _play(rule, copies, choices, step, choice)
            probabilities = copies.probabilities
            sums[0] += weight * _log(probabilities[0, choice])
            for k in range(len(slopes)):
                for j in range(slopes.shape[1]):
                    rise = _log(probabilities[2 * k + 1, j]) - _log(probabilities[2 * k + 2, j])
                    slopes[k, j] = rise / widths[own, k]
                sums[1 + k] += weight * slopes[k, choice]
            if len(sums) > 1 + len(slopes):
                _add_information(slopes, probabilities[0], weight, sums[1 + len(slopes) :])


@kernel
def replay(
    rule: RuleSet,
    choices: Choices,
    first_values: Floats,
    first_attractions: Floats,
    copy: Copies,
    attractions: Floats,
    probabilities: Floats,
) -> None:
    """Fill in what each step was played with. The first values and attractions are by subject."""
    for subject in range(len(first_values)):
        _restart(copy, first_values[subject], first_attractions[subject])
        for step in range(choices.starts[subject], choices.starts[subject + 1]):
            for j in range(attractions.shape[1]):
                attractions[step, j] = copy.attractions[0, j]
            _play(rule, copy, choices, step, _choice(choices, step))
            for j in range(attractions.shape[1]):
                probabilities[step, j] = copy.probabilities[0, j]


@formula
def _restart(copies: Copies, values: Floats, attractions: Floats) -> None:
    for copy in range(len(values)):
        for index in range(values.shape[1]):
            copies.values[copy, index] = values[copy, index]
        for j in range(attractions.shape[1]):
            copies.attractions[copy, j] = attractions[copy, j]


@formula
def _choice(choices: Choices, step: int) -> int:
    choice = 0
    while choices.counts[step, choice] == 0:
        choice += 1
    return choice


@formula
def _play(rule: RuleSet, copies: Copies, choices: Choices, step: int, choice: int) -> None:
    """Work out each copy's probabilities for the step, and then let it learn from the step."""
    payoffs, is_open = choices.payoffs[step], choices.is_open[step]
    for copy in range(len(copies.values)):
        values = view(0.0, copies.values[copy])
        agent: RuleSelf = agents_with(rule, copies.attractions[copy], len(payoffs), values)
        agent.choose(is_open, copies.probabilities[copy])
        for j in range(agent.size):
            chosen = j == choice or not is_open[j]  # a closed strategy has the chosen one's payoff
            copies.gains[j] = agent.gain(Outcome(payoffs[j], math.nan, chosen, payoffs[choice]))
        agent.observe(float(choice), payoffs[choice])
        agent.age()
        agent.update(copies.gains)


@formula
def _log(probability: float) -> float:
    return log(maximum(probability, _LEAST_PROBABILITY))


@formula
def _add_information(slopes: Floats, probabilities: Floats, weight: float, sums: Floats) -> None:
    index = 0
    for row in range(len(slopes)):
        for column in range(row + 1):
            for j in range(len(probabilities)):
                sums[index] += weight * probabilities[j] * slopes[row, j] * slopes[column, j]
            index += 1
