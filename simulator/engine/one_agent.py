"""The shared formulas, compiled for one agent at a time, as Mesa agents call them."""

from typing import Any

from simulator.compiled.jit import Floats, Integers, kernel
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import (
    RoundCosts,
    cost_seen,
    draw_shocks,
    strategy_costs,
    work_out_costs,
)
from simulator.learning.choice import last_open, logit, pick
from simulator.learning.draws import Stream, choice_draw
from simulator.learning.rules import age_experience, finish_update, round_gain, updated
from simulator.recording.step_records import add_round, close_step, measure_potential


@kernel
def fill_probabilities(attractions: Floats, intensity: float, is_open: Any, out: Floats) -> None:
    """The logit."""
    logit(attractions, intensity, is_open, out)


@kernel
def draw_choice(
    probabilities: Floats, is_open: Any, seed: Any, replicate: int, agent: int, round_: int
) -> int:
    """The strategy that the agent's draw for the round picks."""
    draw = choice_draw(Stream(seed, replicate), agent, round_)
    return int(pick(probabilities, last_open(is_open), draw)[0])


@kernel
def update(
    rule: int,
    attractions: Floats,
    choices: Integers,
    costs: Floats,
    is_open: Any,
    endowment: float,
    rate: float,
    eta: float,
    delta: float,
    kappa: float,
    experience: float,
) -> float:
    """Update the attractions in place, and return the new experience."""
    experience, memory, inverse_experience = age_experience(experience, eta, kappa)
    for strategy in range(len(attractions)):
        gain = 0.0
        for round_, choice in enumerate(choices):
            like = strategy if is_open[strategy] else choice
            gain += round_gain(rule, endowment, costs[round_, like], like == choice, delta)
        gain /= len(choices)
        attractions[strategy] = updated(
            rule, attractions[strategy], gain, rate, memory, inverse_experience
        )
    finish_update(rule, attractions, len(attractions))
    return experience


@kernel
def settle_round(
    game: GameArrays,
    round_costs: RoundCosts,
    stream: Stream,
    round_: int,
    choices: Integers,
    costs: Floats,
    record: Floats,
) -> None:
    """Price a round of choices, fill in costs[agent, strategy], and add the round to the record."""
    for slot in range(len(game.slots)):
        round_costs.slot_users[slot] = 0.0
    agent = 0
    for cohort in game.cohorts:
        for choice in choices[agent : agent + cohort.size]:
            round_costs.slot_users[cohort.first_slot + choice] += 1
        agent += cohort.size
    draw_shocks(game, round_costs.extras, stream, round_, 1)
    work_out_costs(game, round_costs)
    measure_potential(game, round_costs)
    add_round(record, game, round_costs)
    first = 0
    for cohort in game.cohorts:
        for strategy in range(cohort.stop_slot - cohort.first_slot):
            alternatives = strategy_costs(game, round_costs, cohort.first_slot, strategy)
            for agent in range(first, first + cohort.size):
                costs[agent, strategy] = cost_seen(
                    game, round_costs, alternatives, float(choices[agent])
                )
        first += cohort.size


@kernel
def finish_step(record: Floats, game: GameArrays, batch: int, rounds_so_far: int) -> None:
    """Turn the step's sums into means."""
    close_step(record, game, batch, min(batch, rounds_so_far - 1))
