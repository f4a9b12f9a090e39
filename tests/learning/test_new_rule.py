"""The example of docs/adding-a-rule.md, added as one file to a copy of the package.

The first test runs the others in that copy. They skip anywhere else, since the rule is not there.
"""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from places import CHECKOUT

import simulator
from simulator.errors import RuleError
from simulator.learning.choice import logit
from simulator.learning.parameters import BadParameter
from simulator.learning.rule_sets import rule_set
from simulator.learning.rules import RULES
from simulator.learning.support import check_methods

GUIDE = (CHECKOUT / "docs" / "adding-a-rule.md").read_text("utf-8")
FILES = dict(re.findall(r'```python title="(.+?)"\n(.*?)```', GUIDE, re.DOTALL))
HAS_THE_RULE = "disappointment" in RULES
with_the_rule = pytest.mark.skipif(not HAS_THE_RULE, reason="the first test runs it in a copy")
pytestmark = pytest.mark.slow

# Its gain and its observation read state that ages, which agents therefore cannot share.
AVERAGING = """
from simulator.learning.parameters import INTENSITY, Parameter, State
from simulator.learning.rule import Rule


class Averaging(Rule):
    name = "averaging"
    lambda_ = INTENSITY
    offset = Parameter("Added to the steps that divide a gain.", default=1.0)
    steps = State("Steps played", start=0.0)
    average = State("Mean payoff", start=0.0)

    def intensity(self):
        return self.lambda_ * self.steps

    def gain(self, outcome):
        return (outcome.payoff - self.average) / (self.steps + self.offset)

    def observe(self, choice, received):
        self.average += (received - self.average) / (self.steps + 1.0)

    def age(self):
        self.steps += 1.0

    def next_attraction(self, attraction, gain):
        return 0.5 * attraction + gain
"""
OWN = {"rule": "disappointment", "lambda": 3, "eta": {"uniform": [0.6, 0.9]}}
ROUTES = {name: {"polynomial": [cost, 1]} for name, cost in zip("abc", (0, 0.1, 0.3), strict=True)}
MIXED = {
    "game": {"kind": "congestion", "demand": 1, "endowment": 1.5, "resources": ROUTES},
    "population": {
        "agents": 70,
        "groups": [
            {"name": "new", "learning": OWN | {"bitterness": {"uniform": [0, 2]}}},
            {"name": "ewa", "learning": {"lambda": 2, "eta": 0.8, "delta": 0.5, "kappa": 0}},
            {"name": "linear", "learning": {"rule": "linear_mwu", "epsilon": 0.3}},
        ],
    },
    "events": [{"step": 8, "set": {"game.resources.b.closed": True}}],
    "run": {"steps": 15, "replicates": 2, "seed": 1},
    "record": {"agents": "all"},
}


@pytest.mark.skipif(HAS_THE_RULE, reason="this is the copy")
def test_one_new_file_is_all_that_a_rule_takes(tmp_path):
    package = shutil.copytree(CHECKOUT / "simulator", tmp_path / "simulator")
    (package / "learning/rules/disappointment.py").write_text(FILES["disappointment.py"], "utf-8")
    (package / "learning/rules/averaging.py").write_text(AVERAGING, "utf-8")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-m", "slow", "-p", "no:cacheprovider", __file__],
        cwd=tmp_path,
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert " 1 skipped" in done.stdout


@with_the_rule
def test_the_panel_follows_the_rule_in_plain_python():
    run = simulator.run(MIXED)
    agents = run.agents.set_index(["replicate", "agent"])
    for key, rows in run.panel.query("group == 'new'").groupby(["replicate", "agent"]):
        own, attractions, best = agents.loc[key], dict.fromkeys("abc", 0.0), 0.0
        for row in rows.itertuples():
            is_open = {name: name != "b" or row.step < 8 for name in "abc"}
            weights = [is_open[name] * np.exp(3 * attractions[name]) for name in "abc"]
            assert row.probability_c == pytest.approx(weights[2] / sum(weights), abs=1e-12)
            assert (row.best, row.attraction_b) == pytest.approx((best, attractions["b"]))
            gain = row.payoff - own["bitterness"] * max(best - row.payoff, 0)
            for name in "abc":
                learns = name == row.choice or not is_open[name]
                attractions[name] = own["eta"] * attractions[name] + (gain if learns else 0)
            best = max(best, row.payoff)
    assert run.panel.query("group != 'new'")["best"].isna().all()
    assert agents["bitterness"].notna().equals(agents["group"] == "new")


@with_the_rule
@pytest.mark.parametrize("batch", [1, 3])
def test_arrays_and_mesa_give_the_same_bits(batch):
    arrays, mesa = (
        simulator.run(MIXED, overrides={"run.engine": engine, "population.batch": batch})
        for engine in ("arrays", "mesa")
    )
    pd.testing.assert_frame_equal(arrays.panel, mesa.panel, check_exact=True)


@with_the_rule
def test_state_that_ages_is_read_alike_in_every_block():
    population = {"agents": 700, "learning": {"rule": "averaging", "lambda": 1}}
    scenario = MIXED | {"population": population}
    arrays, mesa = (
        simulator.run(scenario, overrides={"run.engine": e}) for e in ("arrays", "mesa")
    )
    pd.testing.assert_frame_equal(arrays.panel, mesa.panel, check_exact=True)
    with pytest.raises(simulator.InputError, match="no finite attractions"):
        simulator.load_scenario(scenario, {"population.initial_split": [0.2, 0.3, 0.5]})


