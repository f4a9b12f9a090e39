"""The long panel against a row-by-row oracle, and the manual's recipes."""

import collections
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import yaml
from places import CHECKOUT
from statsmodels.discrete.conditional_models import ConditionalLogit

import simulator
from simulator.runs.export import export, long_layout, long_panel

MANUAL = (CHECKOUT / "docs" / "export.md").read_text(encoding="utf-8")
STRATEGIES = ("main", "side", "ring")
LAGS = ["lag_payoff", "lag_chosen", "lag_earned"]
LAMBDA, ETA, DELTA = 0.3, 0.9, 0.5


def scenario(**sections):
    """Groups with their own strategies, a shock, and a road that closes and opens again."""
    resources = {
        "main": {"polynomial": [6, 2]},
        "side": {"polynomial": [7, 2], "shock": {"add": 3, "probability": 0.3}},
        "ring": {"polynomial": [8, 1]},
    }
    return {
        "game": {"kind": "congestion", "demand": "agents", "endowment": 14, "resources": resources},
        "population": {
            "agents": 6,
            "learning": {"lambda": LAMBDA, "eta": ETA, "delta": DELTA, "kappa": 1},
            "groups": [{"name": "locals"}, {"name": "visitors", "strategies": ["ring", "side"]}],
        },
        "events": [
            {"step": 4, "set": {"game.resources.side.closed": True}},
            {"step": 6, "set": {"game.resources.side.closed": False}},
        ],
        "run": {"steps": 9, "replicates": 2, "seed": 3},
        "record": {"agents": 4},
        "sweep": {"population.batch": [1, 3], "population.agents": [3, 6]},
    } | sections


def oracle(panel):
    records, steps = panel.to_dict("records"), collections.defaultdict(list)
    for row in records:
        steps[row["cell"], row["replicate"], row["agent"], row["step"]].append(row)
    sessions, subjects = {}, {}
    for case, row in enumerate(records):
        subject = row["cell"], row["replicate"], row["agent"]
        earlier = steps.get((*subject, row["step"] - 1))
        for name in (name for name in STRATEGIES if row[f"probability_{name}"] > 0):
            lags = [
                (r[f"payoff_{name}"], r["choice"] == name, r["payoff"] * (r["choice"] == name))
                for r in earlier or ()
            ]
            yield {
                "session_id": sessions.setdefault(subject[:2], len(sessions)),
                "subject_id": subjects.setdefault(subject, len(subjects)),
                "case_id": case,
                **{key: row[key] for key in ("cell", "batch", "agent", "step", "round", "group")},
                "strategy": name,
                "chosen": int(row["choice"] == name),
                "attraction": row[f"attraction_{name}"],
                "probability": row[f"probability_{name}"],
                **dict(zip(LAGS, np.mean(lags, axis=0) if lags else [np.nan] * 3, strict=True)),
            }


def assert_matches_oracle(run):
    expected = pd.DataFrame(oracle(run.panel))
    found = long_panel(run)[list(expected)].astype({"group": str, "strategy": str})
    pd.testing.assert_frame_equal(found, expected, rtol=1e-13, atol=1e-13)
    assert (found.groupby("case_id")["chosen"].sum() == 1).all()
    return found


@pytest.fixture(scope="module")
def run():
    return simulator.run(scenario())


def test_rows_identifiers_and_lags_match_the_oracle(run):
    found = assert_matches_oracle(run)
    side = found[found["strategy"] == "side"]
    assert not side["step"].isin([4, 5]).any()
    assert side.loc[side["lag_payoff"].isna(), "step"].unique().tolist() == [0, 6]


def test_the_mesa_engine_gives_the_same_table(run):
    mesa = simulator.run(scenario(), overrides={"run.engine": "mesa"})
    pd.testing.assert_frame_equal(long_panel(mesa), long_panel(run))


def test_lags_cross_the_boundaries_of_pieces_and_slices(run, tmp_path, monkeypatch):
    expected = long_panel(run)
    monkeypatch.setattr(long_layout, "_VALUES_AT_ONCE", 25)
    pd.testing.assert_frame_equal(long_panel(run), expected)
    for module in ("plan", "worker"):
        monkeypatch.setattr(f"simulator.runs.{module}.PIECE_BYTES", 1)
    cut = simulator.run(scenario(), tmp_path / "run")
    assert any(piece["step"][0].as_py() > 0 for piece in cut.pieces("panel"))
    pd.testing.assert_frame_equal(long_panel(cut), expected)


