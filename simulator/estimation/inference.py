"""Standard errors, and which parameters the data cannot pin down."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from simulator.compiled.jit import Floats, Integers
from simulator.estimation.model import SPREAD, family, limits
from simulator.estimation.objective import Local, summed
from simulator.estimation.search import Solution

ON_BOUND, NOT_IDENTIFIED, WEAK, FIXED = "on bound", "not identified", "weakly identified", "fixed"
_SINGULAR = 1e-9


class Inverse(NamedTuple):
    """The covariance if the model is right. It leaves out the `flat` and the `held` entries."""

    covariance: Floats
    flat: Any
    held: Any


@dataclasses.dataclass(frozen=True, eq=False)
class Inference:
    """A solution and the cluster of each subject. Arrays are [unit, ...]."""

    solution: Solution
    cluster_of_subject: Integers

    @functools.cached_property
    def subjects(self) -> Local:
        """Each subject's log-likelihood, score and information."""
        return self.solution.objective.by_subject(self.solution.x)

    @functools.cached_property
    def membership(self) -> tuple[Integers, Integers]:
        """Each subject's cluster and each cluster's unit, once clusters are cut along units."""
        unit, size = self.solution.objective.data.unit, self.cluster_of_subject.max() + 1
        pairs, cluster = np.unique(unit * size + self.cluster_of_subject, return_inverse=True)
        return cluster, pairs // size

    @functools.cached_property
    def clusters(self) -> Integers:
        """How many clusters each unit has."""
        return np.bincount(self.membership[1])

    @property
    def freedom(self) -> Floats:
        """The degrees of freedom of t statistics; infinite where nothing is clustered."""
        return np.where(self.clusters > 1, self.clusters - 1.0, np.inf)

    def critical(self, level: float) -> Floats:
        """How many standard errors an interval reaches to each side."""
        return special.stdtrit(np.minimum(self.freedom, 1e9), (1 + level) / 2)

    @functools.cached_property
    def on_bound(self) -> Any:
        """For each entry of x."""
        x, box = self.solution.x, self.solution.objective.box
        return (x <= box.lower) | (x >= box.upper)

    @functools.cached_property
    def inverse(self) -> Inverse:
        """From the observed information, which need not be positive on a bound.

        There the Fisher information stands in. A mixture has none, so its entries on a bound are
        held where they are if they must be.
        """
        objective, x = self.solution.objective, self.solution.x
        expected = summed(self.subjects.curvature, objective.data.unit, len(x))
        expected += objective.penalty(x).curvature
        diagonal, reach = np.einsum("nii->ni", expected), objective.box.reach(x)
        informed = diagonal * reach**2 > 1e-7
        scale = informed / np.sqrt(np.where(informed, diagonal, 1.0))
        observed = self._observed(1e-4 * np.where(informed, np.minimum(reach, 10 * scale), reach))
        held = np.zeros(x.shape, bool)
        if objective.model.is_mixture:
            spread = np.array([family(name) == SPREAD for name in objective.model.names])
            sound = _invert(observed, expected, scale)[2]
            held = self.on_bound & (spread | ~sound[:, None])
        else:
            observed = np.where(self.on_bound.any(axis=1)[:, None, None], expected, observed)
        covariance, flat, _ = _invert(observed, expected, scale * ~held)
        return Inverse(covariance, flat & ~(held & informed), held)

    def _observed(self, steps: Floats) -> Floats:
        """Minus the Hessian, by central differences of the exact gradient."""
        objective, x = self.solution.objective, self.solution.x
        if not x.size:
            return np.zeros((len(x), 0, 0))
        moves = np.eye(x.shape[1])[:, None, :] * steps
        live = np.ones((2 * len(moves), len(x)), bool)
        down, up = np.split(objective(np.concatenate([x - moves, x + moves]), live).gradient, 2)
        hessian = (down - up).swapaxes(0, 1) / (2 * steps[:, :, None])
        return (hessian + hessian.mT) / 2

    @functools.cached_property
    def covariance(self) -> Floats:
        """The sandwich over G clusters, times G/(G - 1); with one cluster, `inverse`."""
        (cluster, unit), bread, x = self.membership, self.inverse.covariance, self.solution.x
        scores, count = summed(self.subjects.gradient, cluster, len(unit)), self.clusters
        scores -= (summed(scores, unit, len(x)) / count[:, None])[unit]  # not 0 on a bound
        meat = summed(scores[:, :, None] * scores[:, None, :], unit, len(x))
        meat *= (count / np.maximum(count - 1, 1))[:, None, None]
        meat += self.solution.objective.penalty(x).curvature
        return np.where((count > 1)[:, None, None], bread @ meat @ bread, bread)

    @functools.cached_property
    def design_effects(self) -> Floats:
        """For each entry, how many times clustering inflates its variance."""
        robust, naive = (
            np.einsum("nii->ni", v) for v in (self.covariance, self.inverse.covariance)
        )
        usable = (naive > 0) & (robust > 0) & ~self.inverse.flat
        return np.divide(robust, naive, np.ones_like(naive), where=usable)

    @functools.cached_property
    def reported(self) -> tuple[list[str], Floats, Floats, Any]:
        """The names that users see, with estimates, standard errors and flags for each."""
        model, x = self.solution.objective.model, self.solution.x
        names, size = list(model.report(x)), x.shape[1]

        def values(at: Floats) -> Floats:
            return np.stack(list(model.report(at).values()), axis=-1)

        steps = 1e-5 * self.solution.objective.box.reach(x)
        moves = np.eye(size)[:, None, :] * steps
        slopes = (values(x + moves) - values(x - moves)).transpose(1, 2, 0) / (2 * steps[:, None])
        estimates = values(x)
        errors, naive = (
            np.sqrt(np.abs(np.einsum("nri,nij,nrj->nr", slopes, covariance, slopes)))
            for covariance in (self.covariance, self.inverse.covariance)
        )
        depends = np.abs(slopes * steps[:, None]) > 1e-13 * np.abs(estimates)[..., None]
        flat = np.array((depends & self.inverse.flat[:, None, :]).any(axis=2))
        flags = np.full(estimates.shape, "", object)
        for index, name in enumerate(names):
            low, high = limits(name)
            # Weak: the interval is wider than the whole range or, without one, than the value.
            width = 1.0 if high == 1 else np.abs(estimates[:, index]) + (name != "lambda")
            weak = (np.maximum(errors, naive)[:, index] > width / 2) & (low == 0)
            bound: Any = self.on_bound[:, model.names.index(name)] if name in model.names else False
            flags[:, index] = np.select(
                [flat[:, index], bound & weak, bound & ~weak, weak],
                [NOT_IDENTIFIED, f"{ON_BOUND}, {WEAK}", ON_BOUND, WEAK],
                "",
            )
            if name in model.names:
                flat[:, index] |= self.inverse.held[:, model.names.index(name)]
            if family(name) in model.fixed:
                flags[:, index], flat[:, index] = FIXED, True
        return names, estimates, np.where(flat, np.nan, errors), flags


def _invert(observed: Floats, expected: Floats, scale: Floats) -> tuple[Floats, Any, Any]:
    """The inverse on the directions that `expected` informs, and the entries in any other.

    Last, whether `observed` is positive there; where it is not, `expected` is inverted.
    """
    sizes, directions = np.linalg.eigh(scale[:, :, None] * expected * scale[:, None, :])
    null, identity = sizes < _SINGULAR, np.eye(scale.shape[1])
    flat = (directions**2 * null[:, None, :]).sum(axis=2) > 1e-6
    # In this basis the expected information is the identity.
    basis = scale[:, :, None] * directions * (~null / np.sqrt(np.where(null, 1, sizes)))[:, None]
    within = basis.mT @ observed @ basis + identity * null[:, None, :]
    sound: Any = (np.linalg.eigvalsh(within) > 1e-3).all(axis=1)
    within = np.where(sound[:, None, None], within, identity)
    return basis @ np.linalg.inv(within) @ basis.mT, flat, sound
