"""Whether a rule is sound, and can do what its `supports` claims. Else its numbers would be wrong.

Limits and the `counts` engine keep one state for many agents, and update it at mean costs. The
checks of that are in part on the rule's form, and in part trials on random agents.
"""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from simulator.compiled.jit import Floats, kernel
from simulator.compiled.lanes import view
from simulator.errors import RuleError
from simulator.learning.compiled_self import agents_with
from simulator.learning.rule import MeanOutcome, Outcome, Rule
from simulator.learning.rule_sets import RuleSet, rule_set
from simulator.learning.rules import DEFAULT_RULE
from simulator.learning.trial_compilation import check_compiles

_TRIALS, _STRATEGIES, _ROUNDS = 100, 3, 8
_LEVELS = 0.0, 3.0, -3.0, 1e4, -1e4  # added to all of an agent's attractions


def supports(rule: type[Rule], feature: str) -> bool:
    """Whether the rule claims "limits", "counts" or "likelihood". Raises RuleError if falsely."""
    if feature in rule.supports and rule is not DEFAULT_RULE:  # the tests try the default one
        check_claim(rule_set(rule), feature)
    return feature in rule.supports


@functools.cache
def check_methods(alone: RuleSet) -> None:
    """Raise RuleError unless the set's one rule compiles, and gives sound probabilities."""
    check_compiles(alone)
    (rule,), generator = alone.rules, np.random.default_rng(0)
    for trial in range(_TRIALS):
        values = _in_order(rule, _random_values(rule, generator))
        is_open = np.arange(_STRATEGIES) != trial % (_STRATEGIES + 1)
        attractions, found = generator.uniform(0.1, 1, _STRATEGIES), np.full(_STRATEGIES, np.nan)
        _choose(alone, values, attractions, is_open, found)
        if not (abs(found.sum() - 1) < 1e-9 and found.min() >= 0 and not found[~is_open].any()):
            raise RuleError(
                f"`choose` of the rule {rule.name} gave {found} where is_open is {is_open}. The "
                "probabilities must all be set, sum to 1, and be 0 for closed strategies."
            )


@functools.cache
def check_claim(alone: RuleSet, feature: str) -> None:
    """Raise RuleError unless the set's one rule has what the feature needs."""
    (rule,) = alone.rules
    if not rule.is_released:
        check_methods(alone)
    for fault in _faults(rule, feature):
        raise RuleError(f"the rule {rule.name} cannot support '{feature}', since {fault}")


def _faults(rule: type[Rule], feature: str) -> Iterator[str]:
    if feature == "likelihood":
        if "lambda" not in rule.parameters:
            yield "it has no parameter lambda"
        stated = [0.3, -0.2, 0.1]
        agent = rule(_random_values(rule, np.random.default_rng(0)))
        if not np.array_equal(agent.first_attractions(list(stated), False), stated):
            yield "it changes the initial attractions that a scenario states"
        if not _ignores_cost(rule):
            yield "its gain uses `outcome.cost`, and a panel of choices gives only payoffs"
        return
    if rule.overrides("observe") or rule.state.keys() - rule.named_by("age"):
        yield "it has state that depends on play, and not on `age` alone"
    if not rule.overrides("expected_gain"):
        yield "it has no method `expected_gain`"
    if feature == "limits" and rule.overrides("choose"):
        yield "it does not choose by the logit"
    if feature == "limits" and rule.state.keys() & rule.named_by("intensity"):
        yield "its intensity changes with its state, so the limit would have no regime"
    if feature == "counts" and rule.learns_alike_at is None:
        yield "it has no `learns_alike_at`, so agents that choose differently grow apart"
    generator = np.random.default_rng(0)
    for _ in range(_TRIALS):
        yield from _trial(rule, feature, generator)


