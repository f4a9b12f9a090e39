"""Grids, diagrams, the two commands and the paper's figures."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import sewa_oracle as oracle
import typer
from matplotlib.figure import Figure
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
def saved(monkeypatch):
    """The figures that get saved, to look at what they draw."""
    figures, savefig = [], Figure.savefig

    def remember(figure, file, **options):
        figures.append(figure)
        savefig(figure, file, **options | {"dpi": 30})

    monkeypatch.setattr(Figure, "savefig", remember)
    return figures


def curve(ax, label):
    (line,) = (line for line in ax.lines if line.get_label() == label)
    return line.get_xydata().T


@pytest.fixture
def ewasim(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(theory.theory)
    app.command()(theory.diagram)
    return lambda line: CliRunner().invoke(app, line, catch_exceptions=False).stdout


@pytest.mark.parametrize(
    "cells", [CELLS[-30:], pytest.param(CELLS[:-30], marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_a_scan_agrees_with_each_map_alone(cells):
    found = scan(*cells.T, start=0.2)
    for index, cell in enumerate(cells):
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


@pytest.mark.parametrize("count", [6, pytest.param(40, marks=pytest.mark.slow)])
def test_regimes_keep_the_two_kinds_of_chaos_apart(count):
    cells = [*CELLS[:count], (40, 0.28, 0.5), (54, 0.18, 0.25), (20.9, 0.4, 0), (12, 0.3, 1)]
    for cell, index in zip(cells, regime_grid(*np.transpose(cells)), strict=True):
        sewa = SEWAMap(*cell)
        regime = min(each.regime for each in sewa.attractors)  # chaos sorts before cycle
        if regime == "cycle" and sewa.entropy > 0:
            regime = "cycle_with_topological_chaos"
        assert REGIMES[index] == regime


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
    x, y = curve(diagrams.plot_cobweb(sewa, 0.2, 10, ax=ax), "orbit")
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
def test_diagrams_need_few_options(ewasim, saved, line, ranging):
    result = json.loads(ewasim(f"diagram {line} --json"))
    assert [name for name, value in result.items() if isinstance(value, list)] == ranging
    file, ax = Path(result["file"]), saved[0].axes[0]
    assert file.suffix[1:].upper().encode() in file.read_bytes()[:5]
    assert [list(ends) for ends in (ax.get_xlim(), ax.get_ylim())][: len(ranging)] == [
        result[name] for name in sorted(ranging, key=["a", "sigma", "b"].index)
    ]
    for name in {"a", "b", "sigma"}.difference(ranging):
        assert f"{name}$ = {result[name]:g}" in ax.get_title("left")
    if len(ranging) == 2:
        assert ax.images[0].get_array().shape == (10, 10)
        assert np.ptp(ax.images[0].get_array()) > 0
    elif result["kind"] == "bifurcation":
        assert len(set(ax.collections[0].get_offsets()[:, 0])) == 20
    elif result["kind"] == "lyapunov":
        a, exponents = ax.lines[-1].get_data()
        assert exponents == pytest.approx(scan(a, 0.4, 0).lyapunov)
    else:
        assert curve(ax, "orbit")[0, ::2] == pytest.approx(SEWAMap(17, 0.35, 0.25).orbit(0.2, 60))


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
        ("diagram period --resolution 5000 --transient 1e7", "over the maximum"),
        ("diagram period --start middle", "not a start"),
        ("diagram bifurcation --a 4:9 --b 0:1", "range for one"),
        ("diagram cobweb --a 4:9", "takes no range"),
        ("diagram regime --start 0.2", "no use"),
    ],
)
def test_bad_options_name_their_cause(ewasim, line, message):
    with pytest.raises(InputError, match=message):
        ewasim(line)


@pytest.fixture
def paper_figure(saved, tmp_path, monkeypatch):
    """Run the script of one of the paper's figures, and return the axes that it saved."""

    def draw(number):
        (script,) = ANALYSIS.glob(f"paper_figure_{number}_*.py")
        monkeypatch.syspath_prepend(ANALYSIS)
        monkeypatch.setattr(sys, "argv", [script.name, "--quick", "--out", str(tmp_path)])
        runpy.run_path(str(script), run_name="__main__")
        assert (tmp_path / f"{script.stem}.png").read_bytes().startswith(b"\x89PNG")
        return saved[0].axes

    return draw


