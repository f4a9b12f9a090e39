"""The parts of a step that all limits share, and the mean field that they add up to."""

from typing import Any, NamedTuple

from simulator.compiled.jit import Floats, Integers, Structs, formula, kernel
from simulator.compiled.lanes import WIDTH, Row, align_stack, rows, total, view
from simulator.games.cost_functions import cost_at, cost_integral
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import RoundCosts, expect_shocks, load_resources, sum_slot_costs
from simulator.learning.compiled_self import RuleSelf, agents_of
from simulator.learning.rule import MeanOutcome, Outcome
from simulator.learning.rule_sets import RuleSet, for_each_rule
from simulator.recording.step_records import (
    ATTRACTION,
    MIXING,
    PROBABILITY,
    add_round,
    close_step,
    slot_place,
)


class Nodes(NamedTuple):
    """A limit's representative agents. They go WIDTH to a block, and padding stands for no agents.

    `cohorts` gives each cohort's `first_block`, `blocks`, `first_row` and `rule`. The last four
    arrays have a row for each block and strategy: `seen` is the strategy's mean cost to the node,
    and `own` its mean cost given that the node chose it.
    """

    cohorts: Structs
    agents: Floats
    values: Floats  # a row for each of a rule's parameters, and then for its state
    places: Integers  # of those, as `agents_of` takes them
    weights: Floats  # scratch for one block
    gains: Floats  # likewise
    attractions: Floats
    probabilities: Floats
    seen: Floats
    own: Floats


@formula
def block_rows(array: Floats, nodes: Nodes, cohort: int, block: int, size: int) -> Row:
    """One block's rows, one for each of its `size` strategies."""
    return rows(array, (nodes.cohorts[cohort].first_row + block * size) * WIDTH)


@formula
def block_agents(rule: Any, nodes: Nodes, cohort: int, block: int, size: int) -> RuleSelf:
    """The `self` of the rule's methods for one block."""
    attractions = block_rows(nodes.attractions, nodes, cohort, block, size)
    values = rows(nodes.values, 0)
    where = view(0.0, nodes.places), nodes.cohorts[cohort].first_block + block
    return agents_of(rule, attractions, size, values, values, rows(nodes.weights, 0), *where)


@for_each_rule
def _choose(rule: Any, nodes: Nodes, cohort: int, is_open: Any) -> None:
    for block in range(nodes.cohorts[cohort].blocks):
        probabilities = block_rows(nodes.probabilities, nodes, cohort, block, len(is_open))
        block_agents(rule, nodes, cohort, block, len(is_open)).choose(is_open, probabilities)


@formula
def weigh(
    rules: RuleSet, nodes: Nodes, game: GameArrays, round_costs: RoundCosts, record: Floats
) -> None:
    """Work out the probabilities and the expected users, and note the step's sums."""
    agents = rows(nodes.agents, 0)
    for index in range(len(game.cohorts)):
        cohort, placed = game.cohorts[index], nodes.cohorts[index]
        is_open = game.is_open[cohort.first_slot : cohort.stop_slot]
        size = len(is_open)
        attractions = block_rows(nodes.attractions, nodes, index, 0, size)
        probabilities = block_rows(nodes.probabilities, nodes, index, 0, size)
        _choose(rules, placed.rule, nodes, index, is_open)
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
def learn(rules: RuleSet, nodes: Nodes, game: GameArrays, alike: bool) -> None:
    """Update every node with its expected gains.

    If a cohort's nodes all see `alike` costs, only its first block holds them.
    """
    for index in range(len(game.cohorts)):
        _learn(rules, nodes.cohorts[index].rule, nodes, game, index, alike)


@for_each_rule
def _learn(rule: Any, nodes: Nodes, game: GameArrays, index: int, alike: bool) -> None:
    cohort, gains = game.cohorts[index], rows(nodes.gains, 0)
    size = cohort.stop_slot - cohort.first_slot
    for block in range(nodes.cohorts[index].blocks):
        agents = block_agents(rule, nodes, index, block, size)
        probabilities = block_rows(nodes.probabilities, nodes, index, block, size)
        seen = block_rows(nodes.seen, nodes, index, 0 if alike else block, size)
        own = block_rows(nodes.own, nodes, index, 0 if alike else block, size)
        expected_gains(agents, game, index, probabilities, seen, own, gains)
        agents.age()
        agents.update(gains)


@formula
def expected_gains(
    agents: RuleSelf, game: GameArrays, index: int, chosen: Row, seen: Row, own: Row, gains: Row
) -> None:
    """The mean gains of a cohort's agents, who spend the part `chosen` of their rounds on each
    strategy. `seen` and `own` are as in `Nodes`."""
    cohort, endowment = game.cohorts[index], game.endowment
    size, paid = cohort.stop_slot - cohort.first_slot, chosen[0] * own[0]
    for strategy in range(1, size):
        paid += chosen[strategy] * own[strategy]
    for strategy in range(size):
        if game.is_open[cohort.first_slot + strategy]:
            cost, part = seen[strategy], chosen[strategy]
            mean = MeanOutcome(endowment - cost, cost, part, endowment - own[strategy])
            gains[strategy] = agents.expected_gain(mean)
        else:  # a closed strategy counts as the chosen one
            gains[strategy] = agents.gain(Outcome(endowment - paid, paid, True, endowment - paid))


@formula
def mean_costs_seen(
    game: GameArrays, round_costs: RoundCosts, index: int, own_weight: bool, chosen: Row, seen: Row
) -> None:
    """Each strategy's mean cost to such agents, with or without their own weight on it."""
    cohort = game.cohorts[index]
    for slot in range(cohort.first_slot, cohort.stop_slot):
        strategy, cost = slot - cohort.first_slot, round_costs.slot_costs[slot]
        seen[strategy] = cost
        if own_weight:
            entry = round_costs.slot_entry_costs[slot]
            seen[strategy] = entry + chosen[strategy] * (cost - entry)
            for overlap in range(game.slots[slot].first_overlap, game.slots[slot].stop_overlap):
                saving = entry - round_costs.overlap_costs[overlap]
                seen[strategy] -= chosen[game.overlaps[overlap]] * saving


@formula
def play_expected_loads(game: GameArrays, round_costs: RoundCosts, record: Floats) -> None:
    """Work out every cost at the expected loads, and finish the step's record."""
    for index in range(len(game.cost_functions.resources)):
        load = round_costs.users[index] * game.weight
        round_costs.costs[index] = cost_at(game.cost_functions, index, load)
        round_costs.areas[index] = cost_integral(game.cost_functions, index, load)
    sum_slot_costs(game, round_costs)
    add_round(record, game, round_costs)
    close_step(record, game, 1, 0)


@kernel
def advance_mean_field(
    rules: RuleSet, nodes: Nodes, game: GameArrays, round_costs: RoundCosts, records: Floats
) -> None:
    """Play the records' steps, with every cost taken at the expected loads."""
    align_stack()
    expect_shocks(game, round_costs)
    for step in range(len(records)):
        weigh(rules, nodes, game, round_costs, records[step])
        play_expected_loads(game, round_costs, records[step])
        for index in range(len(game.cohorts)):
            cohort = game.cohorts[index]
            size = cohort.stop_slot - cohort.first_slot
            seen = block_rows(nodes.seen, nodes, index, 0, size)
            for strategy in range(size):
                seen[strategy] = round_costs.slot_costs[cohort.first_slot + strategy]
        learn(rules, nodes, game, True)
