"""The paths that each pair's agents choose among."""

import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Structs
from simulator.errors import InputError
from simulator.games.equilibrium.curves import Curves
from simulator.games.equilibrium.demand import DemandClass
from simulator.games.equilibrium.wardrop import GAP, equilibrate
from simulator.games.game import MAX_NAME_LENGTH, MAX_PATHS, Resource
from simulator.games.network.graph import Network
from simulator.games.network.ranking import Path, ranked_paths
from simulator.games.network.trips import Trips, open_prices

MAX_PATHS_IN_ALL = 5_000_000
_KEPT_AT_EACH_END = 80


class PathSets(NamedTuple):
    """Every pair's paths, in three int32 arrays that can be stored as they are.

    Attributes
    ----------
    counts
        Each pair's number of paths.
    lengths
        Each path's number of links.
    links
        Their indices, in order of travel, one path after another.
    """

    counts: Structs
    lengths: Structs
    links: Structs

    def paths(self) -> Iterator[list[Path]]:
        """Each pair's paths, with their links in order of travel."""
        indices = np.arange(self.links.max() + 1).astype(object)
        starts = itertools.accumulate(self.lengths.tolist(), initial=0)
        paths = (tuple(indices[self.links[a:b]]) for a, b in itertools.pairwise(starts))
        return (list(itertools.islice(paths, count)) for count in self.counts.tolist())

    def strategies(self, network: Network) -> list[dict[str, Path]]:
        """For each pair, each path's name and its rising link indices, as a `Game` has them.

        A name is like `1-2-6`. A long one has a hash in place of its middle.
        """
        tails, onward = zip(*(link.name.split("-") for link in network.resources), strict=True)

        def name(path: Path) -> str:
            return _shortened("-".join([tails[path[0]], *map(onward.__getitem__, path)]))

        return [{name(path): tuple(sorted(path)) for path in paths} for paths in self.paths()]

    def classes(self, trips: Trips) -> list[DemandClass]:
        """Each pair as a class of users who are confined to these paths."""
        return [
            DemandClass(float(trips.demands[pair]), paths, f"the pair {trips.pair_name(pair)}")
            for pair, paths in enumerate(self.paths())
        ]


def find_paths(states: Sequence[tuple[Sequence[Resource], Trips]], paths: int = 3) -> PathSets:
    """Loop-free paths for each pair that hold a Wardrop equilibrium of every state.

    A pair gets the paths in use at each state's equilibrium and those that tie with them, however
    few `paths` asks for. The next cheapest at those equilibria then bring it up to `paths`. They
    are ordered by their price in the first state's empty network.

    Parameters
    ----------
    states
        The links and the trips of each state, all with one network and the same pairs.
    paths
        The least number of paths for a pair, where it has as many.
    """
    pairs = len(states[0][1].demands)
    if not 1 <= paths <= MAX_PATHS or paths * pairs > MAX_PATHS_IN_ALL:
        most = min(MAX_PATHS, MAX_PATHS_IN_ALL // pairs)
        raise InputError(
            f"cannot give {pairs:,} pairs {paths:,} paths each", f"ask for 1 to {most}"
        )
    distinct = {(tuple(links), trips.demands.tobytes()): trips for links, trips in states}
    offers = [_offers(Curves(links), trips, paths) for (links, _), trips in distinct.items()]
    price_of = Curves(states[0][0]).empty_prices.tolist().__getitem__
    counts, lengths, links = [], [], []
    for offered in zip(*offers, strict=True):
        chosen = {path for needed, _ in offered for path in needed}
        for rank in itertools.zip_longest(*(spare for _, spare in offered)):
            for path in rank:
                if path and len(chosen) < paths:
                    chosen.add(path)
        ordered = sorted(chosen, key=lambda path: (math.fsum(map(price_of, path)), path))
        counts.append(len(ordered))
        lengths += [len(path) for path in ordered]
        links.append(np.fromiter(itertools.chain.from_iterable(ordered), np.int32))
    return PathSets(np.array(counts, np.int32), np.array(lengths, np.int32), np.concatenate(links))


def _offers(curves: Curves, trips: Trips, wanted: int) -> Iterator[tuple[list[Path], list[Path]]]:
    """For each pair, the paths that this state needs, and the next cheapest in order."""
    columns = equilibrate(curves, trips, GAP)[0]
    prices = open_prices(trips.network, curves, curves.prices(columns.loads()))
    starts, links = columns.uses.indptr, columns.uses.indices
    for pair, (ranked, tied) in enumerate(ranked_paths(trips, prices, wanted)):
        rows = range(columns.first[pair], columns.first[pair + 1])
        used = [links[starts[row] : starts[row + 1]] for row in rows if columns.flows[row] > 0]
        yield [*(tuple(path.tolist()) for path in used), *ranked[:tied]], ranked[tied:]


def _shortened(name: str) -> str:
    if len(name) <= MAX_NAME_LENGTH:
        return name
    start = name[:_KEPT_AT_EACH_END].rpartition("-")[0]
    end = name[-_KEPT_AT_EACH_END:].partition("-")[2]
    return f"{start}-x{hashlib.sha256(name.encode()).hexdigest()[:16]}-{end}"
