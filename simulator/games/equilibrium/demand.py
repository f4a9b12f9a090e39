"""Who travels and what they may choose, in the one form that the solvers read."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array

from simulator.compiled.jit import Floats, Integers, Structs
from simulator.errors import InputError
from simulator.games.equilibrium.curves import Curves


class DemandClass(NamedTuple):
    """Users with the same strategies, each a tuple of resource indices. `name` is for messages."""

    demand: float
    strategies: Sequence[tuple[int, ...]]
    name: str = ""


class Columns(NamedTuple):
    """Open strategies and their flows. Class k has the rows first[k] to first[k + 1] of `uses`."""

    first: Integers
    uses: csr_array
    flows: Floats

    @property
    def owners(self) -> Integers:
        """Each strategy's class."""
        return np.repeat(np.arange(len(self.first) - 1), np.diff(self.first))

    def loads(self) -> Floats:
        """The load on each resource."""
        return self.uses.T @ self.flows

    def least(self, values: Floats) -> Floats:
        """The smallest of the strategies' values in each class."""
        return np.minimum.reduceat(values, self.first[:-1])

    def best(self, values: Floats) -> Integers:
        """The first strategy with that value in each class."""
        return np.lexsort((values, self.owners))[self.first[:-1]]


class Demand(Protocol):
    """Classes of users, whose strategies may be too many to list."""

    @property
    def demands(self) -> Floats:
        """Each class's demand."""

    def reach(self) -> Floats:
        """A bound on each resource's load."""

    def all_or_nothing(self, curves: Curves, prices: Floats) -> Columns:
        """Each class on its cheapest strategy."""

    def extend(self, curves: Curves, prices: Floats, columns: Columns) -> Columns:
        """The same flows, among strategies that include each class's cheapest."""

    def shares(self, columns: Columns) -> tuple[Floats, ...]:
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


class Listed:
    """The demand of classes that list their strategies."""

    def __init__(self, curves: Curves, classes: Sequence[DemandClass]) -> None:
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
        self.columns = Columns(first, uses[self._open], np.zeros(len(self._open)))

    def reach(self) -> Floats:
        owners, size = self.columns.owners, len(self.demands)
        used = incidence(np.ones(len(owners)), [owners], size).T @ self.columns.uses
        return (used > 0).T @ self.demands

    def all_or_nothing(self, curves: Curves, prices: Floats) -> Columns:
        flows = np.zeros(len(self._open))
        flows[self.columns.best(self.columns.uses @ prices)] = self.demands
        return self.columns._replace(flows=flows)

    def extend(self, curves: Curves, prices: Floats, columns: Columns) -> Columns:
        return columns

    def shares(self, columns: Columns) -> tuple[Floats, ...]:
        shares = np.zeros(self._sizes.sum())
        shares[self._open] = columns.flows / self.demands[columns.owners]
        return tuple(np.split(shares, np.cumsum(self._sizes)[:-1]))


def as_demand(curves: Curves, demand: Demand | Sequence[DemandClass]) -> Demand:
    """A network's trips as they are, or listed classes packed."""
    return Listed(curves, demand) if isinstance(demand, Sequence) else demand
