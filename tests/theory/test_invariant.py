"""Pooled replicates against a chaotic limit's invariant distribution, and the floor of sampling."""

import numpy as np
import pandas as pd
import pytest
from random_routes import periods, random_games
from random_scenarios import two_route
from scipy import stats
from tiers import quick_only

import simulator

COUNTS = {"run.engine": "counts", "population.foregone": "observed"}
CHAOS = two_route(10**4, 0.25, 2000, replicates=32, start=0.4, a=18, sigma=0)


def swept(*sizes, scenario=CHAOS, **overrides):
    sweep = {"sweep": {"population.agents": list(sizes)}, "record.trace": False}
    return simulator.run(scenario, overrides=COUNTS | sweep | overrides)


@pytest.mark.parametrize("agents", quick_only([10**4], [100, 10**4, 10**12]))
@pytest.mark.parametrize("groups", quick_only([1], [1, 2]))
def test_the_pooled_distance_is_that_from_a_long_orbit(agents, groups):
    """Two equal groups have the same dynamics, but take the path for general games."""
    named = {"population.groups": [{"name": f"g{i}"} for i in range(groups)]}
    run = simulator.run(CHAOS, overrides=COUNTS | named | {"population.agents": agents})
    row = simulator.compare(run).table.iloc[0]
    orbit = simulator.SEWAMap(a=18, b=0.25, sigma=0).orbit(0.4, 10**6, 1000)
    shares = run.trace.query("step >= 1000 and strategy == 'route1' and group == @row.group")
    plain = stats.wasserstein_distance(shares["share"], orbit)
    floor = row["pooled_wasserstein_floor"]
    assert row["pooled_wasserstein"] == pytest.approx(plain, abs=floor, rel=0.03)
    assert row["invariant_mean_share"] == pytest.approx(0.25, abs=1e-5)  # b, without memory loss


@pytest.mark.slow
def test_the_floor_is_the_mean_distance_of_a_huge_population():
    """At N = 10¹² the ratio of distance to floor has a deviation of about 0.5 in one game."""
    games, ratios = random_games(500, seed=3, rates=(15, 60)), []
    for game in np.flatnonzero(periods(games.play(3000, kept=256), 128) == 0):
        table = simulator.compare(simulator.run(games.scenario(game, 10**12, 1000, 8))).table
        if table["on_limit_attractor"][0] == 1:
            ratios += [table["pooled_wasserstein"][0] / table["pooled_wasserstein_floor"][0]]
    assert np.isfinite(ratios).sum() > 80
    # Even this N can break out of very narrow bands, which is a real effect.
    assert np.nanmean(np.minimum(ratios, 4)) == pytest.approx(1, abs=0.2)
    assert np.mean(np.greater(ratios, 4)) < 0.02


def test_pooling_needs_no_trace_and_survives_a_folder(tmp_path):
    whole = simulator.compare(simulator.run(CHAOS, overrides=COUNTS))
    bare = simulator.run(CHAOS, tmp_path, overrides=COUNTS | {"record.trace": False}, threads=1)
    pd.testing.assert_frame_equal(simulator.compare(tmp_path).table, whole.table)
    assert not any(name.startswith("_") for name in (*bare.summary, *whole.summary, *whole.table))
    other = simulator.compare(whole.run, "mean_field").table
    np.testing.assert_allclose(other["pooled_wasserstein"], whole.table["pooled_wasserstein"])


def test_a_sweep_may_mix_chaos_with_a_fixed_point(tmp_path):
    scenario = CHAOS | {"sweep": {"population.learning.a": [3, 18, 4]}}
    table = simulator.compare(simulator.run(scenario, tmp_path, overrides=COUNTS)).table
    assert table["pooled_wasserstein"].notna().tolist() == [False] * 2 + [True] * 2 + [False] * 2


def test_scaling_under_chaos_finds_the_fall_and_not_the_floor():
    law = simulator.scaling(swept(1e4, 1e6, 1e8, 1e10, 1e12))
    assert law.table["high"][0] < -0.05
    assert law.points["value"][0] == pytest.approx(0.0028, abs=0.0006)
    assert (law.points["value"][2:5] < 3 * law.points["floor"][2:5]).all()


@pytest.mark.slow
@pytest.mark.parametrize("measure", ["wasserstein", "bias"])
def test_no_exponent_is_fitted_to_the_floor(measure):
    """Each of the 20 sweeps passes for an effect with a chance below 1 in 200."""
    laws = [
        simulator.scaling(swept(1e10, 1e11, 1e12, **{"run.seed": s}), measure) for s in range(20)
    ]
    assert sum(law.table["exponent"].notna().any() for law in laws) <= 1
    assert "more steps or replicates" in repr(laws[0])


