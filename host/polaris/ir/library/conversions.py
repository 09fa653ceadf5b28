"""How the lanes convert between floats and quantized integers."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris._quant import Quant
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.operators import Convert

_WORD = np.iinfo(np.int32)
_UPPER_HALF = -1 << 12
"""Keeps 12 of a float's 24 bits, so that a product of two such halves is exact."""
_BELOW_HALF = float(np.nextafter(np.float32(0.5), np.float32(0)))


def expand(conversion: Convert, x: Node) -> Node:
    """`conversion` as an expression. A NaN gives the zero point."""
    quant = conversion.quant
    if x.dtype.kind != "f":
        return ir.elementwise(lambda q: _steps(q, quant) * quant.scale, [x], np.float32)
    if quant.dtype.itemsize == 1:
        return ir.elementwise(lambda real: _to_byte(real, conversion), [x], quant.dtype, saturate=True)
    if quant.dtype.itemsize == 2:
        return ir.elementwise(lambda real: _to_halfword(real, conversion), [x], quant.dtype, saturate=True)
    return ir.elementwise(lambda real: _to_word(real, quant), [x], quant.dtype, saturate=True)


def dequantize_channels(x: Node, quant: Quant) -> Node:
    """As `ir.dequantize`, for a type with a scale for each index of an axis."""
    scales = ir.constant(quant._scales_for(x.shape))
    return ir.elementwise(lambda q, scale: _steps(q, quant) * scale, [x, scales], np.float32)


def quantize_channels(x: Node, quant: Quant) -> Node:
    """As `ir.quantize`, for a type with a scale for each index of an axis."""
    assert quant.axis is not None
    axis = quant.axis % x.ndim
    parts = [
        ir.quantize(x[(*[slice(None)] * axis, index)], Quant(scale, quant.zero_point, quant.dtype))
        for index, scale in enumerate(quant.scale)
    ]
    return ir.stack(parts, axis)


def _steps(q: Scalar, quant: Quant) -> Scalar:
    """`float32(q - zero_point)`, even where that difference takes 33 bits."""
    zero = quant.zero_point
    centred = q - zero
    if quant.dtype.itemsize < 4 or not zero:
        return f.to_float(centred)
    # Half of it has the opposite top bit. The bit that is dropped still counts in the rounding.
    half = (f.rounding_shift(centred & -2, 1) ^ _WORD.min) | (centred & 1)
    has_wrapped = q < _WORD.min + zero if zero > 0 else q > _WORD.max + zero
    return f.where(has_wrapped, f.to_float(half) * 2, f.to_float(centred))


def _to_byte(real: Scalar, conversion: Convert) -> Scalar:
    """An estimate is rounded down, and raised by one if the value has reached the next code's threshold."""
    target = conversion.quant
    limits, zero = np.iinfo(target.dtype), target.zero_point
    scaled, scale = _normalized(real, target.scale)
    code = (
        f.to_integer(
            f.maximum(f.floor(f.minimum(scaled * (1 / scale), limits.max - zero)), limits.min - zero)
        )
        + zero
    )
    return (f.look_up(_thresholds(target, conversion.ties_to_even), code) <= real) + code


@functools.lru_cache(256)
def _thresholds(target: Quant, ties_to_even: bool) -> NDArray[np.float32]:
    """For each byte, the least float that is quantized to more. Found by bisection over all floats."""

    def as_float(rank: NDArray[Any]) -> NDArray[np.float32]:
        return np.copysign(abs(rank).astype(np.uint32).view(np.float32), rank).astype(np.float32)

    codes = np.arange(256).astype(target.dtype)
    above = np.full(256, np.float32(np.inf).view(np.uint32), np.int64)
    below = -above
    for _ in range(32):
        middle = (above + below) >> 1
        exceeds = Convert(target, ties_to_even).of_array(as_float(middle)) > codes
        above, below = np.where(exceeds, middle, above), np.where(exceeds, below, middle)
    return as_float(above)


def _to_halfword(real: Scalar, conversion: Convert) -> Scalar:
    """An estimate is rounded down, and raised by one if the float32 quotient reaches the tie above it.

    That quotient is itself rounded, so it reaches the tie from half a last bit below. The tie has 18 bits, so
    its products with 6 bits of the scale at a time are exact, and so is what they leave of the value.
    """
    real, scale = _normalized(real, conversion.quant.scale)
    size = f.minimum(abs(real), 2.0**16 * scale)
    whole = f.floor(size * (1 / scale))
    tie, excess, rest = whole + 0.5, size, scale
    while rest:
        piece = float((np.float32(rest).view(np.int32) & np.int32(-1 << 18)).view(np.float32))
        excess, rest = tie * -piece + excess, rest - piece
    steps = f.to_integer(whole)
    way = (1 - (steps & 1) * 2) if conversion.ties_to_even else -1  # An even code keeps its tie.
    steps = (excess >= (f.from_bits(f.to_bits(tie) + way) - tie) * (scale / 2)) + steps
    return f.where(real < 0, -steps, steps) + conversion.quant.zero_point


def _to_word(real: Scalar, target: Quant) -> Scalar:
    """Past 2**24 a float's last bit is worth more than 1, so the quotient is corrected by its remainder."""
    real, scale = _normalized(real, target.scale)
    real = f.clip(real, -(2.0**32) * scale, 2.0**32 * scale)
    quotient = real * (1 / scale)
    upper_scale = float((np.float32(scale).view(np.int32) & np.int32(_UPPER_HALF)).view(np.float32))
    upper = f.from_bits(f.to_bits(quotient) & _UPPER_HALF)
    lower, lower_scale = quotient - upper, scale - upper_scale
    rest = real - upper * upper_scale - upper * lower_scale - lower * upper_scale - lower * lower_scale
    quotient = rest * (1 / scale) + quotient
    steps = f.to_integer(quotient + f.where(quotient < 0, -_BELOW_HALF, _BELOW_HALF))
    zero = target.zero_point
    stored = (f.minimum(steps, _WORD.max - zero) if zero > 0 else f.maximum(steps, _WORD.min - zero)) + zero
    if zero:  # The zero point brings back steps that an int32 cannot hold.
        excess = f.to_integer(quotient + (2.0**31 if zero > 0 else -(2.0**31)))
        return stored + f.clip(excess, *sorted((0, min(-zero, _WORD.max))))
    return stored


def _normalized(real: Scalar, scale: float) -> tuple[Scalar, float]:
    """Both times a power of two, if the scale is so extreme that steps on the way would leave the range."""
    factor = 2.0**90 if scale < 2.0**-60 else 2.0**-70 if scale > 2.0**60 else None
    return (real * factor, scale * factor) if factor else (real, scale)
