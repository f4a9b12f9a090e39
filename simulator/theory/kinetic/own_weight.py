"""How a finite population sorts: the kinetic equation, with each agent's own weight kept in it."""

from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, Integers, kernel
from simulator.compiled.team import raise_if_stopped
from simulator.model.setup import MAX_KINETIC_SLOTS, Setup, Stretch
from simulator.recording.step_records import MIXING, SHARE
from simulator.theory.kinetic.grid import GridLimit
from simulator.theory.kinetic.law import KineticLimit
from simulator.theory.kinetic.particles import ParticleLimit, batch_effort
from simulator.theory.kinetic.solving import fits_the_grid
from simulator.theory.limit_path import NUDGE
from simulator.theory.noise import OBSTACLES

SWING = 0.25  # the least change of a share, from one step to the next, that counts as one
_PARTICLES, _MOST_KINDS = 1024, 8
_LONGEST_PERIOD, _VISIBLE = 32, 1e-6
_RETURN = 1e-13  # so small, since a large population begins to sort very slowly
# In the lanes that an engine plays in the same time: a step of the grid, and a third of a second.
_GRID_LANES, _CHEAP_LANES = 4096, 2**28


class SortingPath(NamedTuple):
    """The predicted shares and mean p(1 - p), as [slot, step]."""

    shares: Floats
    mixing: Floats


def sorting_obstacle(setup: Setup) -> str:
    """Why the setup's sorting cannot be predicted, or "" if it can."""
    if not setup.has_own_limits:
        return "its learning rule has no limits"
    if len(setup.slots) > MAX_KINETIC_SLOTS:
        return f"it has {len(setup.slots):,} strategies in all, and the most is {MAX_KINETIC_SLOTS}"
    return OBSTACLES["sessions"] if setup.has_unlike_sessions else setup.kinetic_obstacle


def is_cheap(setup: Setup) -> bool:
    """Whether the prediction takes a moment, or no longer than one replicate."""
    lanes = _GRID_LANES * len(setup.cohorts)
    if not fits_the_grid(setup, _MOST_KINDS):
        lanes = 2 * _PARTICLES * len(setup.slots)
    lanes *= batch_effort(setup.batch)
    own = setup.batch * sum(cohort.size * len(cohort.strategies) for cohort in setup.cohorts)
    return lanes <= own or lanes * setup.steps <= _CHEAP_LANES


def follow_sorting(setup: Setup, signals: Integers | None = None) -> SortingPath:
    """Play the equation through every step."""
    limit: KineticLimit
    if fits_the_grid(setup, _MOST_KINDS):
        limit = GridLimit(setup, 1, own_weight=True)
    else:
        limit = ParticleLimit(setup, _PARTICLES, own_weight=True)
    limit.nudge(NUDGE)  # no population stays on an unstable point
    path = np.empty((2, len(setup.slots), setup.steps))
    for stretch in setup.stretches:
        step, length = stretch.first_step, 4 * _LONGEST_PERIOD
        while step < stretch.stop_step:
            raise_if_stopped(signals)
            steps = range(step, min(step + length, stretch.stop_step))
            latest = limit.advance(stretch, steps).slots[[SHARE, MIXING], 0].swapaxes(1, 2)
            path[:, :, steps.start : steps.stop], step = latest, steps.stop
            length = max(min(2 * length, limit.steps_at_once), 4 * _LONGEST_PERIOD)
            may_skip = stretch is setup.stretches[-1] and step < setup.steps
            if may_skip and (period := _period(latest, stretch)):
                path[:, :, step:] = latest[:, :, np.arange(setup.steps - step) % period - period]
                break
    return SortingPath(*path)


def _period(latest: Floats, stretch: Stretch) -> int:
    """The period of the latest values [column, slot, step], or 0. An unseen share may be rising."""
    turn = latest[:, :, -2 * _LONGEST_PERIOD :]
    if (turn[0].max(axis=1) < _VISIBLE)[stretch.game_arrays.is_open].any():
        return 0
    returns = np.abs(turn[:, :, -2 : -_LONGEST_PERIOD - 2 : -1] - turn[:, :, -1:]).max(axis=(0, 1))
    for period in np.flatnonzero(returns < _RETURN) + 1:
        if np.abs(turn[:, :, period:] - turn[:, :, :-period]).max() < _RETURN:
            return int(period)
    return 0


def specialisation(mixing: Floats, pooled: Floats) -> Floats:
    """From the agents' mean p(1 - p), and P(1 - P) for their mean probability P."""
    return np.maximum(1 - mixing / np.where(pooled > 1e-12, pooled, np.nan), 0)


def predicted_specialisation(setup: Setup, mixing: Floats, pooled: Floats) -> Floats:
    """Likewise from a law's figures [..., slot]. It is missing where they are down at the numerical
    error, or stand for far less than one agent."""
    sizes = np.array([float(cohort.size) for cohort, _ in setup.slots])
    counts = pooled > np.maximum(1e-9, 1e-3 / sizes)
    return (sizes > 1) * specialisation(mixing, np.where(counts, pooled, 0))


def last_swing_steps(shares: Floats, stretch: Stretch) -> Floats:
    """For each replicate of shares [replicate, slot, step], the stretch's last step with a swing.

    It is missing where there is none, and where it lies in the final tenth. Groups count by their
    size, so that a few agents' noise is no swing.
    """
    steps, cohorts = np.full(len(shares), np.nan), stretch.game_arrays.cohorts
    weights = (cohorts["size"] / cohorts["size"].max()).repeat(
        cohorts["stop_slot"] - cohorts["first_slot"]
    )
    _find_last_swings(shares, SWING / weights, stretch.first_step, stretch.stop_step, steps)
    has_ended = 10 * (stretch.stop_step - 1 - steps) >= stretch.stop_step - stretch.first_step
    return np.where(has_ended, steps, np.nan)


@kernel
def _find_last_swings(shares: Floats, swings: Floats, first: int, stop: int, found: Floats) -> None:
    for replicate in range(shares.shape[0]):
        last = first
        for slot, series in enumerate(shares[replicate]):
            for step in range(stop - 1, last, -1):
                if abs(series[step] - series[step - 1]) > swings[slot]:
                    found[replicate] = last = step
                    break
