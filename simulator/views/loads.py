"""The long-run load on each resource. It follows from the summary, so any run has it."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from simulator.comparison.comparison import Comparison
from simulator.errors import InputError
from simulator.views.networks import plot_link_map
from simulator.views.style import GUIDE, POPULATION, axes_or_new, finish, house_style


def mean_loads(comparison: Comparison, cell: int = 0, stretch: int = -1) -> pd.DataFrame:
    """Give each resource's mean load after the burn-in, in the population and in the limit.

    Parameters
    ----------
    comparison
        A run beside its limit, from `simulator.compare`.
    cell
        The cell to show, if the run is a sweep.
    stretch
        Which stretch between events, counted from 0. By default, the last.

    Returns
    -------
    pandas.DataFrame
        The columns `load` and `limit_load`, indexed by resource.

    Raises
    ------
    InputError
        If the burn-in covers the whole stretch.

    Examples
    --------
    >>> import simulator
    >>> from simulator.views.loads import mean_loads
    >>> run = simulator.run("stable", overrides={"run.steps": 100, "run.replicates": 2})
    >>> mean_loads(simulator.compare(run)).round(2)
              load  limit_load
    resource
    route1    0.42        0.42
    route2    0.58        0.58
    """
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
    """Plot each resource's mean load in the population against its mean load in the limit.

    `mean_loads` gives the numbers.

    Parameters
    ----------
    comparison
        A run beside its limit, from `simulator.compare`.
    ax
        The axes to draw on. By default, new ones.
    cell
        The cell to show, if the run is a sweep.
    stretch
        Which stretch between events, counted from 0. By default, the last.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import simulator
    >>> from simulator.views.loads import plot_loads
    >>> run = simulator.run("stable", overrides={"run.steps": 100, "run.replicates": 2})
    >>> plot_loads(simulator.compare(run)).get_title("left")
    'Loads, steps 50 to 99'
    """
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
    """Draw a network's mean loads on a map of its links.

    Parameters
    ----------
    comparison
        A run beside its limit, from `simulator.compare`.
    ax
        The axes to draw on. By default, new ones.
    cell
        The cell to show, if the run is a sweep.
    stretch
        Which stretch between events, counted from 0. By default, the last.
    since
        An earlier stretch. If it is given, the map shows how the loads have changed since then.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    InputError
        If the game is not a network with coordinates in `game.nodes`.

    Examples
    --------
    >>> import simulator
    >>> from simulator.views.loads import plot_flows
    >>> run = simulator.run("grid", overrides={"run.steps": 20, "run.replicates": 1, "events": []})
    >>> plot_flows(simulator.compare(run)).get_title("left")
    'Link flows, steps 10 to 19'
    """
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
    shown = comparison.run.scenario.setup(cell).stretches[stretch]
    return f"steps {shown.settled_step:,} to {shown.stop_step - 1:,}"
