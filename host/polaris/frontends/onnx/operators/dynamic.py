"""`DynamicQuantizeLinear`: bytes whose scale and zero point the device finds from the tensor's range."""

from typing import NamedTuple

import numpy as np

from polaris import ir
from polaris.frontends.onnx.call import Call
from polaris.frontends.onnx.registry import translates
from polaris.frontends.onnx.values import Value
from polaris.ir import Combine, Node
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.formula import Scalar
from polaris.ir.expression.functions import upper_half
from polaris.ir.library import division

_ROUNDER = 1.5 * 2**23
"""Adding this to a small float leaves the nearest integer, with ties to even, in the low bits of the sum."""
_ROUNDER_BITS = int(np.float32(_ROUNDER).view(np.int32))


class Quantized(NamedTuple):
    stored: Node
    scale: Node
    zero: Node


@translates("DynamicQuantizeLinear")
def dynamic_quantize_linear(op: Call, x: Value) -> Quantized:
    return quantize_by_range(x.node)


def quantize_by_range(x: Node) -> Quantized:
    """As uint8. Like ONNX Runtime, it gives a tensor of zeros the scale 1.

    To round as a division does, without one for each element, the scale's inverse is split into 12 leading
    bits and the rest. The zero point rides in the spare bits of the first, since a formula has three inputs.
    """
    axes = range(x.ndim)
    low = ir.reduce(Combine.MINIMUM, [x], axes, np.float32, finish=lambda least: f.minimum(least, 0))
    high = ir.reduce(Combine.MAXIMUM, [x], axes, np.float32, finish=lambda most: f.maximum(most, 0))
    width = ir.elementwise(lambda low, high: f.where(high == low, 255.0, high - low), [low, high], np.float32)
    scale = division.quotient(width, ir.constant(255, np.float32))

    leading = ir.elementwise(lambda step: upper_half(functions.reciprocal(step)), [scale], np.float32)
    rest = ir.elementwise(_rest_of_inverse, [scale, leading], np.float32)
    zero = ir.elementwise(lambda *terms: -_nearest(*terms), [low, leading, rest], np.uint8, saturate=True)
    packed = ir.elementwise(
        lambda leading, zero: f.from_bits(f.to_bits(leading) | zero), [leading, zero], "f4"
    )

    def code(value: Scalar, packed: Scalar, rest: Scalar) -> Scalar:
        return _nearest(value, upper_half(packed), rest) + (f.to_bits(packed) & 0xFF)

    return Quantized(ir.elementwise(code, [x, packed, rest], np.uint8, saturate=True), scale, zero)


def _rest_of_inverse(scale: Scalar, leading: Scalar) -> Scalar:
    upper = upper_half(scale)
    return (1 - upper * leading - (scale - upper) * leading) * functions.reciprocal(scale)


def _nearest(value: Scalar, leading: Scalar, rest: Scalar) -> Scalar:
    """The integer nearest to `value * (leading + rest)`. The largest of its three products is exact."""
    upper = upper_half(value)
    quotient = upper * leading + ((value - upper) * leading + value * rest)
    return f.to_bits(quotient + _ROUNDER) - _ROUNDER_BITS
