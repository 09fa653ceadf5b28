"""The kernel of `schedule.steps.Unfold`."""

from dataclasses import replace

from polaris.compiler.allocator import round_up
from polaris.compiler.codegen import copy, vector
from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View
from polaris.ir.window import WindowAxis

_LANE_BYTES = 4


def unfold(program: Program, x: View, out: View, across: WindowAxis, zero: int) -> None:
    """For bytes whose pixels are adjacent."""
    images, height, width, depth = x.shape
    padded = View.packed(None, 0, (images, height, across.before + width + across.after, depth), x.dtype)
    if x.on_chip or padded.size_bytes > program.scratchpad.room_bytes // 2:
        _unfold(program, x, out, across, zero)
        return
    with program.borrow(padded.shape, x.dtype, apart_from=[out]) as padded:
        if padded.shape != x.shape:
            copy.fill(program, padded, zero)
        copy.copy(program, x, padded[:, :, across.before : across.before + width])
        _unfold(program, padded, out, WindowAxis(padded.shape[2], across.kernel, across.stride), zero)


def _unfold(program: Program, x: View, out: View, across: WindowAxis, zero: int) -> None:
    depth = x.shape[3]
    parts = [across.part(range(at, at + 1), range(across.kernel)) for at in range(across.outputs)]
    for at, (taken, part) in enumerate(parts):
        if part.size < across.kernel:
            window = out[:, :, at].reshape((*x.shape[:2], across.kernel, depth))
            assert window
            copy.pad(program, x[:, :, taken], window, (0, 0, part.before, 0), zero)
    if inside := [at for at, (_, part) in enumerate(parts) if part.size == across.kernel]:
        out, first = out[:, :, inside[0] : inside[-1] + 1], x[:, :, parts[inside[0]][0]]
        windows = replace(first, shape=out.shape, strides=(*x.strides[:2], across.stride * depth, 1))
        _copy_rows(program, windows, out)


def _copy_rows(program: Program, windows: View, out: View) -> None:
    """A lane copies four bytes as quickly as one, so all rows but the last are rounded up to whole lanes.

    What a row writes past its end, the next writes over.
    """
    *outer, row_bytes = out.shape
    if (
        windows.on_chip
        and out.on_chip
        and row_bytes > _LANE_BYTES < windows.strides[1]
        and row_bytes % _LANE_BYTES
    ):
        shape = (outer[0], outer[1] - 1, outer[2], round_up(row_bytes, _LANE_BYTES))
        vector.copy(program, replace(windows, shape=shape), replace(out, shape=shape))
        windows, out = windows[:, -1:], out[:, -1:]
    vector.copy(program, windows, out)
