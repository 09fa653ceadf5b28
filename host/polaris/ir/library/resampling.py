"""Results that are picked or blended from places along an axis: padding from the edges, and resizing."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris.ir import Node
from polaris.ir.expression import formula as f


def pad_from_edges(
    x: Node, widths: Sequence[Sequence[int]], mode: Literal["reflect", "symmetric", "edge", "wrap"]
) -> Node:
    """NumPy's `pad` in one of the modes that repeat elements."""
    for axis, (before, after) in enumerate(widths):
        if before or after:
            x = ir.gather(
                x, ir.constant(np.pad(np.arange(x.shape[axis]), (before, after), mode), np.int32), axis
            )
    return x


def blend(x: Node, axis: int, indices: NDArray[Any], weights: NDArray[Any]) -> Node:
    """Along `axis`, result `i` is the sum of `x[indices[i, tap]] * weights[i, tap]` over the taps.

    Float weights give float32. Integer weights are for integers, and give wrapping int32.
    """
    dtype = np.float32 if weights.dtype.kind == "f" else np.int32

    def added(value: f.Scalar, weight: f.Scalar, *so_far: f.Scalar) -> f.Scalar:
        return functools.reduce(
            operator.add, so_far, (f.to_float(value) if weight.is_float else value) * weight
        )

    total: list[Node] = []
    for places, factors in zip(indices.T, weights.T, strict=True):
        column = ir.constant(factors.reshape(-1, *[1] * (x.ndim - 1 - axis)), dtype)
        total = [
            ir.elementwise(added, [ir.gather(x, ir.constant(places, np.int32), axis), column, *total], dtype)
        ]
    return total[0]


def interpolate(x: Node, axis: int, positions: NDArray[Any], bits: int | None = None) -> Node:
    """float32, linear between the two elements around each position. Positions stop at the ends.

    With `bits`, it is for integers, and gives int32 with that many bits of fraction.
    """
    inside = np.clip(positions, 0, x.shape[axis] - 1)
    below = np.floor(inside)
    whole, share = 1, inside - below
    if bits is not None:
        whole, share = 1 << bits, np.rint(np.ldexp(share, bits)).astype(np.int32)
    return blend(x, axis, np.stack([below, np.ceil(inside)], 1), np.stack([whole - share, share], 1))
