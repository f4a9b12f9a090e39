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
from simulator.recording.step_records import COST, LOAD, MIXING
from simulator.theory.kinetic.law import KineticLimit
from simulator.theory.kinetic.particles import ParticleLimit
from simulator.theory.kinetic.responses import Responses, measure_responses
from simulator.theory.limit import Limit
from simulator.theory.long_run import LongRun
from simulator.theory.noise import LinearNoise, Noise, first_obstacle, is_small, meets_a_kink
from simulator.theory.orbit import cost_derivatives

_MOST_SHARES = 48  # slots times phases
_MOST_VALUES = 2**22
_PARTICLES, _FEWEST_PARTICLES, _LANES_IN_ALL = 2**16, 2**12, 2**22
_AVERAGED_STEPS = 128
_SPENT = 1e-7  # of a disturbance's energy


class _UnitNoise(NamedTuple):
    """The noise at the limit's own N. Every variance in it falls as 1/N."""

    autocovariances: Floats  # [lag, slot]
    log_odds_variance: float
    echo: Floats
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
    with _lock:
        unit = _found.get(limit)
    if unit is None:
        unit = _unit_noise(limit, regime.period)
        with _lock:
            _found[limit] = unit
    if isinstance(unit, str):
        return LinearNoise(None, unit)
    scale = limit.setup.agents / setup.agents
    if not is_small(scale * unit.log_odds_variance, unit.echo):
        obstacle = "threshold"
    elif meets_a_kink(limit.stretch.game, setup.agents, unit.loads, scale * unit.load_variance):
        obstacle = "kink"
    covariances = scale * unit.autocovariances
    return LinearNoise(Noise(points.T, False, _relaxation(covariances), covariances), obstacle)


def _unit_noise(limit: KineticLimit, period: int) -> _UnitNoise | str:
    setup, game, turns = limit.setup, limit.stretch.game_arrays, 1
    if period * len(setup.slots) > _MOST_SHARES:
        return "size"
    if isinstance(limit, ParticleLimit):
        strategies = max(len(cohort.strategies) for cohort in setup.cohorts)
        affordable = _LANES_IN_ALL / (period * strategies * len(setup.slots) * limit.effort)
        if affordable < _FEWEST_PARTICLES and limit.effort < 8:
            return "size"
        count = np.clip(2 ** int(math.log2(affordable)), _FEWEST_PARTICLES, _PARTICLES)
        limit, turns = limit.resized(int(count)), -(-_AVERAGED_STEPS // period)
    limit = limit.copy()
    records = limit.advance(limit.stretch, range(turns * period))
    costs, mixing, loads = (
        each[0].reshape(turns, period, -1).mean(axis=0)
        for each in (records.slots[COST], records.slots[MIXING], records.resources[LOAD])
    )
    if not (responses := measure_responses(limit, costs)):
        return "habits"
    uses = np.zeros((len(setup.slots), loads.shape[1]))
    for row, (_, name) in zip(uses, setup.slots, strict=True):
        row[list(limit.stretch.game.strategies[name])] = 1
    sizes = np.array([float(cohort.size) for cohort, _ in setup.slots])
    loading = uses * (sizes * game.weight)[:, None]  # each load's derivative by each share
    slopes = cost_derivatives(game.cost_functions, loads)[0]
    feedback = np.einsum(
        "plje,er,pr,kr->pljk", responses.to_costs, uses, slopes, loading, optimize=True
    )
    if not (closed := _close_the_loop(Responses(feedback, responses.covariances / sizes))):
        return "threshold"
    autocovariances, induced, echo = closed
    log_odds = np.einsum("pjj->p", induced) / np.maximum((mixing**2).sum(axis=1), 1e-12)
    load_variance = np.einsum("jr,pjk,kr->pr", loading, induced, loading)
    return _UnitNoise(autocovariances, float(log_odds.max()), echo, loads, load_variance)


def _close_the_loop(held: Responses) -> tuple[Floats, Floats, Floats] | None:
    """From the shares' response to shares and their covariances while the costs are held, to:

    each share's autocovariances, the covariances [phase, slot, slot] of the part of the shares that
    the costs induce, and a disturbance's energy at each step. None if that does not die away.
    """
    period, _, slots, _ = held.covariances.shape
    halved = held.covariances.copy()
    halved[:, 0] /= 2  # since its transpose is added
    feedback, covariances = _by_turns(held.to_costs), _by_turns(halved)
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
    return autocovariances, np.einsum("pjpk->pjk", induced[0]), energy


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
