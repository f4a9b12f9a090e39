"""The likelihood that works from any rule's class, against EWA's own with exact derivatives."""

import numpy as np
import pandas as pd
import pytest
from estimation_cases import TOWN, road_panel

import simulator
from simulator.estimation.likelihood import model_options
from simulator.estimation.likelihood.any_rule import RuleLikelihood
from simulator.estimation.likelihood.ewa import EWALikelihood
from simulator.learning.rules.ewa import EWA


@pytest.fixture(scope="module")
def town():
    """It has a closure, a restricted group and an uneven start."""
    return simulator.run(TOWN, overrides={"population.batch": 1}).panel


def test_the_value_gradient_and_information_agree(town):
    sample = simulator.estimate(town, blanks="closed", starts=1).solution.sample
    generator, subjects = np.random.default_rng(1), len(sample.unit)
    parameters = generator.uniform(0.1, 0.9, (3, 1, 8)) * [4, 1, 1, 1, 3, 1, 1, 1]
    weights, slot = generator.integers(0, 3, (3, subjects)) * 1.0, np.arange(subjects) % 2
    numerical, exact = (
        kind(EWA).evaluate(sample, parameters, weights, np.arange(8), slot, information=True)
        for kind in (RuleLikelihood, EWALikelihood)
    )
    np.testing.assert_allclose(numerical, exact, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {},
        pytest.param(
            {"free": ["initial_experience", "initial_attractions"]}, marks=pytest.mark.slow
        ),
        pytest.param({"by": "replicate", "common": "delta"}, marks=pytest.mark.slow),
        pytest.param({"random": "lambda"}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_a_whole_fit_agrees(options, monkeypatch):
    panel = road_panel(2, 30, **{"lambda": {"lognormal": [-1.2, 0.5]}})
    fix = {"kappa": 0} if "free" in options else {"kappa": 0, "initial_experience": 1}
    exact = simulator.estimate(panel, fix, **options)
    monkeypatch.setattr(model_options, "EWALikelihood", RuleLikelihood)
    numerical = simulator.estimate(panel, fix, **options)
    assert numerical.log_likelihood == pytest.approx(exact.log_likelihood, abs=1e-5)
    pd.testing.assert_frame_equal(numerical.intervals(), exact.intervals(), rtol=2e-3, atol=1e-4)
    pd.testing.assert_frame_equal(numerical.fitted(), exact.fitted(), rtol=1e-3, atol=1e-4)


def test_batches_are_refused(monkeypatch):
    monkeypatch.setattr(model_options, "EWALikelihood", RuleLikelihood)
    with pytest.raises(simulator.InputError, match="each step is one round"):
        simulator.estimate(simulator.run(TOWN).panel, blanks="closed")


@pytest.mark.parametrize(
    ("rule", "message"), [("eva", "did you mean 'ewa'"), ("Linear MWU", "cannot be estimated")]
)
def test_a_rule_without_a_likelihood_is_refused(rule, message, town):
    with pytest.raises(simulator.InputError, match=message):
        simulator.estimate(town, rule=rule)
