"""Equilibria on full networks, and path sets, against published flows and NetworkX."""

import dataclasses
import io
import itertools

import networkx as nx
import numpy as np
import pytest
from places import CHECKOUT

from simulator.errors import InputError
from simulator.games.equilibrium import (
    critical_intensity,
    logit_equilibrium,
    relative_gap,
    response,
    system_optimum,
    wardrop_equilibrium,
)
from simulator.games.network import PathSets, find_paths, read_flows, read_net, read_trips

DATA = CHECKOUT.parent / "shared" / "data" / "tntp"


def load(name):
    folder = CHECKOUT / "scenarios" if name == "grid" else DATA
    if not folder.is_dir():
        pytest.skip(f"the published networks are not in {folder}")
    network = read_net((folder / f"{name}_net.tntp").read_bytes(), name)
    return network.resources, read_trips(
        (folder / f"{name}_trips.tntp").read_bytes(), name, network
    )


def built(links, destination, demand=1, first_through=1):
    """Links are (from, to, free-flow time, b), and all trips start at node 1."""
    nodes = max(max(link[:2]) for link in links)
    zones = f"<NUMBER OF ZONES> {nodes}\n"
    net = f"{zones}<NUMBER OF NODES> {nodes}\n<NUMBER OF LINKS> {len(links)}\n"
    net += f"<FIRST THRU NODE> {first_through}\n<END OF METADATA>\n"
    net += "".join(f"{tail} {head} 1 0 {time} {b} 1;\n" for tail, head, time, b in links)
    trips = f"{zones}<TOTAL OD FLOW> {demand}\n<END OF METADATA>\nOrigin 1\n{destination}:{demand};"
    network = read_net(net.encode(), "net")
    return network.resources, read_trips(trips.encode(), "trips", network)


def amended(links, *names, **changes):
    return [dataclasses.replace(link, **changes) if link.name in names else link for link in links]


@pytest.mark.parametrize(
    ("name", "beckmann", "total"),
    [("SiouxFalls", 4231335.2871074, 7480225.3449), ("Anaheim", 1286032.171096, 1419913.8511)],
)
def test_published_equilibria(name, beckmann, total):
    links, trips = load(name)
    known = read_flows((DATA / f"{name}_flow.tntp").read_bytes(), name, trips.network)
    found = wardrop_equilibrium(links, trips)
    assert found.beckmann == pytest.approx(beckmann, rel=1e-12)
    assert found.total_cost == pytest.approx(total, rel=1e-9)
    assert found.loads == pytest.approx(known, abs=0.01)
    assert abs(relative_gap(links, trips, known)) < 1e-12
    confined = wardrop_equilibrium(links, find_paths([(links, trips)]).classes(trips))
    assert relative_gap(links, trips, confined.loads) < 1e-11


def test_braess():
    links, trips = load("Braess")
    assert wardrop_equilibrium(links, trips).social_cost == pytest.approx(92)
    without = amended(links, "3-4", closed=True)
    assert wardrop_equilibrium(without, trips).social_cost == pytest.approx(83)
    assert system_optimum(links, trips).flows.social_cost == pytest.approx(83)


def test_path_sets_hold_every_states_equilibrium():
    links, trips = load("grid")
    states = [
        (links, trips),
        (amended(links, "6-7", "7-11", "11-7", closed=True), trips),
        (amended(links, "5-6", "1-2", toll=30.0), trips.with_demands(2 * trips.demands)),
    ]

    def gaps(sets):
        confined = [wardrop_equilibrium(each, sets.classes(users)).loads for each, users in states]
        return [relative_gap(*state, loads) for state, loads in zip(states, confined, strict=True)]

    assert max(gaps(find_paths(states, 1))) < 1e-11
    assert gaps(find_paths(states[:2], 1))[2] > 1e-3


