"""A pair's loop-free paths in order of price.

Paths grow backwards from the destination, cheapest first. The origin's tree gives the exact price
of the best completion but for loops, so little is explored that does not become a path.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, Integers, Structs, kernel
from simulator.games.network.graph import Graph
from simulator.games.network.shortest import Heap, Tree, new_heap, pop, push
from simulator.games.network.trips import Trips

MAX_TIES = 64
_TIE = 1e-7  # of the shortest path's price
_STEP = np.dtype([("link", "i8"), ("node", "i8"), ("onward", "i8")])
_STEPS = 2**17  # where fewer paths exist than were asked for, the search could go on for ever

Path = tuple[int, ...]


class _Search(NamedTuple):
    heap: Heap
    steps: Structs
    visited: Integers
    links: Integers
    stops: Integers


def ranked_paths(trips: Trips, prices: Floats, wanted: int) -> Iterator[tuple[list[Path], int]]:
    """For each pair, its cheapest paths, and how many of them tie for the least price.

    There are `wanted` of them where as many are found, or more where more tie.
    """
    graph, nodes, most = trips.network.graph, len(trips.network.nodes), max(wanted, MAX_TIES)
    search = _Search(
        new_heap(_STEPS),
        np.empty(_STEPS, _STEP),
        np.empty(nodes, np.int64),
        np.empty(most * nodes, np.int64),
        np.zeros(most + 1, np.int64),
    )
    indices = np.arange(len(prices)).astype(object)  # all paths share one int for each link
    for span, tree in trips.trees(prices):
        for pair in range(span.start, span.stop):
            ends = trips.origins[pair], trips.destinations[pair]
            found, tied = _rank(graph, prices, tree, *ends, wanted, search)
            stops = search.stops[: found + 1].tolist()
            links = indices[search.links[: stops[-1]]].tolist()
            yield [tuple(links[stops[path] : stops[path + 1]]) for path in range(found)], tied


@kernel
def _rank(
    graph: Graph,
    prices: Floats,
    tree: Tree,
    origin: int,
    destination: int,
    wanted: int,
    search: _Search,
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
        for place in range(graph.first_in[node], graph.first_in[node + 1] + 1):
            is_last = place == graph.first_in[node + 1]
            link = tree.links[node] if is_last else graph.incoming[place]
            tail = graph.tails[link]
            extra = tree.distances[tail] + prices[link] - tree.distances[node]
            passable = (tail >= graph.first_through or tail == origin) and visited[tail] != current
            is_new = is_last or link != tree.links[node]
            if passable and is_new and extra < np.inf and count < len(steps):
                steps[count].link, steps[count].node, steps[count].onward = link, tail, current
                size = push(heap, size, detour + extra, count)
                count += 1
    return found, tied
