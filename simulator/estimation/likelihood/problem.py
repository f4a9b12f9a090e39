"""What the optimiser solves: one problem for each unit, or one in all if they share parameters."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from simulator.compiled.jit import Floats, Integers
from simulator.estimation.likelihood.objective import Bounds, Evaluation, Objective
from simulator.estimation.likelihood.optimiser import LocalMaxima, maximise
from simulator.estimation.likelihood.sample import EstimationSample
from simulator.estimation.likelihood.specification import Specification, base_name
from simulator.learning.rules.ewa import EWA

_NEAR_ONE, _INSIDE = 0.99, 0.97  # values of κ


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """An objective as a function of x[try, problem, entry].

    Separate fits are a problem each, with the model's own entries. If units share parameters there
    is one problem, whose entries are the shared ones and then each unit's others.
    """

    model: Specification
    sample: EstimationSample

    @functools.cached_property
    def objective(self) -> Objective:
        """The same function, by unit."""
        return Objective(self.model, self.sample)

    @functools.cached_property
    def shared(self) -> Any:
        """For each of the model's entries, whether it has one value over several units."""
        model, several = self.model, self.sample.units > 1
        return np.array([several and name in model.across_units for name in model.names], bool)

    @property
    def is_joint(self) -> bool:
        """Whether the units form one problem."""
        return bool(self.shared.any())

    @functools.cached_property
    def places(self) -> Integers:
        """[unit, the model's entry]: its place among the entries of the unit's problem."""
        units, shared = self.sample.units, self.shared
        places = np.tile(np.arange(len(shared)), (units, 1))
        if self.is_joint:
            places[:, shared] = np.arange(shared.sum())
            own = np.arange(units * (~shared).sum()).reshape(units, -1)
            places[:, ~shared] = shared.sum() + own
        return places

    @functools.cached_property
    def origins(self) -> Integers:
        """For each of the problem's entries, which of the model's entries it is."""
        origins = np.zeros(self.places.max(initial=-1) + 1, int)
        origins[self.places] = np.arange(len(self.shared))
        return origins

    @functools.cached_property
    def names(self) -> list[str]:
        """The model's name for each entry."""
        return [self.model.names[origin] for origin in self.origins]

    @functools.cached_property
    def kappas(self) -> list[int]:
        """The entries that are a κ."""
        if self.model.rule is not EWA:
            return []
        return [entry for entry, name in enumerate(self.names) if base_name(name) == "kappa"]

    @functools.cached_property
    def bounds(self) -> Bounds:
        """The range searched."""
        return Bounds(*(each[self.origins] for each in self.objective.bounds))

    def by_unit(self, x: Any) -> Any:
        """From [..., problem, entry] to [..., unit, the model's entry]."""
        return x[..., 0, self.places] if self.is_joint else x

    def matrices_by_unit(self, matrices: Floats) -> Floats:
        """As `by_unit`, for matrices[problem, entry, entry]."""
        places = self.places
        return matrices[0, places[:, :, None], places[:, None, :]] if self.is_joint else matrices

    def joined(self, x: Floats) -> Floats:
        """The reverse of `by_unit`. Where units disagree on a shared entry, their median."""
        if not self.is_joint:
            return x
        own = x[..., ~self.shared].reshape(*x.shape[:-2], -1)
        return np.concatenate([np.median(x[..., self.shared], axis=-2), own], -1)[..., None, :]

    def total(self, evaluation: Evaluation) -> Evaluation:
        """Add up the units' values and derivatives by problem."""
        if not self.is_joint:
            return evaluation
        lift = np.eye(len(self.names))[self.places]
        return Evaluation(
            evaluation.value.sum(axis=-1, keepdims=True),
            np.tensordot(evaluation.gradient, lift, 2)[..., None, :],
            (lift.mT @ evaluation.curvature @ lift).sum(axis=-3, keepdims=True),
        )

    def __call__(self, x: Floats, live: Any, weights: Floats | None = None) -> Evaluation:
        """As `Objective`, by problem."""
        live = np.broadcast_to(live, (len(x), self.sample.units))
        return self.total(self.objective(self.by_unit(x), live, weights))

    def holding(self, entry: Any, values: Any, shape: tuple[int, ...]) -> Bounds:
        """The bounds that hold `entry` at `values`, for an x of this shape."""
        return _holding(self.bounds, entry, values, shape)

    def climb(
        self,
        start: Floats,
        bounds: Bounds | None = None,
        live: Any = True,
        weights: Floats | None = None,
    ) -> LocalMaxima:
        """Maximise from `start`, with care at κ = 1.

        There a small change in κ does just what one in λ does. So once λ is at its best, κ has no
        slope, whether or not that is a maximum: a search can stick there, or stop just short.
        """
        bounds, function = bounds or self.bounds, functools.partial(self, weights=weights)
        found = maximise(function, start, bounds, live)
        for entry in self.kappas:
            movable = (bounds.lower[..., entry] < _INSIDE) & (bounds.upper[..., entry] >= 1)
            if (near := live & movable & (found.x[..., entry] > _NEAR_ONE)).any():
                found = _settle(function, found, bounds, entry, near)
        return found


def _settle(
    function: Callable[[Floats, Any], Evaluation],
    found: LocalMaxima,
    bounds: Bounds,
    entry: int,
    near: Any,
) -> LocalMaxima:
    """Go on from a little inside the bound if that is higher, or else end exactly on it."""
    inside = maximise(function, found.x, _holding(bounds, entry, _INSIDE, found.x.shape), near)
    if (higher := near & (inside.value > found.value + 1e-8)).any():
        found = _where(higher, maximise(function, inside.x, bounds, higher), found)
    if (short := near & ~higher & (found.x[..., entry] < 1)).any():
        edge = maximise(function, found.x, _holding(bounds, entry, 1.0, found.x.shape), short)
        found = _where(short & (edge.value > found.value - 1e-6), edge, found)
    return found


def _holding(bounds: Bounds, entry: Any, values: Any, shape: tuple[int, ...]) -> Bounds:
    lower, upper = (np.broadcast_to(end, shape).copy() for end in (bounds.lower, bounds.upper))
    lower[..., entry] = upper[..., entry] = values
    return bounds._replace(lower=lower, upper=upper)


def _where(taken: Any, new: LocalMaxima, old: LocalMaxima) -> LocalMaxima:
    return LocalMaxima(
        np.where(taken[..., None], new.x, old.x),
        np.where(taken, new.value, old.value),
        np.where(taken, new.converged, old.converged),
    )
