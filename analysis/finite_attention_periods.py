"""Does memory loss still prevent chaos when δ < 1? The paper's Figure 4, in the kinetic limit."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from _finite import route_1
from _study import report, save, study_parser
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

import simulator
from simulator.model.setup import Setup
from simulator.theory.kinetic.grid import GridLimit
from simulator.theory.limit import Limit
from simulator.theory.long_run import long_run, lyapunov_exponent
from simulator.theory.node_limit import NodeLimit
from simulator.theory.sewa import predictable_band, scan
from simulator.views.diagram_axes import ParameterGrid
from simulator.views.diagrams import PERIOD_COLOURS, plot_kinds
from simulator.views.style import GUIDE, house_style, new_figure

A_RANGE, B_RANGE = (4, 54), (0, 0.5)  # b above 1/2 only swaps the routes
ENDOWMENTS, SIGMAS, DELTAS = (0, 0.25, 1), (0.25, 0.5, 0.75), (1, 0.75, 0.5, 0.25, 0)
KEYS = ["endowment", "sigma", "delta", "b", "a"]
START, VAST_A = 0.2, 1000
CHAOS, NEITHER = -1, 0  # in place of a period
LOOKS, LONGEST_PERIOD = (128, 128, 256, 512, 1024), 32  # steps between looks for a period
LEAST_EXPONENT = 0.02


def scenario(cell: Any, agents: int = 10**6, steps: int = 1) -> dict[str, Any]:
    """The scenario of a row that has the columns `KEYS`, `kappa` and `start`."""
    learning = {key: getattr(cell, key) for key in ("a", "sigma", "delta", "kappa")}
    return {
        "game": {"kind": "two_route", "b": cell.b, "endowment": cell.endowment},
        "population": {"agents": agents, "learning": learning, "initial_split": cell.start},
        "run": {"steps": steps, "replicates": 1, "seed": 1},
        "record": {"trace": False},
    }


def setups(cells: pd.DataFrame) -> Iterator[Setup]:
    return (simulator.load_scenario(scenario(cell)).setup() for cell in cells.itertuples())


def kinetic(setup: Setup) -> Limit:
    return GridLimit(setup, fineness=1)


def much_later(setup: Setup) -> Limit:
    """Chaos can be a long transient on the way to a habit."""
    limit = kinetic(setup)
    limit.next_shares(20_000)
    return limit


def periods(cells: pd.DataFrame, new_limit: Callable[[Setup], Limit] = kinetic) -> pd.Series:
    return pd.Series([period_reached(new_limit(each)) for each in setups(cells)], cells.index)


def period_reached(limit: Limit) -> int:
    """The period after a fixed number of steps, as in the paper, or CHAOS or NEITHER.

    `long_run` waits until the shares stop altogether, which takes too long where habits creep.
    """
    limit.nudge(1e-6)
    for steps in LOOKS:
        shares = limit.next_shares(steps)[0]
        windows = np.lib.stride_tricks.sliding_window_view(shares, 2 * LONGEST_PERIOD)
        gaps = np.abs(windows[-2 : -LONGEST_PERIOD - 2 : -1] - windows[-1]).max(axis=1)
        period = int(np.argmax(gaps < 1e-4)) + 1 if gaps.min() < 1e-4 else NEITHER
        if period and gaps[period - 1] < 1e-7:
            break
    if period:
        return period
    exponent, error = lyapunov_exponent(limit, 512)
    return CHAOS if exponent > max(3 * error, LEAST_EXPONENT) else NEITHER


def regimes(found: pd.Series) -> pd.Series:
    return found.map(
        lambda p: {CHAOS: "chaos", NEITHER: "neither", 1: "fixed_point"}.get(p, "cycle")
    )


def band_edge(endowment: Any, sigma: Any, delta: Any) -> Any:
    """The least b at which a crowd that moves as one can change routes at every step.

    With h = (1 - δ)·endowment, a step on route 1 takes 1 - b - h from Q₁ - Q₂, and a step on route
    2 adds b - h. The smaller push must outweigh what memory keeps of the larger.
    """
    return predictable_band(sigma)[0] + sigma * (1 - delta) * endowment / (2 - sigma)


def bands(cells: pd.DataFrame) -> pd.DataFrame:
    """Whether b lies in the paper's band, and in the band of the cell's own δ and endowment."""
    own = band_edge(cells["endowment"], cells["sigma"], cells["delta"])
    papers = predictable_band(cells["sigma"].to_numpy())[0]
    return cells.assign(papers_band=cells["b"] > papers, own_band=cells["b"] > own)


def census(cells: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    found = cells["period"]
    kinds = {"fixed_point": found == 1, "period_2": found == 2, "longer": found > 2}
    kinds |= {"chaos": found == CHAOS, "neither": found == NEITHER}
    return bands(cells).assign(cells=1, **kinds).groupby(by)[["cells", *kinds]].sum().reset_index()


def diagram_cells(
    resolution: int, sigmas: tuple[float, ...], deltas: tuple[float, ...]
) -> pd.DataFrame:
    a, b, _ = ParameterGrid(A_RANGE, B_RANGE, sigmas[0], 2, resolution).parameters
    rows = itertools.product(ENDOWMENTS, sigmas, deltas, b.ravel(), a.ravel())
    return pd.DataFrame(rows, columns=KEYS).assign(kappa=1, start=START)


def vast_intensity_cells(count: int) -> pd.DataFrame:
    """Random games at an intensity like that of the paper's theorems."""
    draws = np.random.default_rng(1).uniform([-0.5, 0.1, 0, 0], [1, 0.9, 1, 0.5], (count, 4))
    return pd.DataFrame(draws, columns=KEYS[:4]).assign(a=VAST_A, kappa=1, start=START)


