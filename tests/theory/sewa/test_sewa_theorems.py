"""Each result of the paper, as a numerical test over random parameters."""

import math

import mpmath
import numpy as np
import pytest
import sewa_oracle as oracle

from simulator.theory.sewa import (
    SEWAMap,
    discounted_weights_orbit,
    predictable_band,
    stability_boundary,
    stability_threshold,
    universal_threshold,
)

CASES = [*oracle.random_parameters(10, 40, (0.5, 60)), (12, 0.3, 1), (3, 0.8, 1)]
FORGETFUL = [case for case in CASES if case[2] > 0.01]
SHARES = np.array([1e-6, 0.03, 0.2, 0.55, 0.9])


def test_equations_4_and_7_the_map_and_its_derivative():
    for case in CASES:
        with mpmath.workdps(60):
            values = [float(oracle.exact_f(x, *case)) for x in SHARES]
            slopes = [
                float(mpmath.diff(lambda x, p=case: oracle.exact_f(x, *p), x)) for x in SHARES
            ]
        assert SEWAMap(*case)(SHARES) == pytest.approx(values, rel=1e-12, abs=0)
        assert SEWAMap(*case).derivative(SHARES) == pytest.approx(slopes, rel=1e-10, abs=0)


def test_the_ends_repel_unless_nothing_is_remembered():
    assert SEWAMap(5, 0.4, 0.5)([0, 1]).tolist() == [0, 1]
    assert SEWAMap(5, 0.4, 0.5).derivative([0, 1]).tolist() == [math.inf, math.inf]
    assert SEWAMap(5, 0.4, 0).derivative([0, 1]) == pytest.approx(np.exp([2, 3]))
    assert SEWAMap(5, 0.4, 1)([0, 1]) == pytest.approx(1 / (1 + np.exp([-2, 3])))


def test_the_critical_points():
    for a, b, sigma in CASES:
        sewa = SEWAMap(a, b, sigma)
        assert len(sewa.critical_points) == (2 if 0 < 4 * (1 - sigma) < a else 0)
        for x in sewa.critical_points:
            assert a * x * (1 - x) == pytest.approx(1 - sigma, rel=1e-10)


def test_equation_9_the_conjugacy():
    for case in CASES:
        sewa = SEWAMap(*case)
        images = [oracle.exact_step(mpmath.log(x / (1 - x)), *case) for x in SHARES]
        expected = [float(-image / sewa.a) for image in images]
        assert sewa.conjugate(sewa.to_conjugate(SHARES)) == pytest.approx(expected, abs=1e-12)


def test_lemma_1_the_schwarzian_is_negative():
    for a, b, sigma in CASES:
        sewa, y = SEWAMap(a, b, sigma), 1.3 / a
        with mpmath.workdps(40):
            exact = mpmath.diffs(lambda y, p=(a, b, sigma): -oracle.exact_step(-p[0] * y, *p), y, 3)
            _, first, second, third = (float(each / a) for each in exact)
        assert [sewa.conjugate(y, n) for n in (1, 2, 3)] == pytest.approx([first, second, third])
        assert sewa.schwarzian(y) == pytest.approx(third / first - 1.5 * (second / first) ** 2)
        assert a <= 4 * (1 - sigma) or np.all(sewa.schwarzian(np.linspace(-3, 3, 601)) < 0)


def test_equation_5_the_fixed_point_is_a_quantal_response_and_minimises_the_potential():
    for a, b, sigma in FORGETFUL:
        sewa = SEWAMap(a, b, sigma)
        x = sewa.fixed_point
        weights = np.exp(-a / sigma * np.array([(1 - b) * x, b * (1 - x)]))
        assert weights[0] / weights.sum() == pytest.approx(x, abs=1e-11)
        assert np.all(sewa.potential([0, x - 1e-5, x + 1e-5, 1]) > sewa.potential(x))


def test_proposition_2_the_fixed_point_moves_from_a_half_to_nash():
    for _, b, sigma in FORGETFUL:
        path = np.array([SEWAMap(a, b, sigma).fixed_point for a in np.geomspace(1e-8, 1e8, 40)])
        assert path[[0, -1]] == pytest.approx([0.5, b], abs=1e-6)
        assert np.all(np.diff(path) * (b - 0.5) > 0)


