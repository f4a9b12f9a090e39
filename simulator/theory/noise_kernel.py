"""The dynamics linearised around a fixed point or cycle, for agents with δ = 1.

With J = diag(p) - ppᵀ for each node, a deviation d in its λQ and s in the shares follow

    s = Σ weight·J·d + ξ,        d′ = η·d - λ/E·G·s,

where G is the slope of the slots' costs in the shares and ξ is the sampling noise.
"""

import math
from typing import NamedTuple

from simulator.compiled.jit import Floats, Structs, formula, kernel, routine
from simulator.games.game_arrays import GameArrays

SPENT = 1e-13  # of the response's energy


class Linearised(NamedTuple):
    """Arrays by phase of the cycle. An entry is one strategy of one node.

    `nodes` has each node's `first_entry`, `first_slot`, `size`, `weight`, `eta` and `gain` (λ/E).
    `slopes` and `bends` are the resources' first and second derivatives.
    """

    nodes: Structs
    probabilities: Floats
    slopes: Floats
    bends: Floats


class Scratch(NamedTuple):
    """`loads` is by resource, `deviations` by entry, and the rest by slot."""

    deviations: Floats
    shares: Floats
    costs: Floats
    loads: Floats
    own_loads: Floats


class NoiseMoments(NamedTuple):
    """By phase: the variance of each node's d and each resource's expected load, and the
    second-order term of the mean shares."""

    wobble: Floats
    load_variance: Floats
    curvature: Floats


@formula
def _mean_deviation(system: Linearised, phase: int, node: int, deviations: Floats) -> float:
    first, mean = system.nodes[node].first_entry, 0.0
    for entry in range(first, first + system.nodes[node].size):
        mean += system.probabilities[phase, entry] * deviations[entry]
    return mean


@routine
def _observe(system: Linearised, phase: int, work: Scratch) -> None:
    """s = Σ weight·J·d."""
    for slot in range(len(work.shares)):
        work.shares[slot] = 0.0
    for index in range(len(system.nodes)):
        node, mean = system.nodes[index], _mean_deviation(system, phase, index, work.deviations)
        for strategy in range(node.size):
            entry = node.first_entry + strategy
            response = system.probabilities[phase, entry] * (work.deviations[entry] - mean)
            work.shares[node.first_slot + strategy] += node.weight * response


@routine
def _load(game: GameArrays, shares: Floats, first: int, stop: int, loads: Floats) -> None:
    """The loads that the shares of cohorts first..stop put on the resources."""
    for resource in range(len(loads)):
        loads[resource] = 0.0
    for cohort in game.cohorts[first:stop]:
        for slot in range(cohort.first_slot, cohort.stop_slot):
            for use in range(game.slots[slot].first_use, game.slots[slot].stop_use):
                loads[game.uses[use]] += shares[slot] * cohort.size * game.weight


@routine
def _move(
    system: Linearised,
    game: GameArrays,
    phase: int,
    work: Scratch,
    load_variance: Floats,
    bend: float,
) -> None:
    """d′ from d and s. With counterfactual costs an agent does not react to its own load."""
    _load(game, work.shares, 0, len(game.cohorts), work.loads)
    for index in range(len(game.cohorts)):
        cohort = game.cohorts[index]
        _load(game, work.shares, index, index + 1, work.own_loads)
        own = 1 / cohort.size if cohort.counterfactual else 0.0
        for slot in range(cohort.first_slot, cohort.stop_slot):
            work.costs[slot] = 0.0
            for use in range(game.slots[slot].first_use, game.slots[slot].stop_use):
                resource = game.uses[use]
                load = work.loads[resource] - own * work.own_loads[resource]
                work.costs[slot] += system.slopes[phase, resource] * load
                work.costs[slot] += (
                    bend * system.bends[phase, resource] * load_variance[phase, resource]
                )
    for node in system.nodes:
        for strategy in range(node.size):
            kept = node.eta * work.deviations[node.first_entry + strategy]
            work.deviations[node.first_entry + strategy] = (
                kept - node.gain * work.costs[node.first_slot + strategy]
            )


