"""Scenarios for tests: the paper's game in one line, and seeded random ones with every feature."""

import random


def two_route(
    agents=100, b=0.4, steps=100, *, replicates=1, start=0.2, foregone="counterfactual", **learning
):
    return {
        "game": {"kind": "two_route", "b": b, "endowment": 1 if "delta" in learning else 0},
        "population": {
            "agents": agents,
            "learning": learning or {"a": 5, "sigma": 0.25},
            "foregone": foregone,
            **({} if start is None else {"initial_split": [start, 1 - start]}),
        },
        "run": {"steps": steps, "replicates": replicates, "seed": 1},
    }


def partial_attention(agents=1000, steps=130, replicates=2):
    """Two routes with δ < 1. The kinetic share is 0.326824, the mean field's 0.214."""
    learning = {"a": 6, "eta": 0.8, "delta": 0.4, "kappa": 0}
    return two_route(agents, 0.3, steps, replicates=replicates, start=0.5, **learning)


def parallel_routes(costs, agents, steps, *, replicates=1, demand=1, **learning):
    resources = {f"r{i}": {"polynomial": list(cost)} for i, cost in enumerate(costs)}
    return {
        "game": {"kind": "congestion", "demand": demand, "resources": resources},
        "population": {"agents": agents, "learning": learning},
        "run": {"steps": steps, "replicates": replicates, "seed": 1},
    }


def random_scenario(
    seed, *, largest_group=12, most_groups=3, steps=8, spread=True, events=True, linear=0.2
):
    rng = random.Random(seed)
    demand = rng.uniform(0.5, 2)
    resources = {f"e{i}": _resource(rng) for i in range(rng.randint(1, 4))}
    resources["free"] = _resource(rng)  # never closed, so that every group keeps a way
    strategies = {"s0": ["free"]}
    for index in range(1, rng.randint(2, 4)):
        strategies[f"s{index}"] = rng.sample(
            list(resources), rng.randint(1, min(3, len(resources)))
        )
    groups = [
        _group(rng, f"g{i}", list(strategies), largest_group, spread, rng.random() < linear)
        for i in range(rng.randint(1, most_groups))
    ]
    changes = [
        {"game.resources.e0.closed": True},
        {"game.resources.e0.closed": False, "game.resources.free.toll": 0.3},
        {"game.demand": demand * 0.7, "game.endowment": 0.5},
    ]
    if "lambda" in groups[0]["learning"]:
        eta = {"uniform": [0.1, 0.7]} if spread else 0.3
        learning = "population.groups.g0.learning"
        changes.append({f"{learning}.lambda": 0.7, f"{learning}.eta": eta})
    when = sorted(rng.sample(range(1, steps), min(len(changes), steps - 1)))
    scheduled = [{"step": step, "set": change} for step, change in zip(when, changes, strict=False)]
    return {
        "game": {
            "kind": "congestion",
            "demand": demand,
            "endowment": rng.uniform(-1, 4),
            "resources": resources,
            "strategies": strategies,
        },
        "population": {
            "agents": sum(group["agents"] for group in groups),
            "batch": rng.choice([1, 1, 2, 3]),
            "groups": groups,
        },
        "events": scheduled if events and rng.random() < 0.6 else [],
        "run": {"steps": steps, "replicates": 2, "seed": rng.getrandbits(64)},
        "record": {"agents": "all"},
    }


def _resource(rng):
    bpr = {"free_flow_time": rng.random(), "capacity": rng.uniform(1, 2), "b": rng.uniform(0, 0.3)}
    resource = rng.choice(
        [
            {"polynomial": [rng.random() / (1 + power**2) for power in range(rng.randint(1, 4))]},
            {"bpr": bpr | {"power": rng.choice([0, 1, 4, 2.5, 0.5])}},
            {"table": {load: rng.random() for load in (0, rng.uniform(0.1, 0.9), 1.1, 2)}},
        ]
    )
    if rng.random() < 0.3:
        resource["toll"] = rng.uniform(-0.2, 0.5)
    if rng.random() < 0.3:
        resource["shock"] = {"add": rng.random(), "probability": rng.random()}
    return resource


def _group(rng, name, strategies, largest, spread, linear):
    def parameter(low, high):
        bounds = sorted(rng.uniform(low, high) for _ in range(2))
        return (
            {"uniform": bounds}
            if spread and rng.random() < 0.3
            else rng.choice([bounds[0], bounds[1], high])
        )

    learning = {"lambda": parameter(0.2, 2), "initial_experience": parameter(0, 3)}
    learning |= {name: parameter(0, 1) for name in ("eta", "delta", "kappa")}
    own = [
        "s0",
        *rng.sample(
            strategies[1:], rng.randint(0 if rng.random() < 0.1 else 1, len(strategies) - 1)
        ),
    ]
    rng.shuffle(own)
    weights = [rng.uniform(0.2, 1) for _ in own]
    start = rng.choice(
        [{"initial_split": [w / sum(weights) for w in weights]}, {"initial_attractions": weights}]
    )
    return {
        "name": name,
        "agents": rng.randint(1, largest),
        "strategies": own,
        "foregone": rng.choice(["counterfactual", "observed"]),
        "learning": {"rule": "linear_mwu", "epsilon": parameter(0.01, 0.06)}
        if linear
        else learning,
        **start,
    }
