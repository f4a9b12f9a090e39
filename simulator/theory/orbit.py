"""A limit's orbit, seen closely enough to linearise around it."""

from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, kernel
from simulator.games.cost_functions import CostFunctions, cost_derivative
from simulator.games.game import Game
from simulator.recording.step_records import LOAD, RESOURCE_COST, SHARE
from simulator.theory.node_limit import NodeLimit


class Orbit(NamedTuple):
    """Arrays by step. `probabilities` has one for each cohort, as [step, node, strategy].

    The last four are by resource: the load, the cost plus toll, and its first two derivatives.
    """

    shares: Floats
    probabilities: list[Floats]
    loads: Floats
    costs: Floats
    slopes: Floats
    bends: Floats


def observe(limit: NodeLimit, steps: int) -> Orbit:
    """Advance the limit, and keep every node's probabilities and the slopes of the costs."""
    game, cohorts = limit.stretch.game_arrays, range(len(limit.setup.cohorts))
    if limit.distinct == len(cohorts):  # each cohort is one node, so its shares say it all
        records = limit.advance(limit.stretch, range(steps))
        shares, resources = records.slots[SHARE, 0], records.resources[:, 0].copy()
        probabilities = [shares[:, None, first:stop] for first, stop, *_ in game.cohorts.tolist()]
    else:
        seen = []
        for _ in range(steps):
            records = limit.advance(limit.stretch, range(1))
            by_cohort = (limit.node_probabilities(index) for index in cohorts)
            seen.append((records.slots[SHARE, 0, 0], records.resources[:, 0, 0], *by_cohort))
        shares, by_step, *probabilities = map(np.array, zip(*seen, strict=True))
        resources = np.ascontiguousarray(by_step.swapaxes(0, 1))
    derivatives = cost_derivatives(game.cost_functions, resources[LOAD])
    costs = resources[RESOURCE_COST] + game.cost_functions.resources["toll"]
    return Orbit(shares, probabilities, resources[LOAD], costs, *derivatives)


def incidence(game: Game, strategies: list[str]) -> Floats:
    """1 where a strategy uses a resource, as [strategy, resource]."""
    uses = np.zeros((len(strategies), len(game.resources)))
    for row, name in zip(uses, strategies, strict=True):
        row[list(game.strategies[name])] = 1
    return uses


def cost_derivatives(costs: CostFunctions, loads: Floats) -> Floats:
    """The first two derivatives at loads [step, resource], as [order, step, resource]."""
    derivatives = np.empty((2, *loads.shape))
    _differentiate(costs, np.ascontiguousarray(loads), derivatives)
    return derivatives


@kernel
def _differentiate(costs: CostFunctions, loads: Floats, derivatives: Floats) -> None:
    for step in range(loads.shape[0]):
        for resource in range(loads.shape[1]):
            load = max(loads[step, resource], 1e-100)  # a fractional power has no slope at 0
            for order in range(2):
                derivatives[order, step, resource] = cost_derivative(
                    costs, resource, load, order + 1
                )
