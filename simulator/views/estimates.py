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
    """Each strategy's share of the choices by step (dots), and its mean fitted probability."""
    ax, panel = axes_or_new(ax), fit.panel
    counts = panel.steps.counts[panel.step_of_row]
    observed = (
        pd.DataFrame(counts / counts.sum(axis=1, keepdims=True)).groupby(panel.log.step).mean()
    )
    steps = panel.log.step[np.argsort(panel.log.sheet.table.frame.index, kind="stable")]
    fitted = fit.fitted().iloc[:, -len(panel.strategies) :].fillna(0).groupby(steps).mean()
    for index in observed.mean().nlargest(len(PALETTE)).index.sort_values():
        (line,) = ax.plot(fitted.iloc[:, index], label=literal(panel.strategies[index]))
        ax.plot(observed[index], "o", color=line.get_color(), markersize=2.5, alpha=0.7)
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return finish(ax, "Observed (dots) and fitted shares", "step", "share of choices")


@house_style()
def plot_endowments(
    fit: Fit, endowments: Iterable[float] | None = None, ax: Axes | None = None
) -> Axes:
    """How δ and its 95% interval depend on the constant that turns costs into payoffs."""
    if len(fit.units) > 1:
        raise InputError("this draws one fit", "estimate without by")
    ax, table = axes_or_new(ax), fit.by_endowment(endowments).reset_index()
    band = table["endowment"], table["delta_low"], table["delta_high"]
    ax.fill_between(*band, color=POPULATION, alpha=0.2, linewidth=0, label="95% interval")
    ax.plot(table["endowment"], table["delta"], "o-", color=POPULATION, markersize=3)
    ax.set_ylim(-0.02, 1.02)
    return finish(ax, "δ depends on the endowment", "endowment", "δ")
