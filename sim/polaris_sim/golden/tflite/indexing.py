"""Operators that pick elements by index, or choose between tensors."""

import numpy as np
from numpy.typing import NDArray

from polaris.frontends.tflite import Operator
from polaris_sim.golden.tflite.registry import models


def _checked(indices: NDArray) -> NDArray:
    """NumPy would count a negative index from the end."""
    if (indices < 0).any():
        raise IndexError
    return indices


def _gather(x: NDArray, indices: NDArray, axis: int, batch_axes: int) -> NDArray:
    if not batch_axes:
        return x.take(indices, axis)
    return np.stack([_gather(*pair, axis - 1, batch_axes - 1) for pair in zip(x, indices, strict=True)])


@models("GATHER")
def gather(op: Operator, x: NDArray, indices: NDArray) -> NDArray:
    batch_axes = op.options.get("batch_dims", 0)
    batch_axes += indices.ndim if batch_axes < 0 else 0
    return _gather(x, _checked(indices), op.options.get("axis", 0) % x.ndim, batch_axes)


@models("GATHER_ND")
def gather_nd(_: Operator, x: NDArray, indices: NDArray) -> NDArray:
    return x[tuple(np.moveaxis(_checked(indices), -1, 0))]


@models("EMBEDDING_LOOKUP")
def embedding_lookup(op: Operator, indices: NDArray, table: NDArray) -> NDArray:
    rows = table[_checked(indices)]
    if op.inputs[1] is None or table.dtype == op.outputs[0].dtype:
        return rows
    return (rows.T * np.broadcast_to(op.inputs[1].scales, len(table))[indices]).T


@models("SELECT", "SELECT_V2")
def select(op: Operator, condition: NDArray, a: NDArray, b: NDArray) -> NDArray:
    if op.name == "SELECT" and condition.ndim == 1:
        return np.where(condition, a.T, b.T).T
    return np.where(condition, a, b)
