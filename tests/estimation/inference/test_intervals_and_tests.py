"""Intervals, flags, and tests of models and of heterogeneity."""

import math

import numpy as np
import pandas as pd
import pytest
from estimation_cases import TRUTH, bare, road_panel, roads
from scipy import stats

import simulator
from simulator import estimate

FIX = {"kappa": 0}
UNLIKE = {"lambda": {"lognormal": [math.log(0.3), 1]}}


@pytest.fixture(scope="module")
def fit():
    return estimate(road_panel(8, 80), FIX)


@pytest.fixture(scope="module")
def unlike():
    return road_panel(20, 100, **UNLIKE)


@pytest.mark.slow
def test_intervals_cover_the_truth():
    """True coverage of 95% leaves this range about 2 times in 1,000; of 88%, nearly always."""
    panel = bare(road_panel(3 * 600, 40))
    fits = estimate(panel.assign(trial_=panel["replicate"] // 3), FIX, by="trial_", starts=1)
    for method in ("wald", "profile"):
        table = fits.intervals(method)
        for name in ("lambda", "eta", "delta"):
            own = table.xs(name, level="parameter")
            covers = (own["low"] <= TRUTH[name]) & (TRUTH[name] <= own["high"])
            assert 0.92 <= covers.mean() <= 0.98, (method, name)


def test_a_profile_interval_ends_where_the_scaled_ratio_is_critical(fit):
    panel, ends = road_panel(8, 80), fit.intervals("profile").loc["delta", ["low", "high"]]
    critical = stats.t.ppf(0.975, 8 * 18 - 1) ** 2 * fit.inference.design_effects[0, 2]
    for end in ends:
        fall = fit.log_likelihood - estimate(panel, FIX | {"delta": end}).log_likelihood
        assert 2 * fall == pytest.approx(critical, rel=2e-3)


def test_the_bootstrap_agrees_with_the_sandwich(fit):
    """An end of 400 draws errs by about 0.14 standard errors, so 0.6 is over four times that."""
    wald, drawn = (fit.intervals(method, draws=400).iloc[:3] for method in ("wald", "bootstrap"))
    for end in ("low", "high"):
        assert (abs(wald[end] - drawn[end]) < 0.6 * wald["standard_error"]).all()


def test_flags():
    panel = road_panel(4, 40, delta=1, kappa=1, seed=3)
    forgetful = estimate(panel, {"eta": 0})
    assert forgetful.flags["kappa"] == "not identified"
    assert np.isnan(forgetful.standard_errors["kappa"])
    assert forgetful.standard_errors["lambda"] > 0
    # After one update only λ/E′ shows.
    brief = estimate(panel[panel["step"] < 2], {"eta": 0.9, "delta": 1})
    assert brief.flags[["lambda", "kappa"]].tolist() == ["not identified"] * 2
    contrary = bare(panel).rename(
        columns={"payoff_main": "payoff_side", "payoff_side": "payoff_main"}
    )
    flags = estimate(contrary, {"delta": 1, "kappa": 1, "eta": 0.85}).flags
    assert flags["lambda"].startswith("on bound")
    assert flags["eta"] == "fixed"


@pytest.mark.parametrize("payoffs", [(1, 1), (0, 0), pytest.param((2, 1), marks=pytest.mark.slow)])
def test_choices_that_never_vary_are_flagged(payoffs):
    rows = [(agent, step, "a", *payoffs) for agent in range(12) for step in range(9)]
    fit = estimate(pd.DataFrame(rows, columns=["agent", "step", "choice", "payoff_a", "payoff_b"]))
    assert all("identified" in flag for flag in fit.flags.iloc[:4])
    assert "identified" in fit.summary("profile")


def test_a_start_that_the_panel_contradicts_is_pointed_out(fit):
    """The even start raises a false alarm once in 100."""
    overrides = {
        "population.initial_split": [0.15, 0.85],
        "population.learning.initial_experience": 3,
    }
    panel = simulator.run(roads(), overrides=overrides).panel
    assert "attractions start unequal" in estimate(panel, FIX).notes[0]
    assert "initial experience is not the 1" in estimate(panel, FIX).notes[1]
    assert "first choices are uneven" in estimate(bare(panel), FIX).notes[0]
    freed = estimate(panel, FIX, free=["initial_attractions", "initial_experience"])
    assert "--free" not in " ".join(freed.notes + fit.notes)


@pytest.mark.slow
def test_the_heterogeneity_test_holds_its_level():
    """At a true level of 5%, over 12 of 100 reject about once in 700."""
    panel = bare(road_panel(300, 30))
    tests = [
        estimate(p, FIX, starts=1).heterogeneity for _, p in panel.groupby(panel["replicate"] // 3)
    ]
    assert sum(test.p_value < 0.05 for test in tests) <= 12
    assert np.mean([test.dispersion for test in tests]) == pytest.approx(1, abs=0.1)


def test_a_note_says_whether_subjects_differ(fit):
    assert "No sign that subjects differ" in " ".join(fit.notes)
    assert "Subjects differ" in " ".join(estimate(road_panel(4, 80, **UNLIKE), FIX).notes)


@pytest.mark.slow
def test_heterogeneous_fits_remove_the_pooled_bias(unlike):
    """Each margin is over three standard errors, so a false alarm is under 1 in 100."""
    pooled, random = estimate(unlike, FIX), estimate(unlike, FIX, random="lambda")
    classes = estimate(unlike, FIX, classes=3, common="eta,delta", starts=2)
    bias = 0.5 - pooled.estimates["delta"]
    assert bias > 0.15
    assert pooled.heterogeneity.p_value < 1e-3
    assert "Subjects differ, most in lambda" in pooled.summary()
    assert abs(random.estimates["delta"] - 0.5) < bias / 3
    assert abs(classes.estimates["delta"] - 0.5) < bias / 2
    assert random.estimates["lambda_spread"] == pytest.approx(1, abs=0.2)
    drawn = simulator.run(roads(20, 100, **UNLIKE)).agents["lambda"]
    assert stats.spearmanr(random.subjects()["lambda"], drawn).statistic > 0.85


def test_the_special_cases_are_compared():
    """The true special case is rejected at the 0.1% level at most once in 1,000."""
    panel = road_panel(6, 60, delta=1)
    table = estimate(panel).compare()
    assert table["df"].tolist()[1:] == [2, 1, 2]
    assert table["p_value"]["belief"] > 1e-3 > table["p_value"][["sewa", "reinforcement"]].max()
    assert table["bic"].idxmin() == "belief"
    belief, early = {"delta": 1, "kappa": 0}, panel[panel["step"] < 42]
    assert table["aic"]["belief"] == pytest.approx(estimate(panel, belief).aic)
    trained = estimate(early, belief)
    later = estimate(panel, trained.estimates.to_dict()).log_likelihood - trained.log_likelihood
    assert table["held_out"]["belief"] == pytest.approx(later / (len(panel) - len(early)))
    assert np.isnan(estimate(panel, {"kappa": 1}).compare()["p_value"]["belief"])