@pytest.mark.slow
def test_figure_1_shows_memory_loss_removing_chaos(paper_figure):
    points = [ax.collections[0].get_offsets() for ax in paper_figure(1)]
    shares_at_each_a = [np.unique(each[:, 0], return_counts=True)[1] for each in points]
    assert [counts[0] for counts in shares_at_each_a] == [1, 1, 1]
    full_memory, some_loss, half_lost = (counts.max() for counts in shares_at_each_a)
    assert min(full_memory, some_loss) > 50 and half_lost == 2


@pytest.mark.slow
def test_figure_2_shows_orbits_around_the_potentials_minimum(paper_figure):
    axes = paper_figure(2)
    assert [ax.get_title("left") for ax in axes[1::2]] == ["chaos", "period 4", "period 2"]
    for ax in axes[::2]:
        x, potential = curve(ax, "potential")
        assert x[potential.argmin()] == pytest.approx(curve(ax, "fixed point")[0, 0], abs=0.002)


def test_figure_3_marks_where_the_graph_turns(paper_figure):
    (ax,) = paper_figure(3)
    x, image = curve(ax, "$f$")
    assert image[[0, -1]].tolist() == [0, 1]
    marked = [curve(ax, rf"critical point $\kappa_{side}$")[0, 0] for side in "lr"]
    turns = [x[image[x < 0.5].argmax()], x[np.where(x > 0.5, image, 1).argmin()]]
    assert marked == pytest.approx(turns, abs=0.002)


@pytest.mark.slow
def test_figure_4_is_symmetric_about_a_2_cycle_and_has_less_chaos_with_less_memory(paper_figure):
    longer, shorter = (ax.images[0].get_array() + 1 for ax in paper_figure(4))
    for periods in (longer, shorter):
        assert (periods[:, 0] == 1).all() and (periods[39:41, -1] == 2).all()
        assert np.array_equal(periods == 1, periods[::-1] == 1)
    chaos = 10
    assert np.sum(longer == chaos) > np.sum(shorter == chaos) > 0


@pytest.mark.slow
def test_figure_5_computes_a_plain_cycle_well_inside_the_band(paper_figure):
    regimes = np.take(REGIMES, paper_figure(5)[1].images[0].get_array())
    sigma, b = np.meshgrid(*[(np.arange(40) + 0.5) / 40] * 2)
    beyond_the_band = np.maximum(b, 1 - b) - 1 / (2 - sigma)
    assert set(regimes[beyond_the_band < -0.03]) == {"cycle"}
    outside = regimes[(beyond_the_band > 0.03) & (abs(b - 0.5) < 0.4)]
    assert np.mean(np.char.endswith(outside, "chaos")) > 0.9


def test_figure_6_shows_that_only_the_perturbed_costs_agree(paper_figure):
    ax = paper_figure(6)[1]

    def gap(kind):
        return np.abs(curve(ax, f"{kind}, route 1") - curve(ax, f"{kind}, route 2")).max()

    assert gap("perturbed cost") < 0.01 and gap("cost") > 0.5


def test_figure_7_shows_that_the_cycle_and_the_fixed_point_differ_in_cost(paper_figure):
    ax = paper_figure(7)[1]
    (a, at_rest), (_, cycling) = curve(ax, "fixed point $p$"), curve(ax, "2-cycle $Q$")
    has_cycle = a > SEWAMap(1, 0.28, 0.5).stability_threshold
    assert np.array_equal(np.isfinite(cycling), has_cycle)
    assert (np.abs(cycling - at_rest)[has_cycle] > 0.01).all()


@pytest.mark.slow
def test_figure_8_shows_an_average_that_swings_between_two_levels(paper_figure):
    ax = paper_figure(8)[1]
    steps, mean = curve(ax, "constructed orbit")
    at_rest, cycling = (curve(ax, label)[1, 0] for label in ("fixed point $p$", "2-cycle $Q$"))
    after_each_stay = np.interp([8, 168, 3368], steps, (mean - at_rest) / (cycling - at_rest))
    assert after_each_stay == pytest.approx([0, 1, 0], abs=0.2)


@pytest.mark.slow
def test_figure_9_shades_where_its_curves_are_in_the_order_28(paper_figure):
    ax = paper_figure(9)[0]
    order = [r"f(\kappa_r)", "q_1", r"\kappa_l", r"f^2(\kappa_r)", "p", "q_2", r"\kappa_r"]
    a, shares = curve(ax, "$p$")[0], [curve(ax, f"${name}$")[1] for name in order]
    ordered = a[(np.diff(shares, axis=0) > 0).all(axis=0)]
    (shaded,) = ax.patches
    ends = shaded.get_patch_transform().transform(shaded.get_path().vertices)[:, 0]
    assert [ends.min(), ends.max()] == [ordered[0], ordered[-1]] == [27, 44]
