"""What every engine and limit writes for a run of steps, and the compiled code that fills it in.

A step's *frame* is a row of numbers: the totals, then each resource's columns, then each slot's.
"""

from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, formula
from simulator.compiled.lanes import Row, aligned_zeros
from simulator.games.board import Board
from simulator.games.costs import rosenthal_sum
from simulator.games.prices import Prices

# MIXING is the mean of p(1 - p). The last two are derived from the others.
SHARE, PROBABILITY, ATTRACTION, MIXING, COST, DISCOUNTED_COST, PERTURBED_COST, SLOT_COLUMNS = range(
    8
)
SOCIAL_COST, REVENUE, POTENTIAL, SWITCH_RATE, TOTALS = range(5)
LOAD, RESOURCE_COST, RESOURCE_COLUMNS = range(3)
# A panel has these columns, then for each strategy a payoff, an attraction and a probability.
CHOICE, PAID, EXPERIENCE, OWN_DISCOUNTED_COST, BY_STRATEGY = range(5)
PAYOFFS, ATTRACTIONS, PROBABILITIES = range(3)


class Frames(NamedTuple):
    """The frames of some replicates, which go `width` to a pack, the last one padded.

    `data` is [pack, step, place in the frame and lane], and `panel` is [replicate, round, column,
    watched agent]. The properties index them by column, replicate, step, and slot or resource.
    """

    data: Floats
    panel: Floats
    replicates: int
    width: int
    first_slot_place: int

    @property
    def totals(self) -> Floats:
        return self._part(0, TOTALS, TOTALS)[..., 0]

    @property
    def resources(self) -> Floats:
        return self._part(TOTALS, self.first_slot_place, RESOURCE_COLUMNS)

    @property
    def slots(self) -> Floats:
        return self._part(self.first_slot_place, self.data.shape[2] // self.width, SLOT_COLUMNS)

    def _part(self, first: int, stop: int, columns: int) -> Floats:
        part = unpack(self.data[:, :, first * self.width : stop * self.width], self.width)
        return (
            part[: self.replicates]
            .reshape(self.replicates, part.shape[1], -1, columns)
            .transpose(3, 0, 1, 2)
        )


def new_frames(
    board: Board,
    replicates: int,
    steps: int,
    panel: tuple[int, int, int] = (0, 0, 0),
    width: int = 1,
) -> Frames:
    """Zeroed frames, with the panel's rounds, columns and agents as given."""
    first_slot_place = TOTALS + RESOURCE_COLUMNS * len(board.costs.resources)
    shape = (
        -(-replicates // width),
        steps,
        (first_slot_place + SLOT_COLUMNS * len(board.slots)) * width,
    )
    data = aligned_zeros(*shape) if width > 1 else np.zeros(shape)
    return Frames(data, np.zeros((replicates, *panel)), replicates, width, first_slot_place)


def pack(values: Floats, width: int) -> Floats:
    """From [replicate, value] to [pack, value and lane]. Padding repeats the first replicates."""
    if width == 1:
        return values
    packs = -(-len(values) // width)
    padded = np.resize(values, (packs, width, values.shape[1]))
    return np.ascontiguousarray(padded.swapaxes(1, 2)).reshape(packs, -1)


def unpack(values: Floats, width: int) -> Floats:
    """From [pack, ..., value and lane] to [replicate, ..., value], padding included."""
    if width == 1:
        return values
    by_lane = np.moveaxis(values.reshape(*values.shape[:-1], -1, width), -1, 1)
    return by_lane.reshape(-1, *by_lane.shape[2:])


@formula
def resource_place(resource: int) -> int:
    """Where a resource's columns start in a frame."""
    return TOTALS + RESOURCE_COLUMNS * resource


@formula
def slot_place(board: Board, slot: int) -> int:
    """Where a slot's columns start in a frame."""
    return resource_place(len(board.costs.resources)) + SLOT_COLUMNS * slot


@formula
def panel_column(kind: int, strategy: int) -> int:
    """Where a panel keeps a strategy's payoff, attraction or probability."""
    return BY_STRATEGY + 3 * strategy + kind


@formula
def measure_potential(board: Board, prices: Prices) -> None:
    """Each resource's term of Rosenthal's potential, for one round."""
    for index in range(len(board.costs.resources)):
        prices.areas[index] = rosenthal_sum(board.costs, index, prices.users[index], board.weight)


@formula
def add_round(frame: Row, board: Board, prices: Prices) -> None:
    """Add a priced round to its step's sums. A closed slot takes what its cohort paid."""
    for cohort in board.cohorts:
        paid = 0.0
        for slot in range(cohort.first_slot, cohort.stop_slot):
            paid += prices.slot_users[slot] * prices.slot_prices[slot]
        for slot in range(cohort.first_slot, cohort.stop_slot):
            frame[slot_place(board, slot) + SHARE] += prices.slot_users[slot]
            cost = prices.slot_prices[slot] if board.is_open[slot] else paid / cohort.size
            frame[slot_place(board, slot) + COST] += cost
    for index in range(len(board.costs.resources)):
        users, toll = prices.users[index], board.costs.resources[index].toll
        load, cost = users * board.weight, prices.costs[index] + (prices.extras[index] - toll)
        frame[resource_place(index) + LOAD] += load
        frame[resource_place(index) + RESOURCE_COST] += cost
        frame[SOCIAL_COST] += users * cost
        frame[REVENUE] += users * toll
        frame[POTENTIAL] += prices.areas[index] + load * prices.extras[index]


@formula
def close_step(frame: Row, board: Board, rounds: int, comparable_rounds: int) -> None:
    """Turn a step's sums over rounds and agents into means.

    The run's first round has none before it, so it is not comparable for the switch rate.
    """
    for cohort in board.cohorts:
        for slot in range(cohort.first_slot, cohort.stop_slot):
            place = slot_place(board, slot)
            frame[place + SHARE] /= float(cohort.size) * rounds
            for column in range(PROBABILITY, MIXING + 1):
                frame[place + column] /= cohort.size
    agents = float(board.agents)
    frame[SOCIAL_COST] /= agents * rounds
    frame[REVENUE] /= agents * rounds
    frame[SWITCH_RATE] /= agents * comparable_rounds if comparable_rounds else np.nan
    if rounds > 1:
        frame[POTENTIAL] /= rounds
        for place in range(TOTALS, slot_place(board, 0)):
            frame[place] /= rounds
        for slot in range(len(board.slots)):
            frame[slot_place(board, slot) + COST] /= rounds
