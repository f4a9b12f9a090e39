"""The lead: how much more a step adds to the first strategy's attraction than to the second's.

Agents who all see the same two costs follow v′ = ηv + lead and E′ = ρE + 1, where v is the
experience E times the difference of their attractions. The first strategy's log-odds are λv/E.
"""

import math
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, Integers, formula, kernel
from simulator.games.cost_functions import CostFunctions, cost_at, cost_derivative
from simulator.learning.rules.linear_mwu import LinearMWU
from simulator.model.population import first_attractions
from simulator.model.setup import Setup, Stretch

FIRST, SECOND, BOTH = 1, 2, 3
_LEAST_LOAD = 1e-300  # a power below 1 has no slope at 0


class Learners(NamedTuple):
    """One stretch's agents and their two strategies, packed for kernels."""

    costs: CostFunctions
    sides: Integers  # for each resource, FIRST, SECOND or BOTH, or 0 if it has no effect
    demand: float
    intensity: float
    eta: float
    rho: float
    epsilon: float  # of the linear rule
    is_linear_rule: bool
    is_straight: bool  # whether every cost that depends on the share is a straight line in it


def why_unlike(stretch: Stretch) -> tuple[str, str] | None:
    """Why these are not identical agents on two strategies, who learn alike, and a fix."""
    cohort, behaviour = stretch.cohorts[0], stretch.behaviours[0]
    if len(stretch.cohorts) > 1:
        return "there are several groups or pairs", "use one group, with one pair of strategies"
    if len(cohort.strategies) != 2:
        return f"their strategies number {len(cohort.strategies)}", "use a game with two strategies"
    if not (behaviour.is_ewa or behaviour.rule is LinearMWU):
        return f"the rule is {behaviour.rule.name}", "use the rule ewa or linear_mwu"
    if behaviour.distributions or cohort.start.is_listed:
        return "the agents differ in their parameters or starts", "give each as one number"
    if behaviour.learns_from_own_choice:
        cause = "with delta below 1 each agent learns from its own choices"
        return cause, "set delta to 1, or use the kinetic limit"
    return None


def learners_of(stretch: Stretch) -> Learners:
    """The agents of a stretch in which `why_unlike` finds nothing."""
    game, behaviour = stretch.game, stretch.behaviours[0]
    first, second = (set(game.strategies[name]) for name in stretch.cohorts[0].strategies)
    sides = np.zeros(len(game.resources), np.int64)
    # What the strategies share cancels in a difference of costs, but not in the linear rule.
    for index in first ^ second if behaviour.is_ewa else first | second:
        sides[index] = FIRST * (index in first) + SECOND * (index in second)
    values = behaviour.common_parameters
    eta = float(values.get("eta", 1.0))
    return Learners(
        stretch.game_arrays.cost_functions,
        sides,
        float(game.demand),
        float(values.get("lambda", 1.0)),
        eta,
        eta * (1.0 - float(values.get("kappa", 1.0))),
        float(values.get("epsilon", 0.0)),
        not behaviour.is_ewa,
        all(game.resources[index].cost.is_affine for index in first ^ second),
    )


def first_state(setup: Setup) -> tuple[float, float]:
    """The difference of the two attractions at step 0, and the experience."""
    behaviour = setup.stretches[0].behaviours[0]
    values = behaviour.common_parameters
    first, second = first_attractions(setup.cohorts[0], behaviour.rule, values)
    experience = float(values.get("initial_experience", 1.0))
    return float(first - second), max(experience, 1e-100)  # v/E must give the difference back


@formula
def side_slope(learners: Learners, side: int, share: float) -> float:
    """The derivative of the FIRST or the SECOND strategy's cost in its own share."""
    slope = 0.0
    for index in range(len(learners.sides)):
        if learners.sides[index] == side:
            slope += cost_derivative(learners.costs, index, learners.demand * share, 1)
    return learners.demand * slope


@formula
def _costs(learners: Learners, share: float, extras: Floats) -> tuple[float, float]:
    first = second = 0.0
    for index, side in enumerate(learners.sides):
        if side:
            load = learners.demand * (
                share if side == FIRST else 1 - share if side == SECOND else 1
            )
            cost = cost_at(learners.costs, index, load) + extras[index]
            first += cost if side & FIRST else 0.0
            second += cost if side & SECOND else 0.0
    return first, second


@formula
def lead_at(learners: Learners, share: float, extras: Floats) -> float:
    """The lead at the first strategy's share. `extras` has each resource's toll plus shock."""
    first, second = _costs(learners, share, extras)
    if learners.is_linear_rule:
        return math.log1p(-learners.epsilon * first) - math.log1p(-learners.epsilon * second)
    return second - first


@formula
def lead_slope(learners: Learners, log_odds: float, extras: Floats) -> float:
    """The lead's derivative in the share, at the share that these log-odds give."""
    odds = math.exp(-abs(log_odds))
    more, less = 1.0 / (1.0 + odds), max(odds / (1.0 + odds), _LEAST_LOAD)
    share, rest = (more, less) if log_odds > 0 else (less, more)
    first, second = side_slope(learners, FIRST, share), side_slope(learners, SECOND, rest)
    if learners.is_linear_rule:
        first_cost, second_cost = _costs(learners, share, extras)
        first *= learners.epsilon / (1.0 - learners.epsilon * first_cost)
        second *= learners.epsilon / (1.0 - learners.epsilon * second_cost)
    return -(first + second)


def mean_extras(learners: Learners) -> Floats:
    """Each resource's toll plus the mean of its shock."""
    resources = learners.costs.resources
    return resources["toll"] + resources["shock"] * resources["shock_probability"]


@kernel
def fill_leads(learners: Learners, shares: Floats, extras: Floats, found: Floats) -> None:
    """`lead_at` for many shares."""
    for index, share in enumerate(shares):
        found[index] = lead_at(learners, share, extras)


@kernel
def fill_slopes(learners: Learners, log_odds: Floats, extras: Floats, found: Floats) -> None:
    """`lead_slope` for many log-odds."""
    for index, value in enumerate(log_odds):
        found[index] = lead_slope(learners, value, extras)
