"""Each kind of sentence in a verdict, against what happens in random scenarios.

A remedy is tried by raising N or B. It must come true in 97% of the scenarios that are told it,
since each trial is itself a random run.
"""

import collections
import copy
import os
import re

import numpy as np
import pytest
from random_routes import random_games
from random_scenarios import parallel_routes, random_scenario, two_route

import simulator
from simulator.comparison.remedies import REMEDIES

SCALE = int(os.environ.get("FUZZ_SCALE", 1))


def compared(scenario, limit=None, agents=1, batch=1, steps=1):
    """The comparison, with N, B and the steps multiplied as given."""
    scenario = copy.deepcopy(scenario) | {"record": {"trace": False}}
    population, run = scenario["population"], scenario["run"]
    for part in (population, *population.get("groups", ())):
        part["agents"] *= agents
    population["batch"] = population.get("batch", 1) * batch
    run |= {"steps": run["steps"] * steps, "limits": [limit] if limit else []}
    return simulator.compare(simulator.run(scenario, threads=1), limit)


def last(comparison):
    table = comparison.table
    return table[table["stretch"] == table["stretch"].max()]


def distance(comparison):
    return last(comparison)["pooled_wasserstein"].fillna(last(comparison)["wasserstein"]).max()


def mean_gap(comparison):
    return (last(comparison)["mean_share"] - last(comparison)["limit_mean_share"]).abs().max()


def specialisation(comparison):
    return last(comparison)["specialisation"].max()


def shrinks(scenario, before, limit=None, **factors):
    return distance(compared(scenario, limit, **factors)) / distance(before)


def many(scenario):
    """Many times more agents, as far as the engine is quick."""
    return 1000 if scenario["run"].get("engine") == "counts" else 50


def part_closes_with_batches(scenario, before):
    """Whatever gap many agents leave, long batches close most of it."""
    crowd = compared(scenario, agents=20)
    left = distance(crowd)
    if left < 0.5 * distance(before):
        return None  # sampling noise hides that part
    return distance(compared(scenario, agents=2, batch=400)) < 0.75 * left


TRIALS = {
    "noise": lambda s, c: (
        0.06 < shrinks(s, c, agents=100) < 0.16 and 0.2 < shrinks(s, c, batch=9) < 0.5
    ),
    "noise_and_weight": lambda s, c: (
        shrinks(s, c, agents=16) < 0.4 and shrinks(s, c, "adiabatic", batch=16) < 0.4
    ),
    "noise_and_draws": lambda s, c: shrinks(s, c, agents=16) < 0.45,
    "kinetic_noise": lambda s, c: (
        shrinks(s, c, agents=16) < 0.45
        and (last(compared(s, batch=2))["limit_mean_share"] != last(c)["limit_mean_share"]).any()
    ),
    "more_agents": lambda s, c: shrinks(s, c, agents=many(s)) < 1,
    "adiabatic": lambda s, c: shrinks(s, c, "adiabatic", batch=50) < 1,
    "chaos": lambda s, c: shrinks(s, c, agents=many(s)) < 1,
    "too_short": lambda s, c: (
        distance(c) * (1 - shrinks(s, c, agents=many(s)))
        < 4 * last(c)["pooled_wasserstein_floor"].max()
    ),
    "boundary": lambda s, c: (
        shrinks(s | {"run": s["run"] | {"replicates": 32}}, c, agents=many(s)) > 0.3
    ),
    "switching": lambda s, c: (
        not last(compared(s, agents=4))["attractor_switches"].max()
        >= last(c)["attractor_switches"].max()
    ),
    "sorting": lambda s, c: specialisation(compared(s, agents=50)) < 0.1,
    "endless_sorting": lambda s, c: (
        specialisation(compared(s, agents=3, steps=12)) > 0.2
        and specialisation(compared(s, batch=3, steps=4)) > 0.2
    ),
    "delta": part_closes_with_batches,
    "specialists": lambda s, c: shrinks(s, c, agents=50) > 0.5 or distance(c) < 0.05,
    "shocks": part_closes_with_batches,
    "self_reinforcement": lambda s, c: (
        specialisation(compared(s, agents=10)) > 0.05
        and specialisation(compared(s, batch=20, steps=4)) > 0.05
    ),
}


