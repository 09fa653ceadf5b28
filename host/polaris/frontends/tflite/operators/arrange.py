"""Operators that show a tensor, or parts of it, another way. They move no data."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from polaris import ir
from polaris._errors import InvalidError
from polaris.frontends.tflite.call import Call, Operand
from polaris.frontends.tflite.checks import MOVABLE, axis_of, same_type
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node


def along(axis: int, index: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, index)


def moved(op: Call, x: Operand) -> Node:
    """The input whose elements the operator only moves."""
    same_type([x, *op.outputs], MOVABLE)
    return x.node


@translates("SHAPE")
def shape(op: Call) -> Node:
    return ir.constant(op.operands(1)[0].shape, np.int32)


@translates("RESHAPE")
def reshape(op: Call) -> Node:
    (x,), given, out = op.operands(1), op.optional(1), op.output
    if out.size == x.size and (given is None or given.data is None or not out.free_axes):
        return moved(op, x).reshape(out.shape)
    listed = given is not None and len(given.shape) == 1
    return moved(op, x).reshape(given.integers() if given and listed else op.options.get("new_shape", []))


@translates("SQUEEZE")
def squeeze(op: Call) -> Node:
    (x,) = op.operands(1)
    axes = [axis_of(axis, len(x.shape)) for axis in op.options.get("squeeze_dims", [])]
    return moved(op, x).reshape(
        [n for axis, n in enumerate(x.shape) if n != 1 or (axes and axis not in axes)]
    )


@translates("EXPAND_DIMS")
def expand_dims(op: Call) -> Node:
    x, where = op.operands(2)
    return moved(op, x)[along(axis_of(where.integer(), len(x.shape) + 1), None)]


@translates("TRANSPOSE")
def transpose(op: Call) -> Node:
    x, order = op.operands(2)
    return moved(op, x).transpose([axis_of(axis, len(x.shape)) for axis in order.integers()])


@translates("SLICE")
def slice_(op: Call) -> Node:
    x, begin, size = op.operands(3)
    index = []
    for count, start, length in zip(x.shape, *(t.integers(len(x.shape)) for t in (begin, size)), strict=True):
        stop = count if length == -1 else start + length
        if not 0 <= start <= stop <= count:
            raise InvalidError(f"the slice {start}:{stop} lies outside an axis of {count}")
        index.append(slice(start, stop))
    return moved(op, x)[tuple(index)]


@translates("STRIDED_SLICE")
def strided_slice(op: Call) -> Node:
    x, *limits = op.operands(4)
    entries = list(zip(*(tensor.integers(limits[0].size) for tensor in limits), strict=True))

    def marked(mask: str, position: int) -> bool:
        return bool((op.options.get(f"{mask}_mask", 0) >> position) & 1)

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
            index.append(0 if marked("begin", at) else start)
        else:
            stop += start if op.options.get("offset") else 0
            index.append(
                slice(None if marked("begin", at) else start, None if marked("end", at) else stop, step)
            )
    return moved(op, x)[tuple(index)]


def _split(op: Call, x: Operand, axis: int, sizes: Sequence[int]) -> list[Node]:
    if sum(sizes) != x.shape[axis] or min(sizes, default=0) < 0:
        raise InvalidError(f"an axis of {x.shape[axis]} does not split into {list(sizes)}")
    whole, edges = moved(op, x), itertools.accumulate(sizes, initial=0)
    return [whole[along(axis, slice(*ends))] for ends in itertools.pairwise(edges)]


@translates("SPLIT")
def split(op: Call) -> list[Node]:
    where, x = op.operands(2)
    axis = axis_of(where.integer(), len(x.shape))
    return _split(op, x, axis, [x.shape[axis] // len(op.outputs) for _ in op.outputs])


@translates("SPLIT_V")
def split_v(op: Call) -> list[Node]:
    x, listed, where = op.operands(3)
    axis, sizes = axis_of(where.integer(), len(x.shape)), listed.integers(len(op.outputs))
    return _split(op, x, axis, [x.shape[axis] - sum(sizes) - 1 if size == -1 else size for size in sizes])


@translates("UNPACK")
def unpack(op: Call) -> list[Node]:
    (x,) = op.operands(1)
    axis, whole = axis_of(op.options.get("axis", 0), len(x.shape)), moved(op, x)
    if x.shape[axis] != len(op.outputs):
        raise InvalidError(f"an axis of {x.shape[axis]} does not unpack into {len(op.outputs)} outputs")
    return [whole[along(axis, index)] for index in range(x.shape[axis])]


@translates("REVERSE_V2")
def reverse(op: Call) -> Node:
    x, listed = op.operands(2)
    axes = {axis_of(axis, len(x.shape)) for axis in listed.integers()}
    return moved(op, x)[tuple(slice(None, None, -1 if axis in axes else 1) for axis in range(len(x.shape)))]
