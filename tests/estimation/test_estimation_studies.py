"""The scripts of analysis/ that study the estimator."""

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("recovery", "profile"),
        ("pooling_bias", "random λ"),
        ("power", "sessions an arm"),
        ("fit_then_simulate", "switch rate"),
    ],
)
def test_the_studies_run(study, name, words):
    printed, figures = study(f"estimation_{name}")
    assert words in printed
    assert [figure.stem for figure in figures] == [f"estimation_{name}"]


def test_the_study_of_bounds_runs(study):
    printed, figures = study("estimation_bounds", "--at", "delta=1", "--subjects", 30)
    assert "error_over_spread" in printed
    assert len(figures) == 1
