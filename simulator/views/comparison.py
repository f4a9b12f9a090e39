"""A population beside its limit."""

from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from simulator.deviations.verdict import LIMIT_NAMES
from simulator.runs.comparison import Comparison
from simulator.views.series import Focus, band, event_steps
from simulator.views.style import (
    GUIDE,
    LIMIT,
    POPULATION,
    axes_or_new,
    finish,
    house_style,
    literal,
    new_figure,
)
from simulator.views.sweeps import plot_means, plot_sweep

_QUANTITIES = {
    "share": "Share on",
    "discounted_cost": "Discounted cost of",
    "perturbed_cost": "Perturbed cost of",
}


def focus_on(subject: "Comparison | Focus", choice: dict[str, Any]) -> Focus:
    """A focus from a comparison and any of `cell`, `group` and `strategy`."""
    return subject if isinstance(subject, Focus) else Focus(subject, **choice)


def population_label(focus: Focus) -> str:
    """Such as 'N = 1,000'."""
    return f"N = {focus.setup.spec.population.agents:,}"


def limit_label(focus: Focus) -> str:
    """Such as 'sEWA limit'."""
    return f"{LIMIT_NAMES[focus.kind]} limit" + (
        ", nearby start" if focus.rows["limit_nudged"].any() else ""
    )


@house_style()
def plot_first_steps(
    subject: "Comparison | Focus", ax: Axes | None = None, column: str = "share", **choice: Any
) -> Axes:
    """The first steps of one replicate, over the band of all and the limit's path.

    `column` is `share`, `discounted_cost` or `perturbed_cost`; `cell`, `group` and `strategy`
    choose what to show, here and in the other plots.
    """
    focus, ax = focus_on(subject, choice), axes_or_new(ax)
    rows, limit = focus.population.early, focus.limit.early
    first = rows[rows["replicate"] == 0]
    ax.plot(limit["step"], limit[column], color=LIMIT, lw=0.9, label=limit_label(focus))
    ax.plot(
        first["step"],
        first[column],
        "o-",
        color=POPULATION,
        lw=0.5,
        ms=2.5,
        label=population_label(focus),
    )
    if rows["replicate"].nunique() > 1:
        ax.fill_between(
            *band(rows, column), color=POPULATION, alpha=0.2, lw=0, label="90% of replicates"
        )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return finish(ax, "The first steps", "Step", f"{_QUANTITIES[column]} {focus.name}")


@house_style()
def plot_whole_run(
    subject: "Comparison | Focus", ax: Axes | None = None, column: str = "share", **choice: Any
) -> Axes:
    """The range that the first replicate and the limit cover, over the whole run."""
    focus, ax = focus_on(subject, choice), axes_or_new(ax)
    own, limit = focus.population.whole[column], focus.limit.whole[column]
    if focus.setup.spec.run.steps == len(limit):  # a bin for each step
        ax.plot(own.index, own["min"], color=POPULATION, lw=0.8, label=population_label(focus))
    else:
        ax.fill_between(
            own.index,
            own["min"],
            own["max"],
            color=POPULATION,
            alpha=0.6,
            lw=0.8,
            label=f"{population_label(focus)}, range",
        )
    ax.plot(limit.index, limit["min"], color=LIMIT, lw=0.7, label=limit_label(focus))
    ax.plot(limit.index, limit["max"], color=LIMIT, lw=0.7)
    for step in event_steps(focus.setup):
        ax.axvline(step, color=GUIDE, lw=0.8, ls=":")
    return finish(ax, "The whole run", "Step", f"{_QUANTITIES[column]} {focus.name}")


@house_style()
def plot_distribution(subject: "Comparison | Focus", ax: Axes | None = None, **choice: Any) -> Axes:
    """How the share is distributed after the burn-in, in the population and in the limit."""
    focus, ax = focus_on(subject, choice), axes_or_new(ax)
    own, limit = (series.late["share"].to_numpy() for series in (focus.population, focus.limit))
    cohort = next(cohort for cohort in focus.setup.cohorts if cohort.group == focus.group)
    grain = 1 / (cohort.size * focus.setup.spec.population.batch)
    # Bins hold equally many of the shares that can occur, or the bars would form a comb.
    both = np.concatenate([own, limit, [] if len(limit) else [0, 1]])
    width = grain * max(1, round(np.ptp(both) / grain / 60))
    first = (np.floor(both.min() / grain) - 0.5) * grain - width
    bins = first + width * np.arange((both.max() - first) // width + 3)
    shared = {"bins": bins, "stat": "probability", "element": "step", "ax": ax}
    sns.histplot(x=own, color=POPULATION, alpha=0.5, lw=0, label=population_label(focus), **shared)
    if len(limit) and np.ptp(limit) < width / 100:
        ax.axvline(limit[-1], color=LIMIT, lw=1, label=limit_label(focus))
    else:
        sns.histplot(x=limit, color=LIMIT, fill=False, lw=0.9, label=limit_label(focus), **shared)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    return finish(ax, "After the burn-in", f"Share on {focus.name}", "Fraction of steps")


@house_style()
def comparison_figure(comparison: Comparison) -> Figure:
    """The figure that `ewasim run` saves."""
    scenario = comparison.run.scenario
    if scenario.sweep.axes:
        figure, axes = new_figure(1, 2)
        plot_sweep(comparison, axes[0], "mean_share")
        plot_sweep(comparison, axes[1], "wasserstein")
    elif scenario.setup().keeps_whole_trace:
        focus = Focus(comparison)
        figure, axes = new_figure(2, 2)
        plot_first_steps(focus, axes[0])
        plot_whole_run(focus, axes[1])
        plot_first_steps(focus, axes[2], "discounted_cost")
        plot_distribution(focus, axes[3])
    else:  # a thinned trace could show a cycle as a fixed point
        figure, axes = new_figure(1, 2)
        plot_means(comparison, axes[0], "mean_share")
        plot_means(comparison, axes[1], "mean_discounted_cost")
    figure.suptitle(literal(scenario.name), fontweight="bold", x=0.01, ha="left")
    return figure
