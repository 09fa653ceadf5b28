"""Room in the scratchpad for tiles on their way to or from device memory."""

from collections.abc import Sequence

import numpy as np

from polaris.compiler.allocator import round_up
from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.ring import Ring
from polaris.compiler.codegen.transfer import transfer
from polaris.compiler.view import View

_INPUT_SHARE = 0.62


def share_room(program: Program, x: View, out: View) -> tuple[int, int]:
    """The most bytes to stage inputs in, and outputs.

    They keep to banks of their own where there are enough: the matrix engine reads its input's bank all the
    time, and would starve a store from it.
    """
    room, config = program.scratchpad.room_bytes, program.config
    if x.on_chip or out.on_chip:
        return room, room

    def in_banks(size_bytes: int) -> int:
        return size_bytes - size_bytes % (
            config.bank_bytes if size_bytes > config.bank_bytes else config.bus_bytes
        )

    input_room = in_banks(int(room * _INPUT_SHARE))
    return input_room, in_banks(room - input_room)


class TileRing:
    """A ring of `slots` tiles, which starts with the one that has been idle for longest."""

    def __init__(self, program: Program, slot_bytes: int, slots: int, apart_from: Sequence[View]) -> None:
        self._program = program
        self._slot_bytes = round_up(slot_bytes, program.config.bus_bytes)
        self.block = program.scratchpad.take((slots, self._slot_bytes), np.uint8, apart_from=apart_from)
        first = min((self.block[slot].span for slot in range(slots)), key=program.last_use)
        self._ring = Ring(range(self.block.address, self.block.span.stop), first.start)

    def slot_for(self, tile: View) -> View:
        return View.packed(self.block.space, self._ring.take(self._slot_bytes, tile), tile.shape, tile.dtype)

    def fetch(self, tile: View) -> View:
        """A packed copy of `tile`, loaded unless it is still there."""
        if (address := self._ring.find(tile)) is not None:
            return View.packed(self.block.space, address, tile.shape, tile.dtype)
        slot = self.slot_for(tile)
        transfer(self._program, tile, slot)
        return slot