def test_theorem_5_an_attracting_fixed_point_attracts_everything_up_to_one_threshold():
    for _, b, sigma in CASES:
        threshold = stability_threshold(b, sigma)
        below, above = SEWAMap(0.98 * threshold, b, sigma), SEWAMap(1.02 * threshold, b, sigma)
        for start in (1e-9, 0.4, 1 - 1e-9):
            assert below.orbit(start, 0, 20_000)[0] == pytest.approx(below.fixed_point, abs=1e-11)
            assert abs(above.orbit(start, 0, 20_000)[0] - above.fixed_point) > 1e-3
        assert np.all(np.diff([stability_threshold(b, s) for s in np.linspace(0, 1, 9)]) < 0)


def test_proposition_6_only_memory_loss_destabilises_every_game():
    for a, b, sigma in CASES:
        lower, upper = stability_boundary(a, sigma)
        assert (lower < b < upper) == (SEWAMap(a, b, sigma).multiplier < -1)
        edge = stability_boundary(stability_threshold(b, sigma), sigma)[b > 0.5]
        assert edge == pytest.approx(b, abs=1e-10)
        assert SEWAMap(1e6 * a, 1e-6 / max(a, 2), 0).multiplier > -1
    for sigma in np.random.default_rng(0).uniform(0.15, 1, 20):
        star = universal_threshold(sigma)
        assert SEWAMap(0.999 * star, 1e-14, sigma).multiplier > -1
        assert all(SEWAMap(1.001 * star, b, sigma).multiplier < -1 for b in (1e-14, *SHARES))
    assert universal_threshold(0) == math.inf


def test_lemmas_7_and_8_the_conjugate_is_nearly_two_lines():
    y = np.linspace(0.05, 3, 60)
    for a, b, sigma in CASES:
        sewa = SEWAMap(a, b, sigma)
        above = sewa.conjugate(y) - ((1 - sigma) * y - b)
        below = (1 - b - (1 - sigma) * y) - sewa.conjugate(-y)
        assert all(np.all((gap > -1e-14) & (gap < 1 / (a * y))) for gap in (above, below))
        assert SEWAMap(1e3, b, sigma).conjugate(y, 1) == pytest.approx(1 - sigma, abs=1e-15)


@pytest.mark.parametrize("count", [5, pytest.param(25, marks=pytest.mark.slow)])
def test_theorem_9_a_two_cycle_attracts_inside_the_band(count):
    rng = np.random.default_rng(1)
    for sigma in [*rng.uniform(0.05, 1, count), 1]:
        low, high = predictable_band(sigma)
        b = low + (high - low) * rng.uniform(0.05, 0.95)
        sewa = SEWAMap(1e4, b, sigma)
        (cycle,) = sewa.attractors
        assert sewa.in_predictable_band and cycle.period == 2 and sewa.entropy == 0
        limits = np.array([1 - 2 * b + sigma * b, 1 - sigma - 2 * b + sigma * b])  # equation 19
        assert -cycle.log_odds / sewa.a == pytest.approx(limits / (sigma * (2 - sigma)), abs=1e-6)
        for start in rng.random(3):
            assert sewa.attractor_from(start).log_odds == pytest.approx(cycle.log_odds)


def test_theorem_11_period_three_outside_the_band():
    rng = np.random.default_rng(2)
    for index, sigma in enumerate([0, *rng.uniform(0, 0.9, 25)]):
        b = predictable_band(sigma)[0] * rng.uniform(0.05, 0.95)
        sewa = SEWAMap(1e4, 1 - b if index % 2 else b, sigma)
        points = sewa.period_three.log_odds
        assert oracle.step(points, sewa.a, sewa.b, sigma) == pytest.approx(np.roll(points, -1))
        assert not sewa.in_predictable_band
        assert sewa.entropy >= math.log((1 + 5**0.5) / 2) - 1e-9


def test_remark_13_the_map_is_multiplicative_weights_on_perturbed_costs():
    for case in CASES:
        sewa, demand = SEWAMap(*case), 7.0
        costs = sewa.costs(np.log(SHARES / (1 - SHARES)), demand)
        lead = sewa.a / demand * (costs["perturbed_cost_1"] - costs["perturbed_cost_2"])
        assert SHARES / (SHARES + (1 - SHARES) * np.exp(lead)) == pytest.approx(sewa(SHARES))


