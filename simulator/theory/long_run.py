"""Where any limit ends up if its stretch goes on for ever."""

import math
from typing import NamedTuple, TypeVar

import numpy as np

from simulator.compiled.jit import Floats
from simulator.recording.step_records import ATTRACTION, SHARE
from simulator.theory.kinetic.particles import ParticleLimit
from simulator.theory.kinetic.regimes import parting_rate, regime_of_particles
from simulator.theory.limit import Limit
from simulator.theory.node_limit import NodeLimit
from simulator.theory.sewa import SEWAMap
from simulator.theory.sewa.attractors import Attractor
from simulator.theory.sewa.step import iterate, to_share
from simulator.theory.two_routes import as_sewa_map

REGIMES = ("fixed_point", "cycle", "quasiperiodic", "chaos", "locked_in", "unclear", "switching")
APERIODIC = ("quasiperiodic", "chaos")

_LONGEST_PERIOD = 128
_RETURN = 1e-10  # in shares
_DISTINCT = 1e-4  # a cycle's points lie further apart, or it may yet be spiralling in
_ALL_BUT_THERE = 2e-5  # how far a kinetic limit may still move in 256 steps
_SEPARATION = 1e-8
_MOST_STEPS = 2**17
_BATCHES = 8

AnyLimit = TypeVar("AnyLimit", bound=Limit)


class LongRun(NamedTuple):
    """`period` is 1 at a fixed point, and 0 where there is none.

    `arrived` is a copy of the limit that has gone on to there. If that is random, `points` are the
    means [slot, phase] of its fixed point or cycle, and `jitter` each share's variance around them.
    """

    regime: str
    period: int
    arrived: Limit
    points: Floats | None = None
    jitter: Floats | float = 0.0


