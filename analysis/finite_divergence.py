"""For how many steps does a population follow a chaotic limit's path?"""

import numpy as np
import pandas as pd
from _finite import route_1
from _study import report, save, study_parser
from matplotlib.axes import Axes

import simulator
from simulator.comparison.summary import DIVERGED
from simulator.theory.two_routes import as_sewa_map
from simulator.views.style import GUIDE, PALETTE, finish, house_style, new_figure

QUICK = {
    "sweep": {
        "cases": {"middling": {}},
        "population.agents": [1e4, 1e12],
        "population.initial_split": {"from": 0.02, "to": 0.98, "count": 40},
    }
}


def draw_gaps(ax: Axes) -> None:
    """The median distance from the limit's path, from the scenario's one start."""
    single = {"sweep": {}, "run.steps": 50, "run.replicates": 64, "record.trace": True}
    limit = route_1(simulator.limit_trace("study-divergence", overrides=single))["share"].to_numpy()
    for power, colour in zip((4, 8, 12), PALETTE[3:], strict=False):
        run = simulator.run("study-divergence", overrides=single | {"population.agents": 10**power})
        shares = route_1(run.trace)["share"].to_numpy().reshape(-1, len(limit))
        gaps = np.median(np.abs(shares - limit), axis=0)
        ax.semilogy(gaps, "o-", ms=2.5, lw=0.7, color=colour, label=f"N = $10^{{{power}}}$")
    ax.axhline(DIVERGED, color=GUIDE, lw=0.8, ls="--")
    finish(ax, "One start, a = 17", "Step", "Median distance from the limit")


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    run = simulator.run("study-divergence", overrides=QUICK if options.quick else {})
    cells = route_1(simulator.compare(run).table)
    if (cells["diverged"] < 1).any():
        raise SystemExit("Some replicates never left the limit's path: raise run.steps.")
    figure, (left, right) = new_figure(1, 2, panel=(4.4, 3.3))
    draw_gaps(left)
    fits = []
    for (_, rows), colour in zip(cells.groupby("case", observed=True), PALETTE, strict=False):
        sewa = as_sewa_map(run.scenario.setup(rows["cell"].iloc[0]).stretches[0], "sewa")
        exponent = sewa.attractor_from(0.2, precise=True).lyapunov
        steps = rows.pivot(index="initial_split", columns="agents", values="divergence_step")
        logs = np.log(steps.columns.to_numpy(float))
        slopes = pd.Series(np.polyfit(logs, steps.T, 1)[0])
        fits.append(
            {"a": sewa.a, "b": sewa.b, "lyapunov": exponent, "predicted": 1 / (2 * exponent)}
            | {"slope": slopes.mean(), "slope_se": slopes.sem()}
            | {"start_5": slopes.quantile(0.05), "start_95": slopes.quantile(0.95)}
            | {"steps_fewest": steps.mean().iloc[0], "steps_most": steps.mean().iloc[-1]}
        )
        look = {"fmt": "o", "ms": 3.5, "lw": 0.8, "color": colour, "label": f"Λ = {exponent:.3f}"}
        right.errorbar(steps.columns, steps.mean(), 2 * steps.sem(), **look)
        guide = steps.mean().mean() + (logs - logs.mean()) / (2 * exponent)
        right.plot(steps.columns, guide, color=colour, lw=0.8)
    right.set_xscale("log")
    finish(right, "All starts; lines have the slope 1/(2Λ)", "Agents, N", "Mean divergence step")
    report(pd.DataFrame(fits), "finite-divergence", options)
    save(figure, "finite-divergence", options)


if __name__ == "__main__":
    main()
