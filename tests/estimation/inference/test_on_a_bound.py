"""Inference on a bound, for unlike subjects, and for subjects who are copies of each other."""

import functools

import numpy as np
import pandas as pd
import pytest
from estimation_cases import FAR_APART, LIKE, lone_learners
from scipy import stats

from simulator import estimate
from simulator.estimation.inference.nested_models import against_random_choice

ENDS = [(name, end) for name in ("eta", "delta", "kappa") for end in (0, 1)]


def panel_of(kinds, subjects, seed, steps=30, **shared):
    return lone_learners([kind | shared for kind in kinds], subjects, steps, seed)


def samples(kinds, count, subjects, seed, fix=None, **shared):
    panel = panel_of(kinds, count * subjects, seed, **shared)
    return estimate(panel.assign(trial_=panel["agent"] // subjects), fix, by="trial_", starts=2)


def copied(panel, times):
    copies = [panel.assign(agent=panel["agent"] + 1000 * each) for each in range(times)]
    return pd.concat(copies).assign(person=np.tile(panel["agent"], times))


def coverage(table, name, target):
    own = table.xs(name, level="parameter")
    return ((own["low"] <= target) & (target <= own["high"])).mean()


@pytest.mark.slow
@pytest.mark.parametrize(("kinds", "kappa"), [(FAR_APART, 0), (LIKE, 1)])
def test_the_other_intervals_cover_when_kappa_is_on_a_bound(kinds, kappa):
    """With true coverage of 95%, one of all 12 checks is under 89% about 2 times in 1,000.

    A spread is known to 5%, so a right standard error is within 20% of it in all but 1 in 1,000.
    With the Fisher information in place of the observed one, η's is 45% too small.
    """
    target = LIKE[0]
    if kinds is FAR_APART:
        target = estimate(panel_of(kinds, 20_000, 0, kappa=kappa), starts=1).estimates
    fits = samples(kinds, 200, 80, 1, kappa=kappa)
    assert fits.flags["kappa"].str.startswith("on bound").mean() > 0.35
    assert not (fits.flags == "not identified").any(axis=None)
    for method in ("wald", "profile"):
        table = fits.intervals(method)
        for name in ("lambda", "eta", "delta"):
            assert coverage(table, name, target[name]) >= 0.89, (method, name)
    ratios = fits.standard_errors.mean() / fits.estimates.std()
    assert ratios[["eta", "delta"]].between(0.8, 1.2).all()
    if kappa == 0:  # at 1 it is too small, as the manual says: λ jumps with κ from sample to sample
        assert 0.8 < ratios["lambda"] < 1.2


@pytest.mark.slow
def test_a_wald_interval_allows_for_a_truth_just_inside_the_bound():
    """Taking κ̂ = 0 as known covers λ in about 80%; 95% is under 89% 2 times in 10,000."""
    fits = samples(LIKE, 200, 80, 2, kappa=0.12)
    assert (fits.estimates["kappa"] == 0).mean() > 0.15
    assert coverage(fits.intervals("wald"), "lambda", 1) >= 0.89


@functools.cache
def first_on_bound(name, end):
    kinds = FAR_APART if name == "kappa" else LIKE
    for seed in range(40):
        panel = panel_of(kinds, 40, seed, **{name: end})
        fix = {} if name == "kappa" else {"kappa": 0.3}
        if (fit := estimate(panel, fix)).estimates[name] == end:
            return panel, fix, fit
    raise AssertionError("no estimate was on the bound")


@pytest.mark.parametrize(("name", "end"), ENDS)
def test_on_a_bound_the_other_errors_are_those_of_the_fixed_fit(name, end):
    panel, fix, fit = first_on_bound(name, end)
    fixed = estimate(panel, fix | {name: end}).standard_errors.dropna()
    assert fit.flags[name].startswith("on bound")
    np.testing.assert_allclose(fit.standard_errors[fixed.index], fixed, rtol=1e-3)
    assert fit.standard_errors[name] > 0


@pytest.mark.parametrize(
    ("name", "end"),
    [end if end == ("eta", 0) else pytest.param(*end, marks=pytest.mark.slow) for end in ENDS],
)
def test_copies_within_a_cluster_change_nothing(name, end):
    panel, fix, once = first_on_bound(name, end)
    often = estimate(copied(panel, 9), fix, cluster="person")
    for method in ("wald", "profile", "bootstrap"):
        tables = (fit.intervals(method, draws=20) for fit in (once, often))
        pd.testing.assert_frame_equal(*tables, rtol=5e-3, atol=1e-3)
    assert often.heterogeneity[:3] == pytest.approx(once.heterogeneity[:3], rel=1e-3)
    assert often.notes == once.notes
    columns = ["held_out", "statistic", "df", "p_value", "qaic", "qbic"]
    pd.testing.assert_frame_equal(once.compare()[columns], often.compare()[columns], rtol=5e-3)


def test_copies_do_not_make_first_choices_look_uneven():
    panel = panel_of(LIKE, 40, 3, steps=5)
    panel.loc[panel["step"] == 0, "choice"] = ["a"] * 24 + ["b"] * 16
    assert stats.binomtest(24, 40).pvalue > 0.2
    assert "uneven" not in " ".join(estimate(copied(panel, 9), cluster="person").notes)
    assert "uneven" in " ".join(estimate(copied(panel, 9)).notes)


def test_the_search_does_not_stick_at_kappa_one():
    """κ = 1 has no slope even where it is no maximum."""
    panel = panel_of(LIKE, 300, 0, kappa=0.4)
    inference = estimate(panel).inference
    stuck = estimate(panel, {"kappa": 1}).estimates.to_numpy()[None, None, :4]
    np.testing.assert_allclose(inference.problem.climb(stuck).x[0], inference.x, atol=1e-3)
    assert inference.x[0, 3] < 0.8


def test_clusters_that_all_agree_do_not_give_an_error_of_zero():
    one = panel_of(LIKE, 1, 0, steps=200)
    alone, many = (estimate(panel, {"kappa": 0}) for panel in (one, copied(one, 12)))
    np.testing.assert_allclose(many.standard_errors * 12**0.5, alone.standard_errors, rtol=1e-3)


def test_arbitrary_values_are_left_out_of_the_summary_and_counted():
    """Subjects who always take the best of the last step have no finite λ."""
    learners = panel_of(LIKE, 10, 0, steps=150)
    sure = panel_of(LIKE, 14, 1, **{"lambda": 1e3, "eta": 0, "delta": 1})
    panel = pd.concat([learners, sure.assign(agent=sure["agent"] + 10)])
    fit = estimate(panel, {"kappa": 0, "eta": 0, "delta": 1}, by="agent")
    assert (fit.flags["lambda"] == "not identified").tolist() == [False] * 10 + [True] * 14
    line = next(line for line in fit.summary().splitlines() if line.startswith("lambda"))
    count, left_out, mean = map(float, line.split()[1:4])
    assert (count, left_out) == (10, 14)
    assert mean == pytest.approx(fit.estimates["lambda"].iloc[:10].mean(), abs=1e-4)


@pytest.mark.slow
def test_subjects_who_choose_at_random_are_not_said_to_learn():
    """λ's interval leaves out 0 in about 15%. A rate of 3% is over 8% about 2 times in 10,000."""
    fits = samples(LIKE, 200, 30, 1, {"kappa": 0}, **{"lambda": 0})
    assert (against_random_choice(fits.inference) < 0.05).mean() <= 0.08
    assert "Random choice is not rejected" in " ".join(fits.notes)


def test_a_note_says_whether_random_choice_is_rejected():
    aimless = panel_of(LIKE, 20, 1, **{"lambda": 0})
    assert "Random choice is not rejected" in " ".join(estimate(aimless, {"kappa": 0}).notes)
    assert "Random choice" not in " ".join(estimate(panel_of(LIKE, 20, 1)).notes)


def test_a_note_warns_of_lambdas_error_where_kappa_could_be_anything():
    panel, _, fit = first_on_bound("kappa", 1)
    assert fit.flags["kappa"] == "on bound, weakly identified"
    assert "Report its interval" in " ".join(fit.notes)
    assert "Report its interval" not in " ".join(estimate(panel, {"kappa": 1}).notes)
