"""Reductions over any axes."""

import math
import operator
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.vector import tiler
from polaris.compiler.codegen.vector.loop_nest import COMMAND_CYCLES
from polaris.compiler.codegen.vector.maps import Clamp, limited
from polaris.compiler.codegen.vector.staging import scratch
from polaris.compiler.codegen.vector.task import Formula, Operands, Reduction, Task, unchanged
from polaris.compiler.view import View
from polaris.ir.expression import formula as f
from polaris.isa import Config
from polaris.isa.vector import STRIP_BEATS, sweep_cycles

_WORD = np.iinfo(np.int32)

SUM = Reduction(operator.add, 0, 0.0)
PRODUCT = Reduction(operator.mul, 1, 1.0)
MAXIMUM = Reduction(f.maximum, _WORD.min, -math.inf)
MINIMUM = Reduction(f.minimum, _WORD.max, math.inf)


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
    axis, width, across = _spread(program.config, task, operands)
    if width == 1:
        tiler.run(program, task, operands)
        return

    factors, extras = task.split(inputs)
    kept_shape, (rounds, left) = outputs[0].shape[:kept], divmod(outputs[0].shape[axis], width)
    shape = (*kept_shape, width + left) if across else (width + left, *kept_shape)
    with scratch(program, shape, task.term_dtype(inputs)) as partials:
        partials = partials if across else partials.transpose((*range(1, kept + 1), 0))
        for first, count, taps, column in ((0, width, rounds, 0), (rounds * width, left, 1, width)):
            parts = [_interleaved(view, kept, axis, first, count, taps) for view in factors]
            columns = partials[(*[slice(None)] * kept, slice(column, column + count))]
            target = replace(columns, shape=parts[0].shape, strides=columns.strides + (0,) * tap_axes)
            tiler.run(program, Task(task.term, task.reduction), Operands(parts, [target], None, tap_axes))

        def beside_partials(view: View) -> View:
            return replace(view, shape=partials.shape, strides=(*view.strides[:kept], 0))

        fold = Operands(
            [partials, *map(beside_partials, extras)],
            [*map(beside_partials, outputs)],
            start and beside_partials(start),
            1,
        )
        _reduce(program, replace(task, term=unchanged), tiler.arranged(fold))


def _interleaved(view: View, kept: int, axis: int, first: int, count: int, taps: int) -> View:
    """`taps` runs of `count` indices of `axis`. The place in a run becomes the last kept axis."""
    shape, strides, stride = list(view.shape), list(view.strides), view.strides[axis]
    shape[axis], strides[axis] = taps, count * stride
    shape.insert(kept, count)
    strides.insert(kept, stride)
    return View(view.space, view.address + first * stride, tuple(shape), tuple(strides), view.dtype)


def _spread(config: Config, task: Task, operands: Operands) -> tuple[int, int, bool]:
    """A reduced axis, how many partial results to spread it over, and whether those lie across the lanes."""
    inputs, shape, kept = task.split(operands.inputs)[0], operands.shape, operands.kept
    results, terms = math.prod(shape[:kept]), math.prod(shape[kept:])
    floating = task.term_dtype(operands.inputs) == np.float32
    most_lanes = max(config.float_lanes if floating else config.vector_lanes, 1)

    def lanes(axis: int) -> int:
        if any(view.strides[axis] not in (0, view.dtype.itemsize) for view in inputs):
            return 1
        return min(most_lanes, shape[axis], *(config.bus_bytes // view.dtype.itemsize for view in inputs))

    word_lanes = min(most_lanes, config.bus_bytes // 4)
    kept_lanes = lanes(kept - 1) if kept else 1
    sweep, turn = sweep_cycles(floating), sweep_cycles(floating, accumulates=True)

    def cycles(count: int, taps: int, lanes: int) -> float:
        return COMMAND_CYCLES + taps * max(count / lanes, turn) + 2 * max(count / lanes, sweep)

    options = [(cycles(results, terms, kept_lanes), (kept, 1, False))]
    for axis in range(kept, len(shape)):
        across = lanes(axis) > kept_lanes
        spread_lanes = min(lanes(axis) if across else kept_lanes, word_lanes)
        for width in (1 << bits for bits in range(1, (2 * STRIP_BEATS * word_lanes).bit_length())):
            if 2 * width <= shape[axis]:
                left = shape[axis] % width
                total = cycles(
                    results * width, terms // width, min(spread_lanes, width) if across else spread_lanes
                )
                total += cycles(results * left, terms // shape[axis], spread_lanes) if left else 0
                total += cycles(results, width + left, 1 if across else spread_lanes)
                options.append((total, (axis, width, across)))
    return min(options)[1]
