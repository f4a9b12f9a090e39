"""Equilibria and stability of listed games, against closed forms, SciPy and the map itself."""

import math

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.special import log_softmax, softmax

from simulator.errors import InputError
from simulator.games.equilibrium import (
    DemandClass,
    critical_intensity,
    logit_equilibrium,
    price_of_anarchy,
    system_optimum,
    wardrop_equilibrium,
)
from simulator.games.game import Cost, Resource
from simulator.theory.sewa.equilibrium import fixed_point, stability_threshold

polynomial = Cost.polynomial


def named(costs):
    return [c if isinstance(c, Resource) else Resource(f"r{i}", c) for i, c in enumerate(costs)]


def parallel(*costs, demand=1.0):
    return named(costs), [DemandClass(demand, [(index,) for index in range(len(costs))])]


def two_routes(b, demand=1.0):
    return parallel(polynomial(0, 1 - b), polynomial(0, b), demand=demand)


def random_game(seed, tables=False):
    """Three overlapping classes on six resources."""
    random, knots = np.random.default_rng(seed), np.arange(7.0)

    def cost():
        if tables:
            heights = np.cumsum([1, *np.sort(random.choice([0, 0.3, 1, 4], 6))])
            return Cost(knots=tuple(zip(knots, heights, strict=True)))
        return Cost.bpr(*random.uniform(0.5, 2, 3), random.choice([0, 0.3, 1, 1.5, 4]))

    def strategies():
        return [tuple(sorted(random.choice(6, 2, replace=False))) for _ in range(4)]

    classes = [DemandClass(random.uniform(0.5, 2), strategies()) for _ in range(3)]
    return named([cost() for _ in range(6)]), classes


def strategy_costs(resources, classes, shares):
    loads = np.zeros(len(resources))
    for each, split in zip(classes, shares, strict=True):
        for strategy, share in zip(each.strategies, split, strict=True):
            loads[list(strategy)] += each.demand * share
    costs = np.array([r.cost.highest(load) for r, load in zip(resources, loads, strict=True)])
    return np.array([[costs[list(s)].sum() for s in each.strategies] for each in classes])


@pytest.mark.parametrize("power", [1, 2, 4, 16])
def test_pigou(power):
    game = parallel(polynomial(1), polynomial(*[0] * power, 1))
    selfish, best = wardrop_equilibrium(*game), system_optimum(*game)
    anarchy = 1 / (1 - power * (power + 1) ** (-(power + 1) / power))
    assert price_of_anarchy(selfish, best) == pytest.approx(anarchy)
    assert best.marginal_tolls == pytest.approx([0, power / (power + 1)])
    assert not selfish.caveats + best.flows.caveats


def test_tolls_shocks_and_closures():
    game = parallel(
        Resource("tolled", polynomial(0, 1), toll=2),
        Resource("shut", polynomial(0), closed=True),
        Resource("risky", polynomial(0, 1), shock=20, shock_probability=0.2),
        demand=10,
    )
    found = wardrop_equilibrium(*game)
    assert found.shares[0] == pytest.approx([0.6, 0, 0.4])
    assert (found.total_cost, found.revenue, found.beckmann) == pytest.approx((68, 12, 54))
    assert system_optimum(*game).flows.loads == pytest.approx([6, 0, 4])
    assert logit_equilibrium(*game, 0).shares[0] == pytest.approx([0.5, 0, 0.5])


def test_market_entry_has_no_cost_at_equilibrium():
    game = parallel(polynomial(0), polynomial(-7.3, 1), demand=20)
    found = wardrop_equilibrium(*game)
    assert found.loads == pytest.approx([12.7, 7.3])
    assert price_of_anarchy(found, system_optimum(*game)) is None


def test_many_parallel_routes():
    slopes = np.linspace(1, 50, 300)
    found = wardrop_equilibrium(*parallel(*(polynomial(1, slope) for slope in slopes)))
    assert found.loads == pytest.approx(1 / slopes / np.sum(1 / slopes))


