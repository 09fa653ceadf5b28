"""Operators that show the same elements another way. They move no data wherever strides can express them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris.ir.operators.base import Operator, Shape, TensorType, broadcast, require


@dataclass(frozen=True, eq=False)
class Viewing(Operator):
    def of_array(self, array: NDArray[Any]) -> NDArray[Any]:
        """The result for a constant."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Slice(Viewing):
    """The indices in `ranges`, which has one for each axis."""

    ranges: tuple[range, ...]

    @property
    def index(self) -> tuple[slice, ...]:
        return tuple(
            slice(part.start, part.stop if part.stop >= 0 else None, part.step) if part else slice(0)
            for part in self.ranges
        )

    def infer(self, *inputs: TensorType) -> TensorType:
        (x,) = inputs
        picked = tuple(len(range(count)[part]) for count, part in zip(x.shape, self.index, strict=True))
        require(picked == tuple(map(len, self.ranges)), f"the slice lies outside the shape {x.shape}")
        return TensorType(picked, x.dtype)

    def of_array(self, array: NDArray[Any]) -> NDArray[Any]:
        return array[self.index]


@dataclass(frozen=True, eq=False)
class Transpose(Viewing):
    axes: tuple[int, ...]

    def infer(self, *inputs: TensorType) -> TensorType:
        (x,) = inputs
        rank = len(x.shape)
        require(sorted(self.axes) == list(range(rank)), f"{self.axes} is not an order of {rank} axes")
        return TensorType(tuple(x.shape[axis] for axis in self.axes), x.dtype)

    def of_array(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.transpose(self.axes)


@dataclass(frozen=True, eq=False)
class Reshape(Viewing):
    shape: Shape

    def infer(self, *inputs: TensorType) -> TensorType:
        (x,) = inputs
        fits = math.prod(self.shape) == x.size and min(self.shape, default=0) >= 0
        require(fits, f"a tensor of shape {x.shape} cannot take the shape {self.shape}")
        return TensorType(self.shape, x.dtype)

    def of_array(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Broadcast(Viewing):
    shape: Shape

    def infer(self, *inputs: TensorType) -> TensorType:
        (x,) = inputs
        require(broadcast(x.shape, self.shape) == self.shape, f"{x.shape} does not broadcast to {self.shape}")
        return TensorType(self.shape, x.dtype)

    def of_array(self, array: NDArray[Any]) -> NDArray[Any]:
        return np.broadcast_to(array, self.shape)


@dataclass(frozen=True, eq=False)
class Bitcast(Viewing):
    """The same bytes as another type. As in NumPy's `view`, another width changes the last axis."""

    dtype: np.dtype

    def infer(self, *inputs: TensorType) -> TensorType:
        (x,) = inputs
        if x.dtype.itemsize == self.dtype.itemsize:
            return TensorType(x.shape, self.dtype)
        count, rest = divmod(math.prod(x.shape[-1:]) * x.dtype.itemsize, self.dtype.itemsize)
        require(x.shape and not rest, f"the rows of {x} are not whole elements of {self.dtype}")
        return TensorType((*x.shape[:-1], count), self.dtype)

    def of_array(self, array: NDArray[Any]) -> NDArray[Any]:
        same_width = array.itemsize == self.dtype.itemsize
        return (array if same_width else np.ascontiguousarray(array)).view(self.dtype)
