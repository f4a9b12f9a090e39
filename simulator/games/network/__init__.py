"""Road networks: TNTP files, shortest paths, and the paths that agents choose among."""

from simulator.games.network.graph import Network
from simulator.games.network.net_file import read_net
from simulator.games.network.path_sets import PathSets, find_paths
from simulator.games.network.side_files import read_flows, read_nodes
from simulator.games.network.tntp import MAX_BYTES
from simulator.games.network.trips import Trips
from simulator.games.network.trips_file import read_trips

__all__ = [
    "MAX_BYTES",
    "Network",
    "PathSets",
    "Trips",
    "find_paths",
    "read_flows",
    "read_net",
    "read_nodes",
    "read_trips",
]
