"""Working the kinetic limit out finely enough, and measuring the error that is left."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from simulator.compiled.jit import Floats, Integers
from simulator.compiled.team import raise_if_stopped
from simulator.model.setup import Setup
from simulator.recording.step_records import COST, SHARE
from simulator.theory.kinetic.grid import NODES_ALONG, GridLimit
from simulator.theory.kinetic.law import KineticLimit
from simulator.theory.kinetic.particles import ParticleLimit, batch_effort
from simulator.theory.kinetic.regimes import phase_means
from simulator.theory.limit_path import NUDGE, LimitPath, follow_from_start
from simulator.theory.node_limit import NodeLimit
from simulator.theory.nodes import continuous_parameters, needs_quadrature, quadrature

Start: TypeAlias = Callable[[], KineticLimit]

# The errors aimed at in a mean share. The grid's is a bound, the particles' a standard error.
_ONE_KIND, _TWO_STRATEGIES, _MORE_STRATEGIES = 1e-5, 9e-5, 4.5e-4
_LEAST_ERROR = 1e-6  # what no change of grid shows, since all take a very narrow law as normal
_REFINEMENT, _FINEST = 1.5, 6.0
_MOST_KINDS = 400  # on the grid, at fineness 1
_GRID_WORK, _PARTICLE_WORK = 2**23, 2**32  # kinds or lanes, times steps: some 20 s on one core
_MOST_LANES = 2**23
_TRIALS, _LARGER = 16, 16  # the limit has at least as many particles as its trials together
_FEWEST_IN_A_TRIAL = 512
# By whether there are two strategies. With more, larger trials seldom beat the 1/√particles law.
_MOST_IN_A_TRIAL = {True: 16_384, False: 2048}
_PARTED = 0.08  # the distance between two paths of shares that jitter does not explain


class Solution(NamedTuple):
    """The limit's paths, and how to make it afresh at step 0."""

    paths: list[LimitPath]
    start: Start


def solve(setup: Setup, signals: Integers | None = None) -> Solution:
    """On the grid where that serves, and else with particles."""
    found = _on_the_grid(setup, signals) if fits_the_grid(setup) else None
    paths, start = found or _with_particles(setup, signals)
    settled = []
    for path in paths:
        raise_if_stopped(signals)
        settled.append(_smoothed(_with_regime(path)))
    return Solution(settled, start)


def fits_the_grid(setup: Setup, most_kinds: int = _MOST_KINDS) -> bool:
    """Whether all agents have two strategies at most, and are of few enough kinds."""
    cohorts = range(len(setup.cohorts))
    if not has_two_strategies(setup) or any(continuous_parameters(setup, c) > 2 for c in cohorts):
        return False
    return sum(len(quadrature(setup, c, NODES_ALONG).agents) for c in cohorts) <= most_kinds


def has_two_strategies(setup: Setup) -> bool:
    """Whether no agent has more than two."""
    return all(len(cohort.strategies) <= 2 for cohort in setup.cohorts)


def _on_the_grid(setup: Setup, signals: Integers | None) -> Solution | None:
    """Refine until the mean shares stop changing. The last change amply bounds the error."""
    is_one_kind = GridLimit(setup, 1).distinct == len(setup.cohorts)
    fineness, tolerance = (1.0, _ONE_KIND) if is_one_kind else (1 / _REFINEMENT, _TWO_STRATEGIES)
    coarse = follow_from_start(GridLimit(setup, fineness / _REFINEMENT), signals)
    while True:
        start = functools.partial(GridLimit, setup, fineness)
        paths = follow_from_start(start(), signals)
        errors = np.maximum(np.abs(_means(paths) - _means(coarse)), _LEAST_ERROR)
        if needs_quadrature(setup) and not (errors > tolerance).any():
            # Few nodes can agree by chance with fewer. Those between them err the other way.
            between = follow_from_start(GridLimit(setup, fineness, extra_nodes=1), signals)
            errors = np.maximum(errors, np.abs(_means(paths) - _means(between)))
        if not (errors > tolerance).any():
            paths = [_with_regime(path) for path in paths]
            if any(path.regime.regime == "chaos" for path in paths):
                errors = np.maximum(errors, _spread_of_samples(paths, fineness, signals))
            return Solution(_with_errors(paths, errors), start)
        if _have_parted(paths, coarse, 30 * tolerance):
            own_error = _error_at_the_same_costs(start(), GridLimit(setup, fineness / _REFINEMENT))
            if own_error < 4 * tolerance:  # which the dynamics have magnified
                errors = np.maximum(_spread_of_samples(paths, fineness, signals), _LEAST_ERROR)
                return Solution(_with_errors(paths, errors), start)
        coarse, fineness = paths, fineness * _REFINEMENT
        work = fineness**2 * paths[0].end.distinct * setup.steps
        if fineness > _FINEST or work > _GRID_WORK:
            is_usable = not (errors > _MORE_STRATEGIES).any()
            return Solution(_with_errors(paths, errors), start) if is_usable else None


