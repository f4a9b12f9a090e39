"""The figures of a sweep as a whole."""

import dataclasses
import math
from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from simulator.comparison.aggregate import is_judged
from simulator.comparison.comparison import Comparison
from simulator.errors import InputError
from simulator.scenario.sweep_columns import swept_names
from simulator.studies.scaling import fit_scaling, swept_sizes
from simulator.views.finite_sweeps import plot_phases, plot_population_bifurcation, plot_scaling
from simulator.views.report.parts import ReportFigure, ReportSection
from simulator.views.sweeps import (
    MOST_LINES,
    first_strategy_rows,
    main_key,
    plot_sweep,
    spread_out,
    value_text,
)

_TRENDS = {
    "mean_share": "The strategy's average share; dashes are the limit's.",
    "wasserstein": "How far the share's distribution lies from the limit's; 0 is a perfect match. "
    "Where a dotted line marks what sampling alone gives under chaos, the replicates are pooled.",
    "variance": "How much the share moves over time. Any dashes are noise theory's prediction.",
    "social_cost": "What the average agent pays, without tolls; dashes are the limit's. A chaotic "
    "limit is one sample, and scatters as a replicate does.",
}
_LAWS = {
    "wasserstein": "Plain sampling noise gives a slope of −0.5, and a gap that more agents or "
    "longer batches do not close gives 0. Any dotted floor is what sampling and the limit's "
    "numerical error alone would give.",
    "variance": "Noise around a stable fixed point gives a slope of −1; cycles and chaos give 0.",
    "lock_in_step": "A slope of 1 means that twice the size takes twice as long to freeze.",
}
_MOST_SLICES = 3
_FEWEST_BIFURCATION_CELLS, _MOST_BIFURCATION_CELLS, _MOST_LIMIT_STEPS = 8, 1000, 2 * 10**7
_WITH_LEGEND = (5.0, 3.4)


def sweep_sections(comparison: Comparison) -> list[ReportSection]:
    """Trends along one key, power laws in N and B, and regimes over two keys."""
    rows = first_strategy_rows(comparison.table)
    counts = {name: rows[name].nunique() for name in swept_names(comparison.run.scenario)}
    varied = sorted((name for name in counts if counts[name] > 1), key=lambda name: -counts[name])
    opening = (
        "Shares are those of one strategy, which the titles name, after the burn-in and any events."
    )
    return [
        ReportSection("Across the sweep", list(_trends(comparison, rows, counts)), opening),
        ReportSection("Scaling", list(_power_laws(comparison, rows, varied))),
        ReportSection("Phases", list(_phases(comparison, rows, varied))),
    ]


def _trends(
    comparison: Comparison, rows: pd.DataFrame, counts: dict[str, int]
) -> Iterator[ReportFigure]:
    x = main_key(comparison)
    lines = math.prod(count for name, count in counts.items() if name != x)
    notes = " Bars are two standard errors." if rows["replicates"].max() > 1 else ""
    if lines > MOST_LINES:
        notes += f" These are {MOST_LINES} of {lines:,} lines."
    inches = (4.4, 3.2 + 0.1 * min(lines, MOST_LINES))
    for column, caption in _TRENDS.items():
        if rows[column].notna().any():
            draw = partial(plot_sweep, comparison, column=column)
            yield ReportFigure(f"{column.replace('_', ' ')} by {x}", draw, caption + notes, inches)
    if pd.api.types.is_numeric_dtype(rows[x]) and counts[x] >= _FEWEST_BIFURCATION_CELLS:
        yield ReportFigure(
            "long-run shares",
            partial(_affordable_bifurcation, comparison, x, counts[x]),
            "The shares of each cell's last 200 steps, for the first replicate and, in black, the "
            "limit. One branch is a fixed point, a few are a cycle, and a smear is chaos or noise.",
        )


def _affordable_bifurcation(comparison: Comparison, x: str, cells: int, ax: Axes) -> None:
    """Draw the bifurcation diagram, unless running each cell's limit again would take long."""
    steps = cells * comparison.table["to_step"].max()
    if cells > _MOST_BIFURCATION_CELLS or steps > _MOST_LIMIT_STEPS:
        raise InputError("it would take long to draw", "call plot_population_bifurcation in Python")
    plot_population_bifurcation(comparison, ax, x)


def _power_laws(
    comparison: Comparison, rows: pd.DataFrame, varied: list[str]
) -> Iterator[ReportFigure]:
    run = comparison.run
    if not (sizes := swept_sizes(run.scenario)):
        return
    # Only the lines that are drawn are fitted, since each fit is resampled many times.
    if others := [name for name in varied if name not in sizes]:
        lines = rows.groupby(others, observed=True, sort=False).ngroup()
        rows = rows[lines.isin(spread_out(list(lines.unique()), MOST_LINES))]
    keys = ["cell", "stretch", "group", "strategy"]
    drawn = pd.MultiIndex.from_frame(comparison.summary[keys]).isin(rows.set_index(keys).index)
    summary = comparison.summary[drawn]
    excerpt = dataclasses.replace(comparison, summary=summary)
    for measure, meaning in _LAWS.items():
        if (summary[measure] > 0).groupby(summary["cell"]).all().sum() < 2:
            continue
        for size in sizes:
            yield ReportFigure(
                f"scaling of {measure.replace('_', ' ')} with {size}",
                partial(_plot_law, excerpt, measure, size),
                "A power law is a straight line here, so trust a slope only if its dots follow "
                f"it. Any bars are 95% intervals. {meaning}",
                (4.4, 3.6),
            )


def _plot_law(comparison: Comparison, measure: str, size: str, ax: Axes) -> None:
    fitted = fit_scaling(comparison, measure)
    if fitted.table["exponent"].isna().all():
        cause = "in too many cells the measure is zero, missing or no more than its floor"
        raise InputError(f"{cause}, so no power law fits")
    plot_scaling(fitted, ax, size)


def _phases(
    comparison: Comparison, rows: pd.DataFrame, varied: list[str]
) -> Iterator[ReportFigure]:
    if len(varied) < 2:
        return
    x, y = varied[:2]
    slices = rows[varied[2:]].drop_duplicates().to_dict("records") if varied[2:] else [{}]
    among = f" The sweep has {len(slices):,} such slices." if len(slices) > _MOST_SLICES else ""
    for where in spread_out(slices, _MOST_SLICES):
        held = ", ".join(f"{name} = {value_text(value)}" for name, value in where.items())
        held = f" Here {held}.{among}" if held else ""
        draw = partial(_plot_slice, comparison, x, y, where)
        if is_judged(comparison.summary):
            yield ReportFigure(
                "observed regimes",
                partial(draw, "observed_regime", "The populations"),
                f"A patch for each cell, coloured by what most of its replicates do.{held}",
                _WITH_LEGEND,
            )
        yield ReportFigure(
            "the limit's regimes",
            partial(draw, "limit_regime", "Their limits"),
            "The same cells, coloured by where their limit ends. Look for patches that differ from "
            f"the populations'.{held}",
            _WITH_LEGEND,
        )


def _plot_slice(
    comparison: Comparison,
    x: str,
    y: str,
    where: dict[str, object],
    column: str,
    title: str,
    ax: Axes,
) -> None:
    plot_phases(comparison, ax, column, x, y, where).set_title(title)
