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
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import RoundCosts, draw_shocks, new_round_costs, work_out_costs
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
from simulator.model.population import first_attractions
from simulator.model.setup import Setup, Stretch
from simulator.recording.step_records import (
    ATTRACTION,
    COST,
    MIXING,
    PROBABILITY,
    SWITCH_RATE,
    StepRecords,
    add_round,
    close_step,
    measure_potential,
    new_step_records,
    slot_place,
)


class CountsEngine:
    """The cohorts of some replicates. `state` is all that a checkpoint needs."""

    def __init__(self, setup: Setup, replicates: range) -> None:
        self.setup, self.replicates, self.width = setup, replicates, 1
        attractions, experience, users = [], [], []
        for cohort, behaviour in zip(setup.cohorts, setup.stretches[0].behaviours, strict=True):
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

    def advance(self, stretch: Stretch, steps: range, signals: Integers) -> StepRecords:
        """Play some steps of a stretch."""
        game, behaviours = stretch.game_arrays, stretch.behaviours
        records = new_step_records(game, len(self.replicates), len(steps))
        parameters = np.array([behaviour.common_parameters for behaviour in behaviours], float)
        rules = np.array([behaviour.rule for behaviour in behaviours])
        state = self.state["attractions"], self.state["experience"], self.state["users"]
        cohorts = _Cohorts(*state, parameters, rules, np.zeros((2, len(game.slots))))
        when = self.replicates.start, steps.start, self.setup.batch
        _advance(
            np.uint64(self.setup.seed),
            *when,
            game,
            cohorts,
            new_round_costs(game),
            records,
            signals,
        )
        return records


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
    game: GameArrays,
    cohorts: _Cohorts,
    round_costs: RoundCosts,
    records: StepRecords,
    signals: Integers,
) -> None:
    for replicate in range(len(records.data)):
        stream = Stream(seed, first_replicate + replicate)
        for step in range(records.data.shape[1]):
            record = records.data[replicate, step]
            _weigh(game, cohorts, record, replicate)
            stop_round = (first_step + step + 1) * batch
            for round_ in range(stop_round - batch, stop_round):
                if stopped(signals):
                    return
                switches = _deal(
                    game, cohorts.users[replicate], cohorts.chances[1], stream, round_, round_costs
                )
                record[SWITCH_RATE] += switches if round_ else 0.0
                draw_shocks(game, round_costs.extras, stream, round_, 1)
                work_out_costs(game, round_costs)
                measure_potential(game, round_costs)
                add_round(record, game, round_costs)
                signals[PROGRESS] += 1
            close_step(record, game, batch, min(batch, stop_round - 1))
            _learn(game, cohorts, replicate, record)


@formula
def _weigh(game: GameArrays, cohorts: _Cohorts, record: Floats, replicate: int) -> None:
    for index in range(len(game.cohorts)):
        first = game.cohorts[index].first_slot
        stop = game.cohorts[index].stop_slot
        size = game.cohorts[index].size
        attractions, probabilities = cohorts.attractions[replicate], cohorts.chances[0]
        intensity = choice_intensity(cohorts.rules[index], cohorts.parameters[index, 0])
        logit(
            attractions[first:stop], intensity, game.is_open[first:stop], probabilities[first:stop]
        )
        remaining = 0.0
        for slot in range(stop - 1, first - 1, -1):
            probability = probabilities[slot]
            remaining += probability
            cohorts.chances[1, slot] = probability / remaining if remaining else 0.0
            record[slot_place(game, slot) + PROBABILITY] = size * probability
            record[slot_place(game, slot) + ATTRACTION] = size * attractions[slot]
            record[slot_place(game, slot) + MIXING] = size * probability * (1 - probability)


@formula
def _deal(
    game: GameArrays,
    users: Floats,
    chances: Floats,
    stream: Stream,
    round_: int,
    round_costs: RoundCosts,
) -> float:
    """Move from the last round's users to this one's. Returns how many switched."""
    used, switches = 0, 0.0
    for slot in range(len(users)):
        round_costs.slot_users[slot] = 0.0
    for cohort in game.cohorts:
        for origin in range(cohort.first_slot, cohort.stop_slot):
            left = users[origin]
            for slot in range(cohort.first_slot, cohort.stop_slot):
                arrived, used = binomial(stream, round_, used, left, chances[slot])
                round_costs.slot_users[slot] += arrived
                left, switches = left - arrived, switches + (arrived if slot != origin else 0.0)
    for slot in range(len(users)):
        users[slot] = round_costs.slot_users[slot]
    return switches


@formula
def _learn(game: GameArrays, cohorts: _Cohorts, replicate: int, record: Floats) -> None:
    attractions, experience = cohorts.attractions[replicate], cohorts.experience[replicate]
    for index in range(len(game.cohorts)):
        first, stop = game.cohorts[index].first_slot, game.cohorts[index].stop_slot
        rule, (rate, eta, _, kappa, _) = cohorts.rules[index], cohorts.parameters[index]
        experience[index], memory, inverse_experience = age_experience(
            experience[index], eta, kappa
        )
        for slot in range(first, stop):
            cost = record[slot_place(game, slot) + COST]
            gain = round_gain(rule, game.endowment, cost, True, 1.0)
            attractions[slot] = updated(
                rule, attractions[slot], gain, rate, memory, inverse_experience
            )
        finish_update(rule, attractions[first:stop], stop - first)
