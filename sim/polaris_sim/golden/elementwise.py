"""Quantized operations on two broadcast operands."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polaris_sim.golden.fixed_point import (
    doubling_high_mul,
    quantize_multiplier,
    rounding_shift,
    scale,
    wide,
    wrap,
)
from polaris_sim.golden.quantized import Clamp, Quantized, centred, requantize, scale_of, store


def _combine(
    how: np.ufunc, a: ArrayLike, a_quant: Quantized, b: ArrayLike, b_quant: Quantized, out: Quantized
) -> NDArray:
    headroom = 15 if np.dtype(a_quant.dtype).itemsize == 2 else 20
    common = 2 * max(scale_of(a_quant), scale_of(b_quant))
    left = scale(centred(a, a_quant) << headroom, scale_of(a_quant) / common)
    right = scale(centred(b, b_quant) << headroom, scale_of(b_quant) / common)
    return scale(how(left, right), common / (2**headroom * scale_of(out)))


def add(
    a: ArrayLike, a_quant: Quantized, b: ArrayLike, b_quant: Quantized, out: Quantized, clamp: Clamp = None
) -> NDArray:
    return store(_combine(np.add, a, a_quant, b, b_quant, out), out, clamp)


def subtract(
    a: ArrayLike, a_quant: Quantized, b: ArrayLike, b_quant: Quantized, out: Quantized, clamp: Clamp = None
) -> NDArray:
    return store(_combine(np.subtract, a, a_quant, b, b_quant, out), out, clamp)


def multiply(
    a: ArrayLike, a_quant: Quantized, b: ArrayLike, b_quant: Quantized, out: Quantized, clamp: Clamp = None
) -> NDArray:
    ratio = scale_of(a_quant) * scale_of(b_quant) / scale_of(out)
    return store(scale(centred(a, a_quant) * centred(b, b_quant), ratio), out, clamp)


def minimum(
    a: ArrayLike, a_quant: Quantized, b: ArrayLike, b_quant: Quantized, out: Quantized, clamp: Clamp = None
) -> NDArray:
    return np.minimum(requantize(a, a_quant, out, clamp), requantize(b, b_quant, out, clamp))


def maximum(
    a: ArrayLike, a_quant: Quantized, b: ArrayLike, b_quant: Quantized, out: Quantized, clamp: Clamp = None
) -> NDArray:
    return np.maximum(requantize(a, a_quant, out, clamp), requantize(b, b_quant, out, clamp))


def comparison_side(
    x: ArrayLike, offset: ArrayLike, left_shift: int, multiplier: ArrayLike, shift: ArrayLike
) -> NDArray:
    """What one operand of a comparison becomes, given its `ComparisonParams`."""
    return rounding_shift(
        doubling_high_mul(wrap(wide(x) + wide(offset) << left_shift), multiplier), -wide(shift)
    )


def compare(
    how: np.ufunc,
    a: ArrayLike,
    a_quant: Quantized,
    b: ArrayLike,
    b_quant: Quantized,
    *,
    raw_scales: bool = False,
) -> NDArray:
    """`how` is such as `np.less`. With `raw_scales`, scales below 1 are not normalized, as in TFLite."""
    largest = max(scale_of(a_quant), scale_of(b_quant))
    common = 1 if raw_scales and largest < 1 else 2 * largest
    left = comparison_side(a, -wide(a_quant.zero_point), 8, *quantize_multiplier(scale_of(a_quant) / common))
    right = comparison_side(b, -wide(b_quant.zero_point), 8, *quantize_multiplier(scale_of(b_quant) / common))
    return how(left, right)
