"""A road network as plain values."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Integers
from simulator.games.game import Resource


class Adjacency(NamedTuple):
    """The links that leave and enter each node, as arrays that compiled code can read.

    Node n is left by outgoing[first_out[n]:first_out[n + 1]], and entered likewise by `incoming`.
    Paths may not pass through a node before `first_through`.
    """

    tails: Integers
    heads: Integers
    first_out: Integers
    outgoing: Integers
    first_in: Integers
    incoming: Integers
    first_through: int


@dataclasses.dataclass(frozen=True, eq=False)
class Network:
    """A road network: one-way links between numbered nodes. `read_net` makes one.

    Attributes
    ----------
    resources
        The links in the file's order, named like `10-15`. A second link 10-15 is `10-15_2`.
    nodes
        The numbers of the nodes that have a link, in rising order.
    tails, heads
        Where each link starts and ends, as positions in `nodes`.
    first_through_node
        Paths may start or end at a node with a lower number, but not pass through it.
    zones
        The highest number that a zone may have, or None where node numbers are only labels.
    notes
        Sentences to show the user about how the file was understood.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from simulator.games import network as tntp
    >>> folder = files("simulator.examples")
    >>> network = tntp.read_net((folder / "grid_net.tntp").read_bytes(), "grid_net.tntp")
    >>> network.resources[0].name, int(network.nodes[network.heads[0]])
    ('1-2', 2)
    """

    resources: tuple[Resource, ...] = dataclasses.field(repr=False)
    nodes: Integers
    tails: Integers
    heads: Integers
    first_through_node: int = 1
    zones: int | None = None
    notes: tuple[str, ...] = ()

    @functools.cached_property
    def adjacency(self) -> Adjacency:
        """The links by node, for the searches.

        :meta private:
        """
        first_through = int(np.searchsorted(self.nodes, self.first_through_node))
        first_out, outgoing = self._links_by_node(self.tails)
        first_in, incoming = self._links_by_node(self.heads)
        return Adjacency(
            self.tails, self.heads, first_out, outgoing, first_in, incoming, first_through
        )

    def _links_by_node(self, ends: Integers) -> tuple[Integers, Integers]:
        """Where each node's links begin, and the links sorted by their node in `ends`."""
        order = np.argsort(ends, kind="stable")
        return np.searchsorted(ends[order], np.arange(len(self.nodes) + 1)), order
