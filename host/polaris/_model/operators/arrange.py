"""Operators that move elements and do not change them."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris._errors import InvalidError, NotSupportedError
from polaris._model import tables
from polaris._model.graph import Operator, Tensor
from polaris._model.operators.registry import MOVABLE, axis_of, lowers, of_rank, same_scale, same_type
from polaris._model.steps import Kernel, Pick, Step
from polaris.compiler.codegen import copy, vector
from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View


def _along(axis: int, index: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, index)


def _picked(op: Operator, x: Tensor, pick: Any) -> Step:
    same_type([x, *op.outputs], MOVABLE if x.data is None else (*MOVABLE, "int64", "float16"))
    op.results([view.shape for view in pick(View.packed(None, 0, x.shape, x.dtype))])
    return Pick([x], pick)


def _reshaped(op: Operator, shape: Sequence[int]) -> Step:
    (x,) = op.operands(1)
    if math.prod(shape) != x.size or min(shape, default=0) < 0:
        raise InvalidError(f"{x} of shape {x.shape} cannot take the shape {tuple(shape)}")
    return _picked(op, x, lambda x: [x.reshape(shape)])


@lowers("RESHAPE")
def reshape(op: Operator) -> Step:
    x, given, out = op.operands(1)[0], op.optional(1), op.outputs[0]
    if out.size == x.size and (given is None or given.data is None or not out.dynamic):
        return _reshaped(op, out.shape)
    shape = given.integers() if given else np.ravel(op.options.get("new_shape", 0)).tolist()
    rest = x.size // max(math.prod(count for count in shape if count != -1), 1)
    return _reshaped(op, [rest if count == -1 else count for count in shape])


@lowers("SQUEEZE")
def squeeze(op: Operator) -> Step:
    shape, listed = op.operands(1)[0].shape, op.options.get("squeeze_dims")
    axes = [axis_of(axis, len(shape)) for axis in listed.tolist()] if isinstance(listed, np.ndarray) else []
    return _reshaped(op, [n for axis, n in enumerate(shape) if n != 1 or (axes and axis not in axes)])


@lowers("EXPAND_DIMS")
def expand_dims(op: Operator) -> Step:
    x, where = op.operands(2)
    axis = axis_of(where.integer(), len(x.shape) + 1)
    return _reshaped(op, (*x.shape[:axis], 1, *x.shape[axis:]))


@lowers("TRANSPOSE")
def transpose(op: Operator) -> Step:
    x, order = op.operands(2)
    axes = [axis_of(axis, len(x.shape)) for axis in order.integers()]
    if sorted(axes) != list(range(len(x.shape))):
        raise InvalidError(f"{axes} is not an order of {len(x.shape)} axes")
    return _picked(op, x, lambda x: [x.transpose(axes)])


@lowers("SLICE")
def slice_(op: Operator) -> Step:
    x, begin, size = op.operands(3)
    index = []
    for count, start, length in zip(x.shape, *(t.integers(len(x.shape)) for t in (begin, size)), strict=True):
        stop = count if length == -1 else start + length
        if not 0 <= start <= stop <= count:
            raise InvalidError(f"the slice {start}:{stop} lies outside an axis of {count}")
        index.append(slice(start, stop))
    return _picked(op, x, lambda x: [x[tuple(index)]])


@lowers("STRIDED_SLICE")
def strided_slice(op: Operator) -> Step:
    x, *limits = op.operands(4)
    entries = list(zip(*(tensor.integers(limits[0].size) for tensor in limits), strict=True))

    def marked(mask: str, position: int) -> bool:
        return bool(op.options.get(f"{mask}_mask", 0) >> position & 1)

    used = sum(not marked("new_axis", at) and not marked("ellipsis", at) for at in range(len(entries)))
    index: list[Any] = []
    for at, (start, stop, step) in enumerate(entries):
        axis = sum(item is not None for item in index)
        if marked("ellipsis", at):
            index += [slice(None)] * (len(x.shape) - used)
        elif marked("new_axis", at):
            index.append(None)
        elif axis >= len(x.shape) or step == 0:
            raise InvalidError(f"the slice has a stride of 0, or more axes than the shape {x.shape}")
        elif marked("shrink_axis", at):
            index.append(0 if marked("begin", at) else axis_of(start, x.shape[axis]))
        else:
            stop += start if op.options.get("offset") else 0
            index.append(
                slice(None if marked("begin", at) else start, None if marked("end", at) else stop, step)
            )
    if sum(item is not None for item in index) > len(x.shape):
        raise InvalidError("the slice has more than one ellipsis")
    return _picked(op, x, lambda x: [x[tuple(index)]])


def _split(op: Operator, x: Tensor, axis: int, sizes: Sequence[int]) -> Step:
    if sum(sizes) != x.shape[axis] or min(sizes) < 0:
        raise InvalidError(f"an axis of {x.shape[axis]} does not split into {list(sizes)}")
    parts = [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
    return _picked(op, x, lambda x: [x[_along(axis, part)] for part in parts])


@lowers("SPLIT")
def split(op: Operator) -> Step:
    where, x = op.operands(2)
    axis = axis_of(where.integer(), len(x.shape))
    return _split(op, x, axis, [x.shape[axis] // len(op.outputs)] * len(op.outputs))


@lowers("SPLIT_V")
def split_v(op: Operator) -> Step:
    x, listed, where = op.operands(3)
    axis, sizes = axis_of(where.integer(), len(x.shape)), listed.integers(len(op.outputs))
    return _split(op, x, axis, [x.shape[axis] - sum(sizes) - 1 if size == -1 else size for size in sizes])


@lowers("UNPACK")
def unpack(op: Operator) -> Step:
    (x,) = op.operands(1)
    axis = axis_of(op.options.get("axis", 0), len(x.shape))
    if x.shape[axis] != len(op.outputs):
        raise InvalidError(f"an axis of {x.shape[axis]} does not unpack into {len(op.outputs)} outputs")
    return _picked(op, x, lambda x: [x[_along(axis, index)] for index in range(x.shape[axis])])


@lowers("PACK")
def pack(op: Operator) -> Step:
    shape = op.operands(1)[0].shape
    axis = axis_of(op.options.get("axis", 0), len(shape) + 1)
    if any(x.shape != shape for x in op.inputs):
        raise InvalidError("its inputs differ in shape")
    same_type([*op.inputs, op.result((*shape[:axis], len(op.inputs), *shape[axis:]))], MOVABLE)

    def emit(program: Program, *views: View) -> None:
        for index, x in enumerate(views[:-1]):
            copy.copy(program, x, views[-1][_along(axis, index)])

    return Kernel(op.inputs, emit)


@lowers("CONCATENATION")
def concatenation(op: Operator) -> Step:
    shape = op.operands(1)[0].shape
    axis = axis_of(op.options.get("axis", 0), len(shape))
    before, after = shape[:axis], shape[axis + 1 :]
    if any(
        (x.shape[:axis], x.shape[axis + 1 :], len(x.shape)) != (before, after, len(shape)) for x in op.inputs
    ):
        raise InvalidError(f"its inputs differ in shape, other than along axis {axis}")
    edges = list(itertools.accumulate((x.shape[axis] for x in op.inputs), initial=0))
    out = op.result((*before, edges[-1], *after))
    same_type([*op.inputs, out], MOVABLE)
    if op.options.get("fused_activation_function"):
        raise NotSupportedError("with a fused activation")
    if out.dtype != np.uint8:
        same_scale([*op.inputs, out])
    rescales = [
        tables.concatenation(x.quant, out.quant) if out.is_quantized and x.quant != out.quant else None
        for x in op.inputs
    ]

    def emit(program: Program, *views: View) -> None:
        for x, table, ends in zip(views[:-1], rescales, itertools.pairwise(edges), strict=True):
            part = views[-1][_along(axis, slice(*ends))]
            copy.copy(program, x, part) if table is None else vector.look_up(program, x, table, part)

    return Kernel(op.inputs, emit)


def paddings(op: Operator) -> list[tuple[int, int]]:
    """What a PAD adds before and after each axis."""
    x, listed = op.operands(2)
    widths = listed.integers(2 * len(x.shape))
    if min(widths, default=0) < 0:
        raise InvalidError(f"the padding {widths} is negative")
    return list(zip(widths[::2], widths[1::2], strict=True))


@lowers("PAD", "PADV2")
def pad(op: Operator) -> Step:
    x, widths, given = op.operands(1)[0], paddings(op), op.optional(2)
    out = op.result([count + sum(width) for count, width in zip(x.shape, widths, strict=True)])
    same_type([x, out, *op.inputs[2:]], MOVABLE)
    if out.shape == x.shape:
        return _reshaped(op, x.shape)
    if given and given.size != 1:
        raise InvalidError(f"{given} must hold one value")
    value = given.constant().item() if given else out.quant.zero_point if out.is_quantized else 0
    before = [width[0] for width in widths]
    return Kernel([x], lambda program, x, out: copy.pad(program, x, out, before, value))


def _nearest(op: Operator, size: int, new_size: int) -> NDArray[np.intp]:
    """For each index along a resized axis, the index that it copies."""
    corners, centres = op.options.get("align_corners", False), op.options.get("half_pixel_centers", False)
    shrink = int(corners and new_size > 1)
    ratio = np.float32(size - shrink) / np.float32(new_size - shrink)
    places = (np.arange(new_size, dtype=np.float32) + np.float32(0.5 * centres)) * ratio
    return np.minimum(places.astype(np.float64) + 0.5 * corners, size - 1).astype(np.intp)


def _progressions(indices: NDArray[np.intp], size: int) -> Iterator[tuple[slice, slice]]:
    """Pairs of slices such that `out[second] = x[first]` for all of them gives `x[indices]`."""
    common = math.gcd(len(indices), size)
    period, step = len(indices) // common, size // common
    for phase in range(period):
        sources = indices[phase::period]
        breaks = (np.flatnonzero(np.diff(sources) != step) + 1).tolist()
        for start, stop in itertools.pairwise([0, *breaks, len(sources)]):
            first, last = int(sources[start]), int(sources[stop - 1])
            yield slice(first, last + 1, step), slice(phase + start * period, phase + stop * period, period)


@lowers("RESIZE_NEAREST_NEIGHBOR")
def resize_nearest_neighbor(op: Operator) -> Step:
    x, size = op.operands(2)
    (batch, height, _, channels), (new_height, new_width) = of_rank(x, 4), size.integers(2)
    same_type([x, op.result((batch, new_height, new_width, channels))], MOVABLE)

    def emit(program: Program, x: View, out: View) -> None:
        wide = program.temporary((batch, height, new_width, channels), x.dtype)
        for axis, source, target in ((2, x, wide), (1, wide, out)):
            indices = _nearest(op, source.shape[axis], target.shape[axis])
            for taken, put in _progressions(indices, source.shape[axis]):
                copy.copy(program, source[_along(axis, taken)], target[_along(axis, put)])

    return Kernel([x], emit)
