"""How a large population fluctuates around a stable fixed point or cycle of its kinetic limit.

If the costs were held, agents would be independent, and N times the shares' spectrum would be S₀,
that of one agent's choices. But the costs follow the shares, which respond to their own past by χ.
So the spectrum is (1 - χ)⁻¹·S₀·(1 - χ)⁻ᴴ/N. On a cycle, one turn counts as one step, and each
phase of each slot as a share.
"""

import math
import threading
import weakref
from typing import Any, NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.model.setup import Setup
from simulator.recording.step_records import COST, LOAD, MIXING, SHARE
from simulator.theory.kinetic.law import KineticLimit
from simulator.theory.kinetic.particles import ParticleLimit
from simulator.theory.kinetic.responses import Responses, measure_responses
from simulator.theory.limit import Limit
from simulator.theory.long_run import LongRun
from simulator.theory.noise import LinearNoise, Noise, first_obstacle, meets_a_kink
from simulator.theory.orbit import cost_derivatives, incidence

_MOST_SHARES = 48  # slots times phases
_MOST_VALUES = 2**22
_TRIALS, _FEWEST_PARTICLES, _MOST_LANES = 8, 1024, 2**23  # the last over all trials and copies
_PRECISION, _LEAST_PRECISION = 0.012, 0.02  # standard errors of a variance: aimed at, and accepted
_AVERAGED_STEPS = 128
_SPENT = 1e-7  # of a disturbance's energy
_TOLERATED = 0.03  # the relative error of a variance that terms of order 1/N may cause
_FEWEST_STRAYS = 20  # choices in a whole stretch that go against an agent's habit
_EASING = 0.005  # of the feedback, to see how much the variance depends on it


class _HeldOrbit(NamedTuple):
    """Arrays by phase."""

    shares: Floats
    costs: Floats
    mixing: Floats
    loads: Floats


class _UnitNoise(NamedTuple):
    """The noise at the limit's own N. Every variance and error in it falls as 1/N."""

    autocovariances: Floats  # [lag, slot]
    errors: dict[str, float]  # about how far the variance is off, relatively, by the obstacle
    loads: Floats  # [phase, resource]
    load_variance: Floats


# Cells that differ only in N share their limit, and so this.
_found: weakref.WeakKeyDictionary[Limit, _UnitNoise | str] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


def kinetic_noise(regime: LongRun, points: Floats, setup: Setup) -> LinearNoise:
    """The noise of the setup's population around an attractor, whose shares are [slot, phase]."""
    limit = regime.arrived
    assert isinstance(limit, KineticLimit)
    if obstacle := first_obstacle(regime):
        return LinearNoise(None, obstacle)
    mixing = _held_orbit(limit.copy(), regime.period, turns=1).mixing.mean(axis=0)
    rounds = setup.batch * (limit.stretch.stop_step - limit.stretch.first_step)
    if rounds * mixing @ _sizes(setup) < _FEWEST_STRAYS:
        return LinearNoise(None, "frozen")
    with _lock:
        unit = _found.get(limit)
    if unit is None:
        unit = _unit_noise(limit, regime.period)
        with _lock:
            _found[limit] = unit
    if isinstance(unit, str):
        return LinearNoise(None, unit)
    scale = limit.setup.agents / setup.agents
    if scale * sum(unit.errors.values()) > _TOLERATED:
        obstacle = max(unit.errors, key=unit.errors.__getitem__)
    elif meets_a_kink(limit.stretch.game, setup.agents, unit.loads, scale * unit.load_variance):
        obstacle = "kink"
    covariances = scale * unit.autocovariances
    return LinearNoise(Noise(points.T, False, _relaxation(covariances), covariances), obstacle)


def _unit_noise(limit: KineticLimit, period: int) -> _UnitNoise | str:
    """The noise, or the key of the obstacle to it."""
    if period * len(limit.setup.slots) > _MOST_SHARES:
        return "size"
    if isinstance(limit, ParticleLimit):
        return _from_particles(limit, period)
    limit = limit.copy()
    orbit = _held_orbit(limit, period, turns=1)
    responses = measure_responses([limit], orbit.costs)
    return _from_responses(limit, orbit, responses, [0]) if responses else "habits"


