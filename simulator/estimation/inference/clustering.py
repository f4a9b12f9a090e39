"""How subjects fall into clusters, and the degrees of freedom that leaves."""

import dataclasses
import functools
from typing import Any

import numpy as np
from scipy import special

from simulator.compiled.jit import Floats, Integers
from simulator.estimation.likelihood.problem import Problem


@dataclasses.dataclass(frozen=True, eq=False)
class Clustering:
    """The cluster of each of a problem's subjects."""

    problem: Problem
    of_subject: Integers

    @functools.cached_property
    def membership(self) -> tuple[Integers, Integers, Integers]:
        """Each subject's piece, and each piece's unit and cluster.

        A piece is the part of a cluster that lies in one unit.
        """
        unit, size = self.problem.sample.unit, self.of_subject.max() + 1
        pairs, piece = np.unique(unit * size + self.of_subject, return_inverse=True)
        return piece, pairs // size, pairs % size

    @functools.cached_property
    def counts(self) -> Integers:
        """How many clusters each unit has."""
        return np.bincount(self.membership[1])

    @functools.cached_property
    def unit_freedom(self) -> Floats:
        """Each unit's degrees of freedom; infinite where nothing is clustered."""
        return np.where(self.counts > 1, self.counts - 1.0, np.inf)

    @functools.cached_property
    def total_freedom(self) -> float:
        """The degrees of freedom of what rests on all units."""
        if np.isinf(total := float(self.unit_freedom.sum())):
            return total
        return min(total, float(self.of_subject.max()))

    @functools.cached_property
    def freedom(self) -> Floats:
        """The degrees of freedom of each entry's t statistic."""
        own = self.unit_freedom[:, None]
        return self.problem.joined(np.where(self.problem.shared, self.total_freedom, own))

    @functools.cached_property
    def is_clustered(self) -> Any:
        """Whether each problem has several clusters."""
        return np.array([True]) if self.problem.is_joint else self.counts > 1

    @functools.cached_property
    def size(self) -> Floats:
        """The mean number of subjects in a cluster: the design effect if they were all copies."""
        sizes = np.bincount(self.problem.sample.unit) / self.counts
        return np.where(self.is_clustered, sizes.mean() if self.problem.is_joint else sizes, 1.0)


def critical_t(freedom: Floats, level: float) -> Floats:
    """How many standard errors an interval reaches to each side."""
    return special.stdtrit(np.minimum(freedom, 1e9), (1 + level) / 2)