def observed_costs(count, rng):
    games = random_games(count, rng.integers(2**32))
    for game in range(count):
        yield games.scenario(game, 10 ** rng.uniform(1, 7), 600, 8)


def chaotic(count, rng):
    for _ in range(count):
        a, b, agents = rng.uniform(16, 40), rng.uniform(0.15, 0.35), 10 ** rng.uniform(2, 5)
        scenario = two_route(int(agents), b, 1000, replicates=8, foregone="observed", a=a, sigma=0)
        yield scenario | {"run": scenario["run"] | {"engine": "counts"}}


def counterfactual_costs(count, rng):
    games = random_games(count, rng.integers(2**32), rates=(1, 20))
    for game in range(count):
        yield games.scenario(game, 10 ** rng.uniform(1, 2.5), 400, 4, counts=False)


def long_memories(count, rng):
    for _ in range(count):
        learning = {"a": rng.uniform(4, 20), "sigma": rng.choice([0, rng.uniform(0.005, 0.04)])}
        yield two_route(int(rng.integers(10, 60)), rng.uniform(0.25, 0.5), 800, **learning)


def every_feature(count, rng):
    """Groups, distributions, events and curved costs, with δ = 1."""
    for _ in range(count):
        scenario = random_scenario(int(rng.integers(2**32)), largest_group=200, steps=300)
        for resource in scenario["game"]["resources"].values():
            resource.pop("shock", None)
        for group in scenario["population"]["groups"]:
            group["learning"] |= {"delta": 1} if "delta" in group["learning"] else {}
        yield scenario | {"run": scenario["run"] | {"replicates": 8}}


def crowding_attracts(count, rng):
    for _ in range(count):
        eta, routes, strength = rng.uniform(0, 0.8), rng.integers(2, 4), rng.uniform(1.05, 1.6)
        learning = {"eta": eta, "lambda": strength * routes * (1 - eta)}
        agents = int(10 ** rng.uniform(1.2, rng.choice([2, 5])))
        scenario = parallel_routes([[1, -1]] * routes, agents, 2000, replicates=16, **learning)
        if rng.random() < 0.5:
            scenario["population"]["initial_split"] = rng.dirichlet([2] * routes).tolist()
        scenario["population"]["foregone"] = "observed"
        yield scenario | {"run": scenario["run"] | {"engine": "counts"}}


def partial_attention(count, rng):
    for _ in range(count):
        learning = {"a": rng.uniform(2, 10), "eta": rng.uniform(0.4, 0.95)}
        learning |= {"delta": rng.uniform(0, 0.9), "kappa": rng.choice([0.0, 1.0])}
        scenario = two_route(
            100, rng.uniform(0.2, 0.5), 200, start=rng.uniform(0.2, 0.8), **learning
        )
        scenario["game"]["endowment"] = rng.uniform(0, 1.2)
        yield scenario | {"run": scenario["run"] | {"replicates": 2}}


def strong_reinforcement(count, rng):
    for scenario in partial_attention(count, rng):
        scenario["game"]["endowment"] = rng.uniform(0.9, 1.3)
        scenario["population"]["learning"] |= {
            "delta": rng.uniform(0, 0.3),
            "a": rng.uniform(5, 12),
        }
        yield scenario


def kinetic_grid(count, rng):
    """Short runs of partial attention, some with batches or with a change of δ."""
    for scenario in partial_attention(count, rng):
        population = scenario["population"]
        population |= {
            "agents": int(rng.choice([60, 200, 600])),
            "batch": int(rng.choice([1, 1, 3])),
        }
        population["learning"]["eta"] = rng.uniform(0.3, 0.8)
        if rng.random() < 0.3:
            scenario["events"] = [
                {"step": 30, "set": {"population.learning.delta": rng.choice([0.5, 1.0])}}
            ]
        yield scenario | {"run": scenario["run"] | {"steps": 120, "replicates": 4}}


