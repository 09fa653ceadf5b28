"""Strided arrays in the device's memories."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from polaris.isa import Space


class Region(NamedTuple):
    """A part of device memory, whose addresses count from one of the core's base registers."""

    base: int

    def __str__(self) -> str:
        return dict(enumerate(_REGION_NAMES)).get(self.base, f"region {self.base}")


_REGION_NAMES = "constants", "arena", "state", "inputs", "outputs"
CONSTANTS, ARENA, STATE, INPUTS, OUTPUTS = map(Region, range(len(_REGION_NAMES)))

Memory = Space | Region | None
"""None is for addresses that no command can use yet: a tensor's own, or those within a buffer."""


class Span(NamedTuple):
    """The bytes from `start` up to `stop`."""

    space: Memory
    start: int
    stop: int

    def overlaps(self, other: "Span") -> bool:
        return self.space == other.space and max(self.start, other.start) < min(self.stop, other.stop)


@dataclass(frozen=True)
class View:
    """An array in an on-chip memory or in device memory. Strides are in bytes."""

    space: Memory
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype

    @staticmethod
    def packed(space: Memory, address: int, shape: Sequence[int], dtype: DTypeLike) -> "View":
        """A row-major array without gaps."""
        dtype = np.dtype(dtype)
        strides = tuple(dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return View(space, address, tuple(shape), strides, dtype)

    @property
    def on_chip(self) -> bool:
        return isinstance(self.space, Space)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def size_bytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_packed(self) -> bool:
        return self.size == 0 or merge_axes(self)[0].strides in ((), (self.dtype.itemsize,))

    @property
    def span(self) -> Span:
        """From the lowest byte to the highest, gaps included."""
        start = last = self.address
        if 0 in self.shape:
            return Span(self.space, start, start)
        for count, stride in zip(self.shape, self.strides, strict=True):
            if stride < 0:
                start += (count - 1) * stride
            else:
                last += (count - 1) * stride
        return Span(self.space, start, last + self.dtype.itemsize)

    def __getitem__(self, index: int | slice | tuple[int | slice | None, ...] | None) -> "View":
        """NumPy's basic indexing, without `...`. Integers must be in range, and not negative."""
        address, shape, strides, axis = self.address, [], [], 0
        for item in index if isinstance(index, tuple) else (index,):
            if item is None:
                shape.append(1)
                strides.append(0)
                continue
            if isinstance(item, slice):
                picked = range(self.shape[axis])[item]
                shape.append(len(picked))
                strides.append(picked.step * self.strides[axis])
                item = picked.start if picked else 0
            address += item * self.strides[axis]
            axis += 1
        return View(
            self.space, address, (*shape, *self.shape[axis:]), (*strides, *self.strides[axis:]), self.dtype
        )

    def transpose(self, axes: Sequence[int]) -> "View":
        return replace(
            self, shape=tuple(self.shape[a] for a in axes), strides=tuple(self.strides[a] for a in axes)
        )

    def broadcast_to(self, shape: Sequence[int]) -> "View":
        strides = [
            0 if count == 1 else stride for count, stride in zip(self.shape, self.strides, strict=True)
        ]
        return replace(self, shape=tuple(shape), strides=(*[0] * (len(shape) - len(strides)), *strides))

    def reshape(self, shape: Sequence[int]) -> "View | None":
        """The same elements in another shape, or None if that takes a copy."""
        if self.size <= 1:
            return View.packed(self.space, self.address, shape, self.dtype)
        (merged,) = merge_axes(self)
        runs = list(zip(merged.shape, merged.strides, strict=True))
        strides, left, stride = [], 1, 0
        for count in reversed(shape):
            if left == 1 and runs:
                left, stride = runs.pop()
            if left % count:
                return None
            strides.append(stride)
            left, stride = left // count, stride * count
        return replace(self, shape=tuple(shape), strides=tuple(reversed(strides)))

    def bitcast(self, dtype: np.dtype) -> "View | None":
        """As NumPy's `view`, or None if the width changes and the last axis has gaps."""
        if dtype.itemsize == self.dtype.itemsize:
            return replace(self, dtype=dtype)
        if self.shape[-1] > 1 and self.strides[-1] != self.dtype.itemsize:
            return None
        shape = (*self.shape[:-1], self.shape[-1] * self.dtype.itemsize // dtype.itemsize)
        return View(self.space, self.address, shape, (*self.strides[:-1], dtype.itemsize), dtype)

    def counted_from(self, memory: "View") -> "View":
        """This view, if its address counts from the start of `memory`."""
        return View(memory.space, memory.address + self.address, self.shape, self.strides, self.dtype)

    def coincides(self, other: "View") -> bool:
        """Whether each element lies exactly on the same element of the other."""
        if (self.space, self.address, self.shape) != (other.space, other.address, other.shape):
            return False
        first, second = merge_axes(self, other)
        return first.strides == second.strides and self.dtype.itemsize == other.dtype.itemsize

    def as_bytes(self) -> "View":
        """The same memory as uint8, with one more axis for the bytes of an element."""
        shape = (*self.shape, self.dtype.itemsize)
        return View(self.space, self.address, shape, (*self.strides, 1), np.dtype(np.uint8))


def merge_axes(*views: View) -> list[View]:
    """Views of one shape, with the fewest axes that walk each in the same order."""
    axes: list[tuple[int, list[int]]] = []
    for axis, count in enumerate(views[0].shape):
        if count == 1:
            continue
        strides = [view.strides[axis] for view in views]
        if axes and axes[-1][1] == [stride * count for stride in strides]:
            count *= axes.pop()[0]
        axes.append((count, strides))
    shape = tuple(count for count, _ in axes)
    return [
        View(view.space, view.address, shape, tuple(strides[i] for _, strides in axes), view.dtype)
        for i, view in enumerate(views)
    ]
