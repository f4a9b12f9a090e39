"""The commands that run, compare, list and check, and the scripts that do the same."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from saved_figures import is_drawn, record_saved_figures

import simulator
from simulator.runs import launch
from simulator.scenario.shipped import examples
from simulator.storage.locking import locked

SMALL = ("--set", "population.agents=1e2", "--set", "run={steps: 200, replicates: 3}")
MANY_PATHS = (
    "--set",
    "population.learning={lambda: 0.1, delta: 0.5, kappa: 1}",
    "--set",
    "game.endowment=1",
)


@pytest.fixture
def saved(monkeypatch):
    return record_saved_figures(monkeypatch)


def test_run_stores_prints_and_draws(ewasim, saved):
    printed = ewasim("run", "stable", *SMALL)
    assert printed.code == 0
    assert "The sEWA limit has a fixed point" in printed.out
    assert "0.41680" in printed.out
    assert Path("runs/stable/comparison.png").read_bytes().startswith(b"\x89PNG")
    first = simulator.open_run("runs/stable").trace.query("replicate == 0 and strategy == 'route1'")
    assert is_drawn(first["share"][:20], saved[0].axes[0])
    assert ewasim("compare", "runs/stable", "--no-figure").out == printed.out


def test_json_is_strict_and_equals_the_table(ewasim):
    found = ewasim("run", "stable", *SMALL, "--out", "here", "--json", "--no-figure").json
    row = simulator.compare("here").table.iloc[0]
    assert found["table"][0]["wasserstein"] == row["wasserstein"]
    assert found["table"][0]["lock_in_step"] is None
    assert (
        ewasim("compare", "here", "--limit", "Adiabatic", "--json").json["table"][0]["limit"]
        == "adiabatic"
    )


def test_the_default_folder_makes_way_for_another_scenario(ewasim):
    folders = [
        ewasim("run", "stable", *SMALL, "--set", f"game.b={b}", "--json", "--no-figure").json[
            "folder"
        ]
        for b in (0.3, 0.2, 0.3)
    ]
    assert [Path(folder).name for folder in folders] == ["stable", "stable-2", "stable"]


def folder_of(ewasim, *settings):
    return ewasim("run", "stable", *SMALL, *settings, "--json", "--no-figure").json["folder"]


def test_the_default_folder_makes_way_for_a_run_that_has_just_locked_it(ewasim):
    with locked(Path("runs/stable")), locked(Path("runs/stable-2")):
        assert folder_of(ewasim) == "runs/stable-3"


def test_the_default_folder_makes_way_for_a_run_that_slips_in_first(ewasim, monkeypatch):
    def another_run_starts(plan, folder):
        monkeypatch.setattr(launch, "check_disk", lambda *_: None)
        simulator.run(plan.scenario, folder, overrides={"run.seed": 99})

    monkeypatch.setattr(launch, "check_disk", another_run_starts)
    assert folder_of(ewasim) == "runs/stable-2"
    assert simulator.open_run("runs/stable").scenario.seed == 99


def test_the_very_same_run_is_not_started_twice(ewasim):
    with locked(Path(folder_of(ewasim))):
        printed = ewasim("run", "stable", *SMALL)
    assert (printed.code, list(Path("runs").iterdir())) == (2, [Path("runs/stable")])
    assert "another process" in printed.err


def test_a_name_stays_text_in_paths_and_figures(ewasim):
    printed = ewasim("run", "stable", *SMALL, "--set", r"name='../../$\x$ <b>'", "--json")
    assert Path(printed.json["folder"]).parent == Path("runs")


@pytest.mark.parametrize(
    "extra",
    [
        ("--set", "record.every=2"),
        ("--set", "record.trace=false"),
        ("--set", "run.steps=1", "--set", "run.replicates=1"),
        ("--set", "sweep.game.b=[0.2, 0.3]"),
        (
            "--set",
            "sweep={cases: {x: {}, y: {game.b: 0.3}}, population.foregone: [observed]}",
        ),
        ("--set", "events=[{step: 50, set: {game.resources.route1.closed: true}}]"),
    ],
)
def test_every_kind_of_run_gets_a_table_and_a_figure(ewasim, extra, saved):
    printed = ewasim("run", "stable", *SMALL, *extra)
    assert printed.code == 0, printed.err
    assert "nan" not in printed.out
    comparison = simulator.compare("runs/stable")
    run = comparison.run
    if run.scenario.setup().keeps_whole_trace and not run.scenario.sweep.axes:
        shares = run.trace.query("replicate == 0 and strategy == 'route1'")["share"][:20]
    else:
        shares = comparison.table.query("strategy == 'route1'")["mean_share"]
    (figure,) = saved
    assert is_drawn(shares, figure.axes[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "stabel"), "did you mean 'stable'"),
        (("run", "stable", "--set", "population.agents"), "KEY=VALUE"),
        (("run", "stable", "--set", "game.b=2"), "--set: game.b: 2 is out of range"),
        (("run", "stable", "--set", "population.agents=1e12"), "of memory"),
        (("run", "stable", "--threads", "0"), "threads"),
        (("run", "stable", "--limit", "exact"), "mean_field"),
        (("run", "grid", *MANY_PATHS, "--limit", "kinetic"), "out of reach"),
        (("check", "stable", "--set", "population.groups.x.share=1"), "no group 'x'"),
        (("compare", "nowhere"), "not a run folder"),
        (("examples", "stabel"), "'stable'"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(ewasim, arguments, message):
    printed = ewasim(*arguments)
    assert (printed.code, printed.out, list(Path().iterdir())) == (2, "", [])
    assert message in printed.err


def test_examples_are_listed_printed_and_copied_without_overwriting(ewasim):
    assert [each["name"] for each in ewasim("examples", "--json").json] == list(examples())
    assert ewasim("examples", "stable").out == examples()["stable"].read_text(encoding="utf-8")
    assert ewasim("examples", "--copy", "mine").code == 0
    Path("mine/chaos.yaml").write_text("edited")
    assert ewasim("examples", "--copy", "mine").code == 2
    assert Path("mine/chaos.yaml").read_text() == "edited"


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.slow) if name.startswith("study-") else name
        for name in examples()
    ],
)
def test_each_example_passes_the_check_once_copied(ewasim, name):
    ewasim("examples", name, "--copy", "mine")
    found = ewasim("check", f"mine/{name}.yaml", "--json").json
    assert found["name"] == name
    assert min(found["seconds"], found["memory_bytes"], found["disk_bytes"]) > 0


@pytest.mark.parametrize(
    ("name", "limit", "observed"),
    [
        ("stable", "fixed_point", "fixed_point"),
        ("two-cycle", "cycle", "cycle"),
        ("chaos", "chaos", "chaos"),
        pytest.param("memory-and-chaos", "cycle", "cycle", marks=pytest.mark.slow),
        ("lock-in", "chaos", "locked_in"),
        ("mixed-groups", "fixed_point", "fixed_point"),
    ],
)
def test_the_examples_show_what_they_say(ewasim, name, limit, observed):
    row = ewasim("run", name, "--set", "run.replicates=2", "--json", "--no-figure").json["table"][0]
    assert (row["limit_regime"], row["observed_regime"], row["observed_agreement"]) == (
        limit,
        observed,
        1,
    )


def test_help_loads_no_heavy_library():
    code = "import sys, simulator.cli; print({'numpy', 'pydantic'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
        == "set()\n"
    )


@pytest.mark.slow
def test_the_script_that_compares_with_the_limit(study, saved):
    printed, _ = study("compare_with_limit")
    assert "period 4" in printed
    (figure,) = saved
    limit = simulator.limit_trace("memory-and-chaos").query("strategy == 'route1'")
    assert is_drawn(limit["share"][:20], figure.axes[0])


def test_the_script_shows_imitators_settling_where_sewa_agents_cycle(study, saved):
    printed, _ = study("imitation")
    assert "imitation.png" in printed
    (figure,) = saved
    sewa, imitators = (line.get_ydata()[-10:] for line in figure.axes[0].lines)
    assert np.ptp(sewa) > 0.3
    np.testing.assert_allclose(imitators, 0.35, atol=0.05)


def test_the_posters_script_shows_a_potential_that_never_rises_under_the_linear_rule(study, saved):
    printed, _ = study("poster_comparison")
    assert "poster-comparison.png" in printed
    (figure,) = saved
    for ax in figure.axes[2:]:
        (linear,) = (line for line in ax.lines if line.get_label() == "linear")
        assert np.diff(linear.get_ydata()).max() < 1e-12
