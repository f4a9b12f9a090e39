"""Can sampling noise make a population chaotic where its limit is not?"""

import numpy as np
import pandas as pd
from _finite import route_1
from _study import report, save, set_titles, study_parser
from matplotlib.axes import Axes

import simulator
from simulator.views.style import GUIDE, LIMIT, PALETTE, finish, house_style, new_figure

B, SIGMA, START, SHOWN = 0.35, 0.25, 0.2, 31
QUICK = {
    "sweep": {"population.learning.a": [SHOWN], "population.agents": [100, 3000]},
    "run.steps": 20_000,
    "run.burn_in": 2000,
}


def draw_exponents(table: pd.DataFrame, ax: Axes) -> None:
    ax.axhline(0, color=GUIDE, lw=0.6)
    for (a, rows), colour in zip(table.groupby("a"), PALETTE, strict=False):
        limit = simulator.SEWAMap(a=a, b=B, sigma=SIGMA).attractor_from(START, precise=True)
        regime = f"period {limit.period}" if limit.period else "chaos"
        ax.semilogx(rows["agents"], rows["exact"], color=colour, lw=1, label=f"a = {a:g}: {regime}")
        look = {"fmt": "o", "ms": 3.5, "mfc": "none", "mew": 0.8, "lw": 0.8, "color": colour}
        ax.errorbar(rows["agents"], rows["lyapunov"], 2 * rows["lyapunov_se"], **look)
        ax.plot(3 * table["agents"].max(), limit.lyapunov, "<", ms=5, color=colour)
    finish(ax, "", "Agents, N (triangles: the limit)", "Lyapunov exponent")


def draw_laws(laws: dict, ax: Axes) -> None:
    """The stationary laws in bins of log-odds, over the points of the limit's cycles."""
    edges = np.linspace(-21, 13, 171)
    for (agents, law), colour in zip(laws.items(), PALETTE[3:], strict=False):
        table = law.density
        below = np.interp(edges, table["log_odds"], table["mass"].cumsum() - table["mass"] / 2)
        ax.stairs(np.diff(below) / np.diff(edges), edges, color=colour, label=f"N = {agents:,}")
    cycles = simulator.SEWAMap(a=SHOWN, b=B, sigma=SIGMA).attractors
    for cycle, marker in zip(sorted(cycles, key=lambda each: each.period), "^s", strict=True):
        look = {"ms": 3.5, "color": LIMIT, "mfc": "none", "label": f"{cycle.period}-cycle"}
        ax.plot(cycle.log_odds, np.full(cycle.period, -0.02), marker, **look)
    finish(ax, "", "Log-odds of route 1", "Stationary density")


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    run = simulator.run("study-noisy-chaos", overrides=QUICK if options.quick else {})
    cells = route_1(simulator.compare(run).table)
    laws = {
        row.cell: simulator.exact_law(run.scenario.cell(row.cell)) for row in cells.itertuples()
    }
    table = cells[["a", "agents", "lyapunov", "lyapunov_se"]].assign(
        exact=[law.lyapunov for law in laws.values()],
        exact_error=[law.error["lyapunov"] for law in laws.values()],
    )
    report(table, "finite-noisy-chaos", options)
    figure, axes = new_figure(1, 2, panel=(4.4, 3.3))
    draw_exponents(table, axes[0])
    shown = cells[(cells["a"] == SHOWN) & cells["agents"].isin([100, 3000])]
    draw_laws({row.agents: laws[row.cell] for row in shown.itertuples()}, axes[1])
    set_titles(
        axes, "Exact law (lines) and runs (circles)", f"Where the population is, a = {SHOWN}"
    )
    save(figure, "finite-noisy-chaos", options)


if __name__ == "__main__":
    main()
