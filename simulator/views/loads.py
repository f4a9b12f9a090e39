"""The long-run load on each resource. It follows from the summary, so any run has it."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from simulator.comparison.comparison import Comparison
from simulator.errors import InputError
from simulator.views.networks import plot_link_map
from simulator.views.style import GUIDE, POPULATION, axes_or_new, finish, house_style


def mean_loads(comparison: Comparison, cell: int = 0, stretch: int = -1) -> pd.DataFrame:
    """Each resource's `load` and `limit_load`, averaged over a stretch after its burn-in."""
    setup, rows = comparison.run.scenario.setup(cell), comparison.rows(cell)
    stretch = setup.stretch_number(stretch)
    game, rows = setup.stretches[stretch].game, rows[rows["stretch"] == stretch]
    if rows["mean_share"].isna().all():
        raise InputError("the burn-in covers all of these steps", "lower run.burn_in")
    weights = rows["group_size"] * game.demand / setup.agents
    flows = rows[["mean_share", "limit_mean_share"]].mul(weights, axis=0).to_numpy()
    loads = np.zeros((len(game.resources), 2))
    for strategy, flow in zip(rows["strategy"], flows, strict=True):
        loads[list(game.strategies[strategy])] += flow
    names = pd.Index([resource.name for resource in game.resources], name="resource")
    return pd.DataFrame(loads, names, ["load", "limit_load"])


@house_style()
def plot_loads(
    comparison: Comparison, ax: Axes | None = None, cell: int = 0, stretch: int = -1
) -> Axes:
    """A dot for each resource: its mean load in the population against that in the limit."""
    loads, ax = mean_loads(comparison, cell, stretch), axes_or_new(ax)
    ax.axline((0, 0), slope=1, color=GUIDE, lw=0.8)
    ax.plot(loads["limit_load"], loads["load"], "o", color=POPULATION, ms=3.5, mew=0, alpha=0.7)
    ax.locator_params(nbins=5)
    title = f"Loads, {_steps(comparison, cell, stretch)}"
    return finish(ax, title, "Mean load in the limit", "Mean load in the population")


@house_style()
def plot_flows(
    comparison: Comparison,
    ax: Axes | None = None,
    cell: int = 0,
    stretch: int = -1,
    *,
    since: int | None = None,
) -> Axes:
    """A network's mean loads on a map, or their change `since` an earlier stretch."""
    roads = comparison.run.scenario.setup(cell).roads
    if roads is None or roads.places is None:
        raise InputError("a map needs a network's coordinates", "name their file in game.nodes")
    loads, label = mean_loads(comparison, cell, stretch)["load"], "Mean load"
    title = f"Link flows, {_steps(comparison, cell, stretch)}"
    if since is not None:
        loads, label = loads - mean_loads(comparison, cell, since)["load"], "Change in mean load"
        title = f"Change since {_steps(comparison, cell, since)}"
    ax = plot_link_map(roads.trips.network, roads.places, loads, ax, label=label)
    ax.set_title(title)
    return ax


def _steps(comparison: Comparison, cell: int, stretch: int) -> str:
    span = comparison.run.scenario.setup(cell).stretches[stretch]
    return f"steps {span.settled_step:,} to {span.stop_step - 1:,}"
