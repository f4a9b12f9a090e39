"""The paths that each pair's agents choose among."""

import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Structs
from simulator.errors import InputError
from simulator.games.equilibrium.curves import CostCurves
from simulator.games.equilibrium.demand import DemandClass
from simulator.games.equilibrium.wardrop import GAP, equilibrate
from simulator.games.game import MAX_NAME_LENGTH, MAX_PATHS, Resource
from simulator.games.network.graph import Network
from simulator.games.network.ranking import LinkPath, ranked_paths
from simulator.games.network.trips import Trips, search_costs

MAX_PATHS_IN_ALL = 5_000_000
_KEPT_AT_EACH_END = 80


class PathSets(NamedTuple):
    """The paths that each origin-destination pair may use. `find_paths` makes them.

    They are held in three int32 arrays, which can be stored as they are.

    Attributes
    ----------
    counts
        Each pair's number of paths.
    lengths
        Each path's number of links.
    links
        The links' indices, in order of travel, one path after another.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from simulator.games import network as tntp
    >>> folder = files("simulator.examples")
    >>> network = tntp.read_net((folder / "grid_net.tntp").read_bytes(), "grid_net.tntp")
    >>> data = (folder / "grid_trips.tntp").read_bytes()
    >>> trips = tntp.read_trips(data, "grid_trips.tntp", network)
    >>> found = tntp.find_paths([(network.resources, trips)])
    >>> len(found.classes(trips)) == len(trips.demands)
    True
    >>> [network.resources[link].name for link in next(found.paths())[0]]
    ['1-5', '5-6', '6-7', '7-11', '11-15', '15-16']
    """

    counts: Structs
    lengths: Structs
    links: Structs

    def paths(self) -> Iterator[list[LinkPath]]:
        """Go through the pairs' paths.

        Returns
        -------
        iterator of list
            For each pair, its paths as tuples of link indices in order of travel.
        """
        indices = np.arange(self.links.max() + 1).astype(object)
        starts = itertools.accumulate(self.lengths.tolist(), initial=0)
        paths = (tuple(indices[self.links[a:b]]) for a, b in itertools.pairwise(starts))
        return (list(itertools.islice(paths, count)) for count in self.counts.tolist())

    def strategies(self, network: Network) -> list[dict[str, LinkPath]]:
        """Name the paths, as the strategies of a game.

        A name lists the nodes, like `1-2-6`. A long one has a hash in place of its middle.

        Parameters
        ----------
        network
            The network that the paths are on.

        Returns
        -------
        list of dict
            For each pair, each path's link indices in rising order, by the path's name.
        """
        tails, onward = zip(*(link.name.split("-") for link in network.resources), strict=True)

        def name(path: LinkPath) -> str:
            return _shortened("-".join([tails[path[0]], *map(onward.__getitem__, path)]))

        return [{name(path): tuple(sorted(path)) for path in paths} for paths in self.paths()]

    def classes(self, trips: Trips) -> list[DemandClass]:
        """Make each pair a class of users who are confined to its paths.

        Parameters
        ----------
        trips
            The pairs' demands.

        Returns
        -------
        list of DemandClass
            One for each pair, as `logit_equilibrium` and `critical_intensity` take them.
        """
        return [
            DemandClass(float(trips.demands[pair]), paths, f"the pair {trips.pair_name(pair)}")
            for pair, paths in enumerate(self.paths())
        ]


def find_paths(states: Sequence[tuple[Sequence[Resource], Trips]], paths: int = 3) -> PathSets:
    """Choose the loop-free paths that each origin-destination pair may use.

    A pair gets the paths in use at each state's Wardrop equilibrium, and those that tie with them,
    however few `paths` asks for. The next cheapest at those equilibria then bring it up to `paths`.
    They are ordered by their generalised cost in the first state's empty network.

    Parameters
    ----------
    states
        Each state of the network that the paths must serve, such as before and after a closure,
        as (links, trips). All have one network and the same pairs.
    paths
        The least number of paths for a pair, where it has as many.

    Returns
    -------
    PathSets
        Every pair's paths.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from simulator.games import network as tntp
    >>> folder = files("simulator.examples")
    >>> network = tntp.read_net((folder / "grid_net.tntp").read_bytes(), "grid_net.tntp")
    >>> data = (folder / "grid_trips.tntp").read_bytes()
    >>> trips = tntp.read_trips(data, "grid_trips.tntp", network)
    >>> int(tntp.find_paths([(network.resources, trips)], paths=3).counts.min())
    3
    """
    pairs = len(states[0][1].demands)
    if not 1 <= paths <= MAX_PATHS or paths * pairs > MAX_PATHS_IN_ALL:
        most = min(MAX_PATHS, MAX_PATHS_IN_ALL // pairs)
        raise InputError(
            f"cannot give {pairs:,} pairs {paths:,} paths each", f"ask for 1 to {most}"
        )
    distinct = {(tuple(links), trips.demands.tobytes()): trips for links, trips in states}
    candidates = [
        _candidates(CostCurves(links), trips, paths) for (links, _), trips in distinct.items()
    ]
    cost_of = CostCurves(states[0][0]).free_flow_costs.tolist().__getitem__
    counts, lengths, links = [], [], []
    for by_state in zip(*candidates, strict=True):
        chosen = {path for needed, _ in by_state for path in needed}
        for rank in itertools.zip_longest(*(spare for _, spare in by_state)):
            for path in rank:
                if path and len(chosen) < paths:
                    chosen.add(path)
        ordered = sorted(chosen, key=lambda path: (math.fsum(map(cost_of, path)), path))
        counts.append(len(ordered))
        lengths += [len(path) for path in ordered]
        links.append(np.fromiter(itertools.chain.from_iterable(ordered), np.int32))
    return PathSets(np.array(counts, np.int32), np.array(lengths, np.int32), np.concatenate(links))


def _candidates(
    curves: CostCurves, trips: Trips, wanted: int
) -> Iterator[tuple[list[LinkPath], list[LinkPath]]]:
    """For each pair, the paths that this state needs, and the next cheapest in order."""
    assignment = equilibrate(curves, trips, GAP)[0]
    costs = search_costs(trips.network, curves, curves.generalised_costs(assignment.loads()))
    starts, links = assignment.uses.indptr, assignment.uses.indices
    for pair, (ranked, tied) in enumerate(ranked_paths(trips, costs, wanted)):
        rows = range(assignment.first[pair], assignment.first[pair + 1])
        used = [links[starts[row] : starts[row + 1]] for row in rows if assignment.flows[row] > 0]
        yield [*(tuple(path.tolist()) for path in used), *ranked[:tied]], ranked[tied:]


def _shortened(name: str) -> str:
    if len(name) <= MAX_NAME_LENGTH:
        return name
    start = name[:_KEPT_AT_EACH_END].rpartition("-")[0]
    end = name[-_KEPT_AT_EACH_END:].partition("-")[2]
    return f"{start}-x{hashlib.sha256(name.encode()).hexdigest()[:16]}-{end}"
