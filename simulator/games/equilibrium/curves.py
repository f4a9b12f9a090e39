"""The price of every resource as a function of its load: cost, toll and mean shock."""

import math
from collections.abc import Sequence

import numpy as np

from simulator.compiled.jit import Floats, kernel
from simulator.errors import InputError
from simulator.games.cost_functions import (
    CostFunctions,
    cost_at,
    cost_derivative,
    cost_integral,
    pack_cost_functions,
)
from simulator.games.game import Cost, Resource, Term

_ROUNDING = 1e-12


class Curves:
    """Resources packed to be evaluated together. A closed one has a finite price here."""

    def __init__(self, resources: Sequence[Resource]) -> None:
        self.resources, self.costs = resources, pack_cost_functions(resources)
        packed = self.costs.resources
        self.tolls: Floats = packed["toll"].copy()
        self.extras: Floats = self.tolls + packed["shock"] * packed["shock_probability"]
        self.closed = np.array([resource.closed for resource in resources], bool)
        self.tabled = packed["stop_knot"] > packed["first_knot"]
        self.empty_prices = self.prices(np.zeros(len(resources)))

    def prices(self, loads: Floats) -> Floats:
        """What a user of each resource pays."""
        prices = self._evaluate(loads, 0) + self.extras
        if not (finite := np.abs(prices) < 1e200).all():
            index = int(finite.argmin())
            cause = f"the cost of '{self.resources[index].name}' overflows"
            raise InputError(f"{cause} at a load of {loads[index]:g}", "check its capacity")
        return prices

    def slopes(self, loads: Floats) -> Floats:
        """The derivatives, to the right of a knot. A power below 1 has an infinite one at 0."""
        return self._evaluate(loads, 1)

    def beckmann(self, loads: Floats) -> float:
        """The sum of the integrals of the prices from 0 to the loads."""
        return math.fsum((self._evaluate(loads, -1) + self.extras * loads).tolist())

    def turnover(self, loads: Floats, prices: Floats) -> float:
        """Σ load·price, kept from cancelling to 0 where prices can be negative."""
        return float(np.sum(loads * np.maximum(np.abs(prices), np.abs(self.empty_prices))))

    def first_falling(self, reach: Floats) -> str | None:
        """The name of an open resource whose cost falls somewhere below the load it can reach."""
        if not (self.tabled.any() or (self.costs.terms["coefficient"] < 0).any()):
            return None
        limits = zip(self.resources, reach.tolist(), strict=True)
        return next((r.name for r, top in limits if not r.closed and _falls(r.cost, top)), None)

    def _evaluate(self, loads: Floats, order: int) -> Floats:
        values = np.empty(len(loads))
        _evaluate(self.costs, loads, order, values)
        return values


@kernel
def _evaluate(costs: CostFunctions, loads: Floats, order: int, values: Floats) -> None:
    for index in range(len(loads)):
        if order < 0:
            values[index] = cost_integral(costs, index, loads[index])
        elif order == 0:
            values[index] = cost_at(costs, index, loads[index])
        else:
            values[index] = cost_derivative(costs, index, loads[index], order)


def _falls(cost: Cost, reach: float) -> bool:
    if any(coefficient < 0 < power for coefficient, _, power in cost.terms):
        descent = Cost(tuple(Term(-c * p / k, k, p - 1) for c, k, p in cost.terms if p))
        size = sum(abs(c) * (reach / k) ** p for c, k, p in descent.terms)
        if descent.highest(reach) > _ROUNDING * size:
            return True
    return any(
        after < before - _ROUNDING * abs(before) and start < reach and stop > 0
        for (start, before), (stop, after) in zip(cost.knots, cost.knots[1:], strict=False)
    )
