"""Functions of one element. On quantized bytes, each is a table."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.typing import NDArray

from polaris import ir
from polaris._errors import InvalidError
from polaris._quant import Quant
from polaris.frontends.tflite import byte_tables
from polaris.frontends.tflite.call import Call
from polaris.frontends.tflite.checks import NUMBERS, same_type
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.expression import Formula


def function(
    op: Call, of_floats: Formula, table: Callable[[Quant, Quant], NDArray[Any]] | None = None
) -> Node:
    """`table` gives the entries for the types of the input and the output."""
    (x,), out = op.operands(1), op.output
    same_type([x, out], NUMBERS if table else ["float32"])
    if table and x.dtype.kind != "f":
        return ir.table(x.node, table(x.quant, out.quant))
    return ir.elementwise(of_floats, [x.node], x.dtype)


@translates("RELU")
def relu(op: Call) -> Node:
    return function(op, lambda x: f.maximum(x, 0.0), partial(byte_tables.requantize, low=0.0))


@translates("RELU6")
def relu6(op: Call) -> Node:
    return function(op, lambda x: f.clip(x, 0.0, 6.0), byte_tables.relu6)


@translates("LEAKY_RELU")
def leaky_relu(op: Call) -> Node:
    alpha = op.options.get("alpha", 0.0)
    if not math.isfinite(alpha):
        raise InvalidError(f"alpha is {alpha}")
    return function(op, lambda x: f.where(x > 0, x, x * alpha), partial(byte_tables.leaky_relu, alpha=alpha))


@translates("HARD_SWISH")
def hard_swish(op: Call) -> Node:
    return function(op, lambda x: x * (f.clip(x + 3.0, 0.0, 6.0) * (1 / 6)), byte_tables.hard_swish)


@translates("LOGISTIC")
def logistic(op: Call) -> Node:
    return function(op, functions.sigmoid, byte_tables.logistic)


@translates("TANH")
def tanh(op: Call) -> Node:
    return function(op, functions.tanh, byte_tables.tanh)


@translates("FLOOR")
def floor(op: Call) -> Node:
    return function(op, f.floor)
