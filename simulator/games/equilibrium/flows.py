"""What a solver returns: the loads, and what they cost."""

import dataclasses
import math

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.games.equilibrium.curves import Curves
from simulator.games.equilibrium.demand import Columns, Demand


@dataclasses.dataclass(frozen=True, eq=False)
class Flows:
    """An assignment of all the demand.

    Attributes
    ----------
    loads, costs, tolls
        For each resource. CostFunctions include the mean shock, and no toll.
    shares
        For each listed class, its split over its strategies; empty for a network's trips.
        Where strategies overlap, many splits give a Wardrop equilibrium's loads: this is one.
    demand, total_cost, revenue
        Sums over all users. Tolls are in `revenue` and not in `total_cost`.
    beckmann
        The sum over resources of the integral of cost plus toll, from 0 to the load.
    relative_gap
        The part of all payments that users would save on their cheapest strategies.
    caveats
        Sentences to show with the result, such as that it may not be unique.
    """

    loads: Floats
    costs: Floats
    tolls: Floats
    shares: tuple[Floats, ...] = dataclasses.field(repr=False)
    demand: float
    total_cost: float
    revenue: float
    beckmann: float
    relative_gap: float
    caveats: tuple[str, ...]

    @property
    def social_cost(self) -> float:
        """The mean cost of a user, tolls apart."""
        return self.total_cost / self.demand


def describe(
    curves: Curves, demand: Demand, columns: Columns, gap: float, caveats: list[str]
) -> Flows:
    """The figures of the flows in `columns`."""
    loads = columns.loads()
    for index in curves.tabled.nonzero()[0].tolist():
        resource, load = curves.resources[index], loads[index]
        if resource.cost.knots[0][0] > 0 or resource.cost.knots[-1][0] < load * (1 - 1e-9):
            cause = f"the table of '{resource.name}' does not span the loads from 0 to {load:g}"
            raise InputError(cause, "add the cost at the missing load")
    costs = curves.prices(loads) - curves.tolls
    return Flows(
        loads=loads,
        costs=costs,
        tolls=curves.tolls,
        shares=demand.shares(columns),
        demand=math.fsum(demand.demands),
        total_cost=math.fsum(loads * costs),
        revenue=math.fsum(loads * curves.tolls),
        beckmann=curves.beckmann(loads),
        relative_gap=gap,
        caveats=tuple(caveats),
    )


def uniqueness_caveats(curves: Curves, demand: Demand) -> list[str]:
    """A warning where a falling cost allows several equilibria."""
    name = curves.first_falling(demand.reach())
    caveat = f"The cost of '{name}' falls as its load grows, so there may be other equilibria."
    return [] if name is None else [caveat]
