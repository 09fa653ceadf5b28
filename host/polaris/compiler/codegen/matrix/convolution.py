"""A convolution in the form that the matrix engine takes, and the parts that it is cut into."""

from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from numpy.typing import NDArray

from polaris.compiler.view import View
from polaris.ir.requantization import Requantization
from polaris.ir.window import Window, WindowAxis
from polaris.isa import Config, Matrix

Operand = View | NDArray[Any]
"""An array on the device, or a constant."""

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


class Filter(NamedTuple):
    """How a depthwise pass runs along a row as an FIR filter. See `isa.Matrix`."""

    hop: int
    tail: int

    @staticmethod
    def along(across: WindowAxis, config: Config) -> "Filter | None":
        """None if a pass for each tap is as quick, or the only way."""
        hop, rest = divmod(across.stride, across.dilation)
        if rest or not hop < across.kernel <= min(config.bus_bytes, Matrix.highest("hop")):
            return None
        # Taps in the padding at a row's end can share their cycles with those at the next row's start.
        shared = min(across.before, across.after) // across.dilation
        return Filter(hop, across.kernel - min(max(shared, 0), across.kernel - 1))
