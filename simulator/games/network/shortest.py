"""Shortest paths from one origin. Ties break by index, so every machine finds the same ones."""

from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, Integers, formula, kernel
from simulator.games.network.graph import Adjacency

_WORK_A_CALL = 1_000_000


class Heap(NamedTuple):
    """A binary heap: the least key first, and among equal keys the greatest item."""

    keys: Floats
    items: Integers


class ShortestPathTree(NamedTuple):
    """For each node: its distance from one origin, and the last link of the shortest path to it."""

    distances: Floats
    links: Integers


def new_heap(capacity: int) -> Heap:
    """An empty heap."""
    return Heap(np.empty(capacity), np.empty(capacity, np.int64))


def shortest_tree(adjacency: Adjacency, costs: Floats, origin: int) -> ShortestPathTree:
    """Dijkstra's tree, for costs of 0 or more. Closed links have infinite ones."""
    tree = _new_tree(adjacency)
    _grow(adjacency, costs, origin, tree, new_heap(len(costs) + 1))
    return tree


def shorter_paths(
    adjacency: Adjacency, costs: Floats, origins: Integers, destinations: Integers, known: Floats
) -> tuple[Integers, list[Integers]]:
    """Find each pair's shortest path, where it costs less than `known`, the pair's best so far.

    Returns each path's number of links, 0 where there is none, and all their links in order of
    travel, as a list of arrays to be joined.
    """
    tree, heap = _new_tree(adjacency), new_heap(len(costs) + 1)
    lengths, buffer = np.zeros(len(known), np.int64), np.empty(_WORK_A_CALL + len(costs), np.int64)
    done, links = 0, []
    while done < len(known):
        rest = slice(done, None)
        count, written = _trace(
            adjacency,
            costs,
            tree,
            heap,
            origins[rest],
            destinations[rest],
            known[rest],
            lengths[rest],
            buffer,
        )
        links.append(buffer[:written].copy())
        done += count
    return lengths, links


def _new_tree(adjacency: Adjacency) -> ShortestPathTree:
    nodes = len(adjacency.first_out) - 1
    return ShortestPathTree(np.empty(nodes), np.empty(nodes, np.int64))


@formula
def _precedes(key: float, item: int, other_key: float, other_item: int) -> bool:
    return key < other_key or (key == other_key and item > other_item)


@formula
def push(heap: Heap, size: int, key: float, item: int) -> int:
    """Add an item to a heap of this size, and return the new size."""
    place = size
    while place > 0:
        parent = (place - 1) >> 1
        if not _precedes(key, item, heap.keys[parent], heap.items[parent]):
            break
        heap.keys[place], heap.items[place] = heap.keys[parent], heap.items[parent]
        place = parent
    heap.keys[place], heap.items[place] = key, item
    return size + 1


@formula
def pop(heap: Heap, size: int) -> tuple[float, int, int]:
    """Remove the first item, and return its key, itself and the new size."""
    keys, items = heap
    first_key, first_item, size = keys[0], items[0], size - 1
    place, child = 0, 1
    while child < size:
        other = child + 1
        if other < size and _precedes(keys[other], items[other], keys[child], items[child]):
            child = other
        if not _precedes(keys[child], items[child], keys[size], items[size]):
            break
        keys[place], items[place] = keys[child], items[child]
        place, child = child, 2 * child + 1
    keys[place], items[place] = keys[size], items[size]
    return first_key, first_item, size


@kernel
def _grow(
    adjacency: Adjacency, costs: Floats, origin: int, tree: ShortestPathTree, heap: Heap
) -> None:
    for node in range(len(tree.links)):
        tree.distances[node], tree.links[node] = np.inf, -1
    tree.distances[origin] = 0.0
    heap.keys[0], heap.items[0], size = 0.0, origin, 1
    while size:
        distance, node, size = pop(heap, size)
        if distance > tree.distances[node]:
            continue
        for link in adjacency.outgoing[adjacency.first_out[node] : adjacency.first_out[node + 1]]:
            head, further = adjacency.heads[link], distance + costs[link]
            if further < tree.distances[head]:
                tree.distances[head], tree.links[head] = further, link
                if head >= adjacency.first_through:
                    size = push(heap, size, further, head)


@kernel
def _trace(
    adjacency: Adjacency,
    costs: Floats,
    tree: ShortestPathTree,
    heap: Heap,
    origins: Integers,
    destinations: Integers,
    known: Floats,
    lengths: Integers,
    links: Integers,
) -> tuple[int, int]:
    """Write out pairs' shortest paths, and return the numbers of pairs done and links written."""
    searched, written = 0, 0
    for pair, node in enumerate(destinations):
        if searched + written > _WORK_A_CALL:
            return pair, written
        if pair == 0 or origins[pair] != origins[pair - 1]:
            _grow(adjacency, costs, origins[pair], tree, heap)
            searched += len(costs)
        if tree.distances[node] < known[pair]:
            first = written
            while node != origins[pair]:
                links[written] = tree.links[node]
                node, written = adjacency.tails[links[written]], written + 1
            lengths[pair] = written - first
            for place in range(lengths[pair] // 2):
                early, late = first + place, written - 1 - place
                links[early], links[late] = links[late], links[early]
    return len(destinations), written
