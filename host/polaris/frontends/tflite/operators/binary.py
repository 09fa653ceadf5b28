"""Arithmetic and comparisons on two broadcast operands."""

import operator

import numpy as np

from polaris import ir
from polaris._errors import InvalidError
from polaris.frontends.tflite.call import Call
from polaris.frontends.tflite.checks import INDICES, NUMBERS, fused_bounds, fused_clamp, same_type
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node
from polaris.ir.expression import formula as f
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


@translates(*_ARITHMETIC)
def arithmetic(op: Call) -> Node:
    (a, b), out, (name, function) = op.operands(2), op.output, _ARITHMETIC[op.name]
    same_type([a, b, out], (*NUMBERS, *INDICES))
    if a.dtype.itemsize > 1:
        return plain.apply(function, [a.node, b.node], a.node.dtype, fused_bounds(op))
    return quantized.binary(name, a.node, b.node, (a.quant, b.quant, out.quant), fused_clamp(op))


@translates("FLOOR_DIV", "FLOOR_MOD")
def floor_division(op: Call) -> Node:
    a, b = op.operands(2)
    same_type([a, b, op.output], ("float32", *INDICES))
    if not b.constant().all():
        raise InvalidError("it divides by zero")
    return ir.constant((np.floor_divide if op.name == "FLOOR_DIV" else np.mod)(a.constant(), b.constant()))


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
    same_type([a, b], (*NUMBERS, *INDICES, "bool"))
    if a.dtype.itemsize > 1 or not (a.is_quantized or b.is_quantized):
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
    )
