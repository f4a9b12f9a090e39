"""What finite N changes: each law against simulation, and the predictions against closed forms.

Unless a test says otherwise, its tolerance is at least four standard errors (false alarms: 1e-4).
"""

import random

import numpy as np
import pytest
from random_scenarios import parallel_routes, two_route
from scipy import signal, stats
from tiers import quick_only

import simulator

COUNTS = {"run.engine": "counts", "population.foregone": "observed"}


def compared(scenario, **overrides):
    return simulator.compare(
        simulator.run(scenario, overrides={"record.trace": False, **overrides})
    ).table


def first_row(scenario, **overrides):
    return compared(scenario, **overrides).iloc[0]


def closed_form(a, b, sigma, agents):
    """v/N, μ and the variance."""
    sewa = simulator.SEWAMap(a=a, b=b, sigma=sigma)
    v = sewa.fixed_point * (1 - sewa.fixed_point)
    return v / agents, sewa.multiplier, v / agents * (1 + a**2 * v**2 / (1 - sewa.multiplier**2))


def test_variance_at_a_stable_fixed_point():
    assert 1e4 * first_row(two_route(10_000), **COUNTS)["predicted_variance"] == pytest.approx(
        0.7014, abs=1e-4
    )
    assert 1000 * first_row(two_route(1000, steps=4000, replicates=100))[
        "variance"
    ] == pytest.approx(0.698, abs=0.012)
    assert 100 * first_row(two_route(100, steps=4000, replicates=200))["variance"] == pytest.approx(
        0.65, abs=0.012
    )


@pytest.mark.parametrize(("agents", "batch"), [(100, 1), (1000, 1), (18, 50)])
def test_counterfactual_costs_put_in_a_n_and_b_n(agents, batch):
    variance = closed_form(
        5 * (agents - 1) / agents, 0.4 - 0.2 / (agents - 1), 0.25, agents * batch
    )[2]
    row = first_row(two_route(agents), **{"population.batch": batch})
    assert row["predicted_variance"] == pytest.approx(variance, rel=1e-8)


def test_spectrum_and_autocorrelation():
    scenario = two_route(10**6, steps=2**18, foregone="observed")
    noise, (scale, mu, _) = simulator.predict_noise(scenario), closed_form(5, 0.4, 0.25, 10**6)
    shares = simulator.run(scenario, overrides=COUNTS).trace["share"].to_numpy()[200::2]
    cycles, power = (part[2:-1] for part in signal.welch(shares, nperseg=128))
    wave = np.exp(2j * np.pi * cycles)
    spectrum = noise.spectrum(2 * np.pi * cycles)[:, 0]
    np.testing.assert_allclose(
        spectrum, scale * abs(wave - 0.75) ** 2 / abs(wave - mu) ** 2, rtol=1e-5
    )
    np.testing.assert_allclose(power / 2, spectrum, rtol=0.08)
    for lag in (1, 2, 5):
        assert noise.autocorrelation(lag)[0] == pytest.approx(
            np.corrcoef(shares[lag:], shares[:-lag])[0, 1], abs=0.015
        )


def random_stable_game(seed):
    rng = random.Random(seed)
    costs = [
        [rng.uniform(0, 0.2), rng.uniform(0.3, 1), rng.uniform(0, 0.5)] for _ in range(2 + seed % 4)
    ]
    learning = {
        "lambda": rng.uniform(0.5, 2),
        "eta": rng.uniform(0.3, 0.9),
        "kappa": rng.choice([1, 0.5]),
    }
    scenario = parallel_routes(costs, 10_000, 2700, replicates=32, **learning)
    scenario["run"] |= {"burn_in": 200, "seed": seed}
    if seed % 2:
        scenario["population"]["groups"] = [
            {
                "name": "some",
                "share": 0.3,
                "strategies": ["r0", "r1"],
                "learning": {"eta": {"uniform": [0.2, 0.8]}},
            },
            {"name": "others", "share": "rest", "foregone": "observed"},
        ]
    return scenario


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, 2, 3])
def test_predicted_variance_is_within_three_percent_on_random_stable_games(seed):
    table = compared(random_stable_game(seed))
    np.testing.assert_allclose(table["variance"], table["predicted_variance"], rtol=0.03)
    np.testing.assert_allclose(
        table["autocorrelation"], table["predicted_autocorrelation"], atol=0.015
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("foregone", "engine"), [("observed", "counts"), ("counterfactual", "arrays")]
)
def test_the_shift_of_the_mean(foregone, engine):
    scenario = parallel_routes(
        [[0, 0.2, 2], [0.1, 0.5], [0.5, 0.1]],
        300,
        20_000,
        replicates=60,
        eta=0.4,
        **{"lambda": 1.5},
    )
    table = compared(
        scenario, **{"run.engine": engine, "population.foregone": foregone, "run.burn_in": 50}
    )
    shift, predicted = (
        table[name] - table["limit_mean_share"] for name in ("mean_share", "predicted_mean_share")
    )
    assert (abs(predicted) > 8 * table["mean_share_se"]).any()
    assert (abs(shift - predicted) < 4 * table["mean_share_se"]).all()


