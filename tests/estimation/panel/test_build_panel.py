"""Payoffs worked out from a bare log of choices."""

import numpy as np
import pandas as pd
import pytest
from estimation_cases import TOWN, roads

import simulator
from simulator import build_panel, estimate
from simulator.errors import InputError


def test_derived_payoffs_are_the_simulators():
    panel = simulator.run(TOWN).panel.sort_values(["replicate", "agent", "step", "round"])
    log = panel[["replicate", "agent", "step", "round", "group", "choice", "cost"]]
    built = build_panel(log.assign(step=log["step"] + 1).sample(frac=1, random_state=0), TOWN)
    columns = [*panel.filter(like="payoff")]
    np.testing.assert_allclose(built[columns], panel[columns], rtol=1e-14)
    assert estimate(built).log_likelihood == pytest.approx(estimate(panel).log_likelihood)
    with pytest.raises(InputError, match="6 play in this round"):
        build_panel(log[log["agent"] > 0], TOWN)
    with pytest.raises(InputError, match="the scenario gives"):
        build_panel(log.assign(cost=log["cost"] + 1), TOWN)


def test_shocks_come_from_the_log():
    log = pd.DataFrame({"agent": [1, 2], "step": 1, "choice": ["main", "side"]})
    shock = {"game.resources.side.shock": {"add": 19, "probability": 0.2}, "population.agents": 2}
    scenario = simulator.load_scenario(roads(), shock)
    with pytest.raises(InputError, match="shock_side"):
        build_panel(log, scenario)
    payoffs = build_panel(log.assign(shock_side=1), scenario).filter(like="payoff_")
    assert payoffs.to_numpy().tolist() == [[40 - 8, 40 - 18 - 19], [40 - 10, 40 - 15 - 19]]
