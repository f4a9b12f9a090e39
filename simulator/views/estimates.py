"""Figures of a fit."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from simulator.errors import InputError
from simulator.estimation.fit import Fit
from simulator.views.style import PALETTE, POPULATION, axes_or_new, finish, house_style, literal


@house_style()
def plot_fitted_shares(fit: Fit, ax: Axes | None = None) -> Axes:
    """Draw each strategy's observed share of the choices (dots) and its fitted share (line).

    The fitted share at a step is the subjects' mean probability of choosing the strategy. If there
    are more strategies than colours, the most used ones are drawn.

    Parameters
    ----------
    fit : Fit
        What `estimate` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw. Unless given, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import simulator
    >>> run = simulator.run("two-road-experiment", overrides={"run.replicates": 4})
    >>> fit = simulator.estimate(run.panel, fix={"kappa": 0})
    >>> from simulator.views.estimates import plot_fitted_shares
    >>> plot_fitted_shares(fit).get_legend_handles_labels()[1]
    ['main', 'side']
    """
    ax, log, strategies = axes_or_new(ax), fit.log, fit.histories.strategies
    counts = fit.histories.counts[log.step_of_row]
    observed = pd.DataFrame(counts / counts.sum(axis=1, keepdims=True)).groupby(log.step).mean()
    steps = log.step[np.argsort(log.table.frame.index, kind="stable")]
    fitted = fit.fitted().iloc[:, -len(strategies) :].fillna(0).groupby(steps).mean()
    for index in observed.mean().nlargest(len(PALETTE)).index.sort_values():
        (line,) = ax.plot(fitted.iloc[:, index], label=literal(strategies[index]))
        ax.plot(observed[index], "o", color=line.get_color(), markersize=2.5, alpha=0.7)
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return finish(ax, "Observed (dots) and fitted shares", "step", "share of choices")


@house_style()
def plot_endowments(
    fit: Fit, endowments: Iterable[float] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw δ and its 95% interval against the endowment, which turns costs into payoffs.

    Parameters
    ----------
    fit : Fit
        A fit to a panel of costs, without `by`.
    endowments : iterable of float, optional
        The endowments to refit for. Unless given, those of `Fit.by_endowment`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. Unless given, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import simulator
    >>> run = simulator.run("two-road-experiment", overrides={"run.replicates": 4})
    >>> costs = run.panel[["replicate", "agent", "step", "choice"]].assign(
    ...     cost_main=40 - run.panel["payoff_main"], cost_side=40 - run.panel["payoff_side"]
    ... )
    >>> fit = simulator.estimate(costs, fix={"kappa": 0}, endowment=40)
    >>> from simulator.views.estimates import plot_endowments
    >>> plot_endowments(fit, [20, 40, 60]).lines[0].get_xdata().tolist()
    [20, 40, 60]
    """
    if len(fit.units) > 1:
        raise InputError("this draws one fit", "estimate without by")
    ax, table = axes_or_new(ax), fit.by_endowment(endowments).reset_index()
    band = table["endowment"], table["delta_low"], table["delta_high"]
    ax.fill_between(*band, color=POPULATION, alpha=0.2, linewidth=0, label="95% interval")
    ax.plot(table["endowment"], table["delta"], "o-", color=POPULATION, markersize=3)
    ax.set_ylim(-0.02, 1.02)
    return finish(ax, "δ depends on the endowment", "endowment", "δ")