@pytest.mark.parametrize("tables", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_random_games_meet_their_definitions(seed, tables):
    game = random_game(seed, tables)
    shares = np.array(wardrop_equilibrium(*game).shares)
    costs = strategy_costs(*game, shares)
    assert np.sum(shares * costs, axis=1) == pytest.approx(costs.min(axis=1), rel=1e-10)
    precision = np.array([0.3, 20, 1000])
    shares = np.array(logit_equilibrium(*game, precision).shares)
    replies = softmax(-precision[:, None] * strategy_costs(*game, shares), axis=1)
    assert shares == pytest.approx(replies, abs=1e-8)
    assert logit_equilibrium(*game, np.inf).relative_gap < 1e-8


def test_an_optimum_on_a_knot():
    game = parallel(Cost(knots=((0, 1), (4, 1), (10, 13))), polynomial(3), demand=10)
    best = system_optimum(*game)
    assert best.flows.loads == pytest.approx([4, 6], abs=1e-9)
    assert best.marginal_tolls == pytest.approx([2, 0])


@pytest.mark.parametrize("seed", range(6))
def test_optima_of_tables_match_a_linear_programme(seed):
    resources, classes = random_game(seed, tables=True)
    grid = np.linspace(0, 6, 601)
    chords = [
        np.diff(grid * np.interp(grid, *np.transpose(r.cost.knots))) / 0.01 for r in resources
    ]
    uses = [[i in s for each in classes for s in each.strategies] for i in range(6)]
    equalities = np.block(
        [
            [np.array(uses), -np.kron(np.eye(6), np.ones(600))],
            [np.kron(np.eye(3), np.ones(4)), np.zeros((3, 3600))],
        ]
    )
    above = linprog(
        np.r_[np.zeros(12), *chords],
        A_eq=equalities,
        b_eq=[0] * 6 + [each.demand for each in classes],
        bounds=[(0, None)] * 12 + [(0, 0.01)] * 3600,
    ).fun
    best = system_optimum(resources, classes).flows
    assert above - 6 * 4 * 0.005**2 <= best.total_cost <= above + 1e-8
    assert not best.caveats


def test_falling_and_non_convex_costs_are_flagged():
    falling = parallel(polynomial(2, -1), polynomial(1.5))
    assert "'r0' falls" in wardrop_equilibrium(*falling).caveats[0]
    assert "'r0' falls" in logit_equilibrium(*falling, 2).caveats[0]
    with pytest.raises(InputError, match="'r0' falls"):
        critical_intensity(*falling, 0.5)
    assert not wardrop_equilibrium(*parallel(polynomial(0, 3, -1), polynomial(1))).caveats
    capped = parallel(Cost(knots=((0, 0), (0.5, 1), (1, 1))), polynomial(0.9))
    assert not wardrop_equilibrium(*capped).caveats
    assert "not convex" in system_optimum(*capped).flows.caveats[0]


def test_impossible_games_are_refused():
    shut = Resource("shut", polynomial(1), closed=True)
    with pytest.raises(InputError, match="the group a has no open strategy"):
        wardrop_equilibrium([shut], [DemandClass(1, [(0,)], "the group a")])
    with pytest.raises(InputError, match="does not span"):
        wardrop_equilibrium(*parallel(Cost(knots=((0, 0), (1, 1))), demand=2))
    with pytest.raises(InputError, match="precision"):
        logit_equilibrium(*two_routes(0.3), math.nan)


@pytest.mark.parametrize("precision", [1e-6, 1, 68, 1e4, 1e9])
def test_logit_is_the_two_route_fixed_point(precision):
    share = logit_equilibrium(*two_routes(0.35), precision).shares[0][0]
    assert share == pytest.approx(fixed_point(precision / 2, 0.35, 0.5)[0], abs=1e-12)


def test_infinite_precision_has_the_greatest_entropy():
    resources = named(polynomial(0, slope) for slope in (1, 3, 2, 3))
    classes = [DemandClass(1, [(0, 2), (0, 3), (1, 2), (1, 3)])]
    independent = np.outer([0.75, 0.25], [0.6, 0.4]).ravel()
    assert logit_equilibrium(resources, classes, np.inf).shares[0] == pytest.approx(independent)


@pytest.mark.parametrize("sigma", [0, 1e-4, 0.25, 1])
@pytest.mark.parametrize("b", [0.02, 0.35, 0.5, 0.8])
def test_two_routes_lose_stability_at_a0(b, sigma):
    found = critical_intensity(*two_routes(b, demand=50), 1 - sigma)
    assert 50 * found == pytest.approx(stability_threshold(b, sigma), rel=1e-7)


@pytest.mark.parametrize("eta", [[0.9, 0.5, 0.0], [1.0, 1.0, 1.0], [1.0, 0.8, 0.8]])
@pytest.mark.parametrize("seed", [1, 2])
def test_the_map_settles_below_the_threshold_and_not_above(seed, eta):
    game, eta, multiplier = random_game(seed), np.array(eta), np.array([1, 0.5, 2])

    def last_move(intensity):
        rates = intensity * multiplier
        start = logit_equilibrium(*game, rates / np.maximum(1 - eta, 1e-8)).shares
        logs = np.log(np.maximum(start, 1e-300)) + 1e-5 * np.random.default_rng(0).random((3, 4))
        moves = []
        for _ in range(200):
            shares = softmax(logs, axis=1)
            logs = eta[:, None] * logs - rates[:, None] * strategy_costs(*game, shares)
            logs = log_softmax(logs, axis=1)
            moves.append(np.abs(np.exp(logs) - shares).max())
        return moves[-1] / moves[1]

    threshold = critical_intensity(*game, eta, multiplier)
    assert last_move(0.98 * threshold) < 0.1 and last_move(1.02 * threshold) > 10


@pytest.mark.parametrize("eta", [0.5, 1])
def test_learning_that_is_always_stable(eta):
    assert critical_intensity(*parallel(polynomial(1), polynomial(2)), eta) == math.inf
    assert critical_intensity(*parallel(polynomial(9), polynomial(0, 1)), eta) == math.inf
    assert critical_intensity(*parallel(polynomial(0, 1)), eta) == math.inf
    assert critical_intensity(*parallel(polynomial(1), polynomial(0, 1)), 1) == math.inf
