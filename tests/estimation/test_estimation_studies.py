"""The scripts of analysis/ that study the estimator."""

import pytest


@pytest.mark.parametrize(
    ("name", "words"),
    [
        pytest.param("recovery", "profile", marks=pytest.mark.slow),
        pytest.param("pooling_bias", "random λ", marks=pytest.mark.slow),
        ("power", "sessions an arm"),
        pytest.param("fit_then_simulate", "switch rate", marks=pytest.mark.slow),
    ],
)
def test_the_studies_run(study, name, words):
    printed, figures = study(f"estimation_{name}")
    assert words in printed
    assert [figure.stem for figure in figures] == [f"estimation_{name}"]


@pytest.mark.slow
def test_the_study_of_bounds_runs(study):
    printed, figures = study("estimation_bounds", "--at", "delta=1", "--subjects", 30)
    assert "error_over_spread" in printed
    assert len(figures) == 1
