"""exp and log for floats and lanes alike, good to a few units in the last place.

The C library's versions take one number at a time, and their last bit differs between systems.
"""

import math

from simulator.compiled.jit import formula
from simulator.compiled.lanes import Real, fma, shift_bits, where

_LN2 = math.log(2)
_LN2_REST = 2.3190468138462996e-17  # ln 2 less its nearest double
_BIASED_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves round(x) + 1023 in the lowest bits
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(21, 0, -2))
_SMALLEST_NORMAL = 2.0**-1022


@formula
def maximum(a: Real, b: Real) -> Real:
    """The larger of two numbers."""
    return where(a > b, a, b)


@formula
def _horner(x: Real, coefficients: tuple[float, ...]) -> Real:
    value = fma(x, coefficients[0], coefficients[1])
    for index in range(2, len(coefficients)):
        value = fma(value, x, coefficients[index])
    return value


@formula
def exp(x: Real) -> Real:
    """e^x for x ≤ 709. It is exactly 1 at 0, and exactly 0 below -708."""
    rounded = fma(x, 1 / _LN2, _BIASED_ROUNDER)
    twos = rounded - _BIASED_ROUNDER
    rest = fma(twos, -_LN2_REST, fma(twos, -_LN2, x))
    return where(x < -708.0, 0.0, _horner(rest, _EXP_SERIES) * shift_bits(rounded, 52))


@formula
def log(x: Real) -> Real:
    """ln x for 1e-307 < x < 1e307."""
    exponent_bits = shift_bits(x * math.sqrt(2), -52)
    # As the low bits of a double, the exponent is a count of the smallest subnormal.
    twos = (exponent_bits + _SMALLEST_NORMAL) * 2.0**1022 * 2.0**52 - (2.0**52 + 1023)
    scale = shift_bits(exponent_bits, 52)
    ratio = (x - scale) / (x + scale)
    return fma(twos, _LN2, ratio * _horner(ratio * ratio, _ATANH_SERIES))
