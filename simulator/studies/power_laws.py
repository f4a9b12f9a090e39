"""Power laws across a sweep, with intervals from resampling whole replicates.

Cells share their random numbers, so replicate r of one cell is tied to replicate r of every other.
Resampling the same replicates in all cells keeps that tie, and is also right for independent cells.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from simulator.compiled.jit import Floats
from simulator.recording.tables import BINNED
from simulator.theory.invariant import MEAN_OVER_DEVIATION, RESOLVED, Pooled
from simulator.theory.long_run import APERIODIC

RESAMPLES = 2000
_ABOVE_FLOOR = 2.0  # times its floor, from which a cell's value helps to fix a power law
_ITERATIONS = 40


def resampled_means(values: Floats) -> Floats:
    """Means over the replicates of values[row, replicate]: as they are, then for each resample.

    The resamples depend only on the number of replicates.
    """
    replicates, rng = values.shape[1], np.random.default_rng(0)
    chances = np.full(replicates, 1 / replicates)
    batches = np.diff([*range(0, RESAMPLES, max(1, 10**7 // replicates)), RESAMPLES])
    means = [rng.multinomial(replicates, chances, size) @ values.T / replicates for size in batches]
    return np.vstack([values.mean(axis=1), *means])


class Values(NamedTuple):
    """One cell's values of a measure, as `parts` [part, replicate], and the measure's `floor`.

    The measure is found by averaging each part over the replicates, and summing the absolute
    means. Most measures have one part, but a distance between distributions has one for each bin.
    """

    parts: Floats
    floor: float = 0.0


def _column(name: str) -> Callable[[pd.DataFrame], Values]:
    return lambda rows: Values(rows[name].to_numpy(float)[None])


def _pooled(rows: pd.DataFrame) -> Pooled | None:
    """The replicates set against the limit's invariant distribution, if the run stored that."""
    return Pooled.of(rows[BINNED].tolist()) if rows[BINNED].notna().all() else None


def _limit_error(rows: pd.DataFrame) -> float:
    """The limit's numerical error, which moves a gap alike at every N. 0 where it is not known."""
    return float(np.nan_to_num(rows["limit_error"].iloc[0]))


def _distance(rows: pd.DataFrame) -> Values:
    if rows["limit_regime"].iloc[0] not in APERIODIC:
        return _column("wasserstein")(rows)._replace(floor=_limit_error(rows))
    if pooled := _pooled(rows):
        return Values(pooled.areas.T, pooled.floor)
    return Values(np.full((1, len(rows)), np.nan))


def _bias(rows: pd.DataFrame) -> Values:
    gaps, first = rows["mean_share"] - rows["limit_mean_share"], rows.iloc[0]
    floor = MEAN_OVER_DEVIATION * np.nan_to_num(gaps.sem() * _widening(len(rows), 0.99))
    if first["limit_regime"] in APERIODIC:
        if not (pooled := _pooled(rows)):
            return Values(np.full((1, len(rows)), np.nan))
        return Values(pooled.mean_gaps[None], max(floor, pooled.mean_floor))
    if first["limit_period"] > 1 and rows["divergence_step"].notna().any():
        # Out of step with the limit, a replicate ends on other points of an unfinished turn.
        steps = first["to_step"] - first["from_step"] + 1
        spare = min(steps % first["limit_period"], -steps % first["limit_period"])
        floor += np.sqrt(first["limit_variance"]) * spare / max(steps, 1)
    return Values(gaps.to_numpy(float)[None], np.hypot(floor, _limit_error(rows)))


MEASURES = {
    "wasserstein": _distance,
    "variance": _column("variance"),
    "standard_deviation": _column("variance"),
    "noise_variance": _column("noise_variance"),
    "bias": _bias,
    "lock_in_step": _column("lock_in_step"),
    "divergence_step": _column("divergence_step"),
}


def measure_cells(measure: str, cells: list[pd.DataFrame]) -> tuple[Floats, Floats]:
    """Each cell's measure as [draw, cell], and its floor. Draw 0 is the data; the rest resample it.

    Each of `cells` is one strategy's rows of the summary. The floor is about what the measure would
    be if nothing but sampling and the limit's numerical error kept it from 0.
    """
    values = [MEASURES[measure](rows) for rows in cells]
    starts = np.cumsum([0, *(len(each.parts) for each in values[:-1])])
    means = resampled_means(np.concatenate([each.parts for each in values]))
    sizes = np.add.reduceat(np.abs(means), starts, axis=1)
    floors = np.array([each.floor for each in values])
    # A resample adds noise of its own, which raises an absolute value that lies near its floor.
    raised = np.where(floors > 0, np.median(sizes[1:], axis=0) - sizes[0], 0)
    sizes[1:] = np.maximum(sizes[1:] - raised, 0)
    sizes = np.sqrt(sizes) if measure == "standard_deviation" else sizes
    return sizes, floors


def interval(draws: Floats, replicates: int, level: float = 0.95) -> tuple[float, float]:
    """A percentile interval from `resampled_means`' rows, widened for few replicates.

    The widening is Hesterberg's (2015): without it, eight replicates cover only 88% of the time.
    """
    if replicates < 2 or np.isnan(draws).any():
        return np.nan, np.nan
    widening = _widening(replicates, level) * np.sqrt(replicates / (replicates - 1))
    ends = np.quantile(draws[1:], [(1 - level) / 2, (1 + level) / 2], method="nearest")
    low, high = draws[0] + widening * (ends - draws[0])
    return float(low), float(high)


def _widening(replicates: int, level: float) -> float:
    """How much further Student's t reaches than the normal, for an estimated standard error."""
    from scipy import special

    return special.stdtrit(replicates - 1, (1 + level) / 2) / special.ndtri((1 + level) / 2)


def power_law(sizes: Floats, measured: Floats, floors: Floats) -> Floats:
    """For each draw of measured[draw, cell], ln(prefactor) and the exponents of sizes[cell, size].

    It is least squares in logs for measure² = law² + floor², so a cell at its floor only says that
    the law lies below it. The fit is missing unless enough cells lie above theirs.
    """
    design = np.column_stack([np.ones(len(sizes)), np.log(sizes)])
    logs = np.maximum(measured, floors)
    logs = np.log(np.where(logs > 0, logs, np.nan))
    laws = logs @ np.linalg.pinv(design).T
    if not floors.any() or np.isnan(logs).any():
        return laws
    telling = design[measured[0] > _ABOVE_FLOOR * floors]
    if (
        not (measured[0] > RESOLVED * floors).any()
        or np.linalg.matrix_rank(telling) < design.shape[1]
    ):
        return laws * np.nan
    with np.errstate(divide="ignore"):
        log_floors = np.log(floors)
    damping = 1e-3 * design.T @ design  # or a law below every floor would have no next step
    for _ in range(_ITERATIONS):  # Gauss-Newton
        bare = laws @ design.T
        fitted = np.logaddexp(2 * bare, 2 * log_floors) / 2
        slopes = np.exp(2 * (bare - fitted))[..., None] * design
        pull = np.einsum("dcp,dc->dp", slopes, logs - fitted)[..., None]
        laws = laws + np.linalg.solve(slopes.swapaxes(1, 2) @ slopes + damping, pull)[..., 0]
    laws[1:] += laws[0] - np.median(laws[1:], axis=0)
    return laws
