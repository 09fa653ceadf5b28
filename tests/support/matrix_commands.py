"""What a `Matrix` command must sum, by the words of its format."""

import itertools
from dataclasses import replace

import numpy as np

from polaris.isa import Space
from polaris.isa.commands import PARAMETER_WORDS
from tests.support.commands import PRODUCT, fetch, load, run_in_turn


def less_zero(data, zero, signed):
    dtype = np.int8 if signed else np.uint8
    return data.view(dtype).astype(int) - int(np.uint8(zero).view(dtype))


def sums_of(c, side, memory, words):
    inputs, weights = (
        less_zero(memory, c.input_zero, c.input_signed),
        less_zero(words, c.weight_zero, c.weight_signed),
    )
    y, x, channel = np.ogrid[: c.rows, : c.columns, : c.channels]
    firsts, lane = c.weight_address + channel // side * c.weight_group_stride, channel % side
    sums = np.zeros((c.rows, c.columns, c.channels), int)
    taps = itertools.product(
        range(c.kernel_rows), range(c.kernel_columns), range(3 if c.stacked else 1), range(c.depth)
    )
    for index, (ky, kx, line, tap) in enumerate(taps):
        row = c.row_start + (y * c.row_hop + line) * c.row_stride + ky * c.kernel_row_stride
        along = (x * c.hop + tap) * c.column_stride if c.depthwise else x * c.column_stride + tap
        column = c.column_start + along + kx * c.kernel_column_stride
        inside = (row >= 0) & (row < c.row_limit) & (column >= 0) & (column < c.column_limit)
        value = inputs[(c.input_address + row + column + channel * c.depthwise) * inside] * inside
        if c.transposed:
            passes = (ky * c.kernel_columns + kx) * -(-c.depth // side) + tap // side
            sums += value * weights[firsts + passes + lane * c.weight_stride, tap % side]
        else:
            sums += value * weights[firsts + index * c.weight_stride, lane]
    return sums


def check_extremes(ctx):
    """Winograd's array and a depthwise pass, at the largest operands. It moves few bytes, for slow links."""
    rng, config, side = np.random.default_rng(0), ctx.config, ctx.config.bus_bytes
    memory, words = (rng.choice(np.uint8([0, 255]), shape) for shape in [24 * side, (2 * side, side)])
    product = replace(
        PRODUCT, column_limit=memory.size, column_stride=side, parameter_address=2 * side, parameter_stride=0,
        input_signed=False, weight_signed=False,
    )  # fmt: skip
    dense = replace(
        product, paired=config.arrays > 1, columns=6, depth=side, channels=2 * side, weight_group_stride=side
    )
    taps = 3 if config.line_words else config.filter_taps
    depthwise = replace(
        product, depthwise=True, stacked=config.line_words > 0, rows=2, columns=4, depth=taps, tail=taps,
        channels=side, row_stride=6 * side, row_limit=memory.size,
    )  # fmt: skip
    with ctx._runtime as device:
        weights = words.tobytes() + bytes(PARAMETER_WORDS * side)
        run_in_turn(device, [load(device, memory), load(device, weights, Space.WEIGHTS)])
        for command in (dense, replace(dense, input_zero=255), replace(depthwise, weight_zero=255)):
            sums = sums_of(command, side, memory, words).astype("<i4")
            rows, columns, _ = sums.strides
            run_in_turn(device, [replace(command, output_row_stride=rows, output_column_stride=columns)])
            found = fetch(device, command.output_address, sums.nbytes)
            np.testing.assert_array_equal(found.view("<i4").reshape(sums.shape), sums)
