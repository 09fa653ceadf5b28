"""A convolution in the form that the matrix engine takes, and the parts that it is cut into."""

from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from typing_extensions import NamedTuple  # Python 3.10's cannot be generic.

from polaris.compiler.view import View
from polaris.ir.requantization import Requantization
from polaris.ir.window import Window

Operand = View | NDArray[Any]
"""An array on the device, or a constant."""

TURN = (0, 2, 1, 3)
"""Exchanges the rows and columns of images, or of filters."""

_Array = TypeVar("_Array", covariant=True)


class Limb(NamedTuple, Generic[_Array]):
    """One byte of every element of an array, and the same byte of its zero point."""

    data: _Array
    zero: int


class Piece(NamedTuple):
    """The part of a kernel that one command sums over."""

    rows: range
    columns: range
    depth: range


@dataclass(frozen=True, eq=False)
class Convolution:
    """One group of channels, or all of a depthwise layer. Channels are adjacent in `inputs` and `out`."""

    inputs: list[Limb[View]]
    """NHWC, the least significant limb first."""
    weights: list[Limb[Operand]]
    """OHWI. On the device, either O or, unless `depthwise`, I is the adjacent axis."""
    bias: Operand | None
    out: View
    window: Window
    depthwise: bool
    requantization: Requantization

    @property
    def depth(self) -> int:
        return self.weights[0].data.shape[3]

    @property
    def terms(self) -> list[tuple[int, int]]:
        """The pairs of input and weight limbs whose products reach into 32 bits, the weightiest first."""
        pairs = [(i, j) for i in range(len(self.inputs)) for j in range(len(self.weights)) if i + j < 4]
        return sorted(pairs, key=sum, reverse=True)

    @property
    def taps_adjoin(self) -> bool:
        """Whether a kernel row's bytes are adjacent on the chip, so that passes can run across its taps."""
        x = self.inputs[0].data
        return self.window.across.dilation == 1 and (not x.on_chip or x.strides[2] == self.depth)

    def turned(self) -> "Convolution":
        """With rows and columns exchanged."""
        return replace(
            self,
            inputs=[Limb(data.transpose(TURN), zero) for data, zero in self.inputs],
            weights=[Limb(data.transpose(TURN), zero) for data, zero in self.weights],
            out=self.out.transpose(TURN),
            window=self.window.turned(),
        )

    def heightened(self, kernel_rows: int) -> "Convolution":
        """With that many rows in its kernel, the new ones standing for zero. The weights must be constant."""
        down = self.window.down
        more = (0, 0), (0, kernel_rows - down.kernel), (0, 0), (0, 0)
        down = down._replace(kernel=kernel_rows, after=down.after + kernel_rows - down.kernel)
        return replace(
            self,
            weights=[
                Limb(
                    np.pad(np.asarray(data).view(np.uint8), more, constant_values=zero).view(data.dtype), zero
                )
                for data, zero in self.weights
            ],
            window=Window(down, self.window.across),
        )

    def band(self, rows: range) -> "Convolution":
        """What gives just those rows of the result."""
        taken, down = self.window.down.part(rows, range(self.window.down.kernel))
        return replace(
            self,
            inputs=[Limb(data[:, taken], zero) for data, zero in self.inputs],
            out=self.out[:, rows.start : rows.stop],
            window=Window(down, self.window.across),
        )
