"""Arithmetic, comparisons, logic and casts, on operands that broadcast."""

import functools
import operator
from collections.abc import Callable

import numpy as np
from onnx import helper

from polaris import ir
from polaris._errors import NotSupportedError
from polaris._quant import Quant
from polaris.frontends.onnx.call import Call
from polaris.frontends.onnx.registry import translates
from polaris.frontends.onnx.values import (
    TYPES,
    Computed,
    Known,
    Value,
    held_type,
    moved,
    quant_of,
    stored,
    type_name,
)
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import division, plain, powers, quantized
from polaris.ir.operators.base import broadcast

_ARITHMETIC = {
    "Add": ("add", operator.add),
    "Sub": ("subtract", operator.sub),
    "Mul": ("multiply", operator.mul),
}
_LOGIC: dict[str, Callable[[Scalar, Scalar], Scalar]] = {
    "And": operator.and_,
    "BitwiseAnd": operator.and_,
    "BitwiseOr": operator.or_,
    "BitwiseXor": operator.xor,
    "Equal": operator.eq,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
    "Less": operator.lt,
    "LessOrEqual": operator.le,
    "Or": operator.or_,
    "Xor": operator.xor,
}

_MAX_RATIO = 2.0**14
"""With a result this much finer than its operands, the fixed-point forms would wrap or lose whole steps."""

_ROUNDING = {"Cast", "CastLike", "Ceil", "Equal", "Floor", "Round"}
"""For these, the last bit of a quotient matters."""


@translates(*_ARITHMETIC, pointwise=True)
def arithmetic(op: Call, a: Value, b: Value) -> Value | Node:
    name, formula = _ARITHMETIC[op.name]
    node = ir.elementwise(formula, [a.node, b.node], a.node.dtype)
    if not ((left := quant_of(a)) and (right := quant_of(b))):
        return node

    def integer_form(quant: Quant) -> Node | None:
        step = left.scale * right.scale if op.name == "Mul" else max(left.scale, right.scale)
        if step / quant.scale >= _MAX_RATIO:
            return None
        return quantized.binary(name, stored(a), stored(b), [left, right, quant])

    return Computed(node, a.dtype, integer_form)


@translates("Div", pointwise=True)
def divide(op: Call, a: Value, b: Value) -> Node:
    if a.dtype.kind != "f":
        return division.truncating_divide(a.node, b.node)
    if not _ROUNDING.isdisjoint(op.readers):
        return division.quotient(a.node, b.node)
    if b.is_known and np.all(abs(np.log2(abs(b.data.astype(np.float64)))) < 100):
        inverse = ir.constant(1 / b.data.astype(np.float64), np.float32)
    elif b.size < a.size and not b.is_known:
        inverse = ir.elementwise(
            lambda by: functions.divide(f.constant(1, is_float=True), by), [b.node], "f4"
        )
    else:
        return ir.elementwise(functions.divide, [a.node, b.node], a.dtype)
    return ir.elementwise(operator.mul, [a.node, inverse], a.dtype)


@translates("Mod")
def modulo(op: Call, a: Value, b: Value, *, fmod: int = 0) -> Node:
    return (division.fmod if fmod else division.mod)(a.node, b.node)


@translates("Pow", pointwise=True, note="not an integer to a power that is a float")
def power(op: Call, x: Value, y: Value) -> Node:
    if x.dtype.kind == "f":
        return powers.power(x.node, ir.constant(y.data, "f4") if y.is_known else plain.astype(y.node, "f4"))
    if y.dtype.kind != "f":
        return powers.power(x.node, y.node)
    if not y.is_known or np.any(y.data % 1):
        raise NotSupportedError("of an integer, to a power that need not be whole")
    return powers.power(x.node, ir.constant(y.data, np.int32))


@translates(*_LOGIC)
def logic(op: Call, a: Value, b: Value) -> Node:
    return ir.elementwise(_LOGIC[op.name], [a.node, b.node], held_type(op.dtype))


@translates("Max", "Min", pointwise=True)
def extreme(op: Call, *inputs: Value) -> Value:
    choose = f.maximum if op.name == "Max" else f.minimum
    return moved(lambda *nodes: _combined(choose, nodes), *inputs)


@translates("Sum", "Mean")
def total(op: Call, *inputs: Value) -> Value:
    summed = functools.reduce(functools.partial(op.apply, "Add"), inputs)
    if op.name == "Sum":
        return summed
    return op.apply("Mul", summed, Known(np.array(1 / len(inputs), summed.dtype)))


def _combined(formula: Callable[[Scalar, Scalar], Scalar], nodes: tuple[Node, ...]) -> Node:
    return functools.reduce(lambda a, b: ir.elementwise(formula, [a, b], a.dtype), nodes)


@translates("Where")
def where(op: Call, condition: Value, a: Value, b: Value) -> Value:
    if condition.is_known and (condition.data.all() or not condition.data.any()):
        shape = broadcast(condition.shape, a.shape, b.shape)
        return moved(lambda x: x.broadcast_to(shape), a if condition.data.all() else b)
    return moved(lambda first, second: plain.where(condition.node, first, second), a, b)


@translates("Cast", "CastLike")
def cast(
    op: Call, x: Value, like: Value | None = None, *, to: int = 0, saturate: int = 1, round_mode: str = "up"
) -> Value | Node:
    """The last two attributes are for types of float that the device lacks."""
    if op.dtype == x.dtype:
        return x
    if x.is_known and like and op.dtype in TYPES:
        return op.apply("Cast", x, to=helper.np_dtype_to_tensor_dtype(op.dtype))
    if op.dtype not in TYPES:
        raise NotSupportedError(f"to {type_name(op.dtype)}")
    return plain.astype(x.node, held_type(op.dtype))
