"""The random numbers and the elementary functions."""

import mpmath
import numba
import numpy as np
import oracle
import pytest
from scipy import stats

from simulator.compiled.elementary import exp2, log
from simulator.compiled.lanes import WIDTH, rows
from simulator.learning.binomial import binomial
from simulator.learning.draws import Stream, choice_draw, philox

# From the Random123 library's kat_vectors (Salmon, Moraes, Dror and Shaw).
KNOWN_ANSWERS = [
    ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([0xFFFFFFFF] * 4, [0xFFFFFFFF] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]


@numba.njit
def compiled_philox(counter, key):
    return philox(counter[0], counter[1], counter[2], counter[3], key)


@numba.njit(error_model="numpy")
def both_ways(x, y):
    by_lane, by_float = np.empty((2, len(x))), np.empty((2, len(x)))
    for block in range(len(x) // WIDTH):
        rows(by_lane[0], 0)[block] = exp2(rows(x, 0)[block])
        rows(by_lane[1], 0)[block] = log(rows(y, 0)[block])
    for index in range(len(x)):
        by_float[0, index], by_float[1, index] = exp2(x[index]), log(y[index])
    return by_lane, by_float


@numba.njit
def binomials(trials, chance, count):
    return np.array(
        [binomial(Stream(np.uint64(5), 0), i, 0, trials, chance)[0] for i in range(count)]
    )


@pytest.mark.parametrize(("counter", "key", "answer"), KNOWN_ANSWERS)
def test_philox_known_answers(counter, key, answer):
    low, high = compiled_philox(np.array(counter, np.uint64), np.uint64(key[0] + (key[1] << 32)))
    assert [low % 2**32, low >> 32, high % 2**32, high >> 32] == answer
    assert oracle.philox(counter, key) == answer


@pytest.mark.parametrize(
    "address", [(0, 0, 0, 0), (2**64 - 1, 10**8, 2**32 - 1, 2**47 + 5), (7, 3, 13, 2**32)]
)
def test_a_choice_draw_has_the_documented_52_bits(address):
    seed, replicate, agent, round_ = address
    assert choice_draw(Stream(np.uint64(seed), replicate), agent, round_) == oracle.choice_draw(
        *address
    )


def test_exp_and_log_are_accurate_and_the_same_for_lanes_and_floats():
    rng = np.random.default_rng(0)
    x = np.concatenate(
        [[0, -1022, -np.inf], rng.uniform(-1020, 1020, 509), rng.uniform(-2, 2, 512)]
    )
    y = np.concatenate([np.exp(rng.uniform(-700, 700, 512)), 1 + rng.uniform(-1, 1, 512) ** 9])
    by_lane, by_float = both_ways(x, y)
    np.testing.assert_array_equal(by_lane, by_float)
    assert list(by_lane[0, :3]) == [1, 0, 0]
    np.testing.assert_allclose(
        by_lane[0, 3:], [float(mpmath.mpf(2) ** v) for v in x[3:]], rtol=1e-15
    )
    np.testing.assert_allclose(by_lane[1], [float(mpmath.log(v)) for v in y], rtol=1e-15)


@pytest.mark.parametrize(
    ("trials", "chance"),
    [
        (1, 0.3),
        (7, 0.5),
        (20, 0.5),
        (25, 0.6),
        (1000, 0.0101),
        (1000, 0.999),
        (10**6, 0.35),
        (10**12, 3e-12),
        (10**12, 2e-11),
        (10**12, 0.4),
    ],
)
def test_binomial_draws_follow_the_binomial_law(trials, chance):
    """False alarms: 1e-4 a case. A chance that is off by a fiftieth of a deviation is caught."""

    def p_value(law):
        edges = np.unique(law.ppf(np.linspace(0.001, 0.999, 30)))
        edges = edges[edges < trials]
        expected = np.diff([0, *law.cdf(edges), 1]) * len(draws)
        return stats.chisquare(np.bincount(np.searchsorted(edges, draws)), expected).pvalue

    draws, law = binomials(float(trials), chance, 400_000), stats.binom(trials, chance)
    assert p_value(law) > 1e-4
    assert p_value(stats.binom(trials, chance - law.std() / trials / 50)) < 1e-4
