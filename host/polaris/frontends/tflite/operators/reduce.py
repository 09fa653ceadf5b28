"""Reductions over axes."""

from collections.abc import Callable, Sequence

import numpy as np

from polaris._errors import NotSupportedError
from polaris.frontends.tflite.call import Call
from polaris.frontends.tflite.checks import INDICES, NUMBERS, axis_of, same_scale, same_type
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node
from polaris.ir.library import quantized
from polaris.ir.library.reductions import reduce_axes


def reduction(op: Call, build: Callable[[Node, Sequence[int]], Node]) -> Node:
    """`build(x, axes)`, in the shape that the operator's options ask for."""
    x, listed = op.operands(2)
    if not x.size:
        raise NotSupportedError("on an empty tensor")
    axes = sorted({axis_of(axis, len(x.shape)) for axis in listed.integers()}) if x.shape else []
    with_ones = [1 if axis in axes else count for axis, count in enumerate(x.shape)]
    result = build(x.node, axes) if axes else build(x.node[..., None], [len(x.shape)])
    return result.reshape(with_ones) if op.options.get("keep_dims") else result


def _plain(op: Call, name: str) -> Node:
    return reduction(op, lambda x, axes: reduce_axes(name, x, axes, x.dtype))


@translates("MEAN")
def mean(op: Call) -> Node:
    (x,), out = op.operands(1), op.output
    same_type([x, out])
    if x.dtype.kind == "f":
        return _plain(op, "mean")
    return reduction(op, lambda values, axes: quantized.mean(values, axes, x.quant, out.quant))


@translates("REDUCE_MAX", "REDUCE_MIN")
def extreme(op: Call) -> Node:
    (x,) = op.operands(1)
    same_type([x, op.output], (*NUMBERS, *INDICES, "int16"))
    same_scale([x, op.output])
    return _plain(op, "max" if op.name == "REDUCE_MAX" else "min")


@translates("REDUCE_PROD")
def product(op: Call) -> Node:
    same_type([*op.operands(1), op.output], ("float32", *INDICES))
    return _plain(op, "prod")


@translates("ARG_MAX", "ARG_MIN")
def position(op: Call) -> Node:
    x, axis = op.operands(2)
    same_type([x], (*NUMBERS, "int16", "int32", "bool"))
    same_type([op.output], INDICES)
    axis.integer()
    name = "argmax" if op.name == "ARG_MAX" else "argmin"
    return reduction(op, lambda values, axes: reduce_axes(name, values, axes, np.int32))
