"""The road network of a scenario of `kind: network`."""

import math
from typing import NamedTuple

from simulator.compiled.jit import Floats
from simulator.games.network import (
    Trips,
)


class Roads(NamedTuple):
    """The network and its trips as the files give them, and the nodes' places if any are given."""

    trips: Trips
    places: Floats | None

    @property
    def demand(self) -> float:
        """The trips in all."""
        return math.fsum(self.trips.demands.tolist())

    def trips_at(self, demand: float) -> Trips:
        """The trips, scaled to a total demand."""
        return self.trips.with_demands(self.trips.demands * (demand / self.demand))
