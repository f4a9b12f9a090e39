"""Each replicate's Lyapunov exponent: the mean of ln|∂u′/∂u| along its own log-odds u.

Identical agents on two strategies learn from the shares and the shocks alone, so their log-odds can
be rebuilt afterwards. With counterfactual costs agents differ a little, and u is their mean.
"""

import math
from typing import NamedTuple

import numpy as np

from simulator.compiled.elementary import exp, log
from simulator.compiled.jit import Floats, formula, kernel
from simulator.compiled.lanes import (
    WIDTH,
    aligned_zeros,
    fma,
    lane_numbers,
    lanes,
    rows,
    total,
    where,
)
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import draw_shocks
from simulator.learning.draws import Stream
from simulator.model.setup import Setup, Stretch
from simulator.recording.running_sums import RunningSums
from simulator.theory.exact.lead import (
    FIRST,
    Learners,
    first_state,
    lead_at,
    lead_slope,
    learners_of,
    mean_extras,
    side_slope,
    why_unlike,
)

ALIKE = 0.01  # the specialisation up to which the mean log-odds stand for every agent's
_STEPS_AT_ONCE = 8 * WIDTH
_TINY = 1e-300


class _Plan(NamedTuple):
    """How to rebuild one stretch."""

    first_step: int
    settled_step: int
    stop_step: int
    batch: int
    own_share: float  # that an agent adds to the strategy that it did not take
    is_closed: bool
    has_shocks: bool
    seed: np.uint64
    first_replicate: int


def lyapunov_exponents(running_sums: RunningSums, own_rule: bool) -> Floats:
    """The exponents [stretch, replicate], or NaN where the log-odds cannot be rebuilt."""
    setup, replicates = running_sums.setup, running_sums.replicates
    found = np.full((len(setup.stretches), len(replicates)), np.nan)
    for index, stretch in enumerate(() if own_rule else setup.stretches):
        if why_unlike(stretch) or not _can_rebuild(
            setup, stretch, learners := learners_of(stretch)
        ):
            break  # and the later stretches have no start
        if index == 0:
            difference, experience = first_state(setup)
            states = np.full((len(replicates), 2), (difference * experience, experience))
        game, cohort = stretch.game, stretch.cohorts[0]
        plan = _Plan(
            *(stretch.first_step, stretch.settled_step, stretch.stop_step, setup.batch),
            cohort.counterfactual / cohort.size,
            not all(map(game.is_open, cohort.strategies)),
            game.is_random,
            np.uint64(setup.seed),
            replicates.start,
        )
        extras, scratch = np.array([mean_extras(learners)] * 3), aligned_zeros(3, _STEPS_AT_ONCE)
        shares = running_sums.state["shares"]
        _follow(learners, stretch.game_arrays, plan, shares, states, extras, scratch, found[index])
    return found


def while_alike(exponents: Floats, specialisation: Floats) -> Floats:
    """One stretch's exponents [replicate, 1], without those of agents that have sorted."""
    return np.where(specialisation[:, :1] > ALIKE, np.nan, exponents[:, None])


def _can_rebuild(setup: Setup, stretch: Stretch, learners: Learners) -> bool:
    """Whether a step's mean share gives the mean lead over its rounds and its agents."""
    if stretch.cohorts[0].counterfactual:
        return learners.is_straight and not learners.is_linear_rule
    return learners.is_straight or setup.batch == 1


@kernel
def _follow(
    learners: Learners,
    game: GameArrays,
    plan: _Plan,
    shares: Floats,
    states: Floats,
    extras: Floats,
    scratch: Floats,
    found: Floats,
) -> None:
    """Carry each replicate's state, v and E, through the stretch, and fill in its exponent."""
    usual, drawn = extras[0], extras[1:]
    is_line = learners.is_straight and not learners.is_linear_rule
    level, tilt = lead_at(learners, 0.0, usual), lead_slope(learners, 0.0, usual)
    # An agent counts itself on the strategy that it did not take, which shifts the mean lead.
    own_level = -plan.own_share * side_slope(learners, FIRST, 0.5) if plan.own_share else 0.0
    own_tilt = -plan.own_share * tilt if plan.own_share else 0.0
    level, tilt = (0.0, 0.0) if plan.is_closed else (level + own_level, tilt + own_tilt)
    is_quick = plan.is_closed or (is_line and not plan.has_shocks)
    eta, rho = learners.eta, learners.rho
    sums, experiences, slopes = scratch[0], scratch[1], scratch[2]
    slopes[:] = tilt
    for replicate in range(len(shares)):
        stream = Stream(plan.seed, plan.first_replicate + replicate)
        v, experience = states[replicate, 0], states[replicate, 1]
        first, logs = plan.first_step, 0.0
        while first < plan.stop_step:
            is_summarised = first >= plan.settled_step
            stop = min(first + len(sums), plan.stop_step if is_summarised else plan.settled_step)
            if first == plan.settled_step:  # the slopes are those of v, and u is λv/E
                logs = math.log(experience)
            series = shares[replicate, 0, first:stop]
            if is_quick:
                for index, share in enumerate(series):
                    sums[index], experiences[index] = v, experience
                    v, experience = fma(eta, v, fma(tilt, share, level)), fma(rho, experience, 1.0)
            else:
                for index, share in enumerate(series):
                    sums[index], experiences[index] = v, experience
                    if is_summarised and not is_line:
                        log_odds = learners.intensity * v / experience
                        slopes[index] = lead_slope(learners, log_odds, usual)
                    if plan.has_shocks:
                        _draw_extras(game, stream, first + index, plan.batch, drawn)
                    lead = lead_at(learners, share, drawn[0]) + own_level + own_tilt * share
                    v, experience = fma(eta, v, lead), fma(rho, experience, 1.0)
            if is_summarised:
                logs += _sum_of_logs(learners, scratch, stop - first)
            first = stop
        states[replicate, 0], states[replicate, 1] = v, experience
        if plan.stop_step > plan.settled_step and not plan.is_closed:
            found[replicate] = (logs - math.log(experience)) / (plan.stop_step - plan.settled_step)


@formula
def _draw_extras(game: GameArrays, stream: Stream, step: int, batch: int, drawn: Floats) -> None:
    """Put a step's mean tolls and shocks in the first row, as the engine drew them."""
    drawn[0, :] = 0.0
    for round_ in range(step * batch, (step + 1) * batch):
        draw_shocks(game, drawn[1], stream, round_, 1)
        for index in range(drawn.shape[1]):
            drawn[0, index] += drawn[1, index] / batch


@formula
def _sum_of_logs(learners: Learners, scratch: Floats, steps: int) -> float:
    """Σ ln|η + (λ/E)·slope·p(1 - p)| over the first steps of the scratch. NaN if a term is -∞."""
    sums, experiences, slopes = rows(scratch[0], 0), rows(scratch[1], 0), rows(scratch[2], 0)
    logs = lanes(0.0)
    for row in range(-(-steps // WIDTH)):
        intensity = learners.intensity / experiences[row]
        distance = abs(intensity * sums[row])
        odds = exp(0.0 - distance)
        pull = intensity * slopes[row] / ((1.0 + odds) * (1.0 + odds))
        # With η = 0 the slope is a product, whose odds could underflow.
        slope = abs(fma(pull, odds, learners.eta) if learners.eta else pull)
        term = (
            where(slope > _TINY, log(slope), math.nan) - (0.0 if learners.eta else 1.0) * distance
        )
        logs = logs + where(lane_numbers() < float(steps - row * WIDTH), term, 0.0)
    return total(logs)
