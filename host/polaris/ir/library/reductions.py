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
    beside = [1 if axis in axes else count for axis, count in enumerate(x.shape)]
    indices = iota(math.prod(along)).reshape(along)
    extremes = ir.reduce(extreme, [x], axes, x.dtype).reshape(beside)
    return ir.reduce(Combine.MINIMUM, [x, extremes, indices], axes, np.int32, term=candidate)
