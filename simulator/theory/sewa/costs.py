"""Costs, perturbed costs, social cost and regret along an orbit."""

from dataclasses import dataclass

import numpy as np

from simulator.compiled.jit import Floats
from simulator.theory.sewa.equilibrium import fixed_point
from simulator.theory.sewa.step import to_share


@dataclass(frozen=True)
class TimeAverages:
    """One agent's mean costs over an orbit. `SEWAMap.time_averages` works them out.

    Attributes
    ----------
    share
        The mean share on route 1.
    cost_1, cost_2
        Each route's mean cost (equation 1).
    perturbed_cost_1, perturbed_cost_2
        The same with (σ/λ)·ln(the route's share) added (equation 23). These two agree in the long
        run (Proposition IV.14).
    social_cost
        The mean cost paid, x·c₁ + (1 − x)·c₂.
    regret
        `social_cost` less the mean cost of the route that was cheaper in hindsight.
    equilibrium_social_cost
        The social cost at the fixed point.
    optimal_social_cost
        The social cost at x = b, which is both the Nash equilibrium and the optimum.

    Examples
    --------
    >>> from simulator import SEWAMap
    >>> sewa = SEWAMap(a=10, b=0.4, sigma=0.25)
    >>> means = sewa.time_averages(sewa.attractor_from(0.2).log_odds)
    >>> round(means.social_cost, 3), round(means.optimal_social_cost, 3)
    (0.375, 0.24)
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