@pytest.mark.parametrize(
    ("record", "lagged"), [({"every": 2}, []), ({"last": 3}, [7, 8]), ({"last": 1}, [])]
)
def test_a_thinned_panel_has_missing_lags_not_wrong_ones(record, lagged):
    found = assert_matches_oracle(simulator.run(scenario(record={"agents": 4} | record)))
    assert found.loc[found[LAGS].notna().any(axis=1), "step"].unique().tolist() == lagged


def test_identifiers_do_not_depend_on_the_cells_picked(run):
    whole = long_panel(run)
    expected = whole[whole["cell"].isin([1, 3])].reset_index(drop=True)
    pd.testing.assert_frame_equal(long_panel(run, cells=[3, 1]), expected)


def test_the_lags_give_the_update_rule(run):
    rows = long_panel(run).query("round == 0")
    before = rows.groupby(["subject_id", "strategy"], observed=True)["attraction"].shift()
    updated = ETA * before + DELTA * rows["lag_payoff"] + (1 - DELTA) * rows["lag_earned"]
    known = updated.notna()
    assert known.mean() > 0.7
    np.testing.assert_allclose(updated[known], rows["attraction"][known], atol=1e-12)


def test_nothing_but_the_choice_looks_ahead(run):
    """A toll from step 7 on changes its payoffs, but must not show in that step's regressors."""
    changed = scenario()
    changed["events"].append({"step": 7, "set": {"game.resources.main.toll": 5}})
    plain, tolled = long_panel(run), long_panel(simulator.run(changed))
    pd.testing.assert_frame_equal(plain.query("step <= 7"), tolled.query("step <= 7"))
    assert not plain.query("step == 8")["lag_payoff"].equals(
        tolled.query("step == 8")["lag_payoff"]
    )


@pytest.mark.slow
def test_conditional_logit_recovers_lambda():
    """Within 3.9 standard errors: a false alarm for 1 seed in 10,000."""
    sizes = {"run.steps": 20, "run.replicates": 12, "population.batch": 2}
    rows = long_panel(simulator.run(scenario(sweep={}, record={"agents": "all"}), overrides=sizes))
    rows = rows[rows.duplicated("case_id", keep=False)]  # one strategy alone is no choice
    model = ConditionalLogit(rows["chosen"], rows[["attraction"]], groups=rows["case_id"])
    fit = model.fit(start_params=[0.2], method="newton")
    assert abs(fit.params["attraction"] - LAMBDA) < 3.9 * fit.bse["attraction"] < 0.2 * LAMBDA


def recipe(heading):
    return re.search(rf"# {heading}\n.*?```\w+\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture(scope="module")
def recipes(tmp_path_factory):
    """The folder with the manual's files, and the pandas recipe's fit."""
    folder, names = tmp_path_factory.mktemp("recipes"), {}
    routes = simulator.run(yaml.safe_load(recipe("Recipes")))
    for name in ("choices.csv", "choices.dta"):
        export(routes, "panel", folder / name, layout="long")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        exec(recipe("pandas"), names)
    return folder, names["fit"]


def test_the_pandas_recipe(recipes):
    """Within 3.9 standard errors: a false alarm for 1 seed in 10,000."""
    fit = recipes[1]
    assert abs(fit.params["attraction"] - 0.3) < 3.9 * fit.bse["attraction"] < 0.1


def test_the_r_recipe_agrees_with_it(recipes):
    def rscript(code):
        (recipes[0] / "recipe.R").write_text(code)
        command = ["Rscript", "recipe.R"]
        return subprocess.run(command, cwd=recipes[0], capture_output=True, text=True)

    if not shutil.which("Rscript") or rscript('find.package(c("haven", "survival"))').returncode:
        pytest.skip("needs R with haven and survival")
    report = 'cat(coef(fit), levels(choices$strategy), attr(choices$lag_payoff, "label"), "\\n")'
    done = rscript(recipe("R") + report)
    assert done.returncode == 0, done.stderr
    estimate, labels = done.stdout.splitlines()[-1].split(" ", 1)
    assert float(estimate) == pytest.approx(recipes[1].params["attraction"], abs=1e-6)
    assert labels.startswith("main side Strategy's payoff in the step before")
