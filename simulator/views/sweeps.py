"""Plots of a comparison's table."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from simulator.comparison.aggregate import has_sewa_beside, sewa_values
from simulator.comparison.approach import LIMIT_NAMES
from simulator.comparison.comparison import Comparison
from simulator.errors import InputError, did_you_mean
from simulator.scenario.sweep_columns import swept_names
from simulator.views.style import (
    LIMIT,
    PALETTE,
    POPULATION,
    SEWA,
    axes_or_new,
    finish,
    house_style,
    literal,
    shortened,
)

_TITLES = {
    "mean_share": "Mean share",
    "mean_discounted_cost": "Mean discounted cost",
    "wasserstein": "Wasserstein distance",
    "variance": "Variance of the share",
}
_OF_EVERYONE = ("social_cost", "revenue", "switch_rate", "lock_in_step", "locked_in")
MOST_LINES, MOST_TICKS, _MOST_ROWS = 6, 12, 16


def title_of(column: str) -> str:
    """A column's name for an axis."""
    return _TITLES.get(column, column.replace("_", " ").capitalize())


def first_strategy_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Each cell's row for its first group and strategy, in its last stretch.

    A network's first path is often unused, so there it is the path whose flow varies most.
    """
    if "pair" in table:
        spread = (table["variance"] * table["group_size"] ** 2).groupby(
            [table["group"], table["strategy"]], observed=True
        )
        table = table.iloc[np.argsort(-spread.transform("sum").to_numpy(), kind="stable")]
    return table.sort_values(
        ["cell", "stretch"], ascending=[True, False], kind="stable"
    ).drop_duplicates("cell")


def is_spread_by_ratios(values: pd.Series) -> bool:
    """Whether a logarithmic axis suits the values."""
    values = values.dropna()
    return (
        pd.api.types.is_numeric_dtype(values)
        and values.min() > 0
        and values.max() >= 30 * values.min()
    )


def busiest(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """The rows whose strategies have the most agents, in the table's order."""
    return rows.loc[(rows["mean_share"] * rows["group_size"]).nlargest(most).index].sort_index()


def spread_out(items: list[Any], most: int) -> list[Any]:
    """Up to so many of the items, evenly from the first to the last."""
    return [items[at] for at in np.unique(np.linspace(0, len(items) - 1, most).round().astype(int))]


def limits_label(rows: pd.DataFrame) -> str:
    """The name of the rows' limit in a legend, such as 'kinetic limit'."""
    first, *others = rows["limit"].unique()
    return "each cell's limit" if others else f"{LIMIT_NAMES[first]} limit"


def value_text(value: Any) -> str:
    """A swept value, short enough for a label."""
    return f"{value:.4g}" if isinstance(value, float) else shortened(str(value))


@house_style()
def plot_means(
    comparison: Comparison, ax: Axes | None = None, column: str = "mean_share", cell: int = 0
) -> Axes:
    """Plot each strategy's time average, with two standard errors, beside the limit's.

    Green crosses are the sEWA limit's, if that is another. Of more than 16 strategies, it
    shows those with the most agents.

    Parameters
    ----------
    comparison
        A run beside its limit, from `simulator.compare`.
    ax
        The axes to draw on. By default, new ones.
    column
        A column of the comparison's table, such as `mean_share` or `mean_discounted_cost`.
    cell
        The cell to show, if the run is a sweep.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import simulator
    >>> from simulator.views.sweeps import plot_means
    >>> run = simulator.run("stable", overrides={"run.steps": 100, "run.replicates": 2})
    >>> ax = plot_means(simulator.compare(run))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['route1', 'route2']
    """
    every = comparison.rows(cell).dropna(subset="mean_share")
    require_column(every, column)
    ax, rows = axes_or_new(ax), busiest(every, _MOST_ROWS)
    parts = [rows["strategy"].astype(str).map(shortened)]
    if every["group"].nunique() > 1:
        parts.append(rows["group"].astype(str).map(lambda name: shortened(name, 12)))
    if every["stretch"].nunique() > 1:
        parts.append(rows["to_step"].map("to step {:,}".format))
    places = np.arange(len(rows))
    ax.errorbar(
        rows[column],
        places,
        xerr=_errors(rows, column),
        fmt="o",
        ms=4,
        color=POPULATION,
        label="population",
    )
    if f"limit_{column}" in rows:
        ax.plot(rows[f"limit_{column}"], places, "|", color=LIMIT, ms=10, label=limits_label(rows))
    if has_sewa_beside(rows) and f"sewa_{column}" in rows and f"limit_{column}" in rows:
        ax.plot(rows[f"sewa_{column}"], places, "x", color=SEWA, ms=4, label="sEWA limit")
    names = [literal(", ".join(words)) for words in zip(*parts, strict=True)]
    ax.set_yticks(places, names, fontsize="x-small" if max(map(len, names)) > 24 else None)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=4)
    title = "Time averages" if len(rows) == len(every) else f"Busiest {len(rows)} of {len(every):,}"
    return finish(ax, title, title_of(column), "")


