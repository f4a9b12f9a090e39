"""Power laws across a sweep, with intervals from resampling whole replicates.

Cells share their random numbers, so replicate r of one cell is tied to replicate r of every other.
Resampling the same replicates in all cells keeps that tie, and is also right for independent cells.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from simulator.compiled.jit import Floats

RESAMPLES = 2000


class Measure(NamedTuple):
    """A statistic of each replicate, and what turns its mean into a positive size."""

    of_replicate: Callable[[pd.DataFrame], pd.Series]
    of_mean: Callable[[Floats], Floats] = np.abs


MEASURES = {
    "wasserstein": Measure(lambda rows: rows["wasserstein"]),
    "variance": Measure(lambda rows: rows["variance"]),
    "standard_deviation": Measure(lambda rows: rows["variance"], np.sqrt),
    "noise_variance": Measure(lambda rows: rows["noise_variance"]),
    "bias": Measure(lambda rows: rows["mean_share"] - rows["limit_mean_share"]),
    "lock_in_step": Measure(lambda rows: rows["lock_in_step"]),
    "divergence_step": Measure(lambda rows: rows["divergence_step"]),
}


def resampled_means(values: Floats) -> Floats:
    """Means over the replicates of values[cell, replicate]: as they are, then for each resample."""
    replicates, rng = values.shape[1], np.random.default_rng(0)
    chances = np.full(replicates, 1 / replicates)
    batches = np.diff([*range(0, RESAMPLES, max(1, 10**7 // replicates)), RESAMPLES])
    means = [rng.multinomial(replicates, chances, size) @ values.T / replicates for size in batches]
    return np.vstack([values.mean(axis=1), *means])


def interval(draws: Floats, replicates: int, level: float = 0.95) -> tuple[float, float]:
    """A percentile interval from `resampled_means`' rows, widened for few replicates.

    The widening is Hesterberg's (2015): without it, eight replicates cover only 88% of the time.
    """
    from scipy import special

    if replicates < 2 or np.isnan(draws).any():
        return np.nan, np.nan
    reach = special.stdtrit(replicates - 1, (1 + level) / 2) * np.sqrt(
        replicates / (replicates - 1)
    )
    stretch = reach / special.ndtri((1 + level) / 2)
    ends = np.quantile(draws[1:], [(1 - level) / 2, (1 + level) / 2], method="nearest")
    low, high = draws[0] + stretch * (ends - draws[0])
    return float(low), float(high)


def power_law(sizes: Floats, measured: Floats) -> Floats:
    """Least squares in logs: for each row of measured[row, cell], ln(prefactor) and the exponents
    of sizes[cell, size]."""
    design = np.column_stack([np.ones(len(sizes)), np.log(sizes)])
    return np.log(np.where(measured > 0, measured, np.nan)) @ np.linalg.pinv(design).T