def kinetic_particles(count, rng):
    for _ in range(count):
        costs = [[rng.uniform(0, 0.2), rng.uniform(0.3, 1)] for _ in range(3)]
        learning = {"eta": rng.uniform(0.3, 0.7), "delta": rng.uniform(0.3, 0.9), "kappa": 0}
        learning["lambda"] = rng.uniform(1, 5)
        scenario = parallel_routes(costs, 300, 100, replicates=4, **learning)
        scenario["game"]["endowment"] = rng.uniform(0, 1)
        yield scenario


def drawn_parameters(count, rng):
    for _ in range(count):
        least = rng.uniform(0.5, 3)
        learning = {"a": {"uniform": [least, 2 * least]}, "sigma": rng.uniform(0.2, 0.9)}
        agents = int(10 ** rng.uniform(1.5, 2.5))
        yield two_route(agents, rng.uniform(0.2, 0.8), 200, replicates=16, **learning)


def shallow_basins(count, rng):
    for scenario in crowding_attracts(count, rng):
        scenario["population"]["agents"] = int(rng.integers(20, 70))
        yield scenario | {"run": scenario["run"] | {"replicates": 4, "steps": 6000}}


def shocks(count, rng):
    for scenario in observed_costs(count, rng):
        shock = {"add": rng.uniform(0.05, 0.5), "probability": rng.uniform(0.1, 0.9)}
        scenario["game"]["resources"]["r0"]["shock"] = shock
        yield scenario | {"run": scenario["run"] | {"steps": 300, "replicates": 2}}


def try_remedies(scenarios, limit=None):
    """For each kind of remedy that was given, the scenarios and whether it came true in each."""
    outcomes = collections.defaultdict(list)
    for scenario in scenarios:
        before = compared(scenario, limit)
        said = before.verdict.split("\n\n")[-1].splitlines()[-1]
        given = [kind for kind in TRIALS if said.startswith(REMEDIES[kind])]
        for kind in sorted(given, key=lambda kind: len(REMEDIES[kind]))[-1:]:
            if (came_true := TRIALS[kind](scenario, before)) is not None:
                outcomes[kind].append((bool(came_true), scenario))
    return outcomes


FAMILIES = [
    (observed_costs, 300, None, ["noise", "noise_and_weight", "more_agents"]),
    (chaotic, 150, None, ["chaos", "too_short"]),
    (counterfactual_costs, 150, None, ["noise_and_weight", "more_agents"]),
    (counterfactual_costs, 150, "adiabatic", ["adiabatic"]),
    (long_memories, 150, None, ["sorting", "endless_sorting"]),
    (every_feature, 60, None, ["noise_and_draws"]),
    (drawn_parameters, 100, None, ["noise_and_draws"]),
    (crowding_attracts, 150, None, ["boundary"]),
    (shallow_basins, 150, None, ["switching"]),
    (partial_attention, 200, None, ["delta", "self_reinforcement"]),
    (strong_reinforcement, 150, None, ["specialists"]),
    (kinetic_grid, 40, None, ["kinetic_noise", "more_agents"]),
    (kinetic_particles, 12, None, ["kinetic_noise"]),
    (shocks, 150, None, ["shocks"]),
]


@pytest.mark.parametrize(("family", "count", "limit", "kinds"), FAMILIES)
@pytest.mark.slow
def test_remedies_come_true(family, count, limit, kinds, monkeypatch):
    if family in (partial_attention, strong_reinforcement):  # as if they had too many strategies
        monkeypatch.setattr("simulator.model.setup.MAX_KINETIC_SLOTS", 0)
    outcomes = try_remedies(family(count * SCALE, np.random.default_rng(1)), limit)
    assert all(len(outcomes[kind]) >= 10 for kind in kinds)
    for kind, tried in outcomes.items():
        failed = [scenario for came_true, scenario in tried if not came_true]
        assert len(failed) <= 0.03 * len(tried), (kind, len(tried), failed)


def test_every_forecast_has_a_trial():
    no_forecast = {"none", "negligible", "numerical", "own_rule", "not_sewa"}
    assert set(REMEDIES) - set(TRIALS) == no_forecast
    assert {kind for *_, kinds in FAMILIES for kind in kinds} == set(TRIALS)


