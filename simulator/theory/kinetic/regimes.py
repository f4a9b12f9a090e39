"""Telling a kinetic limit's regime, whose state is no point that a twin could be pulled back to."""

import math

import numpy as np

from simulator.compiled.jit import Floats
from simulator.recording.step_records import ATTRACTION, MIXING, SHARE
from simulator.theory.kinetic.particles import KEPT_PARTICLES, ParticleLimit
from simulator.theory.limit import Limit
from simulator.theory.repetition import LONGEST_LAG, irregularity, is_drifting, own_periods

_TRIALS = 8
_CLOSE, _TURNED, _PARTED = 1e-10, 1e-9, 1e-4  # in log-odds
_STRIDE = 8  # steps between two looks at a pair of twins
_FEWEST_PARTICLES, _MOST_LANES = 2048, 2**17
_WATCHED_STEPS, _MOST_LOOKS = 256, 4


def parting_rate(limit: Limit, steps: int) -> tuple[float, float]:
    """The largest Lyapunov exponent and its standard error, from twins that start close by.

    Each pair is timed from when it has had time to turn the way that grows fastest, until it has
    parted or its share of the steps is over. The limit advances.
    """
    rates, longest = [], max(2 * steps // (_TRIALS * _STRIDE), 4)
    for _ in range(_TRIALS):
        twin, distances = limit.copy(), list[float]()
        twin.nudge(_CLOSE)
        while len(distances) < longest and (len(distances) < 2 or distances[-1] < _PARTED):
            distances.append(_distance(limit, twin))
        turned = next((k for k, each in enumerate(distances) if each > _TURNED), longest)
        first = min(turned, len(distances) // 2, len(distances) - 2)
        timed = _STRIDE * (len(distances) - 1 - first)
        rates.append(math.log(distances[-1] / distances[first]) / timed)
    return float(np.mean(rates)), float(np.std(rates, ddof=1) / math.sqrt(_TRIALS))


def _distance(limit: Limit, twin: Limit) -> float:
    """Advance both, and give about how far their mean log-odds lie apart, beyond rounding."""
    stretch = limit.stretch
    own, other = (each.advance(stretch, range(_STRIDE)).slots[:, 0] for each in (limit, twin))
    gaps = (other[ATTRACTION] - own[ATTRACTION]) * limit.slot_intensities()
    for first, stop, *_ in stretch.game_arrays.cohorts.tolist():
        gaps[:, first:stop] -= gaps[:, first:stop].mean(axis=1, keepdims=True)
    # Habits that harden for ever carry the attractions apart, but move no share.
    moved = np.abs(other[SHARE] - own[SHARE]).max()
    return max(min(float(np.abs(gaps).max()), 1e6 * moved), 1e-13)


def regime_of_particles(
    limit: ParticleLimit,
) -> tuple[str, int, ParticleLimit, Floats | None, Floats | float]:
    """The fields of a `LongRun`, as far as the particles' jitter lets them be told."""
    affordable = 2 ** int(math.log2(_MOST_LANES / len(limit.setup.slots) / limit.effort))
    limit = limit.resized(max(min(affordable, KEPT_PARTICLES), _FEWEST_PARTICLES))
    for look in range(_MOST_LOOKS):
        limit.next_shares(_WATCHED_STEPS * look // 2)
        slots = limit.advance(limit.stretch, range(_WATCHED_STEPS)).slots[:, 0]
        shares = np.array(slots[SHARE].T, order="C")
        # The probabilities' variance over the particles. One group's jitter reaches all the others.
        spread = (slots[SHARE] * (1 - slots[SHARE]) - slots[MIXING]).mean(axis=0).max()
        sampling = np.full((1, len(shares)), 2 * max(spread, 0) / limit.count + 1e-16)
        series, window = shares[None], slice(0, _WATCHED_STEPS)
        mean, variance = series.mean(axis=2), series.var(axis=2)
        (period,) = own_periods(series, window, mean, variance, sampling).tolist()
        is_last = look == _MOST_LOOKS - 1
        if period and (is_last or not _is_on_the_move(shares, period)):
            points = phase_means(shares, period)
            jitter = np.maximum(variance[0] - points.var(axis=1), 1e-16)
            return "fixed_point" if period == 1 else "cycle", period, limit, points, jitter
    is_chaotic = _twins_part(limit, shares, float(sampling.max()))
    return "chaos" if is_chaotic else "unclear", 0, limit, None, sampling[0]


def phase_means(shares: Floats, period: int) -> Floats:
    """The mean of shares [slot, step] at each phase, from that of the first step on."""
    return np.stack([shares[:, phase::period].mean(axis=1) for phase in range(period)], axis=1)


def _is_on_the_move(shares: Floats, period: int) -> bool:
    turns = np.array(shares[None, :, ::period], order="C")
    variance = turns.var(axis=2) + 1e-12
    window, weights = slice(0, turns.shape[2]), np.ones(len(shares))
    return bool(is_drifting(turns, window, variance, weights)[0])


def _twins_part(limit: ParticleLimit, shares: Floats, sampling: float) -> bool:
    """Whether the orbit is far less regular than jitter, and twins soon lose track of it."""
    lead = shares.var(axis=1).argmax()
    irregular = irregularity(shares[[lead]], LONGEST_LAG)[0]
    if irregular < 200 * sampling:
        return False
    for trial in range(1, 4):
        twin = limit.resized(limit.count, trial)
        own, other = (each.next_shares(_WATCHED_STEPS)[lead] for each in (limit, twin))
        if np.mean((own - other)[_WATCHED_STEPS // 2 :] ** 2) < irregular / 2:
            return False
    return True
