"""A network's origin-destination pairs, as a demand whose strategies are all its paths."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack

from simulator.compiled.jit import Floats, Integers
from simulator.errors import InputError
from simulator.games.equilibrium.curves import Curves
from simulator.games.equilibrium.demand import Columns, incidence
from simulator.games.network.graph import Network
from simulator.games.network.shortest import Tree, shorter_paths, shortest_tree

_BLOCK = 20_000


@dataclasses.dataclass(frozen=True, eq=False)
class Trips:
    """The pairs with trips between two zones, by origin and then destination.

    Attributes
    ----------
    origins, destinations
        Positions in `network.nodes`.
    within_zones
        The trips that start and end in one zone. They use no link, and are in no pair.
    """

    network: Network
    origins: Integers
    destinations: Integers
    demands: Floats
    within_zones: float = 0.0

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences to show the user about how the network's and the trips' files were read."""
        note = f"{self.within_zones:,.10g} trips stay within a zone, use no link and are left out."
        return (*self.network.notes, note) if self.within_zones else self.network.notes

    def pair_name(self, pair: int) -> str:
        """Like `1 to 6`."""
        nodes = self.network.nodes
        return f"{nodes[self.origins[pair]]} to {nodes[self.destinations[pair]]}"

    def with_demands(self, demands: ArrayLike) -> "Trips":
        """The same pairs with other demands."""
        demands = np.array(demands, np.float64)
        if demands.shape != self.demands.shape or not np.all((demands > 0) & (demands < np.inf)):
            raise InputError("each pair needs one finite demand above 0", "give them in its order")
        return dataclasses.replace(self, demands=demands)

    def trees(self, prices: Floats) -> Iterator[tuple[slice, Tree]]:
        """Each origin's pairs and its shortest paths."""
        starts = np.flatnonzero(np.diff(self.origins, prepend=-1, append=-1))
        for first, stop in itertools.pairwise(starts.tolist()):
            yield slice(first, stop), shortest_tree(self.network.graph, prices, self.origins[first])

    def reach(self) -> Floats:
        """A bound on each link's load."""
        return np.full(len(self.network.tails), self.demands.sum())

    def all_or_nothing(self, curves: Curves, prices: Floats) -> Columns:
        """Each pair on its shortest path."""
        pairs = len(self.demands)
        uses = self._shorter(curves, prices, np.full(pairs, np.inf))[1]
        return Columns(np.arange(pairs + 1), uses, self.demands.copy())

    def extend(self, curves: Curves, prices: Floats, columns: Columns) -> Columns:
        """Drop the paths out of use, and add each pair's shortest."""
        used = columns.flows > 0
        known = columns.least(np.where(used, columns.uses @ prices, np.inf))
        pairs, uses = self._shorter(curves, prices, known)
        owners = np.concatenate([columns.owners, pairs])
        kept = np.flatnonzero(np.concatenate([used, np.ones(len(pairs), bool)]))
        kept = kept[np.argsort(owners[kept], kind="stable")]
        first = np.searchsorted(owners[kept], np.arange(len(columns.first)))
        flows = np.concatenate([columns.flows, np.zeros(len(pairs))])
        lengths = np.concatenate([np.diff(columns.uses.indptr), np.diff(uses.indptr)])[kept]
        merged = incidence(lengths, _stacked_rows(columns.uses, uses, kept), len(prices))
        return Columns(first, merged, flows[kept])

    def shares(self, columns: Columns) -> tuple[Floats, ...]:
        """Nothing, since the paths are not listed."""
        return ()

    def _shorter(self, curves: Curves, prices: Floats, known: Floats) -> tuple[Integers, csr_array]:
        """The pairs that have a path cheaper than the known price, and those paths."""
        prices = open_prices(self.network, curves, prices)
        ends = self.origins, self.destinations
        lengths, links = shorter_paths(self.network.graph, prices, *ends, known)
        if (stranded := (lengths == 0) & (known == np.inf)).any():
            raise self._cut_off(curves, int(stranded.argmax()))
        pairs = np.flatnonzero(lengths)
        return pairs, incidence(lengths[pairs], links, len(prices))

    def _cut_off(self, curves: Curves, pair: int) -> InputError:
        """Names the fewest closed links that would open a path."""
        ends = self.origins[[pair]], self.destinations[[pair]]
        tally = curves.closed.astype(float)
        path = shorter_paths(self.network.graph, tally, *ends, np.array([np.inf]))[1][0]
        closed = " and ".join(curves.resources[link].name for link in path if curves.closed[link])
        cause = f"no open path leads from {self.pair_name(pair)}"
        remedy = f"reopen {closed}" if closed else "add a link"
        return InputError(cause, f"{remedy}, or remove this pair's trips")


def _stacked_rows(upper: csr_array, lower: csr_array, rows: Integers) -> Iterator[Integers]:
    """The indices in these rows of one matrix stacked on the other, a block at a time."""
    for block in np.split(rows, range(_BLOCK, len(rows), _BLOCK)):
        is_lower = block >= upper.shape[0]
        parts = upper[block[~is_lower]], lower[block[is_lower] - upper.shape[0]]
        yield vstack(parts, "csr")[np.argsort(np.argsort(is_lower, kind="stable"))].indices


def open_prices(network: Network, curves: Curves, prices: Floats) -> Floats:
    """The prices for a search: infinite on closed links, and refused where below 0."""
    if len(prices) != len(network.tails):
        cause = f"{len(prices):,} resources for {len(network.tails):,} links"
        raise InputError(cause, "give one for each link, in the network's order")
    prices = np.where(curves.closed, np.inf, prices)
    if prices[link := int(prices.argmin())] < 0:
        cause = f"link {curves.resources[link].name} has the price {prices[link]:.6g}"
        fix = "keep each link's cost plus toll, and its marginal cost, at 0 or more"
        raise InputError(f"{cause}, and shortest paths allow none below 0", fix)
    return prices
