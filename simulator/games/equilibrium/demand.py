"""Who travels and what they may choose, in the one form that the solvers read."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array

from simulator.compiled.jit import Floats, Integers, Structs
from simulator.errors import InputError
from simulator.games.equilibrium.curves import CostCurves


class DemandClass(NamedTuple):
    """Users who all choose among the same strategies.

    Attributes
    ----------
    demand
        Their total load, above 0.
    strategies
        Each strategy as a tuple of the resources that it uses, by index from 0.
    name
        What error messages call the class.

    Examples
    --------
    Pigou's two roads, of which one costs its load and the other always 1:

    >>> from simulator.games import equilibrium as solve
    >>> from simulator.games.game import Cost, Resource
    >>> roads = [Resource("short", Cost.polynomial(0, 1)), Resource("long", Cost.polynomial(1))]
    >>> users = [solve.DemandClass(demand=1.0, strategies=[(0,), (1,)])]
    >>> solve.wardrop_equilibrium(roads, users).shares
    (array([1., 0.]),)
    """

    demand: float
    strategies: Sequence[tuple[int, ...]]
    name: str = ""


class Assignment(NamedTuple):
    """The flow on each of some open strategies: what the solvers improve step by step.

    `uses` has a row for each strategy, with a 1 for each resource that it uses. Class k has the
    rows from first[k] up to first[k + 1].
    """

    first: Integers
    uses: csr_array
    flows: Floats

    @property
    def class_of(self) -> Integers:
        """Each strategy's class."""
        return np.repeat(np.arange(len(self.first) - 1), np.diff(self.first))

    def loads(self) -> Floats:
        """The load on each resource."""
        return self.uses.T @ self.flows

    def least(self, values: Floats) -> Floats:
        """The smallest of the strategies' values in each class."""
        return np.minimum.reduceat(values, self.first[:-1])

    def best(self, values: Floats) -> Integers:
        """The first strategy with the smallest value in each class."""
        return np.lexsort((values, self.class_of))[self.first[:-1]]


class Demand(Protocol):
    """What the solvers ask of the users: `ListedDemand`, or a network's `Trips`.

    A network has too many paths to list, so strategies are brought in as they become the cheapest.
    """

    @property
    def demands(self) -> Floats:
        """Each class's demand."""

    def reach(self) -> Floats:
        """A bound on each resource's load."""

    def all_or_nothing(self, curves: CostCurves, costs: Floats) -> Assignment:
        """Each class on its cheapest strategy."""

    def extend(self, curves: CostCurves, costs: Floats, assignment: Assignment) -> Assignment:
        """The same flows, among strategies that include each class's cheapest."""

    def shares(self, assignment: Assignment) -> tuple[Floats, ...]:
        """Each class's split over its listed strategies, or nothing where there is no list."""


def incidence(lengths: Structs, pieces: Iterable[Structs], resources: int) -> csr_array:
    """The matrix of strategies by resources, with each row's indices left in the order given.

    The indices come in pieces, so that Ctrl-C never waits for gigabytes to be copied.
    """
    starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
    ones, indices, stop = np.empty(starts[-1]), np.empty(starts[-1], np.int64), 0
    for piece in pieces:
        first, stop = stop, stop + len(piece)
        ones[first:stop], indices[first:stop] = 1, piece
    return csr_array((ones, indices, starts), shape=(len(lengths), resources))


class ListedDemand:
    """The `Demand` of classes whose strategies are all listed beforehand."""

    def __init__(self, curves: CostCurves, classes: Sequence[DemandClass]) -> None:
        self.demands = np.array([each.demand for each in classes], np.float64)
        if not (len(classes) and np.all((self.demands > 0) & (self.demands < np.inf))):
            raise InputError("every class needs a finite demand above 0", "leave out empty ones")
        strategies = [strategy for each in classes for strategy in each.strategies]
        indices = np.fromiter(itertools.chain.from_iterable(strategies), np.int64)
        if not np.all((indices >= 0) & (indices < len(curves.resources))):
            raise InputError("a strategy uses a resource that does not exist", "count from 0")
        uses = incidence(np.array([*map(len, strategies)]), [indices], len(curves.resources))
        self._sizes = np.array([len(each.strategies) for each in classes])
        self._open = np.flatnonzero(uses @ curves.closed.astype(float) == 0)
        first = np.searchsorted(self._open, np.concatenate([[0], np.cumsum(self._sizes)]))
        if not (counts := np.diff(first)).all():
            index = int(counts.argmin())
            cause = f"{classes[index].name or f'class {index}'} has no open strategy"
            raise InputError(cause, "reopen a resource, or add a strategy that avoids it")
        self.assignment = Assignment(first, uses[self._open], np.zeros(len(self._open)))

    def reach(self) -> Floats:
        class_of, size = self.assignment.class_of, len(self.demands)
        used = incidence(np.ones(len(class_of)), [class_of], size).T @ self.assignment.uses
        return (used > 0).T @ self.demands

    def all_or_nothing(self, curves: CostCurves, costs: Floats) -> Assignment:
        flows = np.zeros(len(self._open))
        flows[self.assignment.best(self.assignment.uses @ costs)] = self.demands
        return self.assignment._replace(flows=flows)

    def extend(self, curves: CostCurves, costs: Floats, assignment: Assignment) -> Assignment:
        return assignment

    def shares(self, assignment: Assignment) -> tuple[Floats, ...]:
        shares = np.zeros(self._sizes.sum())
        shares[self._open] = assignment.flows / self.demands[assignment.class_of]
        return tuple(np.split(shares, np.cumsum(self._sizes)[:-1]))


def as_demand(curves: CostCurves, demand: Demand | Sequence[DemandClass]) -> Demand:
    """A list of classes as a `Demand`. A network's trips are one already."""
    return ListedDemand(curves, demand) if isinstance(demand, Sequence) else demand
