"""Wardrop's equilibrium: every strategy in use is among its class's cheapest."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from simulator.errors import EwasimError, InputError
from simulator.games.equilibrium.curves import Curves
from simulator.games.equilibrium.demand import Columns, Demand, DemandClass, as_demand
from simulator.games.equilibrium.flows import Flows, describe, uniqueness_caveats
from simulator.games.equilibrium.shifts import settle
from simulator.games.game import Resource

GAP = 1e-12
_UNREMARKABLE_GAP, _USABLE_GAP = 1e-9, 1e-6
_PATIENCE = 50  # rounds in which the gap must fall by a tenth


def wardrop_equilibrium(
    resources: Sequence[Resource], demand: Demand | Sequence[DemandClass], gap: float = GAP
) -> Flows:
    """The flows at which nobody gains by switching (Wardrop, 1952).

    They minimise Beckmann's objective, Σ ∫ (cost + toll + mean shock) d load.

    Parameters
    ----------
    resources
        The resources, or a network's links in the network's order.
    demand
        Classes that list their strategies, or a network's `Trips`, which may take any path.
    gap
        The relative gap at which to stop.
    """
    curves = Curves(resources)
    users = as_demand(curves, demand)
    columns, reached = equilibrate(curves, users, gap)
    caveats = uniqueness_caveats(curves, users) + gap_caveats(reached, gap)
    return describe(curves, users, columns, reached, caveats)


def relative_gap(
    resources: Sequence[Resource], demand: Demand | Sequence[DemandClass], loads: ArrayLike
) -> float:
    """1 − Σ demand·(cheapest price) / Σ load·price, for loads that carry all the demand.

    With a network's `Trips` the cheapest paths are those of the full network.
    """
    curves, loads = Curves(resources), np.array(loads, np.float64)
    if loads.shape != curves.extras.shape or not np.all(loads >= 0):
        raise InputError("each resource needs one load of 0 or more", "give them in its order")
    prices = curves.prices(loads)
    cheapest = as_demand(curves, demand).all_or_nothing(curves, prices).loads()
    return math.fsum((loads - cheapest) * prices) / (curves.turnover(loads, prices) or 1.0)


def equilibrate(
    curves: Curves, demand: Demand, gap: float, start: Columns | None = None
) -> tuple[Columns, float]:
    """Alternate between adding cheapest strategies and shifting flow. Returns the gap reached."""
    if not gap >= 0:
        raise InputError(f"a relative gap cannot be {gap}", "ask for one such as 1e-10")
    columns = start or demand.all_or_nothing(curves, curves.empty_prices)
    columns = columns._replace(flows=columns.flows.copy())
    record, idle = math.inf, 0
    while True:
        loads = columns.loads()
        prices = curves.prices(loads)
        columns = demand.extend(curves, prices, columns)
        paid, turnover = columns.uses @ prices, curves.turnover(loads, prices) or 1.0
        excess = float(np.sum(columns.flows * (paid - columns.least(paid)[columns.owners])))
        reached = excess / turnover
        record, idle = (reached, 0) if reached < 0.9 * record else (record, idle + 1)
        if reached <= gap or idle > _PATIENCE:
            break
        settle(curves, columns, max(0.03 * excess, 0.3 * gap * turnover))
    if reached > max(gap, _USABLE_GAP):
        raise EwasimError(f"no equilibrium was found: the relative gap stays at {reached:.2g}")
    return columns, reached


def gap_caveats(reached: float, wanted: float) -> list[str]:
    """A warning where the solver stalled short of the gap asked for."""
    caveat = f"The relative gap stopped falling at {reached:.2g}, short of {wanted:.2g}."
    return [caveat] if reached > max(wanted, _UNREMARKABLE_GAP) else []
