"""The requantizer's arithmetic. Every function broadcasts, and gives int64."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

INT32_MIN, INT32_MAX = -(1 << 31), (1 << 31) - 1


def wide(x: ArrayLike) -> NDArray:
    return np.asarray(x, np.int64)


def wrap(x: ArrayLike) -> NDArray:
    """`x` modulo 2^32, as a signed number."""
    x = np.asarray(x)
    return wide(x if x.dtype == np.int32 else wide(x).astype(np.int32))


def saturate(x: ArrayLike) -> NDArray:
    return np.clip(wide(x), INT32_MIN, INT32_MAX)


def round_half_away(x: ArrayLike) -> NDArray:
    """As C's `round`, in float64."""
    x = np.asarray(x, np.float64)
    return np.copysign(np.floor(np.abs(x) + 0.5), x)


def quantize_multiplier(ratio: ArrayLike) -> tuple[NDArray, NDArray]:
    """The multiplier M and exponent e with `ratio = M * 2^(e - 31)`."""
    fraction, exponent = np.frexp(np.asarray(ratio, np.float64))
    multiplier = wide(round_half_away(fraction * 2.0**31))
    carried = multiplier == 1 << 31
    multiplier, exponent = multiplier >> carried, wide(exponent) + carried
    return np.where(exponent < -31, 0, multiplier), np.where(exponent < -31, 0, exponent)


def doubling_high_mul(x: ArrayLike, multiplier: ArrayLike) -> NDArray:
    """The rounded high half of twice the product. Ties go up."""
    return np.minimum((wide(x) * wide(multiplier) + (1 << 30)) >> 31, INT32_MAX)


def rounding_shift(x: ArrayLike, bits: ArrayLike) -> NDArray:
    """A rounding right shift. Ties go away from zero."""
    x, bits = wide(x), wide(bits)
    return np.sign(x) * ((np.abs(x) + (1 << bits >> 1)) >> bits)


def scale_by(x: ArrayLike, multiplier: ArrayLike, exponent: ArrayLike) -> NDArray:
    """`x` times a ratio that is already split."""
    exponent = wide(exponent)
    shifted = wrap(wide(x) << np.maximum(exponent, 0)) if (exponent > 0).any() else wrap(x)
    return rounding_shift(doubling_high_mul(shifted, multiplier), np.maximum(-exponent, 0))


def scale(x: ArrayLike, ratio: ArrayLike) -> NDArray:
    """`x` times `ratio`, rounded twice as TFLite does."""
    return scale_by(x, *quantize_multiplier(ratio))


def scale_64_bits(x: ArrayLike, ratio: ArrayLike) -> NDArray:
    """`x` times `ratio` as TFLite does it for int64: with a 16-bit multiplier, and rounded once."""
    multiplier, exponent = quantize_multiplier(ratio)
    reduced = np.where(multiplier < 0x7FFF0000, (multiplier + 0x8000) >> 16, 0x7FFF)
    return wrap(((wide(x) * reduced >> (14 - exponent)) + 1) >> 1)
