"""The steps of a text CNN, over sequences that lie end to end in the rows of one matrix."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from polaris.compiler.codegen import copy, vector
from polaris.compiler.codegen.plain import as_bits
from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View
from polaris.ir.expression import formula as f

Offsets = NDArray[np.int32]


def unfold(program: Program, x: View, offsets: Offsets, start: int, out: View) -> None:
    """`out[t, j] = x[t + start + j]` where that row is in `t`'s sequence, and 0 elsewhere."""
    x, out = as_bits(x), as_bits(out)
    copy.fill(program, out, 0)
    for tap, rows, shifted, inside in _taps(program, offsets, start, out.shape[1]):
        vector.elementwise(program, lambda x, inside: x * inside, [x[shifted], inside], out[rows, tap])


def fold(program: Program, dc: View, offsets: Offsets, start: int, out: View) -> None:
    """The adjoint of `unfold`."""
    sums = program.temporary(out.shape, np.float32) if out.dtype == np.float16 else out
    copy.fill(program, sums, 0)
    for tap, rows, shifted, inside in _taps(program, offsets, start, dc.shape[1]):
        inputs = [sums[shifted], dc[rows, tap], inside]
        vector.elementwise(
            program, lambda total, term, inside: total + f.where(inside, term, 0), inputs, sums[shifted]
        )
    if sums is not out:
        vector.convert(program, sums, out)


def max_pool(program: Program, x: View, offsets: Offsets, y: View, index: View) -> None:
    for sequence, (first, last) in enumerate(itertools.pairwise(offsets.tolist())):
        for name, out in (("max", y[sequence]), ("argmax", index[sequence])):
            if first < last:
                vector.reduce_axes(program, name, x[first:last], out, axes=(0,))
            else:
                copy.fill(program, out, 0)
    firsts = program.constant(np.where(np.diff(offsets), offsets[:-1], -1).astype(np.int32))
    vector.elementwise(program, lambda row, first: row + first, [index, firsts[:, None]], index)


def scatter(program: Program, dy: View, index: View, out: View) -> None:
    """Adds `dy[b, d]` into `out[index[b, d], d]`, from zeros. Each row of `out` selects what is its own."""
    if dy.size == 0 or out.size == 0:
        copy.fill(program, out, 0)
        return
    rows = vector.iota(program, out.shape[0])[:, None, None]
    inputs = [rows, index[None], dy[None]]
    vector.reduce(
        program, vector.SUM, inputs, out, axes=(1,), term=lambda row, at, dy: f.where(at == row, dy, 0)
    )


def _taps(
    program: Program, offsets: Offsets, start: int, window: int
) -> Iterator[tuple[int, slice, slice, View]]:
    """For each tap: the rows whose source exists, those sources, and which are in the same sequence."""
    sequences = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    count = len(sequences)
    for shift in range(max(start, 1 - count), min(start + window, count)):
        rows, shifted = (slice(max(by, 0), count + min(by, 0)) for by in (-shift, shift))
        yield shift - start, rows, shifted, program.constant(sequences[rows] == sequences[shifted])[:, None]
