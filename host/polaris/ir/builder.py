"""Functions that build nodes. Those that only place elements give a constant when their inputs are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from polaris._quant import Quant
from polaris.ir import operators
from polaris.ir.expression import formula as f
from polaris.ir.expression.expression import Expression, Formula, unchanged
from polaris.ir.expression.formula import Scalar
from polaris.ir.node import Node
from polaris.ir.operators import Combine, State, TensorType
from polaris.ir.operators.base import broadcast, require
from polaris.ir.requantization import Requantization
from polaris.ir.window import Window

Clamp = tuple[float, float] | None
"""The least and greatest stored results."""


def input(shape: Sequence[int], dtype: DTypeLike) -> Node:
    return Node.of(operators.Input(TensorType(tuple(map(int, shape)), np.dtype(dtype))))


def constant(data: ArrayLike, dtype: DTypeLike | None = None) -> Node:
    return Node.of(operators.Constant(np.asarray(data, dtype)))


def full(shape: Sequence[int], value: ArrayLike, dtype: DTypeLike) -> Node:
    """One stored value in every element."""
    return constant(value, dtype).broadcast_to(shape)


def read_state(state: State) -> Node:
    return Node.of(operators.ReadState(state))


def write_state(state: State, value: Node) -> Node:
    """Takes effect only if it is among the graph's `writes`."""
    return Node.of(operators.WriteState(state), value)


def convolution(
    x: Node,
    w: Node,
    bias: Node | None,
    dtype: DTypeLike,
    window: Window,
    *,
    groups: int = 1,
    requantization: Requantization | None = None,
    finish: Formula | None = None,
) -> Node:
    """NHWC images with OHWI filters. `requantization` is for integers, and `finish` for floats."""
    operator = operators.Convolution(window=window, groups=groups, **_sums(dtype, requantization, finish))
    return Node.of(operator, x, w, *([] if bias is None else [bias]))


def product(
    a: Node,
    b: Node,
    bias: Node | None,
    dtype: DTypeLike,
    *,
    requantization: Requantization | None = None,
    finish: Formula | None = None,
) -> Node:
    """`a @ b + bias`, with the options of `convolution`."""
    operator = operators.Product(**_sums(dtype, requantization, finish))
    return Node.of(operator, a, b, *([] if bias is None else [bias]))


def _sums(dtype: DTypeLike, requantization: Requantization | None, finish: Formula | None) -> dict[str, Any]:
    return {
        "dtype": np.dtype(dtype),
        "requantization": requantization or Requantization(),
        "finish": finish and Expression.trace(finish, [np.dtype(np.float32)]),
    }


def elementwise(
    formula: Formula, inputs: Sequence[Node], dtype: DTypeLike, *, saturate: bool = False, clamp: Clamp = None
) -> Node:
    """`formula(*inputs)`, for inputs that broadcast: up to three, besides constants of one element.

    An integer that `dtype` cannot hold wraps, unless `saturate` or `clamp` is given.
    """
    shape = broadcast(*(x.shape for x in inputs))
    streams = list(dict.fromkeys(x for x in inputs if x.data is None or x.size != 1)) or [inputs[0]]

    def with_constants(*values: Scalar) -> Scalar:
        return formula(*(values[streams.index(x)] if x in streams else _immediate(x) for x in inputs))

    limited, limits = _limited(with_constants, np.dtype(dtype), clamp, saturate)
    expression = Expression.trace(limited, [x.dtype for x in streams])
    return Node.of(operators.Elementwise(expression, np.dtype(dtype), limits), *streams).reshape(shape)


def _immediate(x: Node) -> Scalar:
    return f.constant(np.asarray(x.data).item(), is_float=x.dtype.kind == "f")


def _limited(
    formula: Formula, dtype: np.dtype, clamp: Clamp, saturate: bool
) -> tuple[Formula, tuple[int, int] | None]:
    """Narrow integers are clamped for free as they are stored. Other types take steps of the formula."""
    if dtype.kind in "iu" and dtype.itemsize < 4 and (clamp or saturate):
        least, most = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        low, high = (int(min(max(bound, least), most)) for bound in clamp or (least, most))
        return formula, (low, high)
    if clamp is None:
        return formula, None
    return lambda *values: f.clip(formula(*values), *clamp), None


def table(x: Node, entries: NDArray[Any]) -> Node:
    """`entries[x]` for bytes. There are 256, of any type, and a negative int8 counts from their end."""
    return Node.of(operators.Table(entries), x)