def papers_periods(cells: pd.DataFrame) -> pd.Series:
    found = scan(*(cells[key].to_numpy() for key in ("a", "b", "sigma")), start=START, threads=1)
    return pd.Series(np.where(found.chaotic, CHAOS, found.period), cells.index)


def patient_periods(cells: pd.DataFrame) -> pd.Series:
    """What `long_run` finds on a grid twice as fine."""
    found = (long_run(GridLimit(each, fineness=2)) for each in setups(cells))
    return pd.Series(
        [CHAOS if each.regime == "chaos" else each.period for each in found], cells.index
    )


def undecided(cells: pd.DataFrame, count: int) -> pd.DataFrame:
    """What `long_run` makes of some cells with δ < 1 that showed neither a period nor chaos."""
    sample = cells.query("delta < 1 and period == @NEITHER").sample(count, random_state=1)
    found = [long_run(kinetic(each)).regime for each in setups(sample)]
    return sample.assign(regime=found).value_counts("regime").reset_index()


def cross_checks(cells: pd.DataFrame, count: int) -> pd.DataFrame:
    """How often something else gives a cell's regime, and its period too."""
    sample = cells.query("delta < 1").sample(count, random_state=1)
    averaging = sample.assign(kappa=0, a=sample["a"] / sample["sigma"])
    against_the_paper = bands(cells).query("papers_band and period == @CHAOS")
    others = {
        "sEWA map, δ = 1": papers_periods(cells.query("delta == 1 and endowment == 0")),
        "finer grid": periods(sample[: count // 4], lambda setup: GridLimit(setup, fineness=2)),
        "finer grid, long_run": patient_periods(sample[: count // 20]),
        "κ = 0 at a/σ": periods(averaging[: count // 4]),
        "start at 0.6": periods(sample[: count // 4].assign(start=0.6)),
        "chaos in the band, later": periods(against_the_paper, much_later),
        "mean field": periods(sample, lambda setup: NodeLimit(setup, "mean_field")),
    }
    rows = []
    for name, other in others.items():
        own = cells["period"][other.index]
        counts = {
            "same_regime": regimes(own) == regimes(other),
            "same_period": own == other,
            "either_undecided": (own != other) & ((own == NEITHER) | (other == NEITHER)),
            "chaos": own == CHAOS,
            "chaos_in_both": (own == CHAOS) & (other == CHAOS),
            "chaos_in_other": other == CHAOS,
        }
        rows.append({"check": name, "cells": len(own), **pd.DataFrame(counts).sum().to_dict()})
    return pd.DataFrame(rows)


def simulated(cells: pd.DataFrame, each: int, agents: int) -> pd.DataFrame:
    """A population in `each` random cells of every regime, and of chaos in the paper's band."""
    cells = bands(cells.query("delta < 1 and period != @NEITHER"))
    kinds = regimes(cells["period"])
    kinds = kinds.mask((kinds == "chaos") & cells["papers_band"], "chaos in the band")
    sample = cells.assign(kind=kinds).groupby("kind").sample(each, random_state=1)
    shown = ["limit_regime", "observed_regime", "observed_period", "variance", "wasserstein"]
    shown += ["mean_field_regime", "mean_field_wasserstein"]
    runs = (simulator.run(scenario(cell, agents, 1000), threads=1) for cell in sample.itertuples())
    found = pd.concat(route_1(run.summary)[shown] for run in runs).set_index(sample.index)
    return sample[["kind", *KEYS, "period"]].join(found)


def draw(cells: pd.DataFrame, resolution: int) -> Figure:
    panels = cells.groupby(["endowment", "sigma", "delta"], sort=False)["period"]
    columns = cells["delta"].nunique()
    figure, axes = new_figure(
        len(panels) // columns, columns, (2.15, 1.2), sharex=True, sharey=True
    )
    for ax, ((endowment, sigma, delta), found) in zip(axes, panels, strict=True):
        kinds = np.select([found == CHAOS, found == NEITHER], [9, 10], np.minimum(found, 9) - 1)
        grid = ParameterGrid(A_RANGE, B_RANGE, sigma, 2, resolution)
        plot_kinds(kinds.reshape(resolution, -1), PERIOD_COLOURS, grid, ax, legend=False)
        if (1 - delta) * endowment:
            ax.axhline(band_edge(endowment, sigma, delta), color="black", lw=0.9)
        ax.set_title(f"δ = {delta:g}" if ax in axes[:columns] else "")
        ax.set(ylabel="$b$", yticks=[0, 0.2, 0.4])
        if ax in axes[columns - 1 :: columns]:
            row = f"endowment {endowment:g}\nσ = {sigma:g}"
            ax.text(1.05, 0.5, row, transform=ax.transAxes, va="center")
        ax.spines[:].set_visible(True)
        ax.label_outer()
    names = ["fixed point", *list(PERIOD_COLOURS)[1:-1], "no period or chaos found"]
    fills = zip(names, PERIOD_COLOURS.values(), strict=True)
    handles = [Patch(fc=fill, ec=GUIDE, lw=0.5, label=name) for name, fill in fills]
    edges = {"--": "edge of the paper's band", "-": "edge of the narrowed band"}
    lines = [Line2D([], [], color="black", lw=0.9, ls=ls, label=name) for ls, name in edges.items()]
    figure.legend(handles=[*handles, *lines], loc="outside upper center", ncols=columns)
    return figure


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    name, quick = "finite-attention-periods", options.quick
    resolution = 8 if quick else 25
    cells = diagram_cells(resolution, *(((0.5,), (1, 0.5, 0.25)) if quick else (SIGMAS, DELTAS)))
    cells["period"] = periods(cells)
    save(draw(cells, resolution), name, options)
    report(census(cells, ["endowment", "papers_band", "delta"]), name, options)
    report(census(cells, ["endowment", "sigma", "delta"]), f"{name}-panels", options)
    report(
        census(cells.query("delta < 1"), ["endowment", "papers_band", "own_band"]),
        f"{name}-bands",
        options,
    )
    vast = vast_intensity_cells(100 if quick else 2000)
    vast["period"] = periods(vast)
    report(census(vast, ["own_band", "papers_band"]), f"{name}-vast", options)
    report(cross_checks(cells, 40 if quick else 2000), f"{name}-checks", options)
    report(undecided(cells, 1 if quick else 20), f"{name}-undecided", options)
    report(simulated(cells, *((1, 20_000) if quick else (10, 100_000))), f"{name}-runs", options)


if __name__ == "__main__":
    main()