def main_key(comparison: Comparison) -> str:
    """The swept key that suits an axis best: a number if any varies, with the most values."""
    table, swept = comparison.table, swept_names(comparison.run.scenario)
    if not swept:
        raise InputError("this run is not a sweep", "add a sweep to its scenario")
    counts = {name: table[name].nunique() for name in swept}
    numeric = pd.api.types.is_numeric_dtype
    return max(swept, key=lambda name: (counts[name] > 1, numeric(table[name]), counts[name]))


@house_style()
def plot_sweep(
    comparison: Comparison,
    ax: Axes | None = None,
    column: str = "wasserstein",
    x: str | None = None,
) -> Axes:
    """Plot a column of the comparison's table against one swept key.

    Each cell is shown by its first strategy, in its last stretch. Each combination of the other
    swept keys has a line; of more than six lines, six are shown, from the first to the last. Bars
    are two standard errors. Dashes show the limit's value, or the one that noise theory predicts.
    A dotted line shows the sEWA limit's, if that is another.

    Parameters
    ----------
    comparison
        A sweep beside its limits, from `simulator.compare`.
    ax
        The axes to draw on. By default, new ones.
    column
        A column of the comparison's table.
    x
        The swept key for the horizontal axis, by its column's name. By default, the numeric one
        with most values.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If the run is not a sweep.

    Examples
    --------
    >>> import simulator
    >>> from simulator.views.sweeps import plot_sweep
    >>> sweep = {"game.b": [0.3, 0.4, 0.5]}
    >>> changes = {"run.steps": 100, "run.replicates": 2, "sweep": sweep}
    >>> run = simulator.run("stable", overrides=changes)
    >>> ax = plot_sweep(simulator.compare(run), column="mean_share")
    >>> ax.get_xlabel(), ax.get_title("left")
    ('b', 'Mean share: route1')
    """
    rows, swept = first_strategy_rows(comparison.table), swept_names(comparison.run.scenario)
    require_column(rows, column)
    if (x := x or main_key(comparison)) not in swept:
        raise InputError(f"'{x}' is not swept", did_you_mean(x, swept))
    ax, numeric = axes_or_new(ax), pd.api.types.is_numeric_dtype(rows[x])
    rows = rows.assign(place=rows[x] if numeric else _name_places(ax, rows[x]))
    if column == "wasserstein":  # under chaos, one replicate's distance is mostly sampling's
        pooled = rows["pooled_wasserstein"]
        errors = rows["wasserstein_se"].where(pooled.isna())
        rows = rows.assign(wasserstein=pooled.fillna(rows[column]), wasserstein_se=errors)
    rows = rows.assign(
        limit_mean_share=rows["invariant_mean_share"].fillna(rows["limit_mean_share"])
    )
    others = [name for name in swept if name != x and rows[name].nunique() > 1]
    lines = list(rows.groupby(others, observed=True, sort=False)) if others else [((), rows)]
    beside = f"{'predicted' if column == 'variance' else 'limit'}_{column}"
    has_beside = beside in rows and rows[beside].notna().any()
    has_sewa = beside == f"limit_{column}" and has_beside and has_sewa_beside(rows)
    for (values, line), colour in zip(spread_out(lines, MOST_LINES), PALETTE, strict=False):
        line = line.sort_values("place")
        label = ", ".join(
            f"{shortened(name, 16)} = {value_text(value)}"
            for name, value in zip(others, values, strict=True)
        )
        ax.errorbar(
            line["place"],
            line[column],
            _errors(line, column),
            fmt="o-" if numeric else "o",
            ms=3 if len(line) < 60 else 1,
            lw=0.8,
            color=colour,
            label=literal(shortened(label, 54) or "population"),
        )
        if column == "wasserstein":
            draw_floor(ax, line["place"], line["pooled_wasserstein_floor"], colour)
        if has_beside:
            style = "--_" if len(line) < 30 else "--"
            shade = colour if others else LIMIT
            ax.plot(line["place"], line[beside], style if numeric else "_", lw=1, ms=9, color=shade)
        if has_sewa:
            look: dict[str, Any] = {"lw": 1, "ms": 3, "color": colour if others else SEWA}
            ax.plot(line["place"], sewa_values(line, column), ":" if numeric else "x", **look)
    if has_beside:
        label = "predicted" if column == "variance" else limits_label(rows)
        ax.plot([], [], "--", lw=1, color=LIMIT, label=label)
    if has_sewa:
        look = {"lw": 1, "ms": 3, "color": LIMIT if others else SEWA}
        ax.plot([], [], ":" if numeric else "x", label="sEWA limit", **look)
    if is_spread_by_ratios(rows[x]) and rows[x].median() < rows[x].max() / 3:
        ax.set_xscale("log")
    if column != "mean_share" and is_spread_by_ratios(rows[column]):
        ax.set_yscale("log")
    title = title_of(column) + ("" if column in _OF_EVERYONE else _strategy_name(comparison, rows))
    return finish(ax, literal(title), shortened(x, 40), title_of(column))