def long_run(limit: Limit) -> LongRun:
    """The regime that states near the limit's own lead to. The limit itself is left as it is."""
    if isinstance(limit, ParticleLimit):
        return LongRun(*regime_of_particles(limit))
    if found := _on_the_papers_map(limit, precise=False):
        regime = found.regime.replace("unsettled", "unclear")
        return LongRun(regime, found.period or 0, _placed(limit.copy(), found))
    limit = limit.copy()
    limit.nudge(1e-6)
    budget = min(_MOST_STEPS, max(1024, 40 * limit.steps_at_once))
    steps, ranges, spiralling = 64, [], 0
    while steps <= budget:
        shares, attractions = _late_orbit(limit, steps)
        period = _period(shares, attractions, _RETURN)
        spiralling = period and _period(shares, attractions, _DISTINCT)
        if period and period == spiralling:
            return _periodic(period, limit)
        ranges.append(float(np.ptp(shares, axis=0).max()))
        if limit.kind == "kinetic" and steps >= 512 and _creeps(shares, ranges, steps > budget / 2):
            return _periodic(1, limit)
        due = steps in (2048, 32768) or budget < min(2 * steps, 2048)
        if due and not period and ranges[-1] > 0.8 * ranges[-2]:
            exponent, error = lyapunov_exponent(limit, steps)
            if exponent > max(4 * error, 30 / steps) and not _settles_later(limit):
                return LongRun("chaos", 0, limit)
        steps *= 2
    if spiralling:
        return _periodic(spiralling, limit)
    if ranges[-1] < 1e-3 and ranges[-1] < 0.8 * ranges[-2] < 0.64 * ranges[-3]:
        return _periodic(1, limit)  # as under fictitious play, which closes in only as 1/t
    exponent, error = lyapunov_exponent(limit, steps // 8)
    steady = ranges[-1] > 1e-3 and abs(ranges[-1] / ranges[-3] - 1) < 0.05
    wanders = not _period(shares, attractions, 1e-3 * ranges[-1])
    if steady and wanders and abs(exponent) < max(2 * error, 1e-3):
        return LongRun("quasiperiodic", 0, limit)
    return LongRun("unclear", 0, limit)


def _creeps(shares: Floats, ranges: list[float], is_last_look: bool) -> bool:
    """Whether the shares [step, slot] all but rest, and drift one way too slowly to wait for.

    So they do where agents give up a habit once in a million steps.
    """
    moves = np.diff(shares[:, np.ptp(shares, axis=0).argmax()])
    is_one_way = abs(moves.sum()) > 0.99 * np.abs(moves).sum()
    is_slow = is_last_look or (ranges[-1] < _DISTINCT and ranges[-1] > 0.8 * ranges[-2])
    is_slow |= ranges[-1] < _ALL_BUT_THERE
    return bool(is_one_way and is_slow and ranges[-1] < min(ranges[-2], 1e-3))


def _settles_later(limit: Limit) -> bool:
    """Whether chaos gives way to a cycle as the limit goes on: it can be a long transient."""
    return bool(_period(*_late_orbit(limit, 2 * limit.steps_at_once), _DISTINCT))


def follow(limit: Limit, steps: int) -> Floats:
    """Advance a limit that has reached its attractor, and return its shares as [slot, step]."""
    if sewa := papers_map(limit):
        orbit = iterate(_log_odds(limit), sewa.a, sewa.b, sewa.sigma, steps + 1)
        set_log_odds(limit, orbit[-1])
        first = to_share(orbit[:-1])
        return np.array([first, 1 - first])
    return limit.next_shares(steps)


def settled_exponent(regime: LongRun) -> tuple[float, float]:
    """The largest Lyapunov exponent on the attractor, and its standard error."""
    limit = regime.arrived.copy()
    if found := _on_the_papers_map(limit, precise=True):
        return found.lyapunov, found.lyapunov_error
    exponent, error = lyapunov_exponent(limit, min(2**14, max(2048, 20 * limit.steps_at_once)))
    # Routes that die out without memory loss drift apart linearly, which is not growth.
    return min(exponent, 0.0) if regime.period else exponent, error


def as_adiabatic(mean_field: NodeLimit, period: int) -> NodeLimit | None:
    """The adiabatic limit on the cycle that matches a mean field's, or None if it has none."""
    limit = mean_field.copy("adiabatic")
    if found := _on_the_papers_map(limit, precise=False):
        return _placed(limit, found) if found.period == period else None
    limit.nudge(1e-7)
    steps = 64 + 2 * period
    while steps <= min(_MOST_STEPS, 40 * limit.steps_at_once):
        shares, attractions = _late_orbit(limit, steps, 2 * period + 2)
        if _period(shares, attractions, _RETURN):
            return limit if _period(shares, attractions, _DISTINCT) == period else None
        steps *= 4
    return None


def lyapunov_exponent(limit: Limit, steps: int) -> tuple[float, float]:
    """The largest exponent and its standard error, as the limit advances about this many steps.

    A twin orbit starts close by, and is pulled back each time it has moved a thousandfold or so
    (Benettin, Galgani and Strelcyn, 1976). The first batch of steps, in which it turns, is dropped.
    """
    if not isinstance(limit, NodeLimit):
        return parting_rate(limit, steps)
    twin = limit.copy()
    twin.nudge(_SEPARATION)
    interval, rates = 1, []
    for _ in range(_BATCHES + 1):
        done, growth = 0, 0.0
        while done < steps // _BATCHES:
            for orbit in (limit, twin):
                orbit.advance(limit.stretch, range(interval))
            log_growth = _pull_back(limit, twin)
            done, growth = done + interval, growth + log_growth
            if abs(log_growth) > 7:
                interval = max(interval // 2, 1)
            elif abs(log_growth) < 3:
                interval = min(2 * interval, 64, limit.steps_at_once)
        rates.append(growth / done)
    return float(np.mean(rates[1:])), float(np.std(rates[1:], ddof=1) / math.sqrt(_BATCHES))


def papers_map(limit: Limit) -> SEWAMap | None:
    """The one-dimensional map that the limit settles to, if it has one node and is such a map."""
    is_one_point = limit.distinct == 1 and limit.kind != "kinetic"
    return as_sewa_map(limit.stretch, limit.kind) if is_one_point else None


def set_log_odds(limit: Limit, log_odds: float) -> None:
    """Put a limit that is the paper's map at ln(x/(1 - x))."""
    limit.shift(np.array([log_odds, 0]), afresh=True)


def _on_the_papers_map(limit: Limit, precise: bool) -> Attractor | None:
    if not (sewa := papers_map(limit)):
        return None
    return sewa.attractor_from(log_odds=_log_odds(limit), precise=precise)


def _log_odds(limit: Limit) -> float:
    assert isinstance(limit, NodeLimit)
    first, second = limit.rows[:, 0].tolist()
    return float(limit.intensities()[0, 0] * (first - second))


def _placed(limit: AnyLimit, attractor: Attractor) -> AnyLimit:
    assert isinstance(limit, NodeLimit)
    ewa = limit.stretch.behaviours[0].common_parameters
    set_log_odds(limit, attractor.log_odds[-1])
    limit.set_value("experience", 1 / (1 - ewa["eta"] * (1 - ewa["kappa"])))
    return limit


def _pull_back(limit: NodeLimit, twin: NodeLimit) -> float:
    """Restore the twin's distance in log-odds, and return the log of how far it had grown."""
    blocks, slots, first_rows = limit.row_index
    is_open = limit.stretch.game_arrays.is_open[slots, None]  # a closed strategy is no direction
    apart = (twin.rows - limit.rows) * is_open
    centres = np.add.reduceat(apart, first_rows) / np.add.reduceat(is_open * 1.0, first_rows)
    apart -= centres[blocks] * is_open
    # The attractions' level changes nothing, but costs precision.
    limit.rows[:] -= np.maximum.reduceat(limit.rows, first_rows)[blocks]
    growth = math.sqrt(np.mean((apart * limit.intensities()) ** 2)) / _SEPARATION
    twin.rows[:] = limit.rows + apart / max(growth, 1e-300)
    if growth == 0:  # the orbits merged to the last bit
        twin.nudge(_SEPARATION)
    return math.log(max(growth, 1e-8))


def _periodic(period: int, limit: Limit) -> LongRun:
    return LongRun("fixed_point" if period == 1 else "cycle", period, limit)


def _late_orbit(limit: Limit, steps: int, kept: int = 2 * _LONGEST_PERIOD) -> tuple[Floats, Floats]:
    """The last shares, and each slot's mean attraction less that of its cohort's likeliest."""
    kept = min(kept, steps)
    for done in range(kept, steps, limit.steps_at_once):
        limit.advance(limit.stretch, range(min(limit.steps_at_once, steps - done)))
    slots = limit.advance(limit.stretch, range(kept)).slots
    shares, attractions = slots[SHARE, 0], slots[ATTRACTION, 0]
    for first, stop, *_ in limit.stretch.game_arrays.cohorts.tolist():
        attractions[:, first:stop] -= attractions[:, [first + shares[-1, first:stop].argmax()]]
    return shares, attractions * limit.stretch.game_arrays.is_open


def _period(shares: Floats, attractions: Floats, tolerance: float) -> int:
    """The shares' least period, or 0. A strategy too rare to see must not be gaining."""
    half = len(shares) // 2
    returns = np.abs(shares[-2 : -half - 2 : -1] - shares[-1]).max(axis=1) < tolerance
    for period in np.flatnonzero(returns) + 1:
        unseen = shares[-period:].max(axis=0) < 1e-6
        gain = (attractions[-1] - attractions[-1 - period])[unseen]
        rising = gain > 1e-9 * np.abs(attractions[-1, unseen])
        if (
            np.abs(shares[-half:] - shares[-half - period : -period]).max() < tolerance
            and not rising.any()
        ):
            return int(period)
    return 0
