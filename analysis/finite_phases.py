"""Which regime does a population show, at each intensity of choice and each size?"""

import numpy as np
import pandas as pd
from _finite import route_1
from _study import report, save, study_parser

import simulator
from simulator.views.finite_sweeps import plot_phases
from simulator.views.style import house_style, new_figure

SORTED = 0.1  # the specialisation from which a population counts as sorted
QUICK = {
    "run.replicates": 1,
    "sweep.population.agents": [10, 60, 2000],
    "sweep.population.learning.a": [4, 11, 17],
}
PANELS = {
    "The limit": ("limit_regime", "counterfactual"),
    "Populations with observed costs": ("observed_regime", "observed"),
    "Populations with counterfactual costs": ("observed_regime", "counterfactual"),
    "Their specialisation": ("specialisation", "counterfactual"),
}


def census(cells: pd.DataFrame, threshold: pd.Series) -> pd.DataFrame:
    """Counts of cells, by how N compares with the sorting threshold at their a."""
    ratio = cells["agents"] / cells["a"].map(threshold)
    bands = pd.cut(ratio, [0, 1, 2, np.inf], labels=["below", "up to twice", "over twice"])
    moving = cells["limit_regime"] != "fixed_point"
    counted = {
        "cells": 1,
        "sorted": cells["specialisation"] > SORTED,
        "same_regime": cells["observed_regime"] == cells["limit_regime"],
        "unclear": cells["observed_regime"] == "unclear",
        "limit_moves": moving,
        "calmed": moving & cells["observed_regime"].isin(["fixed_point", "locked_in"]),
    }
    by_band = cells.assign(band=bands, **counted).groupby(["foregone", "band"], observed=True)
    return by_band[list(counted)].sum().reset_index()


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    run = simulator.run("study-phases", overrides=QUICK if options.quick else {})
    comparison = simulator.compare(run)
    cells = route_1(comparison.table)
    threshold = cells.query("foregone == 'counterfactual'").groupby("a")["sorting_threshold"].mean()
    report(census(cells, threshold), "finite-phases", options)
    figure, axes = new_figure(2, 2, panel=(4.7, 3.0))
    for ax, (title, (column, foregone)) in zip(axes, PANELS.items(), strict=True):
        plot_phases(comparison, ax, column, "a", "agents", {"foregone": foregone})
        ax.set_title(title)
    for ax in axes[2:]:
        ax.plot(threshold, color="white", lw=2.4, scalex=False, scaley=False)
        ax.plot(threshold, color="black", lw=1, scalex=False, scaley=False)
    save(figure, "finite-phases", options)


if __name__ == "__main__":
    main()
