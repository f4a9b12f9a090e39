"""One step of the law of d = Q₁ - Q₂, held as masses on points.

Each point has a child for each outcome of its step. A child's mass is shared among the eight
nearest points of a grid, with the weights of Lagrange's interpolation. Some of those are negative,
but they keep seven moments, so the mean of a smooth function such as the logit errs only as the
eighth power of the spacing. The grid follows the law, and is finer while that is narrow.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from simulator.compiled.elementary import exp, log
from simulator.compiled.jit import Floats, Structs, formula, kernel, routine
from simulator.compiled.lanes import view
from simulator.games.game_arrays import GameArrays
from simulator.games.round_costs import RoundCosts, expect_shocks, load_resources
from simulator.learning.compiled_self import agents_with
from simulator.learning.rule_sets import RuleSet, for_each_rule
from simulator.recording.step_records import ATTRACTION, MIXING, PROBABILITY, slot_place
from simulator.theory.kinetic.law import UNMARKED, Conditions, settle_costs
from simulator.theory.node_steps import expected_gains, mean_costs_seen, play_expected_loads

# `agents` is how many a kind stands for, and `scale` turns its d into log-odds, or more than them.
# `level` is its mean of (Q₁ + Q₂)/2, and `count` its number of points.
KIND = np.dtype(
    [(name, "i8") for name in ("cohort", "rule", "count")]
    + [(name, "f8") for name in ("agents", "scale", "level")]
)

_SPACING = 0.35  # in log-odds, at fineness 1
_EVEN_RANGE = 64.0  # beyond these log-odds the points thin out, since without forgetting d runs off
_NEGLIGIBLE = 1e-14
_STENCIL = 8
_LAGRANGE = tuple(1 / math.prod(i - j for j in range(_STENCIL) if j != i) for i in range(_STENCIL))
_DEVIATIONS, _RARE_COUNTS = 7.0, 8.0  # how far from its mean a binomial count is followed
_NORMAL_ATOMS = 10  # to each side, 0.6 standard deviations apart


class Grid(NamedTuple):
    """`points`, `masses` and `chances` (of each strategy) go by kind of agent and then by point."""

    kinds: Structs
    values: Floats  # [kind, the rule's value]
    points: Floats
    masses: Floats
    chances: Floats
    fineness: float
    narrow: float  # the spread of the log-odds below which a law counts as normal


class Workspace(NamedTuple):
    """Room for one kind's step. `pairs` has rows of two numbers, one for each strategy."""

    children: Floats
    weights: Floats
    fractions: Floats
    cells: Floats
    aged: Floats
    pairs: Floats


def new_workspace(grid: Grid, batch: int) -> Workspace:
    """Enough for any law that the grid can hold."""
    reach = _DEVIATIONS * 2 * _per_deviation(grid.fineness) + _RARE_COUNTS
    outcomes = min(batch + 1, int(2 * reach) + 3)
    room = grid.points.shape[1]
    children, weights = np.empty((2, room * outcomes))
    aged = np.empty_like(grid.values[0])
    return Workspace(children, weights, np.empty(outcomes), np.zeros(room), aged, np.zeros((4, 2)))


@kernel
def advance_grid(
    rules: RuleSet,
    grid: Grid,
    work: Workspace,
    game: GameArrays,
    round_costs: RoundCosts,
    conditions: Conditions,
    records: Floats,
) -> None:
    """Play the records' steps."""
    expect_shocks(game, round_costs)
    for step in range(len(records)):
        record = records[step]
        for index in range(len(grid.kinds)):
            _weigh(rules, grid.kinds[index].rule, grid, work, game, index, record)
        for cohort in game.cohorts:
            for slot in range(cohort.first_slot, cohort.stop_slot):
                place = slot_place(game, slot)  # negative masses can leave a sum just outside
                record[place + PROBABILITY] = min(max(record[place + PROBABILITY], 0), cohort.size)
                record[place + MIXING] = max(record[place + MIXING], 0)
                round_costs.slot_users[slot] = record[place + PROBABILITY]
        load_resources(game, round_costs)
        play_expected_loads(game, round_costs, record)
        settle_costs(game, round_costs, conditions, step)
        marked = UNMARKED if step else conditions.marked
        for index in range(len(grid.kinds)):
            rule = grid.kinds[index].rule
            _branch(rules, rule, grid, work, game, round_costs, conditions, index, marked)


