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
from simulator.theory.coexistence import LimitAttractor, distances_to_set
from simulator.theory.limit_path import LimitPath
from simulator.theory.long_run import REGIMES
from simulator.theory.repetition import (
    LONGEST_LAG,
    NOISE_REACH,
    WIDEST_REST,
    irregularity,
    is_drifting,
    own_periods,
)

FIXED_POINT, CYCLE, QUASIPERIODIC, CHAOS, LOCKED_IN, UNCLEAR, SWITCHING = range(len(REGIMES))
NOWHERE = -1
Flags = NDArray[np.bool_]

_FEWEST_STEPS, _SHORTEST_BLOCK = 32, 16
_CLOSER, _AS_IRREGULAR = 3.0, 3.0
_STAYS = 0.9  # of the blocks since it arrived, or of the later half
_ARRIVING = 1e-5  # the most that the limit's own approach may add to a variance


class ShareSeries(NamedTuple):
    """The shares [replicate, slot, step], and statistics of their `window` by [replicate, slot].

    `weights` is each slot's group size over the largest, so that a few agents' noise hides nothing.
    `sampling` is the variance that independent choices alone would give. `unlike_the_limit` marks
    the replicates whose agents learn otherwise than the limit's, as when they have specialised.
    """

    shares: Floats
    window: slice
    mean: Floats
    variance: Floats
    sampling: Floats
    weights: Floats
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


def observe_regimes(series: ShareSeries, limit_path: LimitPath, search: bool) -> Observed:
    """Judge each replicate by itself. With `search`, the limit's other attractors count too."""
    count = len(series.shares)
    if series.window.stop - series.window.start < _FEWEST_STEPS:
        none = np.zeros(count, np.int64)
        return Observed(none + UNCLEAR, none, none + NOWHERE, none, [limit_path.attractor])
    visits, attractors = _visit_all(series, limit_path, search)
    last, switches = visits.last.astype(np.int64), visits.switches.astype(np.int64)
    regimes = np.array([REGIMES.index(each.regime) for each in attractors])[last]
    periods = np.array([each.period for each in attractors])[last]
    around, clearly = _keeps_to(series, visits, attractors)
    drifts = is_drifting(series.shares, series.window, series.variance, series.weights)
    own = own_periods(series.shares, series.window, series.mean, series.variance, series.sampling)
    own[drifts & (own == 1)] = 0
    # A clean cycle of another period belies the attractor, however near it lies.
    on_attractor = clearly & ((own < 2) | (own == periods))
    if limit_path.attractor.period == 1 and _is_arriving(limit_path, series):
        on_attractor &= last != 0
    # A series only seems to repeat around a blurred attractor, or to rest between several.
    has_own_orbit = series.unlike_the_limit | ~(around | ((own == 1) & (len(attractors) > 1)))
    by_itself = (own > 0) & has_own_orbit & (switches == 0)
    cases = [on_attractor & (switches > 0), on_attractor, clearly & (own > 1), by_itself]
    regime = np.select(
        cases, [SWITCHING, regimes, UNCLEAR, np.where(own > 1, CYCLE, FIXED_POINT)], UNCLEAR
    )
    period = np.select(cases, [0, periods, 0, own], 0)
    return Observed(regime, period, np.where(on_attractor, last, NOWHERE), switches, attractors)


def _visit_all(
    series: ShareSeries, limit_path: LimitPath, search: bool
) -> tuple[_Visits, list[LimitAttractor]]:
    """Only where crowding attracts can the noise hide a second fixed point. Elsewhere a replicate
    that keeps to the limit's own fixed point or cycle spares the search for others."""
    attractors = [limit_path.attractor]
    visits, game = _visit(series, limit_path, attractors), limit_path.end.stretch.game
    kept = (visits.near == 1) & (visits.blur <= 1)
    kept &= bool(limit_path.attractor.period) and not game.crowding_can_attract
    # Every other start of such a limit would be followed as long, at great cost, and as vainly.
    search &= not (limit_path.end.kind == "kinetic" and limit_path.attractor.regime == "unclear")
    if search and not kept.all() and limit_path.other_attractors:
        attractors = attractors + limit_path.other_attractors
        visits = _Visits(*np.where(kept, visits, _visit(series, limit_path, attractors)))
    return visits, attractors


def _keeps_to(
    series: ShareSeries, visits: _Visits, attractors: list[LimitAttractor]
) -> tuple[Flags, Flags]:
    """Whether each replicate stays around its attractors, and whether it shows them clearly."""
    around = visits.near >= _STAYS
    clearly = around & (visits.blur <= 1)
    for index, attractor in enumerate(attractors):
        mine = around & (visits.last == index) & (visits.switches == 0)
        if not attractor.period and mine.any():
            around[mine], clearly[mine] = _moves_like(attractor, series, mine)
    return around, clearly


