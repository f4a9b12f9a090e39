"""The sEWA map against reference values, high-precision arithmetic and unrelated algorithms."""

import itertools
import math

import mpmath
import numpy as np
import pytest
import sewa_oracle as oracle

from simulator.errors import InputError
from simulator.theory.sewa import (
    SEWAMap,
    period_doublings,
    stability_threshold,
    to_share,
    universal_threshold,
)
from simulator.theory.sewa.step import images_and_slopes

REFERENCE = [
    (5, 0.4, 0.25, 0.4167968354476, -0.4653861670, 7.2223301896, 1, -0.7649, 0),
    (17, 0.35, 0, 0.35, -2.8675, 8.7912087912, None, 0.310, 0.434),
    (17, 0.35, 0.25, 0.3585536368452, -3.159879748, 7.5246628254, 4, -0.3292, 0),
    (17, 0.35, 0.5, 0.3661413661588, -3.4453917245, 6.3258778714, 2, -0.2058, 0),
    (40, 0.28, 0.5, 0.2911241334632, -7.7548348951, 6.7661552547, 3, -0.3355, 0.520),
    (30, 0.2, 0.25, 0.2109913352917, -4.2442197517, 9.8651001906, None, 0.312, 0.543),
    (80, 0.7, 0, 0.7, -15.8, 9.5238095238, None, 0.373, 0.691),
    (12, 0.3, 1, 0.3511614761885, -2.734165126, 4.1715740516, 2, -3.3804, 0),
    (24, 0.75, 0, 0.75, -3.5, 32 / 3, None, 0.372, 0.548),
]
EXTREME_B = (1e-12, 1e-3, 0.3, 0.5, 0.5 + 1e-9, 1 - 1e-12)
EXTREME_SIGMA = (0, 1e-12, 0.01, 0.5, 1 - 1e-12, 1)


@pytest.fixture(autouse=True)
def fifty_digits():
    with mpmath.workdps(50):
        yield


@pytest.mark.parametrize("row", REFERENCE, ids=lambda row: str(row[:3]))
def test_reference_values(row):
    sewa, (point, multiplier, threshold, period, exponent, entropy) = SEWAMap(*row[:3]), row[3:]
    assert sewa.fixed_point == pytest.approx(point, abs=1e-12)
    assert sewa.multiplier == pytest.approx(multiplier, abs=1e-9)
    assert sewa.stability_threshold == pytest.approx(threshold, abs=1e-9)
    assert sewa.entropy == pytest.approx(entropy, abs=0.001 if entropy else 0)
    (attractor,) = sewa.attractors
    assert attractor.period == period
    assert attractor.regime == {1: "fixed_point", None: "chaos"}.get(period, "cycle")
    assert attractor.lyapunov == pytest.approx(exponent, abs=1e-4 if period else 0.005)
    assert sewa.attractor_from(0.2).period == period


@pytest.mark.parametrize(
    ("parameters", "points"),
    [
        ((17, 0.35, 0.5), [0.000345582804, 0.876441883701]),
        ((12, 0.3, 1), [0.000309674359, 0.973306628867]),
        ((10, 0.5, 0), [0.144794108256, 0.855205891744]),
    ],
)
def test_reference_two_cycles(parameters, points):
    assert SEWAMap(*parameters).attractors[0].points == pytest.approx(points, abs=1e-12)


def test_reference_universal_thresholds():
    found = [universal_threshold(sigma) for sigma in (0.25, 0.5, 0.75, 1)]
    assert found == pytest.approx(
        [1934.82084522, 37.4114846059, 11.1494615893, 5.86958601943], abs=1e-8
    )


def test_the_posters_period_three_point():
    lowest = [cycle.points[0] for cycle in SEWAMap(24, 0.75, 0).periodic_orbits(3)]
    assert lowest[1] == pytest.approx(0.4215875, abs=1e-7)


def test_coexisting_attractors_are_both_found():
    assert {each.period for each in SEWAMap(31, 0.35, 0.25).attractors} == {3, 4}
    assert [each.regime for each in SEWAMap(20.9, 0.4, 0).attractors] == ["cycle", "chaos"]
    assert [each.period for each in SEWAMap(20.7, 0.4, 0).attractors] == [8, 8]


def test_a_step_is_exact_to_rounding():
    u = np.concatenate([np.linspace(-40, 40, 401), [-699, -300.3, 1e-9, 300.3, 699, 1e9]])
    tails = images_and_slopes(-np.abs(u), 1.0, 0.0, 1.0)[0]
    for point, tail in zip(u[:-1], tails, strict=False):
        assert tail == pytest.approx(float(oracle.exact_step(-abs(point), 1, 0, 1)), 1e-15, 0)
    for point, image in zip(u, images_and_slopes(u, 1e4, 0.7, 0.1)[0], strict=True):
        assert image == pytest.approx(float(oracle.exact_step(point, 1e4, 0.7, 0.1)), 1e-15, 1e-11)


