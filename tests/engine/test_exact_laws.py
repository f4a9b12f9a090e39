"""Identities that hold at any N, exact enumeration, and the edges of the parameter space."""

import collections
import copy

import numpy as np
import oracle
import pytest
from random_scenarios import random_scenario, two_route
from scipy import special, stats

import simulator

REPLICATES = 40_000


def law_of_second_step(scenario):
    """The exact joint law of all agents' second choices, over every profile of first ones."""
    world, law = oracle.World(scenario), collections.Counter()
    world.enter(0)
    for first, chance in oracle.profiles(world):
        later = copy.deepcopy(world)
        for index, agent in enumerate(later.agents):
            agent.learn(*world.lessons(index, first, world.shocks()))
        for second, given in oracle.profiles(later):
            law[tuple(second)] += chance * given
    return law


@pytest.mark.parametrize("seed", range(8))
def test_choice_frequencies_match_exact_enumeration(seed):
    """N ≤ 4. False alarms: 1e-4 a case."""
    scenario = random_scenario(
        seed, largest_group=2, most_groups=2, steps=2, spread=False, events=False
    )
    scenario["population"]["batch"], scenario["run"]["replicates"] = 1, REPLICATES
    for resource in scenario["game"]["resources"].values():
        resource.pop("shock", None)
    choices = (
        simulator.run(scenario)
        .table("panel", columns=["step", "choice"])
        .query("step == 1")["choice"]
    )
    seen = collections.Counter(map(tuple, choices.to_numpy(object).reshape(REPLICATES, -1)))
    assert chi_square(seen, law_of_second_step(scenario)) > 1e-4


def test_enumeration_would_notice_a_missing_own_weight():
    scenario = random_scenario(0, steps=2, spread=False, events=False, most_groups=1, linear=0)
    scenario["game"]["resources"] = {
        name: {"polynomial": [0, 1]} for name in scenario["game"]["resources"]
    }
    scenario["population"] |= {"agents": 3, "batch": 1}
    scenario["population"]["groups"][0] |= {"agents": 3, "foregone": "counterfactual"}
    scenario["run"]["replicates"] = REPLICATES
    planted = simulator.run(scenario, overrides={"population.groups.g0.foregone": "observed"})
    choices = planted.panel.query("step == 1")["choice"].to_numpy(object).reshape(REPLICATES, -1)
    assert (
        chi_square(collections.Counter(map(tuple, choices)), law_of_second_step(scenario)) < 1e-10
    )


def chi_square(seen, law):
    common = [key for key, chance in law.items() if chance * REPLICATES >= 10]
    counts, expected = [seen[key] for key in common], [law[key] * REPLICATES for key in common]
    if len(common) < len(law):
        counts = [*counts, REPLICATES - sum(counts)]
        expected = [*expected, REPLICATES - sum(expected)]
    return (
        stats.chisquare(counts, expected).pvalue
        if len(counts) > 1
        else float(counts == [REPLICATES])
    )


@pytest.mark.parametrize("agents", [1, 7, 1000])
@pytest.mark.parametrize(("a", "sigma"), [(5, 0.25), (30, 0.25), (17, 0), (12, 1), (10_000, 0.5)])
def test_perturbed_costs_differ_in_total_by_the_change_in_log_odds(agents, a, sigma):
    trace = simulator.run(two_route(agents, steps=201, foregone="observed", a=a, sigma=sigma)).trace
    perturbed, attraction = (
        trace[name].to_numpy().reshape(-1, 2) @ [1, -1] for name in ("perturbed_cost", "attraction")
    )
    assert perturbed[:200].sum() == pytest.approx(
        special.logit(0.2) / a - attraction[200], abs=1e-10
    )


@pytest.mark.parametrize("engine", ["arrays", "mesa"])
@pytest.mark.parametrize(
    ("agents", "learning"),
    [
        (50, {"a": 10_000, "sigma": 0}),
        (50, {"a": 10_000, "sigma": 1}),
        (50, {"a": 0}),
        (1, {"a": 17}),
        (1, {"a": 1e30, "sigma": 0.5}),
    ],
)
def test_output_is_finite_at_the_edges(engine, agents, learning):
    scenario = two_route(agents, steps=300, replicates=2, start=None, **learning) | {
        "record": {"agents": "all"}
    }
    run = simulator.run(scenario, overrides={"run.engine": engine})
    trace = run.trace.drop(columns="perturbed_cost") if learning["a"] == 0 else run.trace
    for table in (
        trace,
        run.panel,
        run.totals.query("step > 0"),
        simulator.limit_trace(scenario)[["share", "cost"]],
    ):
        assert np.isfinite(table.select_dtypes("number")).all().all()
    assert run.trace["perturbed_cost"].isna().all() == (learning["a"] == 0)
    comparison = simulator.compare(run)
    assert (
        np.isfinite(comparison.table[["mean_share", "limit_mean_share", "wasserstein"]]).all().all()
    )
    assert "nan" not in comparison.verdict


@pytest.mark.parametrize("agents", [64, 65, 1000, 123_457])
@pytest.mark.parametrize("power", [0.5, 4, 7.3, 20])
def test_rosenthals_potential_at_large_n(agents, power):
    resources = {
        "road": {"bpr": {"free_flow_time": 2, "capacity": 0.8, "b": 0.5, "power": power}},
        "rail": {"table": {-1: 0, 0.25: 3, 0.5: 1, 2: 5}},
    }
    game = {
        "kind": "congestion",
        "demand": 1.5,
        "resources": resources,
        "strategies": {"both": ["road", "rail"]},
    }
    scenario = {
        "game": game,
        "population": {"agents": agents, "learning": {"lambda": 1}},
        "run": {"steps": 1},
    }
    loads = 1.5 * np.arange(1, agents + 1) / agents
    costs = oracle.cost(resources["road"], loads) + np.interp(
        loads, [-1, 0.25, 0.5, 2], [0, 3, 1, 5]
    )
    assert simulator.run(scenario).totals["potential"][0] == pytest.approx(
        1.5 * costs.mean(), rel=1e-13
    )


def test_lambda_carries_over_a_change_of_demand_even_if_stated_as_a():
    events = {"events": [{"step": 5, "set": {"game.demand": 3}}]}
    as_a, as_lambda = (two_route(steps=12, **{key: 5}) | events for key in ("a", "lambda"))
    np.testing.assert_array_equal(
        simulator.run(as_a).trace["probability"], simulator.run(as_lambda).trace["probability"]
    )
    as_a["events"] = [*events["events"], {"step": 8, "set": {"population.learning.a": 6}}]
    as_lambda["events"] = [*events["events"], {"step": 8, "set": {"population.learning.lambda": 2}}]
    np.testing.assert_array_equal(
        simulator.run(as_a).trace["probability"], simulator.run(as_lambda).trace["probability"]
    )
