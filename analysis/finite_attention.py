"""With δ < 1 the limits disagree. Which does a population approach, and as what grows?"""

from typing import Any

import pandas as pd
from _finite import route_1
from _study import report, save, set_titles, study_parser
from matplotlib.axes import Axes

import simulator
from simulator.views.style import LIMIT, PALETTE, finish, house_style, new_figure

A, B, ETA, ENDOWMENT = 4, 0.3, 0.75, 1
QUICK = {"run.steps": 150, "run.replicates": 2, "population.agents": 300}
QUICK_SWEEP = {"population.batch": [1], "population.learning.delta": [0.5, 1]}
SIZES = {"agents": [100, 1000, 10_000, 100_000], "batch": [1, 4, 16, 64, 256, 1024, 4096]}
QUICK_SIZES = {"agents": [100, 10_000], "batch": [1, 1024]}


def measure(changes: dict[str, Any]) -> pd.DataFrame:
    """Each cell's mean share beside the limits', and how fast two agents would drift apart.

    At the mean field's fixed point x, a step multiplies a difference in log-odds by `growth`,
    which is η + λ(1 - δ)·x(1 - x)·(π₁ + π₂).
    """
    run = simulator.run("study-attention", overrides=changes)
    cells = route_1(simulator.compare(run).table)
    # At δ = 1 the three limits are one, which the table gives once.
    others = ("mean_field_mean_share", "sewa_mean_share")
    cells = cells.fillna(dict.fromkeys(others, cells["limit_mean_share"]))
    x = cells["mean_field_mean_share"]
    payoffs = 2 * ENDOWMENT - (1 - B) * x - B * (1 - x)
    shown = ["mean_share", "mean_share_se", "limit_mean_share", "limit_error"]
    shown += [*others, "specialisation"]
    shown += ["wasserstein", "wasserstein_se", "mean_field_wasserstein"]
    return cells[[*run.cells.columns[1:], *shown]].assign(
        gap=cells["mean_share"] - cells["limit_mean_share"],
        mean_field_gap=cells["mean_share"] - x,
        growth=ETA + A * (1 - cells["delta"]) * x * (1 - x) * payoffs,
    )


def draw_against_limit(rows: pd.DataFrame, across: str, label: str, colour: str, ax: Axes) -> None:
    ax.plot(rows[across], rows["limit_mean_share"], color=colour, lw=0.9)
    look = {"fmt": "o", "ms": 2.5, "lw": 0.8, "color": colour, "label": label}
    ax.errorbar(rows[across], rows["mean_share"], 2 * rows["mean_share_se"], **look)


def draw_shares(cells: pd.DataFrame, ax: Axes) -> None:
    limits = cells.groupby("delta").first()
    ax.plot([], [], color=LIMIT, lw=0.9, label="kinetic")
    ax.plot(limits["mean_field_mean_share"], color=LIMIT, lw=0.9, ls="--", label="mean field")
    ax.plot(limits["sewa_mean_share"], color=LIMIT, lw=0.9, ls=":", label="sEWA")
    for (batch, rows), colour in zip(cells.groupby("batch"), PALETTE, strict=False):
        draw_against_limit(rows, "delta", f"B = {batch}", colour, ax)
    finish(ax, "", "Weight on foregone payoffs, δ", "Mean share on route1")


def draw_agents(cells: pd.DataFrame, ax: Axes) -> None:
    for (delta, rows), colour in zip(cells.groupby("delta"), PALETTE[3:], strict=False):
        look = {"fmt": "o-", "ms": 2.5, "lw": 0.9, "color": colour, "label": f"δ = {delta}"}
        ax.errorbar(rows["agents"], rows["wasserstein"], 2 * rows["wasserstein_se"], **look)
        ax.plot(rows["agents"], rows["mean_field_wasserstein"], color=colour, lw=0.9, ls="--")
    ax.set(xscale="log", yscale="log")
    finish(ax, "", "Agents, N", "Wasserstein distance from limit")


def draw_batches(cells: pd.DataFrame, ax: Axes) -> None:
    for (delta, rows), colour in zip(cells.groupby("delta"), PALETTE[3:], strict=False):
        draw_against_limit(rows, "batch", f"δ = {delta}", colour, ax)
        ax.plot(rows["batch"], rows["mean_field_mean_share"], color=colour, lw=0.9, ls="--")
    ax.set(xscale="log")
    finish(ax, "", "Batch size, B", "Mean share on route1")


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    changes = QUICK if options.quick else {}
    figure, axes = new_figure(1, 3, panel=(3.3, 3.4), width_ratios=[1.5, 1, 1])
    cells = measure(changes | ({"sweep": QUICK_SWEEP} if options.quick else {}))
    report(cells, "finite-attention", options)
    draw_shares(cells, axes[0])
    sizes = QUICK_SIZES if options.quick else SIZES
    for ax, size, draw in zip(axes[1:], sizes, (draw_agents, draw_batches), strict=True):
        sweep = {"population.learning.delta": [0.5, 0.7], f"population.{size}": sizes[size]}
        base = {key: value for key, value in changes.items() if key not in sweep}
        cells = measure(base | {"sweep": sweep})
        report(cells, f"finite-attention-{size}", options)
        draw(cells, ax)
    set_titles(axes, "Populations and three limits", "More agents", "Longer batches")
    save(figure, "finite-attention", options)


if __name__ == "__main__":
    main()
