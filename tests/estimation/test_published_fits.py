"""Fits to outside data, against what their authors published."""

import numpy as np
import pandas as pd
import pytest
from estimation_cases import outside

from simulator import estimate
from simulator.errors import InputError


def test_the_patent_race():
    """Hunter, Meer, Gillan, Hsu and Daw (2022), experiment 1."""
    rows = pd.read_csv(outside("patent-race/choices.csv"))
    rows = rows.assign(**{f"payoff_{k}": 5 - k + 10 * (k > rows["s2"]) for k in range(1, 6)})
    options = {"columns": {"agent": "sub", "choice": "s1"}, "repeated": "order"}
    fix = {"kappa": 0, "initial_experience": 0}
    pooled = estimate(rows, fix, **options)
    assert pooled.log_likelihood == pytest.approx(-31553.1171, abs=0.001)
    np.testing.assert_allclose(pooled.estimates.iloc[:3], [1.02127, 0.90843, 0.00355], atol=2e-5)
    priors = {
        "lambda": {"normal": [1.23, 0.23**0.5]},
        "eta": {"probit_normal": [1.2, 0.61**0.5]},
        "delta": {"probit_normal": [-0.95, 0.8**0.5]},
    }
    own = estimate(rows, fix, by="agent", priors=priors, **options).estimates
    theirs = pd.read_csv(outside("patent-race/published_estimates.csv"), index_col="sub")
    gaps = (
        own["lambda"] - theirs["beta"],
        own["eta"] - 1 + theirs["alpha"],
        own["delta"] - theirs["w"],
    )
    assert all(gap.abs().median(skipna=False) < 0.01 for gap in gaps)


@pytest.mark.slow
def test_the_route_choice_experiment(study):
    """Wijayaratna, Dixit, Denant-Boemont and Waller (2017)."""
    path = outside("route-choice/panel.csv")
    rows = pd.read_csv(path)
    for route, extra in ((1, rows["n1"] + 10), (3, rows["n3"] + 10)):
        joins = ~rows["route"].isin([route, 2])
        rows[f"cost_{route}"] = extra + rows["n2"] + joins
    rows["cost_2"] = 13 + rows["n2"] + (rows["route"] != 2) + 19 * rows["incident"]
    reading = {"columns": {"agent": "group,person", "choice": "route"}, "where": {"info": 0}}
    with pytest.raises(InputError, match="cost_formula: nobody chose it"):
        estimate(rows, endowment=30, **reading)
    fit = estimate(rows, {"kappa": 1}, endowment=30, strategies="1,2,3", **reading)
    deltas = fit.by_endowment([0, 20, 30, 100])["delta"]
    np.testing.assert_allclose(deltas, [1.0, 0.23, 0.53, 0.90], atol=0.006)
    printed, _ = study("estimation_fit_then_simulate", path)
    assert f"{fit.log_likelihood:.4f}" in printed
    assert all(figure in printed for figure in ("5.083", "1.788", "5.129", "1.320", "0.495"))
