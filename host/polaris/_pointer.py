"""Pointers into device memory, which know the allocation that they belong to."""

import numbers
from dataclasses import dataclass

from polaris import _check as check
from polaris._errors import InvalidError
from polaris.compiler.view import View
from polaris.runtime.runtime import Runtime


class Allocation:
    """A block of device memory, given back by `free`."""

    def __init__(self, runtime: Runtime, size_bytes: int) -> None:
        self.runtime = runtime
        self.size_bytes = size_bytes
        self.address = runtime.allocate(size_bytes)
        self.live = True

    def free(self) -> None:
        if self.live:
            self.live = False
            self.runtime.free(self.address)


class Storage(Allocation):
    """A tensor's memory, given back when the last view of it and the last pointer into it have gone."""

    def __init__(self, runtime: Runtime, size_bytes: int) -> None:
        super().__init__(runtime, size_bytes)
        runtime.free_with(self, self.address)


@dataclass(frozen=True, repr=False)
class Pointer:
    """An address in device memory. `ptr + nbytes` moves it, and `int(ptr)` is the address."""

    _allocation: Allocation
    _offset: int = 0

    def __int__(self) -> int:
        return self._allocation.address + self._offset

    def __add__(self, nbytes: int) -> "Pointer":
        return Pointer(
            self._allocation, self._offset + check.integer("a pointer's offset", nbytes, -(1 << 63))
        )

    __radd__ = __add__

    def __sub__(self, other: "int | Pointer") -> "Pointer | int":
        if isinstance(other, Pointer):
            return int(self) - int(other)
        return self + -int(other) if isinstance(other, numbers.Integral) else NotImplemented

    def __repr__(self) -> str:
        state = f"byte {self._offset} of {self._allocation.size_bytes}" if self._allocation.live else "freed"
        return f"<Pointer {int(self):#x}, {state}>"


def allocation_of(name: str, pointer: object, runtime: Runtime) -> Allocation:
    """The live allocation that the argument `name` points into."""
    if not isinstance(pointer, Pointer):
        raise InvalidError(f"{name} must be a device pointer, not {type(pointer).__name__}")
    if pointer._allocation.runtime is not runtime:
        raise InvalidError(f"{name} belongs to another context")
    if not pointer._allocation.live:
        raise InvalidError(f"{name} was already freed")
    return pointer._allocation


def locate(name: str, pointer: Pointer, runtime: Runtime, layout: View) -> View:
    """`layout`, whose address counts from `pointer`, once it is known to lie within the allocation."""
    if pointer is None and layout.size == 0:
        return layout
    allocation = allocation_of(name, pointer, runtime)
    view = View(None, int(pointer) + layout.address, layout.shape, layout.strides, layout.dtype)
    if view.size == 0:
        return view
    _, start, stop = view.span
    start, stop = start - allocation.address, stop - allocation.address
    if start < 0 or stop > allocation.size_bytes:
        raise InvalidError(
            f"{name} would be accessed from byte {start:,} up to {stop:,}, "
            f"outside its allocation of {allocation.size_bytes:,} bytes"
        )
    if view.address % view.dtype.itemsize:
        raise InvalidError(f"{name} must be aligned to {view.dtype.itemsize} bytes for {view.dtype}")
    return view
