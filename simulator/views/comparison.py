"""Plots of a population beside its limit: over time, and as a distribution."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from simulator.comparison.approach import cautions
from simulator.comparison.comparison import Comparison
from simulator.compiled.jit import Floats
from simulator.errors import InputError, did_you_mean
from simulator.views.focus import (
    EARLY_STEPS,
    Excerpts,
    StrategyFocus,
    band,
    event_steps,
    focus_on,
    limit_label,
    population_label,
)
from simulator.views.loads import plot_flows, plot_loads
from simulator.views.style import (
    GUIDE,
    LIMIT,
    LIMIT_BAND,
    POPULATION,
    SEWA,
    axes_or_new,
    finish,
    house_style,
    literal,
    new_figure,
    shortened,
)
from simulator.views.sweeps import is_spread_by_ratios, plot_means, plot_sweep

MOST_MARKED_EVENTS = 50
_QUANTITIES = {
    "share": "Share on",
    "discounted_cost": "Discounted cost of",
    "perturbed_cost": "Perturbed cost of",
}


@house_style()
def plot_first_steps(
    comparison: Comparison | StrategyFocus,
    ax: Axes | None = None,
    column: str = "share",
    *,
    cell: int = 0,
    group: str | None = None,
    strategy: str | None = None,
) -> Axes:
    """Plot a strategy's first 60 steps, in the population and in the limit.

    Dots are the first replicate, a band holds the middle 90% of the replicates, and a black line is
    the limit. Where that is not the sEWA limit, green dashes show this beside it.

    Parameters
    ----------
    comparison
        A run beside its limit, from `simulator.compare`.
    ax
        The axes to draw on. By default, new ones.
    column
        `share`, `discounted_cost` or `perturbed_cost`.
    cell
        The cell to show, if the run is a sweep.
    group, strategy
        Whose share to show. By default, the one that varies most for its group's size.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If the run recorded no trace, skipped steps, or kept only its last steps.

    Examples
    --------
    >>> import simulator
    >>> from simulator.views.comparison import plot_first_steps
    >>> run = simulator.run("two-cycle", overrides={"run.steps": 100, "run.replicates": 2})
    >>> ax = plot_first_steps(simulator.compare(run), strategy="route2")
    >>> ax.get_ylabel()
    'Share on route2'
    >>> ax.get_legend_handles_labels()[1]
    ['sEWA limit', 'N = 10,000', '90% of replicates']
    """
    focus = focus_on(comparison, cell, group, strategy)
    label = _quantity(focus, column)
    own, limit = (s.early[s.early["step"] < EARLY_STEPS] for s in (focus.population, focus.limit))
    if own.empty:
        raise InputError("the record has only the last steps", "run it without record.last")
    _require_values(own[column], label)
    ax = axes_or_new(ax)
    _draw_steps(ax, focus, own, limit, column)
    if focus.shows_sewa:
        draw_sewa(ax, focus.sewa_start["step"], focus.sewa_start[column])
    _mark_events(ax, focus, EARLY_STEPS)
    return finish(ax, "The first steps", "Step", label)


@house_style()
def plot_whole_run(
    comparison: Comparison | StrategyFocus,
    ax: Axes | None = None,
    column: str = "share",
    *,
    cell: int = 0,
    group: str | None = None,
    strategy: str | None = None,
) -> Axes:
    """Plot a strategy over the whole run, in the first replicate and in the limit.

    A run of up to 200 steps is drawn step by step. A longer one is drawn as the range covered in
    each bin of steps, so a cycle is a wide band and a fixed point is a line.

    Parameters
    ----------
    comparison
        A run beside its limit, from `simulator.compare`.
    ax
        The axes to draw on. By default, new ones.
    column
        `share`, `discounted_cost` or `perturbed_cost`.
    cell
        The cell to show, if the run is a sweep.
    group, strategy
        Whose share to show. By default, the one that varies most for its group's size.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If the run recorded no trace, or skipped steps.

    Examples
    --------
    >>> import simulator
    >>> from simulator.views.comparison import plot_whole_run
    >>> run = simulator.run("two-cycle", overrides={"run.steps": 100, "run.replicates": 2})
    >>> ax = plot_whole_run(simulator.compare(run), column="discounted_cost", strategy="route1")
    >>> ax.get_ylabel()
    'Discounted cost of route1'
    """
    focus = focus_on(comparison, cell, group, strategy)
    label = _quantity(focus, column)
    _require_values(focus.population.whole[column]["min"], label)
    ax = _draw_run(axes_or_new(ax), focus, focus.population, focus.limit, column)
    return finish(ax, "The whole run", "Step", label)


@house_style()
def plot_social_cost(
    comparison: Comparison | StrategyFocus,
    ax: Axes | None = None,
    *,
    cell: int = 0,
    group: str | None = None,
    strategy: str | None = None,
) -> Axes:
    """Plot the mean cost per agent, without tolls, over the whole run.

    The population and its limit are drawn as in `plot_whole_run`.

    Parameters
    ----------
    comparison
        A run beside its limit, from `simulator.compare`.
    ax
        The axes to draw on. By default, new ones.
    cell
        The cell to show, if the run is a sweep.
    group, strategy
        Accepted as in the other plots. The cost is always that of the whole population.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If the run did not record `totals`, or skipped steps.

    Examples
    --------
    >>> import simulator
    >>> from simulator.views.comparison import plot_social_cost
    >>> run = simulator.run("two-cycle", overrides={"run.steps": 100, "run.replicates": 2})
    >>> plot_social_cost(simulator.compare(run)).get_ylabel()
    'Mean cost per agent'
    """
    focus = focus_on(comparison, cell, group, strategy)
    own, limit = focus.social_costs
    ax = _draw_run(axes_or_new(ax), focus, own, limit, "social_cost")
    if is_spread_by_ratios(pd.concat([s.whole["social_cost"].stack() for s in (own, limit)])):
        ax.set_yscale("log")
    return finish(ax, "Social cost", "Step", "Mean cost per agent")


@house_style()
def plot_distribution(
    comparison: Comparison | StrategyFocus,
    ax: Axes | None = None,
    *,
    cell: int = 0,
    group: str | None = None,
    strategy: str | None = None,
) -> Axes:
    """Plot histograms of a strategy's share after the burn-in, in the population and the limit.

    The replicates are pooled. A limit that rests at one share is drawn as an upright line.

    Parameters
    ----------
    comparison
        A run beside its limit, from `simulator.compare`.
    ax
        The axes to draw on. By default, new ones.
    cell
        The cell to show, if the run is a sweep.
    group, strategy
        Whose share to show. By default, the one that varies most for its group's size.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If the run recorded no trace, or skipped steps.

    Examples
    --------
    >>> import simulator
    >>> from simulator.views.comparison import plot_distribution
    >>> run = simulator.run("two-cycle", overrides={"run.steps": 100, "run.replicates": 2})
    >>> ax = plot_distribution(simulator.compare(run), strategy="route1")
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('Share on route1', 'Fraction of steps')
    """
    focus = focus_on(comparison, cell, group, strategy)
    own, limit = (series.late["share"].to_numpy() for series in (focus.population, focus.limit))
    ax = axes_or_new(ax)
    grain = 1 / (focus.rows["group_size"].iloc[0] * focus.setup.batch)
    # Bins hold equally many of the shares that can occur, or the bars would form a comb.
    both = np.concatenate([own, limit])
    width = grain * max(1, round(np.ptp(both) / grain / 60))
    first = (np.floor(both.min() / grain) - 0.5) * grain - width
    bins = first + width * np.arange((both.max() - first) // width + 3)
    shared = {"bins": bins, "stat": "probability", "element": "step", "ax": ax}
    sns.histplot(x=own, color=POPULATION, alpha=0.5, lw=0, label=population_label(focus), **shared)
    last = focus.rows.iloc[-1]
    is_at_rest = last["limit_variance"] < (width / 100) ** 2  # though its particles may jitter
    if is_at_rest or np.ptp(limit) < width / 100:
        share = last["limit_mean_share"] if is_at_rest else limit[-1]
        ax.axvline(share, color=LIMIT, lw=1, label=limit_label(focus))
    else:
        sns.histplot(x=limit, color=LIMIT, fill=False, lw=0.9, label=limit_label(focus), **shared)
    ax.xaxis.set_major_locator(MaxNLocator(4))
    return finish(ax, "After the burn-in", f"Share on {focus.name}", "Fraction of steps")


@house_style()
def comparison_figure(comparison: Comparison) -> Figure:
    """Draw the figure that `ewasim run` saves.

    Its plots depend on the run: trends for a sweep, costs and loads for a network, and otherwise
    shares and costs over time, or their means if the trace is incomplete.

    Parameters
    ----------
    comparison
        A run beside its limit, from `simulator.compare`.

    Returns
    -------
    matplotlib.figure.Figure
        A figure of two or four plots, which `save_figure` can save.

    Examples
    --------
    >>> import simulator
    >>> from simulator.views.comparison import comparison_figure
    >>> run = simulator.run("two-cycle", overrides={"run.steps": 100, "run.replicates": 2})
    >>> figure = comparison_figure(simulator.compare(run))
    >>> [ax.get_title("left") for ax in figure.axes]
    ['The first steps', 'The whole run', 'The first steps', 'After the burn-in']
    """
    scenario, setup = comparison.run.scenario, comparison.run.scenario.setup()
    if scenario.sweep.axes:
        figure, axes = new_figure(1, 2)
        plot_sweep(comparison, axes[0], "social_cost" if setup.roads else "mean_share")
        plot_sweep(comparison, axes[1], "wasserstein")
    elif setup.roads:
        figure, axes = new_figure(1, 2, panel=(4.8, 4.0))
        has_totals = "totals" in setup.recorded and setup.record_every == 1
        plot_left = plot_social_cost if has_totals else plot_means
        plot_right = plot_loads if setup.roads.places is None else plot_flows
        plot_left(comparison, axes[0])
        plot_right(comparison, axes[1])
    elif setup.keeps_whole_trace:
        focus = StrategyFocus(comparison)
        figure, axes = new_figure(2, 2)
        plot_first_steps(focus, axes[0])
        plot_whole_run(focus, axes[1])
        if focus.population.early.query(f"step < {EARLY_STEPS}")["discounted_cost"].notna().any():
            plot_first_steps(focus, axes[2], "discounted_cost")
        else:  # the strategy opens later
            plot_means(comparison, axes[2], "mean_discounted_cost")
        plot_distribution(focus, axes[3])
    else:  # a thinned trace could show a cycle as a fixed point
        figure, axes = new_figure(1, 2)
        plot_means(comparison, axes[0], "mean_share")
        plot_means(comparison, axes[1], "mean_discounted_cost")
    figure.suptitle(literal(shortened(scenario.name, 80)), fontweight="bold", x=0.01, ha="left")
    if notes := cautions(comparison.table, scenario.setup):
        note = "\n".join(textwrap.fill(each, 140) for each in notes)
        figure.supxlabel(note, fontsize="small", x=0.01, ha="left")
    return figure


def draw_steps(
    ax: Axes, own: tuple[Any, Any], limit: tuple[Any, Any], labels: tuple[str, str]
) -> None:
    """A population's dots and its limit's line, each given as steps and values."""
    (steps, values), (limit_steps, limit_values) = own, limit
    label_of_own, label_of_limit = labels
    style = "-" if len(limit_steps) > 1 else "_"
    ax.plot(limit_steps, limit_values, style, color=LIMIT, lw=0.9, ms=20, label=label_of_limit)
    ax.plot(steps, values, "o-", color=POPULATION, lw=0.5, ms=2.5, label=label_of_own)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def draw_sewa(ax: Axes, steps: Any, values: Any) -> None:
    """The sEWA limit, faint and behind the limit that the population is compared with."""
    ax.plot(steps, values, "--", color=SEWA, lw=0.7, alpha=0.7, zorder=0.5, label="sEWA limit")


def _quantity(focus: StrategyFocus, column: str) -> str:
    if column not in _QUANTITIES:
        raise InputError(f"cannot plot '{column}'", did_you_mean(column, _QUANTITIES))
    return f"{_QUANTITIES[column]} {focus.name}"


def _require_values(values: pd.Series, label: str) -> None:
    if not np.isfinite(values).any():
        raise InputError(
            f"the {label[0].lower()}{label[1:]} is not defined in these steps",
            "it needs an open strategy, and a perturbed cost needs agents with one η and one λ > 0",
        )


def _draw_steps(
    ax: Axes, focus: StrategyFocus, own: pd.DataFrame, limit: pd.DataFrame, name: str
) -> None:
    first, labels = own[own["replicate"] == 0], (population_label(focus), limit_label(focus))
    draw_steps(ax, (first["step"], first[name]), (limit["step"], limit[name]), labels)
    if own["replicate"].nunique() > 1:
        steps, low, high = band(own, name)
        ax.fill_between(
            steps, low, high, color=POPULATION, alpha=0.2, lw=0, label="90% of replicates"
        )


def _draw_run(ax: Axes, focus: StrategyFocus, own: Excerpts, limit: Excerpts, column: str) -> Axes:
    steps = focus.setup.steps
    _mark_events(ax, focus, steps)
    if focus.bin_width == 1:
        _draw_steps(ax, focus, own.early, limit.early, column)
        return ax

    def outline(series: Excerpts) -> Floats:
        """Steps, lows and highs, with both ends of each bin."""
        bins = series.whole[column]
        edges = np.append(bins.index, steps).repeat(2)[1:-1]
        return np.array([edges, *bins.to_numpy().repeat(2, axis=0).T])

    edges, limit_low, limit_high = outline(limit)
    # Chaos has a ragged outline, which would draw the eye if it were dark.
    rim = (LIMIT, 0.35 if focus.is_chaotic else 1.0)
    ax.fill_between(
        edges, limit_low, limit_high, fc=LIMIT_BAND, ec=rim, lw=0.4, label=limit_label(focus)
    )
    own_edges, low, high = outline(own)
    ax.fill_between(
        own_edges, low, high, color=POPULATION, alpha=0.55, lw=0.9, label=population_label(focus)
    )
    for bound in (limit_low, limit_high):  # again, or the population would hide them
        ax.plot(edges, bound, color=rim, lw=0.6)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    return ax


def _mark_events(ax: Axes, focus: StrategyFocus, stop: int) -> None:
    steps = [step for step in event_steps(focus.setup) if step < stop]
    if len(steps) <= MOST_MARKED_EVENTS:
        for step in steps:
            ax.axvline(step, color=GUIDE, lw=0.8, ls=":")