@with_the_rule
def test_the_shipped_rules_keep_their_limits_and_counts():
    population = {
        "agents": 9,
        "foregone": "observed",
        "learning": {"rule": "linear_mwu", "epsilon": 0.1},
    }
    scenario = MIXED | {"population": population, "events": [], "record": {}}
    run = simulator.run(scenario, overrides={"run.engine": "counts"})
    assert set(run.summary["limit"]) == {"mean_field"}


@with_the_rule
def test_numbers_that_are_not_finite_stop_the_run():
    population = {"agents": 3, "learning": {"rule": "averaging", "lambda": 1, "offset": 0}}
    with pytest.raises(RuleError, match="at step 1, some attractions"):
        simulator.run(MIXED | {"population": population})


@with_the_rule
def test_the_guides_further_methods_are_sound():
    names = {"logit": logit, "BadParameter": BadParameter, "__name__": __name__}
    exec(FILES["more_methods"], names)
    methods = {"name": "trembling", "choose": names["choose"], "check": names["check"]}
    rule = type("Trembling", (RULES["disappointment"],), methods)
    check_methods(rule_set(rule))
    with pytest.raises(BadParameter, match="endowment"):
        rule.check({}, has_endowment=False)


@with_the_rule
def test_the_command_fits_a_runs_own_rule(ewasim):
    simulator.run(MIXED | {"population": {"agents": 20, "learning": OWN}, "events": []}, "run")
    assert "bitterness" in ewasim("estimate", "run", "--intervals", "wald").out
    assert "kappa" in ewasim("estimate", "run", "--intervals", "wald", "--rule", "ewa").out


@with_the_rule
def test_a_sweep_over_rules_has_the_state_of_each(tmp_path):
    population = {"agents": 3, "learning": {"lambda": 1}}
    sweep = {"population.learning.rule": ["ewa", "disappointment", "averaging"]}
    run = simulator.run(MIXED | {"population": population, "sweep": sweep}, tmp_path)
    for table in (run.panel, simulator.long_panel(run)):
        assert table["best"].notna().equals(table["cell"] == 1)
        assert table["average"].notna().equals(table["cell"] == 2)


@with_the_rule
def test_bundled_replicates_give_the_same_bits():
    few, many = (
        simulator.run(
            MIXED, overrides={"record": {"agents": 0, "trace": False}, "run.replicates": n}
        )
        for n in (2, 64)
    )
    columns = ["mean_share", "mean_probability", "switch_rate"]
    assert many.summary[columns].head(len(few.summary)).equals(few.summary[columns])


@with_the_rule
def test_the_guide_recovers_the_parameters(tmp_path):
    (script := tmp_path / "try_it.py").write_text(FILES["try_it.py"], "utf-8")
    made = runpy.run_path(str(script))
    fit, truth = made["fit"], pd.Series({"lambda": 4, "eta": 0.8, "bitterness": 1})
    # With the seed changed, four standard errors would fail about once in 5,000.
    assert ((fit.estimates - truth).abs() < 4 * fit.standard_errors).all()
    assert (fit.standard_errors < truth / 5).all()
    at_truth = simulator.estimate(made["run"].panel, dict(truth), rule="disappointment")
    columns = ["attraction_route1", "probability_route1"]
    pd.testing.assert_frame_equal(at_truth.fitted()[columns], made["run"].panel[columns])
    assert fit.population()["learning"]["rule"] == "disappointment"


@with_the_rule
def test_what_it_does_not_support_is_refused():
    assert "includes the change of rule" in simulator.compare(simulator.run(MIXED)).verdict
    with pytest.raises(simulator.InputError, match="disappointment has no adiabatic limit"):
        simulator.limit_trace(MIXED, "adiabatic")
    for change in ({"run.limits": ["mean_field"]}, {"run.engine": "counts"}):
        with pytest.raises(simulator.InputError, match="rule disappointment"):
            simulator.load_scenario(MIXED, change)
    with pytest.raises(simulator.InputError, match="ewa takes no bitterness"):
        simulator.load_scenario(MIXED, {"population.groups.ewa.learning.bitterness": 2})
    assert simulator.equilibrium(MIXED).figures()["limit_regime"] is None


@with_the_rule
def test_exports_describe_its_columns(tmp_path):
    run = simulator.run(MIXED)
    for table, column in (("agents", "bitterness"), ("panel", "best")):
        simulator.export(run, table, tmp_path / f"{table}.csv")
        (codebook,) = tmp_path.glob(f"{table}*.json")
        labels = {
            each["name"]: each["label"] for each in json.loads(codebook.read_bytes())["columns"]
        }
        assert "payoff" in labels[column]
    assert "best" in simulator.long_panel(run)


@with_the_rule
def test_a_folder_is_not_reused_once_the_rule_is_edited(tmp_path):
    simulator.run(MIXED, tmp_path)
    simulator.run(MIXED, tmp_path)
    with open(sys.modules[RULES["disappointment"].__module__].__file__, "a") as file:  # noqa: PTH123
        file.write("# An edit.\n")
    folder = str(tmp_path)
    again = (
        f"import simulator; simulator.open_run({folder!r}); simulator.run({MIXED!r}, {folder!r})"
    )
    done = subprocess.run([sys.executable, "-c", again], capture_output=True, text=True)
    assert "was played by other code for the rule disappointment" in done.stderr
    assert "the code of its learning rule differs" in done.stderr
    assert len(simulator.open_run(tmp_path).panel) == 70 * 15 * 2
