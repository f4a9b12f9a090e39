"""How agents behave while the costs are held on a fixed point or cycle of the kinetic limit.

Two things are measured, each by playing copies of the limit at those costs: how a passing change of
a cost moves the later shares, and how one agent's choice foretells its later ones.
"""

import math
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.recording.step_records import SHARE
from simulator.theory.kinetic.law import UNMARKED, KineticLimit
from simulator.theory.kinetic.particles import ParticleLimit

_FEWEST_LAGS = 32
_FADED_HABITS = 0.02  # of a choice's variance: the most that may fade after the measured lags


class _Method(NamedTuple):
    push: float  # of the log-odds, by the change of a cost
    faded: float  # what may be left of an effect, as a part of its greatest size
    most_lags: int


# Particles respond by a few changed choices, so they need a firm push.
_GRID, _PARTICLES = _Method(1e-3, 2e-4, 2048), _Method(0.1, 2e-3, 256)


class Responses(NamedTuple):
    """Arrays [trial, phase, lag, slot, slot]: the first slot is `lag` steps after the second.

    `to_costs` is the derivative of a share by a cost. `covariances` are those of the parts of a
    batch that one agent spends on two strategies, less what lasts for the whole run.
    """

    to_costs: Floats
    covariances: Floats


def measure_responses(trials: list[KineticLimit], costs: Floats) -> Responses | None:
    """The responses at costs [phase, slot] from the trials' next step on, if they fade in time."""
    trials, found = [each.copy() for each in trials], []
    for phase in range(len(costs)):
        experiments = [_Experiment(each, np.roll(costs, -phase, axis=0)) for each in trials]
        if (effects := _until_faded(experiments)) is None:
            return None
        found.append(effects)
        for limit in trials:
            limit.advance(limit.stretch, range(1), costs[[phase]])
    lags = max(each.shape[2] for each in found)
    padded = (
        np.pad(each, [(0, 0), (0, 0), (0, lags - each.shape[2]), (0, 0), (0, 0)]) for each in found
    )
    return Responses(*np.stack(list(padded), axis=2))


