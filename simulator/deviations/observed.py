"""Each replicate's regime, judged against the limit's attractors and the noise around them.

The summarised steps are cut into short blocks. A block is *near* a fixed point or cycle if every
share is within four standard deviations of it, by noise theory. It has *reached* an attractor if
it is also three times closer to that one than to any other. A replicate takes the regime of its
attractor only if it stays near it, with noise that is small beside the attractor's own features.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.compiled.jit import Floats, Integers, formula, kernel
from simulator.deviations.reference import Stretch
from simulator.deviations.repetition import (
    LONGEST_LAG,
    NOISE_REACH,
    WIDEST_REST,
    irregularity,
    own_periods,
)
from simulator.theory.coexistence import LimitAttractor, distances_to_set
from simulator.theory.long_run import REGIMES

FIXED_POINT, CYCLE, QUASIPERIODIC, CHAOS, LOCKED_IN, UNCLEAR, SWITCHING = range(len(REGIMES))
NOWHERE = -1
Flags = NDArray[np.bool_]

_FEWEST_STEPS, _SHORTEST_BLOCK = 32, 16
_CLOSER = 3.0
_STAYS = 0.9  # of the blocks since it arrived, or of the later half
_ARRIVING = 1e-5  # the most that the limit's own approach may add to a variance


class Series(NamedTuple):
    """The shares [replicate, slot, step], and statistics of their `window` by [replicate, slot].

    `sampling` is the variance that independent choices alone would give. `unlike_the_limit` marks
    the replicates whose agents learn otherwise than the limit's, as when they have specialised.
    """

    shares: Floats
    window: slice
    mean: Floats
    variance: Floats
    sampling: Floats
    unlike_the_limit: Flags


class Observed(NamedTuple):
    """By replicate: a position in REGIMES, the period or 0, the position among `attractors` of
    the one that it ends on or NOWHERE, and its moves from one attractor to another."""

    regime: Integers
    period: Integers
    attractor: Integers
    switches: Integers
    attractors: list[LimitAttractor]


class _Visits(NamedTuple):
    """By replicate: the last attractor reached, the switches, the part of the blocks that were
    near, and those blocks' mean square distance over the most that leaves the attractor clear."""

    last: Floats
    switches: Floats
    near: Floats
    blur: Floats


def observe_regimes(series: Series, stretch: Stretch, search: bool) -> Observed:
    """Judge each replicate by itself. With `search`, the limit's other attractors count too."""
    count, attractors = len(series.shares), [stretch.attractor]
    regime, period = np.full(count, UNCLEAR), np.zeros(count, np.int64)
    if series.window.stop - series.window.start < _FEWEST_STEPS:
        return Observed(regime, period, np.full(count, NOWHERE), period, attractors)
    visits = _visit(series, stretch, attractors)
    # Only where crowding attracts can the noise hide a second fixed point. Elsewhere a replicate
    # that keeps to the limit's own attractor spares the search for others.
    rising = not any(each.cost.can_fall for each in stretch.end.segment.game.resources)
    kept = (visits.near == 1) & (visits.blur <= 1) & rising & bool(stretch.attractor.period)
    if search and not kept.all() and stretch.other_attractors:
        attractors = attractors + stretch.other_attractors
        visits = _Visits(*np.where(kept, visits, _visit(series, stretch, attractors)))
    last, switches = visits.last.astype(np.int64), visits.switches.astype(np.int64)
    stays, periods = visits.near >= _STAYS, np.array([each.period for each in attractors])
    clear = stays & (visits.blur <= 1)
    for index in np.flatnonzero(periods == 0):
        if (mine := stays & (last == index) & (switches == 0)).any():
            stays[mine], clear[mine] = _moves_like(attractors[index], series, mine)
    own = own_periods(*series[:5])
    # Where noise blurs an attractor, a shorter period that the series seems to have is no finding.
    by_itself = (own > 0) & ~clear & (~stays | series.unlike_the_limit)
    clear &= (own < 2) | (own == periods[last])
    regime[by_itself], period[by_itself] = np.where(own > 1, CYCLE, 0)[by_itself], own[by_itself]
    regimes = np.array([REGIMES.index(each.regime) for each in attractors])
    regime[clear] = np.where(switches, SWITCHING, regimes[last])[clear]
    period[clear] = np.where(switches, 0, periods[last])[clear]
    return Observed(regime, period, np.where(clear, last, NOWHERE), switches, attractors)