@for_each_rule
def _weigh(
    rule: Any, grid: Grid, work: Workspace, game: GameArrays, index: int, record: Floats
) -> None:
    """Work out one kind's chances, and add it to the record's sums."""
    kind, pair = grid.kinds[index], work.pairs[0]
    cohort = game.cohorts[kind.cohort]
    is_open = game.is_open[cohort.first_slot : cohort.stop_slot]
    agent = agents_with(rule, pair, len(is_open), view(0.0, grid.values[index]))
    first = second = mixing = lead = 0.0
    for point in range(kind.count):
        pair[0], pair[1] = grid.points[index, point], 0.0
        chances, mass = grid.chances[index, point], grid.masses[index, point]
        agent.choose(is_open, chances)
        first, second = first + mass * chances[0], second + mass * chances[1]
        mixing, lead = mixing + mass * chances[0] * chances[1], lead + mass * pair[0]
    for strategy in range(len(is_open)):
        place = slot_place(game, cohort.first_slot + strategy)
        record[place + PROBABILITY] += kind.agents * (second if strategy else first)
        record[place + ATTRACTION] += kind.agents * (kind.level + (0.5 - strategy) * lead)
        record[place + MIXING] += kind.agents * mixing


@for_each_rule
def _branch(
    rule: Any,
    grid: Grid,
    work: Workspace,
    game: GameArrays,
    round_costs: RoundCosts,
    conditions: Conditions,
    index: int,
    marked: int,
) -> None:
    """Replace one kind's points by their children."""
    kind, values = grid.kinds[index], grid.values[index]
    cohort = game.cohorts[kind.cohort]
    size, own = cohort.stop_slot - cohort.first_slot, round_costs.slot_costs[cohort.first_slot :]
    pair, chosen, seen, gains = work.pairs[0], work.pairs[1], work.pairs[2], work.pairs[3]
    for value in range(len(values)):
        work.aged[value] = values[value]
    before = agents_with(rule, pair, size, view(0.0, values))
    after = agents_with(rule, pair, size, view(0.0, work.aged))
    after.age()
    count, total, level = 0, 0.0, 0.0
    for point in range(kind.count):
        lead, chances = grid.points[index, point], grid.chances[index, point]
        weights = work.weights[count:]
        outcomes = _outcomes(conditions.batch, chances, grid.fineness, work.fractions, weights)
        for outcome in range(outcomes):
            chosen[0], chosen[1] = work.fractions[outcome], 1.0 - work.fractions[outcome]
            weight = weights[outcome] * grid.masses[index, point]
            if marked != UNMARKED:
                weight *= chosen[marked]
            if abs(weight) > _NEGLIGIBLE:
                pair[0], pair[1] = kind.level + lead / 2, kind.level - lead / 2
                mean_costs_seen(game, round_costs, kind.cohort, conditions.own_weight, chosen, seen)
                expected_gains(before, game, kind.cohort, chosen, seen, own, gains)
                after.update(gains)
                work.children[count], work.weights[count] = pair[0] - pair[1], weight
                total, level = total + weight, level + weight * (pair[0] + pair[1]) / 2
                count += 1
    for value in range(len(values)):
        values[value] = work.aged[value]
    if marked != UNMARKED:
        kind.agents *= total
    if count:
        kind.level = level / total
        _gather(grid, work, index, count, total, conditions.batch)


@formula
def _outcomes(
    batch: int, chances: Floats, fineness: float, fractions: Floats, weights: Floats
) -> int:
    """The parts of the batch that an agent may spend on its first strategy, and their chances."""
    if batch == 1 or min(chances[0], chances[1]) * batch < _NEGLIGIBLE:
        fractions[0], fractions[1], weights[0], weights[1] = 1.0, 0.0, chances[0], chances[1]
        return 2
    return _binomial_outcomes(batch, chances, fineness, fractions, weights)


@formula
def _per_deviation(fineness: float) -> float:
    """The fewest counts to a standard deviation that a binomial law is sampled at."""
    return 1.5 * math.sqrt(fineness)


@routine
def _binomial_outcomes(
    batch: int, chances: Floats, fineness: float, fractions: Floats, weights: Floats
) -> int:
    """Where the counts are many, every few of them stand for the rest."""
    mean, deviation = batch * chances[0], math.sqrt(batch * chances[0] * chances[1])
    reach, stride = (
        _DEVIATIONS * deviation + _RARE_COUNTS,
        max(int(deviation / _per_deviation(fineness)), 1),
    )
    counts = range(max(math.ceil(mean - reach), 0), min(int(mean + reach), batch) + 1, stride)
    log_odds, highest, total = math.log(chances[0] / chances[1]), -math.inf, 0.0
    for outcome, count in enumerate(counts):
        fractions[outcome] = count / batch
        weights[outcome] = (count - mean) * log_odds - math.lgamma(count + 1.0)
        weights[outcome] -= math.lgamma(batch - count + 1.0)
        highest = max(highest, weights[outcome])
    for outcome in range(len(counts)):
        weights[outcome] = exp(weights[outcome] - highest)
        total += weights[outcome]
    for outcome in range(len(counts)):
        weights[outcome] /= total
    return len(counts)