@pytest.mark.parametrize(
    ("a", "b", "sigma", "period"), [(17, 0.35, 0.5, 2), (17, 0.35, 0.25, 4), (9, 0.4, 0.25, 2)]
)
def test_noise_around_a_stable_cycle(a, b, sigma, period):
    row = first_row(two_route(10**6, b, 20_000, replicates=20, a=a, sigma=sigma), **COUNTS)
    assert (row["limit_period"], row["observed_period"]) == (period, period)
    assert row["noise_variance"] == pytest.approx(row["predicted_noise_variance"], rel=0.03)
    assert abs(row["variance"] * (1 - 1e-4) - row["predicted_variance"]) < 4 * row["variance_se"]


def test_the_shift_of_the_mean_around_a_cycle():
    row = first_row(two_route(3000, 0.35, 40_000, replicates=50, a=17, sigma=0.5), **COUNTS)
    assert abs(row["mean_share"] - row["limit_mean_share"]) > 20 * row["mean_share_se"]
    assert row["mean_share"] - row["limit_mean_share"] == pytest.approx(
        row["predicted_mean_share"] - row["limit_mean_share"], rel=0.1
    )


@pytest.mark.parametrize(
    ("reason", "scenario"),
    [
        ("threshold", two_route(10_000, a=7.2, sigma=0.25)),
        ("threshold", two_route(10, a=5, sigma=0.25, foregone="observed")),
        ("sorting", two_route(100, steps=3000, a=5, sigma=0.005)),
        ("habits", two_route(a=4, sigma=0.25, delta=0.5, kappa=1)),
        ("unstable", two_route(10_000, 0.35, a=17, sigma=0)),
        ("experience", two_route(a=5, eta=1, kappa=0)),
        ("linear_rule", two_route(rule="linear_mwu", epsilon=0.5)),
    ],
)
def test_no_prediction_where_the_theory_does_not_hold(reason, scenario):
    row = first_row(scenario)
    assert row["prediction"] == reason
    of_the_noise = row.filter(like="predicted_").drop(["predicted_specialisation"])
    assert of_the_noise.drop("predicted_last_swing_step").isna().all()
    with pytest.raises(simulator.InputError, match="no prediction"):
        simulator.predict_noise(scenario)


@pytest.mark.slow
def test_at_the_threshold_the_deviation_falls_as_the_fourth_root():
    scenario = two_route(steps=100_000, replicates=8, start=0.41, a=7.22233, sigma=0.25)
    scenario["sweep"] = {"population.agents": [1e3, 1e4, 1e5, 1e6]}
    run = simulator.run(scenario, overrides={**COUNTS, "record.trace": False})
    assert simulator.scaling(run, "standard_deviation").table["exponent"][0] == pytest.approx(
        -0.25, abs=0.015
    )


def test_a_chaotic_path_is_followed_for_about_ln_n_over_twice_the_exponent():
    scenario = two_route(b=0.35, steps=120, replicates=8, a=17, sigma=0)
    scenario["sweep"] = {
        "population.agents": [1e4, 1e8, 1e12],
        "population.initial_split": {"from": 0.05, "to": 0.9, "count": 40},
    }
    steps = compared(scenario, **COUNTS).groupby("agents")["divergence_step"].mean()
    assert np.polyfit(np.log(steps.index), steps, 1)[0] == pytest.approx(1 / (2 * 0.310), rel=0.2)


def test_agents_sort_below_the_threshold():
    """Sorted agents rest in one of three states, with p(1 - p) of 0.007, 0.011 or 0.019."""
    scenario = two_route(steps=30_000, replicates=16, a=5, sigma=0.005)
    run = simulator.run(
        scenario | {"sweep": {"population.agents": [100, 400]}, "record": {"trace": False}}
    )
    few, many = (run.summary.query(f"strategy == 'route1' and agents == {n}") for n in (100, 400))
    assert few["sorting_threshold"].mean() == pytest.approx(240, rel=0.002)
    assert few["mean_mixing"].min() == pytest.approx(0.007, abs=0.0005)
    assert few["mean_mixing"].max() < 0.02
    assert many["mean_mixing"].mean() == pytest.approx(0.239, abs=0.001)
    assert few["specialisation"].min() > 0.9 > 0.01 > many["specialisation"].max()


@pytest.mark.slow
@pytest.mark.parametrize("routes", [2, 3])
def test_the_sorting_threshold_of_a_cycle_parts_sorted_from_unsorted(routes):
    scenario = parallel_routes(
        [[0, 0.5], [0, 0.6], [0, 0.7]][:routes],
        100,
        60_000,
        eta=0.997,
        **{"lambda": 6 * routes - 3},
    )
    row = first_row(scenario, **{"run.steps": 500})
    assert row["limit_regime"] == "cycle"
    below, above = (
        first_row(scenario, **{"population.agents": round(k * row["sorting_threshold"])})
        for k in (0.6, 1.6)
    )
    assert below["specialisation"] > 0.3 > 0.03 > above["specialisation"]


