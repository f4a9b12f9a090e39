"""A network's origin-destination pairs, as a demand whose strategies are all its paths."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack

from simulator.compiled.jit import Floats, Integers
from simulator.errors import InputError
from simulator.games.equilibrium.curves import CostCurves
from simulator.games.equilibrium.demand import Assignment, incidence
from simulator.games.network.graph import Network
from simulator.games.network.shortest import ShortestPathTree, shorter_paths, shortest_tree

_BLOCK = 20_000


@dataclasses.dataclass(frozen=True, eq=False)
class Trips:
    """The demand on a network: how many trips go from each origin to each destination.

    `read_trips` makes one, and the equilibrium solvers take it as their `demand`. Only pairs with
    trips are held, sorted by origin and then destination.

    Attributes
    ----------
    network
        The network that the trips are on.
    origins, destinations
        Each pair's two ends, as positions in `network.nodes`.
    demands
        Each pair's number of trips.
    within_zones
        The trips that start and end in one zone. They use no link, and are in no pair.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from simulator.games import network as tntp
    >>> folder = files("simulator.examples")
    >>> network = tntp.read_net((folder / "grid_net.tntp").read_bytes(), "grid_net.tntp")
    >>> data = (folder / "grid_trips.tntp").read_bytes()
    >>> trips = tntp.read_trips(data, "grid_trips.tntp", network)
    >>> trips.pair_name(0), float(trips.with_demands(2 * trips.demands).demands[0])
    ('1 to 16', 1400.0)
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
        """Name a pair by its nodes.

        Parameters
        ----------
        pair
            The pair's index, from 0.

        Returns
        -------
        str
            A name like `1 to 6`.
        """
        nodes = self.network.nodes
        return f"{nodes[self.origins[pair]]} to {nodes[self.destinations[pair]]}"

    def with_demands(self, demands: ArrayLike) -> "Trips":
        """Copy the trips with other demands.

        Parameters
        ----------
        demands
            A number above 0 for each pair.

        Returns
        -------
        Trips
            The same pairs, with these demands.
        """
        demands = np.array(demands, np.float64)
        if demands.shape != self.demands.shape or not np.all((demands > 0) & (demands < np.inf)):
            raise InputError("each pair needs one finite demand above 0", "give them in its order")
        return dataclasses.replace(self, demands=demands)

    def trees(self, costs: Floats) -> Iterator[tuple[slice, ShortestPathTree]]:
        """For each origin, the slice of pairs that start there, and its shortest paths.

        :meta private:
        """
        starts = np.flatnonzero(np.diff(self.origins, prepend=-1, append=-1))
        for first, stop in itertools.pairwise(starts.tolist()):
            yield (
                slice(first, stop),
                shortest_tree(self.network.adjacency, costs, self.origins[first]),
            )

    def reach(self) -> Floats:
        """A bound on each link's load.

        :meta private:
        """
        return np.full(len(self.network.tails), self.demands.sum())

    def all_or_nothing(self, curves: CostCurves, costs: Floats) -> Assignment:
        """Each pair on its shortest path.

        :meta private:
        """
        pairs = len(self.demands)
        uses = self._shorter(curves, costs, np.full(pairs, np.inf))[1]
        return Assignment(np.arange(pairs + 1), uses, self.demands.copy())

    def extend(self, curves: CostCurves, costs: Floats, assignment: Assignment) -> Assignment:
        """Drop the paths out of use, and add each pair's shortest.

        :meta private:
        """
        used = assignment.flows > 0
        known = assignment.least(np.where(used, assignment.uses @ costs, np.inf))
        pairs, uses = self._shorter(curves, costs, known)
        class_of = np.concatenate([assignment.class_of, pairs])
        kept = np.flatnonzero(np.concatenate([used, np.ones(len(pairs), bool)]))
        kept = kept[np.argsort(class_of[kept], kind="stable")]
        first = np.searchsorted(class_of[kept], np.arange(len(assignment.first)))
        flows = np.concatenate([assignment.flows, np.zeros(len(pairs))])
        lengths = np.concatenate([np.diff(assignment.uses.indptr), np.diff(uses.indptr)])[kept]
        merged = incidence(lengths, _stacked_rows(assignment.uses, uses, kept), len(costs))
        return Assignment(first, merged, flows[kept])

    def shares(self, assignment: Assignment) -> tuple[Floats, ...]:
        """Nothing, since the paths are not listed.

        :meta private:
        """
        return ()

    def _shorter(
        self, curves: CostCurves, costs: Floats, known: Floats
    ) -> tuple[Integers, csr_array]:
        """The pairs that have a path cheaper than the known cost, and those paths."""
        costs = search_costs(self.network, curves, costs)
        lengths, links = shorter_paths(
            self.network.adjacency, costs, self.origins, self.destinations, known
        )
        if (stranded := (lengths == 0) & (known == np.inf)).any():
            raise self._cut_off(curves, int(stranded.argmax()))
        pairs = np.flatnonzero(lengths)
        return pairs, incidence(lengths[pairs], links, len(costs))

    def _cut_off(self, curves: CostCurves, pair: int) -> InputError:
        """The error for a pair with no open path. It names the fewest links to reopen."""
        origin, destination = self.origins[[pair]], self.destinations[[pair]]
        tally = curves.closed.astype(float)
        unknown = np.array([np.inf])
        _, (path,) = shorter_paths(self.network.adjacency, tally, origin, destination, unknown)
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


def search_costs(network: Network, curves: CostCurves, costs: Floats) -> Floats:
    """The costs for a search: infinite on closed links, and refused where below 0."""
    if len(costs) != len(network.tails):
        cause = f"{len(costs):,} resources for {len(network.tails):,} links"
        raise InputError(cause, "give one for each link, in the network's order")
    costs = np.where(curves.closed, np.inf, costs)
    if costs[link := int(costs.argmin())] < 0:
        cause = f"link {curves.resources[link].name} has the generalised cost {costs[link]:.6g}"
        fix = "keep each link's cost plus toll, and its marginal cost, at 0 or more"
        raise InputError(f"{cause}, and shortest paths allow none below 0", fix)
    return costs