def _spread_of_samples(paths: list[LimitPath], fineness: float, signals: Integers | None) -> Floats:
    """Chaos magnifies any error, so a grid gives only one sample of its paths. These are others."""
    means, is_symmetric = [], any(path.nudged for path in paths)
    for factor in np.linspace(0.75, 1.1, 8):
        limit = GridLimit(paths[0].end.setup, fineness * factor)
        if not is_symmetric:  # grids can agree to the last bit while the law is narrow
            limit.nudge(1e-9 * factor)
        means.append(_means(follow_from_start(limit, signals)))
    return np.sqrt(np.mean((means - _means(paths)) ** 2, axis=0))


def _with_regime(path: LimitPath) -> LimitPath:
    """The path with its regime worked out, which copies of it then share."""
    return dataclasses.replace(path, known_regime=path.regime)


def _error_at_the_same_costs(fine: GridLimit, coarse: GridLimit) -> float:
    """The largest mean gap between two grids' shares, if one takes the other's costs."""
    largest, chunk = 0.0, fine.steps_at_once
    for stretch in fine.setup.stretches:
        for first in range(stretch.first_step, stretch.stop_step, chunk):
            steps = range(first, min(first + chunk, stretch.stop_step))
            own = fine.advance(stretch, steps).slots[:, 0]
            other = coarse.advance(stretch, steps, own[COST]).slots[:, 0]
            largest = max(largest, np.abs(own[SHARE] - other[SHARE]).mean(axis=0).max())
    return largest


def _with_particles(setup: Setup, signals: Integers | None) -> Solution:
    """Small independent trials show the error. It falls at least as 1/√particles."""
    tolerance = _TWO_STRATEGIES if has_two_strategies(setup) else _MORE_STRATEGIES
    effort = batch_effort(setup.batch)
    affordable = min(_MOST_LANES, _PARTICLE_WORK / (setup.steps * effort)) / len(setup.slots)
    # Long batches lessen the jitter, and many steps average it out.
    fewest = _FEWEST_IN_A_TRIAL // min(2 ** int(math.log2(effort * (1 + setup.steps // 4000))), 4)
    most = min(affordable / _LARGER, _MOST_IN_A_TRIAL[has_two_strategies(setup)])
    most, count = max(2 ** int(math.log2(max(most, 1))), fewest), fewest
    while True:
        first = follow_from_start(ParticleLimit(setup, count, 1), signals)
        means, has_parted = [_means(first)], False
        for trial in range(2, _TRIALS + 1):
            other = follow_from_start(ParticleLimit(setup, count, trial), signals)
            means.append(_means(other))
            has_parted = has_parted or _have_parted(first, other, _PARTED)
        # Where trials go their own ways, as under chaos, more particles give no better mean.
        spread = np.std(means, axis=0, ddof=1)
        errors = spread if has_parted else spread / math.sqrt(_LARGER)
        excess = np.nan_to_num(errors).max() / tolerance
        if count == most or excess <= 1 or (has_parted and count >= 4 * fewest):
            break
        count = min(count * (4 if has_parted else 2 ** math.ceil(1.4 * math.log2(excess))), most)
    wanted = 0 if has_parted else min(math.ceil(_LARGER * excess**2), int(affordable / count))
    larger = max(wanted, _LARGER)
    errors *= math.sqrt(_LARGER / larger)
    start = functools.partial(ParticleLimit, setup, count * larger)
    limit, is_nudged = start(), False
    if (spread > _PARTED).any():  # jitter picks the attractor, perhaps from an unstable symmetry
        is_nudged = follow_from_start(NodeLimit(setup, "mean_field"), signals)[0].nudged
        limit.nudge(NUDGE * is_nudged)
    paths = _with_errors(follow_from_start(limit, signals), errors + 1e-10)
    return Solution([dataclasses.replace(path, nudged=is_nudged) for path in paths], start)


def _means(paths: list[LimitPath]) -> Floats:
    return np.array([path.mean_shares for path in paths])


def _with_errors(paths: list[LimitPath], errors: Floats) -> list[LimitPath]:
    return [dataclasses.replace(path, error=own) for path, own in zip(paths, errors, strict=True)]


def _have_parted(paths: list[LimitPath], others: list[LimitPath], distance: float) -> bool:
    """Whether two solutions' summarised shares lie this far apart, even after any small delay."""
    for path, other in zip(paths, others, strict=True):
        if not (steps := path.summarised.shape[1]):
            continue
        delays = range(min(8, steps // 2) + 1)
        gaps = (path.summarised[:, d:] - other.summarised[:, : steps - d] for d in delays)
        if all(np.mean(each**2, axis=1).max() > distance**2 for each in gaps):
            return True
    return False


def _smoothed(path: LimitPath) -> LimitPath:
    """Where particles only jitter around a fixed point or cycle, summarise its phases' means.

    The jitter would otherwise pass for a distance from the limit that no N closes.
    """
    period, shares = path.regime.period, path.summarised
    if path.regime.points is None or shares.shape[1] < 8 * period:
        return path
    assert isinstance(path.end, ParticleLimit) and isinstance(path.regime.arrived, ParticleLimit)
    jitter = np.sum(path.regime.jitter) * max(path.regime.arrived.count / path.end.count, 1)
    points = phase_means(shares, period)
    steady = points[:, np.arange(shares.shape[1]) % period]
    if np.mean((shares - steady) ** 2, axis=1).sum() > 3 * jitter:
        return path
    shares[:] = steady
    return dataclasses.replace(path, is_smoothed=True)
