"""Picks indices along one axis."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris.compiler.codegen import copy, vector
from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.transfer import transfer
from polaris.compiler.view import Region, View
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.isa import Load, Space
from polaris.isa.commands import indexed_rows

_MAX_PERIOD = 32
_BUFFERS = 2
"""One is loaded while the other is stored."""
_REFUSED_OFFSET = -1
"""Unsigned, this is past any limit."""


def gather(
    program: Program, x: View | NDArray[Any], indices: View | NDArray[Any], out: View, *, axis: int
) -> None:
    """NumPy's `take(x, indices, axis)`."""
    order = [axis, *(other for other in range(len(x.shape)) if other != axis)]
    x, out = program.placed(x.transpose(order)), out.transpose(order)
    if isinstance(indices, View):
        _computed(program, _as_table(program, x), indices, out)
    else:
        _known(program, x, indices.astype(np.int64), out)


def _as_table(program: Program, x: View) -> View:
    """`x` as an indexed load needs it: in device memory, with a run of adjacent bytes for each index."""
    if not x.on_chip and x[:1].is_packed and x.strides[0] >= 0:
        return x
    table = program.temporary(x.shape, x.dtype)
    copy.copy(program, x, table)
    return table


def _computed(program: Program, table: View, indices: View, out: View) -> None:
    """The vector engine turns indices into offsets, and indexed loads fetch the rows there.

    The indices are tested before they are multiplied, since a product that wraps could land inside the table.
    """

    def offset(index: Scalar) -> Scalar:
        return f.where((index >= 0) & (index < table.shape[0]), index * table.strides[0], _REFUSED_OFFSET)

    offsets = program.temporary(indices.shape, np.int32)
    vector.elementwise(program, offset, [indices], offsets)

    config, most_rows = program.config, indexed_rows(program.config)
    room_bytes = program.scratchpad.room_bytes // 2  # The rest is for a copy that must scatter the rows.
    words = min(room_bytes // _BUFFERS, config.bank_bytes) // config.bus_bytes
    count = min(words * config.bus_bytes // out.dtype.itemsize, out[:most_rows].size)
    buffers = [program.scratchpad.take([count], out.dtype) for _ in range(_BUFFERS)]
    turns = itertools.cycle(buffers)
    for first in range(0, indices.size, most_rows):
        batch = slice(first, first + most_rows)
        for rows, *within in copy.tiles(out[batch].shape, count):
            part, buffer = out[batch][(rows, *within)], next(turns)
            is_direct = part.on_chip and part.is_packed
            staged = part if is_direct else View.packed(buffer.space, buffer.address, part.shape, part.dtype)
            _load_rows(program, table[(slice(None), *within)], offsets[batch][rows], staged)
            if not is_direct:
                copy.copy(program, staged, part)
    program.scratchpad.give_back(*buffers)


def _load_rows(program: Program, table: View, offsets: View, rows: View) -> None:
    """Fills `rows`, which are packed in the scratchpad."""
    assert isinstance(table.space, Region)
    held = replace(offsets, space=Space.OFFSETS, address=0)
    transfer(program, offsets, held)
    load = Load(
        base=table.space.base,
        device_address=table.address,
        chip_address=rows.address,
        chip_stride=rows[0].size_bytes,
        row_bytes=rows[0].size_bytes,
        rows=offsets.size,
        indexed=True,
        offset_limit=(table.shape[0] - 1) * table.strides[0] + 1 if table.size else 0,
    )
    program.emit(load, reads=[table.span, held.span], writes=[rows.span])


def _known(program: Program, x: View, indices: NDArray[np.int64], out: View) -> None:
    """A copy for each run of evenly spaced indices.

    A resize or a shuffle repeats a pattern, and has few runs once it is read in steps of its period:
    0 0 1 2 2 3 4 4 5 is three runs with a period of 3.
    """

    def breaks(period: int) -> int:
        steps = indices[period:] - indices[:-period]
        return period + int(np.count_nonzero(steps[period:] != steps[:-period])) // 2

    period = min(range(1, min(_MAX_PERIOD, len(indices)) + 1), key=breaks)
    for phase in range(period):
        picks, results = indices[phase::period].tolist(), out[phase::period]
        for run, step in _runs(picks):
            first = x[picks[run.start]][None]
            shape, strides = (len(run), *x.shape[1:]), (step * x.strides[0], *x.strides[1:])
            copy.copy(program, replace(first, shape=shape, strides=strides), results[run.start : run.stop])


def _runs(picks: list[int]) -> Iterator[tuple[range, int]]:
    """The places of evenly spaced picks, and their spacing."""
    start = 0
    while start < len(picks):
        step = picks[start + 1] - picks[start] if start + 1 < len(picks) else 0
        stop = start + 1
        while stop < len(picks) and picks[stop] - picks[stop - 1] == step:
            stop += 1
        yield range(start, stop), step
        start = stop
