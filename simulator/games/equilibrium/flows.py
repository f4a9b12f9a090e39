"""What a solver returns: the loads, and what they cost."""

import dataclasses
import math

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.games.equilibrium.curves import CostCurves
from simulator.games.equilibrium.demand import Assignment, Demand


@dataclasses.dataclass(frozen=True, eq=False)
class Flows:
    """The loads that a solver found, and what they cost.

    Attributes
    ----------
    loads
        The load on each resource.
    costs
        Each resource's cost at that load, with its mean shock and without its toll.
    tolls
        Each resource's toll.
    shares
        For each `DemandClass`, its split over its strategies. It is empty for a network's trips.
        Where strategies overlap, many splits give the same loads, and this is one of them.
    demand
        The total demand.
    total_cost
        Σ load·cost, without tolls.
    revenue
        Σ load·toll.
    beckmann
        The sum over resources of the integral of the generalised cost, from 0 to the load.
    relative_gap
        The part of all payments that users would save on their cheapest strategies.
    caveats
        Sentences to show with the result, such as that it may not be unique.

    Examples
    --------
    Pigou's two roads, of which one costs its load and the other always 1:

    >>> from simulator.games import equilibrium as solve
    >>> from simulator.games.game import Cost, Resource
    >>> roads = [Resource("short", Cost.polynomial(0, 1)), Resource("long", Cost.polynomial(1))]
    >>> users = [solve.DemandClass(demand=1.0, strategies=[(0,), (1,)])]
    >>> flows = solve.wardrop_equilibrium(roads, users)
    >>> flows.costs, flows.social_cost, flows.beckmann
    (array([1., 1.]), 1.0, 0.5)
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


def summarise_flows(
    curves: CostCurves, demand: Demand, assignment: Assignment, gap: float, caveats: list[str]
) -> Flows:
    """An assignment's loads, costs and totals. It is refused if a load is beyond a cost's table."""
    loads = assignment.loads()
    for index in curves.tabled.nonzero()[0].tolist():
        resource, load = curves.resources[index], loads[index]
        if resource.cost.knots[0][0] > 0 or resource.cost.knots[-1][0] < load * (1 - 1e-9):
            cause = f"the table of '{resource.name}' does not span the loads from 0 to {load:g}"
            raise InputError(cause, "add the cost at the missing load")
    costs = curves.generalised_costs(loads) - curves.tolls
    return Flows(
        loads=loads,
        costs=costs,
        tolls=curves.tolls,
        shares=demand.shares(assignment),
        demand=math.fsum(demand.demands),
        total_cost=math.fsum(loads * costs),
        revenue=math.fsum(loads * curves.tolls),
        beckmann=curves.beckmann(loads),
        relative_gap=gap,
        caveats=tuple(caveats),
    )


def uniqueness_caveats(curves: CostCurves, demand: Demand) -> list[str]:
    """A warning where a falling cost allows several equilibria."""
    name = curves.first_falling(demand.reach())
    caveat = f"The cost of '{name}' falls as its load grows, so there may be other equilibria."
    return [] if name is None else [caveat]
