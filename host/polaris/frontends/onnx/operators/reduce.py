"""Reductions and running sums."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from polaris import ir
from polaris._quant import Quant
from polaris.frontends.onnx.call import Call, axes_of, axis_of
from polaris.frontends.onnx.operators.arrange import along, reshaped
from polaris.frontends.onnx.registry import translates
from polaris.frontends.onnx.values import Computed, Value, moved, quant_of, stored
from polaris.ir import Combine, Node
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.expression import Formula, unchanged
from polaris.ir.library import division, normalizations, plain, quantized, reductions

_SUMS: dict[str, tuple[Formula, Formula]] = {
    "ReduceSum": (unchanged, unchanged),
    "ReduceSumSquare": (lambda x: x * x, unchanged),
    "ReduceL1": (lambda x: abs(x), unchanged),
    "ReduceL2": (lambda x: f.to_float(x) * f.to_float(x), functions.sqrt),
    "ReduceLogSum": (f.to_float, functions.log),
}
"""What each sums, and what it makes of the sum."""

_MAX_AVERAGED = 1 << 16
_MAX_RATIO = 64
"""Within these two, the fixed-point mean neither wraps nor loses a step."""


@translates(*_SUMS, "ReduceProd", "ReduceMax", "ReduceMin", "ReduceMean", "ReduceLogSumExp", known=["axes"])
def reduce(
    op: Call, x: Value, axes: list[int] | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Value:
    reduced = [] if noop_with_empty_axes and not axes else axes_of(axes or None, x.ndim)
    shape = [1 if axis in reduced else n for axis, n in enumerate(x.shape) if keepdims or axis not in reduced]
    if not reduced:
        x, reduced = reshaped(x, [1, *x.shape]), [0]
    return reshaped(_reduced(op.name, x, reduced), shape)


def _reduced(name: str, x: Value, axes: Sequence[int]) -> Value:
    if name in ("ReduceMax", "ReduceMin"):
        return moved(lambda node: reductions.reduce_axes(name[-3:].lower(), node, axes, node.dtype), x)
    if name == "ReduceMean":
        return mean(x, axes)
    if name == "ReduceProd":
        node = reductions.reduce_axes("prod", x.node, axes, x.node.dtype)
    elif name == "ReduceLogSumExp":
        node = normalizations.log_sum_exp(plain.astype(x.node, np.float32), axes)
    else:
        term, finish = _SUMS[name]
        dtype = x.node.dtype if finish is unchanged else np.float32
        node = ir.reduce(Combine.SUM, [x.node], axes, dtype, term=term, finish=finish)
    return Computed(plain.astype(node, x.node.dtype), x.dtype)


def mean(x: Value, axes: Sequence[int]) -> Value:
    """Without `axes`."""
    count = math.prod(x.shape[axis] for axis in axes)
    if x.dtype.kind != "f":
        total = reductions.reduce_axes("sum", x.node, axes, np.int32)
        return Computed(division.truncating_divide(total, ir.constant(count, np.int32)), x.dtype)
    if not (source := quant_of(x)) or count > _MAX_AVERAGED:
        return Computed(reductions.reduce_axes("mean", x.node, axes, x.dtype), x.dtype)

    def integer_form(quant: Quant) -> Node | None:
        fits = source.scale / quant.scale < _MAX_RATIO * count
        return quantized.mean(stored(x), axes, source, quant) if fits else None

    def finish(total: f.Scalar) -> f.Scalar:
        return f.to_float(total - count * source.zero_point) * (source.scale / count)

    return Computed(ir.reduce(Combine.SUM, [stored(x)], axes, x.dtype, finish=finish), x.dtype, integer_form)


@translates("ArgMax", "ArgMin")
def position(op: Call, x: Value, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Node:
    axis = axis_of(axis, x.ndim)
    node = stored(x) if quant_of(x) else x.node
    if select_last_index:
        from_end = reductions.reduce_axes(
            op.name.lower(), node[along(axis, slice(None, None, -1))], [axis], "i4"
        )
        found = ir.elementwise(lambda index: x.shape[axis] - 1 - index, [from_end], np.int32)
    else:
        found = reductions.reduce_axes(op.name.lower(), node, [axis], np.int32)
    return reductions.kept(found, node, [axis]) if keepdims else found


@translates("CumSum", known=["axis"])
def cumulative_sum(op: Call, x: Value, axis: Any, *, exclusive: int = 0, reverse: int = 0) -> Node:
    (summed,) = axes_of(axis, x.ndim)
    return reductions.cumulative_sum(x.node, summed, exclusive=bool(exclusive), reverse=bool(reverse))
