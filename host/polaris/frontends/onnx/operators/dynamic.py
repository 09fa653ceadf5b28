"""`DynamicQuantizeLinear`: bytes whose scale and zero point the device finds from the tensor's range."""

import operator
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


class Quantized(NamedTuple):
    stored: Node
    scale: Node
    zero: Node


@translates("DynamicQuantizeLinear")
def dynamic_quantize_linear(op: Call, x: Value) -> Quantized:
    return quantize_by_range(x.node)


def quantize_by_range(x: Node) -> Quantized:
    """As uint8. Like ONNX Runtime, it gives a tensor of zeros the scale 1.

    To round as a division does, without one for each element, the scale's inverse is kept as its 12 leading
    bits and the rest.
    """
    axes = range(x.ndim)
    low = ir.reduce(Combine.MINIMUM, [x], axes, np.float32, finish=lambda least: f.minimum(least, 0))
    # Positive floats are in the order of their bits, and the lanes take more integers at a time.
    bits = ir.reduce(
        Combine.MAXIMUM, [x.bitcast(np.int32)], axes, np.int32, finish=lambda most: f.maximum(most, 0)
    )
    high = bits.bitcast(np.float32)
    width = ir.elementwise(lambda low, high: f.where(high == low, 255.0, high - low), [low, high], np.float32)
    scale = division.quotient(width, ir.constant(255, np.float32))

    leading = ir.elementwise(lambda step: upper_half(functions.reciprocal(step)), [scale], np.float32)
    rest = ir.elementwise(_rest_of_inverse, [scale, leading], np.float32)

    def steps(real: Node) -> Node:
        return ir.elementwise(_nearest, [real, leading, rest], np.int16)

    zero = ir.elementwise(lambda below: -below, [steps(low)], np.uint8, saturate=True)
    return Quantized(ir.elementwise(operator.add, [steps(x), zero], np.uint8, saturate=True), scale, zero)


def _rest_of_inverse(scale: Scalar, leading: Scalar) -> Scalar:
    upper = upper_half(scale)
    return (1 - upper * leading - (scale - upper) * leading) * functions.reciprocal(scale)


def _nearest(value: Scalar, leading: Scalar, rest: Scalar) -> Scalar:
    """In its low half, the integer nearest to `value * (leading + rest)`. The largest product is exact."""
    upper = upper_half(value)
    lower = value - upper
    return f.to_bits(leading * upper + (leading * lower + (rest * upper + rest * lower)) + _ROUNDER)
