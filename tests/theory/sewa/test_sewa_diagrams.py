"""Grids, diagrams, the two commands and the paper's figures."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import sewa_oracle as oracle
import typer
from places import CHECKOUT
from typer.testing import CliRunner

from simulator.cli import theory
from simulator.errors import InputError
from simulator.theory.sewa import REGIMES, SEWAMap, late_orbits, regime_grid, scan
from simulator.views import diagrams
from simulator.views.style import new_figure

ANALYSIS = CHECKOUT / "analysis"
CELLS = np.array(
    [*oracle.random_parameters(5, 150), (12, 0.3, 1), (1e4, 0.3, 1), (1e4, 0.5, 0), (1e-9, 0.2, 0)]
)


@pytest.fixture
def ax():
    return new_figure()[1][0]


@pytest.fixture
def ewasim(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(theory.theory)
    app.command()(theory.diagram)
    return lambda line: CliRunner().invoke(app, line, catch_exceptions=False).stdout


def test_a_scan_agrees_with_each_map_alone():
    found = scan(*CELLS.T, start=0.2)
    for index, cell in enumerate(CELLS):
        alone = SEWAMap(*cell).attractor_from(0.2)
        assert found.period[index] == (alone.period or 0)
        assert found.chaotic[index] == (alone.regime == "chaos")
        margin = 1e-8 if alone.period else 0.05
        assert found.lyapunov[index] == pytest.approx(alone.lyapunov, abs=margin)


def test_threads_and_neighbours_change_nothing():
    a = np.linspace(15, 40, 20_000)
    one, many = (scan(a, 0.35, 0, transient=50, steps=256, threads=n) for n in (1, 3))
    assert np.array_equal(one.lyapunov, many.lyapunov)
    alone = scan(a[-1], 0.35, 0, transient=50, steps=256)
    assert alone.lyapunov == pytest.approx(one.lyapunov[-1], abs=1e-14)


def test_a_scan_guesses_nothing_from_a_bad_start_or_a_short_transient():
    assert scan(10, 0.5, 0, start=0.5).period == 2
    found = scan([7.999, 8.001, 8 + 1e-12], 0.5, 0, transient=0, steps=16)
    assert found.period.tolist() == [1, 2, 0]
    assert found.unsettled.tolist() == [False, False, True]


def test_late_orbits_are_orbits():
    orbits = late_orbits(*CELLS[:150].T, start=0.2, transient=3, keep=4)
    expected = [oracle.step(np.log(0.25), *CELLS[:150].T, times) for times in range(3, 7)]
    assert orbits == pytest.approx(np.transpose(expected), abs=1e-6)


def test_regimes_keep_the_two_kinds_of_chaos_apart():
    cells = [*CELLS[:40], (40, 0.28, 0.5), (54, 0.18, 0.25), (20.9, 0.4, 0), (12, 0.3, 1)]
    for cell, index in zip(cells, regime_grid(*np.transpose(cells)), strict=True):
        sewa = SEWAMap(*cell)
        regime = min(each.regime for each in sewa.attractors)  # chaos sorts before cycle
        tangled = regime == "cycle" and sewa.entropy > 0
        assert REGIMES[index] == regime + "_with_topological_chaos" * tangled


def test_a_period_diagram_puts_each_cell_at_its_parameters(ax):
    diagrams.plot_periods((0, 50), (0.2, 0.6), 0.5, ax=ax, resolution=5)
    expected = [
        [SEWAMap(a, b, 0.5).attractors[0].period or 10 for a in (5, 15, 25, 35, 45)]
        for b in (0.24, 0.32, 0.4, 0.48, 0.56)
    ]
    (image,) = ax.images
    assert (image.get_array() + 1).tolist() == expected
    assert (image.origin, list(image.get_extent())) == ("lower", [0, 50, 0.2, 0.6])


def test_a_bifurcation_diagram_shows_coexisting_cycles(ax):
    diagrams.plot_bifurcation((30.5, 32.5), 0.35, 0.25, ax=ax, resolution=2)
    a, shares = ax.collections[0].get_offsets().T
    points = np.concatenate([each.points for each in SEWAMap(31, 0.35, 0.25).attractors])
    assert shares[a == 31].tolist() == np.unique(points.round(4)).tolist()


def test_a_cobweb_alternates_between_graph_and_diagonal(ax):
    sewa = SEWAMap(17, 0.35, 0.25)
    lines = diagrams.plot_cobweb(sewa, 0.2, 10, ax=ax).lines
    x, y = next(line for line in lines if line.get_label() == "orbit").get_data()
    assert np.array_equal(x[::2], y[::2])
    assert y[1::2] == pytest.approx(sewa(x[1::2]))


def test_a_map_displays_in_a_notebook():
    assert "period 3 at" in SEWAMap(40, 0.28, 0.5)._repr_html_()


def test_theory_prints_json(ewasim):
    line = "theory --a 4e1 --b 28% --sigma 1/2 --start 0.4 --period 3 --cascade"
    result = json.loads(ewasim(f"{line} --json"))
    assert result["fixed_point"] == pytest.approx(0.2911241334632, abs=1e-12)
    assert (result["topological_chaos"], result["observable_chaos"]) == (True, False)
    assert [each["period"] for each in result["attractors"]] == [3]
    assert result["orbit"]["time_averages"]["share"] == pytest.approx(0.37635342)
    assert sorted(cycle["stable"] for cycle in result["periodic_orbits"]) == [False, True]
    assert result["cascade"]["thresholds"][0] == result["stability_threshold"]
    assert "entropy 0.520" in ewasim(line)


def test_chaos_has_a_null_period(ewasim):
    result = json.loads(ewasim("theory --a 17 --b 0.35 --sigma 0 --json"))
    assert (result["attractors"][0]["period"], result["universal_threshold"]) == (None, None)


@pytest.mark.parametrize(
    ("line", "ranging"),
    [
        ("bifurcation --resolution 20 --steps 10", ["a"]),
        ("bifurcation --a 25 --resolution 20 --start 0.4", ["b"]),
        ("period --resolution 10", ["a", "b"]),
        ("period --b 0.4 --resolution 10 --start right --out p.pdf", ["a", "sigma"]),
        ("Lyapunov --a 100 --resolution 10", ["b", "sigma"]),
        ("lyapunov --a 2..1e2 --b 2/5 --sigma 0 --resolution 10", ["a"]),
        ("regime --resolution 10", ["a", "b"]),
        ("cobweb", []),
    ],
)
def test_diagrams_need_few_options(ewasim, line, ranging):
    result = json.loads(ewasim(f"diagram {line} --json"))
    assert [name for name, value in result.items() if isinstance(value, list)] == ranging
    assert Path(result["file"]).stat().st_size > 5000


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("theory --a x --b 0.3 --sigma 0", "--a: 'x' is not"),
        ("theory --a 3 --b 1 --sigma 0", "b: 1.0 is out of range"),
        ("diagram period --a 5 --b 0.3", "needs more"),
        ("diagram period --a 9:4", "is empty"),
        ("diagram period --b 0:2", "b: 2.0 is out of range"),
        ("diagram period --a 4:54:100", "not a range"),
        ("diagram period --resolution 1e6", "resolution"),
        ("diagram period --resolution 5000 --transient 1e7", "over the limit"),
        ("diagram period --start middle", "not a start"),
        ("diagram bifurcation --a 4:9 --b 0:1", "range for one"),
        ("diagram cobweb --a 4:9", "takes no range"),
        ("diagram regime --start 0.2", "no use"),
    ],
)
def test_bad_options_name_their_cause(ewasim, line, message):
    with pytest.raises(InputError, match=message):
        ewasim(line)


@pytest.mark.parametrize("number", range(1, 10))
def test_the_papers_figures_are_drawn(number, tmp_path, monkeypatch):
    (script,) = ANALYSIS.glob(f"paper_figure_{number}_*.py")
    monkeypatch.syspath_prepend(ANALYSIS)
    monkeypatch.setattr(sys, "argv", [script.name, "--quick", "--out", str(tmp_path)])
    runpy.run_path(str(script), run_name="__main__")
    assert (tmp_path / f"{script.stem}.png").stat().st_size > 20_000
