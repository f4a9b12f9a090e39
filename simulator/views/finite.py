"""What a finite population does within one run: its noise, its return map and its sorting."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from matplotlib.axes import Axes

from simulator.compiled.jit import Floats
from simulator.deviations.reference import reference
from simulator.errors import InputError
from simulator.runs.comparison import Comparison
from simulator.theory.noise import Noise
from simulator.theory.two_routes import as_sewa_map
from simulator.views.comparison import focus_on, limit_label, population_label
from simulator.views.series import Focus, require_unthinned
from simulator.views.style import (
    GUIDE,
    LIMIT,
    POPULATION,
    THEORY,
    axes_or_new,
    finish,
    house_style,
)

_SHORTEST_WINDOW, _LONGEST_WINDOW, _FEWEST_WINDOWS = 16, 64, 4
_MOST_POINTS, MOST_AGENTS, _STEP_BINS = 6000, 400, 250


def spectrum(subject: "Comparison | Focus", **choice: Any) -> pd.DataFrame:
    """The share's spectrum after the burn-in, by Welch's (1967) method.

    The columns are `frequency` in radians a step, `power`, its standard error over replicates
    `power_se`, and `predicted`, which is missing where noise theory does not hold. Where it holds
    around a cycle, each phase's mean is taken out first, so that the noise alone is left.
    """
    from scipy import signal

    focus = focus_on(subject, choice)
    shares = _late_shares(focus, _SHORTEST_WINDOW * _FEWEST_WINDOWS)
    holds = focus.rows["prediction"].iloc[-1] == "holds"
    noise = reference(focus.setup, "mean_field")[-1].noise if holds else None
    period = len(noise.phase_means) if isinstance(noise, Noise) else 1
    for phase in range(period):
        shares[:, phase::period] -= shares[:, phase::period].mean(axis=1, keepdims=True)
    window = min(shares.shape[1] // _FEWEST_WINDOWS // 2 * 2, _LONGEST_WINDOW)
    _, both_sides = signal.welch(shares, nperseg=window, detrend=False, return_onesided=False)
    bins = np.arange(1, window // 2 + 1)
    frequency, power = 2 * np.pi * bins / window, pd.DataFrame(both_sides[:, bins])
    table = pd.DataFrame({"frequency": frequency, "power": power.mean(), "power_se": power.sem()})
    if not isinstance(noise, Noise):
        return table.assign(predicted=np.nan)
    rows = focus.comparison.rows(focus.setup.cell)
    slot = rows[rows["stretch"] == rows["stretch"].max()].index.get_loc(focus.rows.index[-1])
    return table.assign(predicted=noise.spectrum(frequency)[:, slot])


@house_style()
def plot_spectrum(subject: "Comparison | Focus", ax: Axes | None = None, **choice: Any) -> Axes:
    """`spectrum` with two standard errors, over noise theory's where that holds.

    `cell`, `group` and `strategy` choose what to show, here and in the other plots.
    """
    focus = focus_on(subject, choice)
    table, ax = spectrum(focus), axes_or_new(ax)
    ax.errorbar(
        table["frequency"],
        table["power"],
        2 * table["power_se"].fillna(0),
        fmt="o",
        ms=2.5,
        lw=0.8,
        color=POPULATION,
        label=population_label(focus),
    )
    if table["predicted"].notna().all():
        ax.plot(table["frequency"], table["predicted"], color=THEORY, label="noise theory")
    if table["power"].min() > 1e-25:  # a frozen population has only rounding errors to show
        ax.set_yscale("log")
    ax.set_xticks(np.linspace(0, np.pi, 5), ["0", "π/4", "π/2", "3π/4", "π"])
    return finish(ax, "Spectrum", "Frequency (radians a step)", f"Power of {focus.name}'s share")


@house_style()
def plot_return_map(subject: "Comparison | Focus", ax: Axes | None = None, **choice: Any) -> Axes:
    """Each share against the one before, after the burn-in.

    Beneath is the limit's graph if that is the sEWA map, and otherwise the limit's own orbit.
    """
    focus = focus_on(subject, choice)
    shares, ax = _late_shares(focus, 2), axes_or_new(ax)
    shares = shares[:, -max(_MOST_POINTS // len(shares), 2) :]
    segment = (focus.setup.as_sewa() if focus.kind == "sewa" else focus.setup).segments[-1]
    ax.axline((shares[0, 0], shares[0, 0]), slope=1, color=GUIDE, lw=0.6)
    look: dict[str, Any] = {"ms": 2, "mew": 0, "alpha": 0.4, "rasterized": True}
    ax.plot(shares[:, :-1].ravel(), shares[:, 1:].ravel(), "o", color=POPULATION, **look)
    ax.plot([], [], "o", ms=3, color=POPULATION, label=population_label(focus))
    if sewa := as_sewa_map(segment, focus.kind):
        x = np.linspace(0, 1, 2001)
        graph = np.array([x, sewa(x)])
        graph = graph if focus.strategy == segment.cohorts[0].strategies[0] else 1 - graph
        ax.plot(*graph, color=LIMIT, lw=0.9, label=limit_label(focus))
    else:
        orbit = focus.limit.late["share"].to_numpy()[-_MOST_POINTS:]
        ax.plot(orbit[:-1], orbit[1:], "+", ms=4, mew=0.6, color=LIMIT, label=limit_label(focus))
    return finish(ax, "Return map", f"Share on {focus.name}", "Share one step later")


@house_style()
def plot_sorting(subject: "Comparison | Focus", ax: Axes | None = None, **choice: Any) -> Axes:
    """A row for each agent of the first replicate's panel: its probability of the strategy.

    Rows are ordered by how they end. Agents that stay alike leave every row the same colour.
    """
    focus = focus_on(subject, choice)
    column = f"probability_{focus.strategy}"
    width = -(-focus.setup.spec.run.steps // _STEP_BINS)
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


def _late_shares(focus: Focus, fewest: int) -> Floats:
    """The shares [replicate, step] at the end of the last stretch."""
    require_unthinned(focus.setup)
    late = focus.population.late.pivot(index="replicate", columns="step", values="share")
    if late.shape[1] < fewest:
        cause = f"this plot needs {fewest} steps after the burn-in, and has {late.shape[1]}"
        raise InputError(cause, "raise run.steps, or record.last")
    return np.array(late, float)
