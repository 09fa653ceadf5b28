"""The steps of a text CNN. Sequence `b` is rows `offsets[b]` up to `offsets[b + 1]` of a T x D matrix."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from polaris import _check as check
from polaris._enums import ConvStreamFunctionType
from polaris._errors import InvalidError
from polaris.ir.library import sequences
from polaris.ops import _operands as operands
from polaris.tensor import Tensor, empty


def convmtx1d(x: Tensor, offsets: Sequence[int], window: int, start: int) -> Tensor:
    """T x (window * D): row `t` holds the rows from `t + start` on, with zeros for other sequences."""
    rows, depth = _matrix("x", x).shape
    edges, (window, start) = _offsets(offsets, rows), _window(window, start)
    result = empty(x._runtime, (rows, window, depth), x.dtype)
    return result._computed(sequences.unfold, x._view, edges, start, window).reshape(rows, window * depth)


def dconvmtx1d(dc: Tensor, offsets: Sequence[int], window: int, start: int) -> Tensor:
    """T x D, the adjoint of `convmtx1d`: each element of `dc` is added to the one that it was read from."""
    rows, columns = _matrix("dc", dc).shape
    edges, (window, start) = _offsets(offsets, rows), _window(window, start)
    if columns % window:
        raise InvalidError(f"window {window} does not divide the {columns} columns of dc")
    taps = dc.reshape(rows, window, columns // window)
    result = empty(dc._runtime, (rows, columns // window), dc.dtype)
    return result._computed(sequences.fold, taps._view, edges, start)


def maxpool1d(x: Tensor, offsets: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Each sequence's maxima, and the int32 row of the first of each. An empty sequence gives 0 and -1."""
    rows, depth = _matrix("x", x).shape
    edges = _offsets(offsets, rows)
    y, index = (empty(x._runtime, (len(edges) - 1, depth), dtype) for dtype in (x.dtype, np.int32))
    x._runtime.compute(sequences.max_pool, [y._view, index._view], x._view, edges)
    return y, index


def dmaxpool1d(dy: Tensor, index: Tensor, rows: int) -> Tensor:
    """`rows` x D zeros, with `dy[b, d]` at row `index[b, d]`. Any other index, such as -1, is skipped."""
    index = operands.beside(_matrix("dy", dy), "index", index)
    if index.dtype != np.int32 or index.shape != dy.shape:
        raise InvalidError(
            f"index must be int32 of shape {dy.shape}, as dy is, not {index.dtype} of {index.shape}"
        )
    result = empty(dy._runtime, (check.integer("rows", rows, 0, check.MAX_ELEMENTS), dy.shape[1]), dy.dtype)
    return result._computed(sequences.scatter, dy._view, index._view, len(result))


def conv_stream(type: ConvStreamFunctionType | int | str, *args: Any) -> Any:
    """Calls the one of the four functions above that `type` names."""
    function = (convmtx1d, dconvmtx1d, maxpool1d, dmaxpool1d)[
        check.member("type", type, ConvStreamFunctionType)
    ]
    if len(args) != len(names := inspect.signature(function).parameters):
        raise InvalidError(
            f"args must be {', '.join(names)} for {function.__name__}, and there are {len(args)}"
        )
    return function(*args)


def _matrix(name: str, value: Tensor) -> Tensor:
    if operands.plain(name, value).dtype == bool:
        raise InvalidError(f"{name} must hold numbers, not bool")
    return operands.ranked(name, value, 2)


def _offsets(offsets: Sequence[int], rows: int) -> sequences.Offsets:
    edges = np.array(check.integers("offsets", offsets), np.int32)
    if edges[:1].tolist() != [0] or edges[-1] != rows or (np.diff(edges) < 0).any():
        raise check.refuse("offsets", f"in order, from 0 to the {rows} rows", offsets)
    return edges


def _window(window: int, start: int) -> tuple[int, int]:
    most = check.MAX_ELEMENTS
    return check.integer("window", window, 1, most), check.integer("start", start, -most, most)
