"""How the loads of logit users respond to costs, as a matrix over resources."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import LinearOperator, cg, eigsh

from simulator.compiled.jit import Floats, Integers
from simulator.games.equilibrium.demand import Assignment

_DENSE_SOLVE = 2000  # resources; a larger factorisation would keep Ctrl-C waiting
_DENSE_EIGENVALUE = 100


class StrategyDifferences:
    """Each strategy's resources less those of a reference strategy of its class.

    Only differences matter to choice. Taking them first keeps large common costs from rounding.
    """

    def __init__(self, assignment: Assignment, references: Integers) -> None:
        self.first, self.class_of = assignment.first, assignment.class_of
        self.matrix = csr_array(assignment.uses - assignment.uses[references[self.class_of]])
        self.varying = np.unique(self.matrix.indices)

    def totals(self, values: Floats) -> Floats:
        """For each strategy, the sum of the values over its class."""
        return np.add.reduceat(values, self.first[:-1])[self.class_of]

    def log_shares(self, utilities: Floats) -> Floats:
        """The log-softmax within each class."""
        utilities = utilities - np.maximum.reduceat(utilities, self.first[:-1])[self.class_of]
        return utilities - np.log(self.totals(np.exp(utilities)))

    def load_change(self, shares: Floats, weights: Floats, utilities: Floats) -> Floats:
        """The first-order change in loads as utilities rise. `weights` are the classes' demands."""
        centred = utilities - self.totals(shares * utilities)
        return self.matrix.T @ (weights[self.class_of] * shares * centred)


class LoadResponse:
    """How a small change in costs feeds back on itself through the loads of logit users.

    It is the matrix K = √D·M·√D over resources. D holds the costs' slopes, and M sums, over the
    classes, a weight times the covariance of the resources that a user takes.
    """

    def __init__(
        self, differences: StrategyDifferences, shares: Floats, weights: Floats, slopes: Floats
    ) -> None:
        self._differences, self._shares, self._weights = differences, shares, weights
        usable = np.isfinite(slopes) & (slopes > 0)
        self._active = differences.varying[usable[differences.varying]]
        self._roots = np.sqrt(slopes[self._active])
        rows = np.flatnonzero(shares > 1e-100)  # the rest change nothing, and slow the arithmetic
        class_of = differences.class_of[rows]
        scaled = differences.matrix[rows][:, self._active] @ diags_array(self._roots)
        averaging = csr_array(
            (shares[rows] * np.sqrt(weights[class_of]), (class_of, np.arange(len(rows)))),
            shape=(len(weights), len(rows)),
        )
        self._each = diags_array(np.sqrt(shares[rows] * weights[class_of])) @ scaled
        self._means = averaging @ scaled

    def largest_eigenvalue(self) -> float:
        """The largest eigenvalue of K."""
        if not self._diagonal().any():
            return 0.0
        if len(self._active) <= _DENSE_EIGENVALUE:
            return float(np.linalg.eigvalsh(self._dense())[-1])
        start = np.random.default_rng(0).normal(size=len(self._active))
        return float(eigsh(self._operator(self._times), 1, which="LA", v0=start, tol=1e-12)[0][0])

    def damp(self, change: Floats, push: Floats | float = 0.0) -> Floats:
        """Solve (I + D·M)·x = change + D·push: what is left of a cost change once loads react."""
        differences, result = self._differences, change.copy()
        reaction = differences.load_change(self._shares, self._weights, differences.matrix @ change)
        right = self._roots * (reaction - push)[self._active]
        if not right.any():
            return result
        if len(right) <= _DENSE_SOLVE:
            solution = np.linalg.solve(self._dense() + np.eye(len(right)), right)
        else:
            solution = cg(
                self._operator(lambda vector: vector + self._times(vector)),
                right,
                rtol=1e-14,
                atol=1e-3 * min(np.linalg.norm(change) / self._roots.max(), np.linalg.norm(right)),
                M=diags_array(1 / (1 + self._diagonal())),
            )[0]
        result[self._active] -= self._roots * solution
        return result

    def _times(self, vector: Floats) -> Floats:
        return self._each.T @ (self._each @ vector) - self._means.T @ (self._means @ vector)

    def _diagonal(self) -> Floats:
        return np.maximum(self._each.power(2).sum(axis=0) - self._means.power(2).sum(axis=0), 0)

    def _dense(self) -> Floats:
        return (self._each.T @ self._each).toarray() - (self._means.T @ self._means).toarray()

    def _operator(self, times: Callable[[Floats], Floats]) -> LinearOperator:
        return LinearOperator((len(self._active),) * 2, times, dtype=float)
