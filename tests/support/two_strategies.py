"""Scenarios of identical agents on two strategies, whose log-odds are a Markov chain."""

import numpy as np


def scenario(resources, agents, learning, start=0.3, **population):
    return {
        "game": {"kind": "congestion", "demand": 1, "resources": resources},
        "population": {
            "agents": agents,
            "learning": learning,
            "foregone": "observed",
            "initial_split": [start, 1 - start],
            **population,
        },
        "run": {"engine": "counts", "steps": 100, "seed": 1},
        "record": {"trace": False},
    }


def two_routes(a, b, sigma, agents, start=0.2, **population):
    resources = {"one": {"polynomial": [0, 1 - b]}, "two": {"polynomial": [0, b]}}
    return scenario(resources, agents, {"lambda": a, "sigma": sigma}, start, **population)


def conventions(agents, intensity=1.2, eta=0.5, toll=0.0):
    """Each strategy is cheaper the more agents take it."""
    resources = {"one": {"polynomial": [1, -1], "toll": toll}, "two": {"polynomial": [1, -1]}}
    return scenario(resources, agents, {"lambda": intensity, "eta": eta}, 0.83)


def random_scenario(seed, most_agents=1e4):
    """Curved or straight costs, with tolls, shocks, batches, a shared resource and either rule."""
    rng = np.random.default_rng(seed)
    batch = int(rng.choice([1, 1, 3]))

    def resource():
        low, rise = rng.uniform(0, 0.1), rng.uniform(0.5, 1)
        found = [
            {"polynomial": [low, rise]},
            {"polynomial": [low, rise, -rise, rise]},
            {"table": {0: low, 0.4: low + rise * rng.uniform(0.1, 0.9), 1: low + rise}},
            {"bpr": {"free_flow_time": 0.1, "capacity": 0.4, "b": rise, "power": 2.5}},
        ][rng.integers(4) if batch == 1 else 0]
        if rng.random() < 0.25:
            found["shock"] = {"add": rng.uniform(0, 0.2), "probability": rng.uniform(0.1, 0.9)}
        return found | {"toll": rng.choice([0, 0.05]).item()}

    learning = {
        "lambda": rng.uniform(1, 15),
        "eta": rng.choice([0, 1, *rng.uniform(0.2, 0.98, 4)]).item(),
        "kappa": rng.choice([1, rng.uniform(0.3, 1)]).item(),
        "initial_experience": rng.choice([1, 2.5]).item(),
    }
    if rng.random() < 0.2:
        learning = {"rule": "linear_mwu", "epsilon": rng.uniform(0.2, 0.4)}
    resources = {"one": resource(), "two": resource(), "shared": {"polynomial": [0.1, 0, 0.2]}}
    found = scenario(resources, int(most_agents ** rng.random()), learning, batch=batch)
    found["game"]["strategies"] = {"first": ["one", "shared"], "second": ["two", "shared"]}
    return found