@pytest.mark.parametrize("a", [1e-200, 1e-9, 0.5, 17, 1e4, 1e9])
def test_fixed_points_at_extreme_parameters(a):
    for b, sigma in itertools.product(EXTREME_B, EXTREME_SIGMA):
        point, multiplier = map(float, oracle.exact_fixed_point(a, b, sigma))
        sewa = SEWAMap(a, b, sigma)
        assert sewa.fixed_point == pytest.approx(point, rel=1e-13, abs=0)
        assert sewa.multiplier == pytest.approx(multiplier, rel=1e-13, abs=1e-15)


def test_thresholds_at_extreme_parameters():
    for b, sigma in itertools.product(EXTREME_B, EXTREME_SIGMA):
        found = mpmath.mpf(stability_threshold(b, sigma))
        assert oracle.exact_fixed_point(found * (1 - 1e-12), b, sigma)[1] > -1
        assert oracle.exact_fixed_point(found * (1 + 1e-12), b, sigma)[1] < -1


@pytest.mark.parametrize("a", [(8, 100), (100, 1e4)])
@pytest.mark.parametrize("count", [6, pytest.param(30, marks=pytest.mark.slow)])
def test_entropy_agrees_with_the_kneading_determinant(a, count):
    for parameters in oracle.random_parameters(1, count, a):
        expected = oracle.kneading_entropy(*parameters)
        assert SEWAMap(*parameters).entropy == pytest.approx(expected, abs=5e-4)


def test_entropy_is_the_golden_mean_in_a_unimodal_period_three_window():
    assert SEWAMap(25, 0.18, 0.5).attractors[0].period == 3
    assert SEWAMap(25, 0.18, 0.5).entropy == pytest.approx(math.log((1 + 5**0.5) / 2), abs=1e-9)


def test_entropy_turns_positive_where_the_cascade_ends():
    *_, before, last = period_doublings(0.2, 0.25).thresholds
    end = last + (last - before) / 3.6692
    assert SEWAMap(end - 1e-4, 0.2, 0.25).entropy == 0
    assert 0 < SEWAMap(end + 1e-4, 0.2, 0.25).entropy < 0.01


@pytest.mark.parametrize(
    "parameters", [(30, 0.2, 0.25), (1e4, 0.38197, 0), (1e4, 3e-4, 0), (1e4, 0.999, 0.001)]
)
def test_exponents_agree_with_an_ensemble_of_orbits(parameters):
    starts = np.random.default_rng(0).normal(size=200)
    (attractor,) = SEWAMap(*parameters).attractors
    expected = oracle.ensemble_exponent(starts, *parameters, steps=5000)
    assert attractor.lyapunov == pytest.approx(expected, abs=0.005)


def test_an_exponent_survives_a_slope_that_underflows():
    (cycle,) = SEWAMap(1e4, 0.3, 1).attractors
    assert cycle.log_odds == pytest.approx([-7000, 3000])
    assert cycle.lyapunov == pytest.approx(math.log(1e4) - 5000)


def test_periods_agree_with_long_plain_iteration():
    cases = [each for each in oracle.random_parameters(2, 200, (5, 1e4)) if each[2] > 0.01]
    parameters = np.array(cases).T
    late = [oracle.step(np.full(len(cases), -1.0), *parameters, 20_000)]
    for _ in range(200):
        late.append(oracle.step(late[-1], *parameters))
    for case, returned in zip(cases, np.abs(late[1:] - late[0]).T < 1e-8, strict=True):
        expected = returned.argmax() + 1 if returned.any() else None
        assert SEWAMap(*case).attractor_from(log_odds=-1).period == expected


@pytest.mark.parametrize("distance", [1e-3, 1e-5, 1e-6, 1e-8, 1e-10, 1e-13])
def test_no_period_is_guessed_beside_a_bifurcation(distance):
    for power, a in enumerate(period_doublings(0.2, 0.25, 3).thresholds):
        for side, period in [(-1, 2**power), (1, 2 ** (power + 1))]:
            found = SEWAMap(a * (1 + side * distance), 0.2, 0.25).attractor_from(0.3)
            assert found.period == period or (found.regime == "unsettled" and distance < 1e-6)


def test_what_cannot_be_settled_says_so():
    sewa = SEWAMap(8 + 1e-12, 0.5, 0)
    assert [(each.regime, each.period) for each in sewa.attractors] == [("unsettled", None)]
    assert sewa.to_dict()["observable_chaos"] is None


