"""Confidence intervals: Wald, profile likelihood, and a bootstrap of clusters.

Each gives the low and the high ends as [unit, reported parameter].
"""

import functools

import numpy as np
from scipy import special

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.estimation.inference import FIXED, NOT_IDENTIFIED, Inference
from simulator.estimation.model import limits
from simulator.estimation.optimiser import maximise

_WEIGHTS_AT_ONCE = 2**21


def wald(inference: Inference, level: float) -> tuple[Floats, Floats]:
    """The estimate ± t standard errors, cut to the parameter's range."""
    names, estimates, errors, _ = inference.reported
    low, high = np.transpose([limits(name) for name in names])
    margin = inference.critical(level)[:, None] * errors
    return np.maximum(estimates - margin, low), np.minimum(estimates + margin, high)


def profile(inference: Inference, level: float) -> tuple[Floats, Floats]:
    """The values that a likelihood-ratio test, scaled for clustering, does not reject.

    Shares and means over classes are no entries of x, and keep their Wald intervals.
    """
    objective, names = inference.solution.objective, inference.reported[0]
    ends = wald(inference, level)
    for entry, name in enumerate(objective.model.names):
        if name in names:
            for end, found in zip(ends, _profile_ends(inference, entry, level), strict=True):
                end[:, names.index(name)] = found
    return ends


def _profile_ends(inference: Inference, entry: int, level: float) -> Floats:
    """[side, unit]. The root of twice the fall is nearly linear, so secants find it quickly."""
    objective, best = inference.solution.objective, inference.solution.x
    box, side, centre = objective.box, np.array([[-1.0], [1.0]]), best[:, entry]
    top = objective(best[None], np.ones((1, len(best)), bool)).value
    target = inference.critical(level) * np.sqrt(inference.design_effects[:, entry])
    room = np.array([centre - box.lower[entry], box.upper[entry] - centre])
    guess = inference.critical(level) * np.sqrt(np.abs(inference.covariance[:, entry, entry]))
    reach = box.reach(best)[:, entry]
    distance = np.minimum(np.where(guess > 0, np.minimum(guess, reach), reach), room)
    inside, outside = np.zeros_like(room), np.full_like(room, np.inf)
    root_inside, root_outside = np.zeros_like(room), np.full_like(room, np.inf)
    live, start = room > 0, np.array([best, best])
    for attempt in range(60):
        lower, upper = (np.tile(end, (2, len(best), 1)) for end in box[:2])
        lower[..., entry] = upper[..., entry] = centre + side * distance
        found = maximise(objective, start, box._replace(lower=lower, upper=upper), live)
        root = np.sqrt(2 * np.maximum(top - found.value, 0))
        within, beyond = live & (root < target), live & (root >= target)
        inside[within], root_inside[within], start[within] = (
            a[within] for a in (distance, root, found.x)
        )
        outside[beyond], root_outside[beyond] = distance[beyond], root[beyond]
        live &= (np.abs(root - target) > 1e-3) & (inside < room) & (inside < 0.9999 * outside)
        if not live.any():
            break
        with np.errstate(divide="ignore", invalid="ignore"):
            share = (
                (target - root_inside) / (root_outside - root_inside) if attempt % 4 < 3 else 0.5
            )
            further = inside * np.minimum(1.02 * target / root_inside, 4)
            step = np.where(np.isinf(outside), further, inside + share * (outside - inside))
        distance = np.where(live, np.minimum(step, room), distance)
    open_ends = np.array(limits(objective.model.names[entry]))[:, None]
    return np.where(inside >= room, open_ends, centre + side * distance)


def bootstrap(inference: Inference, level: float, draws: int, seed: int) -> tuple[Floats, Floats]:
    """Percentiles of the fits to resampled clusters, widened as t is wider than the normal."""
    (cluster, unit), objective = inference.membership, inference.solution.objective
    if (inference.clusters < 2).any():
        raise InputError("a fit to one cluster has none to resample", "use profile intervals")
    if draws < 20:
        raise InputError(f"{draws} draws are too few", "use several hundred")
    generator, count = np.random.default_rng(seed), inference.clusters
    first, fits = (np.cumsum(count) - count)[unit], []
    together = max(1, _WEIGHTS_AT_ONCE // len(cluster))
    for done in range(0, draws, together):
        picks = first + generator.integers(
            count[unit], size=(min(together, draws - done), len(unit))
        )
        weights = np.array([np.bincount(row, minlength=len(unit))[cluster] for row in picks], float)
        start = np.tile(inference.solution.x, (len(picks), 1, 1))
        fits.append(maximise(functools.partial(objective, weights=weights), start, objective.box).x)
    values = np.stack(list(objective.model.report(np.concatenate(fits)).values()), axis=-1)
    # Hesterberg's (2015) expanded percentiles: plain ones are too narrow with few clusters.
    tails = special.ndtr(-inference.critical(level) * np.sqrt(count / (count - 1)))
    ends = np.stack([np.quantile(values[:, u], [t, 1 - t], axis=0) for u, t in enumerate(tails)], 1)
    ends[:, np.isin(inference.reported[3], [FIXED, NOT_IDENTIFIED])] = np.nan
    return ends[0], ends[1]
