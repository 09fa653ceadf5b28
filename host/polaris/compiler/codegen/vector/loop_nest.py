"""Lays the axes of arrays in the scratchpad onto the vector engine's lanes and loops."""

import copy
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.vector.assembler import Routine
from polaris.compiler.codegen.vector.install import install
from polaris.compiler.view import View, merge_axes
from polaris.isa.vector import ADDRESS_BITS, STRIP_BEATS, Element, Stream, Vector, sweep_cycles

MAX_COUNT = Vector.highest("beats")
"""The longest axis that a walk takes."""

TAP_AXES = 2
_LOOPS = 3

COMMAND_CYCLES = 45
"""Roughly what a command takes besides its steps. It only steers choices."""

_ELEMENTS = {
    np.dtype(bool): Element.UINT8,
    np.dtype(np.int8): Element.INT8,
    np.dtype(np.uint8): Element.UINT8,
    np.dtype(np.int16): Element.INT16,
    np.dtype(np.float16): Element.FLOAT16,
    np.dtype(np.int32): Element.WORD,
    np.dtype(np.float32): Element.WORD,
}


class Axis(NamedTuple):
    """A loop, and the bytes that it moves each stream on by."""

    length: int
    strides: tuple[int, ...]


class LoopNest:
    """An order in which to visit views of one shape. The last `tap_axes` axes are reduced, and the rest kept.

    Lanes take adjacent or equal elements, so they need a kept axis along which every view has those.
    Without one, a single lane does the work.
    """

    def __init__(
        self, views: Sequence[View], tap_axes: int, written: range, lanes: int, bus_bytes: int
    ) -> None:
        self._views, self._written = views, written
        kept = len(views[0].shape) - tap_axes
        axes = _axes(views, slice(kept))
        still = Axis(1, (0,) * len(views))
        self._taps = [still] * TAP_AXES + _axes(views, slice(kept, None))

        self._lanes = self._last_lanes = 1
        self._broadcast = [False] * len(views)
        axes.sort(key=lambda axis: axis.length)
        if across := next((axis for axis in reversed(axes) if self._suits_lanes(axis)), None):
            axes.remove(across)
            self._broadcast = [stride == 0 for stride in across.strides]
            self._lanes = min(lanes, bus_bytes // max(across.strides), across.length)
            self._last_lanes = (across.length - 1) % self._lanes + 1
            if across.length > self._lanes:
                beats = -(-across.length // self._lanes)
                axes.append(Axis(beats, tuple(stride * self._lanes for stride in across.strides)))
        self._axes = [still] * _LOOPS + axes

    @property
    def lanes(self) -> int:
        return self._lanes

    def holding(self, stream: int) -> "LoopNest | None":
        """The walk with the longest rows along which a stream stays still, so that it can be held."""
        # Only a row's last beat can be short, so a ragged axis must stay the innermost.
        choices = self._axes if self._last_lanes == self._lanes else self._axes[-1:]
        still = [axis for axis in choices if axis.strides[stream] == 0 and axis.length > 1]
        if not still:
            return None
        walk, row = copy.copy(self), max(still, key=lambda axis: axis.length)
        walk._axes = [*(axis for axis in self._axes if axis is not row), row]
        return walk

    def cycles(self, routine: Routine, floating: bool) -> int:
        """An estimate of what `emit` costs."""
        strips, beats = self._strips(routine)
        sweep = max(beats, sweep_cycles(floating))
        tap = (
            max(beats, sweep_cycles(floating, accumulates=True))
            if routine.accumulates
            else routine.loop_sweeps * sweep
        )
        strip = (len(routine.steps) - len(routine.loop)) * sweep + _size(self._taps) * (tap + routine.holds)
        return _size(self._outer) * (COMMAND_CYCLES + strips * strip)

    def emit(self, program: Program, routine: Routine, floating: bool, clamp: tuple[int, int] | None) -> None:
        """Runs `routine` with each view as the stream of that number."""
        first, resident = install(program, routine)
        planes, rows, beats = self._loops
        tap_rows, taps = self._taps[-TAP_AXES:]
        loaded = {step.source for step in routine.steps if step.loads}
        reads = [*resident, *(self._views[stream].span for stream in loaded)]
        writes = [self._views[stream].span for stream in self._written]
        low, high = clamp or (0, 0)
        for index in itertools.product(*(range(axis.length) for axis in self._outer)):
            streams = {f"stream{at}": self._stream(at, index).pack() for at in range(len(self._views))}
            command = Vector(
                **streams,  # pyright: ignore[reportArgumentType]
                lanes=self._lanes,
                last_lanes=self._last_lanes,
                beats=beats.length,
                rows=rows.length,
                planes=planes.length,
                taps=taps.length,
                tap_rows=tap_rows.length,
                strip_beats=self._strips(routine)[1],
                first_step=first,
                first_loop_step=first + routine.loop[0],
                last_loop_step=first + routine.loop[-1],
                last_step=first + len(routine.steps) - 1,
                floating=floating,
                hold=routine.holds,
                accumulates=routine.accumulates,
                saturate=clamp is not None,
                low=low,
                high=high,
            )
            program.emit(command, reads=reads, writes=writes)

    @property
    def _loops(self) -> list[Axis]:
        """The planes, rows and beats of a command."""
        return self._axes[-_LOOPS:]

    @property
    def _outer(self) -> list[Axis]:
        """The axes that take a command for each index."""
        return self._axes[:-_LOOPS]

    def _suits_lanes(self, axis: Axis) -> bool:
        return all(
            stride == view.dtype.itemsize or (stride == 0 and stream not in self._written)
            for stream, (view, stride) in enumerate(zip(self._views, axis.strides, strict=True))
        )

    def _strips(self, routine: Routine) -> tuple[int, int]:
        """How many strips there are, and their beats. They are equal, since a short one is padded."""
        run = self._loops[-1].length if routine.holds else _size(self._loops)
        strips = -(-run // STRIP_BEATS)
        return strips * _size(self._loops) // run, -(-run // strips)

    def _stream(self, stream: int, index: Sequence[int]) -> Stream:
        def jumps(loops: Sequence[Axis]) -> list[int]:
            """From the innermost loop outwards. Each undoes what the loops inside it have moved."""
            found, moved = [], 0
            for length, strides in reversed(loops):
                found.append((strides[stream] - moved) % (1 << ADDRESS_BITS))
                moved += (length - 1) * strides[stream]
            return found

        view = self._views[stream]
        beat_jump, row_jump, plane_jump = jumps(self._loops)
        tap_jump, tap_row_jump = jumps(self._taps[-TAP_AXES:])
        return Stream(
            address=view.address
            + sum(at * axis.strides[stream] for at, axis in zip(index, self._outer, strict=True)),
            beat_jump=beat_jump,
            row_jump=row_jump,
            plane_jump=plane_jump,
            tap_jump=tap_jump,
            tap_row_jump=tap_row_jump,
            element=_ELEMENTS[view.dtype],
            broadcast=self._broadcast[stream],
        )


def _axes(views: Sequence[View], which: slice) -> list[Axis]:
    """Some of the views' axes, merged where that leaves loops that a command can count."""
    parts = [View(v.space, v.address, v.shape[which], v.strides[which], v.dtype) for v in views]
    merged = merge_axes(*parts)
    parts = merged if max(merged[0].shape, default=0) <= MAX_COUNT else parts
    return [
        Axis(length, tuple(part.strides[axis] for part in parts))
        for axis, length in enumerate(parts[0].shape)
        if length > 1
    ]


def _size(axes: Sequence[Axis]) -> int:
    return math.prod(axis.length for axis in axes)
