"""How long does a population keep to a convention before chance tips it into the other?"""

import numpy as np
import pandas as pd
from _study import report, save, set_titles, study_parser
from matplotlib.axes import Axes
from scipy.optimize import brentq
from scipy.special import expit

import simulator
from simulator.views.style import (
    GUIDE,
    PALETTE,
    POPULATION,
    THEORY,
    finish,
    house_style,
    new_figure,
)

PULL, ETA = 2.4, 0.5  # of the example `tipping`, whose limit is u′ = ETA·u + PULL·(p - 1/2)
REPLICATES_AT_ONCE = 100  # their whole traces are held in memory


def linear_slope() -> float:
    """How ln(time) would grow with N if the log-odds kept to the bell curve of linear noise."""
    rest = brentq(lambda u: (ETA - 1) * u + PULL * (expit(u) - 0.5), 0.1, 10)
    mixing = expit(rest) * expit(-rest)
    return rest**2 / (2 * PULL**2 * mixing / (1 - (ETA + PULL * mixing) ** 2))


def escape_steps(agents: int, steps: int, replicates: int) -> np.ndarray:
    """Each replicate's first step with p below 1/2, or infinity if it had none."""
    found = []
    for part in range(replicates // REPLICATES_AT_ONCE):
        changes = {"population.agents": agents, "run.seed": 100 * agents + part}
        changes |= {"run.steps": steps, "run.replicates": REPLICATES_AT_ONCE}
        trace = simulator.run("tipping", overrides=changes).trace
        crossed = trace[(trace["strategy"] == "old") & (trace["probability"] < 0.5)]
        first = crossed.groupby("replicate")["step"].min().astype(float)
        found.append(first.reindex(range(REPLICATES_AT_ONCE), fill_value=np.inf))
    return np.concatenate(found)


def draw_times(table: pd.DataFrame, ax: Axes) -> None:
    ax.semilogy(table["agents"], table["exact"], color=THEORY, lw=1, label="exact law")
    ax.plot(table["agents"], table["runs"], "o", ms=3, color=POPULATION, label="runs")
    first, top = table.iloc[0], table["exact"].max()
    reach = first["agents"] + np.log(top / first["exact"]) / linear_slope()
    look = {"color": GUIDE, "lw": 0.8, "ls": "--", "label": "slope from linear noise"}
    ax.plot([first["agents"], reach], [first["exact"], top], **look)
    finish(ax, "", "Agents, N", "Mean steps until p < 1/2")


def draw_survival(passages: dict, escapes: dict, ax: Axes) -> None:
    for (agents, steps), colour in zip(list(escapes.items())[:3], PALETTE[2:], strict=False):
        curve = passages[agents].survival(int(3 * passages[agents]))
        ax.semilogy(curve, color=colour, lw=1, label=f"N = {agents}")
        at = np.linspace(0, len(curve) - 1, 10).astype(int)
        left = (steps[:, None] > at).mean(axis=0)
        look = {"fmt": "o", "ms": 3, "mfc": "none", "mew": 0.8, "lw": 0.8, "color": colour}
        ax.errorbar(at, left, 2 * np.sqrt(left * (1 - left) / len(steps)), **look)
    finish(ax, "", "Step", "Share that has not yet tipped")


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    simulated, replicates = ([10, 20], 300) if options.quick else ([10, 20, 30, 40, 50], 2000)
    sizes = simulated + ([100, 200] if options.quick else [100, 200, 400, 700, 1000])
    passages, escapes, rows = {}, {}, []
    for agents in sizes:
        law = simulator.exact_law("tipping", overrides={"population.agents": agents})
        passages[agents] = exact = law.first_passage(below=0.5)
        rows.append({"agents": agents, "exact": float(exact), "exact_error": exact.error})
        if agents in simulated:
            last = int(4 * exact)
            escapes[agents] = escape_steps(agents, last + 1, replicates)
            # Those that are still there would wait as long again, since escapes have no memory.
            tipped = np.isfinite(escapes[agents]).sum()
            mean = np.minimum(escapes[agents], last).sum() / tipped
            rows[-1] |= {"runs": mean, "runs_se": mean / np.sqrt(tipped)}
    table = pd.DataFrame(rows)
    table["slope"] = np.log(table["exact"]).diff() / table["agents"].diff()
    report(table.assign(linear_slope=linear_slope()), "finite-escape", options)
    figure, axes = new_figure(1, 2, panel=(4.4, 3.3))
    draw_times(table, axes[0])
    draw_survival(passages, escapes, axes[1])
    set_titles(axes, "The time to tip grows exponentially", "Exact law (lines) and runs (circles)")
    save(figure, "finite-escape", options)


if __name__ == "__main__":
    main()