def _from_particles(limit: ParticleLimit, period: int) -> _UnitNoise | str:
    """Take more particles until the trials agree on the variance."""
    strategies = max(len(cohort.strategies) for cohort in limit.setup.cohorts)
    lanes = _TRIALS * period * (3 * strategies + 1) * len(limit.setup.slots) * limit.effort**0.5
    most, count = 2 ** int(math.log2(max(_MOST_LANES / lanes, 1))), _FEWEST_PARTICLES
    if 4 * most < count:
        return "size"
    limit = limit.copy()
    orbit = _held_orbit(limit, period, turns=-(-_AVERAGED_STEPS // period))
    while True:
        trials: list[KineticLimit] = [limit.resized(count, 1 + each) for each in range(_TRIALS)]
        for trial in trials:  # so that copies of one particle part
            trial.advance(trial.stretch, range(16 * period), np.tile(orbit.costs, (16, 1)))
        if not (responses := measure_responses(trials, orbit.costs)):
            return "habits"
        every = list(range(_TRIALS))
        found = [
            _from_responses(limit, orbit, responses, every[:out] + every[out + 1 :])
            for out in range(_TRIALS + 1)
        ]
        error = _jackknife_error(found[:-1])
        # An infinite error says only that jitter made some response look unstable.
        is_hopeless = _LEAST_PRECISION < error * math.sqrt(count / most) < math.inf
        if error <= _PRECISION or count >= most or is_hopeless:
            return found[-1] if error <= _LEAST_PRECISION else "imprecise"
        count = min(count * 2 ** math.ceil(2 * math.log2(min(error / _PRECISION, 8))), most)


def _jackknife_error(leaving_one_out: list[_UnitNoise | str]) -> float:
    """The variances' largest relative standard error. A share that barely varies counts less."""
    variances = np.array([e.autocovariances[0] for e in leaving_one_out if not isinstance(e, str)])
    if len(variances) < len(leaving_one_out):
        return math.inf
    means, errors = variances.mean(axis=0), variances.std(axis=0) * math.sqrt(len(variances) - 1)
    return float(np.max(errors / np.maximum(means, 0.25 * means.max() + 1e-12)))


def _held_orbit(limit: KineticLimit, period: int, turns: int) -> _HeldOrbit:
    """Advance the limit some turns, and average each phase."""
    records = limit.advance(limit.stretch, range(turns * period))
    by_step = *records.slots[[SHARE, COST, MIXING]], records.resources[LOAD]
    return _HeldOrbit._make(each.reshape(turns, period, -1).mean(axis=0) for each in by_step)


def _from_responses(
    limit: KineticLimit, orbit: _HeldOrbit, responses: Responses, trials: list[int]
) -> _UnitNoise | str:
    setup, game = limit.setup, limit.stretch.game_arrays
    to_costs, covariances = (each[trials].mean(axis=0) for each in responses)
    uses = incidence(limit.stretch.game, [name for _, name in setup.slots])
    sizes = _sizes(setup)
    loading = uses * (sizes * game.weight)[:, None]  # each load's derivative by each share
    slopes = cost_derivatives(game.cost_functions, orbit.loads)[0]
    to_shares = to_costs @ ((uses * slopes[:, None]) @ loading.T)[:, None]
    if not (closed := _close_the_loop(to_shares, covariances / sizes)):
        return "threshold"
    autocovariances, induced = closed
    load_variance = np.einsum("jr,pjk,kr->pr", loading, induced, loading)
    if len(trials) < len(responses.to_costs):  # a jackknife reads only the variances
        return _UnitNoise(autocovariances, {}, orbit.loads, load_variance)
    if not (eased := _close_the_loop((1 - _EASING) * to_shares, covariances / sizes)):
        return "threshold"
    variance = autocovariances[0].sum()
    sensitivity = abs(variance - eased[0][0].sum()) / (_EASING * variance + 1e-300)
    own_effects = np.einsum("ptjj,pj->j", to_costs, slopes @ uses.T) * game.weight / len(slopes)
    errors = {
        "threshold": _nonlinear_error(setup, orbit, induced, sensitivity),
        "own_weight": _own_weight_error(setup, orbit, np.abs(own_effects), sensitivity),
    }
    return _UnitNoise(autocovariances, errors, orbit.loads, load_variance)


def _sizes(setup: Setup) -> Floats:
    return np.array([float(cohort.size) for cohort, _ in setup.slots])


def _nonlinear_error(setup: Setup, orbit: _HeldOrbit, induced: Floats, sensitivity: float) -> float:
    """Swings of the log-odds change both the sampling noise and the strength of the feedback.

    `sensitivity` is the variance's elasticity by that strength. The factors are fitted to runs.
    That for cycles is larger, since noise can also throw a population out of step.
    """
    # A share's range of linear response lies between that of its agents and that of their mean.
    by_slot = orbit.mixing * orbit.shares * (1 - orbit.shares), np.einsum("pjj->pj", induced)
    first_slots = setup.stretches[0].game_arrays.cohorts["first_slot"]
    ranges, swings = np.add.reduceat(by_slot, first_slots, axis=2)
    # The worst cohort counts, unless it hardly mixes.
    floor = 0.01 * ranges.max(axis=1, keepdims=True) + 1e-12
    log_odds_variance = (swings / np.maximum(ranges, floor)).max()
    return float((0.25 if len(induced) == 1 else 1.0) * log_odds_variance * (1 + sensitivity))


def _own_weight_error(
    setup: Setup, orbit: _HeldOrbit, effects: Floats, sensitivity: float
) -> float:
    """Counterfactual costs harden habits, shift rare strategies' shares, and weaken the feedback.

    `effects` are how far one agent's weight on a strategy would move its share, at held costs.
    The factors are fitted to runs.
    """
    sizes, shares = _sizes(setup), np.maximum(orbit.shares.mean(axis=0), 1e-9)
    errors, first = [0.0], 0
    for cohort in setup.cohorts:
        own = slice(first, first := first + len(cohort.strategies))
        if cohort.counterfactual:
            shifts = np.minimum(effects[own], 1 / sizes[own]) / shares[own]
            errors.append(effects[own].sum() / 4 + 0.6 * shifts.max() + sensitivity / setup.agents)
    return float(max(errors))


def _close_the_loop(to_shares: Floats, held: Floats) -> tuple[Floats, Floats] | None:
    """From the shares' response to shares and their covariances while the costs are held, to:

    each share's autocovariances, and the covariances [phase, slot, slot] of the part of the shares
    that the costs induce. None if a disturbance does not die away.
    """
    period, _, slots, _ = held.shape
    halved = held.copy()
    halved[:, 0] /= 2  # since its transpose is added
    feedback, covariances = _by_turns(to_shares), _by_turns(halved)
    length, identity = 2 ** math.ceil(math.log2(4 * len(feedback))), np.eye(period * slots)
    while length * identity.size <= _MOST_VALUES and length <= 2**16:
        gain = np.linalg.inv(identity - np.fft.rfft(feedback, length, axis=0))
        energy = (np.fft.irfft(gain - identity, axis=0) ** 2).reshape(length * period, -1).sum(1)
        # An unstable response shows as one that comes before its cause, at the end of the array.
        if energy[len(energy) // 2 :].sum() <= _SPENT * energy.sum():
            break
        length *= 4
    else:
        return None
    source = np.fft.rfft(covariances, length, axis=0)
    source += _adjoint(source)
    whole, induced = (
        np.fft.irfft(each @ source @ _adjoint(each), axis=0).reshape(
            -1, period, slots, period, slots
        )
        for each in (gain, gain - identity)
    )
    by_lag = np.einsum("tqjpj->ptqj", whole[: length // 2]).reshape(period, -1, slots)
    lags = by_lag.shape[1] - period
    autocovariances = np.mean([each[phase:][:lags] for phase, each in enumerate(by_lag)], axis=0)
    return autocovariances, np.einsum("pjpk->pjk", induced[0])


def _by_turns(effects: Floats) -> Floats:
    """From [phase, lag, slot, slot] to [turns apart, phase and slot, earlier phase and slot]."""
    period, lags, slots, _ = effects.shape
    turns = -(-lags // period) + 1
    lifted = np.zeros((turns * period, slots, period, slots))
    for phase, own in enumerate(effects):
        lifted[phase : phase + lags, :, phase] = own
    return lifted.reshape(turns, period * slots, period * slots)


def _adjoint(matrices: Any) -> Any:
    return matrices.conj().swapaxes(1, 2)


def _relaxation(autocovariances: Floats) -> float:
    """A quarter of the lags that it takes for every correlation to fall to e^-4."""
    alive = (np.abs(autocovariances) > math.exp(-4) * autocovariances[0] + 1e-300).any(axis=1)
    return float(np.flatnonzero(alive).max(initial=0) + 1) / 4
