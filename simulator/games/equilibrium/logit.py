"""The logit equilibrium, by Newton's method on the prices that users act on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from simulator.compiled.jit import Floats
from simulator.errors import EwasimError, InputError
from simulator.games.equilibrium.curves import Curves
from simulator.games.equilibrium.demand import Columns, DemandClass, Listed
from simulator.games.equilibrium.flows import Flows, describe, uniqueness_caveats
from simulator.games.equilibrium.response import Contrasts, Response
from simulator.games.equilibrium.wardrop import equilibrate, relative_gap
from simulator.games.game import Resource

_SHARPEST = 1e10  # θ times the mean price; beyond it, rounding in prices would decide the shares
_STRIDE = 8.0
_NEWTON_STEPS = 60
_ON_THE_WAY, _AT_THE_END = 1e-2, 1e-10


def logit_equilibrium(
    resources: Sequence[Resource], classes: Sequence[DemandClass], precision: ArrayLike
) -> Flows:
    """The flows at which each class splits in proportion to exp(−θ·price).

    This is the fixed point of the sEWA map, with θ = λ/σ. It minimises Fisk's (1980) objective,
    Beckmann's plus Σ (demand/θ)·Σ share·ln share. Its `relative_gap` is over the listed strategies.

    Parameters
    ----------
    precision
        θ, for all classes or for each. Infinity gives the Wardrop equilibrium of greatest entropy.
    """
    branch = LogitBranch(resources, classes)
    branch.move_to(for_each_class(precision, len(classes), "precision", np.inf))
    columns = branch.columns()
    gap = relative_gap(resources, branch.demand, columns.loads())
    caveats = uniqueness_caveats(branch.curves, branch.demand)
    return describe(branch.curves, branch.demand, columns, gap, caveats)


def for_each_class(values: ArrayLike, classes: int, name: str, highest: float) -> Floats:
    """One number or a number for each class, checked to lie from 0 to `highest`."""
    array = np.asarray(values, np.float64)
    if array.shape not in ((), (classes,)) or not np.all((array >= 0) & (array <= highest)):
        fix = "give one number, or one for each class"
        raise InputError(f"{name} must lie between 0 and {highest:g}", fix)
    return np.broadcast_to(array, classes).copy()


class LogitBranch:
    """The logit equilibrium, followed from an even split as the precisions change."""

    def __init__(self, resources: Sequence[Resource], classes: Sequence[DemandClass]) -> None:
        self.curves = curves = Curves(resources)
        self.demand = Listed(curves, classes)
        rough = equilibrate(curves, self.demand, 1e-3)[0]
        self.contrasts = Contrasts(rough, rough.best(-rough.flows))
        loads = rough.loads()
        turnover = curves.turnover(loads, curves.prices(loads))
        self.mean_price = float(turnover / self.demand.demands.sum()) or 1.0
        self.sharpest = _SHARPEST / self.mean_price
        self._precision = np.zeros(len(classes))
        self._logs = self.contrasts.log_shares(np.zeros(len(rough.flows)))
        self._believed = curves.prices(self.columns().loads())
        dearest = float(np.max(rough.uses @ np.abs(self._believed)))
        self.gentlest = 1 / max(dearest, self.mean_price)

    def columns(self, logs: Floats | None = None) -> Columns:
        """The flows as they stand, or at other log shares."""
        shares = np.exp(self._logs if logs is None else logs)
        flows = shares * self.demand.demands[self.contrasts.owners]
        return self.demand.columns._replace(flows=flows)

    def response(self, weights: Floats, slopes: Floats) -> Response:
        """The response at the present shares, with each class's demand times its weight."""
        return Response(self.contrasts, np.exp(self._logs), weights * self.demand.demands, slopes)

    def move_to(self, precision: Floats) -> None:
        """Go there in strides, shorter ones where Newton's method fails."""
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
        contrasts, loads = self.contrasts, self.columns().loads()
        rise = (self._precision - precision)[contrasts.owners] * (contrasts.matrix @ self._believed)
        push = contrasts.load_change(np.exp(self._logs), self.demand.demands, rise)
        response = self.response(precision, self.curves.slopes(loads))
        change = response.damp(self.curves.prices(loads) - self._believed, push)
        self._precision, self._believed = precision, self._believed + change
        self._logs = contrasts.log_shares(self._utilities(self._believed))

    def _correct(self, tolerance: float) -> bool:
        """Newton's steps, until a whole one would move no share by more than the tolerance."""
        for _ in range(_NEWTON_STEPS):
            loads = self.columns().loads()
            prices = self.curves.prices(loads)
            response = self.response(self._precision, self.curves.slopes(loads))
            change = response.damp(prices - self._believed)
            rise, length = self._utilities(change), 1.0
            logs = self.contrasts.log_shares(self._logs + rise)
            done = np.abs(np.exp(logs) - np.exp(self._logs)).max() <= tolerance
            rounding = 1e-14 * (self.curves.turnover(loads, prices) + self._entropy(self._logs))
            ceiling = self._objective(self._logs) + rounding
            while not done and self._objective(logs) > ceiling:
                length /= 2
                if length < 1e-12:
                    return False
                logs = self.contrasts.log_shares(self._logs + length * rise)
            self._logs, self._believed = logs, self._believed + length * change
            if done:
                return True
        return False

    def _utilities(self, prices: Floats) -> Floats:
        return -self._precision[self.contrasts.owners] * (self.contrasts.matrix @ prices)

    def _entropy(self, logs: Floats) -> float:
        precision = np.where(self._precision > 0, self._precision, np.inf)
        weights = (self.demand.demands / precision)[self.contrasts.owners]
        return -float(np.sum(weights * np.exp(logs) * logs))

    def _objective(self, logs: Floats) -> float:
        return self.curves.beckmann(self.columns(logs).loads()) - self._entropy(logs)
