"""The sEWA map by plain and unrelated methods, to check the library against."""

import math

import mpmath
import numpy as np
from scipy.special import expit


def random_parameters(seed, count, a=(4, 60)):
    """(a, b, σ), with a log-uniform and σ = 0 a quarter of the time."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        sigma = 0.0 if rng.random() < 0.25 else rng.random() ** 2
        yield math.exp(rng.uniform(*np.log(a))), rng.uniform(0.02, 0.98), sigma


def exact_f(x, a, b, sigma):
    """Equation 4 as printed, at mpmath's working precision."""
    x, a, b, eta = mpmath.mpf(x), mpmath.mpf(a), mpmath.mpf(b), 1 - mpmath.mpf(sigma)
    return x**eta / (x**eta + (1 - x) ** eta * mpmath.exp(a * (x - b)))


def exact_step(u, a, b, sigma):
    return (1 - mpmath.mpf(sigma)) * u - a * (1 / (1 + mpmath.exp(-u)) - b)


def exact_fixed_point(a, b, sigma):
    """x̄ and its multiplier."""
    low, high = mpmath.mpf(-800), mpmath.mpf(800)
    for _ in range(120):
        u = (low + high) / 2
        x = 1 / (1 + mpmath.exp(-u))
        low, high = (low, u) if sigma * u + a * (x - b) > 0 else (u, high)
    return x, 1 - sigma - a * x * (1 - x)


def step(u, a, b, sigma, times=1):
    for _ in range(times):
        u = (1 - sigma) * u - a * (expit(u) - b)
    return u


def critical_log_odds(a, sigma):
    left = (1 - math.sqrt(1 - 4 * (1 - sigma) / a)) / 2
    return math.log(left / (1 - left)), math.log((1 - left) / left)


def ensemble_exponent(u, a, b, sigma, steps):
    """The mean of ln|G′| over orbits from each u, after as many steps again."""
    u, total = step(u, a, b, sigma, steps), 0.0
    for _ in range(steps):
        total += np.log(np.abs(1 - sigma - a * expit(u) * expit(-u))).mean()
        u = step(u, a, b, sigma)
    return total / steps


def kneading_entropy(a, b, sigma, terms=600):
    """-ln of the least zero of Milnor and Thurston's determinant. It reads 0 below 0.03."""
    turns = critical_log_odds(a, sigma)
    series = np.zeros((2, 3, terms))
    for row, u in enumerate(turns):
        series[row, row, 0], series[row, row + 1, 0] = -1, 1
        sign = (-2, 2)[row]
        for power in range(1, terms):
            u = step(u, a, b, sigma)
            lap = int(u > turns[0]) + int(u > turns[1])
            series[row, lap, power] = sign
            sign *= -1 if lap == 1 else 1
    rates = np.linspace(1.1, 0.03, 4000)
    values = np.polynomial.polynomial.polyval(np.exp(-rates), series.transpose(2, 0, 1))
    crossed = np.flatnonzero(values[0, 0] * values[1, 2] - values[0, 2] * values[1, 0] > 0)
    return rates[crossed[0]] if len(crossed) else 0.0


def fixed_points_of_iterate(a, b, sigma, times, samples=200_001):
    """How often Gⁿ(u) - u changes sign on a fine grid."""
    reach = np.arcsinh(a + 1)
    u = np.sinh(np.linspace(-reach, reach, samples)) + 1e-7
    return np.count_nonzero(np.diff(step(u, a, b, sigma, times) > u))
