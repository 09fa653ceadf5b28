"""Brings tiles of arrays in device memory to the scratchpad, and results back."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from numpy.typing import DTypeLike

from polaris.compiler.allocator import round_up
from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.transfer import transfer
from polaris.compiler.view import View
from polaris.isa import Space

_GAP_BYTES = 16
"""Gaps up to this size are loaded along with the elements, as that is quicker than starting another burst."""

_ROW_CYCLES, _TRANSFER_CYCLES = 2, 12


class Footprint:
    """The bytes of device memory that a view touches, in the order that they lie in.

    Elements that the view visits several times, as windows and broadcasts do, are moved once. `block` is what
    to move, and `staged` the view as it is in a packed copy of that at scratchpad address 0. It is laid
    out as it would be if the view had the shape `tile`, so that a tile at an edge never needs more room.
    """

    def __init__(self, view: View, tile: Sequence[int], *, written: bool) -> None:
        units, counts, full_count = [view.dtype.itemsize], [1], 1
        places: dict[int, tuple[int, int]] = {}
        for axis in sorted(range(len(view.shape)), key=lambda axis: abs(view.strides[axis])):
            stride = abs(view.strides[axis])
            if tile[axis] == 1 or stride == 0:
                continue
            gap_bytes = _GAP_BYTES if len(units) == 1 and not written else 0
            if stride % units[-1] or stride > units[-1] * full_count + gap_bytes:
                units.append(stride)
                counts.append(full_count := 1)
            full_count += (tile[axis] - 1) * (stride // units[-1])
            counts[-1] += (view.shape[axis] - 1) * (stride // units[-1])
            places[axis] = len(units) - 1, view.strides[axis] // units[-1]
        self.block = View(view.space, view.span.start, tuple(counts[::-1]), tuple(units[::-1]), view.dtype)

        strides = [0] * len(view.shape)
        for axis, (run, step) in places.items():
            strides[axis] = step * view.dtype.itemsize * math.prod(counts[:run])
        start = sum((1 - count) * min(stride, 0) for count, stride in zip(view.shape, strides, strict=True))
        self.staged = View(Space.SCRATCHPAD, start, view.shape, tuple(strides), view.dtype)

    def size_bytes(self, bus_bytes: int) -> int:
        return round_up(self.block.size_bytes, bus_bytes)

    def cycles(self, bus_bytes: int) -> float:
        """An estimate of how long the block takes to move."""
        *outer, _ = self.block.shape
        rows = math.prod(outer)
        transfers = rows // max(outer, default=1)
        return self.block.size_bytes / bus_bytes + rows * _ROW_CYCLES + transfers * _TRANSFER_CYCLES


class TileBuffers:
    """Buffers that one operand's tiles take in turn, so that one is moved while another is worked on."""

    def __init__(self, program: Program, addresses: Sequence[int], tile: Sequence[int]) -> None:
        self._program, self._tile = program, tile
        self._buffers: list[tuple[int, View | None]] = [(address, None) for address in addresses]

    def load(self, view: View) -> View:
        """A copy of `view` in the scratchpad, loaded unless a buffer still has it."""
        footprint = Footprint(view, self._tile, written=False)
        blocks = [block for _, block in self._buffers]
        is_there = footprint.block in blocks
        address = self._take(blocks.index(footprint.block) if is_there else 0, footprint.block)
        if not is_there:
            transfer(self._program, footprint.block, _packed(footprint, address))
        return replace(footprint.staged, address=footprint.staged.address + address)

    @contextmanager
    def storing(self, view: View) -> Iterator[View]:
        """A stand-in for `view` in the scratchpad, which is stored when the `with` statement ends."""
        footprint = Footprint(view, self._tile, written=True)
        address = self._take(0, None)
        yield replace(footprint.staged, address=footprint.staged.address + address)
        transfer(self._program, _packed(footprint, address), footprint.block)

    def _take(self, index: int, block: View | None) -> int:
        address, _ = self._buffers.pop(index)
        self._buffers.append((address, block))
        return address


@contextmanager
def scratch(program: Program, shape: Sequence[int], dtype: DTypeLike) -> Iterator[View]:
    """A packed array for a kernel's own use: on the chip, unless that would leave little room for tiles."""
    if View.packed(None, 0, shape, dtype).size_bytes > program.scratchpad.room_bytes // 4:
        yield program.temporary(shape, dtype)
    else:
        with program.borrow(shape, dtype) as block:
            yield block


def _packed(footprint: Footprint, address: int) -> View:
    return View.packed(Space.SCRATCHPAD, address, footprint.block.shape, footprint.block.dtype)
