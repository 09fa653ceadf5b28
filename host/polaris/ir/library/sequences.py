"""The steps of a text CNN, over sequences that lie end to end in the rows of one matrix."""

import itertools
import operator
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris.ir import Combine, Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import plain
from polaris.ir.library.reductions import iota, reduce_axes

Offsets = NDArray[np.int32]


def unfold(x: Node, offsets: Offsets, start: int, window: int) -> Node:
    """`result[t, j] = x[t + start + j]` where that row is in `t`'s sequence, and 0 elsewhere."""
    bits, (count, depth) = plain.as_bits(x), x.shape
    columns, done = [], 0
    for tap, rows, shifted, inside in _taps(offsets, start, window):
        copied = ir.elementwise(operator.mul, [bits[shifted], inside], bits.dtype)
        columns += [
            ir.full((count, tap - done, depth), 0, bits.dtype),
            _among_zeros(copied, rows, count)[:, None],
        ]
        done = tap + 1
    columns.append(ir.full((count, window - done, depth), 0, bits.dtype))
    return ir.concatenate(columns, 1).bitcast(x.dtype)


def fold(dc: Node, offsets: Offsets, start: int) -> Node:
    """The adjoint of `unfold`."""

    def added(total: Scalar, term: Scalar, inside: Scalar) -> Scalar:
        return total + f.where(inside, term, 0)

    count, window, depth = dc.shape
    sums = ir.full((count, depth), 0, np.float32 if dc.dtype.kind == "f" else dc.dtype)
    for tap, rows, shifted, inside in _taps(offsets, start, window):
        more = ir.elementwise(added, [sums[shifted], dc[rows, tap], inside], sums.dtype)
        sums = ir.concatenate([sums[: shifted.start], more, sums[shifted.stop :]], 0)
    return plain.astype(sums, dc.dtype)


def max_pool(x: Node, offsets: Offsets) -> tuple[Node, Node]:
    """Each sequence's maxima, and the row of the first of each. An empty sequence gives 0 and -1."""

    def of_each(name: str, dtype: np.dtype) -> Node:
        results = [
            reduce_axes(name, x[first:last], (0,), dtype) if first < last else ir.full(x.shape[1:], 0, dtype)
            for first, last in itertools.pairwise(offsets.tolist())
        ]
        return ir.stack(results, 0)

    firsts = ir.constant(np.where(np.diff(offsets), offsets[:-1], -1)[:, None], np.int32)
    places = of_each("argmax", np.dtype(np.int32))
    return of_each("max", x.dtype), ir.elementwise(operator.add, [places, firsts], np.int32)


def scatter(dy: Node, index: Node, rows: int) -> Node:
    """Adds `dy[b, d]` into `result[index[b, d], d]`, from zeros. Each row selects what is its own."""
    if dy.size == 0:
        return ir.full((rows, dy.shape[1]), 0, dy.dtype)
    inputs = [iota(rows)[:, None, None], index, dy]
    return ir.reduce(
        Combine.SUM, inputs, (1,), dy.dtype, term=lambda row, at, term: f.where(at == row, term, 0)
    )


def _among_zeros(x: Node, rows: slice, count: int) -> Node:
    above, below = (ir.full((length, x.shape[1]), 0, x.dtype) for length in (rows.start, count - rows.stop))
    return ir.concatenate([above, x, below], 0)


def _taps(offsets: Offsets, start: int, window: int) -> Iterator[tuple[int, slice, slice, Node]]:
    """For each tap: the rows whose source exists, those sources, and which are in the same sequence."""
    sequences = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    count = len(sequences)
    for shift in range(max(start, 1 - count), min(start + window, count)):
        rows, shifted = (slice(max(by, 0), count + min(by, 0)) for by in (-shift, shift))
        yield shift - start, rows, shifted, ir.constant(sequences[rows] == sequences[shifted])[:, None]
