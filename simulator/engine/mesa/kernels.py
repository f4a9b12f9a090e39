"""The rules and the game, compiled for one agent or one round at a time, for Mesa to call."""

from typing import Any

from simulator.compiled.jit import Floats, Integers, kernel
from simulator.compiled.lanes import view
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import (
    RoundCosts,
    cost_seen,
    draw_shocks,
    strategy_costs,
    work_out_costs,
)
from simulator.learning.choice import last_open, pick
from simulator.learning.compiled_self import agents_with
from simulator.learning.draws import Stream, choice_draw
from simulator.learning.rule import Outcome
from simulator.learning.rule_sets import RuleSet
from simulator.recording.step_records import add_round, close_step, measure_potential


@kernel
def fill_probabilities(
    rule: RuleSet, values: Floats, attractions: Floats, is_open: Any, probabilities: Floats
) -> None:
    """The mixed strategy of an agent whose rule has these values."""
    agent = agents_with(rule, attractions, len(attractions), view(0.0, values))
    agent.choose(is_open, probabilities)


@kernel
def draw_choice(
    probabilities: Floats, is_open: Any, seed: Any, replicate: int, agent: int, round_: int
) -> int:
    """The strategy that the agent's draw for the round picks."""
    draw = choice_draw(Stream(seed, replicate), agent, round_)
    return int(pick(probabilities, last_open(is_open), draw)[0])


@kernel
def update(
    rule: RuleSet,
    values: Floats,
    attractions: Floats,
    choices: Integers,
    costs: Floats,
    is_open: Any,
    endowment: float,
    gains: Floats,
) -> bool:
    """Learn from a step's rounds, changing `values` and `attractions`. `gains` is scratch.

    Returns False, and does nothing, if a choice is out of range.
    """
    for choice in choices:
        if not 0 <= choice < len(attractions):
            return False
    agent = agents_with(rule, attractions, len(attractions), view(0.0, values))
    for strategy in range(agent.size):
        gains[strategy] = 0.0
    for round_, choice in enumerate(choices):
        received = endowment - costs[round_, choice]
        for strategy in range(agent.size):
            seen = strategy if is_open[strategy] else choice  # a closed one counts as chosen
            cost = costs[round_, seen]
            gains[strategy] += agent.gain(Outcome(endowment - cost, cost, seen == choice, received))
        agent.observe(float(choice), received)
    for strategy in range(agent.size):
        gains[strategy] /= len(choices)
    agent.age()
    agent.update(gains)
    return True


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
    """Fill in costs[agent, strategy] for a round of choices, and add the round to the record."""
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
