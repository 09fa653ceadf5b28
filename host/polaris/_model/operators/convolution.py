"""Convolutions and pooling: the operators that slide a window over an NHWC image."""

import itertools
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris._errors import InvalidError
from polaris._model.graph import Operator, Tensor
from polaris._model.operators.registry import fused_bounds, fused_clamp, lowers, of_rank, positive, same_type
from polaris._model.operators.weighted import arithmetic_of, bias_of, is_float
from polaris._model.steps import Kernel, Product, Step
from polaris.compiler.codegen import formulas, vector
from polaris.compiler.codegen.conv import convolve
from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View
from polaris.ir.requantization import Requantization
from polaris.ir.window import Window

_Part = tuple[NDArray[Any], Window, tuple[slice, ...]]
"""OHWI filters, their window, and the part of the output that they give."""


def _padding(op: Operator, size: int, reach: int, stride: int) -> tuple[int, int]:
    """The operator's own padding along an axis, for a kernel that covers `reach` pixels."""
    if op.options.get("padding", 0) == 1:  # VALID
        return 0, 0
    total = max((size - 1) // stride * stride + reach - size, 0)
    return total // 2, total - total // 2


def _window(op: Operator, x: Tensor, kernel: tuple[int, ...], channels: int) -> Window:
    """The operator's window, once its output's shape is checked against it."""
    batch, *size, _ = of_rank(x, 4)
    stride = positive(op, "stride_h", "stride_w")
    dilation = positive(op, "dilation_h_factor", "dilation_w_factor", default=1)
    padding, shape = [], []
    for axis, (before, after) in enumerate(op.options.get("folded_padding", ((0, 0), (0, 0)))):
        padded, reach = before + size[axis] + after, (kernel[axis] - 1) * dilation[axis] + 1
        own = _padding(op, padded, reach, stride[axis])
        padding.append((before + own[0], after + own[1]))
        shape.append((padded + sum(own) - reach) // stride[axis] + 1)
    if min(*shape, *kernel) < 1:
        raise InvalidError(f"a kernel of {kernel} does not fit an image of {tuple(size)}")
    op.result((batch, *shape, channels))
    return Window.of(tuple(size), kernel, stride, dilation, tuple(padding))


def _convolution(
    op: Operator, x: Tensor, w: Tensor, bias: Tensor | None, parts: list[_Part], groups: int, macs: int
) -> Step:
    floats, biases = is_float(op, x, w), bias_of(bias, x, op.outputs[0].shape[-1])
    finish = partial(formulas.clip, bounds=fused_bounds(op))

    def in_floats(program: Program, x: View, out: View) -> None:
        for filters, window, index in parts:
            vector.float_convolve(
                program, x, filters, biases, out[index], window=window, groups=groups, finish=finish
            )

    def on_array(program: Program, x: View, out: View, requantization: Requantization) -> None:
        for filters, window, index in parts:
            convolve(
                program,
                x,
                filters,
                biases,
                out[index],
                window=window,
                groups=groups,
                requantization=requantization,
            )

    return Kernel([x], in_floats, macs) if floats else Product([x], on_array, macs, arithmetic_of(op, x, w))


def _forward(op: Operator, filters: NDArray[Any]) -> Step:
    (x, w), (channels, *kernel, depth) = op.operands(2), filters.shape
    window = _window(op, x, tuple(kernel), channels)
    groups = x.shape[3] // max(depth, 1)
    if not groups or groups * depth != x.shape[3] or channels % groups:
        raise InvalidError(f"filters of shape {w.shape} do not fit an image of {x.shape[3]} channels")
    macs = op.outputs[0].size * kernel[0] * kernel[1] * depth
    return _convolution(op, x, w, op.optional(2), [(filters, window, ())], groups, macs)


def _filters(op: Operator, x: Tensor, w: Tensor) -> NDArray[Any]:
    is_float(op, x, w)
    of_rank(w, 4)
    return w.constant()


@lowers("CONV_2D")
def conv_2d(op: Operator) -> Step:
    return _forward(op, _filters(op, *op.operands(2)))


@lowers("DEPTHWISE_CONV_2D")
def depthwise_conv_2d(op: Operator) -> Step:
    filters = _filters(op, *op.operands(2))
    if len(filters) != 1:
        raise InvalidError(f"depthwise filters must be 1 x height x width x channels, not {filters.shape}")
    return _forward(op, filters.transpose(3, 1, 2, 0))


def _phases(op: Operator, size: int, new_size: int, taps: int, stride: int) -> Iterator[Any]:
    """Along one axis, every `stride`th output of a transposed convolution is a plain convolution.

    Yields its taps, which may lie outside the kernel, its padding, and its outputs.
    """
    cropped = _padding(op, new_size, taps, stride)[0]
    for phase in range(min(stride, new_size)):
        shift, first_tap = divmod(phase + cropped, stride)
        count = len(range(phase, new_size, stride))
        before = max(len(range(first_tap, taps, stride)) - 1 - shift, 0)
        after = max(count + shift - size, 0)
        length = before + size + after - count + 1
        indices = first_tap + stride * (shift + before - np.arange(length))
        yield (
            np.where((indices >= 0) & (indices < taps), indices, taps),
            (before, after),
            slice(phase, None, stride),
        )


@lowers("TRANSPOSE_CONV")
def transpose_conv(op: Operator) -> Step:
    shape, w, x = op.operands(3)
    filters, (batch, *size, depth) = _filters(op, x, w), of_rank(x, 4)
    out, stride = op.result(shape.integers(4)), positive(op, "stride_h", "stride_w")
    if (batch, len(filters), depth) != (out.shape[0], out.shape[3], w.shape[3]) or not w.size:
        raise InvalidError(f"filters of shape {w.shape} do not turn {x.shape} into {out.shape}")
    axes = list(zip(size, out.shape[1:3], w.shape[1:3], stride, strict=True))
    if any(not (n - 2) * step < new <= (n + 1) * step + taps for n, new, taps, step in axes):
        raise InvalidError(f"a stride of {stride} does not turn {x.shape} into {out.shape}")
    zero = np.asarray(w.zero_points[0] if w.is_quantized else 0).astype(w.dtype)
    filters = np.pad(filters, [(0, 0), (0, 1), (0, 1), (0, 0)], constant_values=zero)
    parts: list[_Part] = []
    for rows, columns in itertools.product(*(_phases(op, *axis) for axis in axes)):
        taps = filters[:, rows[0]][:, :, columns[0]]
        window = Window.of(tuple(size), taps.shape[1:3], (1, 1), (1, 1), (rows[1], columns[1]))
        parts.append((taps, window, (slice(None), rows[2], columns[2])))
    return _convolution(op, x, w, op.optional(3), parts, 1, x.size // depth * w.size)


@lowers("MAX_POOL_2D", "AVERAGE_POOL_2D")
def pool_2d(op: Operator) -> Step:
    (x,) = op.operands(1)
    same_type([x, *op.outputs])
    window = _window(op, x, positive(op, "filter_height", "filter_width"), of_rank(x, 4)[3])
    low, high = fused_bounds(op) if x.dtype.kind == "f" else fused_clamp(op)
    clamp = None if low is None else (low, math.inf if high is None else high)
    pool = vector.max_pool if op.name == "MAX_POOL_2D" else vector.average_pool
    return Kernel([x], partial(pool, window=window, clamp=clamp))