def _trial(rule: type[Rule], feature: str, generator: np.random.Generator) -> Iterator[str]:
    values = _random_values(rule, generator)
    gains, expected = _gains(rule, values, _random_outcomes(generator))
    if not np.allclose(gains.mean(), expected):
        yield "`expected_gain` is not the mean of `gain`, which must be linear in the payoff"
    if rule.learns_alike_at is not None:
        outcomes = _random_outcomes(generator)
        outcomes[:, :2] = outcomes[0, :2]
        gains, _ = _gains(rule, values | dict(rule.learns_alike_at), outcomes)
        if not np.allclose(gains, gains[0]):
            yield "its gain depends on the agent's own choice even at `learns_alike_at`"
    attractions, gains = generator.uniform(-0.4, 0.4, (2, _STRATEGIES))
    after = np.add.outer(_LEVELS, attractions)
    for own in after:
        _update(rule_set(rule), _in_order(rule, values), own, gains)
    if feature == "limits" and not np.allclose(np.diff(after), np.diff(after[0])):
        yield "its choices depend on the attractions' level, which the search for regimes drops"


def _ignores_cost(rule: type[Rule]) -> bool:
    generator = np.random.default_rng(0)
    outcomes = _random_outcomes(generator)
    shifted, values = outcomes * np.array([1, np.nan, 1, 1]), _random_values(rule, generator)
    gains = np.empty((2, _ROUNDS))
    for own, seen in zip(gains, (outcomes, shifted), strict=True):
        _fill_gains(rule_set(rule), _in_order(rule, values), seen, own)
    return np.array_equal(*gains)


def _random_values(rule: type[Rule], generator: np.random.Generator) -> dict[str, float]:
    values = {}
    for name, parameter in rule.parameters.items():
        low = max(parameter.low, min(parameter.high, 1.0) - 2.0)
        values[name] = generator.uniform(low, min(parameter.high, low + 2.0))
    return values


def _random_outcomes(generator: np.random.Generator) -> Floats:
    """A row for each round, with the fields of an Outcome. The first three rounds are chosen."""
    scale = 10 ** generator.uniform(-3, 6)  # a kink may lie anywhere
    costs, paid = scale * generator.uniform(-1, 1, (2, _ROUNDS))
    endowment, chosen = scale * generator.uniform(-0.5, 0.5), np.arange(_ROUNDS) < 3
    received = endowment - np.where(chosen, costs, paid)
    return np.column_stack([endowment - costs, costs, chosen, received])


def _gains(rule: type[Rule], values: dict[str, float], outcomes: Floats) -> tuple[Floats, float]:
    """Each round's gain, and the expected gain at the rounds' means."""
    gains, (payoffs, costs, chosen, _) = np.empty(len(outcomes)), outcomes.T
    _fill_gains(rule_set(rule), _in_order(rule, values), outcomes, gains)
    mean = MeanOutcome(payoffs.mean(), costs.mean(), chosen.mean(), payoffs[chosen > 0].mean())
    return gains, _expected_gain(rule_set(rule), _in_order(rule, values), mean)


def _in_order(rule: type[Rule], parameters: dict[str, float]) -> Floats:
    known = parameters | rule.first_state(parameters)
    return np.array([known.get(name, 0.0) for name in rule.value_names()])


@kernel
def _choose(rule: Any, values: Floats, attractions: Floats, is_open: Any, found: Floats) -> None:
    agents_with(rule, attractions, len(attractions), view(0.0, values)).choose(is_open, found)


@kernel
def _fill_gains(rule: Any, values: Floats, outcomes: Floats, gains: Floats) -> None:
    agent = agents_with(rule, gains, 0, view(0.0, values))
    for index, (payoff, cost, chosen, received) in enumerate(outcomes):
        gains[index] = agent.gain(Outcome(payoff, cost, chosen > 0, received))


@kernel
def _expected_gain(rule: Any, values: Floats, mean: MeanOutcome) -> float:
    return agents_with(rule, values, 0, view(0.0, values)).expected_gain(mean)


@kernel
def _update(rule: Any, values: Floats, attractions: Floats, gains: Floats) -> None:
    agent = agents_with(rule, attractions, len(attractions), view(0.0, values))
    agent.age()
    agent.update(gains)