def draw_floor(
    ax: Axes, places: pd.Series, floors: pd.Series, colour: str, label: str = "sampling alone"
) -> None:
    """A dotted line at what a measure would be with no effect of N, where that is known."""
    if floors.notna().any():
        named = label in ax.get_legend_handles_labels()[1]
        ax.plot(places, floors, ":_", lw=1, ms=4, color=colour, label=None if named else label)


def _strategy_name(comparison: Comparison, rows: pd.DataFrame) -> str:
    if len(rows[["group", "strategy"]].drop_duplicates()) > 1:
        return ": each cell's first strategy"
    group, strategy = (shortened(str(rows[key].iloc[0]), 16) for key in ("group", "strategy"))
    details = []
    if comparison.table["group"].nunique() > 1:
        details.append(group)
    if rows["stretch"].any():
        details.append("last stretch")
    return f": {strategy} ({', '.join(details)})" if details else f": {strategy}"


def _name_places(ax: Axes, values: pd.Series) -> Any:
    """Each value's place on an axis of names, which this sets up."""
    places, names = pd.factorize(values)
    ticks = spread_out(list(range(len(names))), MOST_TICKS)
    labels = [literal(value_text(names[at])) for at in ticks]
    crowded = len(labels) * max(map(len, labels)) > 40
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(ticks, labels, **(slant if crowded else {}))
    ax.set_xlim(-0.5, len(names) - 0.5)
    return places


def _errors(rows: pd.DataFrame, column: str) -> pd.Series | None:
    return 2 * rows[f"{column}_se"].fillna(0) if f"{column}_se" in rows else None


def require_column(rows: pd.DataFrame, column: str) -> None:
    """Raise InputError unless the table has the column."""
    if column not in rows:
        raise InputError(f"the table has no column '{column}'", did_you_mean(column, list(rows)))
