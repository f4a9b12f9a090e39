"""Each part of the gap, against what changing N, B or the rule does to real runs."""

import numpy as np
import pytest
from random_scenarios import partial_attention, two_route

import simulator

PARTS = ["learning_rule", "finite_batch", "finite_n"]


def split(scenario, column="mean_share", **overrides):
    parts = simulator.split_gap(simulator.run(scenario, overrides=overrides, threads=1), column)
    return parts.query("strategy == 'route1'")


def assert_sums(parts):
    np.testing.assert_allclose(
        parts[PARTS].sum(axis=1, skipna=False), parts["gap"], atol=1e-14, equal_nan=False
    )


@pytest.mark.parametrize(
    "column", ["mean_share", "mean_discounted_cost", "social_cost", "variance"]
)
def test_the_parts_sum_to_the_gap_in_a_sweep_of_rules(column):
    cases = {
        "sewa": {"population.learning.delta": 1, "population.learning.kappa": 1},
        "full": {"population.learning.delta": 1},
        "partial": {},
    }
    parts = split(partial_attention(100) | {"sweep": {"cases": cases}}, column)
    assert_sums(parts)
    assert list(parts["via"]) == ["adiabatic", "adiabatic", "kinetic"]
    assert parts["learning_rule"].iloc[0] == parts["learning_rule_se"].iloc[0] == 0
    assert parts.filter(like="_se").notna().all(axis=None)
    if column == "mean_share":  # κ = 0 scales a by 1 - η
        full, sewa = (simulator.SEWAMap(a=a, b=0.3, sigma=0.2).fixed_point for a in (1.2, 6))
        assert parts["learning_rule"].iloc[1] == pytest.approx(full - sewa, abs=1e-6)
        assert parts["finite_batch"].iloc[2] == pytest.approx(0.326824 - 0.214, abs=1e-3)


@pytest.mark.slow
def test_more_agents_remove_one_part_and_longer_batches_another():
    scenario = two_route(b=0.35, replicates=32, start=0.3, a=3, eta=0.6, delta=0.5, kappa=1)
    scenario["sweep"] = {"population.agents": [4, 1000], "population.batch": [1, 16]}
    parts = split(scenario, **{"game.endowment": 0.6}).set_index(["agents", "batch"])
    assert_sums(parts)
    few, many, long = (parts.loc[key] for key in ((4, 1), (1000, 1), (1000, 16)))
    assert abs(few["finite_n"]) > 4 * few["finite_n_se"]
    assert abs(many["finite_n"]) < 3 * many["finite_n_se"] + abs(few["finite_n"]) / 50
    assert many["finite_batch"] == few["finite_batch"]
    assert many["finite_batch"] == pytest.approx(0.388298 - 0.3785, abs=1e-4)
    assert abs(long["finite_batch"]) < many["finite_batch"] / 8
    assert many["gap"] - long["gap"] == pytest.approx(
        many["finite_batch"] - long["finite_batch"], abs=0.001
    )
    assert parts["learning_rule"].nunique() == 1


@pytest.mark.slow
def test_the_sampling_error_is_the_spread_between_seeds():
    parts = split(partial_attention(300, replicates=8) | {"sweep": {"run.seed": list(range(60))}})
    typical = np.sqrt((parts["sampling_error"] ** 2).mean())
    assert parts["finite_n"].std() == pytest.approx(typical, rel=0.3)


@pytest.mark.slow
def test_a_chaotic_sewa_map_beside_agents_at_rest_has_its_own_error():
    """The run's tiny spread says nothing of how the map's mean varies with its start."""
    scenario = two_route(100, 0.2, 400, replicates=2, a=30, eta=0.75, delta=1, kappa=0)
    scenario["sweep"] = {
        "population.initial_split": [[x, 1 - x] for x in np.linspace(0.1, 0.9, 30).tolist()]
    }
    parts = split(scenario)
    assert 0.5 < parts["learning_rule"].std() / parts["learning_rule_se"].mean() < 2


def test_drawn_parameters_use_one_replicate_only_via_the_adiabatic_limit():
    drawn = {"population.learning.a": {"uniform": [2, 4]}, "run.steps": 30}
    for scenario, alone in ((two_route(replicates=3), True), (partial_attention(100), False)):
        run = simulator.run(scenario, overrides=drawn)
        row, own = simulator.split_gap(run).iloc[0], run.summary.query("strategy == 'route1'")
        sewa = simulator.compare(run, "sewa").table["limit_mean_share"][0]
        assert row["gap"] == pytest.approx(own["mean_share"][: 1 if alone else None].mean() - sewa)
        assert np.isnan(row["sampling_error"]) == alone


def test_under_shocks_the_split_says_that_it_goes_another_way():
    shock = {"game.resources.route1.shock": {"add": 0.3, "probability": 0.2}}
    parts = split(partial_attention(100), **shock)
    assert_sums(parts)
    assert parts["via"].item() == "adiabatic"
    assert "out of reach, because shocks" in parts["note"].item()


@pytest.mark.slow
def test_the_linear_rule_and_a_rule_of_ones_own():
    class Uniform(simulator.EWAAgent):
        def choice_probabilities(self):
            return [0.5, 0.5]

    assert_sums(split(two_route(replicates=2, rule="linear_mwu", epsilon=0.5)))
    row = split(two_route(replicates=2, rule="linear_mwu", epsilon=1.2)).iloc[0]
    assert row[["gap", *PARTS]].isna().tolist() == [True, True, False, False]
    assert "no gap from their map" in row["note"]
    row = simulator.split_gap(simulator.run(two_route(50), agent_class=Uniform)).iloc[0]
    assert row["gap"] == pytest.approx(0.5 - 0.4168, abs=0.04)
    assert row[PARTS].isna().all()
    assert "not split" in row["note"]