def _visit(series: Series, stretch: Stretch, attractors: list[LimitAttractor]) -> _Visits:
    steps = series.window.stop - series.window.start
    longest = max(1, *(each.period for each in attractors))
    length = min(longest * math.ceil(_SHORTEST_BLOCK / longest), steps)
    first, shape = series.window.start + steps % length, (len(series.shares), steps // length)
    distances = np.full((len(attractors), *shape), np.inf)
    near, rooms = np.zeros(distances.shape, bool), np.full(len(attractors), np.inf)
    for index, attractor in enumerate(attractors):
        if attractor.regime == "unclear" or 2 * attractor.period > steps:
            continue
        if attractor.period:
            points, variance, rooms[index] = _expected_cycle(attractor, stretch)
            settings = points, NOISE_REACH * variance, _spacing(points) / 4
            _measure_cycle(series.shares, first, length, *settings, distances[index], near[index])
        elif len(attractors) == 1:  # `_moves_like` decides
            distances[index], near[index] = 0.0, True
        else:
            stride = length // 4 | 1
            distances_to_set(
                series.shares, first, length, stride, attractor.points, distances[index]
            )
            width = attractor.shares.var(axis=1).sum() / NOISE_REACH**2
            near[index] = distances[index] <= width + NOISE_REACH * attractor.graininess
    visits = np.empty((len(_Visits._fields), len(series.shares)))
    _tally(distances, near, rooms, visits)
    return _Visits(*visits)


def _expected_cycle(attractor: LimitAttractor, stretch: Stretch) -> tuple[Floats, Floats, float]:
    """Where a population on the attractor should be [slot, phase], each share's variance around
    that, and the mean square distance up to which the attractor can be made out."""
    setup, (noise, _, at_own_size) = stretch.end.setup, attractor.linear_noise
    sizes = np.array([float(cohort.size) for cohort, _ in setup.slots])
    draws = sizes * setup.spec.population.batch
    points = np.array(noise.phase_means.T if noise else attractor.shares, order="C")
    slack = 1 / draws**2  # one agent's choice
    if attractor is stretch.attractor:
        slack += np.minimum(stretch.distance_from_attractor, _ARRIVING)
    variance = slack.copy()
    if noise:  # beyond first order, noise spills into the shares that it should spare
        variance += np.maximum(noise.noise_variance, noise.noise_variance.mean())
    if not at_own_size:  # the most that sampling the choices, or the agents, adds to a share's
        variance += 1 / (4 * sizes)
    if attractor.period > 1:
        return points, variance, _spacing(points) / NOISE_REACH
    mixing = np.maximum(points[:, 0] * (1 - points[:, 0]), 0)
    return points, variance, float((mixing * (WIDEST_REST + 2 / draws) + slack).sum())


def _spacing(points: Floats) -> float:
    """The least mean square distance between a cycle and itself out of step."""
    shifted = (np.roll(points, shift, axis=1) for shift in range(1, points.shape[1] // 2 + 1))
    return min((((points - each) ** 2).sum(axis=0).mean() for each in shifted), default=math.inf)


def _moves_like(attractor: LimitAttractor, series: Series, chosen: Flags) -> tuple[Flags, Flags]:
    """Whether the chosen replicates spread as an attractor without a period does, and whether they
    are also at least about as irregular, by more than noise could make them."""
    mean, variance = attractor.shares.mean(axis=1), attractor.shares.var(axis=1)
    centred = NOISE_REACH * ((series.mean[chosen] - mean) ** 2).sum(axis=1) <= variance.sum()
    spread = series.variance[chosen].sum(axis=1)
    alike = centred & (spread <= 2 * variance.sum()) & (variance.sum() <= 2 * spread)
    lead, steps = variance.argmax(), series.window.stop - series.window.start
    lags = min(LONGEST_LAG, steps // 4, attractor.shares.shape[1] // 4)
    found = irregularity(series.shares[chosen, lead, series.window], lags)
    expected = irregularity(attractor.shares[[lead]], lags)
    noise = NOISE_REACH * 2 * series.sampling[chosen, lead]
    # Noise that fills narrow bands of chaos looks like a noisy cycle, until chaos magnifies it.
    noise *= np.where(found <= _CLOSER * expected, 1, NOISE_REACH)
    return alike, alike & (found >= noise) & (expected <= _CLOSER * found)


@kernel
def _measure_cycle(
    shares: Floats,
    first: int,
    length: int,
    points: Floats,
    reach: Floats,
    surely_in_step: float,
    distances: Floats,
    near: Flags,
) -> None:
    """Each block's mean square distance from a cycle, in the phase that fits best, and whether
    every share is within its `reach`."""
    period = points.shape[1]
    for replicate in range(len(shares)):
        phase = 0
        for block in range(distances.shape[1]):
            start, best, best_phase = first + block * length, np.inf, phase
            for shift in range(period):
                tried, square, within = (phase + shift) % period, 0.0, True
                for slot in range(len(points)):
                    steps = shares[replicate, slot, start : start + length]
                    own = _mean_square(steps, points[slot], tried)
                    square, within = square + own, within and own <= reach[slot]
                if square < best:
                    best, best_phase, near[replicate, block] = square, tried, within
                if best < surely_in_step:
                    break
            distances[replicate, block], phase = best, (best_phase + length) % period


@formula
def _mean_square(steps: Floats, cycle: Floats, phase: int) -> float:
    total = 0.0
    for share in steps:
        total += (share - cycle[phase]) ** 2
        phase = phase + 1 if phase + 1 < len(cycle) else 0
    return total / len(steps)


@kernel
def _tally(distances: Floats, near: Flags, rooms: Floats, visits: Floats) -> None:
    """Fill in `_Visits`, from distances and nearness by [attractor, replicate, block]."""
    blocks = distances.shape[2]
    for replicate in range(distances.shape[1]):
        last, switches, arrival, count, blur = NOWHERE, 0, blocks, 0, 0.0
        for block in range(blocks):
            apart, closest, runner_up = distances[:, replicate, block], 0, np.inf
            for index in range(1, len(apart)):
                runner_up = min(runner_up, max(apart[index], apart[closest]))
                closest = index if apart[index] < apart[closest] else closest
            if near[closest, replicate, block] and _CLOSER**2 * apart[closest] <= runner_up:
                switches += last != NOWHERE and last != closest
                last, arrival = closest, min(arrival, block)
            if last != NOWHERE and near[last, replicate, block]:
                count, blur = count + 1, blur + apart[last] / rooms[last]
        visits[0, replicate], visits[1, replicate] = last, switches
        visits[2, replicate] = count / (blocks - min(arrival, blocks // 2))
        visits[3, replicate] = blur / max(count, 1)
