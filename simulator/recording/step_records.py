"""The numbers that an engine or a limit notes of each step, and the code that fills them in.

A step's *record* is one row of numbers: the totals, then each resource's columns, then each slot's.
The *panel* has more, for each round of each agent that is followed.

Small populations are played in *bundles* of WIDTH replicates, one to a lane. A bundle's record then
holds each number for all of its replicates side by side.
"""

from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, formula
from simulator.compiled.lanes import Row, aligned_zeros
from simulator.games.cost_functions import rosenthal_sum
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import RoundCosts
from simulator.model.setup import Setup

# MIXING is the mean of p(1 - p). The last two are derived from the others.
SHARE, PROBABILITY, ATTRACTION, MIXING, COST, DISCOUNTED_COST, PERTURBED_COST, SLOT_COLUMNS = range(
    8
)
SOCIAL_COST, REVENUE, POTENTIAL, SWITCH_RATE, TOTALS = range(5)
LOAD, RESOURCE_COST, RESOURCE_COLUMNS = range(3)
# A panel has these columns, then for each strategy a payoff, an attraction and a probability, and
# then the rule's state.
CHOICE, PAID, OWN_DISCOUNTED_COST, BY_STRATEGY = range(4)
PAYOFFS, ATTRACTIONS, PROBABILITIES = range(3)


class StepRecords(NamedTuple):
    """The records of some steps of some replicates.

    `data` is [bundle, step, place in the record and lane], with `width` replicates to a bundle and
    the last one padded. `panel` is [replicate, round, column, followed agent]. The properties index
    the records by column, replicate, step, and slot or resource.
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
        part = unbundle(self.data[:, :, first * self.width : stop * self.width], self.width)
        return (
            part[: self.replicates]
            .reshape(self.replicates, part.shape[1], -1, columns)
            .transpose(3, 0, 1, 2)
        )


def new_step_records(
    game: GameArrays,
    replicates: int,
    steps: int,
    panel: tuple[int, int, int] = (0, 0, 0),
    width: int = 1,
) -> StepRecords:
    """Zeroed records, with the panel's rounds, columns and agents as given."""
    first_slot_place = TOTALS + RESOURCE_COLUMNS * len(game.cost_functions.resources)
    shape = (
        -(-replicates // width),
        steps,
        (first_slot_place + SLOT_COLUMNS * len(game.slots)) * width,
    )
    data = aligned_zeros(*shape) if width > 1 else np.zeros(shape)
    return StepRecords(data, np.zeros((replicates, *panel)), replicates, width, first_slot_place)


def bundle(values: Floats, width: int) -> Floats:
    """From [replicate, value] to [bundle, value and lane]. Padding repeats the first replicates."""
    if width == 1:
        return values
    bundles = -(-len(values) // width)
    padded = np.resize(values, (bundles, width, values.shape[1]))
    return np.ascontiguousarray(padded.swapaxes(1, 2)).reshape(bundles, -1)


def unbundle(values: Floats, width: int) -> Floats:
    """From [bundle, ..., value and lane] to [replicate, ..., value], padding included."""
    if width == 1:
        return values
    by_lane = np.moveaxis(values.reshape(*values.shape[:-1], -1, width), -1, 1)
    return by_lane.reshape(-1, *by_lane.shape[2:])


@formula
def resource_place(resource: int) -> int:
    """Where a resource's columns start in a record."""
    return TOTALS + RESOURCE_COLUMNS * resource


@formula
def slot_place(game: GameArrays, slot: int) -> int:
    """Where a slot's columns start in a record."""
    return resource_place(len(game.cost_functions.resources)) + SLOT_COLUMNS * slot


@formula
def panel_column(kind: int, strategy: int) -> int:
    """Where a panel keeps a strategy's payoff, attraction or probability."""
    return BY_STRATEGY + 3 * strategy + kind


@formula
def state_column(position: int) -> int:
    """Where a panel keeps one of the numbers of a rule's state. It counts from the end."""
    return -1 - position


def panel_columns(setup: Setup) -> int:
    """How many columns the panel of this setup has."""
    strategies = max(len(cohort.strategies) for cohort in setup.cohorts)
    return BY_STRATEGY + 3 * strategies + max(len(rule.state) for rule in setup.rules)


@formula
def measure_potential(game: GameArrays, round_costs: RoundCosts) -> None:
    """Each resource's term of Rosenthal's potential, for one round."""
    for index in range(len(game.cost_functions.resources)):
        round_costs.areas[index] = rosenthal_sum(
            game.cost_functions, index, round_costs.users[index], game.weight
        )


@formula
def add_round(record: Row, game: GameArrays, round_costs: RoundCosts) -> None:
    """Add a played round to its step's sums. A closed slot takes what its cohort paid."""
    for cohort in game.cohorts:
        paid = 0.0
        for slot in range(cohort.first_slot, cohort.stop_slot):
            paid += round_costs.slot_users[slot] * round_costs.slot_costs[slot]
        for slot in range(cohort.first_slot, cohort.stop_slot):
            record[slot_place(game, slot) + SHARE] += round_costs.slot_users[slot]
            cost = round_costs.slot_costs[slot] if game.is_open[slot] else paid / cohort.size
            record[slot_place(game, slot) + COST] += cost
    for index in range(len(game.cost_functions.resources)):
        users, toll = round_costs.users[index], game.cost_functions.resources[index].toll
        load, cost = (
            users * game.weight,
            round_costs.costs[index] + (round_costs.extras[index] - toll),
        )
        record[resource_place(index) + LOAD] += load
        record[resource_place(index) + RESOURCE_COST] += cost
        record[SOCIAL_COST] += users * cost
        record[REVENUE] += users * toll
        record[POTENTIAL] += round_costs.areas[index] + load * round_costs.extras[index]


@formula
def close_step(record: Row, game: GameArrays, rounds: int, comparable_rounds: int) -> None:
    """Turn a step's sums over rounds and agents into means.

    The run's first round has none before it, so it is not comparable for the switch rate.
    """
    for cohort in game.cohorts:
        for slot in range(cohort.first_slot, cohort.stop_slot):
            place = slot_place(game, slot)
            record[place + SHARE] /= float(cohort.size) * rounds
            for column in range(PROBABILITY, MIXING + 1):
                record[place + column] /= cohort.size
    agents = float(game.agents)
    record[SOCIAL_COST] /= agents * rounds
    record[REVENUE] /= agents * rounds
    record[SWITCH_RATE] /= agents * comparable_rounds if comparable_rounds else np.nan
    if rounds > 1:
        record[POTENTIAL] /= rounds
        for place in range(TOTALS, slot_place(game, 0)):
            record[place] /= rounds
        for slot in range(len(game.slots)):
            record[slot_place(game, slot) + COST] /= rounds
