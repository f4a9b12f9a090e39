"""exp and log for floats and lanes alike, good to a few units in the last place.

The C library's versions take one number at a time, and their last bit differs between systems.
"""

import math

from simulator.compiled.jit import formula
from simulator.compiled.lanes import Real, fma, shift_bits, where

LOG2_E = 1 / math.log(2)
_BIASED_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves round(x) + 1023 in the lowest bits
# Chebyshev's degree-9 fit to (2^x - 1)/x on [-1/2, 1/2], by odd and even powers, highest first.
_ODD = (
    7.070977866508138e-09,
    1.3215451633221434e-06,
    0.00015403530424776529,
    0.009618129107618665,
    0.24022650695910075,
)
_EVEN = (
    1.0205905413765595e-07,
    1.5252672924850737e-05,
    0.0013333558200794592,
    0.05550410866465167,
    0.6931471805599462,
)
_ATANH_SERIES = tuple(2 / power for power in range(21, 0, -2))
_SMALLEST_NORMAL = 2.0**-1022


@formula
def maximum(a: Real, b: Real) -> Real:
    """The larger of two numbers."""
    return where(a > b, a, b)


@formula
def minimum(a: Real, b: Real) -> Real:
    """The smaller of two numbers."""
    return where(a < b, a, b)


@formula
def _horner(x: Real, coefficients: tuple[float, ...]) -> Real:
    value = fma(x, coefficients[0], coefficients[1])
    for index in range(2, len(coefficients)):
        value = fma(value, x, coefficients[index])
    return value


@formula
def exp2(x: Real) -> Real:
    """2^x for x < 1023. It is exactly 1 at 0, and exactly 0 below -1021."""
    rounded = x + _BIASED_ROUNDER
    rest = x - (rounded - _BIASED_ROUNDER)
    square = rest * rest
    series = fma(_horner(square, _ODD), rest, _horner(square, _EVEN))
    scale = shift_bits(rounded, 52)
    return where(x < -1021.0, 0.0, fma(series, rest, 1.0) * scale)


@formula
def exp(x: Real) -> Real:
    """e^x for x < 709, to within the effect of rounding x once more."""
    return exp2(x * LOG2_E)


@formula
def log(x: Real) -> Real:
    """ln x for 1e-307 < x < 1e307."""
    exponent_bits = shift_bits(x * math.sqrt(2), -52)
    # As the low bits of a double, the exponent is a count of the smallest subnormal.
    twos = (exponent_bits + _SMALLEST_NORMAL) * 2.0**1022 * 2.0**52 - (2.0**52 + 1023)
    scale = shift_bits(exponent_bits, 52)
    ratio = (x - scale) / (x + scale)
    return fma(twos, math.log(2), ratio * _horner(ratio * ratio, _ATANH_SERIES))
