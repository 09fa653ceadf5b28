"""Reductions over axes, and SOFTMAX."""

import math
from functools import partial

import numpy as np

from polaris._errors import InvalidError, NotSupportedError
from polaris._model.graph import Operator, Tensor
from polaris._model.operators.registry import NUMBERS, axis_of, lowers, same_scale, same_type
from polaris._model.steps import Kernel, Step
from polaris.compiler.codegen import vector
from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View


def _reduction(op: Operator, x: Tensor, listed: list[int], name: str) -> Step:
    axes = tuple(sorted({axis_of(axis, len(x.shape)) for axis in listed}))
    kept = [count for axis, count in enumerate(x.shape) if axis not in axes]
    with_ones = [1 if axis in axes else count for axis, count in enumerate(x.shape)]
    result = op.result(with_ones if op.options.get("keep_dims") else kept)
    quants = (x.quant, result.quant) if name == "mean" and x.dtype.kind != "f" else None

    def emit(program: Program, x: View, out: View) -> None:
        out = View.packed(out.space, out.address, kept, out.dtype)
        if quants:
            vector.quantized_mean(program, x, out, axes=axes, source=quants[0], target=quants[1])
        else:
            vector.reduce_axes(program, name, x, out, axes=axes)

    return Kernel([x], emit)


@lowers("MEAN")
def mean(op: Operator) -> Step:
    x, axes = op.operands(2)
    same_type([x, *op.outputs])
    return _reduction(op, x, axes.integers(), "mean")


@lowers("REDUCE_MAX")
def reduce_max(op: Operator) -> Step:
    x, axes = op.operands(2)
    same_type([x, *op.outputs])
    same_scale([x, *op.outputs])
    return _reduction(op, x, axes.integers(), "max")


@lowers("ARG_MAX")
def arg_max(op: Operator) -> Step:
    x, axis = op.operands(2)
    same_type([x], (*NUMBERS, "int32"))
    same_type(op.outputs, ("int32", "int64"))
    return _reduction(op, x, [axis.integer()], "argmax")


@lowers("SOFTMAX")
def softmax(op: Operator) -> Step:
    (x,) = op.operands(1)
    out, beta = op.result(x.shape), op.options.get("beta", 0.0)
    same_type([x, out])
    if not x.shape or not math.isfinite(beta):
        raise InvalidError(f"it needs an axis and a finite beta, not the shape {x.shape} and {beta}")
    if x.dtype.kind == "f":
        return Kernel([x], partial(vector.softmax, beta=beta))
    if beta <= 0:
        raise NotSupportedError("with a beta that is not positive")
    if out.quant.zero_point != np.iinfo(out.dtype).min or abs(out.quant.scale * 256 - 1) > 1e-3:
        raise NotSupportedError("with an output that is not in steps of 1/256 from the lowest code")
    return Kernel([x], partial(vector.quantized_softmax, scale=beta * x.quant.scale))
