"""Shortest paths from one origin. Ties break by index, so every machine finds the same ones."""

from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, Integers, formula, kernel
from simulator.games.network.graph import Graph


class Heap(NamedTuple):
    """A binary heap: the least key first, and among equal keys the greatest item."""

    keys: Floats
    items: Integers


class Tree(NamedTuple):
    """For each node: its distance, the link that leads to it, and its path's number of links."""

    distances: Floats
    links: Integers
    depths: Integers


def new_heap(capacity: int) -> Heap:
    """An empty heap."""
    return Heap(np.empty(capacity), np.empty(capacity, np.int64))


def shortest_tree(graph: Graph, prices: Floats, origin: int) -> Tree:
    """Dijkstra's tree, for prices of 0 or more. Closed links have infinite ones."""
    nodes = len(graph.first_out) - 1
    tree = Tree(np.full(nodes, np.inf), np.full(nodes, -1), np.zeros(nodes, np.int64))
    _grow(graph, prices, origin, tree, new_heap(len(prices) + 1))
    return tree


def tree_paths(graph: Graph, tree: Tree, destinations: Integers) -> Integers:
    """The links of the paths to the destinations, in order of travel, one path after another."""
    links = np.empty(tree.depths[destinations].sum(), np.int64)
    _trace(graph.tails, tree, destinations, links)
    return links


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
def _grow(graph: Graph, prices: Floats, origin: int, tree: Tree, heap: Heap) -> None:
    tree.distances[origin] = 0.0
    heap.keys[0], heap.items[0], size = 0.0, origin, 1
    while size:
        distance, node, size = pop(heap, size)
        if distance > tree.distances[node]:
            continue
        for link in graph.outgoing[graph.first_out[node] : graph.first_out[node + 1]]:
            head, further = graph.heads[link], distance + prices[link]
            if further < tree.distances[head]:
                tree.distances[head], tree.links[head] = further, link
                tree.depths[head] = tree.depths[node] + 1
                if head >= graph.first_through:
                    size = push(heap, size, further, head)


@kernel
def _trace(tails: Integers, tree: Tree, destinations: Integers, links: Integers) -> None:
    stop = 0
    for node in destinations:
        depth = tree.depths[node]
        stop += depth
        for back in range(1, depth + 1):
            links[stop - back] = tree.links[node]
            node = tails[tree.links[node]]
