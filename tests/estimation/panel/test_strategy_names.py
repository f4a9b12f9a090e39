"""A strategy's name never changes an estimate, whichever file the panel passes through."""

import functools
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import simulator
from simulator import InputError, build_panel, estimate
from simulator.runs.export import codebook_path

SCALE = int(os.environ.get("FUZZ_SCALE", "1"))
FIX = {"kappa": 0, "eta": 0.8}
PLAIN = ("w", "x", "y", "z")
LOOKALIKES = [
    ("+1", "-1", "1", "−1"),
    ("1", "01", "1.0", "10"),
    ("route2", "2", "route1", "1.5"),
    ("a", "A", "a_2", "A_2"),
    ("a-", " a", "a", "a "),
    ("a b", "a_b", "a-b", "ab"),
    ("Straße", "Strasse", "STRASSE", "Stra_e"),
    ("север", "юг", "北", "é"),
    tuple("x" * 199 + end for end in "2143"),
    ("NA", "nan", "True", "None"),
    ("=1+1", "'=1+1", "@a", "a;=b"),
    ("payoff", "choice", "payoff_a", "x.1.player.choice"),
    ("-", "_", ".", "# 1"),
    ('say, "a"', "a, b", "a,b", "two\r\nlines"),
]
NAME = st.one_of(
    st.sampled_from([name for names in LOOKALIKES for name in names]),
    st.text("aA12 _-+=.,;'\"#\t\néß", min_size=1, max_size=4),
    st.text(st.characters(categories=["L", "M", "N", "P", "S"]), min_size=1, max_size=30),
).filter(str.strip)


def scenario(names):
    """Each strategy uses its own resource. The last has a closure, so that payoffs are blank."""
    game = {
        "kind": "congestion",
        "demand": 1,
        "endowment": 4,
        "resources": {f"r{i}": {"polynomial": [1 + i / 5, 2]} for i in range(4)},
        "strategies": {name: [f"r{i}"] for i, name in enumerate(names)},
    }
    learning = {"lambda": 2, "eta": 0.8, "delta": 0.5, "kappa": 0}
    return {
        "game": game,
        "population": {"agents": 8, "learning": learning},
        "events": [{"step": 12, "set": {"game.resources.r3.closed": True}}],
        "run": {"steps": 15, "seed": 1},
        "record": {"agents": "all", "trace": False},
    }


def result(source, **options):
    fit = estimate(source, FIX, starts=1, **options)
    return [fit.log_likelihood, *fit.estimates]


@functools.cache
def plain_panel():
    return simulator.run(scenario(PLAIN)).panel


@functools.cache
def expected():
    return pytest.approx(result(plain_panel()), abs=1e-9)


def with_examples(test):
    return functools.reduce(lambda test, names: example(list(names))(test), LOOKALIKES, test)


def check_every_format(names):
    with tempfile.TemporaryDirectory() as folder:
        run = simulator.run(scenario(names), Path(folder, "run"))
        assert result(simulator.run(scenario(names)).panel) == expected()
        assert result(simulator.open_run(run.path).panel) == expected()
        for ending in ("csv", "parquet", "feather", "dta"):
            path = simulator.export(run, "panel", Path(folder, f"p.{ending}"))
            assert result(path) == expected(), ending
            codebook_path(path).unlink()
            assert result(path) == expected(), ending
            path = simulator.export(run, "panel", path, columns=["choice", "agent", "step"])
            assert result(build_panel(path, scenario(names))) == expected(), ending


@pytest.mark.slow
@settings(max_examples=15 * SCALE, derandomize=SCALE == 1, deadline=None, database=None)
@with_examples
@given(st.lists(NAME, min_size=4, max_size=4, unique=True))
def test_a_name_never_changes_an_estimate(names):
    check_every_format(names)


def test_awkward_names_survive_every_format():
    check_every_format(["+1", "1", "=Straße", 'say, "a"'])


def relabelled(names, choices=None):
    """The plain panel as someone would type it, with these names in the header and the cells."""
    panel = plain_panel().filter(regex="^(agent|step|choice|payoff_)")
    panel = panel.assign(
        choice=panel["choice"].map(dict(zip(PLAIN, choices or names, strict=True)))
    )
    return panel.set_axis([*panel.columns[:3], *(f"payoff_{name}" for name in names)], axis=1)


@pytest.mark.parametrize("names", LOOKALIKES, ids=range(len(LOOKALIKES)))
def test_names_survive_a_csv_from_another_program(names, tmp_path):
    relabelled(names).to_csv(tmp_path / "p.csv", index=False, quoting=2)
    assert result(tmp_path / "p.csv", blanks="closed") == expected()


