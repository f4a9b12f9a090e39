"""The poster's theorems and games, in the adiabatic limit."""

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_scenarios import random_scenario
from scipy import special

import simulator


def linear_game(seed, steps):
    """Up to four agents, each with its own start and its own ε, close to the largest allowed."""
    scenario = random_scenario(seed, largest_group=1, most_groups=4, events=False, steps=steps)
    rng, game = np.random.default_rng(seed), scenario["game"]
    for resource in game["resources"].values():
        resource["toll"] = 0
    highest = {
        name: max(oracle.cost(r, load) for load in np.linspace(0, game["demand"], 2001))
        + r.get("shock", {}).get("add", 0)
        for name, r in game["resources"].items()
    }
    bound = max(sum(highest[name] for name in used) for used in game["strategies"].values())
    for group in scenario["population"]["groups"]:
        group["learning"] = {"rule": "linear_mwu", "epsilon": rng.uniform(0.5, 0.98) / bound}
        group["foregone"] = "counterfactual"
    return scenario


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10**6))
def test_the_linear_rule_never_raises_the_expected_potential(seed):
    potential = simulator.limit_trace(linear_game(seed, 200), "adiabatic", table="totals")[
        "potential"
    ]
    assert np.diff(potential).max() < 1e-13


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10**6))
def test_the_linear_rule_ends_at_a_nash_equilibrium(seed):
    scenario = linear_game(seed, 10_000)
    final = simulator.limit_trace(scenario, "adiabatic").query("step == 9999")
    world = oracle.World(scenario)
    world.enter(0)
    for agent, (_, rows) in zip(world.agents, final.groupby("group", observed=True), strict=True):
        agent.attractions = dict(zip(rows["strategy"], rows["attraction"], strict=True))
    law = list(oracle.profiles(world))
    for index, agent in enumerate(world.agents):
        costs = {
            s: sum(p * world.costs_seen(index, c, world.shocks())[s] for c, p in law)
            for s in agent.strategies
        }
        paid = sum(p * costs[s] for s, p in agent.probabilities(set()).items())
        assert paid - min(costs.values()) < 1e-3


def probabilities(name, rule, **overrides):
    trace = simulator.limit_trace(
        name, "adiabatic", overrides={"population.learning.rule": rule, **overrides}
    )
    return trace["probability"].to_numpy()[::2]


def test_hedge_cycles_in_the_first_game_and_raises_the_potential():
    assert sorted(probabilities("poster-cycle", "ewa")[-2:]) == pytest.approx(
        [0.144794108256, 0.855205891744], abs=1e-11
    )
    totals = simulator.limit_trace("poster-cycle", "adiabatic", table="totals").query(
        "rule == 'ewa'"
    )
    assert np.diff(totals["potential"]).max() > 0.001


def test_hedge_has_period_three_in_the_second_game():
    start = np.ravel(
        [c.points for c in simulator.SEWAMap(a=24, b=0.75, sigma=0).periodic_orbits(3)]
    )
    start = start[np.abs(start - 0.4215875).argmin()]
    orbit = probabilities("poster-chaos", "ewa", **{"population.initial_split": start})
    assert orbit[[0, 3, 6]] == pytest.approx([0.4215875] * 3, abs=1e-7)
    assert abs(orbit[1] - orbit[0]) > 0.1


@pytest.mark.parametrize(("name", "equilibrium"), [("poster-cycle", 0.5), ("poster-chaos", 0.75)])
def test_the_linear_rule_converges_in_both_games(name, equilibrium):
    assert probabilities(name, "linear_mwu", **{"run.steps": 1000})[-1] == pytest.approx(
        equilibrium, abs=1e-9
    )


def test_unequal_starts_end_on_a_route_each():
    groups = [{"name": "x", "initial_split": 0.3}, {"name": "y", "initial_split": 0.31}]
    final = probabilities("poster-cycle", "linear_mwu", **{"population.groups": groups})[-2:]
    assert final == pytest.approx([0, 1], abs=1e-6)


@pytest.mark.parametrize("epsilon", [1e-6, 0.1, 0.999])
@pytest.mark.parametrize("players", [2, 3, 50, 10**6])
def test_hedge_is_chaotic_in_some_game_for_any_rate_and_number_of_players(epsilon, players):
    shares = simulator.limit_trace(simulator.chaotic_game(epsilon, players, 20_000), "adiabatic")[
        "share"
    ].to_numpy()[::2]
    expected = special.expit(special.logit(shares[:-1]) - 24 * (shares[:-1] - 0.75))
    np.testing.assert_allclose(shares[1:], expected, atol=1e-6)
    assert np.log(np.abs(1 - 24 * shares * (1 - shares))).mean() == pytest.approx(0.372, abs=0.02)


def test_the_constructed_game_for_two_players_is_the_posters():
    resources = simulator.chaotic_game(1 - np.exp(-10), 2)["game"]["resources"]
    assert [10 / 40 * r["polynomial"][1] for r in resources.values()] == pytest.approx(
        [1 / 4, 1.4 / 4]
    )
