"""Runs a task on arrays of any size, wherever they are, a tile at a time."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.vector.staging import TileBuffers
from polaris.compiler.codegen.vector.task import Operands, Task
from polaris.compiler.codegen.vector.tile_sizes import Shape, choose, partial_results
from polaris.compiler.view import View, merge_axes


def run(program: Program, task: Task, operands: Operands) -> None:
    """Emits `task`. An output may be exactly an input or the start, but must not overlap one otherwise."""
    if operands.outputs[0].size:
        with ExitStack() as buffers:
            _Tiler(program, task, arranged(operands), buffers).emit()


def arranged(operands: Operands) -> Operands:
    """The same work in the fewest axes: kept ones in an output's order, reduced ones in an input's."""
    inputs, outputs, start, _ = operands
    views = [*outputs, *operands.read]
    kept = operands.kept
    largest = max(inputs, key=lambda view: view.span.stop - view.span.start, default=views[0])
    guide = (*outputs[0].strides[:kept], *largest.strides[kept:])
    order = sorted(range(len(guide)), key=lambda axis: (axis >= kept, -abs(guide[axis])))
    if min(guide, default=0) < 0:
        views = [
            view[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in guide)] for view in views
        ]
    heads = merge_axes(*(view.transpose(order[:kept]) for view in views))
    tails = merge_axes(*(view.transpose(order[kept:]) for view in views))
    views = [
        View(head.space, head.address, head.shape + tail.shape, head.strides + tail.strides, head.dtype)
        for head, tail in zip(heads, tails, strict=True)
    ]
    inputs = views[len(outputs) : len(outputs) + len(inputs)]
    return Operands(inputs, views[: len(outputs)], start and views[-1], len(tails[0].shape))


class _Tiler:
    """Borrows the buffers for a task's tiles, until `buffers` is closed."""

    def __init__(self, program: Program, task: Task, operands: Operands, buffers: ExitStack) -> None:
        self._program, self._task, self._operands = program, task, operands
        self._finish_task = Task(task.finish, clamp=task.clamp)
        option, reads = choose(program, task, operands), len(operands.read)
        self._tile = option.tile
        # The engine and the DMA take turns in a bank, so what is loaded keeps away from what is stored.
        loads, loaded = self._borrow(buffers, option.buffers[:reads], operands.outputs)
        sizes = [*option.buffers[reads:], [option.partial_bytes]]
        (*stores, (self._partial_address,)), _ = self._borrow(buffers, sizes, [*operands.read, *loaded])
        self._loads = [TileBuffers(program, addresses, option.tile) for addresses in loads]
        self._stores = [TileBuffers(program, addresses, option.tile) for addresses in stores]

    def emit(self) -> None:
        shape, kept = self._operands.shape, self._operands.kept
        for index in _tiles(shape[:kept], self._tile[:kept]):
            with ExitStack() as stack:
                results = [
                    out[index] if out.on_chip else stack.enter_context(stage.storing(out[index]))
                    for out, stage in zip(self._operands.outputs, self._stores, strict=True)
                ]
                self._compute([index + taps for taps in _tiles(shape[kept:], self._tile[kept:])], results)

    def _compute(self, pieces: list[tuple[slice, ...]], results: list[View]) -> None:
        """Emits one tile of results, from these pieces of the inputs."""
        program, task, (inputs, _, start, tap_axes) = self._program, self._task, self._operands
        so_far = start and self._fetched(len(inputs), pieces[0])
        for piece in pieces:
            tiles = [self._fetched(number, piece) for number in range(len(inputs))]
            if len(pieces) == 1:
                task.emit(program, Operands(tiles, results, so_far, tap_axes))
                return
            partial = partial_results(task, self._operands, self._partial_address, tiles[0].shape)
            so_far = so_far if piece is pieces[0] else partial
            task.unfinished.emit(program, Operands(tiles, [partial], so_far, tap_axes))
            if piece is pieces[-1]:
                totals = self._without_taps([partial, *task.split(tiles)[1]])
                self._finish_task.emit(program, Operands(totals, self._without_taps(results)))

    def _fetched(self, number: int, index: tuple[slice, ...]) -> View:
        view = self._operands.read[number][index]
        return view if view.on_chip else self._loads[number].load(view)

    def _without_taps(self, views: Sequence[View]) -> list[View]:
        return [view.transpose(range(self._operands.kept)) for view in views]

    def _borrow(
        self, stack: ExitStack, sizes: list[list[int]], apart_from: Sequence[View]
    ) -> tuple[list[list[int]], list[View]]:
        """The addresses of buffers of these sizes, and the block that holds them, if they need one."""
        total, blocks = sum(map(sum, sizes)), []
        if total:
            blocks.append(stack.enter_context(self._program.borrow([total], np.uint8, apart_from=apart_from)))
        addresses = itertools.accumulate(itertools.chain(*sizes), initial=blocks[0].address if total else 0)
        return [[next(addresses) for _ in buffers] for buffers in sizes], blocks


def _tiles(shape: Shape, tile: Shape) -> Iterator[tuple[slice, ...]]:
    steps = zip(shape, tile, strict=True)
    return itertools.product(
        *([slice(at, at + step) for at in range(0, count, step)] for count, step in steps)
    )
