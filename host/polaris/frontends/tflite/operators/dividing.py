"""Quotients, remainders and powers of two broadcast operands."""

import numpy as np

from polaris import ir
from polaris._errors import InvalidError
from polaris.frontends.tflite import gemmlowp
from polaris.frontends.tflite.call import Call, Operand
from polaris.frontends.tflite.checks import (
    INDICES,
    QUANTIZED,
    SIGNED,
    fused_bounds,
    fused_clamp,
    on,
    same_type,
)
from polaris.frontends.tflite.guards import guarded
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import division, plain, powers
from polaris.ir.requantization import quantize_multiplier

_FAR = 1 << 20
"""So many steps from zero are past the end of any quantized type."""


def _defined(op: Call, result: Node, a: Operand, b: Operand) -> Node:
    """Integers must not be divided by zero."""
    if result.dtype.kind == "f":
        return result
    if b.data is not None and not b.data.all():
        raise InvalidError("it divides by zero")
    if a.dtype != np.int64:
        return guarded(op, result, lambda b: b == 0, [b.node], "divided an integer by zero")
    problem = "divided by zero, or gave an int64 that does not fit 32 bits"
    return guarded(
        op, result, lambda a, b: (b == 0) | ((b == -1) & (a == -(1 << 31))), [a.node, b.node], problem
    )


@translates("FLOOR_DIV", "FLOOR_MOD")
def floor_division(op: Call) -> Node:
    """Of the stored values, whatever the scales."""
    a, b = op.operands(2)
    same_type([a, b, op.output], ("float32", *SIGNED, *INDICES))
    return _defined(
        op, (division.floor_divide if op.name == "FLOOR_DIV" else division.mod)(a.node, b.node), a, b
    )


@translates("DIV")
def divide(op: Call) -> Node:
    (a, b), bounds = op.operands(2), fused_bounds(op)
    same_type([a, b, op.output], ("float32", *INDICES))
    result = (division.quotient if a.dtype.kind == "f" else division.truncating_divide)(a.node, b.node)
    if bounds != (None, None):
        result = plain.apply(lambda value: value, [result], result.dtype, bounds)
    return _defined(op, result, a, b)


@translates("DIV", when=on(*QUANTIZED))
def quantized_divide(op: Call) -> Node:
    """Both sides are moved to the top of a word, and one is multiplied by the other's reciprocal.

    The judges stop at a divisor of zero. Here it gives the end of the range, or zero for 0 / 0.
    """
    (a, b), out = op.operands(2), op.output
    same_type([a, b, out], QUANTIZED)
    multiplier, exponent = quantize_multiplier(a.quant.scale / (b.quant.scale * out.quant.scale))

    def size(divisor: Scalar) -> Scalar:
        return f.maximum(abs(divisor - b.quant.zero_point), 1)

    def gain(steps: Scalar) -> Scalar:
        return f.headroom(f.maximum(steps, ~steps) * 2 + 1)

    def signed(dividend: Scalar, divisor: Scalar) -> Scalar:
        return (dividend - a.quant.zero_point) * f.where(divisor < b.quant.zero_point, -1, 1)

    def product(steps: Scalar, reciprocal: Scalar) -> Scalar:
        scaled = f.doubling_high_mul(f.doubling_high_mul(steps * gain(steps), reciprocal), multiplier)
        return scaled - (scaled < 0)  # So that ties go away from zero.

    def result(scaled: Scalar, steps: Scalar, divisor: Scalar) -> Scalar:
        # What undoes both moves, times 2**46. The headroom of a power of two is 2**31 over it.
        undo = f.headroom(gain(steps)) * f.rounding_shift(f.headroom(size(divisor) * 2), 15)
        quotient = f.doubling_high_mul(scaled, _times_power(undo, exponent - 15))
        return (
            f.where(divisor == b.quant.zero_point, f.clip(steps, -1, 1) * _FAR, quotient)
            + out.quant.zero_point
        )

    reciprocals = ir.elementwise(
        lambda x: gemmlowp.half_reciprocal(gemmlowp.normalized(size(x))), [b.node], np.int32
    )
    dividends = ir.elementwise(signed, [a.node, b.node], np.int32)
    products = ir.elementwise(product, [dividends, reciprocals], np.int32)
    return ir.elementwise(result, [products, dividends, b.node], out.dtype, clamp=fused_clamp(op))


def _times_power(power: Scalar, exponent: int) -> Scalar:
    """A power of two times `2**exponent`: at most 2**30, and 0 in place of a fraction."""
    if exponent < 0:
        return gemmlowp.floor_shift(power, min(-exponent, 31))
    return f.minimum(power, 1 << max(30 - exponent, 0)) << min(exponent, 30)


@translates("POW")
def power(op: Call) -> Node:
    a, b = op.operands(2)
    same_type([a, b, op.output], ("float32", "int32"))
    result = powers.power(a.node, b.node)
    if a.dtype.kind == "f":
        return result
    return guarded(op, result, lambda b: b < 0, [b.node], "raised an integer to a negative power")
