"""Gradient projection: each class in turn moves flow from its dearest strategy to its cheapest."""

from typing import NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, Integers, Structs, formula, kernel, routine
from simulator.games.cost_functions import CostFunctions, cost_at, cost_derivative
from simulator.games.equilibrium.curves import CostCurves
from simulator.games.equilibrium.demand import Assignment

_STATE = np.dtype(
    [(name, "f8") for name in ("load", "cost", "slope", "surcharge", "trial", "sign")]
)
_WORK_A_CALL = 2_000_000
_SHIFTS_A_VISIT = 16
_SWEEPS_A_LEAP, _LEAPS = 4, 25
_ROUNDING = 1e-15


class _AssignmentArrays(NamedTuple):
    first: Integers
    first_use: Integers
    uses: Integers
    flows: Floats


def shift_flows(curves: CostCurves, assignment: Assignment, enough: float) -> None:
    """Improve the assignment in place, for a bounded number of sweeps over the classes.

    It stops early once users together pay at most `enough` above their cheapest strategies.
    """
    first_use = np.asarray(assignment.uses.indptr, np.int64)
    uses = np.asarray(assignment.uses.indices, np.int64)
    strategies = _AssignmentArrays(assignment.first, first_use, uses, assignment.flows)
    state, differing = (
        np.zeros(len(curves.surcharges), _STATE),
        np.empty(len(curves.surcharges), np.int64),
    )
    state["surcharge"] = curves.surcharges
    classes, excess = (
        np.flatnonzero(np.diff(assignment.first) > 1),
        np.zeros(len(assignment.first) - 1),
    )
    earlier = assignment.flows.copy()
    for _ in range(_LEAPS):
        loads = state["load"] = assignment.loads()
        state["cost"], state["slope"] = curves.generalised_costs(loads), curves.slopes(loads)
        for _ in range(_SWEEPS_A_LEAP):
            done = 0
            while done < len(classes):
                done += _visit(
                    curves.functions, state, strategies, differing, excess, classes[done:]
                )
            if excess.sum() <= enough:
                return
        trend, earlier = assignment.flows - earlier, assignment.flows.copy()
        assignment.flows[:] = _leap(curves, assignment, state["load"].copy(), trend)


def _leap(curves: CostCurves, assignment: Assignment, loads: Floats, trend: Floats) -> Floats:
    """Extrapolate the flows' recent trend, as far as that lowers Beckmann's objective.

    Classes that share links undo most of each other's shifts, so sweeps alone converge slowly.
    """
    flows, class_of, costs = assignment.flows, assignment.class_of, curves.generalised_costs(loads)
    paid = assignment.uses @ costs
    paid -= assignment.least(paid)[class_of]
    room = assignment.least(np.divide(flows, -trend, np.full(len(flows), np.inf), where=trend < 0))
    room[room == np.inf] = 0
    best, best_change = flows, 0.0
    for length in (1, 3, 9, 27, 81):
        step = trend * np.minimum(room, length)[class_of]
        moved = assignment.uses.T @ step
        rise = curves.generalised_costs(np.maximum(loads + moved, 0)) - costs
        change = np.sum(step * paid) + np.sum(moved * rise) / 2  # in Beckmann's objective
        if change >= best_change:
            break
        best, best_change = np.maximum(flows + step, 0), change
    # Leaps would otherwise compound the rounding in each class's total.
    return best * (np.bincount(class_of, flows) / np.bincount(class_of, best))[class_of]


@kernel
def _visit(
    functions: CostFunctions,
    state: Structs,
    strategies: _AssignmentArrays,
    differing: Integers,
    excess: Floats,
    classes: Integers,
) -> int:
    """Shift flow within each class in turn, and return how many classes were visited.

    It stops after a fixed amount of work, so that Ctrl-C never waits long.
    """
    work = 0
    for done, index in enumerate(classes):
        if work > _WORK_A_CALL:
            return done
        first, stop = strategies.first[index], strategies.first[index + 1]
        for shift in range(min(stop - first - 1, _SHIFTS_A_VISIT)):
            work += strategies.first_use[stop] - strategies.first_use[first]
            dearest, cheapest, overpaid = _extremes(state, strategies, first, stop)
            if shift == 0:
                excess[index] = overpaid
            if dearest == cheapest:
                break
            count = _difference(state, strategies, dearest, cheapest, differing)
            moved = _shift(functions, state, differing[:count], strategies.flows[dearest])
            strategies.flows[dearest] -= moved
            strategies.flows[cheapest] += moved
            if moved == 0:
                break
    return len(classes)


@formula
def _extremes(
    state: Structs, strategies: _AssignmentArrays, first: int, stop: int
) -> tuple[int, int, float]:
    """The dearest strategy in use, the cheapest of all, and what is paid above the cheapest."""
    dearest, cheapest, highest, lowest, paid, demand = first, first, -np.inf, np.inf, 0.0, 0.0
    for strategy in range(first, stop):
        cost, flow = 0.0, strategies.flows[strategy]
        for use in range(strategies.first_use[strategy], strategies.first_use[strategy + 1]):
            cost += state[strategies.uses[use]].cost
        if cost < lowest:
            cheapest, lowest = strategy, cost
        if cost > highest and flow > 0:
            dearest, highest = strategy, cost
        paid, demand = paid + flow * cost, demand + flow
    return dearest, cheapest, paid - demand * lowest


@formula
def _difference(
    state: Structs, strategies: _AssignmentArrays, source: int, target: int, differing: Integers
) -> int:
    """List the resources that only one of the two uses, signed as their loads will change."""
    first_use, count = strategies.first_use, 0
    left = strategies.uses[first_use[source] : first_use[source + 1]]
    joined = strategies.uses[first_use[target] : first_use[target + 1]]
    for index in left:
        state[index].sign -= 1
    for index in joined:
        state[index].sign += 1
    for used in (left, joined):
        for index in used:
            if state[index].sign != 0:
                differing[count] = index
                count += 1
    return count


@routine
def _shift(
    functions: CostFunctions, state: Structs, differing: Integers, available: float
) -> float:
    """Newton's step towards equal costs, or bisection where kinks and roots mislead it."""
    saving, curvature, size = 0.0, 0.0, 0.0
    for index in differing:
        saving -= state[index].sign * state[index].cost
        curvature += state[index].slope
        size += abs(state[index].cost)
    moved = min(available, saving / curvature) if 0 < curvature < np.inf else available
    if saving <= _ROUNDING * size:
        moved = 0.0
    elif _saving_after(functions, state, differing, moved) < -0.1 * saving - _ROUNDING * size:
        moved, too_far = 0.0, moved
        for _ in range(200):
            middle = (moved + too_far) / 2
            remaining = _saving_after(functions, state, differing, middle)
            moved, too_far = (middle, too_far) if remaining >= 0 else (moved, middle)
            if 0 <= remaining <= 0.1 * saving:
                break
        _saving_after(functions, state, differing, moved)
    for index in differing:
        resource = state[index]
        if moved > 0:
            resource.load = max(resource.load + resource.sign * moved, 0.0)
            resource.cost = resource.trial
            resource.slope = cost_derivative(functions, index, resource.load, 1)
        resource.sign = 0
    return moved


@routine
def _saving_after(
    functions: CostFunctions, state: Structs, differing: Integers, moved: float
) -> float:
    saving = 0.0
    for index in differing:
        resource = state[index]
        load = max(resource.load + resource.sign * moved, 0.0)
        resource.trial = cost_at(functions, index, load) + resource.surcharge
        saving -= resource.sign * resource.trial
    return saving
