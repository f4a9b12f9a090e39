"""The options of `estimate`, and its command."""

import json

import numpy as np
import pandas as pd
import pytest
from estimation_cases import bare, road_panel, roads

import simulator
from simulator import estimate
from simulator.cli.estimating import _selection
from simulator.errors import InputError

FIX = {"kappa": 0}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fix": {"lamda": 1}}, "did you mean 'lambda'"),
        ({"fix": {"eta": 2}}, "from 0 to 1"),
        ({"fix": {"eta": 0.5, "sigma": 0.5}}, "fixed twice"),
        ({"priors": {"eta": {"normal": [1, 0]}}}, "standard deviation"),
        ({"priors": {"initial_experience": {"normal": [1, 1]}}}, "would do nothing"),
        ({"by": "agent", "classes": 2}, "too few"),
        ({"by": "choice"}, "changes within"),
        ({"cluster": "session"}, "one cluster"),
        ({"gap": "skip"}, "did you mean 'gaps'"),
        ({"endowment": 3}, "need no endowment"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(InputError, match=words):
        estimate(road_panel(1, 5), **options)


def test_costs_need_an_endowment_and_show_its_effect():
    panel = bare(road_panel())
    costs = panel.assign(
        cost_main=40 - panel.pop("payoff_main"), cost_side=40 - panel.pop("payoff_side")
    )
    costs = costs.drop(columns=["payoff_main", "payoff_side"], errors="ignore")
    with pytest.raises(InputError, match="--endowment"):
        estimate(costs, FIX)
    fit = estimate(costs, FIX, endowment=40)
    assert fit.log_likelihood == pytest.approx(estimate(road_panel(), FIX).log_likelihood)
    other = estimate(costs, FIX, endowment=60).estimates["delta"]
    assert fit.by_endowment([60])["delta"][60] == pytest.approx(other, abs=1e-5)
    assert "How delta depends on the endowment" in fit.summary()
    assert estimate(costs, FIX | {"delta": 1}).converged


def test_the_command(tmp_path, ewasim):
    run = simulator.run(roads(), "run")

    def command(line):
        return ewasim("estimate", *line.split()).out

    assert ewasim("estimate", "run", "--fix", "kappa").code == 2
    expected, printed = estimate(run.panel, FIX), json.loads(command("run --fix kappa=0 --json"))
    assert printed["log_likelihood"] == expected.log_likelihood
    assert printed["estimates"] == expected.estimates.to_dict()
    assert printed["standard_errors"]["delta"] == expected.standard_errors["delta"]
    assert printed["standard_errors"]["kappa"] is None
    run.panel[["replicate", "agent", "step", "choice"]].to_csv("log.csv")
    (tmp_path / "game.yaml").write_text(run.scenario.to_yaml())
    text = command("log.csv --scenario game.yaml --fix kappa=0 --compare --fitted-to f.csv")
    assert f"{expected.log_likelihood:.4f}" in text
    assert "reinforcement" in text
    written = pd.read_csv("f.csv").set_index("row")["attraction_main"]
    np.testing.assert_allclose(written[run.panel.index + 2], expected.fitted()["attraction_main"])


def test_a_repeated_where_keeps_every_value():
    assert _selection(["arm=0", "arm=1,site=x", "arm=0"]) == {"arm": ["0", "1"], "site": "x"}
