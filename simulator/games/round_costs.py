"""From who is on each strategy to what every strategy costs every agent.

The formulas serve one round, given arrays, or a round of WIDTH replicates, given rows of lanes.
"""

import itertools
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, formula
from simulator.compiled.lanes import Real, Row, aligned_zeros, view, where
from simulator.games.cost_functions import cost_at
from simulator.games.game_arrays import GameArrays
from simulator.learning.draws import SHOCK, Stream, open_unit, random_block


class RoundCosts(NamedTuple):
    """One round's working values. The caller fills in `slot_users` and `extras`.

    An entry cost is the cost with one more agent.
    """

    # By resource. `extras` is the toll plus any shock, and `areas` the terms of the potential.
    users: Row
    extras: Row
    costs: Row
    entry_costs: Row
    areas: Row
    # By slot, extras included.
    slot_users: Row
    slot_costs: Row
    slot_entry_costs: Row
    # By overlap.
    overlap_costs: Row


class StrategyCosts(NamedTuple):
    """A slot's costs, fetched once for many agents."""

    strategy: float
    cost: Real
    entry_cost: Real
    first_overlap: int
    stop_overlap: int


def new_round_costs(game: GameArrays, width: int = 1) -> RoundCosts:
    """Room for one round of this many replicates."""
    sizes = [len(game.cost_functions.resources)] * 5 + [len(game.slots)] * 3 + [len(game.overlaps)]
    ends = [width * end for end in itertools.accumulate(sizes, initial=0)]
    values = aligned_zeros(ends[-1]) if width > 1 else np.zeros(ends[-1])
    return RoundCosts._make(values[first:stop] for first, stop in itertools.pairwise(ends))


@formula
def view_round_costs(like: Real, arrays: RoundCosts) -> RoundCosts:
    """The arrays themselves, or as rows if `like` is lanes."""
    a, b, c, d, e, f, g, h, i = arrays
    by_resource = view(like, a), view(like, b), view(like, c), view(like, d), view(like, e)
    return RoundCosts(*by_resource, view(like, f), view(like, g), view(like, h), view(like, i))


@formula
def draw_shocks(game: GameArrays, extras: Floats, stream: Stream, round_: int, width: int) -> None:
    """Decide which resources are hit in this round, in `width` replicates from the stream's on."""
    for index in range(len(game.cost_functions.resources)):
        resource = game.cost_functions.resources[index]
        toll, shock, chance = resource.toll, resource.shock, resource.shock_probability
        for lane in range(width):
            extras[index * width + lane] = toll
        for lane in range(width if chance > 0 else 0):
            bits = random_block(Stream(stream.seed, stream.replicate + lane), index, round_, SHOCK)
            extras[index * width + lane] = toll + (shock if open_unit(bits[0]) < chance else 0.0)


@formula
def expect_shocks(game: GameArrays, round_costs: RoundCosts) -> None:
    """Put each shock's mean in its place, as the limits do."""
    for index in range(len(game.cost_functions.resources)):
        resource = game.cost_functions.resources[index]
        round_costs.extras[index] = resource.toll + resource.shock * resource.shock_probability


@formula
def load_resources(game: GameArrays, round_costs: RoundCosts) -> None:
    """Count each resource's users."""
    for index in range(len(game.cost_functions.resources)):
        round_costs.users[index] = 0.0
    for slot in range(len(game.slots)):
        for use in range(game.slots[slot].first_use, game.slots[slot].stop_use):
            round_costs.users[game.uses[use]] += round_costs.slot_users[slot]


@formula
def work_out_costs(game: GameArrays, round_costs: RoundCosts) -> None:
    """All of one round's costs."""
    load_resources(game, round_costs)
    for index in range(len(game.cost_functions.resources)):
        users = round_costs.users[index]
        round_costs.costs[index] = cost_at(game.cost_functions, index, users * game.weight)
        round_costs.entry_costs[index] = cost_at(
            game.cost_functions, index, (users + 1) * game.weight
        )
    sum_slot_costs(game, round_costs)
    work_out_moves(game, round_costs)


@formula
def sum_slot_costs(game: GameArrays, round_costs: RoundCosts) -> None:
    """Each slot's cost, from the resources' costs."""
    for slot in range(len(game.slots)):
        cost = 0.0
        for use in range(game.slots[slot].first_use, game.slots[slot].stop_use):
            cost += round_costs.costs[game.uses[use]] + round_costs.extras[game.uses[use]]
        round_costs.slot_costs[slot] = round_costs.slot_entry_costs[slot] = cost


@formula
def work_out_moves(game: GameArrays, round_costs: RoundCosts) -> None:
    """After `sum_slot_costs`: what each slot would have cost an agent that alone moved to it."""
    for cohort in game.cohorts:
        for slot in range(cohort.first_slot, cohort.stop_slot if cohort.counterfactual else 0):
            round_costs.slot_entry_costs[slot] = cost_of_move(game, round_costs, slot, 0, 0)
            for overlap in range(game.slots[slot].first_overlap, game.slots[slot].stop_overlap):
                origin = game.slots[cohort.first_slot + game.overlaps[overlap]]
                cost = cost_of_move(game, round_costs, slot, origin.first_use, origin.stop_use)
                round_costs.overlap_costs[overlap] = cost


@formula
def cost_of_move(
    game: GameArrays, round_costs: RoundCosts, slot: int, held: int, stop_held: int
) -> Real:
    """A slot's cost to an agent that is already on the resources uses[held:stop_held]."""
    cost = 0.0
    for use in range(game.slots[slot].first_use, game.slots[slot].stop_use):
        index = game.uses[use]
        while held < stop_held and game.uses[held] < index:
            held += 1
        already_on = held < stop_held and game.uses[held] == index
        cost += (round_costs.costs if already_on else round_costs.entry_costs)[
            index
        ] + round_costs.extras[index]
    return cost


@formula
def strategy_costs(
    game: GameArrays, round_costs: RoundCosts, first_slot: int, strategy: int
) -> StrategyCosts:
    """The costs of one of a cohort's strategies."""
    slot = first_slot + strategy
    overlaps = game.slots[slot].first_overlap, game.slots[slot].stop_overlap
    return StrategyCosts(
        float(strategy), round_costs.slot_costs[slot], round_costs.slot_entry_costs[slot], *overlaps
    )


@formula
def cost_seen(
    game: GameArrays, round_costs: RoundCosts, alternatives: StrategyCosts, choice: Real
) -> Real:
    """What a strategy cost, or would have cost, the agents that made `choice`."""
    cost = where(choice == alternatives.strategy, alternatives.cost, alternatives.entry_cost)
    for overlap in range(alternatives.first_overlap, alternatives.stop_overlap):
        cost = where(choice == game.overlaps[overlap], round_costs.overlap_costs[overlap], cost)
    return cost


@formula
def cost_paid(round_costs: RoundCosts, first_slot: int, size: int, choice: Real) -> Real:
    """What the agents that made `choice` paid."""
    cost = 0.0
    for strategy in range(size):
        cost = where(choice == strategy, round_costs.slot_costs[first_slot + strategy], cost)
    return cost
