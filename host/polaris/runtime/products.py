"""Runs a matrix product whole, or in blocks if device memory has no room for all of its working copies."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from polaris._errors import OutOfMemoryError
from polaris.compiler.view import View
from polaris.ir.library import layers
from polaris.runtime.runtime import Runtime

_LEAST_SIDE = 32
"""Of a block. The sums of smaller ones stay on the chip, so they would save no memory."""


def multiply(
    runtime: Runtime, a: View, b: View, bias: View | None, out: View, how: layers.Arithmetic, *, fast: bool
) -> None:
    """`out = epilogue(a @ b, out, bias)`. The operands share no byte with `out`."""
    if fast:
        how = replace(how, fast=(_lies_by_columns(a), _lies_by_columns(b)))

    def fill(left: View, right: View, offsets: View | None, block: View) -> None:
        runtime.compute(
            layers.product, [block], left, right, offsets, block if how.epilogue.beta else None, how
        )

    def blocks(height: int, width: int) -> Iterator[tuple[View, View, View | None, View]]:
        for top, left in product(range(0, m, height), range(0, n, width)):
            rows, columns, whole = slice(top, top + height), slice(left, left + width), slice(None)
            yield (
                _part(a, rows, whole),
                _part(b, whole, columns),
                bias and bias[columns],
                _part(out, rows, columns),
            )

    *_, m, n = out.shape
    height, width, pending = m, n, iter([(a, b, bias, out)])
    # A call that finds no room has written nothing, and no later block is larger than the first.
    while True:
        try:
            fill(*next(pending))
            break
        except OutOfMemoryError:
            has_channels = how.types is not None and how.types.w.axis is not None
            if height > _LEAST_SIDE and (height >= width or has_channels):
                height = -(-height // 2)
            elif width > _LEAST_SIDE and not has_channels:
                width = -(-width // 2)
            else:
                raise
            pending = blocks(height, width)
    for operands in pending:
        fill(*operands)


def _part(matrices: View, rows: slice, columns: slice) -> View:
    return matrices[(*[slice(None)] * (len(matrices.shape) - 2), rows, columns)]


def _lies_by_columns(matrices: View) -> bool:
    return abs(matrices.strides[-2]) < abs(matrices.strides[-1]) and matrices.shape[-2] > 1
