"""Walks a convolution's tiles, and emits the loads, matrix commands and stores of each."""

import itertools
from collections.abc import Iterator

from polaris.compiler.allocator import round_up
from polaris.compiler.codegen.matrix import fields, strips, tiling
from polaris.compiler.codegen.matrix.convolution import Convolution, Piece
from polaris.compiler.codegen.matrix.staging import TileRing, share_room
from polaris.compiler.codegen.matrix.weights import WeightLoader, load_table
from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.transfer import transfer
from polaris.compiler.schedule.depthwise import Filter, Stack, is_quicker_stacked
from polaris.compiler.view import View
from polaris.ir.window import Window
from polaris.isa import Config, Matrix, Start
from polaris.isa.config import STACKED_ROWS

_TILES_AHEAD = 4


def emit(program: Program, layer: Convolution) -> None:
    """For each tile of pixels and each chunk of channels, a command for each term and piece of the kernel."""
    if rest := strips.emit_most(program, layer):
        _Emitter(program, _ready_to_stack(rest, program.config)).run()


def _ready_to_stack(layer: Convolution, config: Config) -> Convolution:
    """Stacked passes take a kernel's rows three at a time."""
    is_constant = not isinstance(layer.weights[0].data, View)
    if layer.depthwise and is_constant and is_quicker_stacked(layer.window, config):
        return layer.heightened(round_up(layer.window.down.kernel, STACKED_ROWS))
    return layer


class _Emitter:
    def __init__(self, program: Program, layer: Convolution) -> None:
        self._program, self._layer = program, layer
        x, out = layer.inputs[0].data, layer.out
        input_room, output_room = share_room(program, x, out)
        plan = tiling.choose(tiling.Problem.of(program, layer, input_room, output_room))
        self._packs_taps, self._paired, self._stacked = plan.packs_taps, plan.paired, plan.problem.stacked
        self._weights = WeightLoader(program, layer, packs_taps=plan.packs_taps)

        size = plan.tiling
        _, order = plan.quickest
        tiles = list(_cut(out.shape[:3], (1, size.rows, size.columns)))
        chunks = list(_cut(out.shape[3:], (size.channels,)))
        self._tiles = [
            (*tiles[tile], *chunks[chunk])
            for runs in _cut((len(tiles), len(chunks)), order)
            for tile, chunk in itertools.product(*runs)
        ]
        pieces = _cut(layer.weights[0].data.shape[1:], (size.kernel_rows, size.kernel_columns, size.depth))
        self._steps = list(itertools.product(layer.terms, map(Piece._make, pieces)))

        self._inputs = self._outputs = None
        if not x.on_chip:
            is_reread = order.chunks == 1 < len(chunks) and not layer.depthwise
            ahead = _TILES_AHEAD + (order.tiles if is_reread else 0)
            slots = min(input_room // plan.input_bytes, ahead * plan.input_blocks)
            self._inputs = TileRing(program, plan.input_bytes, slots, apart_from=[out])
        if not out.on_chip:
            slots = min(output_room // plan.output_bytes, _TILES_AHEAD)
            self._outputs = TileRing(
                program, plan.output_bytes, slots, [self._inputs.block if self._inputs else x]
            )
        self._table = load_table(program, layer.requantization.table)

    def run(self) -> None:
        program = self._program
        for image, rows, columns, channels in self._tiles:
            tile = self._layer.out[image.start, _slice(rows), _slice(columns), _slice(channels)]
            results = self._outputs.slot_for(tile) if self._outputs else tile
            self._sum(image.start, rows, columns, channels, results)
            if self._outputs:
                transfer(program, results, tile)
        program.scratchpad.give_back(*(stage.block for stage in (self._inputs, self._outputs) if stage))

    def _sum(self, image: int, rows: range, columns: range, channels: range, results: View) -> None:
        layer, previous = self._layer, None
        for step, (term, piece) in enumerate(self._steps, 1):
            x, w = layer.inputs[term[0]], layer.weights[term[1]]
            weights = self._weights.fetch(term[1], channels, piece)
            input_rows, down = layer.window.down.part(rows, piece.rows)
            input_columns, across = layer.window.across.part(columns, piece.columns)
            block = x.data[
                image, input_rows, input_columns, _slice(channels if layer.depthwise else piece.depth)
            ]
            block = self._inputs.fetch(block) if self._inputs else block

            last = step == len(self._steps)
            command = Matrix(
                rows=len(rows),
                columns=len(columns),
                channels=len(channels),
                **(fields.walk_down_stacked if self._stacked else fields.walk_down)(block, down),
                **fields.walk_across(block, across) | self._taps(block, Window(down, across)),
                paired=self._paired,
                depthwise=layer.depthwise,
                **weights.fields,
                **fields.encodings(x, w),
                start=_start(previous, sum(term)),
                **(fields.finish(results, layer.requantization) if last else fields.KEEP),
            )
            reads = [block.span, weights.span, *self._table]
            self._program.emit(command, reads=reads, writes=[results.span] if last else [])
            previous = sum(term)

    def _taps(self, block: View, window: Window) -> fields.Fields:
        """How a row of the kernel is shared among passes."""
        depth, pixel = block.shape[2], block.strides[1]
        across, config = window.across, self._program.config
        if self._packs_taps:
            return {"depth": across.kernel * depth}
        if self._layer.depthwise and (fir := Filter.along(across, config)):
            fir = Stack(window, config).filter if self._stacked else fir
            return {"column_stride": across.dilation * pixel, "depth": across.kernel, **fir._asdict()}
        return {
            "kernel_columns": across.kernel,
            "kernel_column_stride": across.dilation * pixel if across.kernel > 1 else 0,
            "depth": 1 if self._layer.depthwise else depth,
        }


def _start(previous_place: int | None, place: int) -> Start:
    """A term's place is the power of 256 that its limbs' product counts in."""
    if previous_place is None:
        return Start.ZERO
    return Start.PREVIOUS if previous_place == place else Start.SHIFTED


def _cut(shape: tuple[int, ...], steps: tuple[int, ...]) -> Iterator[tuple[range, ...]]:
    """Blocks of at most `steps`, in row-major order."""
    axes = [
        [range(n)[at : at + step] for at in range(0, n, step)] for n, step in zip(shape, steps, strict=True)
    ]
    return itertools.product(*axes)


def _slice(indices: range) -> slice:
    return slice(indices.start, indices.stop)
