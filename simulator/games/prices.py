"""From who is on each strategy to what every strategy costs every agent."""

from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, Records, formula
from simulator.compiled.lanes import Real, where
from simulator.games.board import Board
from simulator.games.costs import cost_at
from simulator.learning.draws import SHOCK, Stream, open_unit, random_block

# `toll_and_shock` is the part of `price` that does not depend on the load, and `entry_price` is
# the price with one more agent.
_RESOURCE = np.dtype([(name, "f8") for name in ("users", "toll_and_shock", "price", "entry_price")])
_SLOT = np.dtype([(name, "f8") for name in ("users", "price", "entry_price")])


class Prices(NamedTuple):
    """One round's working values. The caller fills in `slots[...].users`."""

    resources: Records
    slots: Records
    overlaps: Floats


def new_prices(board: Board) -> Prices:
    """Room for one round."""
    resources = np.zeros(len(board.costs.resources), _RESOURCE)
    return Prices(resources, np.zeros(len(board.slots), _SLOT), np.zeros(len(board.overlaps)))


@formula
def draw_shocks(board: Board, prices: Prices, stream: Stream, round_: int) -> None:
    """Decide which resources are hit in this round."""
    for index in range(len(prices.resources)):
        resource = board.costs.resources[index]
        chance = resource.shock_probability
        hit = chance > 0 and open_unit(random_block(stream, index, round_, SHOCK)[0]) < chance
        prices.resources[index].toll_and_shock = resource.toll + (resource.shock if hit else 0.0)


@formula
def expect_shocks(board: Board, prices: Prices) -> None:
    """Put each shock's mean in its place, as the limits do."""
    for index in range(len(prices.resources)):
        resource = board.costs.resources[index]
        mean_shock = resource.shock * resource.shock_probability
        prices.resources[index].toll_and_shock = resource.toll + mean_shock


@formula
def price_slots(board: Board, prices: Prices) -> None:
    """Load the resources, and price each slot at those loads."""
    for index in range(len(prices.resources)):
        prices.resources[index].users = 0.0
    for slot in range(len(board.slots)):
        for use in range(board.slots[slot].first_use, board.slots[slot].stop_use):
            prices.resources[board.uses[use]].users += prices.slots[slot].users
    for index in range(len(prices.resources)):
        resource = prices.resources[index]
        load = resource.users * board.weight
        resource.price = cost_at(board.costs, index, load) + resource.toll_and_shock
    for slot in range(len(board.slots)):
        price = 0.0
        for use in range(board.slots[slot].first_use, board.slots[slot].stop_use):
            price += prices.resources[board.uses[use]].price
        prices.slots[slot].price = prices.slots[slot].entry_price = price


@formula
def price_moves(board: Board, prices: Prices) -> None:
    """After `price_slots`: what each slot would have cost an agent that alone moved to it."""
    for index in range(len(prices.resources)):
        resource = prices.resources[index]
        load = (resource.users + 1) * board.weight
        resource.entry_price = cost_at(board.costs, index, load) + resource.toll_and_shock
    for cohort in board.cohorts:
        for slot in range(cohort.first_slot, cohort.stop_slot if cohort.counterfactual else 0):
            prices.slots[slot].entry_price = price_move(board, prices, slot, 0, 0)
            for overlap in range(board.slots[slot].first_overlap, board.slots[slot].stop_overlap):
                origin = board.slots[cohort.first_slot + board.overlaps[overlap]]
                price = price_move(board, prices, slot, origin.first_use, origin.stop_use)
                prices.overlaps[overlap] = price


@formula
def price_move(board: Board, prices: Prices, slot: int, held: int, stop_held: int) -> float:
    """A slot's price to an agent that is already on the resources uses[held:stop_held]."""
    price = 0.0
    for use in range(board.slots[slot].first_use, board.slots[slot].stop_use):
        index = board.uses[use]
        while held < stop_held and board.uses[held] < index:
            held += 1
        already_on = held < stop_held and board.uses[held] == index
        resource = prices.resources[index]
        price += resource.price if already_on else resource.entry_price
    return price


class Quote(NamedTuple):
    """A slot's prices, fetched once for many agents."""

    strategy: float
    price: float
    entry_price: float
    first_overlap: int
    stop_overlap: int


@formula
def quote(board: Board, prices: Prices, first_slot: int, strategy: int) -> Quote:
    """The prices of one of a cohort's strategies."""
    slot, priced = board.slots[first_slot + strategy], prices.slots[first_slot + strategy]
    return Quote(
        float(strategy), priced.price, priced.entry_price, slot.first_overlap, slot.stop_overlap
    )


@formula
def price_seen(board: Board, prices: Prices, quoted: Quote, choice: Real) -> Real:
    """What a strategy cost, or would have cost, the agents that made `choice`."""
    price = where(choice == quoted.strategy, quoted.price, quoted.entry_price)
    for overlap in range(quoted.first_overlap, quoted.stop_overlap):
        price = where(choice == board.overlaps[overlap], prices.overlaps[overlap], price)
    return price


@formula
def price_paid(prices: Prices, first_slot: int, size: int, choice: Real) -> Real:
    """What the agents that made `choice` paid."""
    price = 0.0
    for strategy in range(size):
        price = where(choice == strategy, prices.slots[first_slot + strategy].price, price)
    return price
