"""What the optimiser solves: one problem for each unit, or one in all if they share parameters."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from simulator.compiled.jit import Floats, Integers
from simulator.estimation.likelihood.objective import Box, Local, Objective
from simulator.estimation.likelihood.optimiser import Optimum, maximise
from simulator.estimation.likelihood.specification import family

_NEAR_ONE, _INSIDE = 0.99, 0.97  # values of κ


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """An objective as a function of x[try, problem, entry].

    Separate fits are a problem each, with the model's own entries. If units share parameters there
    is one problem, whose entries are the shared ones and then each unit's others.
    """

    objective: Objective

    @functools.cached_property
    def shared(self) -> Any:
        """For each of the model's entries, whether it has one value over several units."""
        model, several = self.objective.model, self.objective.data.units > 1
        return np.array([several and name in model.across_units for name in model.names], bool)

    @property
    def is_joint(self) -> bool:
        """Whether the units form one problem."""
        return bool(self.shared.any())

    @functools.cached_property
    def places(self) -> Integers:
        """[unit, the model's entry]: its place among the entries of the unit's problem."""
        units, shared = self.objective.data.units, self.shared
        places = np.tile(np.arange(len(shared)), (units, 1))
        if self.is_joint:
            places[:, shared] = np.arange(shared.sum())
            own = np.arange(units * (~shared).sum()).reshape(units, -1)
            places[:, ~shared] = shared.sum() + own
        return places

    @functools.cached_property
    def origins(self) -> Integers:
        """For each entry, which of the model's it is."""
        origins = np.zeros(self.places.max(initial=-1) + 1, int)
        origins[self.places] = np.arange(len(self.shared))
        return origins

    @functools.cached_property
    def names(self) -> list[str]:
        """The model's name for each entry."""
        return [self.objective.model.names[origin] for origin in self.origins]

    @functools.cached_property
    def kappas(self) -> list[int]:
        """The entries that are a κ."""
        return [entry for entry, name in enumerate(self.names) if family(name) == "kappa"]

    @functools.cached_property
    def box(self) -> Box:
        """The range searched."""
        return Box(*(each[self.origins] for each in self.objective.box))

    def by_unit(self, x: Any) -> Any:
        """From [..., problem, entry] to [..., unit, the model's entry]."""
        return x[..., 0, self.places] if self.is_joint else x

    def matrices_by_unit(self, matrices: Floats) -> Floats:
        """The same for [problem, entry, entry]."""
        places = self.places
        return matrices[0, places[:, :, None], places[:, None, :]] if self.is_joint else matrices

    def joined(self, x: Floats) -> Floats:
        """The reverse of `by_unit`. Where units disagree on a shared entry, their median."""
        if not self.is_joint:
            return x
        own = x[..., ~self.shared].reshape(*x.shape[:-2], -1)
        return np.concatenate([np.median(x[..., self.shared], axis=-2), own], -1)[..., None, :]

    def total(self, local: Local) -> Local:
        """Add up the units' values and derivatives by problem."""
        if not self.is_joint:
            return local
        lift = np.eye(len(self.names))[self.places]
        return Local(
            local.value.sum(axis=-1, keepdims=True),
            np.tensordot(local.gradient, lift, 2)[..., None, :],
            (lift.mT @ local.curvature @ lift).sum(axis=-3, keepdims=True),
        )

    def __call__(self, x: Floats, live: Any, weights: Floats | None = None) -> Local:
        """As `Objective`, by problem."""
        live = np.broadcast_to(live, (len(x), self.objective.data.units))
        return self.total(self.objective(self.by_unit(x), live, weights))

    def holding(self, entry: Any, values: Any, shape: tuple[int, ...]) -> Box:
        """The box in which `entry` can only take `values`, for an x of this shape."""
        return _holding(self.box, entry, values, shape)

    def climb(
        self, start: Floats, box: Box | None = None, live: Any = True, weights: Floats | None = None
    ) -> Optimum:
        """Maximise from `start`, with care at κ = 1.

        There a small change in κ does just what one in λ does. So once λ is at its best, κ has no
        slope, whether or not that is a maximum: a search can stick there, or stop just short.
        """
        box, function = box or self.box, functools.partial(self, weights=weights)
        found = maximise(function, start, box, live)
        for entry in self.kappas:
            movable = (box.lower[..., entry] < _INSIDE) & (box.upper[..., entry] >= 1)
            if (near := live & movable & (found.x[..., entry] > _NEAR_ONE)).any():
                found = _settle(function, found, box, entry, near)
        return found


def _settle(
    function: Callable[[Floats, Any], Local], found: Optimum, box: Box, entry: int, near: Any
) -> Optimum:
    """Go on from a little inside the bound if that is higher, or else end exactly on it."""
    inside = maximise(function, found.x, _holding(box, entry, _INSIDE, found.x.shape), near)
    if (higher := near & (inside.value > found.value + 1e-8)).any():
        found = _where(higher, maximise(function, inside.x, box, higher), found)
    if (short := near & ~higher & (found.x[..., entry] < 1)).any():
        edge = maximise(function, found.x, _holding(box, entry, 1.0, found.x.shape), short)
        found = _where(short & (edge.value > found.value - 1e-6), edge, found)
    return found


def _holding(box: Box, entry: Any, values: Any, shape: tuple[int, ...]) -> Box:
    lower, upper = (np.broadcast_to(end, shape).copy() for end in box[:2])
    lower[..., entry] = upper[..., entry] = values
    return box._replace(lower=lower, upper=upper)


def _where(taken: Any, new: Optimum, old: Optimum) -> Optimum:
    return Optimum(
        np.where(taken[..., None], new.x, old.x),
        np.where(taken, new.value, old.value),
        np.where(taken, new.converged, old.converged),
    )
