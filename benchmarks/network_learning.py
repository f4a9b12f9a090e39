"""1,000 steps of 360,600 agents on Sioux Falls, against the same model in NumPy, on one core.

    python benchmarks/network_learning.py TNTP_FOLDER

The folder holds SiouxFalls_net.tntp, SiouxFalls_trips.tntp and SiouxFalls_flow.tntp. ewasim is
timed from the files to the table of loads, with its path search, limit and summaries. The peer gets
the paths for nothing, records only loads, and is timed over fewer steps and scaled.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
from performance_page import table
from scipy import sparse

import simulator
from simulator.compiled.jit import Floats
from simulator.games.game import Game
from simulator.games.network import read_flows

AGENTS, STEPS, PEER_STEPS, LAMBDA = 360_600, 1000, 200, 0.02


def scenario(folder: Path, steps: int) -> dict[str, Any]:
    files = {key: str(folder / f"SiouxFalls_{key}.tntp") for key in ("net", "trips")}
    return {
        "game": {"kind": "network", **files},
        "population": {"agents": AGENTS, "learning": {"lambda": LAMBDA, "sigma": 0}},
        "run": {"steps": steps, "seed": 1},
    }


class Block:
    """The pairs with one number of paths, so that no agent's attractions are padded."""

    def __init__(self, game: Game, width: int) -> None:
        pairs = [pair for pair in game.pairs if len(pair.strategies) == width]
        uses = np.zeros((len(pairs), width, len(game.resources)))
        for row, pair in zip(uses, pairs, strict=True):
            for path, name in zip(row, pair.strategies, strict=True):
                path[list(game.strategies[name])] = 1
        self.uses = sparse.csr_array(uses.reshape(-1, len(game.resources)))
        shared = np.einsum("pjl,pkl->jpkl", uses, uses)
        self.shared = sparse.csr_array(shared.reshape(-1, len(game.resources)))
        self.first_path = width * np.repeat(np.arange(len(pairs)), [pair.agents for pair in pairs])
        self.attractions = np.zeros((width, len(self.first_path)))  # times λ
        self.work = np.empty_like(self.attractions)
        self.chosen = self.first_path

    def choose(self, random: np.random.Generator) -> Floats:
        """Draw every agent's path, and count the agents on each link."""
        weights = np.subtract(self.attractions, self.attractions.max(axis=0), out=self.work)
        np.exp(weights, out=weights)
        for path in range(1, len(weights)):
            weights[path] += weights[path - 1]
        draws = random.random(weights.shape[1]) * weights[-1]
        self.chosen = self.first_path + (weights[:-1] < draws).sum(axis=0, dtype=np.uint8)
        return np.asarray(np.bincount(self.chosen, minlength=self.uses.shape[0]) @ self.uses)

    def learn(self, costs: Floats, costs_if_joined: Floats) -> None:
        """Counterfactual costs, worked out once for each path chosen and then looked up."""
        width = len(self.attractions)
        joined = np.repeat((self.uses @ costs_if_joined).reshape(-1, width).T, width, axis=1)
        paid = LAMBDA * (joined - (self.shared @ (costs_if_joined - costs)).reshape(width, -1))
        self.attractions -= np.take(paid, self.chosen, axis=1, out=self.work, mode="clip")


def numpy_loads(game: Game, steps: int) -> tuple[Floats, float]:
    """The loads [step, link], and the seconds that the steps took."""
    blocks = [Block(game, width) for width in {len(pair.strategies) for pair in game.pairs}]
    free = np.array([link.cost.terms[0].coefficient for link in game.resources])
    scale, capacity, power = np.array([link.cost.terms[1] for link in game.resources]).T
    weight, random = game.demand / AGENTS, np.random.default_rng(1)
    loads, start = np.empty((steps, len(free))), time.perf_counter()
    for load in loads:
        load[:] = weight * sum(block.choose(random) for block in blocks)
        costs = [free + scale * (at / capacity) ** power for at in (load, load + weight)]
        for block in blocks:
            block.learn(*costs)
    return loads, time.perf_counter() - start


def distance(loads: Floats, reference: Floats) -> float:
    """Relative L2 distance."""
    return float(np.linalg.norm(loads - reference) / np.linalg.norm(reference))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warm_up = {"population.agents": AGENTS // 10, "game.paths": 2}  # so that no paths are reused
    simulator.run(scenario(folder, 20), overrides=warm_up, threads=1, progress=False)

    start = time.perf_counter()
    resources = simulator.run(scenario(folder, STEPS), threads=1, progress=False).resources
    seconds = time.perf_counter() - start
    loads = resources["load"].to_numpy().reshape(STEPS, -1)

    setup = simulator.load_scenario(scenario(folder, STEPS)).setup()
    assert setup.roads is not None
    peer, peer_seconds = numpy_loads(setup.stretches[0].game, PEER_STEPS)
    peer_seconds *= STEPS / PEER_STEPS
    flows = folder / "SiouxFalls_flow.tntp"
    published = read_flows(flows.read_bytes(), flows.name, setup.roads.trips.network)
    apart = distance(peer.mean(axis=0), loads[:PEER_STEPS].mean(axis=0))

    with table("network learning") as row:
        row(AGENTS, STEPS, seconds, peer_seconds / seconds)
    print(f"Their mean loads over the first {PEER_STEPS} steps are {apart:.4%} apart.")
    for first in (0, STEPS // 2):
        off = distance(loads[first:].mean(axis=0), published)
        print(f"Mean loads from step {first} are {off:.3%} from the published ones.")


if __name__ == "__main__":
    main()
