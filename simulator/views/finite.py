"""What a finite population does within one run: its noise, its return map and its sorting."""

import math
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from matplotlib.axes import Axes

from simulator.comparison.comparison import Comparison
from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.theory.two_routes import as_sewa_map
from simulator.views.focus import (
    StrategyFocus,
    focus_on,
    limit_label,
    population_label,
    require_steps,
    require_unthinned,
)
from simulator.views.spectrum import plot_spectrum, spectrum
from simulator.views.style import (
    GUIDE,
    LIMIT,
    POPULATION,
    axes_or_new,
    finish,
    house_style,
)

__all__ = ["plot_return_map", "plot_sorting", "plot_spectrum", "spectrum"]

_MOST_POINTS, MOST_AGENTS, _STEP_BINS = 6000, 400, 250


@house_style()
def plot_return_map(
    comparison: Comparison | StrategyFocus,
    ax: Axes | None = None,
    *,
    cell: int = 0,
    group: str | None = None,
    strategy: str | None = None,
) -> Axes:
    """Plot each share after the burn-in against the share one step before.

    The limit is drawn in black: as its graph if it is the sEWA map, and otherwise as its own orbit.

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
    >>> from simulator.views.finite import plot_return_map
    >>> run = simulator.run("two-cycle", overrides={"run.steps": 100, "run.replicates": 2})
    >>> ax = plot_return_map(simulator.compare(run), strategy="route1")
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('Share on route1', 'Share one step later')
    """
    focus = focus_on(comparison, cell, group, strategy)
    shares, ax = _late_shares(focus), axes_or_new(ax)
    shares = shares[:, -max(_MOST_POINTS // len(shares), 2) :]
    stretch = (focus.setup.as_sewa() if focus.kind == "sewa" else focus.setup).stretches[-1]
    ax.axline((shares[0, 0], shares[0, 0]), slope=1, color=GUIDE, lw=0.6)
    look: dict[str, Any] = {"ms": 2, "mew": 0, "alpha": 0.4, "rasterized": True}
    ax.plot(shares[:, :-1].ravel(), shares[:, 1:].ravel(), "o", color=POPULATION, **look)
    ax.plot([], [], "o", ms=3, color=POPULATION, label=population_label(focus))
    if sewa := as_sewa_map(stretch, focus.kind):
        x = np.linspace(0, 1, 2001)
        graph = np.array([x, sewa(x)])
        graph = graph if focus.strategy == stretch.cohorts[0].strategies[0] else 1 - graph
        ax.plot(*graph, color=LIMIT, lw=0.9, label=limit_label(focus))
    else:
        orbit = focus.limit.late["share"].to_numpy()[-_MOST_POINTS:]
        ax.plot(orbit[:-1], orbit[1:], "+", ms=4, mew=0.6, color=LIMIT, label=limit_label(focus))
    ax.locator_params(axis="x", nbins=5)
    return finish(ax, "Return map", f"Share on {focus.name}", "Share one step later")


@house_style()
def plot_sorting(
    comparison: Comparison | StrategyFocus,
    ax: Axes | None = None,
    *,
    cell: int = 0,
    group: str | None = None,
    strategy: str | None = None,
) -> Axes:
    """Plot each recorded agent's probability of a strategy over time, as a row of colours.

    It shows up to 400 agents of the first replicate, ordered by how they end. If the agents stay
    alike, all rows look the same. If they sort into specialists, the rows split into dark and
    light.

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
        If `record.agents` followed no agent that has this strategy.

    Examples
    --------
    >>> import simulator
    >>> from simulator.views.finite import plot_sorting
    >>> changes = {"run.steps": 100, "run.replicates": 1, "record.agents": 5}
    >>> run = simulator.run("two-cycle", overrides=changes)
    >>> ax = plot_sorting(simulator.compare(run))
    >>> ax.collections[0].get_array().shape  # agents, steps
    (5, 100)
    """
    focus = focus_on(comparison, cell, group, strategy)
    column = f"probability_{focus.strategy}"
    width = math.ceil(focus.setup.steps / _STEP_BINS)
    wanted = ["replicate", "agent", "step", "group", column]
    sums, agents = [], None
    for piece in focus.comparison.run.pieces("panel", [focus.setup.cell], wanted):
        mine = piece.filter((pc.field("replicate") == 0) & (pc.field("group") == focus.group))
        rows = mine.select(["agent", "step", column]).to_pandas().dropna()
        if len(rows):
            agents = rows["agent"].unique()[:MOST_AGENTS] if agents is None else agents
            rows = rows[rows["agent"].isin(agents)]
            bins = [rows["agent"], rows["step"] // width * width]
            sums.append(rows.groupby(bins)[column].agg(["sum", "count"]))
    if not sums:
        cause = f"the panel has no probabilities of {focus.name}"
        raise InputError(cause, "raise record.agents, or choose another group")
    total = pd.concat(sums).groupby(level=[0, 1]).sum()
    means, ax = (total["sum"] / total["count"]).unstack(), axes_or_new(ax)
    ending = means.iloc[:, -max(means.shape[1] // 10, 1) :].mean(axis=1).round(2)
    means = means.iloc[np.lexsort([means.mean(axis=1), ending])]
    steps, places = [*means.columns, means.columns[-1] + width], np.arange(len(means) + 1)
    mesh = ax.pcolormesh(steps, places, means, vmin=0, vmax=1, cmap="cividis", rasterized=True)
    ax.figure.colorbar(mesh, ax=ax).set_label(f"Probability of {focus.name}", parse_math=False)
    return finish(ax, f"Agents one by one, {population_label(focus)}", "Step", "Agent, in order")


def _late_shares(focus: StrategyFocus) -> Floats:
    """The shares [replicate, step] at the end of the last stretch."""
    require_unthinned(focus.setup)
    late = focus.population.late.pivot(index="replicate", columns="step", values="share")
    require_steps(late.shape[1], 2)
    return np.array(late, float)
