"""The covariance of the estimates, and which of them the data cannot pin down."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from simulator.compiled.jit import Floats, Integers
from simulator.estimation.model import family
from simulator.estimation.objective import Local, summed
from simulator.estimation.problem import Problem
from simulator.estimation.search import Solution

_SINGULAR = 1e-9
_PLATEAU = 100  # a standard error of so many long steps: the likelihood is as good as level
_REGULAR_KAPPA = 0.9
_MOST_KAPPA_ERROR = 0.7  # set by analysis/estimation_bounds.py, to match λ's spread at κ = 1


class Moments(NamedTuple):
    """The score at some x, the Fisher information, and the score's variance over clusters.

    `scale` gives the information a unit diagonal, and is 0 for an entry that has no effect.
    """

    score: Floats
    expected: Floats
    scatter: Floats
    scale: Floats


@dataclasses.dataclass(frozen=True, eq=False)
class Inference:
    """A solution and the cluster of each subject. Arrays are [problem, entry] unless stated.

    An entry on a bound is held there: small changes in the data would not move it, so the others
    vary as they do when it is fixed (Andrews, 1999).
    """

    solution: Solution
    cluster_of_subject: Integers

    @functools.cached_property
    def problem(self) -> Problem:
        """What was maximised."""
        return Problem(self.solution.objective)

    @functools.cached_property
    def x(self) -> Floats:
        """The maximum."""
        return self.problem.joined(self.solution.x)

    @functools.cached_property
    def subjects(self) -> Local:
        """Each subject's log-likelihood, score and information."""
        return self.solution.objective.by_subject(self.solution.x)

    @functools.cached_property
    def membership(self) -> tuple[Integers, Integers, Integers]:
        """Clusters cut along units: each subject's piece, and each piece's unit and cluster."""
        unit, size = self.solution.objective.data.unit, self.cluster_of_subject.max() + 1
        pairs, piece = np.unique(unit * size + self.cluster_of_subject, return_inverse=True)
        return piece, pairs // size, pairs % size

    @functools.cached_property
    def clusters(self) -> Integers:
        """How many clusters each unit has."""
        return np.bincount(self.membership[1])

    @functools.cached_property
    def unit_freedom(self) -> Floats:
        """Each unit's degrees of freedom; infinite where nothing is clustered."""
        return np.where(self.clusters > 1, self.clusters - 1.0, np.inf)

    @functools.cached_property
    def total_freedom(self) -> float:
        """The degrees of freedom of what rests on all units."""
        if np.isinf(total := float(self.unit_freedom.sum())):
            return total
        return min(total, float(self.cluster_of_subject.max()))

    @functools.cached_property
    def freedom(self) -> Floats:
        """The degrees of freedom of each entry's t statistic."""
        own = self.unit_freedom[:, None]
        return self.problem.joined(np.where(self.problem.shared, self.total_freedom, own))

    @functools.cached_property
    def on_bound(self) -> Any:
        """Whether each entry is at an end of the range searched."""
        return (self.x <= self.problem.box.lower) | (self.x >= self.problem.box.upper)

    @functools.cached_property
    def flat(self) -> Any:
        """Whether each entry can change, with others or alone, at no cost in likelihood."""
        held = self.on_bound | (self._regular_x != self.x)
        basis, singular = _informed(self._moments.expected, self._moments.scale * ~held)
        # Where choices are predicted perfectly, λ runs off and the search stops on a plateau.
        reach = self.problem.box.reach(self.x)
        rates = [family(name) == "lambda" for name in self.problem.names]
        reach[:, rates] += 1 / self.solution.objective.data.scale
        vague = (basis**2).sum(axis=2) * self._cluster_size[:, None] > (_PLATEAU * reach) ** 2
        regular = self._regular
        return _informed(regular.expected, regular.scale)[1] | (singular & ~held) | vague

    @functools.cached_property
    def covariance(self) -> Floats:
        """The sandwich, with a limit on κ's error and on what that passes to the others.

        Without it they would grow without end as κ nears 1, though κ can only move from 0 to 1.
        """
        covariance = self._sandwich.copy()
        for entry in self.problem.kappas:
            wide = covariance[:, entry, entry] > _MOST_KAPPA_ERROR**2
            variance = covariance[wide, entry, entry][:, None]
            path = covariance[wide, :, entry] / variance
            excess = (variance - _MOST_KAPPA_ERROR**2) * path
            covariance[wide] -= excess[:, :, None] * path[:, None, :]
        return covariance

    @functools.cached_property
    def _sandwich(self) -> Floats:
        """Over clusters; with one cluster, the inverse of the information."""
        bread = self._inverse
        sandwich = bread @ self._moments.scatter @ bread
        naive = bread * self._cluster_size[:, None, None]
        # Clusters whose scores all agree, as when nobody ever switches, would show no error at all.
        blind = (_diagonal(sandwich) < 1e-6 * _diagonal(naive)).any(axis=1) | ~self._is_clustered
        return np.where(blind[:, None, None], naive, sandwich)

    @functools.cached_property
    def design_effects(self) -> Floats:
        """How many times clustering inflates each entry's variance and likelihood ratio.

        An entry that has none of its own, being flat, takes the mean of the others'.
        """
        robust, naive = _diagonal(self._sandwich), _diagonal(self._inverse)
        effects = np.divide(robust, naive, np.zeros_like(naive), where=naive > 0)
        if self.on_bound.any():
            effects = np.where(self.on_bound, self._effects_on_bounds(), effects)
        size = self._cluster_size[:, None]
        known = (effects > 1e-6 * size) & ~self.flat
        count, total = known.sum(1, keepdims=True), (effects * known).sum(1, keepdims=True)
        usual = np.where(count > 0, total / np.maximum(count, 1), size)
        return np.where(self._is_clustered[:, None], np.where(known, effects, usual), 1.0)

    @functools.cached_property
    def pressure(self) -> Floats:
        """By how many standard errors an entry would pass its bound if it could; otherwise 0."""
        paths, (score, expected, scatter, _) = self._paths, self._regular
        outward = np.where(self.x <= self.problem.box.lower, -1.0, 1.0)
        push = outward * np.einsum("nij,ni->nj", paths, score)
        spread = np.where(self._is_clustered[:, None, None], scatter, expected)
        variance, fisher = (_diagonal(paths.mT @ each @ paths) for each in (spread, expected))
        usable = self.on_bound & ~self.flat & (variance > 1e-6 * fisher) & (fisher > 0)
        return np.where(usable, np.maximum(push, 0) / np.sqrt(np.where(usable, variance, 1)), 0)

    @functools.cached_property
    def _is_clustered(self) -> Any:
        return np.array([True]) if self.problem.is_joint else self.clusters > 1

    @functools.cached_property
    def _cluster_size(self) -> Floats:
        """The design effect if the subjects of a cluster told no more than one of them does."""
        sizes = np.bincount(self.solution.objective.data.unit) / self.clusters
        return np.where(self._is_clustered, sizes.mean() if self.problem.is_joint else sizes, 1.0)

    @functools.cached_property
    def _moments(self) -> Moments:
        return self._moments_at(self.x, self.subjects)

    @functools.cached_property
    def _regular_x(self) -> Floats:
        """x, with κ kept away from 1.

        At 1 the information is singular, as κ differs from λ only to second order. The data still
        tell them apart, and the information a little way in shows how well.
        """
        x, kappas = self.x.copy(), self.problem.kappas
        x[:, kappas] = np.minimum(x[:, kappas], _REGULAR_KAPPA)
        return x

    @functools.cached_property
    def _regular(self) -> Moments:
        if np.array_equal(x := self._regular_x, self.x):
            return self._moments
        return self._moments_at(x, self.solution.objective.by_subject(self.problem.by_unit(x)))

    def _moments_at(self, x: Floats, subjects: Local) -> Moments:
        """A mixture has no Fisher information, and the outer product of its scores stands in."""
        problem, objective = self.problem, self.solution.objective
        (piece, unit, cluster), count, units = self.membership, self.clusters, objective.data.units
        prior = problem.total(objective.penalty(problem.by_unit(x)))
        sums = Local(*(summed(each, objective.data.unit, units) for each in subjects))
        _, score, expected = map(np.add, problem.total(sums), prior)
        scores = summed(subjects.gradient, piece, len(unit))
        scores -= (sums.gradient / count[:, None])[unit]  # not 0 on a bound
        scores *= np.sqrt(count / np.maximum(count - 1, 1))[unit, None]
        if problem.is_joint:  # a cluster that spans units counts once
            whole = np.zeros((cluster.max() + 1, x.shape[1]))
            np.add.at(whole, (cluster[:, None], problem.places[unit]), scores)
            scatter = (whole.T @ whole)[None]
        else:
            scatter = summed(scores[:, :, None] * scores[:, None, :], unit, units)
        informed = _diagonal(expected) * problem.box.reach(x) ** 2 > 1e-7
        scale = informed / np.sqrt(np.where(informed, _diagonal(expected), 1.0))
        return Moments(score, expected, scatter + prior.curvature, scale)

    @functools.cached_property
    def _observed(self) -> Floats:
        """Minus the Hessian, by central differences of the exact gradient."""
        x, scale = self.x, self._moments.scale
        if not x.size:
            return np.zeros((len(x), 0, 0))
        reach = self.problem.box.reach(x)
        steps = 1e-4 * np.where(scale > 0, np.minimum(reach, 10 * scale), reach)
        moves = np.eye(x.shape[1])[:, None, :] * steps
        down, up = np.split(self.problem(np.concatenate([x - moves, x + moves]), True).gradient, 2)
        hessian = (down - up).swapaxes(0, 1) / (2 * steps[:, :, None])
        return (hessian + hessian.mT) / 2

    @functools.cached_property
    def _inverse(self) -> Floats:
        """The inverse of the observed information of the entries that are not on a bound.

        The Fisher information equals it only if the model is right, which it is not for unlike
        subjects. So that stands in only where the observed one is not positive.
        """
        basis, flat = _informed(self._moments.expected, self._moments.scale * ~self.on_bound)
        identity, unused = np.eye(self.x.shape[1]), np.array(~basis.any(axis=1))
        within = basis.mT @ self._observed @ basis + identity * unused[:, None, :]
        sound: Any = (np.linalg.eigvalsh(within) > 1e-3).all(axis=1)
        inverse = basis @ np.linalg.inv(np.where(sound[:, None, None], within, identity)) @ basis.mT
        for entry in self.problem.kappas:
            # Along the ridge of λ and κ the observed curvature is mostly noise, and where it
            # exceeds the expected one it would promise a precision that is not there.
            path, variance = inverse[:, :, entry], inverse[:, entry, entry]
            fisher = np.einsum("ni,nij,nj->n", path, self._moments.expected, path)
            usable = (variance > 0) & (fisher > 0) & ~flat[:, entry]
            extra = np.maximum(1 / fisher[usable] - 1 / variance[usable], 0)
            inverse[usable] += extra[:, None, None] * path[usable, :, None] * path[usable, None, :]
        return inverse

    @functools.cached_property
    def _paths(self) -> Floats:
        """A column for each entry on a bound: it moves by 1, and the free ones follow."""
        basis = _informed(self._regular.expected, self._regular.scale * ~self.on_bound)[0]
        return np.eye(self.x.shape[1]) - basis @ basis.mT @ self._regular.expected

    def _effects_on_bounds(self) -> Floats:
        """The variance of the score over the curvature, along each of `_paths`."""
        paths, (_, expected, scatter, _) = self._paths, self._regular
        variance, fisher, observed = (
            _diagonal(paths.mT @ each @ paths) for each in (scatter, expected, self._observed)
        )
        # On a bound the observed curvature can be anything, so it may only widen, and not by much.
        is_regular = (self._regular_x == self.x).all(axis=1, keepdims=True)
        curvature = np.where(is_regular, np.clip(observed, fisher / 4, fisher), fisher)
        return np.divide(variance, curvature, np.zeros_like(variance), where=curvature > 0)


def critical(freedom: Floats, level: float) -> Floats:
    """How many standard errors an interval reaches to each side."""
    return special.stdtrit(np.minimum(freedom, 1e9), (1 + level) / 2)


def _diagonal(matrices: Floats) -> Floats:
    return np.einsum("nii->ni", matrices)


def _informed(expected: Floats, scale: Floats) -> tuple[Floats, Any]:
    """A basis in which `expected` is the identity, and the entries that are not all within it.

    A direction without information has a column of zeros.
    """
    sizes, directions = np.linalg.eigh(scale[:, :, None] * expected * scale[:, None, :])
    null = sizes < _SINGULAR
    flat: Any = (directions**2 * null[:, None, :]).sum(axis=2) > 1e-6
    lengths = ~null / np.sqrt(np.where(null, 1, sizes))
    return scale[:, :, None] * directions * lengths[:, None], flat
