"""Moves a rolling buffer along its tensor, round by round. `schedule.cascade` explains the idea."""

from dataclasses import replace

import numpy as np

from polaris.compiler.codegen import vector
from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.transfer import transfer
from polaris.compiler.schedule.bands import rolled
from polaris.compiler.schedule.cascade import Use
from polaris.compiler.schedule.stages import Rolling
from polaris.compiler.schedule.steps import Buffer
from polaris.compiler.view import View


class RollingBuffer:
    """Holds the same range of bytes of every line of a buffer."""

    def __init__(
        self, program: Program, buffer: Buffer, plan: Rolling, use: Use, memory: View | None
    ) -> None:
        """`memory` is where the whole buffer lies, if it is loaded or stored."""
        assert use.line_bytes
        self.block = program.scratchpad.claim(plan.block)
        self._program, self._plan, self._memory, self._line_bytes = program, plan, memory, use.line_bytes
        self._lows, self._highs = use.lows.tolist(), use.highs.tolist()
        self._first = self._end = 0
        """The bytes of a line that are there, from the first at the start of `_lines`."""

        count, width = buffer.size_bytes // use.line_bytes, plan.width_bytes
        # Waits go by whole spans, so bands that lay side by side in each line would wait for one another.
        in_halves = count > 1 and width >= 2 * use.width_bytes
        shape = (2, count, width // 2) if in_halves else (1, count, width)
        self._halves = View.packed(self.block.space, self.block.address, shape, np.uint8)
        self._turn = 0

    @property
    def _lines(self) -> View:
        return self._halves[self._turn % self._halves.shape[0]]

    def find(self, view: View) -> View:
        """Where a view of the buffer lies now."""
        return rolled(view, self._line_bytes, self._lines, self._first)

    def advance(self, round_: int) -> None:
        """Makes room for what that round writes, and loads what it reads."""
        low, high = self._lows[round_], self._highs[round_]
        if high <= max(self._end, low):
            return
        if high > self._first + self._lines.shape[1]:
            if self._plan.loaded and self._halves.shape[0] > 1:  # Its load would wait for the slide.
                self._end = low
            kept = self._lines[:, low - self._first : self._end - self._first]
            self._first, self._turn = low, self._turn + 1
            vector.copy(self._program, kept, self._lines[:, : kept.shape[1]])
        if self._plan.loaded:
            assert self._memory
            start = max(self._end, low)
            whole = replace(self._memory, shape=(self._lines.shape[0], high), strides=(self._line_bytes, 1))
            transfer(
                self._program, whole[:, start:], self._lines[:, start - self._first : high - self._first]
            )
        self._end = high

    def written(self, view: View) -> None:
        """Stores a band that has been computed, if anything outside the cascade needs it."""
        if self._plan.stored:
            assert self._memory
            transfer(self._program, self.find(view), view.counted_from(self._memory))
