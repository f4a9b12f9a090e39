"""Appendix B: multiplicative weights with discounted costs, played out weight by weight."""

import math

import numpy as np

from simulator.compiled.jit import Floats
from simulator.theory.sewa.parameters import MOST_STEPS, checked, checked_count
from simulator.theory.sewa.step import to_share


def discounted_weights_orbit(
    *,
    epsilon: float,
    sigma: float,
    alpha: float,
    beta: float,
    demand: float = 1.0,
    weights: tuple[float, float] = (1.0, 1.0),
    steps: int = 100,
) -> Floats:
    """The shares x₀..x_steps under wᵢ(n + 1) = wᵢ(0)^(ηⁿ⁺¹) · (1 - ε)^(Σₖ ηⁿ⁻ᵏ cᵢ(xₖ)).

    Here η = 1 - σ, c₁ = α·demand·x and c₂ = β·demand·(1 - x). The result is an orbit of
    `SEWAMap.from_learning_rate` with the same arguments. The paper prints wᵢ(0) without its power,
    which is the same rule only if σ = 0 or the first weights are equal.
    """
    eta, log_base = 1 - checked("sigma", sigma), math.log1p(-checked("epsilon", epsilon))
    slopes = checked("demand", demand) * np.array([checked("alpha", alpha), checked("beta", beta)])
    first_logs = np.log([checked("weights", weight) for weight in weights])
    discounted_costs = np.zeros(2)
    shares = np.empty(checked_count("steps", steps, 0, MOST_STEPS // 10) + 1)
    for step in range(len(shares)):
        log_weights = eta**step * first_logs + log_base * discounted_costs
        split = to_share(log_weights - log_weights[::-1])
        shares[step] = split[0]
        discounted_costs = eta * discounted_costs + slopes * split
    return shares
