"""NumPy's reductions of tensors that have no scale."""

import math
import operator
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from polaris import ir
from polaris.ir import Combine, Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar

_PLAIN = {"sum": Combine.SUM, "prod": Combine.PRODUCT, "max": Combine.MAXIMUM, "min": Combine.MINIMUM}
_IOTA_ROW = 1024


def reduce_axes(name: str, x: Node, axes: Sequence[int], dtype: DTypeLike) -> Node:
    """`sum`, `prod`, `mean`, `max`, `min`, `any`, `all`, `argmax` or `argmin`, without `axes`."""
    if name == "mean":
        share = 1 / math.prod(x.shape[axis] for axis in axes)
        return ir.reduce(Combine.SUM, [x], axes, dtype, term=f.to_float, finish=lambda total: total * share)
    if name in ("any", "all"):
        combine = Combine.MAXIMUM if name == "any" else Combine.MINIMUM
        return ir.reduce(combine, [x], axes, dtype, term=lambda value: value != 0)
    if name.startswith("arg"):
        return _position(_PLAIN[name.removeprefix("arg")], x, sorted(axes))
    return ir.reduce(_PLAIN[name], [x], axes, dtype)


def cumulative_sum(x: Node, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Node:
    """Running sums, each without its own element if `exclusive`. Each round doubles how far they reach."""

    def shifted(values: Node, distance: int) -> Node:
        widths = [(distance if at == axis else 0, 0) for at in range(x.ndim)]
        return ir.pad(values[(*before, slice(max(x.shape[axis] - distance, 0)))], widths, 0)

    before = (slice(None),) * axis
    order = (*before, slice(None, None, -1 if reverse else 1))
    sums = shifted(x[order], 1) if exclusive and x.size else x[order]
    for bit in range(max(x.shape[axis] - 1, 0).bit_length()):
        sums = ir.elementwise(operator.add, [sums, shifted(sums, 1 << bit)], x.dtype)
    return sums[order]


def kept(reduced: Node, x: Node, axes: Sequence[int]) -> Node:
    """A reduction of `x` with an axis of 1 for each of `axes`, so that it broadcasts against `x`."""
    return reduced.reshape([1 if axis in axes else count for axis, count in enumerate(x.shape)])


def iota(count: int) -> Node:
    """The int32 numbers from 0 up to `count`. A long run is computed, so that it takes few constants."""
    row = ir.constant(np.arange(min(count, _IOTA_ROW)), np.int32)
    if count <= _IOTA_ROW:
        return row
    starts = ir.constant(np.arange(0, count, _IOTA_ROW), np.int32)
    return ir.elementwise(operator.add, [starts[:, None], row], np.int32).reshape([-1])[:count]


def _position(extreme: Combine, x: Node, axes: Sequence[int]) -> Node:
    """Finds the extreme, and then the least index that has it. `axes` count as one, in row-major order."""

    def candidate(value: Scalar, best: Scalar, index: Scalar) -> Scalar:
        is_best = (value == best) | (value != value) if value.is_float else value == best
        return f.where(is_best, index, np.iinfo(np.int32).max)

    along = [count if axis in axes else 1 for axis, count in enumerate(x.shape)]
    indices = iota(math.prod(along)).reshape(along)
    extremes = kept(ir.reduce(extreme, [x], axes, x.dtype), x, axes)
    return ir.reduce(Combine.MINIMUM, [x, extremes, indices], axes, np.int32, term=candidate)
