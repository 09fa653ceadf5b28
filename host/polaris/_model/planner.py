"""Decides which of a model's activations stay on the chip."""

from collections.abc import Sequence

from numpy.typing import DTypeLike

from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View

_STAGING_SHARE = 0.2
"""This much of the scratchpad stays free in one piece, for the tiles of tensors in device memory."""


class Planner:
    """Puts each activation in the scratchpad if it fits, and otherwise in device memory, which it reuses."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._reserve_bytes = int(program.config.scratchpad_bytes * _STAGING_SHARE)
        self._buffers: dict[int, View] = {}
        self._idle: list[View] = []

    def place(self, shape: Sequence[int], dtype: DTypeLike, *, apart_from: Sequence[View] = ()) -> View:
        """A packed array. On the chip, it avoids the banks of `apart_from` if it can."""
        scratchpad = self._program.scratchpad
        size_bytes = View.packed(None, 0, shape, dtype).size_bytes
        if scratchpad.room_bytes >= size_bytes + self._reserve_bytes + 16:
            return scratchpad.take(shape, dtype, apart_from=apart_from)
        roomy = [buffer for buffer in self._idle if buffer.size_bytes >= size_bytes]
        if roomy:
            self._idle.remove(buffer := min(roomy, key=lambda buffer: buffer.size_bytes))
        else:
            buffer = self._program.temporary(shape, dtype)
            self._buffers[buffer.address] = buffer
        return View.packed(buffer.space, buffer.address, shape, dtype)

    def release(self, view: View) -> None:
        """Takes back what `place` gave."""
        if view.on_chip:
            self._program.scratchpad.give_back(view)
        else:
            self._idle.append(self._buffers[view.address])
