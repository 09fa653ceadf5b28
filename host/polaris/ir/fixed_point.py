"""TFLite's fixed-point arithmetic on the host, for filling tables. Everything is int64 and broadcasts."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polaris.ir.requantization import quantize_multiplier

_WORD = np.iinfo(np.int32)


def fixed(number: float, integer_bits: int = 0) -> int:
    """`number` in units of `2**(integer_bits - 31)`."""
    return round(math.ldexp(number, 31 - integer_bits))


def doubling_high_mul(x: ArrayLike, multiplier: ArrayLike) -> NDArray[Any]:
    """As `formula.doubling_high_mul`."""
    return np.minimum((np.multiply(x, multiplier, dtype=np.int64) + (1 << 30)) >> 31, _WORD.max)


def rounding_shift(x: ArrayLike, bits: int) -> NDArray[Any]:
    """As `formula.rounding_shift`."""
    x = np.asarray(x, np.int64)
    return (x + (1 << bits - 1) - (x < 0)) >> bits if bits else x


def scale_by(x: ArrayLike, multiplier: int, exponent: int) -> NDArray[Any]:
    """As `formula.scale_by`."""
    shifted = (np.asarray(x, np.int64) << min(max(exponent, 0), 32)).astype(np.int32)
    return rounding_shift(doubling_high_mul(shifted, multiplier), max(-exponent, 0))


def scale(x: ArrayLike, ratio: float) -> NDArray[Any]:
    """As `formula.scale`."""
    return scale_by(x, *quantize_multiplier(ratio))


def exp_of_negative(x: ArrayLike, integer_bits: int) -> NDArray[Any]:
    """`exp(x)` with no integer bits, for `x <= 0` with up to five.

    `x` is a rest in [-1/4, 0) less some quarters. The rest takes a fourth-order series about -1/8, and each
    set bit of the quarters a factor.
    """
    x = np.asarray(x, np.int64)
    quarters, above = np.divmod(x, fixed(1 / 4, integer_bits))
    quarters, offset = -1 - quarters, (above << integer_bits) - fixed(1 / 8)
    square = doubling_high_mul(offset, offset)
    higher = doubling_high_mul(
        rounding_shift(doubling_high_mul(square, square), 2) + doubling_high_mul(square, offset), fixed(1 / 3)
    )
    centre = fixed(math.exp(-1 / 8))
    result = centre + doubling_high_mul(centre, offset + rounding_shift(higher + square, 1))
    for bit in range(integer_bits + 2):
        result = np.where(
            quarters >> bit & 1, doubling_high_mul(result, fixed(math.exp(-(2**bit) / 4))), result
        )
    return np.where(x == 0, _WORD.max, result)
