"""How agents behave while the costs are held on a fixed point or cycle of the kinetic limit.

Two things are measured, each by playing copies of the limit at those costs: how a passing change of
a cost moves the later shares, and how one agent's choice foretells its later ones.
"""

from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats
from simulator.recording.step_records import SHARE
from simulator.theory.kinetic.law import UNMARKED, KineticLimit
from simulator.theory.kinetic.particles import ParticleLimit

_FEWEST_LAGS = 32


class _Method(NamedTuple):
    push: float  # of the log-odds, by the change of a cost
    faded: float  # what may be left of an effect, as a part of its greatest size
    most_lags: int


# Particles respond by a few changed choices, so they need a firm push.
_GRID, _PARTICLES = _Method(1e-3, 2e-4, 4096), _Method(0.15, 4e-3, 512)


class Responses(NamedTuple):
    """Arrays [phase, lag, slot, slot]: the first slot is `lag` steps after the second, at `phase`.

    `to_costs` is the derivative of a share by a cost. `covariances` are those of the part of a batch
    that one agent spends on each, less what is due to its own parameters.
    """

    to_costs: Floats
    covariances: Floats


def measure_responses(limit: KineticLimit, costs: Floats) -> Responses | None:
    """The responses at costs [phase, slot] from the limit's next step on, if they fade in time."""
    limit, found = limit.copy(), []
    for phase in range(len(costs)):
        if not (responses := _from_one_phase(limit, np.roll(costs, -phase, axis=0))):
            return None
        found.append(responses)
        limit.advance(limit.stretch, range(1), costs[[phase]])
    lags = max(len(each.to_costs) for each in found)
    padded = np.zeros((2, len(costs), lags, *found[0].to_costs.shape[1:]))
    for phase, responses in enumerate(found):
        padded[:, phase, : len(responses.to_costs)] = responses
    return Responses(*padded)


def _from_one_phase(limit: KineticLimit, costs: Floats) -> Responses | None:
    """Cohorts do not meet while the costs are held, so one copy tries a strategy of each."""
    method = _PARTICLES if isinstance(limit, ParticleLimit) else _GRID
    sizes = [len(cohort.strategies) for cohort in limit.setup.cohorts]
    cohorts, positions = (
        np.arange(len(sizes)).repeat(sizes),
        np.concatenate(list(map(range, sizes))),
    )
    pushes = method.push / np.array([_typical_gain(limit, each) for each in range(len(sizes))])
    pushes, together = pushes[cohorts], cohorts[:, None] == cohorts
    changes = pushes * (np.arange(max(sizes))[:, None] == positions)
    tried = [(0.0, UNMARKED), *((0.0, each) for each in range(max(sizes)))]
    tried += [(change, UNMARKED) for change in (*changes, *-changes)]
    copies, period = [limit.copy() for _ in tried], len(costs)
    shares = np.empty((len(tried), 0, len(cohorts)))
    while shares.shape[1] < method.most_lags:
        done = shares.shape[1]
        held = np.tile(costs, (max(done, _FEWEST_LAGS, 4 * period) // period, 1))
        more = []
        for copy, (change, marked) in zip(copies, tried, strict=True):
            felt = np.vstack([held[0] + (0.0 if done else change), held[1:]])
            records = copy.advance(
                limit.stretch, range(len(felt)), felt, UNMARKED if done else marked
            )
            more.append(records.slots[SHARE, 0])
        shares = np.concatenate([shares, more], axis=1)
        plain, (joint, raised, lowered) = shares[0], np.split(shares[1:], 3)
        to_costs = (raised - lowered)[positions].transpose(1, 2, 0) / (2 * pushes) * together
        covariances = joint[positions].transpose(1, 2, 0) - plain[:, :, None] * plain[0]
        covariances[0] = _within_a_step(limit, plain[0])
        covariances *= together
        # What never fades comes from agents' unlike parameters. It moves a replicate's mean alone.
        lasting = np.zeros_like(covariances)
        for phase in range(period if _agents_differ(limit) else 0):
            own = covariances[phase::period]
            lasting[phase::period] = own[-max(len(own) // 4, 1) :].mean(axis=0)
        covariances -= lasting
        if _has_faded(to_costs, method, period) and _has_faded(covariances, method, period):
            return Responses(to_costs, covariances)
    return None


def _agents_differ(limit: KineticLimit) -> bool:
    """Particles count as differing, since chance gives any sample of them a lasting part."""
    return limit.distinct > len(limit.setup.cohorts)


def _typical_gain(limit: KineticLimit, cohort: int) -> float:
    agents, _ = limit.sample(cohort)
    return float(np.average(limit.settled_gains(cohort) ** 2, weights=agents) ** 0.5) or 1.0


def _within_a_step(limit: KineticLimit, shares: Floats) -> Floats:
    """The covariance of one agent's parts of a batch, in each cohort's block."""
    products, batch = np.zeros((len(shares), len(shares))), limit.setup.batch
    for index, (first, stop, *_) in enumerate(limit.stretch.game_arrays.cohorts.tolist()):
        products[first:stop, first:stop] = limit.choice_products(index)
    return (np.diag(shares) - products) / batch + products - np.outer(shares, shares)


def _has_faded(effects: Floats, method: _Method, period: int) -> bool:
    """Whether little is left in the third quarter of the lags, once jitter is averaged out."""
    late = effects[len(effects) // 2 : len(effects) * 3 // 4]
    left = max(np.abs(late[phase::period].mean(axis=0)).max() for phase in range(period))
    swinging = (
        np.abs(np.diff(late[::period], axis=0)).mean(axis=0).max() / 8 if len(late) > period else 0
    )
    return bool(max(left, swinging) <= method.faded * np.abs(effects).max() + 1e-13)
