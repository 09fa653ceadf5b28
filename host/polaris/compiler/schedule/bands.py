"""Which bytes of its buffers each band of a step touches.

A buffer is seen as equal *lines* of bytes, and a band touches the same run of bytes in every line. Bands of
rows have one line, the whole buffer. Bands of channels have a line for each pixel. So one rule serves both,
and serves any view of the buffer too: a slice, a reshape, or a part of a concatenation.
"""

from dataclasses import replace
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polaris.compiler.schedule.steps import Place, Step
from polaris.compiler.view import View
from polaris.ir import WindowAxis
from polaris.ir.operators import Reach

Rounds = NDArray[np.int64]
"""A number for each round of a cascade."""

NEVER = 1 << 40


class Direction(Enum):
    """Along which axis of its result a step is cut."""

    ROWS = auto()
    """The first that has several indices."""
    COLUMNS = auto()
    """The last but one."""
    CHANNELS = auto()
    """The last."""


class Sweep(NamedTuple):
    """How an operand moves along its buffer's lines, as the bands of a step go by."""

    line_bytes: int
    start: int
    stop: int
    """The run of bytes that index 0 of the operand's axis has in a line."""
    stride: int
    window: WindowAxis

    @staticmethod
    def of(place: Place, reach: Reach | None) -> "Sweep | None":
        """None if the bands do not move steadily forwards through the buffer."""
        if reach is None:
            return None
        view, size_bytes = place.view, place.buffer.size_bytes
        stride = view.strides[reach.axis]
        others = [
            (count, step)
            for axis, (count, step) in enumerate(zip(view.shape, view.strides, strict=True))
            if axis != reach.axis and count > 1
        ]
        outer = [step for _, step in others if abs(step) > stride]
        line_bytes = min(outer, default=size_bytes)
        if stride <= 0 or line_bytes <= 0 or any(step % line_bytes for step in (*outer, size_bytes)):
            return None
        inner = [(count - 1) * step for count, step in others if abs(step) <= stride]
        start = view.address % line_bytes + sum(min(extent, 0) for extent in inner)
        stop = start + sum(map(abs, inner)) + view.dtype.itemsize
        fits = start >= 0 and stop + (view.shape[reach.axis] - 1) * stride <= line_bytes
        return (
            Sweep(line_bytes, start, stop, stride, reach.window) if fits and stop - start <= stride else None
        )

    def lows(self, done: Rounds) -> Rounds:
        """The first byte that is still needed, once that many indices of the result are done."""
        first = np.maximum(done * self.window.stride - self.window.before, 0)
        return np.where(first < self.window.size, first * self.stride + self.start, NEVER)

    def highs(self, done: Rounds) -> Rounds:
        """The end of the bytes that that many indices of the result have touched."""
        window = self.window
        count = np.minimum(
            done * window.stride + (window.reach(0, window.kernel) - window.before), window.size
        )
        return np.where((count > 0) & (done > 0), count * self.stride + (self.stop - self.stride), 0)

    def covering(self, highs: Rounds) -> Rounds:
        """How many indices of a result must be written for all of its bytes below `highs` to be."""
        return np.minimum(
            np.maximum((highs + (self.stride - 1 - self.start)) // self.stride, 0), self.window.size
        )


class Banding(NamedTuple):
    """One way to cut a step."""

    step: Step
    axis: int
    reaches: tuple[Reach | None, ...]
    """For each input, and then the output."""
    sweeps: tuple[Sweep | None, ...]
    """Likewise. A constant has none."""

    @staticmethod
    def of(step: Step, direction: Direction) -> "Banding | None":
        shape = step.output.shape
        long_axes = [axis for axis, count in enumerate(shape) if count > 1]
        if not long_axes or step.output.buffer.overwrites:
            return None
        axis = {Direction.ROWS: long_axes[0], Direction.COLUMNS: len(shape) - 2}.get(
            direction, len(shape) - 1
        )
        if axis not in long_axes:
            return None
        found = step.operator.reaches(axis, [x.shape for x in step.inputs], shape)
        if found is None:
            return None
        reaches = (*found, Reach(axis, WindowAxis(shape[axis])))
        operands = zip((*step.inputs, step.output), reaches, strict=True)
        sweeps = tuple(Sweep.of(x, reach) if isinstance(x, Place) else None for x, reach in operands)
        return Banding(step, axis, reaches, sweeps)

    @property
    def length(self) -> int:
        return self.step.output.shape[self.axis]

    def band(self, indices: range) -> Step:
        """The step that gives just those indices of the result."""

        def part(x: Any, reach: Reach | None) -> Any:
            if reach is None:
                return x
            taken, _ = reach.window.part(indices, range(reach.window.kernel))
            index = (*[slice(None)] * reach.axis, taken)
            return Place(x.buffer, x.view[index]) if isinstance(x, Place) else x[index]

        step = self.step
        *inputs, output = map(part, (*step.inputs, step.output), self.reaches)
        operator = step.operator.band(self.axis, indices, len(step.output.shape))
        return Step(operator, tuple(inputs), output, step.layer)


def rolled(view: View, line_bytes: int, lines: View, first_byte: int) -> View:
    """Where a view of a buffer is in `lines`, which hold each of the buffer's lines from `first_byte` on."""
    pitch = lines.strides[0]
    line, byte = divmod(view.address, line_bytes)
    strides = tuple(step // line_bytes * pitch if step >= line_bytes else step for step in view.strides)
    address = lines.address + (line * pitch + byte - first_byte if view.size else 0)
    return replace(view, space=lines.space, address=address, strides=strides)
