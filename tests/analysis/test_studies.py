"""Each study's main finding, from a --quick run, and the plots that the studies share.

Runs are seeded. Tolerances are about four standard errors or more (false alarms: 1e-4). The two
surveys count few games, so another seed would fail each about once in a hundred.
"""

import numpy as np
import pandas as pd
import pytest

import simulator
from simulator.views.finite import plot_return_map, plot_sorting, plot_spectrum, spectrum
from simulator.views.finite_sweeps import plot_phases, plot_population_bifurcation, plot_scaling
from simulator.views.style import new_figure


@pytest.fixture
def findings(study, tmp_path):
    """Run a study, and return its tables: the main one, then those with these endings."""

    def run(name, *endings):
        _, figures = study(name.replace("-", "_"))
        assert [figure.stem for figure in figures] == [name]
        return [pd.read_csv(tmp_path / f"{name}{ending}.csv") for ending in ("", *endings)]

    return run


@pytest.mark.slow
def test_noise_theory_gives_the_variance_and_spectrum(findings):
    variances, spectra = findings("finite-noise", "-spectra")
    np.testing.assert_allclose(variances["ratio"], 1, atol=0.06)
    assert (spectra["highest_to_lowest"] > 100).all()
    assert (spectra["rms_miss"] < 0.1).all()


@pytest.mark.slow
def test_noise_makes_chaos_of_a_cycle_as_the_exact_law_says(findings):
    (table,) = findings("finite-noisy-chaos")
    assert (abs(table["lyapunov"] - table["exact"]) < 4.5 * table["lyapunov_se"]).all()
    assert np.sign(table["exact"]).tolist() == [1, -1]


@pytest.mark.slow
def test_escapes_take_the_exact_time_which_linear_noise_overstates(findings):
    (table,) = findings("finite-escape")
    assert (abs(table["runs"] - table["exact"]) < 4 * table["runs_se"]).sum() == 2
    assert table["slope"].iloc[-1] < table["linear_slope"].iloc[-1] / 4


@pytest.mark.slow
def test_fluctuations_fall_as_the_fourth_root_at_the_threshold(findings):
    laws, collapse = findings("finite-threshold", "-collapse")
    np.testing.assert_allclose(laws["exponent"], [-0.5, -0.25], atol=0.02)
    np.testing.assert_allclose(collapse["scaled_sd"], collapse["normal_form"], rtol=0.07)


@pytest.mark.slow
def test_the_divergence_step_grows_as_ln_n_over_twice_the_exponent(findings):
    (fits,) = findings("finite-divergence")
    np.testing.assert_allclose(fits["slope"], 1 / (2 * 0.310), rtol=0.2)


@pytest.mark.slow
def test_lock_in_ends_chaos_only_with_counterfactual_costs(findings):
    table, law = findings("finite-lock-in", "-scaling")
    own, observed = (table[table["costs"] == kind] for kind in ("counterfactual", "observed"))
    assert list(own["nash"]) == list(own["replicates"]) == [8, 8, 8]
    assert list(observed["locked_in"]) == [0, 0, 0]
    np.testing.assert_allclose(own["per_n_log_n"], 0.61, rtol=0.25)
    assert law["exponent"][0] == pytest.approx(1.16, abs=0.25)


@pytest.mark.slow
def test_the_kinetic_equation_predicts_sorting(findings):
    table = findings("finite-sorting")[0].set_index("measure")
    assert table.loc["specialisation", "median_size"] < 0.03
    assert table.loc["last_swing_step", "median_size"] < 0.2


def test_larger_populations_show_more_of_the_bifurcation_diagram(findings):
    (table,) = findings("finite-bifurcations")
    few, many = table.query("limit_regime == 'any'").itertuples()
    assert many.wasserstein < few.wasserstein / 4
    assert many.same > few.same


@pytest.mark.slow
def test_sorting_calms_populations_below_the_threshold(findings):
    table = findings("finite-phases")[0].set_index(["foregone", "band"])
    below, above = (table.loc["counterfactual", band] for band in ("below", "over twice"))
    assert below["sorted"] == below["cells"] == 6
    assert below["calmed"] == below["limit_moves"] == 4
    assert (above["sorted"], above["same_regime"]) == (0, above["cells"])
    assert table.loc["observed", "sorted"].sum() == 0


@pytest.mark.slow
def test_with_partial_attention_populations_approach_the_kinetic_limit(findings):
    shares, agents, batches = findings("finite-attention", "-agents", "-batch")
    assert shares["mean_field_mean_share"].notna().all()
    np.testing.assert_allclose(agents.query("delta == 0.5")["mean_field_gap"], 0.24, atol=0.04)
    few, many = (rows for _, rows in agents.groupby("agents"))
    assert many["wasserstein"].max() < 0.005 < few["wasserstein"].min()
    np.testing.assert_allclose(batches["gap"], 0, atol=0.02)
    stable, unstable = batches.query("batch > 1").itertuples()
    assert stable.growth < 1 < unstable.growth
    assert abs(stable.mean_field_gap) < 0.002 < unstable.mean_field_gap
    assert stable.specialisation < 0.01 < 0.5 < unstable.specialisation


