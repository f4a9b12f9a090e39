"""The profile likelihood: how far an entry can move, the others following, until rejected."""

from typing import Any, NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.estimation.inference.clustering import critical_t
from simulator.estimation.inference.covariance import Inference
from simulator.estimation.likelihood.optimiser import LocalMaxima
from simulator.estimation.likelihood.specification import allowed_range


class ProfileEnds(NamedTuple):
    """The low and the high end of an interval, as [side, problem].

    `x` is the best fit at each. `used` is the root of its likelihood ratio over the critical one:
    1, unless the range ends first.
    """

    values: Floats
    x: Floats
    used: Floats


def critical_root(inference: Inference, entry: int, level: float) -> Floats:
    """The root of the likelihood ratio at which a test, scaled for clustering, rejects."""
    return critical_t(inference.clustering.freedom[:, entry], level) * np.sqrt(
        inference.design_effects[:, entry]
    )


def profile_ends(inference: Inference, entry: int, level: float, wanted: Any = True) -> ProfileEnds:
    """An entry's profile interval in each of the `wanted` problems.

    The root of the likelihood ratio is nearly linear in the entry, so the secant method is quick.
    """
    problem, best = inference.problem, inference.x
    bounds, side, centre = problem.bounds, np.array([[-1.0], [1.0]]), best[:, entry]
    top, target = problem(best[None], True).value, critical_root(inference, entry, level)
    room = np.array([centre - bounds.lower[entry], bounds.upper[entry] - centre])
    error = np.sqrt(np.abs(inference.covariance[:, entry, entry]))
    guess, long_step = (
        critical_t(inference.clustering.freedom[:, entry], level) * error,
        bounds.long_step(best)[:, entry],
    )
    distance = np.minimum(np.where(guess > 0, np.minimum(guess, long_step), long_step), room)
    inside, outside = np.zeros_like(room), np.full_like(room, np.inf)
    root_inside, root_outside = np.zeros_like(room), np.full_like(room, np.inf)
    live, start = (room > 0) & wanted, np.array([best, best])
    last, used = start.copy(), np.zeros_like(room)
    for attempt in range(60):
        held = problem.holding(entry, centre + side * distance, start.shape)
        found = problem.climb(start, held, live)
        root = np.sqrt(2 * _fall(inference, entry, top, found, live))
        last[live], used[live] = found.x[live], np.minimum(root / target, 1)[live]
        within, beyond = live & (root < target), live & (root >= target)
        inside[within], root_inside[within], start[within] = (
            a[within] for a in (distance, root, found.x)
        )
        outside[beyond], root_outside[beyond] = distance[beyond], root[beyond]
        live &= (np.abs(root / target - 1) > 4e-4) & (inside < room) & (inside < 0.9999 * outside)
        if not live.any():
            break
        with np.errstate(divide="ignore", invalid="ignore"):
            share = (
                (target - root_inside) / (root_outside - root_inside) if attempt % 4 < 3 else 0.5
            )
            further = inside * np.minimum(1.02 * target / root_inside, 4)
            step = np.where(np.isinf(outside), further, inside + share * (outside - inside))
        distance = np.where(live, np.minimum(step, room), distance)
    open_ends = np.array(allowed_range(problem.model.rule, problem.names[entry]))[:, None]
    return ProfileEnds(np.where(inside >= room, open_ends, centre + side * distance), last, used)


def _fall(inference: Inference, entry: int, top: Floats, found: LocalMaxima, live: Any) -> Floats:
    """The fall in log-likelihood, on the scale of the entry's design effect.

    That effect holds others on their bounds. If they leave, that part of the fall has their own
    design effect, and is counted from the maximum beyond the bound. Or they stay, if that is less.
    """
    problem, effects, fall = inference.problem, inference.design_effects, top - found.value
    held = inference.on_bound & ~inference.on_bound[:, [entry]]
    moved = held & ~inference.flat & (found.x != inference.x) & live[..., None]
    if (some := moved.any(axis=2)).any():

        def fall_with(fixed: Any, values: Floats) -> Floats:
            lower, upper = (
                np.where(fixed, values, end) for end in (problem.bounds.lower, problem.bounds.upper)
            )
            bounds = problem.bounds._replace(lower=lower, upper=upper)
            return top - problem.climb(found.x, bounds, some).value

        theirs = np.clip(fall_with(moved, found.x), 0, np.maximum(fall, 0))
        beyond = effects[:, entry] * (moved * inference.pressure**2).sum(axis=2) / 2
        is_entry = np.arange(moved.shape[2]) == entry
        staying = fall_with(held & ~inference.flat | is_entry, np.where(held, inference.x, found.x))
        ratio = effects[:, entry] * moved.sum(axis=2) / np.where(some, (moved * effects).sum(2), 1)
        fall = np.where(some, np.minimum(fall + theirs * (ratio - 1) + beyond, staying), fall)
    return np.maximum(fall, 0)
