"""Emits a depthwise layer in strips. `schedule.depthwise` explains the idea."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris.compiler.codegen.matrix import fields
from polaris.compiler.codegen.matrix.convolution import Convolution, Limb, Piece
from polaris.compiler.codegen.matrix.tiling import WEIGHT_BLOCKS
from polaris.compiler.codegen.matrix.weights import WeightLoader, load_table
from polaris.compiler.codegen.program import Program
from polaris.compiler.schedule.depthwise import Strips, is_quicker_turned, strips_for
from polaris.compiler.view import View
from polaris.isa import Config, Matrix
from polaris.isa.commands import PARAMETER_WORDS


def emit_most(program: Program, layer: Convolution) -> Convolution | None:
    """Emits what strips can do of a layer, which may be nothing, and returns what is left, if anything."""
    if not _suits(layer, program.config):
        return layer
    out, spare_rows = layer.out, 0
    if out.is_packed:
        free_rows = program.scratchpad.free_bytes_at(out.span.stop) // out[0, 0].size_bytes
        spare_rows = min(free_rows, layer.window.down.kernel)
    if not (strips := strips_for(layer.window, program.config, spare_rows)):
        return layer.turned() if is_quicker_turned(layer.window, program.config) else layer
    layer = layer.turned() if strips.turned else layer
    _emit(program, layer, strips)
    return layer.band(strips.rest) if strips.rest else None


def _suits(layer: Convolution, config: Config) -> bool:
    """Whether it is depthwise, of bytes that are on the chip, with constant weights."""
    x, w = layer.inputs[0].data, layer.weights[0].data
    if not (layer.depthwise and x.on_chip and layer.out.on_chip and isinstance(w, np.ndarray)):
        return False
    offsets = (
        (axis.before + axis.size + axis.after + axis.kernel) * stride
        for axis, stride in zip(layer.window, x.strides[1:3], strict=True)
    )
    return len(layer.terms) == layer.out.dtype.itemsize == 1 and max(offsets) < 1 << config.address_bits


def _emit(program: Program, layer: Convolution, strips: Strips) -> None:
    config, (x,), (w,) = program.config, layer.inputs, layer.weights
    assert isinstance(w.data, np.ndarray)
    spread = replace(layer, weights=[Limb(_spread(w.data, w.zero, strips), w.zero)])
    loader = WeightLoader(program, spread, packs_taps=False)
    table = load_table(program, layer.requantization.table)
    piece = Piece(range(strips.passes.kernel), range(strips.taps), range(1))

    images, _, width, depth = layer.out.shape
    tiles = strips.tiles(config)
    out = replace(
        layer.out,
        shape=(images, tiles[-1].stop, width, depth),
        strides=View.packed(None, 0, layer.out.shape, np.uint8).strides
        if strips.spills
        else layer.out.strides,
    )
    group_words = strips.passes.kernel * strips.taps + PARAMETER_WORDS
    most_channels = config.weight_bytes // WEIGHT_BLOCKS // group_words // config.bus_bytes * config.bus_bytes
    chunks = [range(depth)[at : at + most_channels] for at in range(0, depth, most_channels)]
    lanes = [range(width)[at : at + strips.columns] for at in range(0, width, strips.columns)]
    for channels, image, rows, columns in itertools.product(chunks, range(images), tiles, lanes):
        weights = loader.fetch(0, channels, piece)
        input_rows, down = strips.passes.part(rows, piece.rows)
        input_columns, across = layer.window.across.part(columns, range(layer.window.across.kernel))
        block = x.data[image, input_rows, input_columns, channels.start : channels.stop]
        results = out[(image, *(slice(part.start, part.stop) for part in (rows, columns, channels)))]
        command = Matrix(
            rows=len(rows),
            columns=len(columns),
            channels=len(channels),
            **fields.walk_down(block, down),
            **fields.walk_across(block, across) | {"column_stride": block.strides[1]},
            depthwise=True,
            depth=strips.taps,
            hop=across.stride,
            tail=strips.pitch - (len(columns) - 1) * across.stride,
            **weights.fields,
            **fields.encodings(x, w),
            **fields.finish(results, layer.requantization),
        )
        program.emit(command, reads=[block.span, weights.span, *table], writes=[results.span])


def _spread(w: NDArray[Any], zero: int, strips: Strips) -> NDArray[np.uint8]:
    """The kernel as a row of taps for each pass, with weights that stand for zero in the gaps."""
    spread = np.full((len(w), strips.passes.kernel, strips.taps, 1), zero, np.uint8)
    for row in range(w.shape[1]):
        number, tap = strips.place_of(row)
        spread[:, number, tap : tap + w.shape[2]] = w[:, row].astype(np.uint8)
    return spread
