"""The `counts` engine: the law of `arrays` at a cost that does not depend on N.

With observed costs, δ = 1 and identical agents, a cohort's attractions stay equal, so only its
counts are random. Those who were on each strategy are dealt out afresh, which also gives the
switch rate its exact law.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.compiled.jit import Floats, Integers, formula, kernel
from simulator.compiled.team import PROGRESS, stopped
from simulator.games.board import Board
from simulator.games.prices import Prices, draw_shocks, new_prices, price_round
from simulator.learning.binomial import binomial
from simulator.learning.choice import logit
from simulator.learning.draws import Stream
from simulator.learning.rules import (
    age_experience,
    choice_intensity,
    finish_update,
    round_gain,
    updated,
)
from simulator.scenario.frames import (
    ATTRACTION,
    COST,
    MIXING,
    PROBABILITY,
    SWITCH_RATE,
    Frames,
    add_round,
    close_step,
    measure_potential,
    new_frames,
    slot_place,
)
from simulator.scenario.population import first_attractions
from simulator.scenario.setup import Segment, Setup


class CountsEngine:
    """The cohorts of some replicates. `state` is all that a checkpoint needs."""

    def __init__(self, setup: Setup, replicates: range) -> None:
        self.setup, self.replicates, self.width = setup, replicates, 1
        attractions, experience, users = [], [], []
        for cohort, behaviour in zip(setup.cohorts, setup.segments[0].behaviours, strict=True):
            attractions += first_attractions(
                cohort, behaviour.rule, behaviour.common_parameters.rate
            )
            experience.append(behaviour.common_parameters.experience)
            users += [cohort.size] + [0] * (len(cohort.strategies) - 1)
        first = {"attractions": attractions, "experience": experience, "users": users}
        self.state: dict[str, NDArray[Any]] = {
            name: np.tile(np.array(values, float), (len(replicates), 1))
            for name, values in first.items()
        }

    def advance(self, segment: Segment, steps: range, signals: Integers) -> Frames:
        """Play some steps of a segment."""
        board, behaviours = segment.board, segment.behaviours
        frames = new_frames(board, len(self.replicates), len(steps))
        parameters = np.array([behaviour.common_parameters for behaviour in behaviours], float)
        rules = np.array([behaviour.rule for behaviour in behaviours])
        state = self.state["attractions"], self.state["experience"], self.state["users"]
        cohorts = _Cohorts(*state, parameters, rules, np.zeros((2, len(board.slots))))
        when = self.replicates.start, steps.start, self.setup.spec.population.batch
        _advance(
            np.uint64(self.setup.seed), *when, board, cohorts, new_prices(board), frames, signals
        )
        return frames


class _Cohorts(NamedTuple):
    attractions: Floats
    experience: Floats
    users: Floats
    parameters: Floats
    rules: Integers
    chances: Floats  # p, and p given none of the strategies before it


@kernel
def _advance(
    seed: Any,
    first_replicate: int,
    first_step: int,
    batch: int,
    board: Board,
    cohorts: _Cohorts,
    prices: Prices,
    frames: Frames,
    signals: Integers,
) -> None:
    for replicate in range(len(frames.data)):
        stream = Stream(seed, first_replicate + replicate)
        for step in range(frames.data.shape[1]):
            frame = frames.data[replicate, step]
            _weigh(board, cohorts, frame, replicate)
            stop_round = (first_step + step + 1) * batch
            for round_ in range(stop_round - batch, stop_round):
                if stopped(signals):
                    return
                switches = _deal(
                    board, cohorts.users[replicate], cohorts.chances[1], stream, round_, prices
                )
                frame[SWITCH_RATE] += switches if round_ else 0.0
                draw_shocks(board, prices.extras, stream, round_, 1)
                price_round(board, prices)
                measure_potential(board, prices)
                add_round(frame, board, prices)
                signals[PROGRESS] += 1
            close_step(frame, board, batch, min(batch, stop_round - 1))
            _learn(board, cohorts, replicate, frame)


@formula
def _weigh(board: Board, cohorts: _Cohorts, frame: Floats, replicate: int) -> None:
    for index in range(len(board.cohorts)):
        first = board.cohorts[index].first_slot
        stop = board.cohorts[index].stop_slot
        size = board.cohorts[index].size
        attractions, probabilities = cohorts.attractions[replicate], cohorts.chances[0]
        intensity = choice_intensity(cohorts.rules[index], cohorts.parameters[index, 0])
        logit(
            attractions[first:stop], intensity, board.is_open[first:stop], probabilities[first:stop]
        )
        remaining = 0.0
        for slot in range(stop - 1, first - 1, -1):
            probability = probabilities[slot]
            remaining += probability
            cohorts.chances[1, slot] = probability / remaining if remaining else 0.0
            frame[slot_place(board, slot) + PROBABILITY] = size * probability
            frame[slot_place(board, slot) + ATTRACTION] = size * attractions[slot]
            frame[slot_place(board, slot) + MIXING] = size * probability * (1 - probability)


@formula
def _deal(
    board: Board, users: Floats, chances: Floats, stream: Stream, round_: int, prices: Prices
) -> float:
    """Move from the last round's users to this one's. Returns how many switched."""
    used, switches = 0, 0.0
    for slot in range(len(users)):
        prices.slot_users[slot] = 0.0
    for cohort in board.cohorts:
        for origin in range(cohort.first_slot, cohort.stop_slot):
            left = users[origin]
            for slot in range(cohort.first_slot, cohort.stop_slot):
                arrived, used = binomial(stream, round_, used, left, chances[slot])
                prices.slot_users[slot] += arrived
                left, switches = left - arrived, switches + (arrived if slot != origin else 0.0)
    for slot in range(len(users)):
        users[slot] = prices.slot_users[slot]
    return switches


@formula
def _learn(board: Board, cohorts: _Cohorts, replicate: int, frame: Floats) -> None:
    attractions, experience = cohorts.attractions[replicate], cohorts.experience[replicate]
    for index in range(len(board.cohorts)):
        first, stop = board.cohorts[index].first_slot, board.cohorts[index].stop_slot
        rule, (rate, eta, _, kappa, _) = cohorts.rules[index], cohorts.parameters[index]
        experience[index], memory, novelty = age_experience(experience[index], eta, kappa)
        for slot in range(first, stop):
            cost = frame[slot_place(board, slot) + COST]
            gain = round_gain(rule, board.endowment, cost, True, 1.0)
            attractions[slot] = updated(rule, attractions[slot], gain, rate, memory, novelty)
        finish_update(rule, attractions[first:stop], stop - first)
