"""Many small bounded maximisations at once: starts, subjects, profile points or resamples.

Each takes trust-region steps on the objective's own curvature while it gains much, and then
corrects that curvature by BFGS updates (Fletcher and Xu's hybrid), so that a model that does not
quite fit the data still converges quickly.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.estimation.likelihood.objective import Bounds, Evaluation

_MOST_STEPS = 500
_NEAR = 0.2  # a gain in log-likelihood below which the maximum is taken to be near


class LocalMaxima(NamedTuple):
    """Where each climb ended, its value there, and whether it converged. x is [..., entry]."""

    x: Floats
    value: Floats
    converged: Any


def maximise(
    objective: Callable[[Floats, Any], Evaluation],
    start: Floats,
    bounds: Bounds,
    live: Any = True,
) -> LocalMaxima:
    """Climb from each start[try, unit] that is `live`. The bounds may differ by try and unit."""
    shape, size = start.shape[:2], start.shape[2]
    count = shape[0] * shape[1]
    lower, upper = (
        np.broadcast_to(end, start.shape).reshape(count, size)
        for end in (bounds.lower, bounds.upper)
    )
    x, live = np.clip(start.reshape(count, size), lower, upper), np.full(shape, live).ravel()

    def evaluate(points: Floats) -> Evaluation:
        evaluation = objective(points.reshape(start.shape), live.reshape(shape))
        return Evaluation(*(each.reshape(count, *each.shape[2:]) for each in evaluation))

    (value, gradient, curvature), radius = evaluate(x), np.ones(count)
    live &= size > 0
    for _ in range(_MOST_STEPS):
        at = np.flatnonzero(live)
        long_step = bounds.long_step(x[at])
        longest = radius[at, None] * long_step
        low, high = np.maximum(lower[at] - x[at], -longest), np.minimum(upper[at] - x[at], longest)
        step = _step(gradient[at], curvature[at], low, high, long_step)
        bent = np.einsum("nij,nj->ni", curvature[at], step)
        promised = ((gradient[at] - bent / 2) * step).sum(axis=1)
        going = promised > 1e-10 + 1e-14 * np.abs(value[at])
        live[at[~going]] = False
        if not going.any():
            break
        at, step, bent, promised, long_step = (
            a[going] for a in (at, step, bent, promised, long_step)
        )
        trial = x.copy()
        trial[at] += step
        # Land exactly on a bound, whatever the rounding.
        trial[at] = np.where(step <= lower[at] - x[at], lower[at], trial[at])
        trial[at] = np.where(step >= upper[at] - x[at], upper[at], trial[at])
        new = evaluate(trial)
        gain = np.nan_to_num(new.value[at] - value[at], nan=-1.0)
        taken = np.abs(step / long_step).max(axis=1)
        wider = np.where(gain > 0.7 * promised, np.minimum(2.5 * radius[at], 1.0), radius[at])
        radius[at] = np.where(gain < 0.1 * promised, taken / 3, wider)
        turn = gradient[at] - new.gradient[at]
        seen, expected = (turn * step).sum(axis=1), (bent * step).sum(axis=1)
        near = (gain < _NEAR) & (expected > 0) & (seen > 0)
        # Powell's damping keeps the update positive definite and its change moderate.
        share = np.where(seen < 0.2 * expected, 0.8 * expected, 1.0)[near]
        share /= np.where(seen < 0.2 * expected, expected - seen, 1.0)[near]
        turn = share[:, None] * turn[near] + (1 - share[:, None]) * bent[near]
        new.curvature[at[near]] = (
            curvature[at[near]] + _outer(turn, step[near]) - _outer(bent[near], step[near])
        )
        at = at[gain > 0]
        x[at], value[at], gradient[at], curvature[at] = trial[at], *(each[at] for each in new)
    return LocalMaxima(x.reshape(start.shape), value.reshape(shape), ~live.reshape(shape))


def _outer(vector: Floats, step: Floats) -> Floats:
    return vector[:, :, None] * vector[:, None, :] / (vector * step).sum(axis=1)[:, None, None]


def _step(
    gradient: Floats, curvature: Floats, low: Floats, high: Floats, long_step: Floats
) -> Floats:
    """Head for the top of the quadratic model, and hold each entry that meets a wall there."""
    identity = np.eye(gradient.shape[1])
    scale = np.sqrt(np.abs(np.einsum("nii->ni", curvature)) + 1e-9 / long_step**2)
    matrix = curvature / (scale[:, :, None] * scale[:, None, :])
    matrix = np.where(identity, 1 + 1e-10, matrix)
    slope, floor, ceiling = gradient / scale, low * scale, high * scale
    held = ((low >= 0) & (slope <= 0)) | ((high <= 0) & (slope >= 0))
    step, at = np.zeros_like(slope), np.arange(len(slope))
    while len(at) and identity.size:
        free = ~held[at]
        rest = (slope[at] - np.einsum("nij,nj->ni", matrix[at], step[at])) * free
        system = np.where(free[:, :, None] & free[:, None, :], matrix[at], identity)
        direction = np.linalg.solve(system, rest[..., None])[..., 0]
        wall = np.where(direction > 0, ceiling[at], floor[at])
        room = np.ones_like(wall)
        np.divide(
            wall - step[at], direction, room, where=np.abs(direction) > np.abs(wall - step[at])
        )
        first, fraction = room.argmin(axis=1), room.min(axis=1)
        step[at] += fraction[:, None] * direction
        stopped = np.flatnonzero(fraction < 1)
        at, first = at[stopped], first[stopped]
        held[at, first], step[at, first] = True, wall[stopped, first]
    return np.where(step <= floor, low, np.where(step >= ceiling, high, step / scale))