class _Experiment:
    """Copies of a limit: a plain one, and for each strategy one marked and two with its cost changed.

    Cohorts do not meet while the costs are held, so each copy tries a strategy of every cohort.
    """

    def __init__(self, limit: KineticLimit, costs: Floats) -> None:
        self.limit, self.costs = limit, costs
        self.method = _PARTICLES if isinstance(limit, ParticleLimit) else _GRID
        sizes = [len(cohort.strategies) for cohort in limit.setup.cohorts]
        cohorts = np.arange(len(sizes)).repeat(sizes)
        self._positions = np.concatenate([np.arange(size) for size in sizes])
        self._together = cohorts[:, None] == cohorts
        gains = np.array([_typical_gain(limit, each) for each in range(len(sizes))])
        self._pushes = self.method.push / gains[cohorts]
        changes = self._pushes * (np.arange(max(sizes))[:, None] == self._positions)
        tried = [(0.0, UNMARKED), *((0.0, each) for each in range(max(sizes)))]
        tried += [(change, UNMARKED) for change in (*changes, *-changes)]
        self._copies = [limit.copy() for _ in tried]
        first = [
            copy.advance(limit.stretch, range(1), costs[:1] + change, marked).slots[SHARE, 0]
            for copy, (change, marked) in zip(self._copies, tried, strict=True)
        ]
        self._shares = np.array(first)  # [copy, lag, slot]
        self._at_once = _within_a_step(limit, self._shares[0, 0])

    def effects(self, lags: int) -> Floats:
        """Play on to this many lags, and give both effects as [effect, lag, slot, slot]."""
        more = [self._play(copy, self._shares.shape[1], lags) for copy in self._copies]
        self._shares = np.concatenate([self._shares, more], axis=1)
        plain, (joint, raised, lowered) = self._shares[0], np.split(self._shares[1:], 3)
        to_costs = (raised - lowered)[self._positions].transpose(1, 2, 0) / (2 * self._pushes)
        covariances = joint[self._positions].transpose(1, 2, 0) - plain[:, :, None] * plain[0]
        covariances[0] = self._at_once
        return np.array([to_costs, covariances]) * self._together

    def later_fading(self, slot: int, lags: int) -> float:
        """How far one slot's autocovariance falls from the lags played so far to about this many."""
        done, period = self._shares.shape[1], len(self.costs)
        span, chosen = period * (done // period // 4), [0, 1 + self._positions[slot]]
        later = [self._play(self._copies[each].copy(), done, done + lags) for each in chosen]
        plain, joint = np.concatenate([self._shares[chosen], later], axis=1)[:, :, slot]
        covariances = joint - plain * plain[0]
        return covariances[done - span : done].mean() - covariances[-span:].mean()

    def _play(self, copy: KineticLimit, first: int, stop: int) -> Floats:
        held = self.costs[np.arange(first, stop) % len(self.costs)]
        return copy.advance(copy.stretch, range(len(held)), held).slots[SHARE, 0]


def _until_faded(experiments: list[_Experiment]) -> Floats | None:
    """The effects [effect, trial, lag, slot, slot], over as many lags as they take to fade."""
    period, method = len(experiments[0].costs), experiments[0].method
    lags, before = period * max(_FEWEST_LAGS // period, 8), math.inf
    while True:
        effects = np.stack([each.effects(lags) for each in experiments], axis=1)
        # Unlike parameters and hardened habits move a replicate's mean, but add no fluctuation.
        by_turn = effects[1].reshape(len(experiments), -1, period, *effects.shape[3:])
        lasting = by_turn[:, -(lags // period // 4) :].mean(axis=1, keepdims=True)
        by_turn -= lasting
        left = max(_left(each, period) for each in effects)
        if left <= method.faded and not _habits_fade(experiments, effects, lasting):
            return effects
        # Fading at the pace since the last look, how long would it take?
        pace = max(math.log(max(before / max(left, 1e-300), 1)), 1e-9) / (lags / 2)
        is_hopeless = left > method.faded * math.exp(min(2 * method.most_lags * pace, 100))
        if 2 * lags > method.most_lags or (lags >= 128 and is_hopeless):
            return None
        lags, before = 2 * lags, left


def _habits_fade(experiments: list[_Experiment], effects: Floats, lasting: Floats) -> bool:
    """Whether what seems to last does fade within the run, and so adds slow fluctuations."""
    stretch, most = experiments[0].limit.stretch, experiments[0].method.most_lags
    variances, kept = (np.einsum("tjj->j", each) for each in (effects[1, :, 0], lasting[:, 0, 0]))
    slot = int((kept / np.maximum(variances, 1e-3 * variances.max() + 1e-300)).argmax())
    horizon, allowed = (
        (stretch.stop_step - stretch.settled_step) // 3,
        _FADED_HABITS * variances[slot],
    )
    if kept[slot] <= allowed or horizon <= effects.shape[2]:
        return False
    played = min(horizon, 2 * most)
    fallen = np.array([each.later_fading(slot, played) for each in experiments])
    surely = fallen.sum() - 2 * fallen.std() * math.sqrt(len(fallen))
    return bool(surely * horizon / played > allowed + 1e-12)


def _left(effects: Floats, period: int) -> float:
    """The size of effects [trial, lag, ...] in the third quarter of the lags, beyond the trials'
    scatter and as a part of their greatest size."""
    turns = effects.shape[1] // period
    late = effects[:, period * (turns // 2) : period * (turns * 3 // 4)]
    scatter = np.mean(late.var(axis=0) / max(len(effects) - 1, 1), axis=0)
    beyond = np.maximum(np.mean(late.mean(axis=0) ** 2, axis=0) - 9 * scatter, 0)
    return float(np.sqrt(beyond.max()) / (np.abs(effects.mean(axis=0)).max() + 1e-9))


def _typical_gain(limit: KineticLimit, cohort: int) -> float:
    agents, _ = limit.sample(cohort)
    return float(np.average(limit.settled_gains(cohort) ** 2, weights=agents) ** 0.5) or 1.0


def _within_a_step(limit: KineticLimit, shares: Floats) -> Floats:
    """The covariance of one agent's parts of a batch, in each cohort's block."""
    products, batch = np.zeros((len(shares), len(shares))), limit.setup.batch
    for index, (first, stop, *_) in enumerate(limit.stretch.game_arrays.cohorts.tolist()):
        products[first:stop, first:stop] = limit.choice_products(index)
    return (np.diag(shares) - products) / batch + products - np.outer(shares, shares)
