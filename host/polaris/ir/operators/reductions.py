"""Operators that combine many elements into each result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from polaris.ir.expression.expression import Expression
from polaris.ir.operators.base import (
    Operator,
    Reach,
    Reaches,
    Shape,
    TensorType,
    broadcast,
    broadcast_reach,
    require,
    same_index,
)
from polaris.ir.window import Window
from polaris.isa.vector import STREAMS


class Combine(Enum):
    """How terms are combined, in any order, as wrapping int32 or as float32."""

    SUM = auto()
    PRODUCT = auto()
    MAXIMUM = auto()
    MINIMUM = auto()


@dataclass(frozen=True, eq=False)
class Reduction(Operator):
    """`finish(term(*inputs) combined over axes)`. The inputs broadcast, and the result drops `axes`."""

    combine: Combine
    axes: tuple[int, ...]
    term: Expression
    finish: Expression
    dtype: np.dtype
    clamp: tuple[int, int] | None = None
    """As for `Elementwise`."""

    def infer(self, *inputs: TensorType) -> TensorType:
        require(0 < len(inputs) < STREAMS, f"a reduction has 1 to {STREAMS - 1} inputs, not {len(inputs)}")
        shape = broadcast(*(x.shape for x in inputs))
        valid = all(0 <= axis < len(shape) and shape[axis] for axis in self.axes)
        require(valid and len(set(self.axes)) == len(self.axes), f"{shape} has no axes {self.axes} to reduce")
        self.term.require_types([x.dtype for x in inputs], self.term.dtype)
        self.finish.require_types([self.term.dtype], self.dtype)
        return TensorType(tuple(n for axis, n in enumerate(shape) if axis not in self.axes), self.dtype)

    def reaches(self, axis: int, inputs: Sequence[Shape], result: Shape) -> Reaches | None:
        whole = broadcast(*inputs)
        kept = [at for at in range(len(whole)) if at not in self.axes]
        return [broadcast_reach(kept[axis], shape, whole) for shape in inputs]


@dataclass(frozen=True, eq=False)
class Pooling(Operator):
    """The maximum or the average of each window of NHWC images. Padding is left out of both.

    An average of integers rounds to the nearest, with ties away from zero.
    """

    window: Window
    average: bool
    clamp: tuple[float, float] | None = None
    """The least and greatest stored results."""

    def infer(self, *inputs: TensorType) -> TensorType:
        (x,) = inputs
        fits = len(x.shape) == 4 and x.shape[1:3] == tuple(axis.size for axis in self.window)
        require(fits, f"the window does not fit images of shape {x.shape}")
        return TensorType((x.shape[0], *self.window.output, x.shape[3]), x.dtype)

    def reaches(self, axis: int, inputs: Sequence[Shape], result: Shape) -> Reaches | None:
        return [Reach(axis, self.window[axis - 1]) if axis in (1, 2) else same_index(axis, result)]

    def band(self, axis: int, indices: range, rank: int) -> "Pooling":
        return replace(self, window=self.window.band(axis - 1, indices)) if axis in (1, 2) else self


@dataclass(frozen=True, eq=False)
class Softmax(Operator):
    """`exp(scale * x) / sum(exp(scale * x))` along the last axis, for `scale >= 0`.

    Bytes take gemmlowp's fixed-point form, and the results span all of `dtype`, which has 8 or 16 bits.
    """

    scale: float
    dtype: np.dtype

    def infer(self, *inputs: TensorType) -> TensorType:
        (x,) = inputs
        floats = x.dtype.kind == self.dtype.kind == "f"
        fixed = x.dtype.itemsize == 1 and self.dtype.kind in "iu" and self.dtype.itemsize <= 2
        require(x.shape and (floats or fixed), f"there is no softmax from {x} to {self.dtype}")
        return TensorType(x.shape, self.dtype)

    def reaches(self, axis: int, inputs: Sequence[Shape], result: Shape) -> Reaches | None:
        return [same_index(axis, result)] if axis < len(result) - 1 else None
