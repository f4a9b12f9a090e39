"""How agents behave while the costs are held on a fixed point or cycle of the kinetic limit.

Two things are measured, each by playing copies of the limit at those costs: how a passing change of
a cost moves the later shares, and how one agent's choice foretells its later ones.
"""

import math
from collections.abc import Callable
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
    patience: int  # the lags from which the pace of fading can be judged
    most_lags: int


# Particles respond by a few changed choices, so they need a firm push.
_GRID, _PARTICLES = _Method(1e-3, 2e-4, 512, 2048), _Method(0.1, 2e-3, 128, 256)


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


class _Copies:
    """Copies of a limit that differ in their first step, and are played only as far as asked."""

    def __init__(self, limit: KineticLimit, costs: Floats, tried: list[tuple[Floats, int]]) -> None:
        self._limit, self._costs, self._tried = limit, costs, tried
        self._copies: list[KineticLimit] = []
        self._shares = np.empty((len(tried), 0, costs.shape[1]))

    def shares(self, lags: int) -> Floats:
        """As [copy, lag, slot]."""
        if not self._copies:
            self._copies = [self._limit.copy() for _ in self._tried]
            first = (
                copy.advance(copy.stretch, range(1), self._costs[:1] + change, marked)
                for copy, (change, marked) in zip(self._copies, self._tried, strict=True)
            )
            self._shares = np.array([each.slots[SHARE, 0] for each in first])
        if (done := self._shares.shape[1]) < lags:
            held = self._costs[np.arange(done, lags) % len(self._costs)]
            more = (each.advance(each.stretch, range(len(held)), held) for each in self._copies)
            self._shares = np.hstack([self._shares, [each.slots[SHARE, 0] for each in more]])
        return self._shares[:, :lags]


class _Experiment:
    """For each strategy, one copy of a limit that marks its users and two with its cost changed.

    Cohorts do not meet while the costs are held, so each copy tries a strategy of every cohort.
    Effects are [lag, slot, slot].
    """

    def __init__(self, limit: KineticLimit, costs: Floats) -> None:
        self.limit, self.period = limit, len(costs)
        self.method = _PARTICLES if isinstance(limit, ParticleLimit) else _GRID
        sizes = [len(cohort.strategies) for cohort in limit.setup.cohorts]
        cohorts = np.arange(len(sizes)).repeat(sizes)
        self._positions = np.concatenate([np.arange(size) for size in sizes])
        self._together = cohorts[:, None] == cohorts
        gains = np.array([_typical_gain(limit, each) for each in range(len(sizes))])
        self._pushes = self.method.push / gains[cohorts]
        changes = self._pushes * (np.arange(max(sizes))[:, None] == self._positions)
        self._marked = _Copies(limit, costs, [(0 * each, k) for k, each in enumerate(changes)])
        self._pushed = _Copies(limit, costs, [(each, UNMARKED) for each in (*changes, *-changes)])
        self._at_once = _within_a_step(limit, self._marked.shares(1)[0, 0])

    def covariances(self, lags: int) -> Floats:
        joint = self._marked.shares(lags)
        plain = joint.sum(axis=0)  # since the marked copies share the agents out among them
        found = joint[self._positions].transpose(1, 2, 0) - plain[:, :, None] * joint[0, 0]
        found[0] = self._at_once
        return found * self._together

    def to_costs(self, lags: int) -> Floats:
        raised, lowered = np.split(self._pushed.shares(lags), 2)
        found = (raised - lowered)[self._positions].transpose(1, 2, 0) / (2 * self._pushes)
        return found * self._together


def _until_faded(experiments: list[_Experiment]) -> Floats | None:
    """The effects [effect, trial, lag, slot, slot], over as many lags as they take to fade."""
    period, method = experiments[0].period, experiments[0].method

    def covariances_at(lags: int) -> tuple[Floats, Floats]:
        # Unlike parameters and hardened habits move a replicate's mean, but add no fluctuation.
        found = np.array([each.covariances(lags) for each in experiments])
        by_turn = found.reshape(len(experiments), -1, period, *found.shape[2:])
        lasting = by_turn[:, -(lags // period // 4) :].mean(axis=1, keepdims=True)
        by_turn -= lasting
        return found, lasting

    def to_costs_at(lags: int) -> Floats:
        return np.array([each.to_costs(lags) for each in experiments])

    lags = period * max(_FEWEST_LAGS // period, 8)
    while lags := _lags_to_fade(lambda lags: covariances_at(lags)[0], lags, period, method):
        covariances, lasting = covariances_at(lags)
        if not _habits_fade(experiments, covariances, lasting):
            # Only now are the dearer copies worth playing.
            if not (longer := _lags_to_fade(to_costs_at, lags, period, method)):
                return None
            padding = [(0, 0), (0, longer - lags), (0, 0), (0, 0)]
            return np.array([to_costs_at(longer), np.pad(covariances, padding)])
        lags *= 2
    return None


def _lags_to_fade(effects: Callable[[int], Floats], lags: int, period: int, method: _Method) -> int:
    """Double the lags until the effects have faded. It gives 0 if they will not do so in time."""
    before = math.inf
    while lags <= method.most_lags:
        if (left := _left(effects(lags), period)) <= method.faded:
            return lags
        # Fading somewhat faster than since the last look, would it be in time?
        pace = 1.5 * math.log(before / left) / (lags / 2)
        in_time = method.faded * math.exp(min((method.most_lags - lags) * pace, 100))
        if lags >= method.patience and left > max(in_time, 10 * method.faded):
            break
        lags, before = 2 * lags, left
    return 0


def _habits_fade(experiments: list[_Experiment], covariances: Floats, lasting: Floats) -> bool:
    """Whether what seems to last does fade within the run, and so adds slow fluctuations."""
    stretch, most = experiments[0].limit.stretch, experiments[0].method.most_lags
    variances, kept = (np.einsum("tjj->j", each) for each in (covariances[:, 0], lasting[:, 0, 0]))
    slot = int((kept / np.maximum(variances, 1e-3 * variances.max() + 1e-300)).argmax())
    horizon, allowed = (
        (stretch.stop_step - stretch.settled_step) // 3,
        _FADED_HABITS * variances[slot],
    )
    done, period = covariances.shape[1], experiments[0].period
    if kept[slot] <= allowed or horizon <= done:
        return False
    played, span = min(horizon, 2 * most), period * (done // period // 4)
    later = np.array([each.covariances(done + played)[:, slot, slot] for each in experiments])
    fallen = later[:, done - span : done].mean(axis=1) - later[:, -span:].mean(axis=1)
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
