"""Operators that pick elements by index. An index that is out of range, or negative, is an error."""

import math
from collections.abc import Sequence

import numpy as np

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.tflite.call import Call, Operand
from polaris.frontends.tflite.checks import INDICES, axis_of, of_rank, same_type
from polaris.frontends.tflite.folding import fold
from polaris.frontends.tflite.operators.arrange import moved
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import plain


def _words(indices: Operand) -> Node:
    same_type([indices], ("int16", *INDICES))
    return (
        plain.astype(indices.node, np.int32)
        if indices.data is None
        else ir.constant(np.asarray(indices.node.data), np.int32)
    )


def _flat_index(start: Node, coordinates: Sequence[Node], counts: Sequence[int]) -> Node:
    """The place in row-major order, counted on from row `start`, or -1 if any coordinate is out of range."""
    for coordinate, count in zip(coordinates, counts, strict=True):

        def inner(row: Scalar, index: Scalar, count: int = count) -> Scalar:
            return f.where((f.minimum(row, index) >= 0) & (index < count), row * count + index, -1)

        start = ir.elementwise(inner, [start, coordinate], np.int32)
    return start if any(x.data is None for x in coordinates) else fold([start])[0]


@translates("GATHER")
def gather(op: Call) -> Node:
    x, listed = op.operands(2)
    table, indices, axis = moved(op, x), _words(listed), axis_of(op.options.get("axis", 0), len(x.shape))
    shared = op.options.get("batch_dims", 0)
    shared += indices.ndim if shared < 0 else 0
    if not shared:
        return ir.gather(table, indices, axis)
    if not 0 < shared <= min(axis, indices.ndim) or x.shape[:shared] != indices.shape[:shared]:
        raise InvalidError(f"{x.shape} and {indices.shape} do not share {shared} axes before axis {axis}")

    # The batches are laid end to end along the axis, and each index is moved into its own.
    batches, outer, inner = map(math.prod, (x.shape[:shared], x.shape[shared:axis], x.shape[axis + 1 :]))
    count, rows = x.shape[axis], indices.reshape([batches, math.prod(indices.shape[shared:])])
    joined = table.reshape([batches, outer, count, inner]).transpose((1, 0, 2, 3))
    places = _flat_index(ir.constant(np.arange(batches)[:, None], np.int32), [rows], [count])
    picked = ir.gather(joined.reshape([outer, batches * count, inner]), places, 1).transpose((1, 0, 2, 3))
    return picked.reshape([*x.shape[:axis], *indices.shape[shared:], *x.shape[axis + 1 :]])


@translates("GATHER_ND")
def gather_nd(op: Call) -> Node:
    x, listed = op.operands(2)
    indices = _words(listed)
    if not indices.ndim or indices.shape[-1] > len(x.shape):
        raise InvalidError(f"indices of shape {indices.shape} do not fit {x.shape}")
    *lead, depth = indices.shape
    coordinates = [indices[..., axis] for axis in range(depth)]
    places = _flat_index(ir.constant(0, np.int32), coordinates, x.shape[:depth]).broadcast_to(lead)
    return ir.gather(moved(op, x).reshape([math.prod(x.shape[:depth]), *x.shape[depth:]]), places, 0)


@translates("EMBEDDING_LOOKUP")
def embedding_lookup(op: Call) -> Node:
    """An int8 table with a float result stays int8 on the device. It may have a scale for each row."""
    listed, table = op.operands(2)
    of_rank(listed, 1)
    indices = _words(listed)
    if (table.type_name, op.output.type_name) != ("int8", "float32"):
        return ir.gather(moved(op, table), indices, 0)
    if table.zero_points.any():
        raise NotSupportedError("with an int8 table whose zero point is not 0, which TFLite ignores")
    rows = ir.gather(table.node, indices, 0)
    if table.scales.size <= 1:
        return ir.dequantize(rows, table.quant)
    if table.scale_axis or table.scales.size != table.shape[0]:
        raise NotSupportedError("with scales along any axis but the first")
    scales = ir.gather(ir.constant(table.scales), indices, 0).reshape([-1, *[1] * (rows.ndim - 1)])
    return ir.elementwise(lambda code, scale: f.to_float(code) * scale, [rows, scales], np.float32)
