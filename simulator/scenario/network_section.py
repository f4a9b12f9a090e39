"""`kind: network`: the files that it names, and the paths that its agents choose among."""

import dataclasses
import functools
import hashlib
import json
import math
from collections.abc import Sequence

import numpy as np

from simulator.errors import InputError
from simulator.games.game import Game, Pair
from simulator.games.network import (
    PathSets,
    Trips,
    find_paths,
    read_net,
    read_nodes,
    read_trips,
)
from simulator.model.cohorts import largest_remainder
from simulator.model.roads import Roads
from simulator.scenario import spec
from simulator.scenario.document import Document
from simulator.scenario.keys import BadKey

_Strategies = tuple[dict[str, tuple[int, ...]], list[tuple[str, ...]]]


def read_roads(section: spec.GameSection, document: Document) -> Roads:
    """Read the TNTP files. Raises BadKey or InputError."""
    files = []
    for key in ("net", "trips", "nodes"):
        if (name := getattr(section, key)) is None and key != "nodes":
            raise BadKey(
                ("game", key), f"a network needs {key}", f"add {key}: the TNTP file's path"
            )
        files.append(name and (document.read_input(name, ("game", key)), name))
    return _parse(*files, section.toll_factor, section.distance_factor, document.stored)


def with_paths(
    roads: Roads,
    games: Sequence[Game],
    sections: Sequence[spec.GameSection],
    agents: int,
    document: Document,
) -> list[Game]:
    """The games of all states, with one set of paths as their strategies.

    The paths join the document's inputs, so that a stored run and a worker get the very same ones.
    """
    states = [
        s.model_dump(exclude_defaults=True, exclude={"endowment", "nodes", "paths", "demand"})
        for s in sections
    ]
    wanted = sections[0].paths or spec.DEFAULT_PATHS
    question = json.dumps([states, [game.demand for game in games], wanted], sort_keys=True)
    name = f"paths-{hashlib.sha256(question.encode()).hexdigest()[:16]}.int32"
    if name not in document.inputs:
        try:
            found = find_paths([(g.resources, roads.trips_at(g.demand)) for g in games], wanted)
        except InputError as error:
            raise BadKey(
                ("events",) if len(games) > 1 else ("game",), error.cause, error.fix
            ) from None
        document.inputs[name] = np.concatenate(found).astype("<i4").tobytes()
    strategies, by_pair = _strategies(document.inputs[name], roads.trips)
    trips, nodes = roads.trips, roads.trips.network.nodes
    sizes = largest_remainder(agents, trips.demands.tolist())
    if 0 in sizes:
        cause = f"{sizes.count(0):,} pairs get no agent, such as {trips.pair_name(sizes.index(0))}"
        fix = f"use at least {math.ceil(roads.demand / trips.demands.min()):,} agents"
        raise BadKey(("population", "agents"), cause, fix)
    names = (
        f"{a}-{b}" for a, b in zip(nodes[trips.origins], nodes[trips.destinations], strict=True)
    )
    pairs = tuple(map(Pair, names, by_pair, sizes))
    return [dataclasses.replace(game, strategies=strategies, pairs=pairs) for game in games]


@functools.lru_cache(maxsize=4)
def _parse(
    net: tuple[bytes, str],
    trips: tuple[bytes, str],
    nodes: tuple[bytes, str] | None,
    toll_factor: float | None,
    distance_factor: float | None,
    stored: bool,
) -> Roads:
    network = read_net(*net, toll_factor, distance_factor, check_tags=not stored)
    return Roads(read_trips(*trips, network), read_nodes(*nodes, network) if nodes else None)


@functools.lru_cache(maxsize=4)
def _strategies(stored: bytes, trips: Trips) -> _Strategies:
    values, pairs = np.frombuffer(stored, "<i4"), len(trips.demands)
    by_pair = PathSets(*np.split(values, [pairs, pairs + values[:pairs].sum()])).strategies(
        trips.network
    )
    return {name: path for paths in by_pair for name, path in paths.items()}, list(
        map(tuple, by_pair)
    )
