"""The system optimum, as the equilibrium of users who pay marginal social costs."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.games.equilibrium.curves import CostCurves
from simulator.games.equilibrium.demand import Assignment, Demand, DemandClass, as_demand
from simulator.games.equilibrium.flows import Flows, summarise_flows
from simulator.games.equilibrium.wardrop import GAP, equilibrate, gap_caveats
from simulator.games.game import Cost, Resource, Term

_RAMP = 1e-2  # of the shorter piece beside a knot
_RAMP_MOVES = 200


class SystemOptimum(NamedTuple):
    """The flows of least total cost, and the tolls that make them an equilibrium.

    Attributes
    ----------
    flows
        The optimal `Flows`, with the marginal tolls in force. So their `revenue` is from those
        tolls, and their `relative_gap` is the distance from the exact optimum.
    marginal_tolls
        For each resource, load·cost′(load). These take the place of the resources' own tolls.

    Examples
    --------
    Pigou's two roads, of which one costs its load and the other always 1:

    >>> from simulator.games import equilibrium as solve
    >>> from simulator.games.game import Cost, Resource
    >>> roads = [Resource("short", Cost.polynomial(0, 1)), Resource("long", Cost.polynomial(1))]
    >>> users = [solve.DemandClass(demand=1.0, strategies=[(0,), (1,)])]
    >>> solve.system_optimum(roads, users).marginal_tolls.round(6)
    array([0.5, 0. ])
    """

    flows: Flows
    marginal_tolls: Floats


def system_optimum(
    resources: Sequence[Resource], demand: Demand | Sequence[DemandClass], gap: float = GAP
) -> SystemOptimum:
    """Find the flows that minimise Σ load·cost, and Pigou's tolls load·cost′(load).

    At a table's knot the toll lies between those of its two sides. Where some load·cost is not
    convex, the optimum may be only local, and a caveat says so.

    Parameters
    ----------
    resources
        The game's resources. For a network these are its links, `network.resources`.
    demand
        A list of `DemandClass`, whose users choose among listed strategies, or a network's
        `Trips`, whose users may take any path.
    gap
        The relative gap, in marginal costs, at which to stop.

    Returns
    -------
    SystemOptimum
        The flows and the tolls.

    Examples
    --------
    Pigou's two roads, of which one costs its load and the other always 1:

    >>> from simulator.games import equilibrium as solve
    >>> from simulator.games.game import Cost, Resource
    >>> roads = [Resource("short", Cost.polynomial(0, 1)), Resource("long", Cost.polynomial(1))]
    >>> users = [solve.DemandClass(demand=1.0, strategies=[(0,), (1,)])]
    >>> solve.system_optimum(roads, users).flows.loads.round(6)
    array([0.5, 0.5])
    """
    curves = CostCurves(resources)
    users = as_demand(curves, demand)
    marginal, assignment, reached = _minimise(resources, users, gap, None)
    caveats = []
    if (name := marginal.first_falling(users.reach())) is not None:
        caveats.append(
            f"The total cost of '{name}' is not convex, so this optimum may be only a local one, "
            "and the price of anarchy is a lower bound."
        )
        selfish = equilibrate(curves, users, gap)[0]
        found = [(marginal, assignment, reached), _minimise(resources, users, gap, selfish)]
        marginal, assignment, reached = min(found, key=lambda each: _total(curves, each[1].loads()))
    loads = assignment.loads()
    marginal_costs = marginal.generalised_costs(loads) - marginal.surcharges
    tolls = marginal_costs - (curves.generalised_costs(loads) - curves.surcharges)
    tolled = [dataclasses.replace(r, toll=t) for r, t in zip(resources, tolls, strict=True)]
    caveats += gap_caveats(reached, gap)
    flows = summarise_flows(CostCurves(tolled), users, assignment, reached, caveats)
    return SystemOptimum(flows, tolls)


def price_of_anarchy(equilibrium: Flows, optimum: SystemOptimum) -> float | None:
    """Divide an equilibrium's total cost by the optimum's. Tolls count in neither.

    Parameters
    ----------
    equilibrium
        The flows from `wardrop_equilibrium` or `logit_equilibrium`.
    optimum
        The result of `system_optimum` for the same game.

    Returns
    -------
    float or None
        The ratio, or None unless the optimum's total cost is above 0.

    Examples
    --------
    Pigou's two roads, of which one costs its load and the other always 1:

    >>> from simulator.games import equilibrium as solve
    >>> from simulator.games.game import Cost, Resource
    >>> roads = [Resource("short", Cost.polynomial(0, 1)), Resource("long", Cost.polynomial(1))]
    >>> users = [solve.DemandClass(demand=1.0, strategies=[(0,), (1,)])]
    >>> selfish = solve.wardrop_equilibrium(roads, users)
    >>> round(solve.price_of_anarchy(selfish, solve.system_optimum(roads, users)), 4)
    1.3333
    """
    least = optimum.flows.total_cost
    return equilibrium.total_cost / least if least > 0 else None


def _total(curves: CostCurves, loads: Floats) -> float:
    return float(np.sum(loads * (curves.generalised_costs(loads) - curves.tolls)))


def _minimise(
    resources: Sequence[Resource], demand: Demand, gap: float, assignment: Assignment | None
) -> tuple[CostCurves, Assignment, float]:
    """Solve the game of marginal costs. Returns its curves, its equilibrium and the gap reached."""
    tables = {index: _Ramps(r.cost) for index, r in enumerate(resources) if r.cost.knots}
    marginal = [
        dataclasses.replace(r, toll=0.0, cost=Cost(_marginal_terms(r.cost))) for r in resources
    ]
    for _ in range(_RAMP_MOVES):
        for index, ramps in tables.items():
            cost = Cost(marginal[index].cost.terms, ramps.knots())
            marginal[index] = dataclasses.replace(marginal[index], cost=cost)
        curves = CostCurves(marginal)
        assignment, reached = equilibrate(curves, demand, gap, assignment)
        loads = assignment.loads()
        error = sum(ramps.move(loads[index]) * loads[index] for index, ramps in tables.items())
        error /= curves.gross_cost(loads, curves.generalised_costs(loads)) or 1.0
        if error <= gap:
            break
    assert assignment is not None
    return curves, assignment, max(reached, error)


def _marginal_terms(cost: Cost) -> tuple[Term, ...]:
    return tuple(Term(c * (1 + power), capacity, power) for c, capacity, power in cost.terms)


class _Ramps:
    """A table's marginal cost, with each jump at a knot spread over a short ramp.

    An optimum often rests on a knot. Sliding the ramp until the knot has the marginal cost that
    the last solution found is the method of multipliers, so the width leaves no error.
    """

    def __init__(self, cost: Cost) -> None:
        self._loads, self._costs = np.transpose(cost.knots)
        pieces = np.diff(self._loads)
        # On each piece, marginal cost is twice the cost plus a constant.
        self._constants = self._loads[:-1] * np.diff(self._costs) / pieces - self._costs[:-1]
        self._widths = _RAMP * np.minimum(pieces[:-1], pieces[1:])
        self._before = np.full(len(self._widths), 0.5)  # the part of a ramp before its knot

    def knots(self) -> tuple[tuple[float, float], ...]:
        starts = self._loads[1:-1] - self._before * self._widths
        stops = self._loads[1:-1] + (1 - self._before) * self._widths
        ends = np.r_[self._loads[0], np.column_stack([starts, stops]).ravel(), self._loads[-1]]
        loads = np.union1d(ends, self._loads)
        values = 2 * np.interp(loads, self._loads, self._costs)
        values += np.interp(loads, ends, np.repeat(self._constants, 2))
        return tuple(zip(loads.tolist(), values.tolist(), strict=True))

    def move(self, load: float) -> float:
        """Slide the ramps, and return the change in marginal cost at the knots beside the load."""
        old = self._before
        self._before = np.clip(old + (load - self._loads[1:-1]) / self._widths, 0, 1)
        inside = np.abs(load - self._loads[1:-1]) <= self._widths
        return float(np.sum(np.abs((self._before - old) * np.diff(self._constants))[inside]))
