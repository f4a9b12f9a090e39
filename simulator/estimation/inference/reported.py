"""The parameters as users see them, with their standard errors and flags."""

import functools
from typing import Any

import numpy as np

from simulator.compiled.jit import Floats
from simulator.estimation.inference.clustering import critical_t
from simulator.estimation.inference.covariance import Inference
from simulator.estimation.inference.profiles import ProfileEnds, profile_ends
from simulator.estimation.likelihood.specification import allowed_range, base_name

ON_BOUND, NOT_IDENTIFIED, WEAK, FIXED = "on bound", "not identified", "weakly identified", "fixed"
_LEVEL = 0.95  # of the intervals that flags speak of


class ReportedParameters:
    """The parameters that a fit shows, as arrays [unit, name].

    Beside the entries of x, these are the fixed values, the means over classes and the classes'
    shares.
    """

    def __init__(self, inference: Inference) -> None:
        self.inference = inference
        self._model, self._problem = inference.model, inference.problem
        self._clustering, self._solution = inference.clustering, inference.solution
        self._bound_profiles: dict[float, dict[int, ProfileEnds]] = {}

    @functools.cached_property
    def names(self) -> list[str]:
        """The parameters' names."""
        return list(self._model.reported_values(self._solution.x))

    @functools.cached_property
    def estimates(self) -> Floats:
        """Their values at the maximum."""
        return self.values(self.inference.x)

    def values(self, x: Floats) -> Floats:
        """Their values at x[..., problem, entry]."""
        return self._of_units(self._problem.by_unit(x))

    def placed(self, entries: Any, others: Any) -> Any:
        """Rearrange entries[..., problem, entry] by unit and name, with `others` for the rest."""
        own = self._problem.by_unit(entries)
        table = np.broadcast_to(others, (*own.shape[:-1], len(self.names))).copy()
        for entry, name in enumerate(self._model.names):
            if name in self.names:
                table[..., self.names.index(name)] = own[..., entry]
        return table

    @functools.cached_property
    def freedom(self) -> Floats:
        """The degrees of freedom of t statistics."""
        return self.placed(self._clustering.freedom, self._clustering.unit_freedom[:, None])

    @functools.cached_property
    def ranges(self) -> Floats:
        """[low or high, name]: what the model allows."""
        return np.transpose([allowed_range(self.inference.model.rule, name) for name in self.names])

    @functools.cached_property
    def is_fixed(self) -> Any:
        """Whether each parameter is fixed, by name alone."""
        fixed = self._model.fixed
        return np.array([base_name(name) in fixed for name in self.names])

    @functools.cached_property
    def is_flat(self) -> Any:
        """Whether the estimate depends on an entry that the data leave arbitrary."""
        moves = np.abs(self._slopes * self._steps[:, None])
        depends = moves > 1e-13 * np.abs(self.estimates)[..., None]
        flat = self._problem.by_unit(self.inference.flat)
        return (depends & flat[:, None, :]).any(axis=2)

    @functools.cached_property
    def on_bound(self) -> Any:
        """Whether each estimate is on a bound. A mean over classes is if all its values are."""
        at_end = (np.abs(self.estimates[:, None] - self.ranges) < 1e-12).any(axis=1)
        return self.placed(self.inference.on_bound, at_end) & ~self.is_fixed

    @functools.cached_property
    def held_errors(self) -> Floats:
        """The standard errors if every entry on a bound were known to be there."""
        covariance = self._problem.matrices_by_unit(self.inference.covariance)
        return np.sqrt(np.abs(np.einsum("nri,nij,nrj->nr", self._slopes, covariance, self._slopes)))

    @functools.cached_property
    def errors(self) -> Floats:
        """The standard errors.

        On a bound the curvature misleads, so there it is the 95% profile interval's width over t.
        """
        far = np.zeros_like(self.estimates)
        for ends in self.bound_profiles(_LEVEL).values():
            far = np.maximum(far, np.abs(self.values(ends.x) - self.estimates).max(axis=0))
        errors = np.where(self.on_bound, far / critical_t(self.freedom, _LEVEL), self.held_errors)
        return np.where(self.is_flat | self.is_fixed, np.nan, errors)

    @functools.cached_property
    def flags(self) -> Any:
        """Each estimate's flag, which is empty if there is nothing to say."""
        (low, high), bound = self.ranges, self.on_bound
        margin = critical_t(self.freedom, _LEVEL) * self.errors
        # Weak: the interval is as wide as the whole range or, without one, reaches 0 from afar.
        size = np.abs(self.estimates) + [base_name(name) != "lambda" for name in self.names]
        weak = (margin > np.where(high == 1, np.where(bound, 0.999, 0.5), size)) & (low == 0)
        return np.select(
            [np.broadcast_to(self.is_fixed, weak.shape), self.is_flat, bound & weak, bound, weak],
            [FIXED, NOT_IDENTIFIED, f"{ON_BOUND}, {WEAK}", ON_BOUND, WEAK],
            "",
        ).astype(object)

    def bound_profiles(self, level: float) -> dict[int, ProfileEnds]:
        """For each entry that is on a bound somewhere, how far from it the data would allow."""
        if level not in self._bound_profiles:
            held = self.inference.on_bound
            self._bound_profiles[level] = {
                int(entry): profile_ends(self.inference, int(entry), level, held[:, entry])
                for entry in np.flatnonzero(held.any(axis=0))
            }
        return self._bound_profiles[level]

    def _of_units(self, x: Floats) -> Floats:
        return np.stack(list(self._model.reported_values(x).values()), axis=-1)

    @functools.cached_property
    def _steps(self) -> Floats:
        return 1e-5 * self._problem.objective.bounds.long_step(self._solution.x)

    @functools.cached_property
    def _slopes(self) -> Floats:
        """Each parameter's derivative by each entry, as [unit, name, the model's entry]."""
        x = self._solution.x
        moves = np.eye(x.shape[1])[:, None, :] * self._steps
        change = self._of_units(x + moves) - self._of_units(x - moves)
        return change.transpose(1, 2, 0) / (2 * self._steps[:, None])
