"""Reductions over one axis, several, or None for all. Quantized tensors take mean, max, min and arg*."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from polaris import _check as check
from polaris._errors import InvalidError
from polaris.ir import Node
from polaris.ir.library import plain, quantized, reductions
from polaris.ops import _operands as operands
from polaris.tensor import Tensor, empty

Axes = int | Sequence[int] | None

_OF_NOTHING = {"sum": 0, "prod": 1, "mean": math.nan, "any": False, "all": True}


def sum(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The sum. Integers give int32, modulo 2**32."""
    return _reduce(
        "sum", operands.plain("x", x), axis, keepdims, x.dtype if x.dtype.kind == "f" else np.int32
    )


def prod(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The product. Integers give int32, modulo 2**32."""
    return _reduce(
        "prod", operands.plain("x", x), axis, keepdims, x.dtype if x.dtype.kind == "f" else np.int32
    )


def mean(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The mean. Plain integers give float32, and a quantized tensor keeps its type."""
    keeps_type = operands.tensor("x", x).quant or x.dtype.kind == "f"
    return _reduce("mean", x, axis, keepdims, x.dtype if keeps_type else np.float32)


def max(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The greatest element. A NaN wins."""
    return _reduce("max", operands.tensor("x", x), axis, keepdims, x.dtype)


def min(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The least element. A NaN wins."""
    return _reduce("min", operands.tensor("x", x), axis, keepdims, x.dtype)


def any(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Whether some element is not zero."""
    return _reduce("any", operands.plain("x", x), axis, keepdims, bool)


def all(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Whether no element is zero."""
    return _reduce("all", operands.plain("x", x), axis, keepdims, bool)


def argmax(x: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The int32 index of the first greatest element along one axis, or of all in order. A NaN wins."""
    return _reduce("argmax", operands.tensor("x", x), _one(axis, x), keepdims, np.int32)


def argmin(x: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The int32 index of the first least element along one axis, or of all in order. A NaN wins."""
    return _reduce("argmin", operands.tensor("x", x), _one(axis, x), keepdims, np.int32)


def cumsum(x: Tensor, axis: int | None = None) -> Tensor:
    """The running sums along one axis, or of `x` flattened. Integers give int32, modulo 2**32."""
    source = operands.plain("x", x).reshape(-1) if axis is None else operands.plain("x", x)
    along = check.axis("axis", 0 if axis is None else axis, source.ndim)
    result = empty(x._runtime, source.shape, x.dtype if x.dtype.kind == "f" else np.int32)
    return result._computed(_running_sums, source._view, along, result.dtype)


def _running_sums(x: Node, axis: int, dtype: np.dtype) -> Node:
    widened = plain.astype(x, np.float32 if dtype.kind == "f" else np.int32)
    return plain.astype(reductions.cumulative_sum(widened, axis), dtype)


def _one(axis: int | None, x: Tensor) -> int | None:
    return None if axis is None else check.axis("axis", axis, x.ndim)


def _reduce(name: str, x: Tensor, axis: Axes, keepdims: bool, dtype: DTypeLike) -> Tensor:
    axes = tuple(range(x.ndim) if axis is None else sorted(check.axes("axis", axis, x.ndim)))
    quant = x.quant and operands.uniform("x", x.quant)
    is_empty = 0 in (x.shape[at] for at in axes)
    if is_empty and (quant or name not in _OF_NOTHING):
        raise InvalidError(f"x of shape {x.shape} has no elements along axis {axis} to take the {name} of")

    kept = [count for at, count in enumerate(x.shape) if at not in axes]
    result = empty(x._runtime, kept, dtype, None if name.startswith("arg") else quant)
    if is_empty:
        result._filled(_OF_NOTHING[name])
    elif quant and name == "mean":
        result._computed(quantized.mean, x._view, axes, quant, quant)
    else:
        result._computed(reductions.reduce_axes, name, x._view, axes, result.dtype)
    return (
        result.reshape([1 if at in axes else count for at, count in enumerate(x.shape)])
        if keepdims
        else result
    )
