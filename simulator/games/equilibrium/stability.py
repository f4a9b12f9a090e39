"""The intensity of choice at which learning stops settling on its equilibrium."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.games.equilibrium.curves import CostCurves
from simulator.games.equilibrium.demand import DemandClass
from simulator.games.equilibrium.logit import LogitBranch, for_each_class
from simulator.games.game import Resource

_HORIZON = 1e6  # λ times the mean cost
_SHORTEST_STRIDE, _LONGEST_STRIDE = 1.1, 4.0
_ON_A_KNOT = 1e-7


def critical_intensity(
    resources: Sequence[Resource],
    classes: Sequence[DemandClass],
    eta: ArrayLike,
    multiplier: ArrayLike = 1.0,
) -> float:
    """Find the least intensity of choice λ at which sEWA learning leaves its fixed point.

    The map is x′ ∝ x^η·exp(−λ·multiplier·c(x)), with c the generalised cost. Its eigenvalues are
    real and at most 1. The lowest passes −1 where √D·M·√D has the largest eigenvalue 1. D holds the
    costs' slopes, and M sums, over classes, demand·λ·multiplier/(1 + η) times the covariance of the
    resources that a user takes.

    The fixed point is the logit equilibrium with θ = λ·multiplier/(1 − η), so it moves with λ.
    For classes with η = 1 it is the one approached as η rises to 1: the Wardrop equilibrium of
    greatest entropy, with each class's entropy weighted by 1/multiplier. Learners reach that one
    from equal attractions.

    Parameters
    ----------
    resources
        The game's resources. For a network these are its links, `network.resources`.
    classes
        A list of `DemandClass`. For a network, `PathSets.classes` makes one.
    eta
        The memory η, from 0 to 1, for all classes or for each.
    multiplier
        Each class's intensity as a multiple of λ. A class with 0 splits evenly.

    Returns
    -------
    float
        λ, or infinity if the fixed point is stable up to a million divided by the mean cost.

    Raises
    ------
    InputError
        If a cost falls as its load grows, since there may then be several fixed points.

    Examples
    --------
    Two equal routes, each of which costs its load:

    >>> from simulator.games.equilibrium import DemandClass, critical_intensity
    >>> from simulator.games.game import Cost, Resource
    >>> roads = [Resource(name, Cost.polynomial(0, 1)) for name in ("east", "west")]
    >>> round(critical_intensity(roads, [DemandClass(1.0, [(0,), (1,)])], eta=0.5), 6)
    3.0
    """
    from scipy.optimize import brentq

    eta = for_each_class(eta, len(classes), "eta", 1)
    multiplier = for_each_class(multiplier, len(classes), "multiplier", 1e300)
    branch = LogitBranch(resources, classes)
    if (name := branch.curves.first_falling(branch.demand.reach())) is not None:
        cause = f"the cost of '{name}' falls as its load grows, so no one λ marks instability"
        raise InputError(cause, "sweep λ instead")
    if not (unit := float(multiplier.max())):
        return math.inf
    relative, forgets = multiplier / unit, eta < 1

    @functools.cache
    def gain(intensity: float) -> float:
        precision = relative * branch.sharpest
        precision[forgets] = intensity * relative[forgets] / (1 - eta[forgets])
        branch.move_to(precision)
        slopes = _steeper_slopes(branch.curves, branch.assignment().loads())
        return intensity * branch.response(relative / (1 + eta), slopes).largest_eigenvalue()

    horizon = _HORIZON / branch.mean_cost
    low = 0.01 * branch.gentlest
    if not (forgets & (relative > 0)).any():  # the fixed point stays put, so gain is linear in λ
        return low / gain(low) / unit if gain(low) * horizon > low else math.inf
    while gain(low) > 0.1:
        low /= 10
    while low < horizon:
        stride = max(gain(low), _LONGEST_STRIDE**-2) ** -0.5
        high = low * max(stride, _SHORTEST_STRIDE)
        if gain(high) >= 1:
            return brentq(lambda at: gain(at) - 1, low, high, xtol=1e-11 * low) / unit
        low = high
    return math.inf


def _steeper_slopes(curves: CostCurves, loads: Floats) -> Floats:
    """The slopes; on a table's knot, that of its steeper side, so that λ errs low."""
    margins = _ON_A_KNOT * loads * curves.tabled
    return np.maximum(curves.slopes(loads - margins), curves.slopes(loads + margins))