@pytest.mark.parametrize("name", ["grid", pytest.param("SiouxFalls", marks=pytest.mark.slow)])
def test_paths_are_the_cheapest_at_equilibrium_with_all_ties(name):
    links, trips = load(name)
    network, costs = trips.network, wardrop_equilibrium(links, trips).costs
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(zip(network.tails, network.heads, costs, strict=True))
    for pair, paths in enumerate(find_paths([(links, trips)], 6).paths()):
        ends = trips.origins[pair], trips.destinations[pair]
        ranked = itertools.islice(nx.shortest_simple_paths(graph, *ends, "weight"), len(paths) + 1)
        *cheapest, following = [nx.path_weight(graph, path, "weight") for path in ranked]
        assert sorted(costs[list(path)].sum() for path in paths) == pytest.approx(cheapest)
        assert len(set(paths)) == len(paths) >= 6
        assert following > cheapest[0] * (1 + 1e-7)
        for path in paths:
            nodes = [ends[0], *network.heads[list(path)]]
            assert nodes == [*network.tails[list(path)], ends[1]]
            assert len(set(nodes)) == len(nodes)


def test_zones_are_not_passed_through_and_parallel_links_have_names():
    rows = [(1, 2, 1, 0), (2, 3, 1, 0), (1, 4, 5, 0), (1, 4, 6, 0), (4, 3, 0, 0), (4, 4, 0, 0)]
    links, trips = built(rows, 3, first_through=4)
    assert wardrop_equilibrium(links, trips).social_cost == 5
    named = find_paths([(links, trips)], 9).strategies(trips.network)
    assert named == [{"1-4-3": (2, 4), "1-4_2-3": (3, 4)}]


def test_a_maze_of_free_links_ends():
    maze = [(a, b, 0, 0) for a, b in itertools.permutations(range(2, 20), 2)]
    links, trips = built([(1, 2, 1, 0), (2, 20, 1, 0), *maze], 20)
    assert list(find_paths([(links, trips)], 3).paths()) == [[(0, 1)]]


def test_long_names_are_shortened_and_stay_distinct():
    links, trips = built([*((n, n + 1, 1, 0) for n in range(1, 200)), (100, 101, 2, 0)], 200)
    (names,) = find_paths([(links, trips)]).strategies(trips.network)
    assert len(names) == 2
    assert all(len(n) <= 200 and n.startswith("1-2-3") and n.endswith("199-200") for n in names)


def test_path_sets_survive_storage():
    links, trips = load("grid")
    sets, file = find_paths([(links, trips)]), io.BytesIO()
    np.savez_compressed(file, **sets._asdict())
    stored = PathSets(**np.load(io.BytesIO(file.getvalue())))
    assert stored.strategies(trips.network) == sets.strategies(trips.network)


def test_impossible_states_say_what_to_change():
    links, trips = load("grid")
    with pytest.raises(InputError, match=r"(?s)no open path leads from 1 to 16.*reopen 1-[25],"):
        find_paths([(amended(links, "1-2", "1-5", closed=True), trips)])
    with pytest.raises(InputError, match="link 1-2 has the generalised cost"):
        wardrop_equilibrium(amended(links, "1-2", toll=-50.0), trips)
    with pytest.raises(InputError, match="ask for 1 to 200"):
        find_paths([(links, trips)], 0)


def test_marginal_tolls_bring_about_the_optimum():
    links, trips = load("grid")
    best = system_optimum(links, trips)
    empty = np.array([link.cost.highest(0) for link in links])
    assert best.marginal_tolls == pytest.approx(4 * (best.flows.costs - empty))
    tolled = [
        dataclasses.replace(a, toll=t) for a, t in zip(links, best.marginal_tolls, strict=True)
    ]
    assert wardrop_equilibrium(tolled, trips).loads == pytest.approx(best.flows.loads, abs=1e-5)


def test_iterative_solvers_agree_with_dense_ones(monkeypatch):
    links, trips = load("grid")
    classes = find_paths([(links, trips)]).classes(trips)
    dense = logit_equilibrium(links, classes, np.inf), critical_intensity(links, classes, 0.9)
    monkeypatch.setattr(response, "_DENSE_SOLVE", 0)
    monkeypatch.setattr(response, "_DENSE_EIGENVALUE", 0)
    assert logit_equilibrium(links, classes, np.inf).loads == pytest.approx(dense[0].loads)
    assert critical_intensity(links, classes, 0.9) == pytest.approx(dense[1], rel=1e-8)
