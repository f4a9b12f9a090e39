"""The two halves of a step that all limits share, and the mean field between them."""

from typing import NamedTuple

from simulator.compiled.jit import Floats, Structs, formula, kernel
from simulator.compiled.lanes import WIDTH, Row, align_stack, rows, total
from simulator.games.cost_functions import cost_at, cost_integral
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import RoundCosts, expect_shocks, load_resources, sum_slot_costs
from simulator.learning.choice import logit
from simulator.learning.rules import (
    age_experience,
    choice_intensity,
    expected_gain,
    finish_update,
    round_gain,
    updated,
)
from simulator.recording.step_records import (
    ATTRACTION,
    MIXING,
    PROBABILITY,
    add_round,
    close_step,
    slot_place,
)


class Nodes(NamedTuple):
    """Nodes go WIDTH to a block, and padding stands for no agents.

    `cohorts` gives each cohort's `first_block`, `blocks`, `first_row` and `rule`. The last four
    arrays have a row for each block and strategy: `seen` is the strategy's mean cost to the node,
    and `own` its mean cost given that the node chose it.
    """

    cohorts: Structs
    agents: Floats
    parameters: Floats  # rate, η, δ, κ
    experience: Floats
    attractions: Floats
    probabilities: Floats
    seen: Floats
    own: Floats


@formula
def block_rows(array: Floats, nodes: Nodes, cohort: int, block: int, size: int) -> Row:
    """One block's rows, one for each of its `size` strategies."""
    return rows(array, (nodes.cohorts[cohort].first_row + block * size) * WIDTH)


@formula
def weigh(nodes: Nodes, game: GameArrays, round_costs: RoundCosts, record: Floats) -> None:
    """Work out the probabilities and the expected users, and note the step's sums."""
    agents, rates = rows(nodes.agents, 0), rows(nodes.parameters[0], 0)
    for index in range(len(game.cohorts)):
        cohort, placed = game.cohorts[index], nodes.cohorts[index]
        is_open = game.is_open[cohort.first_slot : cohort.stop_slot]
        size = len(is_open)
        attractions = block_rows(nodes.attractions, nodes, index, 0, size)
        probabilities = block_rows(nodes.probabilities, nodes, index, 0, size)
        for block in range(placed.blocks):
            intensity = choice_intensity(placed.rule, rates[placed.first_block + block])
            logit(attractions + block * size, intensity, is_open, probabilities + block * size)
        for strategy in range(size):
            users = attraction = mixing = 0.0
            for block in range(placed.blocks):
                weight, row = agents[placed.first_block + block], block * size + strategy
                users += weight * probabilities[row]
                attraction += weight * attractions[row]
                mixing += weight * probabilities[row] * (1.0 - probabilities[row])
            slot = cohort.first_slot + strategy
            round_costs.slot_users[slot] = record[slot_place(game, slot) + PROBABILITY] = total(
                users
            )
            record[slot_place(game, slot) + ATTRACTION] = total(attraction)
            record[slot_place(game, slot) + MIXING] = total(mixing)
    load_resources(game, round_costs)


@formula
def learn(nodes: Nodes, game: GameArrays, alike: bool) -> None:
    """Update every node with its expected gains.

    If a cohort's nodes all see `alike` costs, only its first block holds them.
    """
    for index in range(len(game.cohorts)):
        cohort, placed = game.cohorts[index], nodes.cohorts[index]
        size, rule = cohort.stop_slot - cohort.first_slot, placed.rule
        for block in range(placed.blocks):
            lane = (placed.first_block + block) * WIDTH
            rate, eta = rows(nodes.parameters[0], lane)[0], rows(nodes.parameters[1], lane)[0]
            delta, kappa = rows(nodes.parameters[2], lane)[0], rows(nodes.parameters[3], lane)[0]
            experience = rows(nodes.experience, lane)
            experience[0], memory, inverse_experience = age_experience(experience[0], eta, kappa)
            attractions = block_rows(nodes.attractions, nodes, index, block, size)
            probabilities = block_rows(nodes.probabilities, nodes, index, block, size)
            seen = block_rows(nodes.seen, nodes, index, 0 if alike else block, size)
            own = block_rows(nodes.own, nodes, index, 0 if alike else block, size)
            paid = 0.0
            for strategy in range(size):
                paid += probabilities[strategy] * own[strategy]
            for strategy in range(size):
                if game.is_open[cohort.first_slot + strategy]:
                    costs, chance = (seen[strategy], own[strategy]), probabilities[strategy]
                    gain = expected_gain(rule, game.endowment, *costs, chance, delta)
                else:
                    gain = round_gain(rule, game.endowment, paid, True, delta)
                before = attractions[strategy]
                attractions[strategy] = updated(
                    rule, before, gain, rate, memory, inverse_experience
                )
            finish_update(rule, attractions, size)


@kernel
def advance_mean_field(
    nodes: Nodes, game: GameArrays, round_costs: RoundCosts, records: Floats
) -> None:
    """Play the records' steps, with every cost taken at the expected loads."""
    align_stack()
    expect_shocks(game, round_costs)
    for step in range(len(records)):
        weigh(nodes, game, round_costs, records[step])
        for index in range(len(game.cost_functions.resources)):
            load = round_costs.users[index] * game.weight
            round_costs.costs[index] = cost_at(game.cost_functions, index, load)
            round_costs.areas[index] = cost_integral(game.cost_functions, index, load)
        sum_slot_costs(game, round_costs)
        add_round(records[step], game, round_costs)
        close_step(records[step], game, 1, 0)
        for index in range(len(game.cohorts)):
            cohort = game.cohorts[index]
            size = cohort.stop_slot - cohort.first_slot
            seen = block_rows(nodes.seen, nodes, index, 0, size)
            for strategy in range(size):
                seen[strategy] = round_costs.slot_costs[cohort.first_slot + strategy]
        learn(nodes, game, True)
