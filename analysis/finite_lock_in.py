"""How long does chaos last in a finite population that never forgets?"""

import numpy as np
import pandas as pd
from _finite import route_1
from _study import report, save, set_titles, study_parser
from matplotlib.axes import Axes

import simulator
from simulator.views.finite import plot_return_map, plot_sorting
from simulator.views.finite_sweeps import plot_scaling
from simulator.views.style import GUIDE, POPULATION, finish, house_style, new_figure

QUICK = {"run.steps": 5000, "run.replicates": 8, "sweep.population.agents": [100, 200, 400]}
ONE_RUN = {"sweep": {}, "run.steps": 2000, "run.replicates": 1, "record.trace": True}


def census(run: simulator.Run) -> pd.DataFrame:
    """For each N, how many replicates froze, when, and in what state."""
    table = (
        route_1(run.summary)
        .groupby("agents", as_index=False)
        .agg(
            replicates=("replicate", "size"),
            locked_in=("lock_in_step", "count"),
            nash=("nash", "sum"),
            median_step=("lock_in_step", "median"),
            mean_step=("lock_in_step", "mean"),
            mean_step_se=("lock_in_step", "sem"),
        )
    )
    return table.assign(per_n_log_n=table["mean_step"] / table["agents"] / np.log(table["agents"]))


def draw_shares(run: simulator.Run, ax: Axes) -> None:
    limit = simulator.limit_trace(run.scenario)
    for trace, colour, label in ((limit, GUIDE, "sEWA limit"), (run.trace, POPULATION, "N = 400")):
        ax.plot(route_1(trace)["share"].to_numpy(), "o", ms=1.3, mew=0, color=colour)
        ax.plot([], [], "o", ms=3, color=colour, label=label)
    finish(ax, "", "Step", "Share on route1")


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    changes = QUICK if options.quick else {}
    run = simulator.run("study-lock-in", overrides=changes)
    observed = {"population.foregone": "observed"}
    control = simulator.run(
        "study-lock-in", overrides=changes | observed | {"run.engine": "counts"}
    )
    both = [census(run).assign(costs="counterfactual"), census(control).assign(costs="observed")]
    report(pd.concat(both), "finite-lock-in", options)
    fit = simulator.scaling(run, "lock_in_step")
    law = route_1(fit.table)[["exponent", "low", "high", "prefactor", "misfit"]]
    report(law, "finite-lock-in-scaling", options)

    figure, axes = new_figure(2, 2, panel=(4.4, 3.1))
    sorting, alike = (
        simulator.compare(simulator.run("study-lock-in", overrides=ONE_RUN | more))
        for more in ({"record.agents": "all"}, observed)
    )
    draw_shares(sorting.run, axes[0])
    plot_sorting(sorting, axes[1])
    plot_scaling(fit, axes[2]).set_ylabel("Mean step of the last move")
    plot_return_map(alike, axes[3])
    set_titles(axes[:2], "Chaos ends", "The same agents, one by one")
    set_titles(axes[2:], "It lasts longer with more agents", "With observed costs it goes on")
    save(figure, "finite-lock-in", options)


if __name__ == "__main__":
    main()