@pytest.mark.slow
def test_with_partial_attention_an_endowment_narrows_the_predictable_band(findings):
    tables = findings("finite-attention-periods", "-bands", "-vast", "-checks", "-runs")
    _, bands, vast, checks, runs = tables
    chaos = bands.set_index(["endowment", "papers_band", "own_band"])["chaos"]
    assert chaos[0, True, True] == chaos[0.25, True, True] == 0 < chaos[0.25, True, False]
    habits = bands.query("endowment == 1")
    assert list(habits["fixed_point"]) == list(habits["cells"])
    two_cycles = vast.groupby("own_band")[["period_2", "cells"]].sum()
    outside, inside = two_cycles["period_2"] / two_cycles["cells"]
    assert outside < 0.1 < 0.8 < inside
    sewa = checks.set_index("check").loc["sEWA map, δ = 1"]
    assert sewa["same_regime"] == sewa["cells"]
    assert list(runs["observed_regime"][:3]) == ["chaos", "chaos", "cycle"]
    assert (runs["wasserstein"] < 0.05).all()


@pytest.mark.slow
def test_memory_loss_leaves_many_routes_chaotic_until_the_intensity_is_vast(findings):
    census, intensity, example = findings("finite-many-routes", "-intensity", "-example")
    share = census.set_index(["routes", "sigma"])["share"]
    assert share[2, 0] > 0 == share[2, 0.75] == share[2, 1] == share[10, 1]
    assert share[10, 0.75] > 0.5
    moderate, vast = intensity.query("routes == 10")["share"]
    assert moderate > 0.5 > vast == 0
    assert list(example["limit_regime"]) == ["cycle", "chaos", "cycle"]
    assert example["observed_too"].all()


@pytest.mark.slow
def test_the_longest_memory_decides_whether_a_mixture_is_safe(findings):
    census, example = findings("finite-mixed-memories", "-example")
    chaos = census.set_index(["in_band", "population"])["chaos"]
    doubtful = chaos["the mean, not every type"]
    assert chaos["every type", "mixed"] <= 1
    assert doubtful["all at the mean σ"] < doubtful["mixed"]
    assert list(example.iloc[-1][["limit_regime", "observed_too"]]) == ["chaos", 1]


@pytest.fixture
def ax():
    return new_figure()[1][0]


def compared(name, changes):
    return simulator.compare(simulator.run(name, overrides={"run.replicates": 2, **changes}))


@pytest.mark.slow
def test_the_spectrum_is_that_of_the_chosen_group_in_the_last_stretch():
    toll = [{"step": 100, "set": {"game.resources.ring.toll": 0.5}}]
    comparison = compared("mixed-groups", {"run.steps": 8000, "events": toll, "record.agents": 0})
    for row in comparison.table.query("stretch == 1").itertuples():
        found = spectrum(comparison, group=row.group, strategy=row.strategy)
        for column, variance in (("predicted", row.predicted_variance), ("power", row.variance)):
            area = np.trapezoid([found[column][0], *found[column]], [0, *found["frequency"]])
            assert area / np.pi == pytest.approx(variance, rel=0.03)


@pytest.mark.parametrize("strategy", ["route1", "route2"])
def test_a_large_population_lies_on_the_limit_map(ax, strategy):
    comparison = compared("chaos", {"population.agents": 1e12, "run.engine": "counts"})
    plot_return_map(comparison, ax, strategy=strategy)
    points, graph = (ax.lines[index].get_xydata() for index in (1, -1))
    graph = graph[np.argsort(graph[:, 0])]
    middle = points[np.abs(points[:, 0] - 0.5) < 0.45]
    np.testing.assert_allclose(middle[:, 1], np.interp(middle[:, 0], *graph.T), atol=1e-3)


def test_sorted_agents_end_in_the_nash_split(ax):
    changes = {"population.agents": 100, "run.steps": 1000, "record.agents": "all"}
    last = plot_sorting(compared("lock-in", changes), ax).collections[0].get_array()[:, -1]
    assert list(last.round()) == [0] * 65 + [1] * 35


GRID = {"population.learning.a": [9, 3], "population.agents": [1e4, 1e3], "game.b": [0.4, 0.1]}


def test_phases_and_bifurcations_show_the_slice_asked_for():
    comparison, axes = compared("stable", {"run.steps": 300, "sweep": GRID}), new_figure(3)[1]
    for ax, b, phases in ((axes[0], 0.4, [0, 1]), (axes[1], 0.1, [0, 0])):
        plot_phases(comparison, ax, "limit_regime", where={"b": b})
        assert ax.collections[0].get_array().tolist() == [phases, phases]
    plot_population_bifurcation(comparison, axes[2], "a", {"b": 0.4})
    a, shares = axes[2].collections[1].get_offsets().T
    cycle = simulator.SEWAMap(a=9, b=0.4, sigma=0.25).attractors[0].points
    np.testing.assert_allclose(sorted(shares[a == 9]), sorted(cycle), atol=1e-3)
    plot_scaling(simulator.scaling(comparison.run), ax := new_figure()[1][0])
    assert len(ax.get_legend().texts) == 4


@pytest.mark.parametrize(
    ("plot", "changes", "cause"),
    [
        (plot_spectrum, {"record.every": 2}, "skips steps"),
        (plot_return_map, {"record.every": 2}, "skips steps"),
        (plot_population_bifurcation, {"record.every": 2, "sweep": GRID}, "skips steps"),
        (plot_spectrum, {"run.steps": 50}, "needs 64 steps"),
        (plot_sorting, {}, "did not record panel"),
        (plot_phases, {}, "needs 2 swept keys"),
    ],
)
def test_a_plot_that_a_run_cannot_support_says_why(ax, plot, changes, cause):
    with pytest.raises(simulator.InputError, match=cause):
        plot(compared("stable", {"run.steps": 200, **changes}), ax)
