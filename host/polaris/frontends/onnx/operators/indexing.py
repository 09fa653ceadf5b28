"""Operators that pick or place elements by their indices."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris._errors import InvalidError
from polaris.frontends.onnx.call import Call, axis_of
from polaris.frontends.onnx.operators.arrange import along
from polaris.frontends.onnx.registry import translates
from polaris.frontends.onnx.values import Known, Value, moved
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import plain
from polaris.ir.library.reductions import iota

_Index = Value | NDArray[Any]


@translates("Gather", moves=True)
def gather(op: Call, x: Value, indices: Value, *, axis: int = 0) -> Value:
    axis = axis_of(axis, x.ndim)
    count = x.shape[axis]
    if indices.is_known:
        places = ir.constant(_from_start(indices.data, count), np.int32)
    else:
        places = ir.elementwise(lambda index: (index < 0) * count + index, [indices.node], np.int32)
    return moved(lambda node: ir.gather(node, places, axis), x)


@translates("GatherElements")
def gather_elements(op: Call, x: Value, indices: Value, *, axis: int = 0) -> Value:
    places = _flat_places(_element_indices(indices, axis_of(axis, x.ndim)), x.shape)
    return moved(lambda node: ir.gather(node.reshape([-1]), places, 0), x)


@translates("GatherND")
def gather_nd(op: Call, x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    batches = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
    parts = [*batches, *_components(indices)]
    places = _flat_places(parts, x.shape[: len(parts)])
    return moved(lambda node: ir.gather(node.reshape([-1, *x.shape[len(parts) :]]), places, 0), x)


@translates("ScatterND", known=["indices"], only={"reduction": ["none"]})
def scatter_nd(op: Call, x: Value, indices: list[Any], updates: Value, *, reduction: str = "none") -> Value:
    parts = _components(Known(np.array(indices, np.int64))) if updates.size else []
    return _scattered(x, parts, updates)


@translates("ScatterElements", known=["indices"], only={"reduction": ["none"]})
def scatter_elements(
    op: Call, x: Value, indices: list[Any], updates: Value, *, axis: int = 0, reduction: str = "none"
) -> Value:
    return _scattered(x, _element_indices(Known(np.array(indices, np.int64)), axis_of(axis, x.ndim)), updates)


@translates("OneHot", known=["depth"])
def one_hot(op: Call, indices: Value, depth: Any, values: Value, *, axis: int = -1) -> Node:
    axis, count = axis_of(axis, indices.ndim + 1), int(np.ravel(depth)[0])
    places = plain.astype(indices.node, np.int32)[along(axis, None)]
    classes = iota(count).reshape([count, *[1] * (indices.ndim - axis)])
    is_hot = ir.elementwise(lambda index, own: (index < 0) * count + index == own, [places, classes], bool)
    return plain.where(is_hot, values.node[1], values.node[0])


def _scattered(x: Value, parts: Sequence[_Index], updates: Value) -> Value:
    """A gather from the old rows and the new, where a row is what one tuple of indices picks."""
    if not updates.size:
        return x
    rows, row = math.prod(x.shape[: len(parts)]), x.shape[len(parts) :]
    places = _flat_places(parts, x.shape[: len(parts)]).data
    assert places is not None
    sources = np.arange(rows, dtype=np.int32)
    sources[places.ravel()] = rows + np.arange(places.size)

    def merged(old: Node, new: Node) -> Node:
        both = ir.concatenate([old.reshape([rows, *row]), new.reshape([places.size, *row])], 0)
        return ir.gather(both, ir.constant(sources), 0).reshape(x.shape)

    return moved(merged, x, updates)


def _element_indices(indices: Value, axis: int) -> list[_Index]:
    """An index for each axis: `indices` for one, and each element's own for the others."""
    return [indices if at == axis else own for at, own in enumerate(np.indices(indices.shape, sparse=True))]


def _components(indices: Value) -> list[_Index]:
    return [moved(lambda node, at=at: node[..., at], indices) for at in range(indices.shape[-1])]


def _flat_places(parts: Sequence[_Index], shape: Sequence[int]) -> Node:
    """The row-major place in `shape` of an index for each axis.

    A computed index that is out of range gives a place that is, so that it cannot pick another row's element.
    """
    size = math.prod(shape)
    known: Any = 0
    computed = []
    for axis, (part, count) in enumerate(zip(parts, shape, strict=True)):
        stride = math.prod(shape[axis + 1 :])
        if isinstance(part, Value) and not part.is_known:

            def offset(index: Scalar, count: int = count, stride: int = stride) -> Scalar:
                place = (index < 0) * count + index
                return f.where((place >= 0) & (place < count), place * stride, -size)

            computed.append(ir.elementwise(offset, [part.node], np.int32))
        else:
            known = known + _from_start(part.data if isinstance(part, Value) else part, count) * stride
    places = ir.constant(known, np.int32)
    for node in computed:
        places = ir.elementwise(operator.add, [node, places], np.int32)
    return places


def _from_start(indices: NDArray[Any], count: int) -> NDArray[Any]:
    for index in np.extract((indices < -count) | (indices >= count), indices)[:1]:
        raise InvalidError(f"index {index} is out of range for an axis of {count}")
    return np.where(indices < 0, indices + count, indices)
