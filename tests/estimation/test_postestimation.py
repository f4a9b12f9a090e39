"""From a fit back to a simulation, and to figures."""

import math

import numpy as np
import pytest
import yaml
from estimation_cases import TRUTH, bare, road_panel, roads
from matplotlib.figure import Figure

import simulator
from simulator import estimate
from simulator.views.estimates import plot_endowments, plot_fitted_shares

FIX = {"kappa": 0}
UNLIKE = {"lambda": {"lognormal": [math.log(0.3), 1]}}


@pytest.mark.parametrize(
    "options",
    [{"free": "initial_attractions"}, {"random": "lambda"}, {"classes": 2}, {"by": "replicate"}],
)
def test_the_yaml_block_runs(options):
    fit, scenario = estimate(road_panel(2, 60, **UNLIKE), FIX, **options), roads(30, 2)
    scenario["population"] = {"agents": 200, **yaml.safe_load(fit.to_yaml())}
    agents = simulator.run(scenario).agents
    assert agents["delta"].mean() == pytest.approx(np.mean(fit.estimates["delta"]), abs=0.005)
    if "random" in options:
        logs = np.log(agents["lambda"])  # 6,000 draws: 5% is over five standard errors
        assert logs.std() == pytest.approx(fit.estimates["lambda_spread"], rel=0.05)


def test_subjects_become_agents(tmp_path):
    priors = {"lambda": {"lognormal": [-1, 1]}, "initial_attractions": {"normal": [0, 2]}}
    fit = estimate(road_panel(1, 60), FIX, by="agent", priors=priors, free="initial_attractions")
    scenario = roads(1, 2)
    scenario["population"] = {
        "agents": 18,
        "agents_from": str(fit.write_agents(tmp_path / "a.csv")),
    }
    run = simulator.run(scenario)
    np.testing.assert_allclose(run.agents[list(TRUTH)], fit.estimates[list(TRUTH)], rtol=1e-15)
    np.testing.assert_allclose(
        run.panel["attraction_side"][:18], fit.estimates["initial_attraction_side"]
    )


def test_the_figure_of_shares_draws_the_observed_and_the_fitted_ones():
    panel = road_panel(2, 15).sample(frac=1, random_state=0)
    lines = plot_fitted_shares(estimate(panel, TRUTH), Figure().subplots()).lines
    for name, fitted, observed in zip(("main", "side"), lines[::2], lines[1::2], strict=True):
        chances = panel[f"probability_{name}"].groupby(panel["step"]).mean()
        shares = (panel["choice"] == name).groupby(panel["step"]).mean()
        assert fitted.get_label() == name
        np.testing.assert_allclose(fitted.get_ydata(), chances)
        np.testing.assert_allclose(observed.get_ydata(), shares)


def test_the_figure_of_endowments_draws_each_refits_delta():
    panel = bare(road_panel(2, 30))
    costs = panel.assign(**(40 - panel.filter(like="payoff_")))
    costs = costs.rename(columns=lambda name: name.replace("payoff", "cost"))
    ax = plot_endowments(estimate(costs, FIX, endowment=40), [30, 60], Figure().subplots())
    refits = [[each, estimate(costs, FIX, endowment=each).estimates["delta"]] for each in (30, 60)]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), refits, atol=1e-5)
