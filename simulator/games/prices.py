"""From who is on each strategy to what every strategy costs every agent.

The formulas serve one round, given arrays, or a round of WIDTH replicates, given rows of lanes.
"""

import itertools
from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, formula
from simulator.compiled.lanes import Real, Row, aligned_zeros, view, where
from simulator.games.board import Board
from simulator.games.costs import cost_at
from simulator.learning.draws import SHOCK, Stream, open_unit, random_block


class Prices(NamedTuple):
    """One round's working values. The caller fills in `slot_users` and `extras`.

    An entry cost or price is that with one more agent.
    """

    # By resource. `extras` is the toll plus any shock, and `areas` the terms of the potential.
    users: Row
    extras: Row
    costs: Row
    entry_costs: Row
    areas: Row
    # By slot, extras included.
    slot_users: Row
    slot_prices: Row
    entry_prices: Row
    # By overlap.
    overlap_prices: Row


class Quote(NamedTuple):
    """A slot's prices, fetched once for many agents."""

    strategy: float
    price: Real
    entry_price: Real
    first_overlap: int
    stop_overlap: int


def new_prices(board: Board, width: int = 1) -> Prices:
    """Room for one round of this many replicates."""
    sizes = [len(board.costs.resources)] * 5 + [len(board.slots)] * 3 + [len(board.overlaps)]
    ends = [width * end for end in itertools.accumulate(sizes, initial=0)]
    values = aligned_zeros(ends[-1]) if width > 1 else np.zeros(ends[-1])
    return Prices._make(values[first:stop] for first, stop in itertools.pairwise(ends))


@formula
def view_prices(like: Real, arrays: Prices) -> Prices:
    """The arrays themselves, or as rows if `like` is lanes."""
    a, b, c, d, e, f, g, h, i = arrays
    by_resource = view(like, a), view(like, b), view(like, c), view(like, d), view(like, e)
    return Prices(*by_resource, view(like, f), view(like, g), view(like, h), view(like, i))


@formula
def draw_shocks(board: Board, extras: Floats, stream: Stream, round_: int, width: int) -> None:
    """Decide which resources are hit in this round, in `width` replicates from the stream's on."""
    for index in range(len(board.costs.resources)):
        resource = board.costs.resources[index]
        toll, shock, chance = resource.toll, resource.shock, resource.shock_probability
        for lane in range(width):
            extras[index * width + lane] = toll
        for lane in range(width if chance > 0 else 0):
            bits = random_block(Stream(stream.seed, stream.replicate + lane), index, round_, SHOCK)
            extras[index * width + lane] = toll + (shock if open_unit(bits[0]) < chance else 0.0)


@formula
def expect_shocks(board: Board, prices: Prices) -> None:
    """Put each shock's mean in its place, as the limits do."""
    for index in range(len(board.costs.resources)):
        resource = board.costs.resources[index]
        prices.extras[index] = resource.toll + resource.shock * resource.shock_probability


@formula
def load_resources(board: Board, prices: Prices) -> None:
    """Count each resource's users."""
    for index in range(len(board.costs.resources)):
        prices.users[index] = 0.0
    for slot in range(len(board.slots)):
        for use in range(board.slots[slot].first_use, board.slots[slot].stop_use):
            prices.users[board.uses[use]] += prices.slot_users[slot]


@formula
def price_round(board: Board, prices: Prices) -> None:
    """All of one round's prices."""
    load_resources(board, prices)
    for index in range(len(board.costs.resources)):
        users = prices.users[index]
        prices.costs[index] = cost_at(board.costs, index, users * board.weight)
        prices.entry_costs[index] = cost_at(board.costs, index, (users + 1) * board.weight)
    price_slots(board, prices)
    price_moves(board, prices)


@formula
def price_slots(board: Board, prices: Prices) -> None:
    """Each slot's price, from the resources' costs."""
    for slot in range(len(board.slots)):
        price = 0.0
        for use in range(board.slots[slot].first_use, board.slots[slot].stop_use):
            price += prices.costs[board.uses[use]] + prices.extras[board.uses[use]]
        prices.slot_prices[slot] = prices.entry_prices[slot] = price


@formula
def price_moves(board: Board, prices: Prices) -> None:
    """After `price_slots`: what each slot would have cost an agent that alone moved to it."""
    for cohort in board.cohorts:
        for slot in range(cohort.first_slot, cohort.stop_slot if cohort.counterfactual else 0):
            prices.entry_prices[slot] = price_move(board, prices, slot, 0, 0)
            for overlap in range(board.slots[slot].first_overlap, board.slots[slot].stop_overlap):
                origin = board.slots[cohort.first_slot + board.overlaps[overlap]]
                price = price_move(board, prices, slot, origin.first_use, origin.stop_use)
                prices.overlap_prices[overlap] = price


@formula
def price_move(board: Board, prices: Prices, slot: int, held: int, stop_held: int) -> Real:
    """A slot's price to an agent that is already on the resources uses[held:stop_held]."""
    price = 0.0
    for use in range(board.slots[slot].first_use, board.slots[slot].stop_use):
        index = board.uses[use]
        while held < stop_held and board.uses[held] < index:
            held += 1
        already_on = held < stop_held and board.uses[held] == index
        price += (prices.costs if already_on else prices.entry_costs)[index] + prices.extras[index]
    return price


@formula
def quote(board: Board, prices: Prices, first_slot: int, strategy: int) -> Quote:
    """The prices of one of a cohort's strategies."""
    slot = first_slot + strategy
    overlaps = board.slots[slot].first_overlap, board.slots[slot].stop_overlap
    return Quote(float(strategy), prices.slot_prices[slot], prices.entry_prices[slot], *overlaps)


@formula
def price_seen(board: Board, prices: Prices, quoted: Quote, choice: Real) -> Real:
    """What a strategy cost, or would have cost, the agents that made `choice`."""
    price = where(choice == quoted.strategy, quoted.price, quoted.entry_price)
    for overlap in range(quoted.first_overlap, quoted.stop_overlap):
        price = where(choice == board.overlaps[overlap], prices.overlap_prices[overlap], price)
    return price


@formula
def price_paid(prices: Prices, first_slot: int, size: int, choice: Real) -> Real:
    """What the agents that made `choice` paid."""
    price = 0.0
    for strategy in range(size):
        price = where(choice == strategy, prices.slot_prices[first_slot + strategy], price)
    return price
