"""Operators that place elements and do not change them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from polaris.ir.operators.base import Operator, Reach, Reaches, Shape, TensorType, require, same_index
from polaris.ir.window import WindowAxis


@dataclass(frozen=True, eq=False)
class Copy(Operator):
    """The input, in memory of its own."""

    def infer(self, *inputs: TensorType) -> TensorType:
        (x,) = inputs
        return x

    def reaches(self, axis: int, inputs: Sequence[Shape], result: Shape) -> Reaches | None:
        return [same_index(axis, result)]


@dataclass(frozen=True, eq=False)
class Concatenation(Operator):
    """The inputs end to end along `axis`. Where it can, each is computed straight into its place."""

    axis: int

    def infer(self, *inputs: TensorType) -> TensorType:
        first, axis = inputs[0], self.axis
        require(0 <= axis < len(first.shape), f"axis {axis} is out of range for {len(first.shape)} axes")
        others = {(len(x.shape), x.shape[:axis], x.shape[axis + 1 :], x.dtype) for x in inputs}
        require(len(others) == 1, f"the inputs differ in type, or in shape other than along axis {axis}")
        length = sum(x.shape[axis] for x in inputs)
        return TensorType((*first.shape[:axis], length, *first.shape[axis + 1 :]), first.dtype)


@dataclass(frozen=True, eq=False)
class Padding(Operator):
    """The input with the stored value `value` around it. `widths` has (before, after) for each axis."""

    widths: tuple[tuple[int, int], ...]
    value: float

    def infer(self, *inputs: TensorType) -> TensorType:
        (x,) = inputs
        fits = len(self.widths) == len(x.shape) and min(map(min, self.widths), default=0) >= 0
        require(fits, f"the padding {self.widths} is negative, or does not fit the shape {x.shape}")
        shape = tuple(count + sum(width) for count, width in zip(x.shape, self.widths, strict=True))
        return TensorType(shape, x.dtype)

    def reaches(self, axis: int, inputs: Sequence[Shape], result: Shape) -> Reaches | None:
        before, after = self.widths[axis]
        return [Reach(axis, WindowAxis(inputs[0][axis], before=before, after=after))]

    def band(self, axis: int, indices: range, rank: int) -> "Padding":
        # What is left over after the band's part of the input is filled, so only `before` matters.
        before = min(max(self.widths[axis][0] - indices.start, 0), len(indices))
        return replace(self, widths=(*self.widths[:axis], (before, 0), *self.widths[axis + 1 :]))


@dataclass(frozen=True, eq=False)
class Gather(Operator):
    """NumPy's `take(x, indices, axis)`, for one axis of int32 indices that are not negative.

    A computed index that is out of range ends the run with a fault, and reads nothing.
    """

    axis: int

    def infer(self, *inputs: TensorType) -> TensorType:
        x, indices = inputs
        require(0 <= self.axis < len(x.shape), f"axis {self.axis} is out of range for {len(x.shape)} axes")
        require(indices.dtype == np.int32 and len(indices.shape) == 1, f"the indices are {indices}")
        return TensorType((*x.shape[: self.axis], indices.size, *x.shape[self.axis + 1 :]), x.dtype)

    def reaches(self, axis: int, inputs: Sequence[Shape], result: Shape) -> Reaches | None:
        return [None, same_index(0, inputs[1])] if axis == self.axis else [same_index(axis, inputs[0]), None]
