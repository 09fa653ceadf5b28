"""The Polaris calls that allocate, fill and copy memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris import _check as check
from polaris import ir
from polaris._enums import MemcpyKind
from polaris._errors import InvalidError, OutOfMemoryError
from polaris._pointer import Allocation, Pointer, Storage, allocation_of, locate
from polaris.compiler.overlap import require_apart
from polaris.compiler.view import View
from polaris.ir.library.plain import unchanged
from polaris.runtime.runtime import Runtime


class MemoryCalls:
    """Sizes, strides and steps count bytes, and need no alignment. Host memory is any contiguous buffer."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._host_arrays: dict[int, NDArray[np.uint8]] = {}

    def malloc(self, size: int) -> Pointer:
        """Allocates `size` bytes of device memory, which last until `free` or the context's end."""
        return Pointer(Allocation(self._runtime, check.integer("size", size)))

    def free(self, ptr: Pointer | None) -> None:
        """Frees what `malloc` returned. As in C, freeing `None` does nothing."""
        if ptr is None:
            return
        with self._runtime:
            allocation = allocation_of("ptr", ptr, self._runtime)
            if isinstance(allocation, Storage):
                raise InvalidError("ptr belongs to a tensor, whose memory is freed with its last reference")
            if int(ptr) != allocation.address:
                raise InvalidError(
                    f"ptr is {int(ptr) - allocation.address:,} bytes from what malloc returned"
                )
            allocation.free()

    def malloc_host(self, size: int) -> NDArray[np.uint8]:
        """Allocates `size` bytes of host memory. `array.view(dtype)` gives them another type."""
        size = check.integer("size", size)
        with self._runtime:
            try:
                array = np.zeros(size, np.uint8)
            except MemoryError:
                raise OutOfMemoryError(f"out of host memory: size is {size:,} bytes") from None
            self._host_arrays[id(array)] = array
            return array

    def free_host(self, array: NDArray[Any]) -> None:
        """Lets go of what `malloc_host` returned, given that array or a view of it."""
        with self._runtime:
            owner = getattr(array, "base", None)
            if self._host_arrays.pop(id(array if owner is None else owner), None) is None:
                raise InvalidError("array is not from this context's malloc_host, or was already freed")

    def memset(self, ptr: Pointer, size: int, value: int = 0) -> None:
        """Sets `size` bytes of device memory to the byte `value`."""
        layout = _rows(1, check.integer("size", size), 0)
        byte = check.integer("value", value, -128, 255) & 0xFF
        with self._runtime:
            destination = locate("ptr", ptr, self._runtime, layout)
            self._runtime.compute(ir.full, [destination], layout.shape, byte, np.uint8)

    def memcpy(self, kind: MemcpyKind | int | str, dest: Any, src: Any, size: int) -> None:
        """Copies `size` bytes. On the device the two may overlap, as with `memmove`."""
        kind = check.member("kind", kind, MemcpyKind)
        layout = _rows(1, check.integer("size", size), 0)
        if kind != MemcpyKind.DEVICE_TO_DEVICE:
            self._copy_rows(kind, dest, layout, src, layout)
            return
        with self._runtime:
            destination = locate("dest", dest, self._runtime, layout)
            self._runtime.compute(unchanged, [destination], locate("src", src, self._runtime, layout))

    def memcpy_2d(
        self,
        kind: MemcpyKind | int | str,
        m: int,
        n: int,
        dest: Any,
        stride_dest: int,
        src: Any,
        stride_src: int,
    ) -> None:
        """Copies `m` rows of `n` bytes. A stride is the distance from one row's start to the next's."""
        kind = check.member("kind", kind, MemcpyKind)
        m, n = check.integer("m", m), check.integer("n", n)
        dest_layout = _rows(m, n, check.integer("stride_dest", stride_dest, n if m > 1 else 0))
        src_layout = _rows(m, n, check.integer("stride_src", stride_src))
        self._copy_rows(kind, dest, dest_layout, src, src_layout)

    def batch_memcpy(
        self,
        copy_count: int,
        copy_length: int,
        dest: Pointer,
        dest_step: int,
        dest_padding: int,
        src: Pointer,
        src_step: int,
        src_padding: int,
    ) -> None:
        """Copies block `i` from `src + i*src_step + src_padding` to `dest + i*dest_step + dest_padding`."""
        count, length = check.integer("copy_count", copy_count), check.integer("copy_length", copy_length)
        dest_step = check.integer("dest_step", dest_step, length if count > 1 else 0)
        src_step = check.integer("src_step", src_step)
        dest_layout = _rows(count, length, dest_step, check.integer("dest_padding", dest_padding))
        src_layout = _rows(count, length, src_step, check.integer("src_padding", src_padding))
        self._copy_rows(MemcpyKind.DEVICE_TO_DEVICE, dest, dest_layout, src, src_layout)

    def _copy_rows(self, kind: MemcpyKind, dest: Any, dest_layout: View, src: Any, src_layout: View) -> None:
        with self._runtime as device:
            if kind == MemcpyKind.HOST_TO_DEVICE:
                destination = locate("dest", dest, self._runtime, dest_layout)
                host = _host_bytes("src", src, src_layout)
                for address, run in _runs(destination, src_layout):
                    device.write(address, host[run])
            elif kind == MemcpyKind.DEVICE_TO_HOST:
                host = _host_bytes("dest", dest, dest_layout)
                if host.readonly:
                    raise InvalidError("dest is read-only")
                for address, run in _runs(locate("src", src, self._runtime, src_layout), dest_layout):
                    host[run] = device.read(address, run.stop - run.start)
            else:
                destination = locate("dest", dest, self._runtime, dest_layout)
                source = locate("src", src, self._runtime, src_layout)
                require_apart("dest", destination, src=source)
                self._runtime.compute(unchanged, [destination], source)


def _rows(rows: int, row_bytes: int, stride: int, start: int = 0) -> View:
    return View(None, start, (rows, row_bytes), (stride if rows > 1 else 0, 1), np.dtype(np.uint8))


def _runs(device: View, host: View) -> Iterator[tuple[int, slice]]:
    """The device address and the host bytes of each run that is unbroken on both sides."""
    rows, row_bytes = device.shape if device.size else (0, 0)
    if device.is_packed and host.is_packed:
        rows, row_bytes = min(rows, 1), device.size
    for row in range(rows):
        start = row * host.strides[0]
        yield device.address + row * device.strides[0], slice(start, start + row_bytes)


def _host_bytes(name: str, buffer: Any, layout: View) -> memoryview:
    """The bytes of a host buffer, in the order that they have in memory."""
    try:
        memory = memoryview(buffer)
    except (TypeError, ValueError):
        raise InvalidError(f"{name} must be a buffer in host memory, not {type(buffer).__name__}") from None
    if not memory.contiguous or memory.format == "O":
        raise InvalidError(f"{name} must be a contiguous buffer of plain values")
    if memory.nbytes < layout.span.stop:
        raise InvalidError(f"{name} has {memory.nbytes:,} bytes, and the copy needs {layout.span.stop:,}")
    return np.asarray(memory).ravel("K").view(np.uint8).data
