"""Costs, perturbed costs, social cost and regret along an orbit."""

from dataclasses import dataclass

import numpy as np

from simulator.compiled.jit import Floats
from simulator.theory.sewa.equilibrium import fixed_point
from simulator.theory.sewa.step import to_share


@dataclass(frozen=True)
class TimeAverages:
    """Means over an orbit. Costs are for one agent.

    Attributes
    ----------
    share
        Of route 1.
    cost_1, cost_2, perturbed_cost_1, perturbed_cost_2
        Equations 1 and 23. The two perturbed costs agree in the long run (Proposition IV.14).
    social_cost
        The mean cost paid, x·c₁ + (1 - x)·c₂.
    regret
        `social_cost` less the mean cost of the route that was cheaper in hindsight.
    equilibrium_social_cost, optimal_social_cost
        The social cost at the fixed point, and at x = b, both Nash equilibrium and optimum.
    """

    share: float
    cost_1: float
    cost_2: float
    perturbed_cost_1: float
    perturbed_cost_2: float
    social_cost: float
    regret: float
    equilibrium_social_cost: float
    optimal_social_cost: float

    @property
    def inefficiency(self) -> float:
        """The social cost as a multiple of the optimum."""
        return self.social_cost / self.optimal_social_cost


def costs(u: Floats, a: float, b: float, sigma: float, demand: float) -> dict[str, Floats]:
    """The share and each cost at the log-odds u, with λ = a/demand."""
    first, second = to_share(u), to_share(-u)
    cost_1, cost_2 = demand * (1 - b) * first, demand * b * second
    temperature = sigma * demand / a
    return {
        "share": first,
        "cost_1": cost_1,
        "cost_2": cost_2,
        "perturbed_cost_1": cost_1 - temperature * np.logaddexp(0, -u),
        "perturbed_cost_2": cost_2 - temperature * np.logaddexp(0, u),
        "social_cost": first * cost_1 + second * cost_2,
    }


def time_averages(u: Floats, a: float, b: float, sigma: float, demand: float) -> TimeAverages:
    """The means of `costs` over the orbit u, with regret and the two benchmarks."""
    means = {name: float(each.mean()) for name, each in costs(u, a, b, sigma, demand).items()}
    at_rest = costs(np.array(fixed_point(a, b, sigma)[1]), a, b, sigma, demand)
    return TimeAverages(
        **means,
        regret=means["social_cost"] - min(means["cost_1"], means["cost_2"]),
        equilibrium_social_cost=float(at_rest["social_cost"]),
        optimal_social_cost=demand * b * (1 - b),
    )