@pytest.mark.slow
def test_explains_is_said_just_where_the_variance_is_the_predicted_one():
    """The variance is worked out here from the trace, around each phase's mean."""
    said = collections.Counter()
    for scenario in observed_costs(300, np.random.default_rng(3)):
        scenario["run"] |= {"steps": 300, "replicates": 2}
        comparison = simulator.compare(simulator.run(scenario | {"record": {}}, threads=1))
        if not (found := re.search(r"(explains|have) .*?([\d.]+) .*times", comparison.verdict)):
            continue
        table = comparison.table
        row = table.loc[(table["variance"] >= 0.999 * table["variance"].max()).idxmax()]
        stayed = comparison.summary.query("attractor == 0 and attractor_switches == 0")["replicate"]
        late = comparison.run.trace.query("step >= 150 and strategy == @row.strategy")
        late = late[late["replicate"].isin(stayed)]
        phases = late.groupby(["replicate", late["step"] % row["limit_period"]])["share"]
        squares = ((late["share"] - phases.transform("mean")) ** 2).sum()
        ratio = squares / (len(late) - phases.ngroups) / row["predicted_noise_variance"]
        assert float(found[2]) == pytest.approx(ratio, abs=0.0051)
        assert (found[1] == "explains") == (0.85 <= ratio <= 1.15)
        said[found[1]] += 1
    assert said["explains"] > 100
    assert said["have"] > 10


def test_a_limit_that_has_arrived_is_never_called_a_transient():
    """Long batches shrink the noise below the distance between the sEWA and adiabatic limits."""
    for batch in (1, 100, 3000):
        scenario = two_route(18, 0.2, 200, replicates=4, a=3, sigma=0.5)
        comparison = compared(scenario, batch=batch)
        assert set(comparison.table["prediction"]) == {"holds"}
        assert mean_gap(comparison) == pytest.approx(0.015, abs=0.006)
        assert REMEDIES["noise_and_weight"] in comparison.verdict


@pytest.mark.slow
def test_transient_is_said_just_where_the_plain_map_has_not_arrived():
    games, said = random_games(300, seed=4, rates=(0.05, 8)), collections.Counter()
    early, late = games.play(40, kept=20), games.play(20_000, kept=20)
    for game in np.flatnonzero(np.ptp(late, axis=1).max(axis=1) < 1e-12):
        table = compared(games.scenario(game, 10**6, 40, 1)).table
        off = ((early[game] - late[game]) ** 2).mean(axis=0).sum()
        if (word := table["prediction"][0]) == "holds":
            assert off < 0.11 * table["predicted_variance"].sum() + 1e-17
        elif word == "transient":
            assert off > 1e-19
        said[word] += 1
    assert min(said["holds"], said["transient"]) > 30


def test_a_verdict_on_another_limit_does_not_mix_in_the_default_ones_regime():
    resources = {"bar": {"table": {0: -1, 60: -1, 61: 1, 100: 1}}, "home": {"polynomial": [0]}}
    scenario = parallel_routes([], 100, 600, eta=0.9, **{"lambda": 0.1})
    scenario["game"] |= {"resources": resources, "demand": "agents"}
    verdict = compared(scenario, "adiabatic").verdict
    assert "The adiabatic limit has a fixed point" in verdict
    assert "no stable fixed point" not in verdict
    swept = compared(scenario | {"sweep": {"population.learning.eta": [0.9, 0.91]}}, "adiabatic")
    assert "the limit has a fixed point in 2" in swept.verdict
    assert "no stable fixed point" not in swept.verdict


def test_a_group_of_fixed_size_does_not_grow_with_n():
    groups = [{"name": "few", "agents": 50}, {"name": "many", "share": "rest"}]
    run = simulator.run(two_route(1000, steps=400), overrides={"population.groups": groups})
    assert "with all groups growing in proportion" in simulator.compare(run).verdict


def test_a_shock_that_all_strategies_share_is_not_blamed():
    scenario = parallel_routes([[0, 1], [0, 2], [0]], 10**4, 400, eta=0.5, **{"lambda": 1})
    scenario["game"]["resources"]["r2"]["shock"] = {"add": 1, "probability": 0.5}
    scenario["game"]["strategies"] = {"left": ["r0", "r2"], "right": ["r1", "r2"]}
    before = compared(scenario)
    assert REMEDIES["more_agents"] in before.verdict
    assert shrinks(scenario, before, agents=25) < 0.3