def quantize(x: Node, quant: Quant, *, ties_to_even: bool = False) -> Node:
    """Floats in the stored form of `quant`: exactly up to 16 bits, and within 1 for int32."""
    require(x.dtype.kind == "f", f"only floats can be quantized, not {x.dtype}")
    return Node.of(operators.Convert(quant, ties_to_even), x)


def dequantize(x: Node, quant: Quant) -> Node:
    """`float32(x - zero_point) * scale`."""
    require(x.dtype.kind != "f", f"only integers can be dequantized, not {x.dtype}")
    return Node.of(operators.Convert(quant), x)


def reduce(
    combine: Combine,
    inputs: Sequence[Node],
    axes: Sequence[int],
    dtype: DTypeLike,
    *,
    term: Formula = unchanged,
    finish: Formula = unchanged,
    saturate: bool = False,
    clamp: Clamp = None,
) -> Node:
    """`finish(term(*inputs) combined over axes)`, without those axes, none of which may be empty."""
    terms = Expression.trace(term, [x.dtype for x in inputs])
    limited, limits = _limited(finish, np.dtype(dtype), clamp, saturate)
    last = Expression.trace(limited, [terms.dtype])
    return Node.of(operators.Reduction(combine, tuple(axes), terms, last, np.dtype(dtype), limits), *inputs)


def pool(x: Node, window: Window, *, average: bool, clamp: Clamp = None) -> Node:
    return Node.of(operators.Pooling(window, average, clamp), x)


def softmax(x: Node, dtype: DTypeLike, scale: float = 1.0) -> Node:
    """Along the last axis. For bytes, `scale` is the step between stored values, times any beta."""
    return Node.of(operators.Softmax(scale, np.dtype(dtype)), x)


def copy(x: Node) -> Node:
    return Node.of(operators.Copy(), x)


def concatenate(parts: Sequence[Node], axis: int) -> Node:
    joined = Node.of(operators.Concatenation(axis + parts[0].ndim if axis < 0 else axis), *parts)
    arrays = [part.data for part in parts if part.data is not None]
    if len(parts) == 1:
        return parts[0]
    return constant(np.concatenate(arrays, axis)) if len(arrays) == len(parts) else joined


def stack(parts: Sequence[Node], axis: int) -> Node:
    """Joins tensors of one shape along a new axis, which is not negative."""
    return concatenate([part[(*[slice(None)] * axis, None)] for part in parts], axis)


def pad(x: Node, widths: Sequence[Sequence[int]], value: float) -> Node:
    """`x` with the stored value `value` before and after each axis."""
    pairs = tuple((int(before), int(after)) for before, after in widths)
    padded = Node.of(operators.Padding(pairs, value), x)
    if padded.shape == x.shape:
        return x
    return padded if x.data is None else constant(np.pad(x.data, pairs, constant_values=value))


def gather(x: Node, indices: Node, axis: int) -> Node:
    """NumPy's `take`, for int32 indices of any shape that are not negative."""
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    gathered = Node.of(operators.Gather(axis), x, indices.reshape([indices.size]))
    if indices.data is None:
        return gathered.reshape(shape)
    known, count = indices.data.ravel(), x.shape[axis]
    for index in known[(known < 0) | (known >= count)][:1]:
        require(False, f"index {index} is out of range for an axis of {count}")
    if x.data is not None:
        return constant(np.take(x.data, indices.data, axis))
    return (_as_view(x, known, axis) or gathered).reshape(shape)


def _as_view(x: Node, indices: NDArray[Any], axis: int) -> Node | None:
    """The gather as a view, if the indices are evenly spaced and each is repeated equally often."""
    before = (slice(None),) * axis
    if not indices.size:
        return x[(*before, slice(0))]
    repeats = int(np.argmax(np.append(indices != indices[0], True)))
    distinct = indices[::repeats].tolist()
    step = distinct[1] - distinct[0] if len(distinct) > 1 else 1
    spaced = range(distinct[0], distinct[0] + step * len(distinct), step)
    if not np.array_equal(np.repeat(spaced, repeats), indices):
        return None
    picked = x[(*before, slice(spaced.start, spaced.stop if spaced.stop >= 0 else None, step), None)]
    return picked.broadcast_to((*picked.shape[: axis + 1], repeats, *picked.shape[axis + 2 :]))
