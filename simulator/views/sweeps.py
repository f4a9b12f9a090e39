"""Plots of a comparison's table."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from simulator.runs.cells import swept_names
from simulator.runs.comparison import Comparison
from simulator.views.style import (
    LIMIT,
    PALETTE,
    POPULATION,
    axes_or_new,
    finish,
    house_style,
    literal,
)

_TITLES = {
    "mean_share": "Mean share",
    "mean_discounted_cost": "Mean discounted cost",
    "wasserstein": "Wasserstein distance",
    "variance": "Variance of the share",
}
_MOST_ROWS, _MOST_LINES = 16, 6


def title_of(column: str) -> str:
    """A column's name for an axis."""
    return _TITLES.get(column, column.replace("_", " ").capitalize())


def first_slot(table: pd.DataFrame) -> pd.DataFrame:
    """Each cell's row for its first group and strategy, in its last stretch."""
    return table.sort_values(
        ["cell", "stretch"], ascending=[True, False], kind="stable"
    ).drop_duplicates("cell")


def is_spread_by_ratios(values: pd.Series) -> bool:
    """Whether a logarithmic axis suits the values."""
    values = values.dropna()
    return (
        pd.api.types.is_numeric_dtype(values)
        and values.min() > 0
        and values.max() > 30 * values.min()
    )


@house_style()
def plot_means(
    comparison: Comparison, ax: Axes | None = None, column: str = "mean_share", cell: int = 0
) -> Axes:
    """Each strategy's time average, with two standard errors, beside the limit's."""
    ax, rows = axes_or_new(ax), comparison.rows(cell).head(_MOST_ROWS)
    keys = [key for key in ("stretch", "group") if rows[key].nunique() > 1]
    names = [
        literal(", ".join(map(str, parts)))[:30] for parts in rows[[*keys, "strategy"]].to_numpy()
    ]
    places = np.arange(len(rows))
    ax.errorbar(
        rows[column],
        places,
        xerr=2 * rows[f"{column}_se"].fillna(0),
        fmt="o",
        color=POPULATION,
        label="population",
    )
    ax.plot(rows[f"limit_{column}"], places, "|", color=LIMIT, ms=14, label="limit")
    ax.set_yticks(places, names)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    return finish(ax, "Time averages", title_of(column), "")


@house_style()
def plot_sweep(
    comparison: Comparison,
    ax: Axes | None = None,
    column: str = "wasserstein",
    x: str | None = None,
) -> Axes:
    """A column for the first strategy against one swept key, a line for each of the others.

    Bars are two standard errors. Dashes show the limit's value, or the predicted one.
    """
    ax, rows = axes_or_new(ax), first_slot(comparison.table)
    swept = swept_names(comparison.run.scenario)
    x = x or max(
        swept, key=lambda name: (pd.api.types.is_numeric_dtype(rows[name]), rows[name].nunique())
    )
    others = [name for name in swept if name != x]
    lines = list(rows.groupby(others, observed=True, sort=False)) if others else [((), rows)]
    shown = [
        lines[index]
        for index in np.unique(np.linspace(0, len(lines) - 1, _MOST_LINES).round().astype(int))
    ]
    numeric = pd.api.types.is_numeric_dtype(rows[x])
    beside = next(
        (
            name
            for name in (f"predicted_{column}", f"limit_{column}")[
                :: 1 if column == "variance" else -1
            ]
            if name in rows
        ),
        None,
    )
    for (values, line), colour in zip(shown, PALETTE, strict=False):
        line = line.sort_values(x) if numeric else line
        places = line[x] if numeric else [literal(str(value))[:24] for value in line[x]]
        label = ", ".join(
            f"{name} = {f'{value:.4g}' if isinstance(value, float) else value}"
            for name, value in zip(others, values, strict=True)
        )
        errors = 2 * line[f"{column}_se"].fillna(0) if f"{column}_se" in line else None
        ax.errorbar(
            places,
            line[column],
            errors,
            fmt="o-" if numeric else "o",
            ms=3,
            lw=0.8,
            color=colour,
            label=literal(label[:40] or "population"),
        )
        if beside:
            ax.plot(
                places,
                line[beside],
                "--" if numeric else "_",
                lw=1,
                ms=14,
                color=colour if others else LIMIT,
            )
    if beside:
        ax.plot([], [], "--", lw=1, color=LIMIT, label=beside.split("_")[0])
    for values, set_scale in ((rows[x], ax.set_xscale), (rows[column], ax.set_yscale)):
        if is_spread_by_ratios(values):
            set_scale("log")
    named = f" of {rows['strategy'].iloc[0]}" if rows["strategy"].nunique() == 1 else ""
    return finish(ax, literal(title_of(column) + named), x, title_of(column))
