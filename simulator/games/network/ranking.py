"""A pair's loop-free paths, from the cheapest up.

Partial paths grow backwards from the destination, cheapest first. The origin's shortest-path tree
says what the rest of each would cost if loops were allowed. That is nearly always exact, so little
is explored that does not become a path.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, Integers, Structs, kernel
from simulator.games.network.graph import Adjacency
from simulator.games.network.shortest import Heap, ShortestPathTree, new_heap, pop, push
from simulator.games.network.trips import Trips

MAX_TIES = 64
_TIE = 1e-7  # of the shortest path's cost
_STEP = np.dtype([("link", "i8"), ("node", "i8"), ("onward", "i8")])
_STEPS = 2**17  # where fewer paths exist than were asked for, the search could go on for ever

LinkPath = tuple[int, ...]


class _RankingArrays(NamedTuple):
    heap: Heap
    steps: Structs
    visited: Integers
    links: Integers
    stops: Integers


def ranked_paths(trips: Trips, costs: Floats, wanted: int) -> Iterator[tuple[list[LinkPath], int]]:
    """For each pair, its cheapest paths, and how many of them tie for the least cost.

    There are `wanted` of them where as many are found, or more where more tie.
    """
    adjacency, nodes, most = (
        trips.network.adjacency,
        len(trips.network.nodes),
        max(wanted, MAX_TIES),
    )
    search = _RankingArrays(
        new_heap(_STEPS),
        np.empty(_STEPS, _STEP),
        np.empty(nodes, np.int64),
        np.empty(most * nodes, np.int64),
        np.zeros(most + 1, np.int64),
    )
    indices = np.arange(len(costs)).astype(object)  # all paths share one int for each link
    for of_origin, tree in trips.trees(costs):
        for pair in range(of_origin.start, of_origin.stop):
            origin, destination = trips.origins[pair], trips.destinations[pair]
            found, tied = _rank(adjacency, costs, tree, origin, destination, wanted, search)
            stops = search.stops[: found + 1].tolist()
            links = indices[search.links[: stops[-1]]].tolist()
            yield [tuple(links[stops[path] : stops[path + 1]]) for path in range(found)], tied


@kernel
def _rank(
    adjacency: Adjacency,
    costs: Floats,
    tree: ShortestPathTree,
    origin: int,
    destination: int,
    wanted: int,
    search: _RankingArrays,
) -> tuple[int, int]:
    heap, steps, visited, links, stops = search
    visited[:] = -1
    steps[0].node, steps[0].onward = destination, -1
    heap.keys[0], heap.items[0] = 0.0, 0
    size, count, found, tied, tie = 1, 1, 0, 0, _TIE * tree.distances[destination]
    while size and found < len(stops) - 1:
        detour, current, size = pop(heap, size)
        if found >= wanted and detour > tie:
            break
        node, step = steps[current].node, current
        if node == origin:
            stop = stops[found]
            while step > 0:
                links[stop] = steps[step].link
                stop, step = stop + 1, steps[step].onward
            found, tied = found + 1, tied + (detour <= tie)
            stops[found] = stop
            continue
        while step >= 0:
            visited[steps[step].node] = current
            step = steps[step].onward
        # The tree's link goes last, so that it is taken first among equals and no tie can stall.
        for place in range(adjacency.first_in[node], adjacency.first_in[node + 1] + 1):
            is_last = place == adjacency.first_in[node + 1]
            link = tree.links[node] if is_last else adjacency.incoming[place]
            tail = adjacency.tails[link]
            extra = tree.distances[tail] + costs[link] - tree.distances[node]
            passable = (tail >= adjacency.first_through or tail == origin) and visited[
                tail
            ] != current
            is_new = is_last or link != tree.links[node]
            if passable and is_new and extra < np.inf and count < len(steps):
                steps[count].link, steps[count].node, steps[count].onward = link, tail, current
                size = push(heap, size, detour + extra, count)
                count += 1
    return found, tied
