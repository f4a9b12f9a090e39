"""Exact expected costs when finitely many agents mix independently.

A resource's users K follow a Poisson-binomial law. Its characteristic function is a product over
agents, so leaving one agent out is a division, and only a few dozen frequencies matter over the
window in which K falls. The work therefore grows with the number of distinct agents, not with N.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.compiled.jit import Floats, formula, kernel, routine
from simulator.compiled.lanes import WIDTH, rows, total
from simulator.games.cost_functions import cost_at, cost_derivative, rosenthal_sum
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import RoundCosts, expect_shocks, sum_slot_costs
from simulator.learning.rule_sets import RuleSet
from simulator.recording.step_records import COST, SOCIAL_COST, add_round, close_step, slot_place
from simulator.theory.node_steps import Nodes, block_rows, learn, weigh

_WINDOW_DEVIATIONS, _WINDOW_MARGIN = 9.0, 24.0  # K falls outside with a chance below 1e-17
_NEGLIGIBLE_EXPONENT = 42.0
_MOST_FREQUENCIES = 128
# For a node: its chance of using the resource, and the cost to it on and off the resource.
_CHANCE, _ON, _OFF = range(3)
# The expectations of the cost, of users times cost, and of Rosenthal's sum.
_COST, _BURDEN, _POTENTIAL = range(3)


class AdiabaticScratch(NamedTuple):
    """Scratch arrays for `advance_adiabatic`."""

    by_node: Floats
    means: Floats
    transforms: NDArray[np.complex128]


def new_workspace(nodes: Nodes, game: GameArrays) -> AdiabaticScratch:
    """Room for one step."""
    by_node, means = (
        np.zeros((3, len(nodes.agents))),
        np.zeros((len(game.cost_functions.resources), 3)),
    )
    return AdiabaticScratch(by_node, means, np.zeros((4, _MOST_FREQUENCIES), np.complex128))


@kernel
def advance_adiabatic(
    rules: RuleSet,
    nodes: Nodes,
    game: GameArrays,
    round_costs: RoundCosts,
    records: Floats,
    work: AdiabaticScratch,
) -> None:
    """Play the records' steps. The recorded potential is Ψ, the expectation of Rosenthal's."""
    expect_shocks(game, round_costs)
    for step in range(len(records)):
        weigh(rules, nodes, game, round_costs, records[step])
        for row in range(len(nodes.seen)):
            nodes.seen[row] = nodes.own[row] = 0.0
        for resource in range(len(work.means)):
            _gather_chances(nodes, game, resource, work.by_node)
            _expect(nodes.agents, game, resource, work)
            _charge(nodes, game, resource, round_costs.extras[resource], work.by_node)
            cost, burden, round_costs.areas[resource] = work.means[resource]
            round_costs.costs[resource] = cost
            # Users and cost rise together, which the product of their means leaves out.
            records[step, SOCIAL_COST] += burden - round_costs.users[resource] * cost
        sum_slot_costs(game, round_costs)
        add_round(records[step], game, round_costs)
        _note_what_was_paid(nodes, game, records[step])
        close_step(records[step], game, 1, 0)
        learn(rules, nodes, game, False)


@formula
def _note_what_was_paid(nodes: Nodes, game: GameArrays, record: Floats) -> None:
    """A closed slot takes what its cohort paid, and those on a strategy pay more than its mean."""
    for index in range(len(game.cohorts)):
        cohort, placed, paid = game.cohorts[index], nodes.cohorts[index], 0.0
        size = cohort.stop_slot - cohort.first_slot
        agents = rows(nodes.agents, placed.first_block * WIDTH)
        probabilities = block_rows(nodes.probabilities, nodes, index, 0, size)
        own = block_rows(nodes.own, nodes, index, 0, size)
        for row in range(placed.blocks * size):
            paid += agents[row // size] * probabilities[row] * own[row]
        for slot in range(cohort.first_slot, cohort.stop_slot):
            if not game.is_open[slot]:
                record[slot_place(game, slot) + COST] = total(paid) / cohort.size


@formula
def _uses(game: GameArrays, slot: int, resource: int) -> bool:
    found = False
    for use in range(game.slots[slot].first_use, game.slots[slot].stop_use):
        found |= game.uses[use] == resource
    return found


@formula
def _gather_chances(nodes: Nodes, game: GameArrays, resource: int, by_node: Floats) -> None:
    for index in range(len(game.cohorts)):
        cohort, placed = game.cohorts[index], nodes.cohorts[index]
        size, chances = cohort.stop_slot - cohort.first_slot, rows(by_node[_CHANCE], 0)
        for block in range(placed.blocks):
            chance, probabilities = 0.0, block_rows(nodes.probabilities, nodes, index, block, size)
            for strategy in range(size):
                if _uses(game, cohort.first_slot + strategy, resource):
                    chance += probabilities[strategy]
            chances[placed.first_block + block] = chance


@formula
def _charge(nodes: Nodes, game: GameArrays, resource: int, extra: float, by_node: Floats) -> None:
    for index in range(len(game.cohorts)):
        cohort, placed = game.cohorts[index], nodes.cohorts[index]
        size = cohort.stop_slot - cohort.first_slot
        for strategy in range(size):
            for block in range(
                placed.blocks if _uses(game, cohort.first_slot + strategy, resource) else 0
            ):
                lane = (placed.first_block + block) * WIDTH
                on, off = rows(by_node[_ON], lane)[0], rows(by_node[_OFF], lane)[0]
                chance = 1.0 if cohort.counterfactual else rows(by_node[_CHANCE], lane)[0]
                block_rows(nodes.own, nodes, index, block, size)[strategy] += on + extra
                seen = chance * on + (1.0 - chance) * off + extra
                block_rows(nodes.seen, nodes, index, block, size)[strategy] += seen


@routine
def _expect(agents: Floats, game: GameArrays, resource: int, work: AdiabaticScratch) -> None:
    costs, weight, chances = game.cost_functions, game.weight, work.by_node[_CHANCE]
    mean = variance = reach = 0.0
    for node in range(len(agents)):
        chances[node] = min(chances[node], 1.0)
        mean += agents[node] * chances[node]
        variance += agents[node] * chances[node] * (1 - chances[node])
        reach += agents[node] if chances[node] > 0 else 0.0
    stated = costs.resources[resource]
    affine = stated.stop_knot == stated.first_knot
    for term in costs.terms[stated.first_term : stated.stop_term]:
        affine &= term.power == 0 or term.power == 1
    if not affine:
        _expect_by_transform(agents, game, resource, work, mean, variance, reach)
        return
    base, slope = cost_at(costs, resource, 0.0), weight * cost_derivative(costs, resource, 0.0, 1)
    for node in range(len(agents)):
        work.by_node[_OFF, node] = base + slope * (mean - chances[node])
        work.by_node[_ON, node] = base + slope * (mean - chances[node] + 1)
    square, means = mean * mean + variance, work.means[resource]
    means[_COST], means[_BURDEN] = base + slope * mean, base * mean + slope * square
    means[_POTENTIAL] = weight * (base * mean + slope * (square + mean) / 2)


@formula
def _expect_by_transform(
    agents: Floats,
    game: GameArrays,
    resource: int,
    work: AdiabaticScratch,
    mean: float,
    variance: float,
    reach: float,
) -> None:
    costs, weight, chances = game.cost_functions, game.weight, work.by_node[_CHANCE]
    half = _WINDOW_DEVIATIONS * math.sqrt(variance) + _WINDOW_MARGIN
    low, high = max(np.floor(mean - half), 0.0), min(np.ceil(mean + half), reach)
    # Where the cost is smooth, a few points for each standard deviation give the sum exactly.
    stride = max(np.floor(math.sqrt(variance) / 4), 1.0) if low > 0 else 1.0
    for knot in costs.knots[
        costs.resources[resource].first_knot : costs.resources[resource].stop_knot
    ]:
        stride = 1.0 if low < knot.load / weight < high + 1 else stride
    points = int(np.ceil((high - low) / stride)) + 1 | 1  # odd, so that no factor below is zero
    angle, frequencies = 2 * math.pi / (points * stride), 0
    law = work.transforms[0]
    turns = work.transforms[1]
    on = work.transforms[2]
    off = work.transforms[3]
    for k in range(points // 2 + 1):
        sine, versine = math.sin(k * angle), 2 * math.sin(k * angle / 2) ** 2
        if (variance - 0.25) * versine > _NEGLIGIBLE_EXPONENT:
            break
        size, phase = 0.0, -k * angle * low
        for node in range(len(agents)):
            if agents[node]:
                chance = chances[node]
                size += agents[node] / 2 * math.log1p(-2 * chance * (1 - chance) * versine)
                phase += agents[node] * math.atan2(chance * sine, 1 - chance * versine)
        law[k] = cmath.rect((2 if k else 1) * math.exp(size) / points, phase)
        turns[k], on[k], off[k], frequencies = complex(-versine, sine), 0, 0, k + 1
    means = work.means[resource]
    means[_COST] = means[_BURDEN] = means[_POTENTIAL] = 0.0
    for point in range(points):
        users, turn = min(low + point * stride, reach), cmath.rect(1.0, -point * stride * angle)
        cost = cost_at(costs, resource, users * weight)
        entry_cost = cost_at(costs, resource, min(users + 1, game.agents) * weight)
        wave, probability = 1.0 + 0.0j, 0.0
        for k in range(frequencies):
            probability += (law[k] * wave).real
            on[k] += entry_cost * law[k] * wave
            off[k] += cost * law[k] * wave
            wave *= turn
        means[_COST] += probability * cost
        means[_BURDEN] += probability * users * cost
        means[_POTENTIAL] += probability * rosenthal_sum(costs, resource, users, weight)
    for node in range(len(agents)):
        cost_on = cost_off = 0.0
        for k in range(frequencies if agents[node] else 0):
            factor = 1 + chances[node] * turns[k]
            without_node = factor.conjugate() * (1 / (factor.real**2 + factor.imag**2))
            cost_on += (on[k] * without_node).real
            cost_off += (off[k] * without_node).real
        work.by_node[_ON, node], work.by_node[_OFF, node] = cost_on, cost_off
