"""The covariance of the estimates, and which of them the data cannot pin down."""

import dataclasses
import functools
from typing import Any

import numpy as np

from simulator.compiled.jit import Floats, Integers
from simulator.estimation.inference.clustering import Clustering
from simulator.estimation.inference.information import Information, diagonal, informed_basis
from simulator.estimation.likelihood.objective import Evaluation
from simulator.estimation.likelihood.problem import Problem
from simulator.estimation.likelihood.sample import EstimationSample
from simulator.estimation.likelihood.search import Solution
from simulator.estimation.likelihood.specification import Specification, base_name

_PLATEAU = 100  # a standard error of so many long steps: the likelihood is as good as level
_MOST_KAPPA_ERROR = 0.7  # set by analysis/estimation_bounds.py, to match λ's spread at κ = 1


@dataclasses.dataclass(frozen=True, eq=False)
class Inference:
    """The uncertainty of a solution, given each subject's cluster.

    Arrays are [problem, entry] unless stated. An entry on a bound is held there: small changes in
    the data would not move it, so the others vary as they do when it is fixed (Andrews, 1999).
    """

    solution: Solution
    cluster_of_subject: Integers

    @property
    def model(self) -> Specification:
        """The model that was fitted."""
        return self.solution.model

    @property
    def sample(self) -> EstimationSample:
        """What it was fitted to."""
        return self.solution.sample

    @functools.cached_property
    def problem(self) -> Problem:
        """What was maximised."""
        return Problem(self.model, self.sample)

    @functools.cached_property
    def x(self) -> Floats:
        """The maximum."""
        return self.problem.joined(self.solution.x)

    @functools.cached_property
    def subjects(self) -> Evaluation:
        """Each subject's log-likelihood, score and information."""
        return self.solution.objective.by_subject(self.solution.x)

    @functools.cached_property
    def clustering(self) -> Clustering:
        """The clusters, and the degrees of freedom that they leave."""
        return Clustering(self.problem, self.cluster_of_subject)

    @functools.cached_property
    def information(self) -> Information:
        """The likelihood's derivatives at the maximum."""
        return Information(self.problem, self.clustering, self.x, self.subjects)

    @functools.cached_property
    def on_bound(self) -> Any:
        """Whether each entry is at an end of the range searched."""
        return (self.x <= self.problem.bounds.lower) | (self.x >= self.problem.bounds.upper)

    @functools.cached_property
    def flat(self) -> Any:
        """Whether each entry can change, with others or alone, at no cost in likelihood."""
        held = self.on_bound | (self.information.regular_x != self.x)
        moments = self.information.moments
        basis, singular = informed_basis(moments.expected, moments.scale * ~held)
        # Where choices are predicted perfectly, λ runs off and the search stops on a plateau.
        long_step = self.problem.bounds.long_step(self.x)
        rates = [base_name(name) == "lambda" for name in self.problem.names]
        long_step[:, rates] += 1 / self.sample.scale
        vague = (basis**2).sum(axis=2) * self.clustering.size[:, None] > (_PLATEAU * long_step) ** 2
        regular = self.information.regular
        return informed_basis(regular.expected, regular.scale)[1] | (singular & ~held) | vague

    @functools.cached_property
    def covariance(self) -> Floats:
        """The sandwich covariance, with a cap on κ's error and on what that passes to the others.

        Without the cap they would grow without end as κ nears 1, though κ can only move from 0 to
        1.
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
        """The cluster-robust covariance; with one cluster, the inverse of the information."""
        bread = self._inverse
        sandwich = bread @ self.information.moments.scatter @ bread
        naive = bread * self.clustering.size[:, None, None]
        # Clusters whose scores all agree, as when nobody ever switches, would show no error at all.
        all_agree = (diagonal(sandwich) < 1e-6 * diagonal(naive)).any(axis=1)
        blind = all_agree | ~self.clustering.is_clustered
        return np.where(blind[:, None, None], naive, sandwich)

    @functools.cached_property
    def design_effects(self) -> Floats:
        """How many times clustering inflates each entry's variance and likelihood ratio.

        An entry that has none of its own, being flat, takes the mean of the others'.
        """
        robust, naive = diagonal(self._sandwich), diagonal(self._inverse)
        effects = np.divide(robust, naive, np.zeros_like(naive), where=naive > 0)
        if self.on_bound.any():
            effects = np.where(self.on_bound, self._effects_on_bounds(), effects)
        size = self.clustering.size[:, None]
        known = (effects > 1e-6 * size) & ~self.flat
        count, total = known.sum(1, keepdims=True), (effects * known).sum(1, keepdims=True)
        usual = np.where(count > 0, total / np.maximum(count, 1), size)
        return np.where(self.clustering.is_clustered[:, None], np.where(known, effects, usual), 1.0)

    @functools.cached_property
    def pressure(self) -> Floats:
        """By how many standard errors an entry would pass its bound if it could; otherwise 0."""
        paths, (score, expected, scatter, _) = self._paths, self.information.regular
        outward = np.where(self.x <= self.problem.bounds.lower, -1.0, 1.0)
        push = outward * np.einsum("nij,ni->nj", paths, score)
        spread = np.where(self.clustering.is_clustered[:, None, None], scatter, expected)
        variance, fisher = (diagonal(paths.mT @ each @ paths) for each in (spread, expected))
        usable = self.on_bound & ~self.flat & (variance > 1e-6 * fisher) & (fisher > 0)
        return np.where(usable, np.maximum(push, 0) / np.sqrt(np.where(usable, variance, 1)), 0)

    @functools.cached_property
    def _inverse(self) -> Floats:
        """The inverse of the observed information of the entries that are not on a bound.

        The Fisher information equals it only if the model is right, which it is not for unlike
        subjects. So that stands in only where the observed one is not positive.
        """
        moments = self.information.moments
        basis, flat = informed_basis(moments.expected, moments.scale * ~self.on_bound)
        identity, unused = np.eye(self.x.shape[1]), np.array(~basis.any(axis=1))
        within = basis.mT @ self.information.observed @ basis + identity * unused[:, None, :]
        sound: Any = (np.linalg.eigvalsh(within) > 1e-3).all(axis=1)
        inverse = basis @ np.linalg.inv(np.where(sound[:, None, None], within, identity)) @ basis.mT
        for entry in self.problem.kappas:
            # Along the ridge of λ and κ the observed curvature is mostly noise, and where it
            # exceeds the expected one it would promise a precision that is not there.
            path, variance = inverse[:, :, entry], inverse[:, entry, entry]
            fisher = np.einsum("ni,nij,nj->n", path, moments.expected, path)
            usable = (variance > 0) & (fisher > 0) & ~flat[:, entry]
            extra = np.maximum(1 / fisher[usable] - 1 / variance[usable], 0)
            inverse[usable] += extra[:, None, None] * path[usable, :, None] * path[usable, None, :]
        return inverse

    @functools.cached_property
    def _paths(self) -> Floats:
        """A column for each entry on a bound: it moves by 1, and the free ones follow."""
        regular = self.information.regular
        basis = informed_basis(regular.expected, regular.scale * ~self.on_bound)[0]
        return np.eye(self.x.shape[1]) - basis @ basis.mT @ regular.expected

    def _effects_on_bounds(self) -> Floats:
        """The variance of the score over the curvature, along each of `_paths`."""
        paths, (_, expected, scatter, _) = self._paths, self.information.regular
        variance, fisher, observed = (
            diagonal(paths.mT @ each @ paths)
            for each in (scatter, expected, self.information.observed)
        )
        # On a bound the observed curvature can be anything, so it may only widen, and not by much.
        is_regular = (self.information.regular_x == self.x).all(axis=1, keepdims=True)
        curvature = np.where(is_regular, np.clip(observed, fisher / 4, fisher), fisher)
        return np.divide(variance, curvature, np.zeros_like(variance), where=curvature > 0)
