"""Topological entropy, from the Markov diagram (Hofbauer, 1979) of the critical itineraries.

The image of a lap of Gⁿ is an interval between two points of the critical orbits. Cutting it at
the critical points and mapping the pieces gives its successors, so laps are paths in a graph and
the entropy is the log of its spectral radius. A graph cut at a finite depth gives a lower bound,
which is exactly 0 wherever the entropy is.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulator.theory.sewa.equilibrium import bisect
from simulator.theory.sewa.step import LEFT, MIDDLE, RIGHT, iterate, turning_point

_DEPTHS = (128, 1024, 8192)
_CONVERGED = 25  # cutting the graph costs about exp(-entropy × depth)

# An interval's end is (source, age): a critical value, or an infinity, after that many steps.
_MAXIMUM, _MINIMUM, _BELOW, _ABOVE = (0, 0), (1, 0), (2, 0), (3, 0)
_LAP_ENDS = {LEFT: (_BELOW, _MAXIMUM), MIDDLE: (_MAXIMUM, _MINIMUM), RIGHT: (_MINIMUM, _ABOVE)}


def entropy(a: float, b: float, sigma: float) -> float:
    """The topological entropy, in nats."""
    turn, lower_bound = turning_point(a, sigma), 0.0
    if not turn:  # the map is monotone
        return 0.0
    for depth in _DEPTHS:
        orbits = [iterate(start, a, b, sigma, depth, skipped=1) for start in (-turn, turn)]
        graph = branching_part(laps_of(orbits, turn).tolist())
        lower_bound = _log_spectral_radius(graph) if graph.nnz else 0.0
        if lower_bound * depth > _CONVERGED:
            break
    return lower_bound


def laps_of(u: ArrayLike, turn: ArrayLike) -> NDArray[np.int8]:
    """LEFT, MIDDLE or RIGHT for each point."""
    return np.greater(u, np.negative(turn)).astype(np.int8) + np.greater(u, turn)


def branching_part(itineraries: Sequence[Sequence[int]]) -> Any:
    """The sparse matrix of the diagram's components that hold more than one loop.

    `itineraries` has the laps visited by the left and by the right critical value.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    sources, targets = np.array(_edges(itineraries)).T
    size = targets.max() + 1
    graph = csr_array((np.ones(len(sources)), (sources, targets)), shape=(size, size))
    count, component = connected_components(graph, connection="strong")
    inner = component[sources][component[sources] == component[targets]]
    branching = np.bincount(inner, minlength=count) > np.bincount(component)
    kept = np.flatnonzero(branching[component])
    return graph[kept][:, kept]


def _edges(itineraries: Sequence[Sequence[int]]) -> list[tuple[int, int]]:
    laps = [*itineraries, [LEFT], [RIGHT]]

    def image(end: tuple[int, int]) -> tuple[int, int]:
        return end if end in (_BELOW, _ABOVE) else (end[0], end[1] + 1)

    intervals, numbers, edges = [(_BELOW, _ABOVE)], {(_BELOW, _ABOVE): 0}, []
    for number, (low, high) in enumerate(intervals):  # the list grows as it is read
        if max(low[1], high[1]) >= len(laps[0]):
            continue
        first, last = laps[low[0]][low[1]], laps[high[0]][high[1]]
        for lap in range(first, last + 1):
            start = image(low) if lap == first else _LAP_ENDS[lap][0]
            stop = image(high) if lap == last else _LAP_ENDS[lap][1]
            piece = (stop, start) if lap == MIDDLE else (start, stop)
            if piece not in numbers:
                numbers[piece] = len(intervals)
                intervals.append(piece)
            edges.append((number, numbers[piece]))
    return edges


def _log_spectral_radius(graph: Any) -> float:
    """s exceeds the radius of a non-negative A just when (sI - A)x = 1 has a positive solution."""
    from scipy.sparse import identity
    from scipy.sparse.linalg import spsolve

    unit, ones = identity(graph.shape[0], format="csr"), np.ones(graph.shape[0])

    def is_above(rate: float) -> bool:
        return bool(np.all(spsolve(math.exp(rate) * unit - graph, ones) > 0))

    return bisect(is_above, 0.0, 1.1, halvings=32)
