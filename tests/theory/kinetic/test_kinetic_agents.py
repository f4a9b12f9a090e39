"""The distribution of attractions and the predicted sorting, against simulated agents."""

import numpy as np
import pytest
from random_scenarios import parallel_routes, two_route
from scipy import stats

import simulator


def sorting_agents(agents, steps, a=5, b=0.4, sigma=0, replicates=8):
    return two_route(agents, b, steps, replicates=replicates, a=a, sigma=sigma)


def first_row(scenario):
    return simulator.compare(simulator.run(scenario)).table.iloc[0]


def test_attractions_are_distributed_as_a_large_populations_are():
    learning = {"lambda": {"uniform": [2, 6]}, "eta": 0.8, "delta": 0.3, "kappa": 0.5}
    scenario = parallel_routes([(0.1, 1), (0.2, 0.6), (0.3, 0.5)], 50_000, 12, **learning)
    scenario["game"]["endowment"] = 1.2
    scenario["events"] = [{"step": 5, "set": {"game.resources.r0.toll": 0.2}}]
    scenario["record"] = {"agents": 20_000, "last": 1}
    agents, particles = simulator.run(scenario).panel, simulator.attraction_distribution(scenario)
    assert particles["lambda"].between(2, 6).all()
    for strategy, rows in particles.groupby("strategy", observed=True):
        for column in ("attraction", "probability"):
            assert stats.wasserstein_distance(rows[column], agents[f"{column}_{strategy}"]) < 0.015


def test_weights_pool_groups_of_any_size():
    scenario = two_route(steps=10, a=3, eta=0.7, delta=0.5, kappa=1)
    few = {"name": "few", "share": 0.05, "initial_split": [0.9, 0.1]}
    scenario["population"]["groups"] = [few, {"name": "many", "share": "rest"}]
    first = simulator.attraction_distribution(scenario).query("strategy == 'route1'")
    load = simulator.limit_trace(scenario, "kinetic", table="resources")["load"].iloc[-2]
    assert first["weight"] @ first["probability"] == pytest.approx(load, abs=0.005)


def test_particles_keep_to_a_chaotic_path():
    scenario = two_route(b=0.2, steps=300, a=30, sigma=0.25, delta=0.95, kappa=1)
    scenario["game"]["endowment"] = 0
    shares = simulator.limit_trace(scenario, "kinetic").set_index("step")["share"]
    for step in (0, 298, 299):
        particles = simulator.attraction_distribution(scenario, step)
        found = particles.groupby("strategy", observed=True)["probability"].mean()
        np.testing.assert_allclose(found, shares[step], atol=0.005)


@pytest.mark.parametrize("step", [100, -101, 1.5, "last"])
def test_a_step_outside_the_run_is_refused(step):
    with pytest.raises(simulator.InputError, match="there is no step"):
        simulator.attraction_distribution(two_route(steps=100, a=1), step)


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [(sorting_agents(400, 1500), 0.405), (sorting_agents(60, 3000, sigma=0.01), 0.913)],
)
def test_reference_specialisation(scenario, expected):
    row = first_row(scenario)
    assert row["predicted_specialisation"] == pytest.approx(expected, abs=0.001)
    assert row["specialisation"] == pytest.approx(expected, abs=0.025)


def test_slight_sorting_has_its_closed_form():
    agents, a, sigma = 10_000, 5, 0.25
    last = simulator.predict_sorting(sorting_agents(agents, 10**5, sigma=sigma)).table.iloc[-2]
    v = last["share"] * (1 - last["share"])
    log_odds_variance = (a / agents) ** 2 * v / (1 - (1 - sigma + a * v / agents) ** 2)
    assert last["specialisation"] == pytest.approx(v * log_odds_variance, rel=1e-4)


def test_a_large_population_that_sorts_slowly_is_not_taken_to_be_at_rest():
    table = simulator.predict_sorting(sorting_agents(50_000, 300_000)).table
    assert table["specialisation"].iloc[-1] > 0.5


@pytest.mark.parametrize(("agents", "a", "b"), [(100, 17, 0.35), (400, 17, 0.35), (200, 22, 0.6)])
def test_the_end_of_chaos_is_predicted(agents, a, b):
    scenario = sorting_agents(agents, 3 * agents, a, b)
    row = first_row(scenario)
    assert row["limit_regime"] == "chaos"
    assert row["predicted_last_swing_step"] == simulator.predict_sorting(scenario).last_swing_step
    assert row["last_swing_step"] == pytest.approx(row["predicted_last_swing_step"], rel=0.15)


def test_one_agent_has_nobody_to_differ_from():
    row = first_row(two_route(1, a=2, eta=0.5, delta=0.5, kappa=1))
    assert row["specialisation"] == pytest.approx(0) == row["predicted_specialisation"]


def test_swings_that_go_on_have_no_last_step():
    scenario = sorting_agents(10_000, 200, a=17, b=0.35, replicates=1)
    assert first_row(scenario)[["last_swing_step", "predicted_last_swing_step"]].isna().all()
    assert simulator.predict_sorting(scenario).last_swing_step is None


def test_sorting_on_overlapping_routes_is_predicted():
    scenario = parallel_routes([(0, 1), (0, 1.5), (0.1, 1), (0.4, 1)], 150, 600, replicates=16)
    scenario["game"]["strategies"] = {"a": ["r0", "r1"], "b": ["r0", "r2"], "c": ["r3"]}
    scenario["population"]["learning"] = {"lambda": 1.5}
    table = simulator.compare(simulator.run(scenario)).table
    assert table["specialisation"].between(0.1, 0.9).all()
    np.testing.assert_allclose(
        table["predicted_specialisation"], table["specialisation"], atol=0.04
    )


@pytest.mark.parametrize("foregone", ["observed", "counterfactual"])
@pytest.mark.parametrize(
    "learning", [{"a": 3, "delta": 0.5, "kappa": 1}, {"a": {"uniform": [0.5, 6]}, "kappa": 0.9}]
)
def test_specialisation_from_habit_or_unlike_parameters_is_predicted(learning, foregone):
    row = first_row(
        two_route(5000, steps=100, replicates=4, foregone=foregone, eta=0.6, **learning)
    )
    assert row["predicted_specialisation"] == pytest.approx(row["specialisation"], rel=0.05)