def test_the_bias_falls_as_one_over_n_though_large_cells_show_only_noise():
    stable = two_route(steps=4000, replicates=32)
    law = simulator.scaling(swept(1e2, 3e2, 1e3, 1e6, 1e9, scenario=stable), "bias").table.iloc[0]
    assert -1.6 < law["low"] < -1 < law["high"] < -0.6


@pytest.mark.slow
def test_the_smallest_population_under_chaos():
    found = simulator.smallest_population(CHAOS, 0.003, overrides=COUNTS)
    assert 4000 < found.agents < 40_000
    with pytest.raises(simulator.InputError, match="sampling alone") as refusal:
        simulator.smallest_population(CHAOS, 0.001, overrides=COUNTS)
    factor = int(refusal.value.fix.split()[3].rstrip(","))
    longer = COUNTS | {"run.steps": 2000 * factor}
    assert simulator.smallest_population(CHAOS, 0.001, overrides=longer).agents > 10**6


def test_the_phase_of_a_cycle_leaves_no_floor():
    """Replicates reach the 3-cycle out of step, and 500 steps are no whole number of turns."""
    scenario = two_route(b=0.28, steps=1000, replicates=32, start=0.2911241335, a=40, sigma=0.5)
    run = swept(1e8, 1e10, 1e12, scenario=scenario)
    assert simulator.compare(run).table["diverged"].min() > 0.5
    assert simulator.scaling(run).table["exponent"][0] == pytest.approx(-0.5, abs=0.03)


@pytest.mark.slow
def test_replicates_that_stay_in_step_do_not_pass_the_floor():
    """Short replicates share their turn through the bands and, without burn-in, their start."""
    rng, ratios = np.random.default_rng(5), []
    while len(ratios) < 100:
        a, b, sigma = rng.uniform(15, 40), rng.uniform(0.2, 0.42), rng.choice([0, 0.1, 0.25])
        if simulator.SEWAMap(a=a, b=b, sigma=sigma).attractor_from(0.4).regime == "chaos":
            steps = int(rng.integers(250, 600))
            scenario = two_route(10**12, b, steps, replicates=100, start=0.4, a=a, sigma=sigma)
            brief = {"record.trace": False} | ({"run.burn_in": 0} if rng.random() < 0.3 else {})
            row = simulator.compare(simulator.run(scenario, overrides=COUNTS | brief)).table.iloc[0]
            ratios.append(row["pooled_wasserstein"] / row["pooled_wasserstein_floor"])
    assert np.isfinite(ratios).mean() > 0.9
    assert np.sum(np.greater(ratios, 4)) <= 1


def test_the_fix_for_a_short_chaotic_stretch_names_that_stretch():
    calmed = CHAOS | {"events": [{"step": 200, "set": {"population.learning.a": 5}}]}
    with pytest.raises(simulator.InputError, match=r"make stretch 0 \d+ times as long"):
        simulator.smallest_population(calmed, 0.002, overrides=COUNTS)


def test_a_chaotic_limits_own_sampling_is_in_the_errors_of_the_split():
    """With observed, affine costs both limits are one map, so both parts are 0 at N = 10¹²."""
    scenario = two_route(10**12, 0.2, 2000, replicates=32, a=30, sigma=0.25)
    split = simulator.split_gap(simulator.run(scenario, overrides=COUNTS)).iloc[0]
    assert abs(split["finite_n"]) < 4 * split["finite_n_se"] < 0.005
    assert abs(split["finite_batch"]) < 4 * split["finite_batch_se"] < 0.005


def test_a_run_without_binned_shares_is_pooled_from_its_trace(monkeypatch):
    """Formats 1 and 2 stored neither those nor the attractors."""
    run = simulator.run(CHAOS, overrides=COUNTS)
    expected, stored = simulator.compare(run).table["pooled_wasserstein"], run.pieces

    def as_in_format_2(*arguments, **keywords):
        for piece in stored(*arguments, **keywords):
            names = piece.column_names
            yield piece.drop_columns([n for n in names if n.startswith(("attractor", "_binned"))])

    monkeypatch.setattr(run, "pieces", as_in_format_2)
    pd.testing.assert_series_equal(simulator.compare(run).table["pooled_wasserstein"], expected)
