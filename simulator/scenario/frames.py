"""What every engine and limit writes for a run of steps, and the compiled code that fills it in."""

from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, formula
from simulator.games.board import Board
from simulator.games.costs import cost_integral, rosenthal_sum
from simulator.games.prices import Prices

# MIXING is the mean of p(1 - p). The last two are derived from the others.
SHARE, PROBABILITY, ATTRACTION, MIXING, COST, DISCOUNTED_COST, PERTURBED_COST = range(7)
SOCIAL_COST, REVENUE, POTENTIAL, SWITCH_RATE = range(4)
LOAD, RESOURCE_COST = range(2)
# A panel has these columns, then for each strategy a payoff, an attraction and a probability.
CHOICE, PAID, EXPERIENCE, OWN_DISCOUNTED_COST, BY_STRATEGY = range(5)
PAYOFFS, ATTRACTIONS, PROBABILITIES = range(3)


class Frames(NamedTuple):
    """Arrays indexed by column, replicate and step, then by slot or resource.

    The panel's index is replicate, round, column, watched agent.
    """

    slots: Floats
    totals: Floats
    resources: Floats
    panel: Floats


def new_frames(
    board: Board, replicates: int, steps: int, panel: tuple[int, int, int] = (0, 0, 0)
) -> Frames:
    """Zeroed frames, with the panel's rounds, columns and agents as given."""
    return Frames(
        np.zeros((PERTURBED_COST + 1, replicates, steps, len(board.slots))),
        np.zeros((SWITCH_RATE + 1, replicates, steps)),
        np.zeros((RESOURCE_COST + 1, replicates, steps, len(board.costs.resources))),
        np.zeros((replicates, *panel)),
    )


@formula
def panel_column(kind: int, strategy: int) -> int:
    """Where a panel keeps a strategy's payoff, attraction or probability."""
    return BY_STRATEGY + 3 * strategy + kind


@formula
def add_round(
    frames: Frames, replicate: int, step: int, board: Board, prices: Prices, atomic: bool
) -> None:
    """Add a priced round to its step's sums. Unless `atomic`, the potential is Beckmann's."""
    for slot in range(len(board.slots)):
        frames.slots[SHARE, replicate, step, slot] += prices.slots[slot].users
        frames.slots[COST, replicate, step, slot] += prices.slots[slot].price
    social_cost = revenue = potential = 0.0
    for index in range(len(prices.resources)):
        priced, toll = prices.resources[index], board.costs.resources[index].toll
        load = priced.users * board.weight
        frames.resources[LOAD, replicate, step, index] += load
        frames.resources[RESOURCE_COST, replicate, step, index] += priced.price - toll
        social_cost += priced.users * (priced.price - toll)
        revenue += priced.users * toll
        potential += load * priced.toll_and_shock
        if atomic:
            potential += rosenthal_sum(board.costs, index, priced.users, board.weight)
        else:
            potential += cost_integral(board.costs, index, load)
    frames.totals[SOCIAL_COST, replicate, step] += social_cost
    frames.totals[REVENUE, replicate, step] += revenue
    frames.totals[POTENTIAL, replicate, step] += potential


@formula
def close_step(
    frames: Frames, replicate: int, step: int, board: Board, rounds: int, comparable_rounds: int
) -> None:
    """Turn a step's sums over rounds and agents into means.

    The run's first round has none before it, so it is not comparable for the switch rate.
    """
    for cohort in board.cohorts:
        for slot in range(cohort.first_slot, cohort.stop_slot):
            frames.slots[SHARE, replicate, step, slot] /= float(cohort.size) * rounds
            frames.slots[COST, replicate, step, slot] /= rounds
            for column in (PROBABILITY, ATTRACTION, MIXING):
                frames.slots[column, replicate, step, slot] /= cohort.size
    for index in range(frames.resources.shape[3] if rounds > 1 else 0):
        frames.resources[LOAD, replicate, step, index] /= rounds
        frames.resources[RESOURCE_COST, replicate, step, index] /= rounds
    agents = float(board.agents)
    frames.totals[SOCIAL_COST, replicate, step] /= agents * rounds
    frames.totals[REVENUE, replicate, step] /= agents * rounds
    frames.totals[POTENTIAL, replicate, step] /= rounds
    switches = frames.totals[SWITCH_RATE, replicate, step]
    rate = switches / (agents * comparable_rounds) if comparable_rounds else np.nan
    frames.totals[SWITCH_RATE, replicate, step] = rate