@pytest.mark.parametrize(
    ("names", "choices"),
    [
        (("+1", "-1", "0", "10"), (1, -1, 0, 10)),
        (("1", "10", "1_5", "15"), ("1.0", "10.0", "1.5", "15")),
        (("route1", "route2", "route3", "route10"), ("1", "2,0", "Route 3", "010")),
        (("Cote_d_Or", "main", "a_b", "=x"), ("Côte d'Or", " MAIN ", "A-B", "'=x")),
    ],
)
def test_a_choice_may_be_spelt_otherwise(names, choices):
    assert result(relabelled(names, choices), blanks="closed") == expected()


@pytest.mark.parametrize(
    ("names", "choices"),
    [
        (("1", "2", "3", "4"), ("-1", "2", "3", "4")),
        (("15", "2", "3", "4"), ("1.5", "2", "3", "4")),
        (("1", "01", "3", "4"), (1.0, 2.0, 3.0, 4.0)),
        (("a", "A_2", "b", "c"), ("a", "A", "b", "c")),
        (("ab", "AB", "b", "c"), ("Ab", "AB", "b", "c")),
    ],
)
def test_a_choice_is_not_taken_for_a_lookalike(names, choices):
    panel = relabelled(names, choices)
    with pytest.raises(InputError, match="has no payoff column"):
        result(panel.astype({"choice": type(choices[0])}), blanks="closed")
    paired = dict(zip(choices, names, strict=True))
    assert result(panel, blanks="closed", choices=paired) == expected()


def test_an_apostrophe_that_may_belong_to_the_name_is_ambiguous(tmp_path):
    panel = relabelled(("'=a", "b", "c", "d")).assign(**{"payoff_=a": 0})
    panel.to_csv(tmp_path / "p.csv", index=False)
    options = {"blanks": "closed", "strategies": ["'=a", "b", "c", "d", "=a"]}
    with pytest.raises(InputError, match="as an export writes it"):
        result(tmp_path / "p.csv", **options)
    found = result(tmp_path / "p.csv", choices={"'=a": "'=a"}, **options)
    assert found == pytest.approx(result(panel, **options))


def test_a_stata_file_that_lost_its_characteristics_is_not_misread(tmp_path):
    run = simulator.run(scenario(("a", "A", "Straße", "b")))
    path = simulator.export(run, "panel", tmp_path / "p.dta")
    assert estimate(path, FIX).histories.strategies == ("a", "A", "Straße", "b")
    pd.read_stata(path).to_stata(path, version=118)
    with pytest.raises(InputError, match="--choices A=A_2 --choices 'Straße=Stra_e'"):
        result(path)
    assert result(path, choices={"A": "A_2", "Straße": "Stra_e"}) == expected()


def test_twin_resources_and_groups_keep_their_own_shocks_and_strategies():
    shock = {"polynomial": [1, 1], "shock": {"add": 5, "probability": 0.5}}
    groups = [{"name": "g", "agents": 1, "strategies": ["a"]}, {"name": "G", "agents": 1}]
    game = scenario(PLAIN) | {
        "game": {"kind": "congestion", "demand": "agents", "resources": {"a": shock, "A": shock}},
        "population": {"agents": 2, "learning": {"lambda": 1}, "groups": groups},
        "events": [],
    }
    log = pd.DataFrame({"agent": [1, 2], "step": 1, "group": ["g", "G"], "choice": ["a", "A"]})
    built = build_panel(log.assign(shock_a=1, shock_A=0), game)
    np.testing.assert_array_equal(built[["payoff_a", "payoff_A"]], [[-7, np.nan], [-8, -2]])


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_may_repeat_a_value_label(version, tmp_path):
    """Two subjects of one name stay two, and two codes of one strategy are that strategy."""
    panel = relabelled(PLAIN, (1, 2, 3, 4)).astype({"choice": int})
    panel["choice"] = panel["choice"].mask((panel["choice"] == 1) & (panel["step"] > 7), 5)
    panel["mood"] = panel["agent"] % 3
    labels = {
        "agent": {0: "Smith", 1: "Smith", 2: "3"},
        "choice": dict(enumerate([*PLAIN, PLAIN[0]], 1)),
        "mood": {0: "no answer", 1: "no answer", 2: "fine"},
    }
    panel.to_stata(path := tmp_path / "p.dta", value_labels=labels, version=version)
    assert result(path, blanks="closed") == expected()
    some = pytest.approx(result(plain_panel()[panel["mood"] < 2]))
    for wanted in ("no answer", [0, 1]):
        assert result(path, blanks="closed", where={"mood": wanted}) == some
