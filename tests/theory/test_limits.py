"""The three limits against the oracle, closed forms and large populations."""

import math

import numpy as np
import oracle
import pytest
from random_scenarios import parallel_routes, random_scenario, two_route
from scipy import integrate, special, stats

import simulator


def first_share(scenario, kind="sewa", **overrides):
    trace = simulator.limit_trace(scenario, kind, overrides=overrides)
    return trace["share"][trace["strategy"] == trace["strategy"][0]].to_numpy()


def paper_map(a, b, sigma, start, steps):
    log_odds = [special.logit(start)]
    for _ in range(steps - 1):
        log_odds.append((1 - sigma) * log_odds[-1] - a * (special.expit(log_odds[-1]) - b))
    return special.expit(log_odds)


@pytest.mark.parametrize(
    ("a", "b", "sigma"),
    [(5, 0.4, 0.25), (17, 0.35, 0), (17, 0.35, 0.25), (80, 0.7, 0), (12, 0.3, 1)],
)
def test_sewa_is_the_papers_map(a, b, sigma):
    found = first_share(two_route(b=b, steps=50, a=a, sigma=sigma))
    np.testing.assert_allclose(found, paper_map(a, b, sigma, 0.2, 50), atol=1e-6)
    np.testing.assert_allclose(found[:10], paper_map(a, b, sigma, 0.2, 10), atol=1e-12)


def test_a_share_that_rounds_to_one_comes_back():
    shares = first_share(two_route(b=0.7, steps=20_000, a=80, sigma=0))
    assert shares[1] == pytest.approx(1, abs=1e-15)
    assert shares.mean() == pytest.approx(0.7, abs=1e-3)


@pytest.mark.parametrize("seed", range(40))
def test_mean_field_matches_the_oracle(seed):
    scenario = random_scenario(seed, spread=False, largest_group=4)
    found = simulator.limit_trace(scenario, "mean_field")["share"]
    np.testing.assert_allclose(found, np.ravel(list(oracle.mean_field(scenario))), atol=1e-12)


@pytest.mark.parametrize("seed", range(40))
def test_adiabatic_matches_a_sum_over_all_profiles(seed):
    scenario = random_scenario(seed, largest_group=2, most_groups=2, steps=6)
    shares, potential, social_cost = zip(*oracle.adiabatic(scenario), strict=True)
    totals = simulator.limit_trace(scenario, "adiabatic", table="totals")
    np.testing.assert_allclose(
        simulator.limit_trace(scenario, "adiabatic")["share"], np.ravel(shares), atol=1e-12
    )
    np.testing.assert_allclose(totals["potential"], potential, atol=1e-12)
    np.testing.assert_allclose(totals["social_cost"], social_cost, atol=1e-12)


@pytest.mark.parametrize("agents", [2, 30, 200, 1500, 10**5, 10**7])
@pytest.mark.parametrize("start", [1e-4, 0.3, 0.5, 0.999])
@pytest.mark.parametrize(
    "resource",
    [
        {"bpr": {"free_flow_time": 1, "capacity": 0.5, "b": 0.5, "power": 4.5}},
        {"table": {0: 0, 0.3: 0.1, 0.5: 2, 1: 2.5}},
    ],
)
def test_adiabatic_costs_follow_the_binomial_law_at_any_n(agents, start, resource):
    scenario = parallel_routes([[0], [0]], agents, 2, **{"lambda": 1})
    scenario["game"]["resources"]["r0"] = resource
    scenario["population"]["initial_split"] = start
    attraction = simulator.limit_trace(scenario, "adiabatic")["attraction"]
    law = stats.binom(agents - 1, start)
    reach = 12 * law.std() + 40
    others = np.arange(max(0, int(law.mean() - reach)), min(agents, int(law.mean() + reach)))
    expected = law.pmf(others) @ [oracle.cost(resource, (k + 1) / agents) for k in others]
    assert attraction[0] - attraction[2] == pytest.approx(expected, rel=1e-11, abs=1e-13)


@pytest.mark.parametrize("agents", [2, 3, 18, 1000, 10**12])
def test_adiabatic_is_the_map_with_a_n_and_b_n(agents):
    a, b, sigma = 9, 0.3, 0.2
    expected = paper_map(a * (agents - 1) / agents, b + (2 * b - 1) / (agents - 1), sigma, 0.2, 30)
    found = first_share(two_route(agents, b, 30, a=a, sigma=sigma), "adiabatic")
    np.testing.assert_allclose(found, expected, atol=1e-10)


def test_equal_groups_stay_equal_where_differences_would_grow():
    scenario = two_route(2, 0.5, 3000, a=20, sigma=0)
    scenario["game"] = parallel_routes([[0, 0.5, 0.1]] * 2, 2, 1, demand=2)["game"]
    scenario["population"] |= {"learning": {"lambda": 10}, "groups": [{"name": "x"}, {"name": "y"}]}
    shares = simulator.limit_trace(scenario, "adiabatic")["share"].to_numpy().reshape(-1, 2, 2)
    np.testing.assert_array_equal(shares[:, 0], shares[:, 1])


