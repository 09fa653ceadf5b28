"""Operators that place elements where constants say, and those that tell a tensor's shape."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.limits import MAX_ELEMENTS
from polaris.frontends.onnx.call import Call, axes_of, axis_of
from polaris.frontends.onnx.registry import translates
from polaris.frontends.onnx.values import (
    Dequantized,
    Known,
    Value,
    moved,
    quant_of,
    quantize,
    stored,
)
from polaris.ir import Node
from polaris.ir.library import plain, resampling
from polaris.ir.operators.base import broadcast


def reshaped(x: Value, shape: Sequence[int]) -> Value:
    return moved(lambda node: node.reshape(shape), x)


def transposed(x: Value, axes: Sequence[int]) -> Value:
    return moved(lambda node: node.transpose(axes), x)


def along(axis: int, part: Any) -> tuple[Any, ...]:
    """The index that takes `part` of one axis."""
    return (*[slice(None)] * axis, part)


@translates("Shape", always=True)
def shape_of(op: Call, x: Value, *, start: int = 0, end: int | None = None) -> Value:
    return Known(np.array(x.shape[start:end], np.int64))


@translates("Size", always=True)
def size_of(op: Call, x: Value) -> Value:
    return Known(np.array(x.size, np.int64))


@translates("Identity", always=True)
def identity(op: Call, x: Value) -> Value:
    return x


@translates("Dropout", known=["training_mode"], moves=True, note="not in training")
def dropout(
    op: Call, x: Value, ratio: object = None, training_mode: bool = False, *, seed: int = 0
) -> list[Value]:
    if training_mode:
        raise NotSupportedError("in training mode")
    return [x, Known(np.broadcast_to(True, x.shape))]


@translates("Reshape", known=["shape"], moves=True)
def reshape(op: Call, x: Value, shape: list[int], *, allowzero: int = 0) -> Value:
    return reshaped(
        x, [x.shape[at] if count == 0 and not allowzero else count for at, count in enumerate(shape)]
    )


@translates("Flatten", moves=True)
def flatten(op: Call, x: Value, *, axis: int = 1) -> Value:
    return reshaped(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@translates("Squeeze", known=["axes"], moves=True)
def squeeze(op: Call, x: Value, axes: list[int] | None = None) -> Value:
    dropped = axes_of(axes, x.ndim) if axes else [axis for axis, count in enumerate(x.shape) if count == 1]
    return reshaped(x, [count for axis, count in enumerate(x.shape) if axis not in dropped])


@translates("Unsqueeze", known=["axes"], moves=True)
def unsqueeze(op: Call, x: Value, axes: list[int]) -> Value:
    shape = list(x.shape)
    for axis in sorted(axes_of(axes, x.ndim + np.size(axes))):
        shape.insert(axis, 1)
    return reshaped(x, shape)


@translates("Transpose", moves=True)
def transpose(op: Call, x: Value, *, perm: list[int] | None = None) -> Value:
    return transposed(x, range(x.ndim)[::-1] if perm is None else perm)


@translates("Expand", known=["shape"], moves=True)
def expand(op: Call, x: Value, shape: list[int]) -> Value:
    return moved(lambda node: node.broadcast_to(broadcast(x.shape, tuple(shape))), x)


@translates("Tile", known=["repeats"])
def tile(op: Call, x: Value, repeats: list[int]) -> Value:
    def tiled(node: Node) -> Node:
        for axis, times in enumerate(repeats):
            before, count, after = node.shape[:axis], node.shape[axis], node.shape[axis + 1 :]
            if times != 1:
                spread = node[along(axis, None)].broadcast_to((*before, times, count, *after))
                node = spread.reshape((*before, times * count, *after))
        return node

    return moved(tiled, x)


@translates("Slice", known=["starts", "ends", "axes", "steps"], moves=True)
def take_slice(
    op: Call,
    x: Value,
    starts: list[int],
    ends: list[int],
    axes: list[int] | None = None,
    steps: list[int] | None = None,
) -> Value:
    index = [slice(None)] * x.ndim
    sliced = axes_of(range(len(starts)) if axes is None else axes, x.ndim)
    for axis, start, end, step in zip(sliced, starts, ends, steps or [1] * len(starts), strict=True):
        # Going backwards from before the first element, ONNX takes that element and Python nothing.
        index[axis] = slice(max(start, -x.shape[axis]), end, step)
    return moved(lambda node: node[tuple(index)], x)


@translates("Split", known=["split"], moves=True)
def take_parts(
    op: Call, x: Value, split: list[int] | None = None, *, axis: int = 0, num_outputs: int | None = None
) -> list[Value]:
    axis, parts = axis_of(axis, x.ndim), len(op.operator.outputs)
    count, size = x.shape[axis], -(-x.shape[axis] // parts)
    return parts_of(x, axis, split or [min(max(count - at * size, 0), size) for at in range(parts)])


def parts_of(x: Value, axis: int, sizes: Sequence[int]) -> list[Value]:
    if sum(sizes) != x.shape[axis] or min(sizes, default=0) < 0:
        raise InvalidError(f"an axis of {x.shape[axis]} cannot be split into {sizes}")
    edges = itertools.pairwise([0, *itertools.accumulate(sizes)])
    return [moved(lambda node, part=slice(*edge): node[along(axis, part)], x) for edge in edges]


@translates("Concat")
def concat(op: Call, *inputs: Value, axis: int) -> Value:
    parts = [x for x in inputs if x.size] or inputs
    return moved(lambda *nodes: ir.concatenate(nodes, axis_of(axis, nodes[0].ndim)), *parts)


@translates("DepthToSpace", only={"mode": ["DCR", "CRD"]})
def depth_to_space(op: Call, x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    images, channels, height, width = x.shape
    depth, block = channels // blocksize**2, (blocksize, blocksize)
    inner, order = (
        ((*block, depth), (0, 3, 4, 1, 5, 2)) if mode == "DCR" else ((depth, *block), (0, 1, 4, 2, 5, 3))
    )
    spread = transposed(reshaped(x, (images, *inner, height, width)), order)
    return reshaped(spread, (images, depth, height * blocksize, width * blocksize))


@translates("SpaceToDepth", only={"mode": ["DCR", "CRD"]})
def space_to_depth(op: Call, x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    images, channels, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    blocks = reshaped(x, (images, channels, rows, blocksize, columns, blocksize))
    gathered = transposed(blocks, (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
    return reshaped(gathered, (images, channels * blocksize**2, rows, columns))


@translates("Pad", known=["pads", "axes"], only={"mode": ["constant", "reflect", "edge", "wrap"]})
def pad(
    op: Call,
    x: Value,
    pads: list[int],
    value: Value | None = None,
    axes: list[int] | None = None,
    *,
    mode: Any = "constant",
) -> Value:
    padded = axes_of(axes, x.ndim)
    given = dict(zip(padded, zip(pads[: len(padded)], pads[len(padded) :], strict=True), strict=True))
    pairs = [given.get(axis, (0, 0)) for axis in range(x.ndim)]
    shape = [count + sum(pair) for count, pair in zip(x.shape, pairs, strict=True)]
    if min(shape, default=0) < 0:
        raise InvalidError(f"the pads {pads} take more than all of the shape {x.shape}")
    if math.prod(shape) > MAX_ELEMENTS:
        raise NotSupportedError("to over 2**30 elements")
    fill = reshaped(value, ()) if value and value.size else Known(np.zeros((), x.dtype))
    if any(min(pair) <= -count for count, pair in zip(x.shape, pairs, strict=True)):
        return moved(lambda node: node.broadcast_to(shape), fill)
    kept = tuple(slice(max(-before, 0), min(after, 0) or None) for before, after in pairs)
    widths = [(max(before, 0), max(after, 0)) for before, after in pairs]
    x = moved(lambda node: node[kept], x)
    if mode != "constant":
        return moved(lambda node: resampling.pad_from_edges(node, widths, mode), x)
    if (quant := quant_of(x)) and fill.is_known and quant.dequantize(quantize(fill.data, quant)) == fill.data:
        node = padded_with(stored(x), widths, fill.quantized(quant))
        return Dequantized(node, np.array(quant.scale), np.array(quant.zero_point), x.dtype)
    return moved(lambda node, filler: padded_with(node, widths, filler), x, fill)


def padded_with(x: Node, widths: Sequence[Sequence[int]], value: Node) -> Node:
    """`x` with a value of one element around it, which may be computed."""
    if value.data is not None:
        return ir.pad(x, widths, value.data.item())
    for axis, pair in enumerate(widths):
        before, after = (value.broadcast_to((*x.shape[:axis], n, *x.shape[axis + 1 :])) for n in pair)
        x = ir.concatenate([part for part in (before, x, after) if part.size], axis)
    return x


@translates("Trilu", known=["k"])
def triangle(op: Call, x: Value, k: int = 0, *, upper: int = 1) -> Value:
    rows, columns = (ir.constant(np.arange(count), np.int32) for count in x.shape[-2:])
    shift = int(np.clip(np.ravel(k or 0)[0], -x.shape[-2], x.shape[-1]))
    is_kept = ir.elementwise(
        lambda row, column: column >= row + shift if upper else column <= row + shift,
        [rows[:, None], columns],
        bool,
    )
    return moved(lambda node, zero: plain.where(is_kept, node, zero), x, Known(np.zeros((), x.dtype)))
