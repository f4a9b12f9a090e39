"""What a series of shares shows by itself, with no limit to judge it against."""

from typing import Any

import numpy as np

from simulator.compiled.jit import Floats, Integers, formula, kernel

# A gap counts as more than noise from four standard deviations on. This is that, squared.
NOISE_REACH = 16.0
# A share whose variance is a larger part of x(1 - x) swings too widely to be called at rest.
WIDEST_REST = 1 / 8
LONGEST_LAG = 32
# Near a period doubling, noise can mimic a longer cycle for a few turns, so these need more proof.
_FEWEST_TURNS, _ENOUGH_TURNS = 8, 32


def own_periods(
    shares: Floats, window: slice, mean: Floats, variance: Floats, sampling: Floats
) -> Integers:
    """Each replicate's period: 1 if it is at rest, and 0 if its series does not settle that.

    The series must repeat to within the noise of independent choices, whose variance by
    [replicate, slot] is `sampling`, and a cycle's phases must lie clearly apart.
    """
    quiet = (variance <= NOISE_REACH * sampling).all(axis=1)
    room = (WIDEST_REST * mean * (1 - mean) + 2 * sampling).sum(axis=1)
    periods = np.where(quiet & (variance.sum(axis=1) <= room), 1, 0)
    if not periods.all():
        liveliest = (variance / sampling).argmax(axis=1)
        _find_periods(shares, window.start, window.stop, sampling, liveliest, periods)
    return periods


def is_drifting(shares: Floats, window: slice, variance: Floats, weights: Floats) -> Any:
    """For each replicate, whether much of its variance lies between the quarters of its steps."""
    quarter = (window.stop - window.start) // 4
    means = np.empty((*shares.shape[:2], 4))
    _fill_means(shares, window.stop - 4 * quarter, quarter, means)
    # Independent steps pass the second figure once in 5,000.
    return means.var(axis=2) @ weights > max(0.2, 5 / quarter) * (variance @ weights) + 1e-24


@kernel
def _fill_means(shares: Floats, first: int, length: int, means: Floats) -> None:
    for replicate in range(means.shape[0]):
        for slot in range(means.shape[1]):
            for part in range(means.shape[2]):
                total = 0.0
                for share in shares[replicate, slot, first + part * length :][:length]:
                    total += share
                means[replicate, slot, part] = total / length


@kernel
def _find_periods(
    shares: Floats, first: int, stop: int, sampling: Floats, liveliest: Integers, periods: Integers
) -> None:
    """Fill in the periods of cycles, where there is none yet."""
    for replicate in range(len(shares)):
        series, noise, lead = shares[replicate], sampling[replicate], liveliest[replicate]
        shorter = _scatter(series[lead, first:stop], 1)
        for period in range(2, min(LONGEST_LAG, (stop - first) // _FEWEST_TURNS) + 1):
            if periods[replicate]:
                break
            scatter = _scatter(series[lead, first:stop], period)
            # Two phases that lie d apart add d²/4 to the scatter of half the period.
            doubt = max(_ENOUGH_TURNS * period / (stop - first), 1.0) ** 2
            repeats = shorter > (1 + doubt * NOISE_REACH / 4) * scatter + noise[lead]
            for slot in range(len(series) * repeats):
                repeats &= _scatter(series[slot, first:stop], period) <= NOISE_REACH * noise[slot]
            periods[replicate], shorter = period * repeats, min(shorter, scatter)


@formula
def _scatter(series: Floats, period: int) -> float:
    """The variance of a series around the mean of each phase."""
    squares = 0.0
    for phase in range(period):
        values, total, own = series[phase::period], 0.0, 0.0
        for value in values:  # measured from the first value, a constant series is exact
            total, own = total + (value - values[0]), own + (value - values[0]) ** 2
        squares += own - total**2 / len(values)
    return squares / (len(series) - period)


def irregularity(series: Floats, longest: int) -> Floats:
    """For each row, the least mean square change over any lag up to `longest`.

    On a cycle only noise is left in it, while chaos keeps it large.
    """
    found = np.empty(len(series))
    _fill_irregularity(np.array(series, order="C"), longest, found)
    return found


@kernel
def _fill_irregularity(series: Floats, longest: int, found: Floats) -> None:
    for row in range(len(series)):
        found[row], values = np.inf, series[row]
        for lag in range(1, longest + 1):
            squares, steps = 0.0, len(values) - lag
            for step in range(steps):
                squares += (values[step + lag] - values[step]) ** 2
                if squares > found[row] * steps:
                    break
            found[row] = min(found[row], squares / steps)
