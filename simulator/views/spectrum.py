"""The spectrum of a share, beside noise theory's."""

import math
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from matplotlib.axes import Axes

from simulator.comparison.aggregate import stays_on_limit_attractor
from simulator.comparison.comparison import Comparison, stored_limit
from simulator.compiled.jit import Floats
from simulator.theory.limits import follow_limit
from simulator.theory.noise import Noise
from simulator.views.focus import StrategyFocus, focus_on, population_label, require_steps
from simulator.views.style import POPULATION, THEORY, axes_or_new, finish, house_style

_SHORTEST_WINDOW, _USUAL_WINDOW, _FEWEST_WINDOWS = 16, 64, 4
_RELAXATION_TIMES = 48  # in a window, which then lowers a peak by under 1%
_LONGEST_WITHOUT_THEORY = 1024  # a cycle's memory never fades
_MOST_STEPS, _MOST_VALUES, _MOST_DOTS = 2**20, 2**22, 128


def spectrum(
    comparison: Comparison | StrategyFocus,
    *,
    cell: int = 0,
    group: str | None = None,
    strategy: str | None = None,
) -> pd.DataFrame:
    """Estimate the spectrum of a share after the burn-in, by Welch's (1967) method.

    The window spans 48 relaxation times of the fluctuations, or a quarter of the steps if that is
    less. Where noise theory holds, only the replicates on the limit's attractor count, and each
    phase of a cycle has its mean taken out, so that the noise alone is left.

    Parameters
    ----------
    comparison
        A run beside its limit, from `simulator.compare`.
    cell
        The cell to show, if the run is a sweep.
    group, strategy
        Whose share to show. By default, the one that varies most for its group's size.

    Returns
    -------
    pandas.DataFrame
        A row for each `frequency`, in radians a step. `power` is the estimate and `power_se` its
        standard error over replicates. `predicted` is noise theory's spectrum, and `expected` is
        that spectrum as the window blurs it. These two are missing where the theory does not hold.

    Raises
    ------
    InputError
        If the run recorded no trace, skipped steps, or has under 64 steps after the burn-in.

    Examples
    --------
    >>> import simulator
    >>> from simulator.views.finite import spectrum
    >>> run = simulator.run("stable", overrides={"run.steps": 600, "run.replicates": 2})
    >>> table = spectrum(simulator.compare(run))
    >>> list(table)
    ['frequency', 'power', 'power_se', 'predicted', 'expected']
    >>> peak = table.loc[table["predicted"].idxmax(), "frequency"]
    >>> round(float(peak), 2)  # a swing from each step to the next
    3.14
    """
    from scipy import signal

    focus = focus_on(comparison, cell, group, strategy)
    replicates, noise = _replicates_and_theory(focus)
    shares = _long_shares(focus, replicates)
    period = len(noise.phase_means) if noise else 1
    for phase in range(period):
        shares[:, phase::period] -= shares[:, phase::period].mean(axis=1, keepdims=True)
    wanted = _RELAXATION_TIMES * (noise.relaxation_time if noise else _memory(shares))
    wanted = 2 ** math.ceil(math.log2(max(wanted, _USUAL_WINDOW)))
    wanted = wanted if noise else min(wanted, _LONGEST_WITHOUT_THEORY)
    taper = signal.get_window("hann", min(wanted, shares.shape[1] // _FEWEST_WINDOWS // 2 * 2))
    _, both_sides = signal.welch(shares, window=taper, detrend=False, return_onesided=False)
    bins = np.arange(1, len(taper) // 2 + 1)
    frequency, power = 2 * np.pi * bins / len(taper), pd.DataFrame(both_sides[:, bins])
    table = pd.DataFrame({"frequency": frequency, "power": power.mean(), "power_se": power.sem()})
    if not noise:
        return table.assign(predicted=np.nan, expected=np.nan)
    rows = focus.comparison.rows(focus.setup.cell)
    slot = rows[rows["stretch"] == rows["stretch"].max()].index.get_loc(focus.rows.index[-1])
    covariances = noise.noise_autocovariances(slot)
    overlaps = signal.correlate(taper, taper)[len(taper) - 1 :][: len(covariances)]
    blurred = covariances[: len(overlaps)] * overlaps / overlaps[0]
    return table.assign(
        predicted=_transform(covariances, len(taper))[bins],
        expected=_transform(blurred, len(taper))[bins],
    )


@house_style()
def plot_spectrum(
    comparison: Comparison | StrategyFocus,
    ax: Axes | None = None,
    *,
    cell: int = 0,
    group: str | None = None,
    strategy: str | None = None,
) -> Axes:
    """Plot the spectrum of a share, with noise theory's prediction where that holds.

    `spectrum` gives the numbers. Any bars are two standard errors.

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
        If the run recorded no trace, skipped steps, or has under 64 steps after the burn-in.

    Examples
    --------
    >>> import simulator
    >>> from simulator.views.finite import plot_spectrum
    >>> run = simulator.run("stable", overrides={"run.steps": 600, "run.replicates": 2})
    >>> ax = plot_spectrum(simulator.compare(run))
    >>> ax.get_legend_handles_labels()[1]
    ['noise theory', 'N = 10,000']
    """
    focus = focus_on(comparison, cell, group, strategy)
    table, ax = spectrum(focus), axes_or_new(ax)
    frequency = table["frequency"]
    look: dict[str, Any] = {"color": POPULATION, "label": population_label(focus)}
    if len(table) > _MOST_DOTS:
        ax.plot(frequency, table["power"], lw=0.6, **look)
    else:
        errors = 2 * table["power_se"].fillna(0)
        ax.errorbar(frequency, table["power"], errors, fmt="o", ms=2.5, lw=0.8, **look)
    if table["predicted"].notna().all():
        ax.plot(frequency, table["predicted"], color=THEORY, label="noise theory", zorder=3)
        if not np.allclose(table["expected"], table["predicted"], rtol=0.2, atol=0):
            ax.plot(frequency, table["expected"], "--", color=THEORY, label="through the window")
    if table["power"].min() > 1e-25:  # a frozen population has only rounding errors to show
        ax.set_yscale("log")
    ax.set_xticks(np.linspace(0, np.pi, 5), ["0", "π/4", "π/2", "3π/4", "π"])
    return finish(ax, "Spectrum", "Frequency (radians a step)", f"Power of {focus.name}'s share")


def _replicates_and_theory(focus: StrategyFocus) -> tuple[list[int], Noise | None]:
    summary, setup = focus.comparison.summary, focus.setup
    mine = summary["stretch"] == len(setup.stretches) - 1
    if "cell" in summary:
        mine &= summary["cell"] == setup.cell
    near = summary.loc[mine & (stays_on_limit_attractor(summary) != 0), "replicate"].unique()
    if len(near) and focus.rows["prediction"].iloc[-1] == "holds":
        noise = follow_limit(setup, stored_limit(focus.comparison.run, setup.cell))[-1].noise
        if isinstance(noise, Noise):
            return list(near), noise
    return list(range(setup.replicates)), None


def _long_shares(focus: StrategyFocus, replicates: list[int]) -> Floats:
    """The last stretch's shares [replicate, step]. Long series matter more here than many."""
    setup = focus.setup
    steps = setup.steps - setup.stretches[-1].settled_step
    steps = min(steps, setup.record_last or steps, _MOST_STEPS)
    pieces = focus.stored("trace", "group", "strategy", "share")
    require_steps(steps, _SHORTEST_WINDOW * _FEWEST_WINDOWS)
    replicates, parts = replicates[: _MOST_VALUES // steps], []
    wanted = pc.field("replicate").isin(replicates) & (pc.field("group") == focus.group)
    wanted &= pc.field("strategy") == focus.strategy
    for piece in filter(len, pieces):
        if piece["replicate"][0].as_py() > replicates[-1]:
            break
        late = piece.filter(wanted & (pc.field("step") >= setup.steps - steps))
        parts.append(late["share"].to_numpy())
    return np.concatenate(parts).reshape(len(replicates), steps)


def _memory(shares: Floats) -> int:
    """The last lag at which the correlation's size still reaches 1/e."""
    power = (np.abs(np.fft.rfft(shares, 2 * shares.shape[1])) ** 2).sum(axis=0)
    covariances = np.fft.irfft(power)[: shares.shape[1]]
    return int(np.flatnonzero(np.abs(covariances) >= covariances[0] / math.e)[-1])


def _transform(covariances: Floats, window: int) -> Floats:
    """The spectrum at the window's frequencies, from the autocovariances at lags 0, 1, 2, ..."""
    folded = np.bincount(np.arange(len(covariances)) % window, covariances, window)
    return 2 * np.fft.rfft(folded).real - covariances[0]
