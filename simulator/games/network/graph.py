"""A road network as plain values."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Integers
from simulator.games.game import Resource


class Graph(NamedTuple):
    """Links by the node that they leave and by the one that they enter, for kernels."""

    tails: Integers
    heads: Integers
    first_out: Integers
    outgoing: Integers
    first_in: Integers
    incoming: Integers
    first_through: int


@dataclasses.dataclass(frozen=True, eq=False)
class Network:
    """One-way links between numbered nodes.

    Attributes
    ----------
    resources
        The links in the file's order, named like `10-15`. A second link 10-15 is `10-15_2`.
    nodes
        The rising numbers of the nodes that have a link.
    tails, heads
        Where each link starts and ends, as positions in `nodes`.
    first_through_node
        Paths may start or end at a node with a lower number, but not pass through it.
    zones
        The highest number that a zone may have, or None where numbers are mere labels.
    notes
        Sentences to show the user about how the file was understood.
    """

    resources: tuple[Resource, ...] = dataclasses.field(repr=False)
    nodes: Integers
    tails: Integers
    heads: Integers
    first_through_node: int = 1
    zones: int | None = None
    notes: tuple[str, ...] = ()

    @functools.cached_property
    def graph(self) -> Graph:
        """The links packed for kernels."""
        first_through = int(np.searchsorted(self.nodes, self.first_through_node))
        stars = *self._star(self.tails), *self._star(self.heads)
        return Graph(self.tails, self.heads, *stars, first_through)

    def _star(self, ends: Integers) -> tuple[Integers, Integers]:
        order = np.argsort(ends, kind="stable")
        return np.searchsorted(ends[order], np.arange(len(self.nodes) + 1)), order
