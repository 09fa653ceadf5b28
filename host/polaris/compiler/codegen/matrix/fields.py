"""The fields of a `Matrix` command, part by part."""

from typing import Any

import numpy as np

from polaris.compiler.codegen.matrix.convolution import Limb, Operand
from polaris.compiler.view import View
from polaris.ir.requantization import Requantization
from polaris.ir.window import WindowAxis
from polaris.isa import Result
from polaris.isa.config import STACKED_ROWS

Fields = dict[str, Any]

KEEP: Fields = {"result": Result.KEEP}
"""For a command whose sums the next goes on with."""


def walk_down(block: View, down: WindowAxis) -> Fields:
    """`block` is the rows, columns and channels of the input that the command reads."""
    row = block.strides[0] if block.size else 0
    return {
        "input_address": block.address,
        "row_start": -down.before * row,
        "row_limit": (down.size - 1) * row + 1 if block.size else 0,
        "row_stride": down.stride * row if down.outputs > 1 else 0,
        "kernel_rows": down.kernel,
        "kernel_row_stride": down.dilation * row if down.kernel > 1 else 0,
    }


def walk_down_stacked(block: View, down: WindowAxis) -> Fields:
    row = block.strides[0] if block.size else 0
    return walk_down(block, down) | {
        "stacked": True,
        "row_hop": down.stride,
        "row_stride": row,
        "kernel_rows": down.kernel // STACKED_ROWS,
        "kernel_row_stride": STACKED_ROWS * row if down.kernel > STACKED_ROWS else 0,
    }


def walk_across(block: View, across: WindowAxis) -> Fields:
    """All but how a window's taps are shared among passes."""
    _, width, depth = block.shape
    pixel = block.strides[1]
    return {
        "column_start": -across.before * pixel if block.size else 0,
        "column_limit": (width - 1) * pixel + depth if block.size else 0,
        "column_stride": across.stride * pixel if across.outputs > 1 else 0,
    }


def encodings(x: Limb[View], w: Limb[Operand]) -> Fields:
    return {
        "input_signed": x.data.dtype.kind == "i",
        "input_zero": x.zero,
        "weight_signed": w.data.dtype.kind == "i",
        "weight_zero": w.zero,
    }


def finish(results: View, requantization: Requantization) -> Fields:
    """For a command that ends its sums, and writes them to `results`."""
    row_stride, column_stride, _ = (
        stride if count > 1 else 0 for count, stride in zip(results.shape, results.strides, strict=True)
    )
    place = {
        "output_address": results.address,
        "output_row_stride": row_stride,
        "output_column_stride": column_stride,
    }
    if results.dtype.itemsize == 4:
        return place | {"result": Result.WORDS}
    low, high = requantization.clamp or (np.iinfo(results.dtype).min, np.iinfo(results.dtype).max)
    return place | {
        "result": Result.BYTES if requantization.table is None else Result.TABLE,
        "output_zero": requantization.output_zero,
        "output_low": low,
        "output_high": high,
    }
