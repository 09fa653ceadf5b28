"""What every operator can say about itself."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polaris._errors import InvalidError
from polaris.ir.window import WindowAxis

Shape = tuple[int, ...]


class TensorType(NamedTuple):
    """The shape and the stored type. Scales and zero points are not part of it: operators carry them."""

    shape: Shape
    dtype: np.dtype

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Reach(NamedTuple):
    """Which indices of an input's `axis` lie under each index of an axis of the result."""

    axis: int
    window: WindowAxis


Reaches = Sequence[Reach | None]
"""One for each input. None is for an input that every band needs whole."""


@dataclass(frozen=True, eq=False)
class Operator:
    """A function from tensors to one tensor.

    A *band* is a range of indices along one axis of the result, with all of every other axis.
    """

    def infer(self, *inputs: TensorType) -> TensorType:
        """The result's type. Raises `InvalidError` if the inputs do not suit the operator."""
        raise NotImplementedError

    def reaches(self, axis: int, inputs: Sequence[Shape], result: Shape) -> Reaches | None:
        """What a band along `axis` needs of each input, or None if the result cannot be cut there."""
        return None

    def band(self, axis: int, indices: range, rank: int) -> "Operator":
        """The operator that gives those indices of one of `rank` axes, from the inputs that they reach."""
        return self

    def macs(self, inputs: Sequence[Shape], result: Shape) -> int:
        """Multiply-accumulates, padding taps included."""
        return 0


def require(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidError(problem)


def broadcast(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise InvalidError(f"the shapes {' and '.join(map(str, shapes))} do not broadcast") from None


def same_index(axis: int, shape: Shape) -> Reach:
    """For an input whose index along `axis` is that of the result."""
    return Reach(axis, WindowAxis(shape[axis]))


def broadcast_reach(axis: int, shape: Shape, result: Shape) -> Reach | None:
    """For an input that is broadcast to `result`."""
    own = axis - len(result) + len(shape)
    return same_index(own, shape) if own >= 0 and shape[own] == result[axis] else None
