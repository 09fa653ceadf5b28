"""Operators that take each element on its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris._quant import Quant
from polaris.ir.expression.expression import Expression
from polaris.ir.operators.base import (
    Operator,
    Reaches,
    Shape,
    TensorType,
    broadcast,
    broadcast_reach,
    require,
)
from polaris.isa.vector import STREAMS


@dataclass(frozen=True, eq=False)
class _Map(Operator):
    def reaches(self, axis: int, inputs: Sequence[Shape], result: Shape) -> Reaches | None:
        return [broadcast_reach(axis, shape, result) for shape in inputs]


@dataclass(frozen=True, eq=False)
class Elementwise(_Map):
    """`expression` of up to three inputs, which broadcast."""

    expression: Expression
    dtype: np.dtype
    clamp: tuple[int, int] | None = None
    """Limits what is stored in an integer narrower than a word. Without it, that wraps."""

    def infer(self, *inputs: TensorType) -> TensorType:
        require(0 < len(inputs) < STREAMS, f"an expression has 1 to {STREAMS - 1} inputs, not {len(inputs)}")
        self.expression.require_types([x.dtype for x in inputs], self.dtype)
        return TensorType(broadcast(*(x.shape for x in inputs)), self.dtype)


@dataclass(frozen=True, eq=False)
class Table(_Map):
    """A function of one byte. Entry `i` is the result for the input whose bits are those of `i`."""

    entries: NDArray[Any]

    def infer(self, *inputs: TensorType) -> TensorType:
        (x,) = inputs
        require(x.dtype.itemsize == 1 and self.entries.shape == (256,), "a table has 256 entries, for bytes")
        return TensorType(x.shape, self.entries.dtype)


@dataclass(frozen=True, eq=False)
class Convert(_Map):
    """From floats to the stored form of `quant`, which has one scale, or from that form to float32.

    It is an operator of its own so that, at a graph's edge, the host can do it for a core without floats.
    """

    quant: Quant
    ties_to_even: bool = False

    def infer(self, *inputs: TensorType) -> TensorType:
        (x,) = inputs
        require(x.dtype.kind == "f" or x.dtype == self.quant.dtype, f"{x} is not stored as {self.quant}")
        return TensorType(x.shape, self.quant.dtype if x.dtype.kind == "f" else np.dtype(np.float32))

    def of_array(self, array: NDArray[Any]) -> NDArray[Any]:
        """The result, worked out on the host."""
        quant = self.quant
        if array.dtype.kind != "f":
            return quant.dequantize(array)
        if not self.ties_to_even:
            return quant.quantize(array)
        require(not np.isnan(array).any(), "a NaN has no quantized value")
        with np.errstate(over="ignore"):
            steps = np.rint(array.astype(np.float32) / np.float32(quant.scale)).astype(np.float64)
        limits = np.iinfo(quant.dtype)
        return np.asarray(np.clip(steps + quant.zero_point, limits.min, limits.max)).astype(quant.dtype)
