"""When agents that learn alike specialise.

With counterfactual costs, the strategy that an agent is on looks cheaper to it than to others, by
its own weight. A difference d between two agents' λQ therefore follows

    d′ = (η + w·λ/E·H·J)·d,

where H_jk sums the slopes of the resources that j and k share, and J = diag(p) - ppᵀ. On two routes
the factor is η + a·x(1 - x)/N. Agents sort where its mean logarithm along the orbit is positive.
"""

import math

import numpy as np

from simulator.compiled.jit import Floats
from simulator.theory.limit import Limit
from simulator.theory.orbit import Orbit


def _feedback(limit: Limit, orbit: Orbit, cohort: int) -> Floats:
    """D·λ/E·H·J by step and node, acting on each strategy's d less the last one's."""
    game, probabilities = limit.segment.game, orbit.probabilities[cohort]
    uses = np.zeros((probabilities.shape[2], len(game.resources)))
    for row, name in zip(uses, limit.setup.cohorts[cohort].strategies, strict=True):
        row[list(game.strategies[name])] = 1
    shared = (uses * orbit.slopes[:, None, :]) @ uses.T
    weighted = shared[:, None] * probabilities[:, :, None, :]
    loop = weighted - weighted.sum(axis=3, keepdims=True) * probabilities[:, :, None, :]
    loop = loop[:, :, :-1, :-1] - loop[:, :, -1:, :-1]
    return loop * (game.demand * limit.settled_gains(cohort)[:, None, None])


def sorting_threshold(limit: Limit, orbit: Orbit, cohort: int) -> float:
    """The number of agents below which this cohort's agents specialise, at the same demand.

    It is infinite without memory loss, 0 with observed costs, and NaN unless the agents are
    identical, follow the exponential rule and have δ = 1.
    """
    behaviour = limit.segment.behaviours[cohort]
    if behaviour.spread or behaviour.linear or behaviour.common_parameters.delta < 1:
        return math.nan
    if not _can_sort(limit, cohort):
        return 0.0
    loops, eta = _feedback(limit, orbit, cohort)[:, 0], behaviour.common_parameters.eta
    if (orbit.slopes < 0).any():  # crowding attracts, and differences need not grow
        return math.nan
    strongest = float(_radius(loops).max())
    if strongest == 0 or eta == 1:
        return math.inf if strongest else 0.0
    if len(loops) == 1:
        return strongest / (1 - eta)
    from scipy.optimize import brentq

    def growth(log_agents: float) -> float:
        if loops.shape[1] > 1:
            return _growth(loops, eta, math.exp(log_agents))
        return np.log(np.maximum(eta + loops / math.exp(log_agents), 1e-300)).mean()

    most = math.log(1e3 * strongest / (1 - eta))
    return math.exp(brentq(growth, 0, most, xtol=1e-9)) if growth(0) > 0 else 0.0


def expected_specialisation(limit: Limit, orbit: Orbit, cohort: int) -> float:
    """A bound on the specialisation at the end of the segment, while that is small."""
    setup, (agents, parameters) = limit.setup, limit.sample(cohort)
    if not _can_sort(limit, cohort):
        return 0.0
    loops = _radius(_feedback(limit, orbit, cohort)) / setup.spec.population.agents
    growth = (
        np.minimum(2 * np.log(np.maximum(parameters.eta + loops, 1e-9)).mean(axis=0), 1) - 1e-300
    )
    steps = limit.segment.stop_step
    lasting = np.expm1(np.minimum(steps * growth, 100)) / np.expm1(growth)
    reached = np.minimum(loops.max(axis=0) ** 2 * lasting / setup.spec.population.batch, 1)
    return float(reached @ agents / agents.sum())


def _can_sort(limit: Limit, index: int) -> bool:
    cohort = limit.setup.cohorts[index]
    return cohort.counterfactual and cohort.size > 1 and len(cohort.strategies) > 1


def _growth(loops: Floats, eta: float, agents: float) -> float:
    """The mean logarithm of the growth of d a step, from the product around the orbit."""
    factors, logs = eta * np.eye(loops.shape[1]) + loops / agents, 0.0
    while len(factors) > 1:
        odd = factors[len(factors) // 2 * 2 :]
        factors = np.concatenate([factors[1::2] @ factors[:-1:2], odd])
        scales = np.maximum(np.abs(factors).max(axis=(1, 2), keepdims=True), 1e-300)
        factors, logs = factors / scales, logs + np.log(scales).sum()
    return (logs + math.log(max(_radius(factors)[0], 1e-300))) / len(loops)


def _radius(loops: Floats) -> Floats:
    return np.abs(loops[..., 0] if loops.shape[-1] == 1 else np.linalg.eigvals(loops)).max(axis=-1)
