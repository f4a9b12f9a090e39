"""Wardrop equilibria against AequilibraE's biconjugate Frank-Wolfe, on one core, at one gap.

Needs `pip install "aequilibrae>=2"`. Give it a folder of TNTP files to time those as well:

    python benchmarks/networks.py [FOLDER]

Both are timed from a network in memory to link loads, after a warm-up, and both answers are
checked with the same measure of the gap.
"""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ["AEQ_SHOW_PROGRESS"] = "FALSE"

import numpy as np
import pandas as pd
from aequilibrae.matrix import from_dict
from aequilibrae.routing import Network as PeerNetwork
from aequilibrae.traffic import TrafficAssignment, TrafficClass
from aequilibrae.traffic.vdf import bpr
from performance_page import Row, table

from simulator.compiled.jit import Floats
from simulator.games.equilibrium import relative_gap, wardrop_equilibrium
from simulator.games.game import Cost, Resource
from simulator.games.network import Network, Trips, read_net, read_trips

GAPS = {"10⁻⁴": 1e-4, "10⁻⁶": 1e-6}
SIDE, ZONES = 28, 90


def city() -> Trips:
    """A grid of unlike two-way streets, with trips between all zones."""
    random, crossings = np.random.default_rng(1), np.arange(SIDE**2).reshape(SIDE, SIDE) + ZONES
    streets = [
        (a, b, Cost.bpr(random.uniform(0.5, 2), random.choice([900, 1800, 3600]), 0.15, 4))
        for grid in (crossings, crossings.T)
        for a, b in zip(grid[:-1].flat, grid[1:].flat, strict=True)
    ]
    gates = random.choice(crossings.ravel(), ZONES, replace=False)
    streets += [(zone, gate, Cost.bpr(0.1, 1e5, 0.15, 4)) for zone, gate in enumerate(gates)]
    links = streets + [(b, a, cost) for a, b, cost in streets]
    resources = tuple(Resource(f"{a + 1}-{b + 1}", cost) for a, b, cost in links)
    tails, heads = (np.array([link[end] for link in links]) for end in (0, 1))
    network = Network(resources, np.arange(ZONES + SIDE**2) + 1, tails, heads, ZONES + 1, ZONES)
    origins, destinations = np.array(np.nonzero(1 - np.eye(ZONES)))
    return Trips(network, origins, destinations, random.uniform(1, 30, len(origins)))


def published(folder: Path, name: str) -> Trips:
    net, trips = (folder / f"{name}_{kind}.tntp" for kind in ("net", "trips"))
    return read_trips(trips.read_bytes(), trips.name, read_net(net.read_bytes(), net.name))


def ewasim_loads(trips: Trips, gap: float) -> Floats:
    return wardrop_equilibrium(trips.network.resources, trips, gap).loads


def peer_solver(trips: Trips) -> Callable[[float], Floats]:
    network = trips.network
    free, rising = np.transpose([link.cost.terms for link in network.resources], (1, 2, 0))
    links = pd.DataFrame(
        {
            "link_id": np.arange(len(network.tails)) + 1,
            "a_node": network.nodes[network.tails],
            "b_node": network.nodes[network.heads],
            "direction": 1,
            "modes": "c",
            "time": free[0],
            "b": rising[0] / free[0],
            "capacity": rising[1],
            "power": rising[2],
        }
    )
    zones = network.nodes[: network.zones]
    matrix = np.zeros((len(zones), len(zones)))
    matrix[trips.origins, trips.destinations] = trips.demands
    roads, demand = PeerNetwork(links, centroids=zones), from_dict({"trips": matrix}, zones)
    options = {"block_centroid_flows": network.first_through_node > 1}

    def solve(gap: float) -> Floats:
        assignment = TrafficAssignment(
            network=roads,
            classes=[TrafficClass(mode="c", cost="time", demand=demand, graph_options=options)],
            time_field="time",
            capacity_field="capacity",
            vdf=bpr,
            name_mapping={"alpha": "b", "beta": "power"},
            algorithm="bfw",
        )
        found = assignment.execute(max_iterations=5000, rgap=gap, cores=1, log_specification=False)
        return found["PCE_tot"].loc[links["link_id"]].to_numpy()

    return solve


def timed(solve: Callable[[float], Floats], trips: Trips, gap: float) -> tuple[float, float]:
    """The best of up to three times, and the gap that the loads really have."""
    solve(1e-2)
    times: list[float] = []
    while len(times) < 3 and sum(times) < 3:
        start = time.perf_counter()
        loads = solve(gap)
        times.append(time.perf_counter() - start)
    return min(times), relative_gap(trips.network.resources, trips, loads)


def contest(row: Row, name: str, trips: Trips) -> None:
    name += f": {len(trips.network.tails):,} links, {len(trips.demands):,} pairs"
    peer = peer_solver(trips)
    for label, gap in GAPS.items():
        ours, our_gap = timed(partial(ewasim_loads, trips), trips, gap)
        theirs, their_gap = timed(peer, trips, gap)
        assert our_gap <= gap and their_gap < 10 * gap
        row(name, label, 1000 * ours, theirs / ours)
    ours, our_gap = timed(partial(ewasim_loads, trips), trips, 1e-12)
    assert our_gap <= 1e-12
    row(name, "10⁻¹²", 1000 * ours, "")


def main() -> None:
    if sys.argv[1:]:
        with table("published networks", "AequilibraE") as row:
            for name in ("Sioux Falls", "Anaheim"):
                contest(row, name, published(Path(sys.argv[1]), name.replace(" ", "")))
    with table("city", "AequilibraE") as row:
        contest(row, "a grid city", city())


if __name__ == "__main__":
    main()
