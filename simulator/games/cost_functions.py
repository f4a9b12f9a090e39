"""Cost functions in compiled code: their values, slopes, integrals and sums over users."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from simulator.compiled.jit import Floats, Structs, formula, routine
from simulator.games.game import Resource

_RESOURCE = np.dtype(
    [(name, "i8") for name in ("first_term", "stop_term", "first_knot", "stop_knot")]
    + [(name, "f8") for name in ("toll", "shock", "shock_probability")]
)
_TERM = np.dtype([("coefficient", "f8"), ("capacity", "f8"), ("power", "f8"), ("sums", "i8")])
_KNOT = np.dtype([("load", "f8"), ("cost", "f8")])

_TABULATED = 64  # Σ k^p is looked up to here, and continued by the Euler-Maclaurin formula
_BERNOULLI_OVER_FACTORIAL = (1 / 12, -1 / 720, 1 / 30240, -1 / 1209600, 1 / 47900160)


class CostFunctions(NamedTuple):
    """Every resource's cost function, packed for kernels."""

    resources: Structs
    terms: Structs
    knots: Structs
    power_sums: Floats


def pack_cost_functions(resources: Sequence[Resource]) -> CostFunctions:
    """The arrays that the functions here read."""
    rows, terms = [], list[tuple[Any, ...]]()
    knots: list[tuple[float, float]] = []
    powers: dict[float, int] = {}
    for resource in resources:
        first_term, first_knot = len(terms), len(knots)
        for term in resource.cost.terms:
            terms.append((*term, powers.setdefault(term.power, len(powers)) * (_TABULATED + 2)))
        knots += resource.cost.knots
        extras = resource.toll, resource.shock, resource.shock_probability
        rows.append((first_term, len(terms), first_knot, len(knots), *extras))
    arrays = np.array(rows, _RESOURCE), np.array(terms, _TERM), np.array(knots, _KNOT)
    return CostFunctions(*arrays, _power_sums(tuple(powers)))


@functools.lru_cache(maxsize=64)
def _power_sums(powers: tuple[float, ...]) -> Floats:
    """For each power, Σ k^p for n = 0.._TABULATED, then the series' constant term."""
    table = []
    for power in powers:
        values = [float(k) ** power for k in range(1, _TABULATED + 1)]
        table += [math.fsum(values[:n]) for n in range(_TABULATED + 1)]
        table.append(table[-1] - values[-1] * _euler_maclaurin(float(_TABULATED), power))
    return np.array(table, np.float64)


@formula
def _euler_maclaurin(n: float, power: float) -> float:
    """(Σ k^p for k ≤ n, less a constant) / n^p."""
    series, derivative, order = n / (power + 1) + 0.5, power / n, 1
    for weight in _BERNOULLI_OVER_FACTORIAL:
        series += weight * derivative
        derivative *= (power - order) * (power - order - 1) / (n * n)
        order += 2
    return series


@formula
def _raised(base: float, power: float) -> float:
    """Whole powers are multiplied out, which is quicker and the same on every system."""
    whole = int(power)
    if whole != power or whole < 0:
        return base**power
    result = 1.0
    for _ in range(whole):
        result *= base
    return result


@formula
def _piece(costs: CostFunctions, resource: Any, load: float) -> int:
    """The knot at which the table's piece around the load starts."""
    low, high = resource.first_knot, resource.stop_knot - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if costs.knots[middle].load <= load else (low, middle)
    return low


@formula
def _piece_slope(costs: CostFunctions, knot: int) -> float:
    left, right = costs.knots[knot], costs.knots[knot + 1]
    return (right.cost - left.cost) / (right.load - left.load)


@formula
def _piece_cost(costs: CostFunctions, knot: int, load: float) -> float:
    return costs.knots[knot].cost + _piece_slope(costs, knot) * (load - costs.knots[knot].load)


@formula
def cost_at(costs: CostFunctions, index: int, load: float) -> float:
    """A resource's cost, without toll or shock."""
    resource, value = costs.resources[index], 0.0
    for position in range(resource.first_term, resource.stop_term):
        term = costs.terms[position]
        value += term.coefficient * _raised(load / term.capacity, term.power)
    if resource.stop_knot > resource.first_knot:
        value += _piece_cost(costs, _piece(costs, resource, load), load)
    return value


@routine
def cost_derivative(costs: CostFunctions, index: int, load: float, order: int) -> float:
    """The first or a higher derivative in the load; at a table's knot, the one to its right."""
    resource, value = costs.resources[index], 0.0
    for position in range(resource.first_term, resource.stop_term):
        term = costs.terms[position]
        factor = term.coefficient
        for step in range(order):
            factor *= (term.power - step) / term.capacity
        if factor != 0:
            value += factor * _raised(load / term.capacity, term.power - order)
    if order == 1 and resource.stop_knot > resource.first_knot:
        value += _piece_slope(costs, _piece(costs, resource, load))
    return value


@routine
def cost_integral(costs: CostFunctions, index: int, load: float) -> float:
    """The integral of the cost from 0 to the load: a resource's part of Beckmann's objective."""
    resource, value = costs.resources[index], 0.0
    for position in range(resource.first_term, resource.stop_term):
        term = costs.terms[position]
        height = term.coefficient * _raised(load / term.capacity, term.power)
        value += height * load / (term.power + 1)
    for knot in range(resource.first_knot, resource.stop_knot - 1):
        left, right = max(costs.knots[knot].load, 0.0), min(costs.knots[knot + 1].load, load)
        if right > left:
            value += (right - left) * _piece_cost(costs, knot, (left + right) / 2)
    return value


@formula
def rosenthal_sum(costs: CostFunctions, index: int, users: float, weight: float) -> float:
    """w·Σ c(kw) over k = 1..users, in a time that does not depend on the number of users."""
    resource, value = costs.resources[index], 0.0
    for position in range(resource.first_term, resource.stop_term):
        term = costs.terms[position]
        unit = weight / term.capacity
        series = costs.power_sums[term.sums + int(min(users, _TABULATED + 1))]
        series *= _raised(unit, term.power)
        if users > _TABULATED:
            series += _raised(users * unit, term.power) * _euler_maclaurin(users, term.power)
        value += term.coefficient * series
    counted = 0.0
    for knot in range(resource.first_knot, resource.stop_knot - 1):
        is_last = knot == resource.stop_knot - 2
        upto = users if is_last else min(users, np.floor(costs.knots[knot + 1].load / weight))
        if upto > counted:
            value += (upto - counted) * _piece_cost(costs, knot, (counted + 1 + upto) / 2 * weight)
            counted = upto
    return weight * value
