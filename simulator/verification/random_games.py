"""Random scenarios of agents with δ < 1, on which runs are set against the kinetic limit."""

from typing import Any

import numpy as np

PARTS = 20  # groups are whole twentieths, so that any multiple of this many agents has one limit
_BATCHES = 1, 1, 1, 1, 2, 3, 5


def random_game(
    seed: int, steps: int, *, strategies: int = 0, mild: bool = False
) -> dict[str, Any]:
    """A scenario with overlapping strategies, curved costs and, more often than not, mixed agents.

    It has 2 to 6 strategies unless told. Agents may reinforce their own habits, forget next to
    nothing, or swing. With `mild` there are two groups and no events, and agents forget fast,
    respond gently and earn negative payoffs, so that they form no habits.
    """
    rng = np.random.default_rng(seed)
    count = strategies or int(rng.choice([2, 2, 3, 4, 5, 6]))
    demand, shared = rng.uniform(0.5, 2), [f"shared{k}" for k in range(rng.integers(1, 3))]
    uses = {f"s{k}": [f"own{k}", *(s for s in shared if rng.random() < 0.4)] for k in range(count)}
    used = sorted({name for each in uses.values() for name in each})
    game = {
        "kind": "congestion",
        "demand": demand,
        "endowment": rng.uniform(-1, -0.5) if mild else rng.uniform(-0.5, 2),
        "resources": {name: {"polynomial": _cost(rng, demand)} for name in used},
        "strategies": uses,
    }
    further_groups = 1 if mild else rng.choice([0, 0, 1, 1, 2])
    cuts = np.sort(rng.choice(np.arange(4, PARTS, 4), further_groups, replace=False))
    groups = [
        {"name": f"g{index}", "share": size / PARTS, **_agents(rng, list(uses), index, mild)}
        for index, size in enumerate(np.diff([0, *cuts, PARTS]).tolist())
    ]
    return {
        "game": game,
        "population": {"agents": 1000, "batch": int(rng.choice(_BATCHES)), "groups": groups},
        "events": [] if mild or rng.random() < 0.75 else [_event(rng, steps // 2, count, demand)],
        "run": {"steps": steps, "seed": seed},
    }


def cost_reach(scenario: dict[str, Any], eta: float) -> float:
    """The most that a discounted cost moves for each part of all agents that changes strategy."""
    return _steepness(scenario) * sum(eta**step for step in range(scenario["run"]["steps"]))


def _steepness(scenario: dict[str, Any]) -> float:
    game = scenario["game"]
    slopes = {
        name: sum(k * c * game["demand"] ** k for k, c in enumerate(resource["polynomial"]))
        for name, resource in game["resources"].items()
    }
    return float(max(sum(slopes[name] for name in each) for each in game["strategies"].values()))


def _cost(rng: np.random.Generator, demand: float) -> list[float]:
    at_full_load = [rng.uniform(0, 0.3), rng.uniform(0.1, 0.8), *rng.uniform(0, 0.4, 2)]
    return [float(c / demand**k) for k, c in enumerate(at_full_load[: rng.integers(2, 5)])]


def _agents(rng: np.random.Generator, names: list[str], index: int, mild: bool) -> dict[str, Any]:
    near_one = not mild and rng.random() < 0.2
    learning: dict[str, Any] = {
        "lambda": rng.uniform(1, 1.5) if mild else np.exp(rng.uniform(0, np.log(15))),
        "eta": rng.choice([0.95, 0.99, 1]) if near_one else rng.uniform(0.2, 0.5 if mild else 0.9),
        "delta": rng.uniform(0, 0.3 if mild else 0.9),
        "kappa": rng.choice([0, 1, rng.random()]),
    }
    learning = {name: float(value) for name, value in learning.items()}
    for name in rng.choice(["lambda", "eta", "delta"], rng.choice([0, 0, 0, 1, 1, 2]), False):
        ends = [rng.uniform(0.3, 0.9) * learning[name], learning[name]]
        learning[str(name)] = {"uniform" if rng.random() < 0.7 else "choice": ends}
    if index and len(names) > 2 and rng.random() < 0.4:
        names = sorted(rng.choice(names, len(names) - 1, replace=False).tolist())
    return {
        "strategies": names,
        "learning": learning,
        "foregone": str(rng.choice(["counterfactual", "observed"])),
        "initial_split": rng.dirichlet(np.full(len(names), 4)).tolist(),
    }


def _event(rng: np.random.Generator, step: int, strategies: int, demand: float) -> dict[str, Any]:
    changes: list[dict[str, Any]] = [
        {"game.resources.own0.toll": rng.uniform(0.1, 0.4)},
        {"game.demand": 0.7 * demand},
        {"game.resources.own0.closed": True},
    ]
    return {"step": step, "set": changes[rng.integers(3 if strategies > 2 else 2)]}
