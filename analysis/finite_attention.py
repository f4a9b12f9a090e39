"""With δ < 1 the limits disagree. Which does a population approach, and as what grows?"""

from typing import Any

import numpy as np
import pandas as pd
from _finite import route_1
from _study import report, save, set_titles, study_parser
from matplotlib.axes import Axes

import simulator
from simulator.views.style import GUIDE, LIMIT, PALETTE, finish, house_style, new_figure

A, B, ETA, ENDOWMENT = 4, 0.3, 0.75, 1
QUICK = {"run.steps": 150, "run.replicates": 2, "population.agents": 300}
SIZES = {"agents": [100, 1000, 10_000, 100_000], "batch": [1, 4, 16, 64, 256, 1024, 4096]}
QUICK_SIZES = {"agents": [1000, 10_000], "batch": [1, 1024]}


def measure(changes: dict[str, Any]) -> pd.DataFrame:
    """Each cell's gap to the mean field, and how fast two agents there would drift apart.

    A step multiplies a difference in log-odds by η + λ(1 - δ)·x(1 - x)·(π₁ + π₂), at any N and B.
    """
    run = simulator.run("study-attention", overrides=changes)
    cells = route_1(simulator.compare(run, "mean_field").table)
    x = cells["limit_mean_share"]
    payoffs = 2 * ENDOWMENT - (1 - B) * x - B * (1 - x)
    shown = ["mean_share", "mean_share_se", "limit_mean_share", "specialisation"]
    return cells[[*run.cells.columns[1:], *shown]].assign(
        gap=cells["mean_share"] - x, growth=ETA + A * (1 - cells["delta"]) * x * (1 - x) * payoffs
    )


def draw_shares(cells: pd.DataFrame, ax: Axes) -> None:
    limit = cells.groupby("delta")[["limit_mean_share", "growth"]].first()
    deltas = np.linspace(0, 1, 1001)
    unstable = np.interp(deltas, limit.index, limit["growth"]) > 1
    ax.fill_between(
        deltas, 0, 0.36, unstable, color=GUIDE, alpha=0.2, lw=0, label="agents drift apart"
    )
    sewa = simulator.SEWAMap(a=A, b=B, sigma=1 - ETA).fixed_point
    ax.plot([0, 1], [sewa, sewa], color=LIMIT, lw=0.9, ls="--", label="sEWA")
    ax.plot(limit["limit_mean_share"], color=LIMIT, lw=0.9, label="mean field")
    for (batch, rows), colour in zip(cells.groupby("batch"), PALETTE, strict=False):
        look = {"fmt": "o", "ms": 2.5, "lw": 0.8, "color": colour, "label": f"B = {batch}"}
        ax.errorbar(rows["delta"], rows["mean_share"], 2 * rows["mean_share_se"], **look)
    finish(ax, "", "Weight on foregone payoffs, δ", "Mean share on route1")


def draw_gaps(cells: pd.DataFrame, size: str, ax: Axes) -> None:
    ax.axhline(0, color=GUIDE, lw=0.8)
    for (delta, rows), colour in zip(cells.groupby("delta"), PALETTE[3:], strict=False):
        look = {"fmt": "o-", "ms": 3, "lw": 0.8, "color": colour, "label": f"δ = {delta}"}
        ax.errorbar(rows[size], rows["gap"], 2 * rows["mean_share_se"], **look)
    ax.set(xscale="log", ylim=(-0.015, 0.28))
    finish(ax, "", "Agents, N" if size == "agents" else "Batch size, B", "Gap to the mean field")


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    changes = QUICK if options.quick else {}
    figure, axes = new_figure(1, 3, panel=(3.3, 3.4), width_ratios=[1.5, 1, 1])
    cells = measure(changes | ({"sweep.population.batch": [1, 16]} if options.quick else {}))
    report(cells, "finite-attention", options)
    draw_shares(cells, axes[0])
    for ax, (size, values) in zip(
        axes[1:], (QUICK_SIZES if options.quick else SIZES).items(), strict=True
    ):
        sweep = {"population.learning.delta": [0.5, 0.7], f"population.{size}": values}
        base = {key: value for key, value in changes.items() if key not in sweep}
        cells = measure(base | {"sweep": sweep})
        report(cells, f"finite-attention-{size}", options)
        draw_gaps(cells, size, ax)
    set_titles(axes, "Three answers", "More agents", "Longer batches")
    save(figure, "finite-attention", options)


if __name__ == "__main__":
    main()