@pytest.mark.parametrize("a", [100, 1e4])
def test_a_cycle_is_found_though_the_approach_would_take_aeons(a):
    """At σ = 0 and b = 1/2, every far-out point returns to within rounding."""
    cycle = SEWAMap(a, 0.5, 0).attractor_from(0.01)
    assert cycle.log_odds == pytest.approx([-a / 4, a / 4], abs=1e-6)


@pytest.mark.parametrize(("parameters", "period"), [((10, 0.5, 0), 2), ((17, 0.35, 0), None)])
def test_a_start_on_the_repelling_fixed_point_gets_its_neighbours_attractor(parameters, period):
    found = SEWAMap(*parameters).attractor_from(parameters[1])
    assert found.period == period
    assert found.lyapunov < 0.4


def test_an_orbit_does_not_stick_where_the_share_rounds_to_one():
    orbit, u = SEWAMap(80, 0.7, 0).orbit(0.2, 30), mpmath.log(mpmath.mpf(0.2) / (1 - 0.2))
    assert orbit[1] == 1
    for share in orbit:
        assert share == pytest.approx(to_share(float(u)), rel=1e-6)
        u = oracle.exact_step(u, 80, 0.7, 0)


@pytest.mark.parametrize("count", [5, pytest.param(25, marks=pytest.mark.slow)])
def test_no_periodic_orbit_is_missed(count):
    for parameters in oracle.random_parameters(3, count, (8, 35)):
        counts = {n: len(SEWAMap(*parameters).periodic_orbits(n)) for n in range(1, 6)}
        for times in counts:
            points = sum(n * count for n, count in counts.items() if times % n == 0)
            assert points == oracle.fixed_points_of_iterate(*parameters, times)


@pytest.mark.parametrize("parameters", [(40, 0.28, 0.5), (1e4, 0.3, 0.1), (1e4, 0.38197, 0)])
def test_periodic_orbits_are_true_orbits(parameters):
    cycles = SEWAMap(*parameters).periodic_orbits(7)
    assert len(cycles) > 3
    for cycle in cycles:
        images = [float(oracle.exact_step(mpmath.mpf(u), *parameters)) for u in cycle.log_odds]
        assert images == pytest.approx(np.roll(cycle.log_odds, -1), abs=1e-9)
        assert cycle.stable == (abs(cycle.multiplier) < 1)


@pytest.mark.parametrize(("b", "sigma"), [(0.4, 0), (0.4, 0.25), (0.01, 0), (0.50746, 0)])
def test_the_cascade_has_feigenbaums_ratio(b, sigma):
    cascade = period_doublings(b, sigma, 10)
    assert len(cascade.thresholds) == 10
    assert cascade.feigenbaum_ratios[-1] == pytest.approx(4.6692016, abs=5e-4)
    multipliers = [
        c.multiplier for c in SEWAMap(cascade.thresholds[2], b, sigma).periodic_orbits(4)
    ]
    assert min(abs(multiplier + 1) for multiplier in multipliers) < 1e-9


@pytest.mark.parametrize(("b", "sigma", "count"), [(0.4, 0.5, 1), (0.3, 1, 1), (0.34, 0.5, 2)])
def test_the_cascade_breaks_off_in_the_predictable_band(b, sigma, count):
    assert len(period_doublings(b, sigma).thresholds) == count


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("a", [0, -1, 1e10, math.inf, math.nan, "17", None, True]),
        ("b", [0, 1, 1.2, math.nan]),
        ("sigma", [-0.1, 1.01, math.nan, [0.1]]),
    ],
)
def test_parameters_out_of_range_are_named(key, values):
    for value in values:
        with pytest.raises(InputError) as raised:
            SEWAMap(**{"a": 17, "b": 0.35, "sigma": 0.25, key: value})
        assert raised.value.key == key


@pytest.mark.parametrize(
    "call",
    [
        lambda sewa: sewa([0.5, 1.5]),
        lambda sewa: sewa.orbit(1, 10),
        lambda sewa: sewa.orbit(0.5, 2.5),
        lambda sewa: sewa.orbit(0.5, 10**12),
        lambda sewa: sewa.attractor_from(),
        lambda sewa: sewa.attractor_from(log_odds=math.inf),
        lambda sewa: sewa.periodic_orbits(17),
        lambda sewa: sewa.time_averages([]),
        lambda sewa: sewa.swinging_orbit(),
    ],
)
def test_bad_requests_are_refused(call):
    with pytest.raises(InputError):
        call(SEWAMap(17, 0.35, 0.25))
