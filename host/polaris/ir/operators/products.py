"""Sums of products. Integers run on the systolic array, and floats on the vector engine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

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
from polaris.ir.requantization import Requantization
from polaris.ir.window import Window


@dataclass(frozen=True, eq=False, kw_only=True)
class Weighted(Operator):
    """Takes data, weights and perhaps a bias for each channel, which is the last axis of the result.

    Integers of any width sum in wrapping int32, and give that sum or a byte, as `requantization` says.
    Floats sum in float32, and give `finish` of that sum.
    """

    dtype: np.dtype
    requantization: Requantization = Requantization()  # noqa: RUF009
    finish: Expression | None = None

    def _require_types(self, inputs: Sequence[TensorType], channels: int) -> None:
        x, w, *bias = inputs
        floats = x.dtype.kind == "f"
        require({w.dtype.kind == "f", self.dtype.kind == "f"} == {floats}, "floats and integers are mixed")
        fits = all(
            b.shape == (channels,) and (b.dtype.kind == "f" if floats else b.dtype == "i4") for b in bias
        )
        require(
            fits, f"the bias must be {'floats' if floats else 'int32'}, one for each of {channels} channels"
        )
        if not floats:
            rescales = self.requantization.rescale is not None
            require(self.dtype.itemsize == (1 if rescales else 4), "sums are int32, or rescaled to a byte")
            require(
                np.asarray(self.requantization.rescale).size in (1, channels), "each channel needs one ratio"
            )
            require(self.finish is None, "only sums of floats take an expression")

    def _for_channels(self, indices: range) -> Requantization:
        ratios = self.requantization.rescale
        if isinstance(ratios, np.ndarray) and ratios.size > 1:
            return replace(self.requantization, rescale=ratios[indices.start : indices.stop])
        return self.requantization


@dataclass(frozen=True, eq=False, kw_only=True)
class Convolution(Weighted):
    """NHWC images with OHWI filters. Padding adds nothing to a sum."""

    window: Window
    groups: int = 1

    def infer(self, *inputs: TensorType) -> TensorType:
        x, w = (tensor.shape for tensor in inputs[:2])
        down, across = self.window
        require(
            len(x) == len(w) == 4
            and x[1:] == (down.size, across.size, self.groups * w[3])
            and w[1:3] == (down.kernel, across.kernel)
            and w[0] % self.groups == 0,
            f"filters of shape {w} in {self.groups} groups do not fit images of shape {x}",
        )
        self._require_types(inputs, w[0])
        return TensorType((x[0], *self.window.output, w[0]), self.dtype)

    def reaches(self, axis: int, inputs: Sequence[Shape], result: Shape) -> Reaches | None:
        x, *others = inputs
        if axis < 3:
            reach = Reach(axis, self.window[axis - 1]) if axis else same_index(0, x)
            return [reach, *[None] * len(others)]
        if self.groups > 1 and not self.groups == x[3] == result[3]:
            return None
        return [same_index(3, x) if self.groups > 1 else None, *(same_index(0, shape) for shape in others)]

    def band(self, axis: int, indices: range, rank: int) -> "Convolution":
        if axis == 3:
            groups = len(indices) if self.groups > 1 else 1
            return replace(self, groups=groups, requantization=self._for_channels(indices))
        return replace(self, window=self.window.band(axis - 1, indices)) if axis else self

    def macs(self, inputs: Sequence[Shape], result: Shape) -> int:
        return math.prod(result) * math.prod(inputs[1][1:])


@dataclass(frozen=True, eq=False, kw_only=True)
class Product(Weighted):
    """`a @ b`, for stacks of matrices whose leading axes broadcast."""

    def infer(self, *inputs: TensorType) -> TensorType:
        a, b = (tensor.shape for tensor in inputs[:2])
        require(min(len(a), len(b)) >= 2 and a[-1] == b[-2], f"{a} and {b} cannot be multiplied")
        self._require_types(inputs, b[-1])
        return TensorType((*broadcast(a[:-2], b[:-2]), a[-2], b[-1]), self.dtype)

    def reaches(self, axis: int, inputs: Sequence[Shape], result: Shape) -> Reaches | None:
        a, b, *bias = inputs
        if axis == len(result) - 1:
            return [None, same_index(len(b) - 1, b), *(same_index(0, shape) for shape in bias)]
        in_stack = axis < len(result) - 2
        reaches = broadcast_reach(axis, a, result), broadcast_reach(axis, b, result) if in_stack else None
        return [*reaches, *[None] * len(bias)]

    def band(self, axis: int, indices: range, rank: int) -> "Product":
        return replace(self, requantization=self._for_channels(indices)) if axis == rank - 1 else self

    def macs(self, inputs: Sequence[Shape], result: Shape) -> int:
        return math.prod(result) * inputs[0][-1]