def _is_arriving(limit_path: LimitPath, series: ShareSeries) -> bool:
    """Whether the limit is itself still on its way, by more than half the noise."""
    allowed = series.weights @ (_expected_cycle(limit_path.attractor, limit_path, series)[1] / 4)
    return bool(series.weights @ limit_path.distance_from_attractor > allowed + _ARRIVING)


def _visit(series: ShareSeries, limit_path: LimitPath, attractors: list[LimitAttractor]) -> _Visits:
    steps = series.window.stop - series.window.start
    longest = max(1, *(each.period for each in attractors))
    length = min(longest * math.ceil(_SHORTEST_BLOCK / longest), steps)
    first, shape = series.window.start + steps % length, (len(series.shares), steps // length)
    distances, weights = np.full((len(attractors), *shape), np.inf), series.weights
    near, rooms = np.zeros(distances.shape, bool), np.full(len(attractors), np.inf)
    for index, attractor in enumerate(attractors):
        if attractor.regime == "unclear" or 2 * attractor.period > steps:
            continue
        if attractor.period:
            points, variance, rooms[index] = _expected_cycle(attractor, limit_path, series)
            settings = points, weights, NOISE_REACH * variance, _spacing(points, weights) / 4
            _measure_cycle(series.shares, first, length, *settings, distances[index], near[index])
        elif len(attractors) == 1:  # `_moves_like` decides
            distances[index], near[index] = 0.0, True
        else:
            stride = length // 4 | 1
            distances_to_set(
                series.shares, first, length, stride, attractor.points, weights, distances[index]
            )
            width = weights @ attractor.shares.var(axis=1) / NOISE_REACH**2
            near[index] = distances[index] <= width + NOISE_REACH * attractor.graininess
    visits = np.empty((len(_Visits._fields), len(series.shares)))
    _tally(distances, near, rooms, visits)
    return _Visits(*visits)


def _expected_cycle(
    attractor: LimitAttractor, limit_path: LimitPath, series: ShareSeries
) -> tuple[Floats, Floats, float]:
    """Where a population on the attractor should be [slot, phase], each share's variance around
    that, and the mean square distance up to which the attractor can be made out."""
    setup, (noise, _, at_own_size) = limit_path.setup, attractor.linear_noise
    sizes = np.array([float(cohort.size) for cohort, _ in setup.slots])
    draws = sizes * setup.batch
    points = np.array(noise.phase_means.T if noise else attractor.shares, order="C")
    slack = 1 / draws**2 + attractor.long_run.jitter  # one agent's choice, and the limit's error
    if attractor is limit_path.attractor:
        slack += np.minimum(limit_path.distance_from_attractor, _ARRIVING)
    variance = slack.copy()
    if noise:  # beyond first order, noise spills into the shares that it should spare
        usual = np.average(noise.noise_variance, weights=series.weights)
        variance += np.maximum(noise.noise_variance, usual)
    if not at_own_size:  # the most that sampling the choices, or the agents, adds to a share's
        variance += 1 / (4 * sizes)
    if attractor.period > 1:
        return points, variance, _spacing(points, series.weights) / NOISE_REACH
    mixing = np.maximum(points[:, 0] * (1 - points[:, 0]), 0)
    return points, variance, float(series.weights @ (mixing * (WIDEST_REST + 2 / draws) + slack))


def _spacing(points: Floats, weights: Floats) -> float:
    """The least mean square distance between a cycle and itself out of step."""
    shifted = (np.roll(points, shift, axis=1) for shift in range(1, points.shape[1] // 2 + 1))
    return min(((weights @ (points - each) ** 2).mean() for each in shifted), default=math.inf)


def _moves_like(
    attractor: LimitAttractor, series: ShareSeries, chosen: Flags
) -> tuple[Flags, Flags]:
    """Whether the chosen replicates spread as an attractor without a period does, and whether they
    are also at least about as irregular, by more than noise could make them."""
    mean, variance = attractor.shares.mean(axis=1), series.weights * attractor.shares.var(axis=1)
    centred = NOISE_REACH * (series.mean[chosen] - mean) ** 2 @ series.weights <= variance.sum()
    spread = series.variance[chosen] @ series.weights
    alike = centred & (spread <= 2 * variance.sum()) & (variance.sum() <= 2 * spread)
    lead, steps = variance.argmax(), series.window.stop - series.window.start
    lags = min(LONGEST_LAG, steps // 4, attractor.shares.shape[1] // 4)
    found = irregularity(series.shares[chosen, lead, series.window], lags)
    expected = irregularity(attractor.shares[[lead]], lags)
    noise = NOISE_REACH * 2 * series.sampling[chosen, lead]
    # Noise that fills narrow bands of chaos looks like a noisy cycle, until chaos magnifies it.
    noise *= np.where(found <= _AS_IRREGULAR * expected, 1, NOISE_REACH)
    return alike, alike & (found >= noise) & (expected <= _AS_IRREGULAR * found)


@kernel
def _measure_cycle(
    shares: Floats,
    first: int,
    length: int,
    points: Floats,
    weights: Floats,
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
                    square, within = square + weights[slot] * own, within and own <= reach[slot]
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
