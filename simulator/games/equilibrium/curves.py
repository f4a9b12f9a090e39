"""Each resource's generalised cost (cost, toll and mean shock) as a function of its load."""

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


class CostCurves:
    """The generalised costs of a game's resources, evaluated for all of them at once.

    `surcharges` is the part that no load changes: the toll plus the mean shock. A closed
    resource has a finite cost here, so callers must keep users off those marked in `closed`.
    """

    def __init__(self, resources: Sequence[Resource]) -> None:
        self.resources, self.functions = resources, pack_cost_functions(resources)
        packed = self.functions.resources
        self.tolls: Floats = packed["toll"].copy()
        self.surcharges: Floats = self.tolls + packed["shock"] * packed["shock_probability"]
        self.closed = np.array([resource.closed for resource in resources], bool)
        self.tabled = packed["stop_knot"] > packed["first_knot"]
        self.free_flow_costs = self.generalised_costs(np.zeros(len(resources)))

    def generalised_costs(self, loads: Floats) -> Floats:
        """What a user of each resource pays at these loads, with its toll and mean shock."""
        costs = self._evaluate(loads, 0) + self.surcharges
        if not (finite := np.abs(costs) < 1e200).all():
            index = int(finite.argmin())
            cause = f"the cost of '{self.resources[index].name}' overflows"
            raise InputError(f"{cause} at a load of {loads[index]:g}", "check its capacity")
        return costs

    def slopes(self, loads: Floats) -> Floats:
        """The derivatives, to the right of a knot. A power below 1 has an infinite one at 0."""
        return self._evaluate(loads, 1)

    def beckmann(self, loads: Floats) -> float:
        """Beckmann's objective: the sum of the costs' integrals from 0 to the loads."""
        return math.fsum((self._evaluate(loads, -1) + self.surcharges * loads).tolist())

    def gross_cost(self, loads: Floats, costs: Floats) -> float:
        """Σ load·|cost|, the scale of a relative gap. Negative costs cannot cancel it to 0."""
        return float(np.sum(loads * np.maximum(np.abs(costs), np.abs(self.free_flow_costs))))

    def first_falling(self, reach: Floats) -> str | None:
        """The name of an open resource whose cost falls somewhere below the load it can reach."""
        if not (self.tabled.any() or (self.functions.terms["coefficient"] < 0).any()):
            return None
        reachable = zip(self.resources, reach.tolist(), strict=True)
        for resource, highest_load in reachable:
            if not resource.closed and _falls(resource.cost, highest_load):
                return resource.name
        return None

    def _evaluate(self, loads: Floats, order: int) -> Floats:
        values = np.empty(len(loads))
        _evaluate(self.functions, loads, order, values)
        return values


@kernel
def _evaluate(functions: CostFunctions, loads: Floats, order: int, values: Floats) -> None:
    for index in range(len(loads)):
        if order < 0:
            values[index] = cost_integral(functions, index, loads[index])
        elif order == 0:
            values[index] = cost_at(functions, index, loads[index])
        else:
            values[index] = cost_derivative(functions, index, loads[index], order)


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
