"""Wardrop's equilibrium: every strategy in use is among its class's cheapest."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from simulator.errors import EwasimError, InputError
from simulator.games.equilibrium.curves import CostCurves
from simulator.games.equilibrium.demand import Assignment, Demand, DemandClass, as_demand
from simulator.games.equilibrium.flows import Flows, summarise_flows, uniqueness_caveats
from simulator.games.equilibrium.shifts import shift_flows
from simulator.games.game import Resource

GAP = 1e-12
_UNREMARKABLE_GAP, _USABLE_GAP = 1e-9, 1e-6
_PATIENCE = 50  # rounds in which the gap must fall by a tenth


def wardrop_equilibrium(
    resources: Sequence[Resource], demand: Demand | Sequence[DemandClass], gap: float = GAP
) -> Flows:
    """Find the flows at which nobody gains by switching (Wardrop, 1952).

    They minimise Beckmann's objective, Σ ∫ (cost + toll + mean shock) d load.

    Parameters
    ----------
    resources
        The game's resources. For a network these are its links, `network.resources`.
    demand
        A list of `DemandClass`, whose users choose among listed strategies, or a network's
        `Trips`, whose users may take any path.
    gap
        The relative gap at which to stop.

    Returns
    -------
    Flows
        The equilibrium's loads and costs.

    Examples
    --------
    Pigou's two roads, of which one costs its load and the other always 1:

    >>> from simulator.games import equilibrium as solve
    >>> from simulator.games.game import Cost, Resource
    >>> roads = [Resource("short", Cost.polynomial(0, 1)), Resource("long", Cost.polynomial(1))]
    >>> users = [solve.DemandClass(demand=1.0, strategies=[(0,), (1,)])]
    >>> solve.wardrop_equilibrium(roads, users).loads
    array([1., 0.])
    """
    curves = CostCurves(resources)
    users = as_demand(curves, demand)
    assignment, reached = equilibrate(curves, users, gap)
    caveats = uniqueness_caveats(curves, users) + gap_caveats(reached, gap)
    return summarise_flows(curves, users, assignment, reached, caveats)


def relative_gap(
    resources: Sequence[Resource], demand: Demand | Sequence[DemandClass], loads: ArrayLike
) -> float:
    """Measure how far some loads are from a Wardrop equilibrium.

    The gap is 1 − Σ demand·(cheapest strategy's cost) / Σ load·cost, in generalised costs. With a
    network's `Trips`, the cheapest paths are those of the full network.

    Parameters
    ----------
    resources
        The game's resources. For a network these are its links, `network.resources`.
    demand
        A list of `DemandClass`, whose users choose among listed strategies, or a network's
        `Trips`, whose users may take any path.
    loads
        The load on each resource. Together they must carry all the demand.

    Returns
    -------
    float
        The part of all payments that users would save by switching: 0 at an equilibrium.

    Examples
    --------
    Pigou's two roads, of which one costs its load and the other always 1:

    >>> from simulator.games import equilibrium as solve
    >>> from simulator.games.game import Cost, Resource
    >>> roads = [Resource("short", Cost.polynomial(0, 1)), Resource("long", Cost.polynomial(1))]
    >>> users = [solve.DemandClass(demand=1.0, strategies=[(0,), (1,)])]
    >>> round(solve.relative_gap(roads, users, [0.5, 0.5]), 4)
    0.3333
    """
    curves, loads = CostCurves(resources), np.array(loads, np.float64)
    if loads.shape != curves.surcharges.shape or not np.all(loads >= 0):
        raise InputError("each resource needs one load of 0 or more", "give them in its order")
    costs = curves.generalised_costs(loads)
    cheapest = as_demand(curves, demand).all_or_nothing(curves, costs).loads()
    return math.fsum((loads - cheapest) * costs) / (curves.gross_cost(loads, costs) or 1.0)


def equilibrate(
    curves: CostCurves, demand: Demand, gap: float, start: Assignment | None = None
) -> tuple[Assignment, float]:
    """Alternate between adding cheapest strategies and shifting flow. Returns the gap reached."""
    if not gap >= 0:
        raise InputError(f"a relative gap cannot be {gap}", "ask for one such as 1e-10")
    assignment = start or demand.all_or_nothing(curves, curves.free_flow_costs)
    assignment = assignment._replace(flows=assignment.flows.copy())
    record, idle = math.inf, 0
    while True:
        loads = assignment.loads()
        costs = curves.generalised_costs(loads)
        assignment = demand.extend(curves, costs, assignment)
        paid, gross_cost = assignment.uses @ costs, curves.gross_cost(loads, costs) or 1.0
        excess = float(
            np.sum(assignment.flows * (paid - assignment.least(paid)[assignment.class_of]))
        )
        reached = excess / gross_cost
        record, idle = (reached, 0) if reached < 0.9 * record else (record, idle + 1)
        if reached <= gap or idle > _PATIENCE:
            break
        shift_flows(curves, assignment, max(0.03 * excess, 0.3 * gap * gross_cost))
    if reached > max(gap, _USABLE_GAP):
        raise EwasimError(f"no equilibrium was found: the relative gap stays at {reached:.2g}")
    return assignment, reached


def gap_caveats(reached: float, wanted: float) -> list[str]:
    """A warning where the solver stalled short of the gap asked for."""
    caveat = f"The relative gap stopped falling at {reached:.2g}, short of {wanted:.2g}."
    return [caveat] if reached > max(wanted, _UNREMARKABLE_GAP) else []
