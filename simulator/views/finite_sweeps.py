"""What finite populations do across a sweep: power laws, phases and bifurcations."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from simulator.comparison.aggregate import KEYS
from simulator.comparison.comparison import Comparison
from simulator.compiled.jit import Floats
from simulator.errors import InputError, did_you_mean
from simulator.recording.columns import to_arrow
from simulator.scenario.sweep_columns import swept_names
from simulator.studies.scaling import Scaling
from simulator.theory.limit_tables import limit_parts
from simulator.views.focus import require_unthinned
from simulator.views.style import (
    BLUE,
    GREEN,
    INDIGO,
    LIMIT,
    PALETTE,
    PINK,
    POPULATION,
    RED,
    SKY,
    YELLOW,
    axes_or_new,
    finish,
    house_style,
    literal,
)
from simulator.views.sweeps import (
    MOST_LINES,
    MOST_TICKS,
    draw_floor,
    first_strategy_rows,
    is_spread_by_ratios,
    limits_label,
    require_column,
    spread_out,
    title_of,
)

_PHASE_COLOURS = {
    "fixed point": YELLOW,
    "period 2": RED,
    "period 3": BLUE,
    "period 4": GREEN,
    "longer period": SKY,
    "quasiperiodic": PINK,
    "chaos": INDIGO,
    "switching": "#8C6D31",
    "locked in": "black",
    "unclear": "#DDDDDD",
}
_AXIS_NAMES = {
    "agents": "Agents, N",
    "batch": "Batch size, B",
    "a": "Intensity of choice, a",
    "lambda": "Intensity of choice, λ",
    "sigma": "Memory loss, σ",
}
_STEPS_A_CELL = 200


@house_style()
def plot_scaling(result: Scaling, ax: Axes | None = None, size: str | None = None) -> Axes:
    """Plot a measure against the population or batch size, with the power law fitted to it.

    It shows the first strategy on logarithmic axes, with 95% intervals. Each value of the other
    swept keys has a line, up to six.

    Parameters
    ----------
    result
        The power laws, from `simulator.scaling`.
    ax
        The axes to draw on. By default, new ones.
    size
        `agents` or `batch`, for the horizontal axis. By default, the first that was fitted.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import simulator
    >>> from simulator.views.finite_sweeps import plot_scaling
    >>> sweep = {"population.agents": [100, 400, 1600]}
    >>> changes = {"run.steps": 100, "run.replicates": 2, "sweep": sweep}
    >>> run = simulator.run("stable", overrides=changes)
    >>> ax = plot_scaling(simulator.scaling(run, "variance"))
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('Agents, N', 'Variance of the share')
    """
    sizes = list(result.table["size"].unique())
    size = size or sizes[0]
    if size not in sizes:
        raise InputError(f"no power law in '{size}' was fitted", f"use {' or '.join(sizes)}")
    columns = list(result.table)
    keys = columns[: columns.index("size")]
    fits = result.table.loc[result.table["size"] == size, [*keys, "exponent"]]
    first_strategy = fits.sort_values("stretch", ascending=False, kind="stable")[list(KEYS)].head(1)
    points = result.points.merge(first_strategy).merge(fits, on=keys)
    points = points[points["value"] > 0]
    if points.empty:
        raise InputError(
            f"no cell has a {result.measure} in every replicate", "fit another measure"
        )
    others = [name for name in (*keys, *sizes) if name not in (*KEYS, size)]
    lines = list(points.groupby(others, observed=True, sort=False)) if others else [((), points)]
    ax = axes_or_new(ax)
    for (values, line), colour in zip(spread_out(lines, MOST_LINES), PALETTE, strict=False):
        line = line.sort_values(size)
        exponent = line["exponent"].iloc[0]
        slope = "no fit" if np.isnan(exponent) else f"slope {exponent:.2f}".replace("-", "−")
        label = ": ".join(filter(None, [_settings(dict(zip(others, values, strict=True))), slope]))
        ax.plot(line[size], line["value"], "o", ms=3.5, color=colour, label=label)
        ax.vlines(line[size], line["low"], line["high"], color=colour, lw=0.9)
        ax.plot(line[size], line["fitted"], color=colour, lw=0.8)
        # A floor far below every point would only stretch the axis.
        floors = line["floor"].where(line["floor"] > line["value"].min() / 100)
        draw_floor(ax, line[size], floors, colour, "floor")
    ax.set(xscale="log", yscale="log")
    return finish(ax, "Scaling", _AXIS_NAMES[size], title_of(result.measure))


@house_style()
def plot_phases(
    comparison: Comparison,
    ax: Axes | None = None,
    column: str = "observed_regime",
    x: str | None = None,
    y: str | None = None,
    where: Mapping[str, Any] | None = None,
) -> Axes:
    """Draw a phase diagram: a patch for each cell of a sweep, over two swept keys.

    Each cell is shown by its first strategy, in its last stretch.

    Parameters
    ----------
    comparison
        A sweep beside its limits, from `simulator.compare`.
    ax
        The axes to draw on. By default, new ones.
    column
        What colours the patches: `observed_regime`, `limit_regime`, or a numeric column of the
        comparison's table.
    x, y
        The swept keys for the axes, by their columns' names. By default, those with most values.
    where
        A value for each of the other swept keys, by its column's name. By default, its first value.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If the sweep has fewer than two keys.

    Examples
    --------
    >>> import simulator
    >>> from simulator.views.finite_sweeps import plot_phases
    >>> sweep = {"population.learning.a": [4, 10], "game.b": [0.4, 0.5]}
    >>> changes = {"run.steps": 100, "run.replicates": 2, "sweep": sweep}
    >>> run = simulator.run("stable", overrides=changes)
    >>> ax = plot_phases(simulator.compare(run), column="limit_regime")
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['fixed point', 'period 2']
    """
    rows, (x, y), fixed = _slice(comparison, [x, y], where)
    require_column(rows, column)
    ax = axes_or_new(ax)
    (across, x_edges), (up, y_edges) = _cell_edges(rows[x], ax, "x"), _cell_edges(rows[y], ax, "y")
    grid = np.full((len(y_edges) - 1, len(x_edges) - 1), np.nan)
    title = " with ".join(filter(None, [title_of(column), fixed]))
    finish(ax, title, _AXIS_NAMES.get(x, x), _AXIS_NAMES.get(y, y))
    if not column.endswith("_regime"):
        grid[up, across] = rows[column]
        mesh = ax.pcolormesh(x_edges, y_edges, grid, rasterized=True)
        ax.figure.colorbar(mesh, cax=ax.inset_axes((1.04, 0, 0.04, 1)), label=title_of(column))
        return ax
    phases = list(map(_phase, rows[column], rows[column.replace("regime", "period")]))
    found = {name: colour for name, colour in _PHASE_COLOURS.items() if name in phases}
    grid[up, across] = list(map(list(found).index, phases))
    colours = ListedColormap(list(found.values()))
    ax.pcolormesh(
        x_edges, y_edges, grid, cmap=colours, vmin=-0.5, vmax=len(found) - 0.5, rasterized=True
    )
    patches = [Patch(color=colour, label=name) for name, colour in found.items()]
    ax.legend(handles=patches, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    return ax


@house_style()
def plot_population_bifurcation(
    comparison: Comparison,
    ax: Axes | None = None,
    x: str | None = None,
    where: Mapping[str, Any] | None = None,
) -> Axes:
    """Draw a population's bifurcation diagram: its long-run shares against a swept key.

    It shows each cell's last 200 steps after the burn-in, for the first replicate and, in black,
    the limit. A trace that `record.last` has cut to its end is enough.

    Parameters
    ----------
    comparison
        A sweep beside its limits, from `simulator.compare`.
    ax
        The axes to draw on. By default, new ones.
    x
        The swept key for the horizontal axis, by its column's name. It must be a number. By
        default, the one with most values.
    where
        A value for each of the other swept keys, by its column's name. By default, its first value.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If the run is not a sweep, recorded no trace, or skipped steps.

    Examples
    --------
    >>> import simulator
    >>> from simulator.views.finite_sweeps import plot_population_bifurcation
    >>> sweep = {"population.learning.a": [4, 6, 8, 10]}
    >>> changes = {"run.steps": 100, "run.replicates": 2, "sweep": sweep}
    >>> run = simulator.run("stable", overrides=changes)
    >>> ax = plot_population_bifurcation(simulator.compare(run))
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('Intensity of choice, a', 'Share on route1')
    """
    rows, (x,), fixed = _slice(comparison, [x], where)
    if not pd.api.types.is_numeric_dtype(rows[x]):
        raise InputError(f"'{x}' is not a number", "choose a swept key that is")
    run, rows = comparison.run, rows.set_index("cell")
    setups = [run.scenario.setup(cell) for cell in rows.index]
    for setup in setups:
        require_unthinned(setup)
    columns = ["cell", "replicate", "step", "group", "strategy", "share"]
    own = _last_shares(run.pieces("trace", rows.index, columns), rows)
    parts = (
        part
        for setup, kind, nudged in zip(setups, rows["limit"], rows["limit_nudged"], strict=True)
        for part in limit_parts(setup, kind, nudged=nudged)
    )
    limit, ax = _last_shares(map(to_arrow, parts), rows), axes_or_new(ax)
    width = float(np.clip(250 / len(rows), 1, 4))
    layers = [
        (own, POPULATION, "population", 1.6 * width, 0.12),
        (limit, LIMIT, limits_label(rows), 0.7 * width, 0.5),
    ]
    for points, colour, label, size, ink in layers:
        opacity = 1 - (1 - ink) ** points["visits"].to_numpy()  # as if each visit were drawn
        look: dict[str, Any] = {"color": colour, "alpha": opacity, "lw": 0, "rasterized": True}
        ax.scatter(rows.loc[points["cell"], x], points["share"], size**2, **look)
        ax.plot([], [], "o", ms=3, color=colour, label=label)
    if _is_geometric(np.unique(rows[x])):
        ax.set_xscale("log")
    title = " with ".join(filter(None, ["Long-run shares", fixed]))
    return finish(ax, title, _AXIS_NAMES.get(x, x), f"Share on {rows['strategy'].iloc[0]}")


def _slice(
    comparison: Comparison, free: list[str | None], where: Mapping[str, Any] | None
) -> tuple[pd.DataFrame, list[str], str]:
    """A row for each cell of a slice of the sweep, its free keys, and the others in words.

    `free` has the key for each axis of the plot, or None where one is to be chosen.
    """
    swept, where = swept_names(comparison.run.scenario), dict(where or {})
    for name in (*free, *where):
        if name and name not in swept:
            raise InputError(f"'{name}' is not swept", did_you_mean(name, swept))
    spare = [name for name in swept if name not in (*free, *where)]
    if len(spare) < free.count(None):
        raise InputError(f"this plot needs {len(free)} swept keys to vary", "add to the sweep")
    rows = first_strategy_rows(comparison.table)
    spare.sort(key=lambda name: -rows[name].nunique())
    keys = [name or spare.pop(0) for name in free]
    where |= {name: rows[name].iloc[0] for name in spare}
    for name, value in where.items():
        rows = rows[rows[name] == value]
        if rows.empty:
            raise InputError(f"no cell has {name} = {value}", "see run.cells for the values")
    return rows, keys, _settings(where)


def _settings(values: Mapping[str, Any]) -> str:
    def text(value: Any) -> str:
        return f"{value:.6g}" if isinstance(value, float) else str(value)[:24]

    return literal(", ".join(f"{name} = {text(value)}" for name, value in values.items()))


def _phase(regime: str, period: float) -> str:
    if regime != "cycle":
        return regime.replace("_", " ")
    return f"period {period:.0f}" if period <= 4 else "longer period"


def _is_geometric(values: Floats) -> bool:
    """Whether the values are spread widely, and more evenly in their logarithms."""
    if not is_spread_by_ratios(pd.Series(values)):
        return False
    logs, gaps = np.diff(np.log(values)), np.diff(values)
    return bool(logs.max() / logs.min() <= gaps.max() / gaps.min())


def _cell_edges(values: pd.Series, ax: Axes, axis: str) -> tuple[Any, Floats]:
    """Each value's place along an axis, and the edges between places. Sets the axis up."""
    numeric = pd.api.types.is_numeric_dtype(values) and values.nunique() > 1
    places, levels = pd.factorize(values, sort=numeric)
    if not numeric:
        ticks = range(0, len(levels), math.ceil(len(levels) / MOST_TICKS))
        getattr(ax, f"set_{axis}ticks")(ticks, [literal(str(levels[at]))[:24] for at in ticks])
        return places, np.arange(-0.5, len(levels), dtype=np.float64)
    geometric = _is_geometric(centres := np.array(levels, float))
    ax.set(**{f"{axis}scale": "log" if geometric else "linear"})
    padded = np.pad(np.log(centres) if geometric else centres, 1, "reflect", reflect_type="odd")
    edges = (padded[1:] + padded[:-1]) / 2
    edges = edges if geometric or centres[0] <= 0 else np.maximum(edges, 0)
    return places, np.exp(edges) if geometric else edges


def _last_shares(pieces: Iterable[Any], rows: pd.DataFrame) -> pd.DataFrame:
    """How often each cell's last steps visit each share, for its strategy in `rows`."""
    first = np.maximum(rows["from_step"], rows["to_step"] + 1 - _STEPS_A_CELL)
    shown = rows[["group", "strategy"]].astype(str).assign(first=first).reset_index()
    wanted = (pc.field("replicate") == 0) & (pc.field("step") >= int(first.min()))
    kept = [piece.filter(wanted) for piece in pieces]
    names = ["cell", "step", "group", "strategy", "share"]
    found = pa.concat_tables([piece.select(names) for piece in kept], promote_options="permissive")
    late = found.to_pandas().merge(shown).query("step >= first")
    return late[["cell", "share"]].round(3).value_counts().reset_index(name="visits")