def test_mean_field_with_averaging_settles_to_a_weaker_map():
    eta, kappa = 0.75, 0.4
    found = first_share(two_route(steps=400, a=6, eta=eta, kappa=kappa), "mean_field")
    assert found[-1] == pytest.approx(
        paper_map(6 * (1 - eta * (1 - kappa)), 0.4, 0.25, 0.2, 400)[-1], abs=1e-12
    )


def test_with_partial_attention_the_population_follows_neither_limit():
    scenario = two_route(20_000, 0.3, 3001, start=0.3, a=4, sigma=0.25, delta=0.5, kappa=1)
    assert first_share(scenario, "mean_field")[-1] == pytest.approx(0.0446, abs=5e-5)
    assert first_share(scenario, "sewa")[-1] == pytest.approx(0.3411, abs=5e-5)
    assert simulator.run(scenario).trace["share"].iloc[-2] == pytest.approx(0.310, abs=0.005)


@pytest.mark.parametrize(
    ("stated", "law"),
    [
        ({"uniform": [1, 30]}, stats.uniform(1, 29)),
        ({"loguniform": [0.1, 50]}, stats.loguniform(0.1, 50)),
        ({"normal": [10, 2]}, stats.truncnorm(-5, math.inf, 10, 2)),
        ({"normal": [10, 9], "within": [2, 20]}, stats.truncnorm(-8 / 9, 10 / 9, 10, 9)),
        ({"lognormal": [2, 1]}, stats.lognorm(1, scale=math.exp(2))),
        ({"beta": [0.7, 3], "within": [0, 40]}, stats.beta(0.7, 3, scale=40)),
    ],
)
def test_distributions_are_drawn_and_integrated_as_stated(stated, law):
    """From an even start, an agent's second probability is expit(-λ/10). False alarms: 6e-4."""
    scenario = two_route(20_000, 0.4, 2, start=None, **{"lambda": stated})
    expected = integrate.quad(
        lambda level: special.expit(-law.ppf(level) / 10), 0, 1, epsabs=1e-11, limit=200
    )[0]
    assert first_share(scenario)[1] == pytest.approx(expected, abs=1e-8)
    assert stats.kstest(simulator.run(scenario).agents["lambda"], law.cdf).pvalue > 1e-4


def test_a_choice_is_the_same_as_groups():
    mixed = two_route(100, steps=30, a=8, eta={"choice": [0.2, 0.9], "weights": [1, 3]})
    grouped = two_route(100, steps=30, a=8)
    grouped["population"]["groups"] = [
        {"name": "x", "share": 0.25, "learning": {"eta": 0.2}},
        {"name": "y", "share": 0.75, "learning": {"eta": 0.9}},
    ]
    np.testing.assert_allclose(
        first_share(mixed), first_share(grouped).reshape(-1, 2) @ [0.25, 0.75], atol=1e-13
    )


def test_limits_use_the_realised_group_sizes():
    scenario = two_route(3, steps=1)
    scenario["population"]["groups"] = [{"name": "x", "initial_split": 0.9}, {"name": "y"}]
    assert simulator.limit_trace(scenario, table="resources")["load"][0] == pytest.approx(
        (2 * 0.9 + 0.2) / 3
    )


@pytest.mark.slow
def test_the_population_closes_in_on_the_mean_field_as_n_grows():
    """Five parameters differ between agents. A hundred times the agents give a tenth of the gap."""
    scenario = parallel_routes([[0, 1], [0.2, 0.5], [0.1, 0, 2]], 1, 30, replicates=8)
    scenario["population"]["learning"] = {
        "lambda": {"lognormal": [1, 0.4]},
        "eta": {"beta": [4, 2]},
        "kappa": {"uniform": [0, 1]},
        "initial_experience": {"choice": [0, 5]},
    }
    limit = np.tile(simulator.limit_trace(scenario, "mean_field")["share"], 8)
    gaps = [
        (simulator.run(scenario, overrides={"population.agents": n}).trace["share"] - limit).std()
        for n in (2000, 200_000)
    ]
    assert gaps[0] / gaps[1] == pytest.approx(10, rel=0.2)


def test_the_population_closes_in_on_the_adiabatic_limit_as_batches_grow():
    scenario = random_scenario(7, largest_group=3, linear=0)
    scenario["run"]["replicates"] = 1
    limit = simulator.limit_trace(scenario, "adiabatic")["probability"]
    gaps = [
        (
            simulator.run(scenario, overrides={"population.batch": b, "record.agents": 0}).trace[
                "probability"
            ]
            - limit
        )
        .abs()
        .max()
        for b in (10, 100_000)
    ]
    assert gaps[1] < min(gaps[0] / 10, 2e-3)
