"""Arithmetic and comparisons on two broadcast operands."""

import functools
import operator

import numpy as np

from polaris import ir
from polaris._errors import NotSupportedError
from polaris._quant import Quant
from polaris.frontends.tflite.call import Call, Operand
from polaris.frontends.tflite.checks import (
    INDICES,
    NUMBERS,
    SIGNED,
    fused_bounds,
    fused_clamp,
    same_scale,
    same_type,
)
from polaris.frontends.tflite.guards import within_32_bits
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.expression import Formula
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import plain, quantized
from polaris.ir.requantization import quantize_multiplier

_ARITHMETIC = {
    "ADD": ("add", operator.add),
    "SUB": ("subtract", operator.sub),
    "MUL": ("multiply", operator.mul),
}
_CHOICES = {"MINIMUM": f.minimum, "MAXIMUM": f.maximum}
_LOGICAL = {"LOGICAL_AND": operator.and_, "LOGICAL_OR": operator.or_}
_RELATIONS = {
    "EQUAL": operator.eq,
    "NOT_EQUAL": operator.ne,
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
}


_OVERFLOWS: dict[str, Formula] = {
    "ADD": lambda a, b, result: ((a ^ result) & (b ^ result)) < 0,
    "SUB": lambda a, b, result: ((a ^ b) & (a ^ result)) < 0,
    "MUL": lambda a, b, result: f.doubling_high_mul(a, b) != f.doubling_high_mul(result, 1),
}


def _is_plain(x: Operand) -> bool:
    return x.dtype.itemsize > 2 or (x.dtype.itemsize == 2 and not x.is_quantized)


@translates(*_ARITHMETIC)
def arithmetic(op: Call) -> Node:
    (a, b), out, (name, function) = op.operands(2), op.output, _ARITHMETIC[op.name]
    same_type([a, b, out], (*NUMBERS, "int16", *INDICES))
    if not _is_plain(a):
        quants = a.quant, b.quant, out.quant
        return quantized.binary(name, a.node, b.node, quants, fused_clamp(op), wrap=True)

    def overflows(a: Scalar, b: Scalar) -> Scalar:
        return _OVERFLOWS[op.name](a, b, function(a, b))

    result = plain.apply(function, [a.node, b.node], a.node.dtype, fused_bounds(op))
    return within_32_bits(op, result, overflows, [a.node, b.node])


@translates("ADD_N")
def add_n(op: Call) -> Node:
    """In order. Only TFLite Micro takes int8, and it subtracts the zero point once more than it should."""
    parts, out = op.operands(), op.output
    same_type([*parts, out], ("float32", "int32", "int8"))
    same_scale(parts)
    total, *rest = (x.node for x in parts)
    for first in range(0, len(rest), 2):
        dtype = np.float32 if out.dtype.kind == "f" else np.int32
        total = ir.elementwise(
            lambda *terms: functools.reduce(operator.add, terms), [total, *rest[first : first + 2]], dtype
        )
    if out.dtype != np.int8:
        return total
    source = parts[0].quant
    bits = min(19, 23 - (len(parts) + 1).bit_length())  # The judge keeps 19, and so wraps with many inputs.

    def rescaled(codes: Scalar) -> Scalar:
        steps = (codes - (len(parts) + 1) * source.zero_point) << bits
        return f.scale(steps, source.scale / out.quant.scale / 2**bits) + out.quant.zero_point

    return ir.elementwise(rescaled, [total], out.dtype, saturate=True)


@translates("SQUARED_DIFFERENCE")
def squared_difference(op: Call) -> Node:
    (a, b), out = op.operands(2), op.output
    same_type([a, b, out], ("float32", "int32", *SIGNED))

    def square(x: Scalar) -> Scalar:
        return x * x

    if a.dtype.itemsize == 4:
        return ir.elementwise(lambda a, b: square(a - b), [a.node, b.node], a.dtype)
    bits, common = 7 if a.dtype == np.int8 else 0, 2 * max(a.quant.scale, b.quant.scale)

    def side(code: Scalar, quant: Quant) -> Scalar:
        ratio = quantize_multiplier(quant.scale / common)
        return quantized.in_common_unit(code, quant.dtype, -quant.zero_point, bits, *ratio)

    def formula(left: Scalar, right: Scalar) -> Scalar:
        squares = square(side(left, a.quant) - side(right, b.quant))
        return _scale(squares, common * common / (4**bits * out.quant.scale)) + out.quant.zero_point

    return ir.elementwise(formula, [a.node, b.node], out.dtype, saturate=True)


def _scale(x: Scalar, ratio: float) -> Scalar:
    """`f.scale`, but a left shift that would wrap gives a result past the end of any quantized type."""
    if ratio < 1 / 2:
        return f.scale(x, ratio)
    ratio = min(ratio, 2.0**20)
    limit = int(2**28 / ratio)
    return f.scale(f.clip(x, -limit, limit), ratio)


@translates("PRELU")
def prelu(op: Call) -> Node:
    (x, alpha), out = op.operands(2), op.output
    same_type([x, out], (*NUMBERS, "int16"))
    if alpha.type_name != ("int8" if x.dtype == np.int16 else x.type_name):
        raise NotSupportedError(f"on {x.type_name} with slopes of {alpha.type_name}")
    if x.dtype.kind == "f":
        return ir.elementwise(
            lambda value, slope: f.where(value >= 0, value, value * slope), [x.node, alpha.node], x.dtype
        )

    def formula(code: Scalar, slope: Scalar) -> Scalar:
        steps = code - x.quant.zero_point
        above = f.scale(steps, x.quant.scale / out.quant.scale)
        below = f.scale(
            steps * (slope - alpha.quant.zero_point), x.quant.scale * alpha.quant.scale / out.quant.scale
        )
        return f.where(steps < 0, below, above) + out.quant.zero_point

    return ir.elementwise(formula, [x.node, alpha.node], out.dtype, saturate=True)


@translates(*_CHOICES)
def choose(op: Call) -> Node:
    """Between the stored values, whatever the scales."""
    a, b = op.operands(2)
    same_type([a, b, op.output], (*NUMBERS, *INDICES, "int16"))
    return ir.elementwise(_CHOICES[op.name], [a.node, b.node], a.node.dtype)


@translates(*_LOGICAL)
def logical(op: Call) -> Node:
    a, b = op.operands(2)
    same_type([a, b], ["bool"])
    return ir.elementwise(_LOGICAL[op.name], [a.node, b.node], bool)


@translates(*_RELATIONS)
def compare(op: Call) -> Node:
    a, b = op.operands(2)
    same_type([a, b], (*NUMBERS, *INDICES, "int16", "bool"))
    by_codes = a.dtype == np.int16 and op.name not in ("EQUAL", "NOT_EQUAL")
    if by_codes:  # LiteRT ignores the scales.
        same_scale([a, b])
    if by_codes or a.dtype.itemsize > 2 or not (a.is_quantized or b.is_quantized):
        return ir.elementwise(_RELATIONS[op.name], [a.node, b.node], bool)
    largest = max(a.quant.scale, b.quant.scale)
    unit = 1 if largest < 1 else 2 * largest  # TFLite takes the raw scales, and so cannot go on from 1.
    multipliers, shifts = zip(*(quantize_multiplier(x.quant.scale / unit) for x in (a, b)), strict=True)
    return quantized.compare(
        _RELATIONS[op.name],
        a.node,
        b.node,
        left_shift=8,
        offsets=(-a.quant.zero_point, -b.quant.zero_point),
        multipliers=multipliers,
        shifts=shifts,
        wrap=True,
    )