@pytest.mark.parametrize(
    ("agents", "steps", "median"),
    quick_only([(100, 1500, 260)], [(100, 1500, 260), (400, 6000, 1500), (1600, 25_000, 7000)]),
)
def test_lock_in_ends_chaos_in_the_pure_nash_equilibrium(agents, steps, median):
    scenario = two_route(agents, 0.35, steps, replicates=24, a=17, sigma=0) | {
        "record": {"last": 1}
    }
    run = simulator.run(scenario)
    assert set(run.summary["limit_regime"]) == {"chaos"}
    assert set(run.summary["observed_regime"]) == {"locked_in"}
    assert run.summary["nash"].all()
    assert set(np.round(run.trace["share"][::2] * agents)) == {int(0.35 * (agents + 1))}
    assert run.summary["lock_in_step"].median() == pytest.approx(median, rel=0.2)


def test_no_lock_in_with_observed_costs_or_where_one_agent_is_indifferent():
    observed = first_row(
        two_route(100, 0.35, 5000, replicates=8, foregone="observed", a=17, sigma=0)
    )
    assert observed["locked_in"] == 0
    run = simulator.run(two_route(99, 0.35, 5000, replicates=16, a=17, sigma=0))
    assert run.totals.query("step > 4000")["switch_rate"].max() == 1 / 99


def test_a_frozen_state_need_not_be_an_equilibrium():
    row = first_row(two_route(20, start=1 - 1e-15, a=0.01, sigma=0))
    assert (row["observed_regime"], row["nash"], row["lock_in_step"]) == ("locked_in", 0, 0)


@pytest.mark.slow
@pytest.mark.parametrize("batch", [1, 3])
def test_counts_has_the_same_law_as_arrays(batch):
    """Two-sample tests of 18 statistics, at 1e-5 each. One more agent in twelve is caught."""
    scenario = parallel_routes(
        [[0, 1], [0.1, 0.5, 1], [0.3, 0.2]],
        12,
        4,
        replicates=30_000,
        eta=0.8,
        kappa=0.5,
        **{"lambda": 6},
    )
    scenario["game"]["resources"]["r1"]["shock"] = {"add": 0.3, "probability": 0.3}
    linear = {"rule": "linear_mwu", "epsilon": 0.4}
    scenario["population"] |= {
        "foregone": "observed",
        "batch": batch,
        "groups": [{"name": "x"}, {"name": "y", "learning": linear}],
    }

    def statistics(overrides):
        run = simulator.run(scenario, overrides={"record.last": 1, **overrides})
        by_slot = run.trace[["share", "probability"]].to_numpy().reshape(30_000, -1)
        joint = by_slot[:, :2] * run.totals[["switch_rate"]].to_numpy()
        return np.round(
            np.hstack(
                [
                    by_slot,
                    joint,
                    run.totals[["social_cost", "potential", "switch_rate"]],
                    by_slot[:, :1] * by_slot[:, 6:7],
                ]
            ),
            9,
        )

    arrays = statistics({"run.seed": 2})
    assert stats.ks_2samp(arrays, statistics({"run.engine": "counts"})).pvalue.min() > 1e-5
    assert (
        stats.ks_2samp(
            arrays, statistics({"run.engine": "counts", "population.agents": 13})
        ).pvalue.min()
        < 1e-5
    )


def test_counts_reaches_a_trillion_agents():
    scenario = two_route(10**12, steps=4000, replicates=50, foregone="observed")
    row = first_row(scenario, **COUNTS)
    assert row["variance"] * 1e12 == pytest.approx(0.7014, rel=0.025)
    assert row["switch_rate"] == pytest.approx(
        2 * 0.4167968354476 * (1 - 0.4167968354476), abs=1e-7
    )
    assert row["mean_share"] == pytest.approx(0.4167968354476, abs=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize(("delta", "apart"), [(0.5, False), (0.7, True)])
def test_self_reinforcement_can_keep_long_batches_from_the_mean_field(delta, apart):
    """Differences grow by η + λ(1 - δ)·x(1 - x)·(π₁ + π₂): 0.89 at δ = 0.5, and 1.10 at 0.7."""
    scenario = two_route(200, 0.3, 400, start=0.3, a=4, sigma=0.25, delta=delta, kappa=1)
    run = simulator.run(scenario, overrides={"population.batch": 2000})
    comparison = simulator.compare(run, "mean_field")
    row = comparison.table.iloc[0]
    assert (row["sorting_threshold"] == np.inf, row["specialisation"] > 0.3) == (apart, apart)
    assert (abs(row["mean_share"] - row["limit_mean_share"]) > 0.004) == apart
    assert ("closes with the batch size" in comparison.verdict) != apart
