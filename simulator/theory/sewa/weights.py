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
    """Play multiplicative weights with discounted costs on two routes (Appendix B).

    With η = 1 − σ, route i has the weight wᵢ(n + 1) = wᵢ(0)^(ηⁿ⁺¹) · (1 − ε)^(Σₖ ηⁿ⁻ᵏ cᵢ(xₖ)).
    The result is an orbit of `SEWAMap.from_learning_rate` with the same arguments. The paper prints
    wᵢ(0) without its power, which is the same rule only if σ = 0 or the first weights are equal.

    Parameters
    ----------
    epsilon
        The learning rate ε = 1 − exp(−λ), strictly between 0 and 1.
    sigma
        The memory loss σ, from 0 (none) to 1 (only the last step counts).
    alpha, beta
        The slopes of the two routes' costs, α·load and β·load.
    demand
        The total load.
    weights
        The two routes' weights at step 0.
    steps
        The number of steps to take.

    Returns
    -------
    numpy.ndarray
        The share on route 1 at steps 0 to `steps`.

    Examples
    --------
    >>> from simulator.theory.sewa import SEWAMap, discounted_weights_orbit
    >>> game = {"epsilon": 0.9, "sigma": 0.25, "alpha": 3, "beta": 2}
    >>> discounted_weights_orbit(**game, steps=2).round(3)
    array([0.5  , 0.24 , 0.726])
    >>> SEWAMap.from_learning_rate(**game).orbit(0.5, steps=2).round(3)
    array([0.5  , 0.24 , 0.726])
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
