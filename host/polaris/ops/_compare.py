"""Comparisons. They broadcast, and give bool."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from polaris import _check as check
from polaris._enums import ComparisonOpType
from polaris._errors import InvalidError
from polaris._quant import ComparisonParams, Quant
from polaris.ir.library import plain, quantized
from polaris.ir.requantization import quantize_multiplier
from polaris.ops import _operands as operands
from polaris.ops._operands import Operand
from polaris.tensor import Tensor, empty, host_data

_Relation = Callable[[Any, Any], Any]

_RELATIONS: list[_Relation] = [operator.eq, operator.ne, operator.gt, operator.ge, operator.lt, operator.le]
"""In the order of `ComparisonOpType`."""
_MIRRORED: list[_Relation] = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def equal(a: Operand, b: Operand) -> Tensor:
    """`a == b`. Quantized operands are compared by their real values, and may differ in scale."""
    return _named(ComparisonOpType.EQUAL, a, b)


def not_equal(a: Operand, b: Operand) -> Tensor:
    """`a != b`."""
    return _named(ComparisonOpType.NOT_EQUAL, a, b)


def greater(a: Operand, b: Operand) -> Tensor:
    """`a > b`."""
    return _named(ComparisonOpType.GREATER, a, b)


def greater_equal(a: Operand, b: Operand) -> Tensor:
    """`a >= b`."""
    return _named(ComparisonOpType.GREATER_EQUAL, a, b)


def less(a: Operand, b: Operand) -> Tensor:
    """`a < b`."""
    return _named(ComparisonOpType.LESS, a, b)


def less_equal(a: Operand, b: Operand) -> Tensor:
    """`a <= b`."""
    return _named(ComparisonOpType.LESS_EQUAL, a, b)


def compare(a: Tensor, b: Tensor, params: ComparisonParams) -> Tensor:
    """Compares the stored integers, each rescaled as `params` says."""
    b = operands.beside(operands.tensor("a", a), "b", operands.tensor("b", b))
    if not isinstance(params, ComparisonParams):
        raise check.refuse("params", "a ComparisonParams", params)
    if a.dtype.kind not in "iu" or b.dtype.kind not in "iu":
        raise InvalidError(f"a and b must hold integers, not {a.dtype} and {b.dtype}")
    if not params.is_broadcast and a.shape != b.shape:
        raise InvalidError(f"a {a.shape} and b {b.shape} must have one shape, since is_broadcast is false")
    result = empty(a._runtime, operands.broadcast_shape(a=a.shape, b=b.shape), bool)
    return result._computed(
        quantized.compare,
        _RELATIONS[params.type],
        a._view,
        b._view,
        left_shift=params.left_shift,
        offsets=(params.input1_offset, params.input2_offset),
        multipliers=(params.input1_multiplier, params.input2_multiplier),
        shifts=(params.input1_shift, params.input2_shift),
        wrap=not any(x.quant and x.dtype.itemsize > 1 for x in (a, b)),
    )


def _named(kind: ComparisonOpType, a: Operand, b: Operand) -> Tensor:
    for tensor, name, number, relations in ((a, "b", b, _RELATIONS), (b, "a", a, _MIRRORED)):
        if isinstance(tensor, Tensor) and tensor.dtype.kind != "f" and host_data.is_scalar(number):
            return _with_number(relations[kind], tensor, host_data.real(name, number))
    a, b = operands.pair(a, b)
    if a.quant:
        return compare(a, b, _params(kind, operands.narrow("a", a.quant), operands.narrow("b", b.quant)))
    return _stored(_RELATIONS[kind], a, b)


def _params(kind: ComparisonOpType, lhs: Quant, rhs: Quant) -> ComparisonParams:
    common = 2 * max(lhs.scale, rhs.scale)
    (multiplier1, shift1), (multiplier2, shift2) = (
        quantize_multiplier(lhs.scale / common),
        quantize_multiplier(rhs.scale / common),
    )
    return ComparisonParams(
        kind, 8, shift1, shift2, -lhs.zero_point, multiplier1, -rhs.zero_point, multiplier2, True
    )


def _stored(relation: _Relation, a: Tensor, b: Tensor) -> Tensor:
    result = empty(a._runtime, operands.broadcast_shape(a=a.shape, b=b.shape), bool)
    return result._computed(plain.apply, relation, [a._view, b._view], result.dtype)


def _with_number(relation: _Relation, x: Tensor, number: float) -> Tensor:
    """Compares integers with any real number exactly, through a stored value that has the same effect."""
    if x.quant and math.isfinite(number):
        quant = operands.uniform("the tensor", x.quant)
        nearest = quant.quantize(number)
        with np.errstate(over="ignore"):
            number = int(nearest) + 0.5 * float(np.sign(np.float32(number) - quant.dequantize(nearest)))
    least, most = operands.limits(x.dtype)
    if not least <= number <= most or (relation in (operator.eq, operator.ne) and not number.is_integer()):
        return empty(x._runtime, x.shape, bool)._filled(relation(least, number))
    threshold = math.ceil(number) if relation in (operator.ge, operator.lt) else math.floor(number)
    return _stored(relation, x, operands.beside(x, "b", np.array(threshold, x.dtype)))
