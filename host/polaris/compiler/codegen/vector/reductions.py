"""Reductions over any axes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.vector import tiler
from polaris.compiler.codegen.vector.loop_nest import COMMAND_CYCLES
from polaris.compiler.codegen.vector.maps import Clamp, limited
from polaris.compiler.codegen.vector.partials import Partials, choices
from polaris.compiler.codegen.vector.staging import scratch
from polaris.compiler.codegen.vector.task import Formula, Operands, Reduction, Task, unchanged
from polaris.compiler.view import View
from polaris.isa import Config
from polaris.isa.vector import STRIP_BEATS, sweep_cycles


def reduce(
    program: Program,
    reduction: Reduction,
    inputs: Sequence[View],
    out: View | Sequence[View],
    *,
    axes: Sequence[int],
    term: Formula = unchanged,
    start: View | None = None,
    finish: Formula = unchanged,
    extras: Sequence[View] = (),
    clamp: Clamp = None,
) -> None:
    """`out = finish(reduction of term(*inputs) over axes, *extras)`, on int32 or float32.

    The inputs broadcast together, and `out` has their shape without `axes`, none of which may be empty.
    `start` is one more term; it and `extras` broadcast to `out`. With several outputs, `finish` gives a
    tuple. A kernel has four operands at most.
    """
    outputs = [out] if isinstance(out, View) else out
    kept_shape, rank = outputs[0].shape, len(outputs[0].shape) + len(axes)
    if 0 in kept_shape:
        return
    order = [*(axis for axis in range(rank) if axis not in axes), *axes]
    inputs = [view[(None,) * (rank - len(view.shape))].transpose(order) for view in inputs]
    taps = np.broadcast_shapes(*(view.shape[len(kept_shape) :] for view in inputs))

    def stretched(view: View) -> View:
        view = view.broadcast_to(kept_shape)
        return replace(view, shape=kept_shape + taps, strides=view.strides + (0,) * len(taps))

    finish, limits = limited(finish, outputs[0], clamp)
    task = Task(term, reduction, finish, limits, len(extras))
    inputs = [*(view.broadcast_to(kept_shape + taps) for view in inputs), *map(stretched, extras)]
    operands = Operands(inputs, [stretched(view) for view in outputs], start and stretched(start), len(axes))
    _reduce(program, task, tiler.arranged(operands))


def _reduce(program: Program, task: Task, operands: Operands) -> None:
    """Runs a reduction directly, or as interleaved partial results that are then folded.

    The engine works across results, so few of them, or ones whose terms lie apart, would leave it idle.
    """
    inputs, outputs, start, tap_axes = operands
    kept = operands.kept
    spread = _spread(program.config, task, operands)
    if spread is None:
        tiler.run(program, task, operands)
        return

    axis, width, across, stored = spread
    factors, extras = task.split(inputs)
    kept_shape, (rounds, left) = outputs[0].shape[:kept], divmod(outputs[0].shape[axis], width)
    shape = (*kept_shape, width + left) if across else (width + left, *kept_shape)
    with scratch(program, (stored.arrays, *shape), stored.dtype) as block:
        arrays = [
            block[at] if across else block[at].transpose((*range(1, kept + 1), 0))
            for at in range(stored.arrays)
        ]
        for first, count, taps, column in ((0, width, rounds, 0), (rounds * width, left, 1, width)):
            parts = [_interleaved(view, kept, axis, first, count, taps) for view in factors]
            columns = [array[(*[slice(None)] * kept, slice(column, column + count))] for array in arrays]
            targets = [replace(x, shape=parts[0].shape, strides=x.strides + (0,) * tap_axes) for x in columns]
            tiler.run(
                program,
                Task(task.term, task.reduction, stored.split),
                Operands(parts, targets, None, tap_axes),
            )

        def beside_partials(view: View) -> View:
            return replace(view, shape=arrays[0].shape, strides=(*view.strides[:kept], 0))

        fold = Operands(
            [*arrays, *map(beside_partials, extras)],
            [*map(beside_partials, outputs)],
            start and beside_partials(start),
            1,
        )
        _reduce(program, replace(task, term=stored.join), tiler.arranged(fold))


def _interleaved(view: View, kept: int, axis: int, first: int, count: int, taps: int) -> View:
    """`taps` runs of `count` indices of `axis`. The place in a run becomes the last kept axis."""
    shape, strides, stride = list(view.shape), list(view.strides), view.strides[axis]
    shape[axis], strides[axis] = taps, count * stride
    shape.insert(kept, count)
    strides.insert(kept, stride)
    return View(view.space, view.address + first * stride, tuple(shape), tuple(strides), view.dtype)


class _Spread(NamedTuple):
    """A reduced axis, how many partial results to spread it over, and whether those lie across the lanes."""

    axis: int
    width: int
    across: bool
    stored: Partials


def _spread(config: Config, task: Task, operands: Operands) -> _Spread | None:
    """The quickest way, by an estimate. None is for no partial results."""
    inputs, shape, kept = task.split(operands.inputs)[0], operands.shape, operands.kept
    results, terms = math.prod(shape[:kept]), math.prod(shape[kept:])
    floating = task.term_dtype(operands.inputs) == np.float32
    most_lanes = max(config.float_lanes if floating else config.vector_lanes, 1)
    other_streams = len(operands.read) - len(inputs) + len(operands.outputs)

    def lanes(axis: int) -> int:
        if any(view.strides[axis] not in (0, view.dtype.itemsize) for view in inputs):
            return 1
        return min(most_lanes, shape[axis], *(config.bus_bytes // view.dtype.itemsize for view in inputs))

    kept_lanes = lanes(kept - 1) if kept else 1
    sweep, turn = sweep_cycles(floating), sweep_cycles(floating, accumulates=True)

    def cycles(count: int, taps: int, lanes: int, tap_steps: int = 1, stores: int = 1) -> float:
        tap = max(count / lanes, turn) if tap_steps == 1 else tap_steps * max(count / lanes, sweep)
        return COMMAND_CYCLES + taps * tap + (1 + stores) * max(count / lanes, sweep)

    def estimate(spread: _Spread | None) -> float:
        if spread is None:
            return cycles(results, terms, kept_lanes)
        axis, width, across, stored = spread
        used = min(lanes(axis) if across else kept_lanes, config.bus_bytes // stored.dtype.itemsize)
        left = shape[axis] % width
        total = cycles(
            results * width, terms // width, min(used, width) if across else used, 1, stored.arrays
        )
        total += cycles(results * left, terms // shape[axis], used, 1, stored.arrays) if left else 0
        return total + cycles(results, width + left, 1 if across else used, stored.join_steps)

    options = [
        _Spread(axis, width, lanes(axis) > kept_lanes, stored)
        for axis in range(kept, len(shape))
        for width in (1 << bits for bits in range(1, (2 * STRIP_BEATS * most_lanes).bit_length()))
        if 2 * width <= shape[axis]
        for stored in choices(task, operands.inputs, terms // width, other_streams)
    ]
    return min([None, *options], key=estimate)
