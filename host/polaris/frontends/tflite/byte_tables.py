"""TFLite's functions of one quantized byte, as tables. Entry `i` is for the input with the bits of `i`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris._errors import NotSupportedError
from polaris._quant import Quant, clamp_range
from polaris.frontends.tflite.c_library import Function, rounded
from polaris.ir.fixed_point import doubling_high_mul, exp_of_negative, rounding_shift, scale
from polaris.ir.requantization import quantize_multiplier

_Array = NDArray[Any]

_ONE = (1 << 31) - 1
"""The nearest that 31 fraction bits come to it."""
_ARGUMENT_BITS = 27
"""Fraction bits in the argument of int8 LOGISTIC and TANH."""


def codes(dtype: np.dtype) -> _Array:
    """The input that each entry is for."""
    return np.arange(256).astype(dtype)


def _steps(source: Quant) -> _Array:
    return codes(source.dtype).astype(np.int64) - source.zero_point


def _stored(steps: _Array, target: Quant, low: float | None = None, high: float | None = None) -> _Array:
    return (steps + target.zero_point).clip(*clamp_range(target, low, high)).astype(target.dtype)


def _scaled(steps: _Array, ratio: float) -> _Array:
    if abs(ratio) >= 1 << 30:
        raise NotSupportedError("with scales that are over 2**30 times apart")
    return scale(steps, ratio)


def requantize(source: Quant, target: Quant, low: float | None = None, high: float | None = None) -> _Array:
    return _stored(_scaled(_steps(source), source.scale / target.scale), target, low, high)


@np.errstate(all="ignore")
def sampled(function: Function, source: Quant, target: Quant) -> _Array:
    """A function of float32. It equals `LUTPopulate`."""
    steps = function(source.dequantize(codes(source.dtype))) * np.reciprocal(np.float32(target.scale))
    return _stored(rounded(np.nan_to_num(steps)), target)


def concatenation(source: Quant, target: Quant) -> _Array:
    """How a uint8 CONCATENATION rescales an input."""
    with np.errstate(all="ignore"):
        ratio = np.float32(source.scale) * np.reciprocal(np.float32(target.scale))
        steps = codes(source.dtype) * ratio - np.float32(source.zero_point) * ratio
        return _stored(rounded(np.nan_to_num(steps)), target)


def hard_swish(source: Quant, target: Quant) -> _Array:
    """In 16 bits: the input at the output's scale, times a gate that rises from 0 at -3 to 1 at 3."""
    real = np.float64 if source.dtype == np.int8 else np.float32  # As TFLite Micro, and as LiteRT.
    fine, unit = _steps(source) * 128, real(source.scale / 128)

    def halfword(new_unit: float) -> tuple[int, int]:
        with np.errstate(over="ignore"):
            multiplier, exponent = quantize_multiplier(min(float(unit / real(new_unit)), 2.0**29))
        return min(multiplier + 0x8000, _ONE) & ~0xFFFF, exponent

    def saturated(x: _Array) -> _Array:
        return x.clip(-0x8000, 0x7FFF)

    def shifted(x: _Array, bits: int) -> _Array:
        """In 16 bits, the judges' mask for a longer shift overflows, and they round everything to 1 or -1."""
        return rounding_shift(x, bits) if bits < 16 else np.where(x < 0, -1, 1)

    (to_gate, gate_shift), (to_output, output_shift) = halfword(3 / 32768), halfword(target.scale)
    if output_shift > 0:
        raise NotSupportedError("with an output scale under 1/128 of the input's")
    if gate_shift > 0:
        gate = saturated(2 * doubling_high_mul(saturated(fine << gate_shift - 1), to_gate))
    else:
        gate = shifted(doubling_high_mul(fine, to_gate), -gate_shift)
    product = (gate + 0x8000) // 2 * doubling_high_mul(fine, to_output)
    return _stored(shifted(np.sign(product) * (abs(product) // 0x8000), -output_shift), target)


def logistic(source: Quant, target: Quant) -> _Array:
    def in_fixed_point(x: _Array) -> _Array:
        above = np.minimum(2 * _two_over(exp_of_negative(-abs(x), 4)), _ONE)
        return rounding_shift(np.where(x > 0, above, np.where(x < 0, _ONE - above, 1 << 30)), 23) - 128

    return _squashed(source, target, lambda x: (1 + np.tanh(x / 2)) / 2, in_fixed_point)


def tanh(source: Quant, target: Quant) -> _Array:
    def in_fixed_point(x: _Array) -> _Array:
        # Read with one more integer bit, the same number is twice as large.
        size = np.minimum(4 * (_two_over(exp_of_negative(-abs(x), 5)) - (1 << 29)), _ONE)
        return rounding_shift(np.sign(x) * size, 24)

    return _squashed(source, target, np.tanh, in_fixed_point)


def _squashed(
    source: Quant, target: Quant, of_reals: Callable[[_Array], _Array], of_int8: Callable[[_Array], _Array]
) -> _Array:
    """uint8 goes through float32. int8 goes through fixed point, and has a fixed output type."""
    if source.dtype == np.uint8:
        return sampled(lambda x: of_reals(x.astype(np.float64)).astype(np.float32), source, target)
    steps, ratio = _steps(source), min(source.scale * 2**_ARGUMENT_BITS, _ONE)
    radius = math.floor(math.ldexp(15, _ARGUMENT_BITS - quantize_multiplier(ratio)[1]))
    inside = of_int8(scale(np.where(abs(steps) < radius, steps, 0), ratio))
    return np.where(steps <= -radius, -128, np.where(steps >= radius, 127, inside.clip(-128, 127))).astype(
        np.int8
    )


def _two_over(x: _Array) -> _Array:
    """`2 / (1 + x)` with 29 fraction bits, for `x` in [0, 1) with 31, by Newton's method."""
    half_sum = (x + _ONE + 1) // 2
    estimate = round(48 / 17 * 2**29) + doubling_high_mul(half_sum, round(-32 / 17 * 2**29))
    for _ in range(3):
        estimate = estimate + 4 * doubling_high_mul(
            estimate, (1 << 29) - doubling_high_mul(half_sum, estimate)
        )
    return estimate
