"""How much of the limit's bifurcation diagram does a population of N show?"""

import pandas as pd
from _finite import route_1
from _study import report, save, set_titles, study_parser

import simulator
from simulator.views.finite_sweeps import plot_population_bifurcation
from simulator.views.style import house_style, new_figure

QUICK = {
    "run.replicates": 2,
    "sweep": {
        "population.agents": [20, 1000],
        "population.learning.a": {"from": 2, "to": 54, "step": 2},
    },
}


def agreement(summary: pd.DataFrame) -> pd.DataFrame:
    """Means over a for each N and kind of limit, with standard errors over replicates."""
    rows = route_1(summary)
    rows = rows.assign(
        same=(rows["observed_regime"] == rows["limit_regime"])
        & (rows["observed_period"].fillna(0) == rows["limit_period"].fillna(0)),
        unclear=rows["observed_regime"] == "unclear",
    )
    rows = pd.concat([rows.assign(limit_regime="any"), rows])
    keys = ["limit_regime", "agents"]
    means = rows.groupby([*keys, "replicate"])[["wasserstein", "same", "unclear"]].mean()
    table = means.groupby(keys).mean().join(means.groupby(keys).sem().add_suffix("_se"))
    return table.assign(cells=rows.groupby(keys)["cell"].nunique()).reset_index()


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    run = simulator.run("study-bifurcations", overrides=QUICK if options.quick else {})
    comparison, sizes = simulator.compare(run), run.cells["agents"].unique()
    report(agreement(comparison.summary), "finite-bifurcations", options)
    figure, axes = new_figure(len(sizes) // 2, 2, panel=(4.4, 3.0), sharex=True, sharey=True)
    for ax, agents in zip(axes, sizes, strict=True):
        plot_population_bifurcation(comparison, ax, where={"agents": agents})
        set_titles([ax], f"N = {agents:,}")
        ax.label_outer()
    save(figure, "finite-bifurcations", options)


if __name__ == "__main__":
    main()
