"""The ways in which a file packs a constant, other than element after element."""

import math
from typing import Any

import numpy as np
import tflite
from numpy.typing import NDArray

from polaris._errors import InvalidError

_INDEX_VECTORS = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}


def unpack_nibbles(packed: NDArray[np.uint8]) -> NDArray[np.int8]:
    """Two signed values from each byte, the low half first."""
    return (np.stack([packed << 4, packed], 1).view(np.int8) >> 4).ravel()


def densify(values: NDArray[Any], shape: tuple[int, ...], sparsity: Any) -> NDArray[Any]:
    """The array whose elements, other than zeros, are `values`.

    Some axes are cut into blocks, and each such axis gains an inner one. All the axes, in `traversal_order`,
    then form the levels of a tree whose leaves are `values`. On a dense level, each node has every index as a
    child. On a sparse one, node `n` has `indices[segments[n] : segments[n + 1]]`.
    """
    order = [sparsity.TraversalOrder(at) for at in range(sparsity.TraversalOrderLength())]
    blocked = [sparsity.BlockMap(at) for at in range(sparsity.BlockMapLength())]
    if sorted(order) != list(range(len(shape) + len(blocked))) or sparsity.DimMetadataLength() != len(order):
        raise InvalidError(f"a sparse tensor of shape {shape} has the axes {order}")

    paths = np.zeros((1, 0), np.int64)  # For each node of the latest level, its index on every level.
    for level in map(sparsity.DimMetadata, range(len(order))):
        if level.Format() == tflite.DimensionType.DENSE:
            if not 0 < len(paths) * level.DenseSize() <= math.prod(shape):
                raise InvalidError(f"a sparse tensor of shape {shape} has an axis of {level.DenseSize()}")
            children = np.full(len(paths), level.DenseSize())
            indices = np.tile(np.arange(level.DenseSize()), len(paths))
        else:
            children = np.diff(_indices(level.ArraySegmentsType(), level.ArraySegments()))
            indices = _indices(level.ArrayIndicesType(), level.ArrayIndices())
            if len(children) != len(paths) or children.sum() != len(indices):
                raise InvalidError("the segments of a sparse tensor do not fit its indices")
        paths = np.column_stack([paths.repeat(children, axis=0), indices])
        if not len(paths):
            return np.zeros(shape, values.dtype)

    places = [paths[:, order.index(axis)] for axis in range(len(shape))]
    for inner, axis in enumerate(blocked, len(shape)):
        level = order.index(inner)
        places[axis] = places[axis] * sparsity.DimMetadata(level).DenseSize() + paths[:, level]
    dense = np.zeros(shape, values.dtype)
    dense[tuple(places)] = values[: len(paths)]
    return dense


def _indices(kind: int, table: Any) -> NDArray[np.int64]:
    if kind not in _INDEX_VECTORS or table is None:
        raise InvalidError("a sparse tensor lacks its indices")
    vector: Any = _INDEX_VECTORS[kind]()
    vector.Init(table.Bytes, table.Pos)
    return np.asarray(vector.ValuesAsNumpy() if vector.ValuesLength() else [], np.int64)
