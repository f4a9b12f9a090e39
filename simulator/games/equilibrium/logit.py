"""The logit equilibrium, by Newton's method on the costs that users act on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from simulator.compiled.jit import Floats
from simulator.errors import EwasimError, InputError
from simulator.games.equilibrium.curves import CostCurves
from simulator.games.equilibrium.demand import Assignment, DemandClass, ListedDemand
from simulator.games.equilibrium.flows import Flows, summarise_flows, uniqueness_caveats
from simulator.games.equilibrium.response import LoadResponse, StrategyDifferences
from simulator.games.equilibrium.wardrop import equilibrate, relative_gap
from simulator.games.game import Resource

_SHARPEST = 1e10  # θ times the mean cost; beyond it, rounding in costs would decide the shares
_STRIDE = 8.0
_NEWTON_STEPS = 60
_ON_THE_WAY, _AT_THE_END = 1e-2, 1e-10


def logit_equilibrium(
    resources: Sequence[Resource], classes: Sequence[DemandClass], precision: ArrayLike
) -> Flows:
    """Find the flows at which each class splits in proportion to exp(−θ·generalised cost).

    This is the fixed point of the sEWA map, with θ = λ/σ. It minimises Fisk's (1980) objective,
    Beckmann's plus Σ (demand/θ)·Σ share·ln share.

    Parameters
    ----------
    resources
        The game's resources. For a network these are its links, `network.resources`.
    classes
        A list of `DemandClass`. For a network, `PathSets.classes` makes one.
    precision
        θ, for all classes or for each. Infinity gives the Wardrop equilibrium of greatest entropy.

    Returns
    -------
    Flows
        The equilibrium. Its `relative_gap` is over the listed strategies.

    Examples
    --------
    Pigou's two roads, of which one costs its load and the other always 1:

    >>> from simulator.games import equilibrium as solve
    >>> from simulator.games.game import Cost, Resource
    >>> roads = [Resource("short", Cost.polynomial(0, 1)), Resource("long", Cost.polynomial(1))]
    >>> users = [solve.DemandClass(demand=1.0, strategies=[(0,), (1,)])]
    >>> solve.logit_equilibrium(roads, users, precision=2).loads.round(3)
    array([0.663, 0.337])
    """
    branch = LogitBranch(resources, classes)
    branch.move_to(for_each_class(precision, len(classes), "precision", np.inf))
    assignment = branch.assignment()
    gap = relative_gap(resources, branch.demand, assignment.loads())
    caveats = uniqueness_caveats(branch.curves, branch.demand)
    return summarise_flows(branch.curves, branch.demand, assignment, gap, caveats)


def for_each_class(values: ArrayLike, classes: int, name: str, highest: float) -> Floats:
    """One number or a number for each class, checked to lie from 0 to `highest`."""
    array = np.asarray(values, np.float64)
    if array.shape not in ((), (classes,)) or not np.all((array >= 0) & (array <= highest)):
        fix = "give one number, or one for each class"
        raise InputError(f"{name} must lie between 0 and {highest:g}", fix)
    return np.broadcast_to(array, classes).copy()


class LogitBranch:
    """The logit equilibrium, followed from an even split as the precisions θ change.

    The unknowns are the costs that users believe, from which their shares follow. In equilibrium
    these equal the costs of the resulting loads. `sharpest` is the greatest θ that is used, and
    `gentlest` one so small that users barely react to costs.
    """

    def __init__(self, resources: Sequence[Resource], classes: Sequence[DemandClass]) -> None:
        self.curves = curves = CostCurves(resources)
        self.demand = ListedDemand(curves, classes)
        rough = equilibrate(curves, self.demand, 1e-3)[0]
        self.differences = StrategyDifferences(rough, rough.best(-rough.flows))
        loads = rough.loads()
        gross_cost = curves.gross_cost(loads, curves.generalised_costs(loads))
        self.mean_cost = float(gross_cost / self.demand.demands.sum()) or 1.0
        self.sharpest = _SHARPEST / self.mean_cost
        self._precision = np.zeros(len(classes))
        self._logs = self.differences.log_shares(np.zeros(len(rough.flows)))
        self._believed = curves.generalised_costs(self.assignment().loads())
        dearest = float(np.max(rough.uses @ np.abs(self._believed)))
        self.gentlest = 1 / max(dearest, self.mean_cost)

    def assignment(self, logs: Floats | None = None) -> Assignment:
        """The flows as they stand, or at other log shares."""
        shares = np.exp(self._logs if logs is None else logs)
        flows = shares * self.demand.demands[self.differences.class_of]
        return self.demand.assignment._replace(flows=flows)

    def response(self, weights: Floats, slopes: Floats) -> LoadResponse:
        """The response at the present shares, with each class's demand times its weight."""
        return LoadResponse(
            self.differences, np.exp(self._logs), weights * self.demand.demands, slopes
        )

    def move_to(self, precision: Floats) -> None:
        """Solve at these precisions, in strides that shorten where Newton's method fails."""
        target, stride = np.minimum(precision, self.sharpest), _STRIDE
        while not np.array_equal(self._precision, target):
            before = self._precision, self._logs, self._believed
            highest = np.maximum(self._precision, self.gentlest / _STRIDE) * stride
            self._predict(np.clip(target, self._precision / stride * (target > 0), highest))
            if self._correct(_AT_THE_END if all(self._precision == target) else _ON_THE_WAY):
                stride = min(stride**2, _STRIDE)
                continue
            self._precision, self._logs, self._believed = before
            stride **= 0.5
            if stride < 1.01:
                reached = self._precision.max()
                raise EwasimError(f"no logit equilibrium was found beyond θ = {reached:.3g}")

    def _predict(self, precision: Floats) -> None:
        """Follow the branch's tangent, which at large θ holds the shares in use still."""
        differences, loads = self.differences, self.assignment().loads()
        relative_costs = differences.matrix @ self._believed
        rise = (self._precision - precision)[differences.class_of] * relative_costs
        push = differences.load_change(np.exp(self._logs), self.demand.demands, rise)
        response = self.response(precision, self.curves.slopes(loads))
        change = response.damp(self.curves.generalised_costs(loads) - self._believed, push)
        self._precision, self._believed = precision, self._believed + change
        self._logs = differences.log_shares(self._utilities(self._believed))

    def _correct(self, tolerance: float) -> bool:
        """Newton's steps, until a whole one would move no share by more than the tolerance."""
        for _ in range(_NEWTON_STEPS):
            loads = self.assignment().loads()
            costs = self.curves.generalised_costs(loads)
            response = self.response(self._precision, self.curves.slopes(loads))
            change = response.damp(costs - self._believed)
            rise, length = self._utilities(change), 1.0
            logs = self.differences.log_shares(self._logs + rise)
            done = np.abs(np.exp(logs) - np.exp(self._logs)).max() <= tolerance
            rounding = 1e-14 * (self.curves.gross_cost(loads, costs) + self._entropy(self._logs))
            ceiling = self._objective(self._logs) + rounding
            while not done and self._objective(logs) > ceiling:
                length /= 2
                if length < 1e-12:
                    return False
                logs = self.differences.log_shares(self._logs + length * rise)
            self._logs, self._believed = logs, self._believed + length * change
            if done:
                return True
        return False

    def _utilities(self, costs: Floats) -> Floats:
        return -self._precision[self.differences.class_of] * (self.differences.matrix @ costs)

    def _entropy(self, logs: Floats) -> float:
        precision = np.where(self._precision > 0, self._precision, np.inf)
        weights = (self.demand.demands / precision)[self.differences.class_of]
        return -float(np.sum(weights * np.exp(logs) * logs))

    def _objective(self, logs: Floats) -> float:
        return self.curves.beckmann(self.assignment(logs).loads()) - self._entropy(logs)
