"""Functions of one element. On quantized bytes, each is a table."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris._errors import InvalidError, NotSupportedError
from polaris._model import tables
from polaris._model.graph import Operator
from polaris._model.operators.registry import NUMBERS, lowers, same_type
from polaris._model.steps import Conversion, Kernel, Step, Table
from polaris._quant import Quant
from polaris.compiler.codegen import formulas, plain, vector
from polaris.ir.expression import formula, functions
from polaris.ir.expression.formula import Scalar

_BYTES = ("int8", "uint8")


def _function(
    op: Operator, of_floats: Callable[[Scalar], Scalar], table: Callable[[Quant, Quant], NDArray[Any]] | None
) -> Step:
    (x,) = op.operands(1)
    out = op.result(x.shape)
    same_type([x, out], NUMBERS if table else ["float32"])
    if table and x.dtype.kind != "f":
        return Table([x], table(x.quant, out.quant))
    return Kernel([x], lambda program, x, out: plain.apply(program, of_floats, [x], out))


@lowers("RELU")
def relu(op: Operator) -> Step:
    return _function(op, partial(formulas.clip, bounds=(0.0, None)), partial(tables.requantize, low=0.0))


@lowers("RELU6")
def relu6(op: Operator) -> Step:
    return _function(op, partial(formulas.clip, bounds=(0.0, 6.0)), tables.relu6)


@lowers("LEAKY_RELU")
def leaky_relu(op: Operator) -> Step:
    alpha = op.options.get("alpha", 0.0)
    if not math.isfinite(alpha):
        raise InvalidError(f"alpha is {alpha}")
    return _function(
        op, lambda x: formula.where(x > 0, x, x * alpha), partial(tables.leaky_relu, alpha=alpha)
    )


@lowers("HARD_SWISH")
def hard_swish(op: Operator) -> Step:
    return _function(op, lambda x: x * (formulas.clip(x + 3.0, (0.0, 6.0)) * (1 / 6)), tables.hard_swish)


@lowers("LOGISTIC")
def logistic(op: Operator) -> Step:
    return _function(op, functions.sigmoid, tables.logistic)


@lowers("TANH")
def tanh(op: Operator) -> Step:
    return _function(op, functions.tanh, tables.tanh)


@lowers("FLOOR")
def floor(op: Operator) -> Step:
    return _function(op, formula.floor, None)


@lowers("QUANTIZE")
def quantize(op: Operator) -> Step:
    (x,) = op.operands(1)
    out = op.result(x.shape)
    if x.type_name == "float32" and out.type_name in _BYTES:
        target = out.quant
        return Conversion([x], partial(vector.quantize, target=target), target.quantize)
    if x.type_name not in _BYTES or out.type_name not in _BYTES:
        raise NotSupportedError(f"from {x.type_name} to {out.type_name}")
    return Table([x], tables.requantize(x.quant, out.quant))


@lowers("DEQUANTIZE")
def dequantize(op: Operator) -> Step:
    (x,) = op.operands(1)
    if x.type_name not in _BYTES or op.result(x.shape).dtype != np.float32:
        raise NotSupportedError(f"from {x.type_name} to {op.outputs[0].type_name}")
    return Conversion([x], partial(vector.dequantize, source=x.quant), x.quant.dequantize)
