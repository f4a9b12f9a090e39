"""The summary's `lyapunov` against slopes at the attractions that the agents really had."""

import numpy as np
import oracle
import pytest
from scipy.special import expit
from tiers import quick_only
from two_strategies import random_scenario, two_routes

import simulator

SHORT = {"run.steps": 330, "run.burn_in": 37, "run.replicates": 3, "record.trace": True}


def played(source, changes=None, **options):
    return simulator.run(source, overrides=SHORT | (changes or {}), threads=1, **options)


def first_strategy(table):
    return table[table["strategy"] == table["strategy"].iloc[0]]


def limit_step(source, log_odds, experience):
    """The limit's next log-odds, from the model's definition."""
    learning, costs = source["population"]["learning"], []
    for name, share in (("one", expit(log_odds)), ("two", expit(-log_odds))):
        resource = source["game"]["resources"][name]
        shock = resource.get("shock", {"add": 0, "probability": 0})
        extra = resource["toll"] + shock["add"] * shock["probability"]
        shared = oracle.cost(source["game"]["resources"]["shared"], 1)
        costs.append(oracle.cost(resource, share) + extra + shared)
    if epsilon := learning.get("epsilon"):
        return log_odds + np.log((1 - epsilon * costs[0]) / (1 - epsilon * costs[1])), 1
    aged = learning["eta"] * (1 - learning["kappa"]) * experience + 1
    kept = learning["eta"] * experience * log_odds
    return (kept + learning["lambda"] * (costs[1] - costs[0])) / aged, aged


@pytest.mark.parametrize("seed", quick_only([1, 8, 11, 13], range(24)))
def test_it_is_the_mean_log_slope_along_the_replicate(seed):
    source = random_scenario(seed, 100)
    run = played(source, {"run.engine": "arrays" if seed % 2 else "counts", "run.burn_in": seed})
    learning = source["population"]["learning"]
    attractions = run.trace.query("replicate == 2")["attraction"].to_numpy().reshape(-1, 2)
    experience, logs = learning.get("initial_experience", 1), []
    for u in learning.get("lambda", 1) * (attractions[:, 0] - attractions[:, 1]):
        (low, _), (high, experience) = (
            limit_step(source, u + d, experience) for d in (-1e-6, 1e-6)
        )
        logs.append(np.log(abs(high - low) / 2e-6))
    assert run.summary["lyapunov"].iloc[-1] == pytest.approx(np.mean(logs[seed:]), abs=1e-4)


def test_counterfactual_agents_have_the_slope_at_their_mean_through_events():
    events = [
        {"step": 100, "set": {"game.resources.one.closed": True}},
        {"step": 103, "set": {"game.resources.one.closed": False, "game.demand": 0.5}},
    ]
    source = two_routes(31, 0.35, 0.25, 100, foregone="counterfactual") | {"events": events}
    run = played(source, {"run.engine": "arrays", "run.burn_in": 0})
    attractions = run.trace.query("replicate == 0")["attraction"].to_numpy().reshape(-1, 2)
    u = 31 * (attractions[:, 0] - attractions[:, 1])
    pull = 31 * 0.99 * expit(u) * expit(-u)
    expected = [np.log(abs(0.75 - each)).mean() for each in (pull[:100], pull[103:] / 2)]
    found = first_strategy(run.summary).query("replicate == 0")["lyapunov"]
    np.testing.assert_allclose(found, [expected[0], np.nan, expected[1]], atol=1e-8)


def test_many_agents_have_the_exponent_of_the_limit_with_a_standard_error():
    row = simulator.compare(played(two_routes(17, 0.35, 0.5, 10**10))).table.iloc[0]
    assert row["lyapunov"] == pytest.approx(-0.2058, abs=0.003) and 0 < row["lyapunov_se"] < 1e-4


def test_without_memory_it_outlasts_a_probability_that_underflows():
    run = played(two_routes(4000, 0.5, 1, 10))
    np.testing.assert_allclose(run.summary["lyapunov"], np.log(4000) - 2000)


@pytest.mark.parametrize(
    "changes",
    [
        {"population.foregone": "counterfactual", "population.learning.sigma": 0},  # they sort
        {"population.foregone": "counterfactual", "game.resources.one.polynomial": [0, 0, 1]},
        {"population.batch": 2, "game.resources.one.polynomial": [0, 0, 1]},
        {"population.learning.lambda": {"uniform": [1, 2]}},
        {"population.learning.delta": 0.9, "population.learning.kappa": 1, "game.endowment": 1},
    ],
)
def test_it_is_missing_where_no_one_log_odds_stands_for_the_agents(changes):
    run = played(two_routes(17, 0.35, 0.25, 30), changes | {"run.engine": "arrays"})
    assert run.summary["lyapunov"].isna().all()


def test_it_is_missing_for_a_rule_of_ones_own():
    class Own(simulator.EWAAgent):
        pass

    changes = {"run.engine": "mesa", "run.steps": 50, "run.replicates": 1}
    run = played(two_routes(5, 0.4, 0.25, 3), changes, agent_class=Own)
    assert run.summary["lyapunov"].isna().all()
