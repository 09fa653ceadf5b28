"""NumPy's element-wise operations on tensors that have no scale."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from polaris import ir
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.expression import Formula
from polaris.ir.expression.formula import Scalar

Bounds = tuple[float | None, float | None]
"""The least and greatest stored results. None leaves that side open."""


def unchanged(x: Node) -> Node:
    """As a graph's output, it is a copy, which is safe even where the two overlap."""
    return x


def clip(x: Scalar, bounds: Bounds) -> Scalar:
    low, high = bounds
    x = x if low is None else f.maximum(x, low)
    return x if high is None else f.minimum(x, high)


def apply(formula: Formula, inputs: Sequence[Node], dtype: DTypeLike, bounds: Bounds = (None, None)) -> Node:
    """`clip(formula(*inputs))`. An integer wraps to its type before it is clipped."""
    stored = np.dtype(dtype)

    def clipped(*values: Scalar) -> Scalar:
        result = formula(*values)
        if bounds != (None, None) and stored.kind in "iu" and stored.itemsize < 4:
            least, most = int(np.iinfo(stored.name).min), int(np.iinfo(stored.name).max)
            result = ((result - least) & (most - least)) + least
        return clip(result, bounds)

    return ir.elementwise(clipped, inputs, stored)


def where(condition: Node, a: Node, b: Node) -> Node:
    """`a` where `condition` is not zero, and `b` elsewhere."""

    def select(chosen: Scalar, first: Scalar, second: Scalar) -> Scalar:
        return f.where(chosen if condition.dtype == bool else chosen != 0, first, second)

    left, right = as_bits(a), as_bits(b)
    return ir.elementwise(select, [condition, left, right], left.dtype).bitcast(a.dtype)


def as_bits(x: Node) -> Node:
    """The same memory as integers, which every lane can move."""
    return x.bitcast(f"i{x.dtype.itemsize}")


def astype(x: Node, dtype: DTypeLike) -> Node:
    """As NumPy's, except that a float saturates on becoming an integer, and a NaN gives 0."""
    stored = np.dtype(dtype)

    def converted(value: Scalar) -> Scalar:
        if stored.kind == "b":
            return value != 0
        return f.to_float(value) if stored.kind == "f" else f.to_integer(value)

    return x if x.dtype == stored else ir.elementwise(converted, [x], stored, saturate=x.dtype.kind == "f")
