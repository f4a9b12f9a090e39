"""Summaries and comparisons, against the same figures worked out from the trace."""

import numpy as np
import pandas as pd
import pytest
from random_scenarios import parallel_routes, random_scenario, two_route
from scipy import stats
from tiers import quick_only

import simulator

COUNTS = {"run.engine": "counts", "population.foregone": "observed"}


def first_row(scenario, limit=None, **overrides):
    return simulator.compare(simulator.run(scenario, overrides=overrides), limit).table.iloc[0]


@pytest.mark.parametrize("seed", quick_only([0], range(6)))
@pytest.mark.parametrize("kind", [None, "sewa", "adiabatic"])
def test_the_summary_follows_from_the_trace(seed, kind):
    scenario = random_scenario(seed, steps=60)
    comparison = simulator.compare(simulator.run(scenario), kind)
    trace, totals = comparison.run.trace, comparison.run.totals
    limit = simulator.limit_trace(scenario, kind or comparison.table["limit"][0])
    starts = [0, *(event["step"] for event in scenario["events"])]
    for row in comparison.summary.query("replicate == 1 and not limit_nudged").itertuples():
        slot = f"group == '{row.group}' and strategy == '{row.strategy}'"
        own, other = (
            t.query(slot).set_index("step") for t in (trace.query("replicate == 1"), limit)
        )
        apart = (own["share"] - other["share"]).abs().loc[starts[row.stretch] : row.to_step] > 0.1
        own, other, overall = (
            t.loc[row.from_step : row.to_step]
            for t in (own, other, totals.query("replicate == 1").set_index("step"))
        )
        expected = {
            "from_step": (starts[row.stretch] + row.to_step + 1) // 2,
            "variance": own["share"].var(),
            "limit_variance": other["share"].var(),
            "wasserstein": stats.wasserstein_distance(own["share"], other["share"]),
            "divergence_step": apart.idxmax() if apart.any() else np.nan,
            **{f"mean_{name}": own[name].mean() for name in own.columns[3:].drop("attraction")},
            **{f"limit_mean_{name}": other[name].mean() for name in ("share", "discounted_cost")},
            **{name: overall[name].mean() for name in ("social_cost", "revenue", "switch_rate")},
        }
        assert {name: getattr(row, name) for name in expected} == pytest.approx(
            expected, abs=1e-12, nan_ok=True
        )


def test_the_table_has_means_and_standard_errors_over_replicates():
    run = simulator.run(two_route(100, 0.35, 300, replicates=20, a=17, sigma=0))
    row, summary = simulator.compare(run).table.iloc[0], run.summary.query("strategy == 'route1'")
    for name in (
        "mean_share",
        "mean_discounted_cost",
        "variance",
        "wasserstein",
        "divergence_step",
        "lock_in_step",
    ):
        assert (row[name], row[f"{name}_se"]) == pytest.approx(
            (summary[name].mean(), summary[name].sem())
        )
    assert 0 < row["locked_in"] == summary["lock_in_step"].notna().mean() < 1
    last_switch = run.totals.query("switch_rate > 0").groupby("replicate")["step"].max()
    np.testing.assert_array_equal(summary["lock_in_step"], last_switch.where(last_switch < 270))


def test_what_does_not_apply_is_missing():
    row = first_row(two_route(10**5))
    assert row[["mean_share_se", "divergence_step", "lock_in_step", "nash"]].isna().all()
    early = two_route(steps=100) | {"events": [{"step": 10, "set": {"game.b": 0.3}}]}
    comparison = simulator.compare(simulator.run(early, overrides={"run.burn_in": 50}))
    assert comparison.table["mean_share"].isna().tolist() == [True, True, False, False]
    assert "burn-in covers" in comparison.verdict


def test_another_limit_needs_every_step_for_its_distances():
    scenario = two_route(20, steps=300, replicates=3)
    whole = first_row(scenario, "adiabatic")
    planned = first_row(
        scenario, "adiabatic", **{"record.trace": False, "run.limits": ["adiabatic"]}
    )
    pd.testing.assert_series_equal(planned[whole.index], whole)
    thinned = first_row(scenario, "adiabatic", **{"record.every": 2})
    assert thinned["limit_mean_share"] == whole["limit_mean_share"]
    assert thinned[["wasserstein", "divergence_step", "diverged"]].isna().all()


@pytest.mark.parametrize(
    "scenario",
    [
        two_route(10**5, 0.5, 600, start=None, a=10, sigma=0),
        two_route(10**5, 0.35, 600, start=0.35, a=9.5, sigma=0),
        parallel_routes([[0, 1], [0, 1], [0.3, 0.1]], 10**5, 600, eta=0.5, **{"lambda": 7}),
    ],
)
def test_a_limit_that_rests_on_something_unstable_gives_way_to_its_neighbours(scenario):
    comparison = simulator.compare(simulator.run(scenario))
    row = comparison.table.iloc[0]
    assert (row["limit_nudged"], row["limit_regime"], row["observed_regime"]) == (
        1,
        "cycle",
        "cycle",
    )
    assert row["wasserstein"] < 0.01 < row["limit_variance"]
    assert "nearby starts" in comparison.verdict


def test_a_start_far_out_on_one_route_is_not_taken_for_a_resting_point():
    scenario = two_route(1000, steps=600, start=None, a=5, sigma=0)
    assert not first_row(scenario, **{"population.initial_attractions": [50, 0]})["limit_nudged"]


def test_a_limit_that_rests_on_something_stable_is_kept():
    row = first_row(two_route(1000, 0.5, start=None, a=5, sigma=0.25))
    assert (row["limit_nudged"], row["limit_mean_share"], row["limit_variance"]) == (0, 0.5, 0)