@formula
def _add_moments(
    system: Linearised, game: GameArrays, phase: int, work: Scratch, moments: NoiseMoments
) -> None:
    _load(game, work.shares, 0, len(game.cohorts), work.loads)
    for resource in range(len(work.loads)):
        moments.load_variance[phase, resource] += work.loads[resource] ** 2
    for index in range(len(system.nodes)):
        node, mean = system.nodes[index], _mean_deviation(system, phase, index, work.deviations)
        spread = 0.0
        for entry in range(node.first_entry, node.first_entry + node.size):
            spread += system.probabilities[phase, entry] * (work.deviations[entry] - mean) ** 2
        moments.wobble[phase, index] += spread
        for strategy in range(node.size):
            entry = node.first_entry + strategy
            bend = system.probabilities[phase, entry] * (
                (work.deviations[entry] - mean) ** 2 - spread
            )
            moments.curvature[phase, node.first_slot + strategy] += node.weight * bend / 2


@kernel
def respond(
    system: Linearised, game: GameArrays, work: Scratch, response: Floats, moments: NoiseMoments
) -> int:
    """Follow each impulse in response[phase, impulse, 0] through the later steps.

    Returns the number of steps in which all died away, or 0 if one outlasts the array.
    """
    period, longest = len(response), 1
    for start in range(period):
        for impulse in response[start]:
            for entry in range(len(work.deviations)):
                work.deviations[entry] = 0.0
            energy, quiet, step = 0.0, 0, 0
            while quiet < period + 2:
                if step == len(impulse):
                    return 0
                phase, power = (start + step) % period, 0.0
                _observe(system, phase, work)
                _add_moments(system, game, phase, work, moments)
                for slot in range(len(work.shares)):
                    work.shares[slot] = impulse[step, slot] = (
                        impulse[step, slot] + work.shares[slot]
                    )
                    power += work.shares[slot] ** 2
                _move(system, game, phase, work, moments.load_variance, 0.0)
                energy += power
                quiet, step = quiet + 1 if power <= SPENT * energy else 0, step + 1
            longest = max(longest, step)
    return longest


@kernel
def shift_means(
    system: Linearised,
    game: GameArrays,
    work: Scratch,
    moments: NoiseMoments,
    steps: int,
    shift: Floats,
) -> None:
    """The steady response of the shares, by phase, to the curvature of the logit and the costs."""
    for entry in range(len(work.deviations)):
        work.deviations[entry] = 0.0
    for step in range(steps):
        phase = step % len(shift)
        _observe(system, phase, work)
        for slot in range(len(work.shares)):
            work.shares[slot] = shift[phase, slot] = (
                work.shares[slot] + moments.curvature[phase, slot]
            )
        _move(system, game, phase, work, moments.load_variance, 0.5)


@kernel
def place_impulses(system: Linearised, game: GameArrays, batch: int, response: Floats) -> None:
    """Write into response[phase, :, 0] a Cholesky factor of the sampling noise's covariance."""
    for phase in range(len(response)):
        factor, probabilities = response[phase, :, 0], system.probabilities[phase]
        for node in system.nodes:
            for row in range(node.size):
                for column in range(row, node.size):
                    first = probabilities[node.first_entry + row]
                    second = probabilities[node.first_entry + column]
                    covariance = first * ((row == column) - second)
                    factor[node.first_slot + row, node.first_slot + column] += (
                        node.weight * covariance
                    )
        for cohort in game.cohorts:
            for row in range(cohort.first_slot, cohort.stop_slot):
                pivot = factor[row, row]
                for later in range(row + 1, cohort.stop_slot if pivot > 1e-15 else 0):
                    for column in range(later, cohort.stop_slot):
                        factor[later, column] -= factor[row, later] * factor[row, column] / pivot
                for column in range(row, cohort.stop_slot):
                    scale = 1 / math.sqrt(pivot * cohort.size * batch) if pivot > 1e-15 else 0.0
                    factor[row, column] *= scale