@routine
def _gather(grid: Grid, work: Workspace, index: int, count: int, total: float, batch: int) -> None:
    """Make a kind's points from its children, whose weights sum to `total`."""
    kind, children, weights = grid.kinds[index], work.children, work.weights
    offset = variance = fourth = 0.0
    for child in range(count):  # measured from the first, equal children stay exact
        offset += weights[child] * (children[child] - children[0])
    mean = children[0] + offset / total
    for child in range(count):
        square = (children[child] - mean) ** 2
        variance, fourth = variance + weights[child] * square, fourth + weights[child] * square**2
    deviation = math.sqrt(max(variance / total, 0.0))
    # The fourth moment notices a few agents far from the rest.
    spread = kind.scale * max(deviation, math.sqrt(math.sqrt(abs(fourth / total) / 3)))
    if spread < 2 * grid.narrow:
        atoms = 0 if deviation == 0 else 1 if spread < grid.narrow else _NORMAL_ATOMS
        _place_normal(grid, index, mean, deviation, atoms)
    else:
        # A long batch moves an agent little, which makes the boundary between two habits sharp.
        detail = min(spread, 1.0, max(3 / math.sqrt(batch), 0.1))
        _deposit(grid, work, index, count, total, _SPACING * detail / grid.fineness)


@formula
def _place_normal(grid: Grid, index: int, mean: float, deviation: float, atoms: int) -> None:
    """A normal law, as `atoms` points to each side of its mean. One each keeps five moments."""
    grid.kinds[index].count = 2 * atoms + 1
    apart, total = math.sqrt(3.0) if atoms == 1 else 0.6, 0.0
    for point in range(2 * atoms + 1):
        score = (point - atoms) * apart
        mass = (0.25 if score else 1.0) if atoms == 1 else exp(-(score**2) / 2)
        grid.points[index, point], grid.masses[index, point] = mean + score * deviation, mass
        total += mass
    for point in range(2 * atoms + 1):
        grid.masses[index, point] /= total


@formula
def _deposit(
    grid: Grid, work: Workspace, index: int, count: int, total: float, spacing: float
) -> None:
    """Share the children among points that are evenly spaced in asinh(log-odds/_EVEN_RANGE)."""
    kind, places, cells = grid.kinds[index], work.children, work.cells
    unit, lowest, highest = _EVEN_RANGE / kind.scale, math.inf, -math.inf
    for child in range(count):
        size = abs(places[child]) * (1 / unit)
        places[child] = math.copysign(log(size + math.sqrt(1.0 + size * size)), places[child])
    for child in range(count):
        lowest, highest = min(lowest, places[child]), max(highest, places[child])
    spacing = max(spacing / _EVEN_RANGE, (highest - lowest) / (len(cells) - _STENCIL - 2))
    origin = math.floor(lowest / spacing) - (_STENCIL // 2 - 1)
    used = 0
    for child in range(count):
        place = places[child] * (1 / spacing) - origin
        first = int(place) - (_STENCIL // 2 - 1)
        if not 0 <= first <= len(cells) - _STENCIL:  # by rounding, or the rule gave no number
            first = 0
        _share(cells, first, place - first, work.weights[child] * (1 / total))
        used = max(used, first + _STENCIL)
    kind.count = 0
    for cell in range(used):
        if abs(cells[cell]) > _NEGLIGIBLE:
            growth = exp((origin + cell) * spacing)
            grid.points[index, kind.count] = unit * (growth - 1 / growth) / 2
            grid.masses[index, kind.count] = cells[cell]
            kind.count += 1
        cells[cell] = 0.0


@formula
def _share(cells: Floats, first: int, place: float, mass: float) -> None:
    """Add a mass to the cells from `first` on, as if it lay `place` cells beyond that one."""
    a, b, c, d = place, place - 1, place - 2, place - 3
    e, f, g, h = place - 4, place - 5, place - 6, place - 7
    low, high = mass * (a * b) * (c * d), mass * (e * f) * (g * h)
    ab, cd, ef, gh = high * (c * d), high * (a * b), low * (g * h), low * (e * f)
    # Each cell gets the product of the distances from all the others.
    for cell, others in enumerate((ab * b, ab * a, cd * d, cd * c, ef * f, ef * e, gh * h, gh * g)):
        cells[uint64(first + cell)] += others * _LAGRANGE[cell]
