"""When agents that learn alike specialise.

A small difference d between two agents' λQ follows

    d′ = η·d + λ/E·[(1 - δ)·diag(π) + w·H]·J·d,

where J = diag(p) - ppᵀ, and H_jk sums the slopes of the resources that j and k share. The first
term is self-reinforcement, which no N removes. The second, exact for δ = 1, is the agent's own
weight w: under counterfactual costs, the strategy that it is on looks cheaper to it than to others.
For sEWA agents on two routes the factor is η + a·x(1 - x)/N. Agents sort where the mean logarithm
of the factor along the orbit is positive.
"""

import math

import numpy as np

from simulator.compiled.jit import Floats
from simulator.theory.node_limit import NodeLimit
from simulator.theory.orbit import Orbit, incidence

_NOTICEABLE = 0.01  # of a cohort's agents


def sorting_threshold(limit: NodeLimit, orbit: Orbit, cohort: int) -> float:
    """The number of agents below which this cohort's agents specialise, at the same demand.

    It is infinite where they do so at any N, and 0 where they never do. Unless it is infinite, it
    is NaN for δ < 1, for agents that differ, and where crowding attracts.
    """
    members, (agents, _) = limit.setup.cohorts[cohort], limit.sample(cohort)
    if not limit.stretch.behaviours[cohort].is_ewa:
        return math.nan
    if members.size == 1 or sum(map(limit.stretch.game.is_open, members.strategies)) == 1:
        return 0.0
    alone, own_weight = _factors(limit, orbit, cohort)
    if agents[_growth(alone) > 1e-12].sum() > _NOTICEABLE * members.size:
        return math.inf
    if limit.stretch.behaviours[cohort].learns_from_own_choice:
        return math.nan
    if not members.counterfactual or not (strongest := float(_radius(own_weight).max())):
        return 0.0
    if len(agents) > 1 or (orbit.slopes < 0).any():
        return math.nan
    if not (slack := 1 - limit.sample(cohort)[1]["eta"]):
        return math.inf
    if len(alone) == 1:
        return strongest / slack
    from scipy.optimize import brentq

    def growth(log_agents: float) -> float:
        return _growth(alone + own_weight / math.exp(log_agents))[0]

    most = math.log(1e6 * strongest / slack)
    return math.exp(brentq(growth, 0, most, xtol=1e-9)) if growth(0) > 0 > growth(most) else 0.0


def expected_specialisation(limit: NodeLimit, orbit: Orbit, cohort: int) -> float:
    """For δ = 1, a bound on the specialisation at the end of the stretch, while that is small."""
    members = limit.setup.cohorts[cohort]
    if not members.counterfactual or members.size == 1 or len(members.strategies) == 1:
        return 0.0
    agents, parameters = limit.sample(cohort)
    loops = _radius(_factors(limit, orbit, cohort)[1]) / limit.setup.agents
    growth = (
        np.minimum(2 * np.log(np.maximum(parameters["eta"] + loops, 1e-9)).mean(axis=0), 1) - 1e-300
    )
    lasting = np.expm1(np.minimum(limit.stretch.stop_step * growth, 100)) / np.expm1(growth)
    reached = np.minimum(loops.max(axis=0) ** 2 * lasting / limit.setup.batch, 1)
    return float(reached @ agents / agents.sum())


def amplification(limit: NodeLimit, orbit: Orbit, cohort: int) -> float:
    """How far self-reinforcement builds up the variance of d along an orbit, for its worst node.

    It is 1 if no step's noise outlasts the next. Agents stay alike only if B is far larger.
    """
    if not limit.stretch.behaviours[cohort].is_ewa:
        return float(len(orbit.shares))  # as if it forgot nothing, and reinforced nothing
    factors = _factors(limit, orbit, cohort)[0]
    variance, identity, largest = np.zeros(factors.shape[1:]), np.eye(factors.shape[-1]), 1.0
    for factor in factors:
        variance = factor @ variance @ factor.swapaxes(1, 2) + identity
        if (largest := max(largest, variance.max(initial=0))) > 1e100:
            break
    return largest


def _factors(limit: NodeLimit, orbit: Orbit, cohort: int) -> tuple[Floats, Floats]:
    """The factor at N = ∞ and its term in 1/N, by step and node.

    They act on each open strategy's d less the last one's.
    """
    game, members = limit.stretch.game, limit.setup.cohorts[cohort]
    kept = [index for index, name in enumerate(members.strategies) if game.is_open(name)]
    uses = incidence(game, [members.strategies[index] for index in kept])
    _, ewa = limit.sample(cohort)
    eta, delta, gain = (
        np.reshape(v, (-1, 1, 1)) for v in (ewa["eta"], ewa["delta"], limit.settled_gains(cohort))
    )
    across = orbit.probabilities[cohort][:, :, None, kept]
    down, identity = across.swapaxes(2, 3), np.eye(len(kept))
    logit = gain * down * (identity - across)
    payoffs = game.endowment - (orbit.costs @ uses.T)[:, None, :, None]
    shared = ((uses * orbit.slopes[:, None, :]) @ uses.T)[:, None]
    both = np.array([eta * identity + (1 - delta) * payoffs * logit, game.demand * shared @ logit])
    alone, own_weight = both[..., :-1, :-1] - both[..., -1:, :-1]
    return alone, own_weight


def _growth(factors: Floats) -> Floats:
    """For each node, the mean logarithm of the growth of d a step, from the product of factors."""
    if factors.shape[-1] == 1:
        return np.log(np.maximum(np.abs(factors[..., 0, 0]), 1e-300)).mean(axis=0)
    steps, logs = len(factors), 0.0
    while len(factors) > 1:
        factors = np.concatenate([factors[1::2] @ factors[:-1:2], factors[len(factors) // 2 * 2 :]])
        scales = np.maximum(np.abs(factors).max(axis=(2, 3), keepdims=True), 1e-300)
        factors, logs = factors / scales, logs + np.log(scales).sum(axis=(0, 2, 3))
    return (logs + np.log(np.maximum(_radius(factors[0]), 1e-300))) / steps


def _radius(matrices: Floats) -> Floats:
    values = matrices[..., 0] if matrices.shape[-1] == 1 else np.linalg.eigvals(matrices)
    return np.abs(values).max(axis=-1, initial=0)
