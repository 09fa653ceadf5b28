"""Convolutions: plain, transposed, and of integers."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from polaris import ir
from polaris._errors import InvalidError
from polaris.frontends.limits import MAX_ELEMENTS
from polaris.frontends.onnx.call import Call
from polaris.frontends.onnx.operators import windows
from polaris.frontends.onnx.operators.arrange import padded_with, reshaped, transposed
from polaris.frontends.onnx.operators.weighted import Sums, WeightedLayer
from polaris.frontends.onnx.operators.windows import (
    AUTO_PADS,
    DIMENSIONS,
    SLIDING,
    channels_last,
    for_both_axes,
)
from polaris.frontends.onnx.registry import translates
from polaris.frontends.onnx.values import Value
from polaris.ir import Node, Requantization, Window
from polaris.ir.library.transposed import transposed_convolution


def _layer(sums: Sums, rank: int) -> WeightedLayer:
    return WeightedLayer(sums, 0, (1, 2, 3), functools.partial(windows.channels_first, rank=rank))


def _plain(window: Window, groups: int, rank: int) -> WeightedLayer:
    return _layer(functools.partial(ir.convolution, window=windows.require_fit(window), groups=groups), rank)


def _kernel(w: Value, kernel_shape: Sequence[int] | None) -> Sequence[int]:
    if kernel_shape is not None and tuple(kernel_shape) != w.shape[2:]:
        raise InvalidError(f"its kernel_shape is {kernel_shape}, but its filters have the shape {w.shape}")
    return w.shape[2:]


@translates("Conv", only=AUTO_PADS, passes_on=SLIDING, note=DIMENSIONS)
def conv(
    op: Call,
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    **sliding: Any,
) -> Value:
    images, filters = channels_last(x), channels_last(w)
    window = windows.window_over(x, _kernel(w, kernel_shape), **sliding)
    return _plain(window, group, x.ndim).of_reals(images, filters, bias)


@translates("ConvInteger", only=AUTO_PADS, passes_on=SLIDING, note=DIMENSIONS)
def conv_integer(
    op: Call,
    x: Value,
    w: Value,
    x_zero: Value | None = None,
    w_zero: Value | None = None,
    *,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    **sliding: Any,
) -> Node:
    images, filters = channels_last(x).node, channels_last(w).node
    window = windows.window_over(x, _kernel(w, kernel_shape), **sliding)
    zero = x_zero.node.reshape([]) if x_zero else ir.constant(0, x.dtype)
    filter_zeros = w_zero.node.reshape([-1, 1, 1, 1]) if w_zero else ir.constant(0, w.dtype)
    if zero.data is None:
        images = padded_with(images, [(0, 0), *((axis.before, axis.after) for axis in window), (0, 0)], zero)
        sizes = zip(window, images.shape[1:3], strict=True)
        window = Window(*(axis._replace(size=size, before=0, after=0) for axis, size in sizes))
    layer = _plain(window, group, x.ndim)
    return layer.restored(layer.of_integers(images, zero, filters, filter_zeros))


@translates("ConvTranspose", only=AUTO_PADS, note=DIMENSIONS)
def conv_transpose(
    op: Call,
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: list[int] | None = None,
    group: int = 1,
    kernel_shape: list[int] | None = None,
    output_padding: list[int] | None = None,
    output_shape: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> Value:
    images = channels_last(x)
    depth, channels, kernel = w.shape[0] // group, w.shape[1] * group, _kernel(w, kernel_shape)
    by_group = transposed(reshaped(w, (group, depth, *w.shape[1:])), (0, 2, 1, *range(3, w.ndim + 1)))
    filters = channels_last(reshaped(by_group, (channels, depth, *kernel)))

    slides = windows.window_over(x, kernel, dilations=dilations, strides=strides)
    extras, pairs = for_both_axes(output_padding, x.ndim, 0), windows.pad_pairs(pads, x.ndim)
    whole = [axis.reach(axis.size, axis.kernel) + extra for axis, extra in zip(slides, extras, strict=True)]
    if output_shape:
        size = for_both_axes(output_shape[2 - x.ndim :], x.ndim, 1)
    elif auto_pad.startswith("SAME"):
        size = [axis.size * axis.stride for axis in slides]
    else:
        size = [count - sum(pair) for count, pair in zip(whole, pairs, strict=True)]
    cropped = [before for before, _ in pairs]
    if output_shape or auto_pad.startswith("SAME"):
        totals = [max(count - wanted, 0) for count, wanted in zip(whole, size, strict=True)]
        cropped = [total // 2 if auto_pad == "SAME_UPPER" else total - total // 2 for total in totals]
    if min(size) < 1 or min(cropped) < 0 or math.prod(size) > MAX_ELEMENTS:
        raise InvalidError(f"it would give images of {size}, with {cropped} cropped")

    def sums(
        x: Node, w: Node, bias: Node | None, dtype: DTypeLike, *, requantization: Requantization | None
    ) -> Node:
        def convolve(taps: Node, window: Window) -> Node:
            return ir.convolution(x, taps, bias, dtype, window, groups=group, requantization=requantization)

        return transposed_convolution(
            convolve,
            w,
            requantization.weight_zero if requantization else 0,
            size=x.shape[1:3],
            new_size=size,
            stride=[axis.stride for axis in slides],
            cropped=cropped,
            dilation=[axis.dilation for axis in slides],
        )

    op.macs = math.prod(images.shape[:3]) * w.size
    return _layer(sums, x.ndim).of_reals(images, filters, bias)
