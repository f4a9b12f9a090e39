"""One step of particles: nodes that draw their choices, while loads follow their chances."""

from typing import Any

from simulator.compiled.jit import Floats, kernel
from simulator.compiled.lanes import WIDTH, align_stack, lanes, rows
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import RoundCosts, expect_shocks
from simulator.learning.rule_sets import RuleSet, for_each_rule
from simulator.theory.kinetic.law import UNMARKED, Conditions, settle_costs
from simulator.theory.kinetic.particle_draws import Draws, draw_choices, start_step
from simulator.theory.node_steps import (
    Nodes,
    block_agents,
    expected_gains,
    mean_costs_seen,
    play_expected_loads,
    weigh,
)


@kernel
def advance_particles(
    rules: RuleSet,
    nodes: Nodes,
    draws: Draws,
    game: GameArrays,
    round_costs: RoundCosts,
    conditions: Conditions,
    records: Floats,
) -> None:
    """Play the records' steps."""
    align_stack()
    expect_shocks(game, round_costs)
    for step in range(len(records)):
        weigh(rules, nodes, game, round_costs, records[step])
        play_expected_loads(game, round_costs, records[step])
        settle_costs(game, round_costs, conditions, step)
        for index in range(len(game.cohorts)):
            rule = nodes.cohorts[index].rule
            _learn(rules, rule, nodes, draws, game, round_costs, conditions, index, step)


@for_each_rule
def _learn(
    rule: Any,
    nodes: Nodes,
    draws: Draws,
    game: GameArrays,
    round_costs: RoundCosts,
    conditions: Conditions,
    index: int,
    step: int,
) -> None:
    cohort, placed = game.cohorts[index], nodes.cohorts[index]
    is_open = game.is_open[cohort.first_slot : cohort.stop_slot]
    size, own = len(is_open), round_costs.slot_costs[cohort.first_slot :]
    chosen, seen, gains = rows(draws.chosen, 0), rows(nodes.seen, 0), rows(nodes.gains, 0)
    start_step(draws, index, step)
    for block in range(placed.blocks):
        number, first = placed.first_block + block, (placed.first_row + block * size) * WIDTH
        draw_choices(draws, nodes.probabilities[first:], is_open, conditions.batch, number, step)
        if step == 0 and conditions.marked != UNMARKED:
            counted = chosen[conditions.marked] if conditions.marked < size else lanes(0.0)
            rows(nodes.agents, 0)[number] *= counted
        agents = block_agents(rule, nodes, index, block, size)
        mean_costs_seen(game, round_costs, index, conditions.own_weight, chosen, seen)
        expected_gains(agents, game, index, chosen, seen, own, gains)
        agents.age()
        agents.update(gains)