def test_proposition_14_mean_perturbed_costs_agree():
    for case in CASES:
        sewa = SEWAMap(*case)
        for cycle in [cycle for period in (1, 2, 3, 5) for cycle in sewa.periodic_orbits(period)]:
            means = sewa.time_averages(cycle.log_odds)
            assert means.perturbed_cost_1 == pytest.approx(means.perturbed_cost_2, abs=1e-12)
        u = sewa.orbit_log_odds(0.2, 5000)
        means = sewa.time_averages(u[:-1])
        gap = means.perturbed_cost_1 - means.perturbed_cost_2
        assert gap == pytest.approx((u[0] - u[-1]) / (sewa.a * 5000), abs=1e-12)


def test_corollary_15_holds_for_limits_but_not_for_accumulation_points():
    settled, cycling = SEWAMap(5, 0.4, 0.25), SEWAMap(17, 0.35, 0.5)
    for sewa, at_rest in [(settled, True), (cycling, False)]:
        costs = sewa.costs(sewa.orbit_log_odds(0.2, 1, transient=1000))
        assert np.allclose(costs["perturbed_cost_1"], costs["perturbed_cost_2"]) == at_rest


def test_the_orderings():
    found = [SEWAMap(a, 0.28, 0.5).ordering for a in (1, 26, *range(28, 45), 100)]
    assert found == [None, None, *[28] * 17, 29]


def test_theorem_17_time_averages_swing():
    maps = [SEWAMap(*case) for case in oracle.random_parameters(4, 120, (20, 200))]
    maps = [sewa for sewa in maps if sewa.ordering]
    assert {(sewa.ordering, sewa.b > 0.5) for sewa in maps} == {
        (number, side) for number in (28, 29) for side in (True, False)
    }
    stays = np.array([4, 100, 2000, 40_000])
    for sewa in maps[:12]:
        u = sewa.swinging_orbit(stays)
        assert np.abs(oracle.step(u[:-1], sewa.a, sewa.b, sewa.sigma) - u[1:]).max() < 1e-11
        at_point, on_cycle = (
            sewa.time_averages(sewa.periodic_orbits(n)[0].log_odds).perturbed_cost_1 for n in (1, 2)
        )
        means = [sewa.time_averages(u[:end]).perturbed_cost_1 for end in stays.cumsum()[1:]]
        progress = (np.array(means) - at_point) / (on_cycle - at_point)
        assert progress == pytest.approx([1, 0, 1], abs=0.1)


def test_appendix_b_discounted_weights_follow_the_map():
    rng = np.random.default_rng(3)
    for sigma in [0, 1, *rng.random(20)]:
        alpha, beta, demand, *weights = rng.uniform(0.2, 4, 5)
        game = {"alpha": alpha, "beta": beta, "demand": demand, "epsilon": rng.uniform(0.05, 0.9)}
        shares = discounted_weights_orbit(**game, sigma=sigma, weights=weights, steps=20)
        orbit = SEWAMap.from_learning_rate(**game, sigma=sigma).orbit(weights[0] / sum(weights), 20)
        assert shares == pytest.approx(orbit, abs=1e-8)


def test_with_full_memory_regret_and_excess_social_cost_are_the_variance():
    for a, b, _ in CASES:
        sewa = SEWAMap(a, b, 0)
        means = sewa.time_averages(sewa.orbit_log_odds(0.2, 50_000, 1000), demand=3)
        excess = 3 * sewa.orbit(0.2, 50_000, 1000).var()
        assert means.share == pytest.approx(b, abs=1e-4)
        assert means.regret == pytest.approx(excess, abs=1e-4)
        assert means.social_cost - means.optimal_social_cost == pytest.approx(excess, abs=1e-6)
        assert means.equilibrium_social_cost == pytest.approx(means.optimal_social_cost)


def test_with_memory_loss_even_the_equilibrium_has_regret():
    for a, b, sigma in FORGETFUL:
        sewa = SEWAMap(a, b, sigma)
        x, means = sewa.fixed_point, sewa.time_averages(sewa.periodic_orbits(1)[0].log_odds)
        assert means.regret == pytest.approx(abs(x - b) * min(x, 1 - x))
        assert means.inefficiency == pytest.approx(1 + (x - b) ** 2 / (b * (1 - b)))
