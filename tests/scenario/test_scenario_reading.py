"""Scenario files as people type them, and what is said when they are wrong."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from assertions import assert_same_run
from places import CHECKOUT
from random_scenarios import random_scenario

import simulator
from simulator.model.cohorts import largest_remainder
from simulator.scenario.scenario import parse_override
from simulator.scenario.shipped import examples
from simulator.scenario.validation import json_schema

CLEAN = """\
game: {kind: two_route, b: 0.25}
population:
  agents: 1000
  learning:
    lambda: 10
    sigma: 0.1
run:
  steps: 10
  seed: 1
"""
CONGESTION = "{kind: congestion, demand: 1, resources: {x: {polynomial: [0, 1]}, y: %s}}"


@pytest.fixture
def load(tmp_path):
    def load(text, **overrides):
        path = tmp_path / "typed.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return simulator.load_scenario(path, overrides)

    return load


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(
            ("1000", n)
            for n in ("1e3", "1E+3", "1_000", "1 000", "10^3", "1000.0", "'1000'", "+1000", "01000")
        ),
        *(("0.1\n", f"{n}\n") for n in ("1e-1", ".1", "1/10", "1 / 10", "0,1", "10%", "1E−1")),
        ("0.25", "1/4"),
        ("lambda: 10", "λ: 010"),
        ("lambda", "Lambda"),
        ("lambda", "lambda_"),
        ("sigma", "σ"),
        ("sigma", "Σ"),
        ("sigma: 0.1", "sigma: 0.1\n    δ: 1\n    κ: 1\n    Initial-Experience: 1"),
        ("two_route", "Two-Route"),
        ("population", "POPULATION"),
        ("\n", "\r\n"),
        ("game:", "\ufeffgame:"),
        ("game:", "# A title\n\n---\ngame:"),
        ("seed: 1\n", "seed: 1\n---\n"),
        ("run:\n", "run:\n  <<: {steps: 99}\n"),
    ],
)
def test_other_spellings_mean_the_same(load, old, new):
    assert load(CLEAN.replace(old, new)).to_dict() == load(CLEAN).to_dict()


def test_spaces_group_digits_in_a_list(load):
    for typed, values in (("[2 500, 10 000]", (2500, 10_000)), ("[10 000]", (10_000,))):
        swept = load(f"{CLEAN}sweep: {{population.agents: {typed}}}")
        assert swept.sweep.axes[0].values == values


def test_an_override_of_a_misspelt_resource_adds_no_road():
    def roads(key, value):
        loaded = simulator.load_scenario("two-road-experiment", {f"game.resources.{key}": value})
        return list(loaded.to_dict()["game"]["resources"])

    with pytest.raises(simulator.InputError, match="did you mean 'main'"):
        roads("mian.polynomial", [6, 3])
    with pytest.raises(simulator.InputError, match="did you mean 'main'"):
        nested = {"game": {"resources": {"mian": {"polynomial": [6, 3]}}}}
        simulator.load_scenario("two-road-experiment", nested)
    assert roads("mian", {"polynomial": [6, 3]}) == ["main", "side", "mian"]
    assert roads("main2.polynomial", [6, 3]) == ["main", "side", "main2"]
    assert roads("bridge.polynomial", [6, 3]) == ["main", "side", "bridge"]


def test_utf16_as_windows_saves_it(load):
    assert load(CLEAN.replace("lambda", "λ").encode("utf-16")).to_dict() == load(CLEAN).to_dict()


@pytest.mark.parametrize(
    ("old", "new", "line", "cause", "fix"),
    [
        ("agents", "agnets", 3, "unknown key", "'agents'"),
        ("sigma", "sigam", 6, "unknown key", "'sigma'"),
        ("  seed: 1", "  seed: 1\n  agents: 5", 10, "unknown key", "under population"),
        ("  seed: 1", "  seed: 1\n  steps: 5", 10, "repeated key, first on line 8", "keep one"),
        ("sigma: 0.1", "sigma: 0.1\n    σ: 0.2", 7, "repeats the key 'sigma'", "keep one"),
        ("sigma: 0.1", "sigma: 0.1\n    η: 0.9", 6, "eta and sigma", "keep one"),
        *(
            ("0.1\n", f"{n}\n", 6, "not a finite number", "0.25")
            for n in (".nan", "NaN", "-.inf", "true", "0.1.2")
        ),
        ("0.1\n", "1/0\n", 6, "not a finite number", "smaller"),
        ("0.1\n", "1.5\n", 6, "out of range", "at most 1"),
        ("0.1\n", "\n", 6, "no value", "give one"),
        ("0.1\n", "[0.1, 0.2]\n", 6, "a list", "sweep"),
        ("0.1\n", "{uniform: [0.5, 1.5]}\n", 6, "reaches from", "0 to 1"),
        ("0.1\n", "{normal: [0.1, 0.2]}\n", 6, "lies outside", "within"),
        ("0.1\n", "{unifrom: [0, 1]}\n", 6, "unknown distribution", "'uniform'"),
        ("0.25", "0,25", 1, "unknown key", "a comma"),
        ("0.25", "1", 1, "out of range", "below 1"),
        ("1000", "1,000", 3, "could mean 1000 or 1", "thousands separator"),
        ("1000", "10.000", 3, "could mean 10000 or 10", "thousands separator"),
        ("1000", "10.5", 3, "not a whole number", "10"),
        ("1000", "0", 3, "out of range", "at least 1"),
        ("    lambda: 10\n", "", 4, "intensity of choice is missing", "lambda"),
        ("lambda: 10", "epsilon: 1", 5, "lambda is infinite", "below 1"),
        ("sigma: 0.1", "delta: 0.5", 6, "level of payoffs", "game.endowment and kappa"),
        ("sigma: 0.1", "eta: 0.5\n    rho: 0.6", 7, "cannot exceed eta", "lower rho"),
        ("sigma: 0.1", "sigma: 0.1\n    rule: linear_mwu", 6, "takes no sigma", "remove"),
        (
            "lambda: 10\n    sigma: 0.1",
            "epsilon: 2\n    rule: linear_mwu",
            5,
            "2·0.75 can occur",
            "below 1.33333",
        ),
        (
            "lambda: 10\n    sigma: 0.1",
            "lambda: 0\n  initial_split: 0.2",
            6,
            "choose evenly",
            "positive",
        ),
        ("run:", "  initial_split: [0.3, 0.6]\nrun:", 7, "sum to 0.9", "sum to 1"),
        ("run:", "  initial_split: [0, 1]\nrun:", 7, "no finite attraction", "above 0"),
        (
            "run:",
            "  groups: [{name: x, share: 1e-4}, {name: y, share: rest}]\nrun:",
            7,
            "none of the 1,000",
            "raise",
        ),
        (
            "run:",
            "  groups: [{name: x, share: 0.5}, {name: y, share: 0.6}]\nrun:",
            7,
            "sum to 1.1",
            "rest",
        ),
        ("run:", "  groups: [{name: x}, {name: x}]\nrun:", 7, "two groups", "rename"),
        ("run:", "  groups: [{name: x, strategies: [rout1]}]\nrun:", 7, "no strategy", "'route1'"),
        ("run:", "events: [{step: 10, set: {game.b: 0.5}}]\nrun:", 7, "never happens", "earlier"),
        ("run:", "events:\n- step: 3\n  set: {game.b: 5}\nrun:", 9, "out of range", "below 1"),
        (
            "run:",
            "events: [{step: 3, set: {population.agents: 5}}]\nrun:",
            7,
            "cannot change",
            "tolls",
        ),
        (
            "run:",
            "events: [{step: 3, set: {game.resources.rout1.toll: 5}}]\nrun:",
            7,
            "no resource",
            "'route1'",
        ),
        ("run:", "  initial_attractions: [1,000]\nrun:", 7, "one number or two", "a space"),
        ("run:", "sweep: {population.batch: [2,5, 7]}\nrun:", 7, "one number or two", "a space"),
        ("run:", "sweep: {population.batch: [6 200]}\nrun:", 7, "one number or two", "a comma"),
        ("run:", "sweep: {population.batch: [100 200, 4]}\nrun:", 7, "or two", "a comma"),
        ("run:", "  initial_attractions: [0.5 100, 1]\nrun:", 7, "one number or two", "a comma"),
        ("run:", "sweep: {run.seed: {from: 1, to: 2e6, step: 1}}\nrun:", 7, "values", "cells"),
        ("b: 0.25", "b: 0.25, endowment: 1e12", 1, "too many digits", "lower the level"),
        ("run:", "events: [{step: 3, set: {game.b: 0.3, Game.B: 0.4}}]\nrun:", 7, "twice", "keep"),
        ("  seed: 1", "  burn_in: 10", 9, "leaves none", "lower"),
        ("  seed: 1", "  engine: counts", 9, "foregone: observed", "arrays"),
        ("  seed: 1", "\tseed: 1", 9, "not valid YAML", "spaces"),
        ("  seed: 1", "  seed: !!python/object/apply:os.getpid []", 9, "tag", "remove"),
        (
            "{kind: two_route, b: 0.25}",
            CONGESTION % "{table: {0: 1, 0.5: 2}}",
            1,
            "0 to 1 can occur",
            "add the cost",
        ),
        (
            "{kind: two_route, b: 0.25}",
            CONGESTION % "{toll: 1}",
            1,
            "exactly one cost",
            "polynomial",
        ),
        (
            "{kind: two_route, b: 0.25}",
            CONGESTION.replace("demand: 1, ", "") % "{polynomial: [1]}",
            1,
            "demand",
            "agents",
        ),
    ],
)
def test_bad_input_names_the_line_the_cause_and_the_fix(load, old, new, line, cause, fix):
    with pytest.raises(simulator.InputError) as caught:
        load(CLEAN.replace(old, new))
    error = caught.value
    assert (Path(error.file).name, error.line) == ("typed.yaml", line)
    assert cause in error.cause
    assert fix in error.fix


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a scenario"),
        ("a,b\n1,2\n", "not a scenario"),
        (b"name: caf\xe9", "not readable as text"),
        ("x: " + "[" * 100_000, "levels deep"),
        ("x: &x [*x]", "levels deep"),
        ("x: &x {<<: *x}", "levels deep"),
        ("#" * 1_000_001, "larger than"),
        (
            "a0: &a0 [1]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(15)),
            "values",
        ),
        (
            "a0: &a0 {}\n"
            + "".join(f"a{i + 1}: &a{i + 1} {{<<: [{f'*a{i}, ' * 9}]}}\n" for i in range(15)),
            "values",
        ),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_what_is_no_scenario_or_past_the_limits_is_refused(load, text, cause):
    with pytest.raises(simulator.InputError, match=cause):
        load(text)


def test_names_stay_as_typed(load):
    resources = "{no: {polynomial: [1]}, 010: {polynomial: [2]}, Route 1.5: {polynomial: [3]}}"
    text = CLEAN.replace(
        "{kind: two_route, b: 0.25}", f"{{kind: congestion, demand: 1, resources: {resources}}}"
    )
    scenario = load(text, **{"game.resources.route 1.5.toll": "1/2"})
    assert list(
        simulator.run(scenario)
        .resources.query("step == 0")[["resource", "toll"]]
        .itertuples(index=False)
    ) == [("no", 0), ("010", 0), ("Route 1.5", 0.5)]
    assert load(scenario.to_yaml()).to_dict() == scenario.to_dict()


def test_an_overrides_spelling_replaces_the_inherited_one(load):
    learning = load(
        CLEAN,
        **dict(map(parse_override, ["population.learning.a=3", "Population.Learning={η: 0.5}"])),
    ).to_dict()["population"]["learning"]
    assert (learning["a"], learning["eta"]) == (3, 0.5)
    assert learning.keys().isdisjoint({"lambda", "sigma"})


def test_a_group_inherits_what_it_does_not_set(load):
    groups = "  groups: {x: {learning: {epsilon: 0.5, eta: 0.2, rho: 0.1}}, y: {}}\nrun:"
    agents = simulator.run(load(CLEAN.replace("run:", groups))).agents
    assert agents.loc[0, ["epsilon", "eta", "kappa"]].tolist() == pytest.approx([0.5, 0.2, 0.5])
    assert agents.loc[999, ["lambda", "eta", "kappa"]].tolist() == pytest.approx([10, 0.9, 1])


def test_an_override_that_no_group_would_feel_is_refused(load):
    with pytest.raises(simulator.InputError, match="every group sets its own"):
        load(
            CLEAN.replace("run:", "  groups: [{name: x, learning: {a: 1}}]\nrun:"),
            **{"population.learning.lambda": 3},
        )


@pytest.mark.parametrize(
    ("total", "shares", "sizes"),
    [
        (10, [0.35, 0.65], [4, 6]),
        (10, [0.65, 0.35], [7, 3]),
        (10, [1 / 3] * 3, [4, 3, 3]),
        (7, [0.1, 0.45, 0.45], [1, 3, 3]),
    ],
)
def test_group_sizes_go_by_largest_remainder_with_ties_to_the_first(total, shares, sizes):
    assert largest_remainder(total, shares) == sizes


@pytest.mark.parametrize("seed", range(12))
def test_the_resolved_scenario_is_valid_input_for_the_same_run(load, seed):
    scenario = simulator.load_scenario(random_scenario(seed))
    again = load(scenario.to_yaml())
    assert again.fingerprint() == scenario.fingerprint()
    assert_same_run(simulator.run(scenario), simulator.run(again))


def test_a_missing_seed_is_drawn_and_recorded(load):
    first, second = (simulator.run(load(CLEAN.replace("  seed: 1\n", ""))) for _ in range(2))
    assert first.metadata["seed"] != second.metadata["seed"]
    assert_same_run(
        first, simulator.run(load(CLEAN), overrides={"run.seed": first.metadata["seed"]})
    )


def test_the_largest_seed_keeps_every_digit(load):
    assert load(CLEAN.replace("seed: 1", f"seed: {2**64 - 1}")).seed == 2**64 - 1


@pytest.fixture(scope="module")
def schema():
    jsonschema.Draft202012Validator.check_schema(json_schema())
    return jsonschema.Draft202012Validator(json_schema())


@pytest.mark.parametrize("name", examples())
def test_the_schema_accepts_each_example_terse_and_resolved(name, schema):
    for tree in (
        yaml.safe_load(examples()[name].read_bytes()),
        simulator.load_scenario(name).to_dict(),
    ):
        schema.validate(json.loads(json.dumps(tree)))


@pytest.mark.parametrize(
    ("old", "new"),
    [("sigma", "sigam"), ("0.1", "7"), ("two_route", "other"), ("  steps: 10\n", "")],
)
def test_the_schema_flags_mistakes(old, new, schema):
    schema.validate(yaml.safe_load(CLEAN.replace("sigma", "σ")))
    with pytest.raises(jsonschema.ValidationError):
        schema.validate(yaml.safe_load(CLEAN.replace(old, new)))


def test_the_schema_in_the_docs_is_current():
    assert json.loads((CHECKOUT / "docs/scenario.schema.json").read_bytes()) == json_schema()
