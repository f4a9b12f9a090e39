"""The slope and curvature of the likelihood at a maximum, and how clusters' scores scatter."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.estimation.inference.clustering import Clustering
from simulator.estimation.likelihood.objective import Evaluation
from simulator.estimation.likelihood.problem import Problem
from simulator.estimation.likelihood.sample import sum_by_group

_SINGULAR = 1e-9
_REGULAR_KAPPA = 0.9


class ScoreMoments(NamedTuple):
    """The score at some x, the Fisher information, and the score's variance over clusters.

    `scale` gives the information a unit diagonal, and is 0 for an entry that has no effect.
    """

    score: Floats
    expected: Floats
    scatter: Floats
    scale: Floats


@dataclasses.dataclass(frozen=True, eq=False)
class Information:
    """The likelihood's derivatives at the maximum x[problem, entry].

    `subjects` has each subject's own log-likelihood, score and information there.
    """

    problem: Problem
    clustering: Clustering
    x: Floats
    subjects: Evaluation

    @functools.cached_property
    def moments(self) -> ScoreMoments:
        """The score's moments at x."""
        return self._moments_at(self.x, self.subjects)

    @functools.cached_property
    def regular_x(self) -> Floats:
        """x, with κ kept away from 1.

        At 1 the information is singular, as κ differs from λ only to second order. The data still
        tell them apart, and the information a little way in shows how well.
        """
        x, kappas = self.x.copy(), self.problem.kappas
        x[:, kappas] = np.minimum(x[:, kappas], _REGULAR_KAPPA)
        return x

    @functools.cached_property
    def regular(self) -> ScoreMoments:
        """The score's moments at `regular_x`."""
        if np.array_equal(x := self.regular_x, self.x):
            return self.moments
        return self._moments_at(x, self.problem.objective.by_subject(self.problem.by_unit(x)))

    @functools.cached_property
    def observed(self) -> Floats:
        """Minus the Hessian, by central differences of the exact gradient."""
        x, scale = self.x, self.moments.scale
        if not x.size:
            return np.zeros((len(x), 0, 0))
        long_step = self.problem.bounds.long_step(x)
        steps = 1e-4 * np.where(scale > 0, np.minimum(long_step, 10 * scale), long_step)
        moves = np.eye(x.shape[1])[:, None, :] * steps
        down, up = np.split(self.problem(np.concatenate([x - moves, x + moves]), True).gradient, 2)
        hessian = (down - up).swapaxes(0, 1) / (2 * steps[:, :, None])
        return (hessian + hessian.mT) / 2

    def _moments_at(self, x: Floats, subjects: Evaluation) -> ScoreMoments:
        """The moments at any x. For a mixture, the scores' outer product is the information."""
        problem, objective = self.problem, self.problem.objective
        piece, unit, cluster = self.clustering.membership
        count, units = self.clustering.counts, problem.sample.units
        prior = problem.total(objective.penalty(problem.by_unit(x)))
        sums = Evaluation(*(sum_by_group(each, problem.sample.unit, units) for each in subjects))
        _, score, expected = map(np.add, problem.total(sums), prior)
        scores = sum_by_group(subjects.gradient, piece, len(unit))
        scores -= (sums.gradient / count[:, None])[unit]  # not 0 on a bound
        scores *= np.sqrt(count / np.maximum(count - 1, 1))[unit, None]
        if problem.is_joint:  # a cluster that spans units counts once
            whole = np.zeros((cluster.max() + 1, x.shape[1]))
            np.add.at(whole, (cluster[:, None], problem.places[unit]), scores)
            scatter = (whole.T @ whole)[None]
        else:
            scatter = sum_by_group(scores[:, :, None] * scores[:, None, :], unit, units)
        informed = diagonal(expected) * problem.bounds.long_step(x) ** 2 > 1e-7
        scale = informed / np.sqrt(np.where(informed, diagonal(expected), 1.0))
        return ScoreMoments(score, expected, scatter + prior.curvature, scale)


def diagonal(matrices: Floats) -> Floats:
    """The diagonal of each problem's matrix."""
    return np.einsum("nii->ni", matrices)


def informed_basis(expected: Floats, scale: Floats) -> tuple[Floats, Any]:
    """A basis in which `expected` is the identity, and the entries that are not all within it.

    A direction without information has a column of zeros.
    """
    sizes, directions = np.linalg.eigh(scale[:, :, None] * expected * scale[:, None, :])
    null = sizes < _SINGULAR
    flat: Any = (directions**2 * null[:, None, :]).sum(axis=2) > 1e-6
    lengths = ~null / np.sqrt(np.where(null, 1, sizes))
    return scale[:, :, None] * directions * lengths[:, None], flat
