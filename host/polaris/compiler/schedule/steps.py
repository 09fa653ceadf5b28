"""What a schedule is made of."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polaris.compiler.view import View
from polaris.ir import Layer, WindowAxis
from polaris.ir.operators import Operator, Weighted
from polaris.ir.operators.base import Reach, Reaches, Shape, same_index


@dataclass(eq=False)
class Buffer:
    """Memory for a tensor, which all of its views share."""

    name: str
    size_bytes: int
    home: View | None = None
    """Its bytes in device memory, if the schedule has no say: for an input, an output or state."""
    overwrites: bool = False
    """Whether writing it destroys values that earlier steps read, so that it must wait for all of them."""


class Place(NamedTuple):
    """An array in a buffer. The view's address counts from the buffer's start."""

    buffer: Buffer
    view: View

    @property
    def shape(self) -> tuple[int, ...]:
        return self.view.shape

    @property
    def dtype(self) -> np.dtype:
        return self.view.dtype


Operand = Place | NDArray[Any]
"""An array on the device, or a constant."""


@dataclass(frozen=True, eq=False)
class Unfold(Operator):
    """Gives each place of a window along the rows of NHWC images a pixel, which holds all that it covers.

    No graph has one: `narrow` makes them. Padding is the stored value `zero`.
    """

    across: WindowAxis
    zero: int

    def reaches(self, axis: int, inputs: Sequence[Shape], result: Shape) -> Reaches | None:
        if axis == 2:
            return [Reach(axis, self.across)]
        return [same_index(axis, inputs[0])] if axis < 2 else None

    def band(self, axis: int, indices: range, rank: int) -> "Unfold":
        return (
            Unfold(self.across.part(indices, range(self.across.kernel))[1], self.zero) if axis == 2 else self
        )


@dataclass(frozen=True, eq=False)
class Step:
    """An operator that needs commands, with the places of its operands."""

    operator: Operator
    inputs: tuple[Operand, ...]
    output: Place
    layer: Layer | None

    @property
    def on_array(self) -> bool:
        return isinstance(self.operator, Weighted) and self.output.dtype.kind != "f"

    @property
    def macs(self) -> int:
        return self.operator.macs([x.shape for x in self.inputs], self.output.shape)

    def places(self) -> Iterator[Place]:
        """The inputs that are on the device, and then the output."""
        return (x for x in (*self.inputs, self.output) if isinstance(x, Place))