REGIMES = [
    (5, 0.4, 0.25, "fixed_point", 1),
    (7.1, 0.4, 0.25, "fixed_point", 1),
    (17, 0.35, 0, "chaos", 0),
    (17, 0.35, 0.25, "cycle", 4),
    (17, 0.35, 0.5, "cycle", 2),
    (40, 0.28, 0.5, "cycle", 3),
    (30, 0.2, 0.25, "chaos", 0),
    (80, 0.7, 0, "chaos", 0),
    (12, 0.3, 1, "cycle", 2),
]


@pytest.mark.parametrize(("a", "b", "sigma", "regime", "period"), REGIMES)
@pytest.mark.parametrize("groups", [1, 2])
def test_regimes_of_the_limit_and_of_a_large_population(a, b, sigma, regime, period, groups):
    """Two equal groups have the same dynamics, but take the path for general games."""
    scenario = two_route(10**8, b, 2000, replicates=4, a=a, sigma=sigma)
    row = first_row(
        scenario, **COUNTS, **{"population.groups": [{"name": f"g{i}"} for i in range(groups)]}
    ).fillna({"limit_period": 0, "observed_period": 0})
    assert (row["limit_regime"], row["limit_period"]) == (regime, period)
    assert (row["observed_regime"], row["observed_period"], row["observed_agreement"]) == (
        regime,
        period,
        1,
    )


def test_fixed_points_that_are_slow_to_show():
    dying_route = parallel_routes([[0, 1], [0, 2], [5]], 100, 50, **{"lambda": 1})
    fictitious_play = two_route(a=5, eta=1, kappa=0)
    for scenario in (dying_route, fictitious_play):
        assert first_row(scenario)["limit_regime"] == "fixed_point"


def test_a_long_stay_near_one_route_is_no_fixed_point():
    scenario = two_route(100, 0.001, 50, a=3e5, sigma=0)
    scenario["population"]["groups"] = [{"name": "x"}, {"name": "y"}]
    assert first_row(scenario)["limit_regime"] != "fixed_point"


@pytest.mark.slow
def test_split_of_the_gap():
    """At N = 18 the adiabatic limit is the map with a_N and b_N; long batches leave only that."""
    scenario = two_route(18, steps=400, replicates=20) | {"sweep": {"population.batch": [1, 1000]}}
    split = simulator.split_gap(simulator.run(scenario)).query("strategy == 'route1'")
    fixed_points = [
        simulator.SEWAMap(a=a, b=b, sigma=0.25).fixed_point
        for a, b in ((5 * 17 / 18, 0.4 - 0.2 / 17), (5, 0.4))
    ]
    np.testing.assert_allclose(split["finite_n"], -np.diff(fixed_points)[0], atol=1e-12)
    np.testing.assert_allclose(split["finite_n"] + split["finite_batch"], split["gap"], atol=1e-15)
    assert (
        abs(split["finite_batch"].iloc[1])
        < 4 * split["finite_batch_se"].iloc[1]
        < 0.02 * abs(split["finite_n"].iloc[1])
    )


def test_scaling_exponents_in_n_and_b():
    scenario = two_route(steps=400, replicates=30) | {
        "sweep": {"population.agents": [1e4, 1e6], "population.batch": [1, 4, 16]}
    }
    table = simulator.scaling(simulator.run(scenario, overrides=COUNTS)).table
    assert list(table["size"]) == ["agents", "batch"] * 2
    np.testing.assert_allclose(table["exponent"], -0.5, atol=0.02)
    assert ((table["low"] < table["exponent"]) & (table["exponent"] < table["high"])).all()


@pytest.mark.slow
def test_scaling_intervals_cover_with_shared_random_numbers():
    """Of 200 intervals at 95%, fewer than 178 or all 200 cover with a chance of 2e-4."""
    scenario = two_route(steps=150, replicates=8, foregone="observed")
    scenario["sweep"] = {"run.seed": list(range(200)), "population.agents": [2000, 3000]}
    table = simulator.scaling(
        simulator.run(scenario, overrides={"record.trace": False}), "variance"
    ).table[::2]
    assert 178 <= ((table["low"] < -1) & (table["high"] > -1)).sum() < 200


def test_the_smallest_population_within_a_tolerance():
    """Around a fixed point the distance is √(2·0.7014/(πN))."""
    scenario = two_route(steps=2000, replicates=16)
    found = simulator.smallest_population(scenario, 1e-4, overrides=COUNTS)
    assert found.agents == pytest.approx(2 * 0.7014 / np.pi * 1e8, rel=0.1)
    never = simulator.smallest_population(
        "partial-attention", 0.05, limit="mean_field", most_agents=300
    )
    assert never.agents is None


@pytest.mark.parametrize(
    ("overrides", "prediction"),
    [
        ({"game.resources.r0": {"table": {0: 0, 0.5: 0.5, 1: 5}}}, "kink"),
        ({"game.resources.r0": {"table": {0: 0, 0.6: 0.6, 1: 5}}}, "holds"),
        ({"population.initial_attractions": [1000, 0], "population.learning.eta": 1}, "transient"),
        ({"game.resources.r0.shock": {"add": 1, "probability": 0.5}}, "shocks"),
    ],
)
def test_kinks_transients_and_shocks_get_no_prediction_and_are_no_chaos(overrides, prediction):
    scenario = parallel_routes([[0, 1], [0, 1]], 10**5, 400, eta=0.75, **{"lambda": 1})
    row = first_row(scenario, **overrides, **COUNTS)
    assert (row["prediction"], row["observed_regime"] == "chaos") == (prediction, False)
    assert np.isnan(row["predicted_variance"]) == (prediction != "holds")
