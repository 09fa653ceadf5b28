"""Pooling."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris._errors import NotSupportedError
from polaris._quant import Quant
from polaris.frontends.onnx.call import Call
from polaris.frontends.onnx.operators import windows
from polaris.frontends.onnx.operators.arrange import reshaped
from polaris.frontends.onnx.operators.reduce import mean
from polaris.frontends.onnx.operators.windows import (
    AUTO_PADS,
    DIMENSIONS,
    SLIDING,
    channels_first,
    channels_last,
)
from polaris.frontends.onnx.registry import translates
from polaris.frontends.onnx.values import Computed, Known, Value, moved, quant_of, stored
from polaris.ir import Node, Requantization, Window, WindowAxis
from polaris.ir.library import reductions


def _windows(x: Value, ceil_mode: int, sliding: dict[str, Any]) -> tuple[Window, Window]:
    """The window that slides, and the one with only the padding that the operator names."""
    named = windows.window_over(x, **sliding)
    rounds_up = ceil_mode and sliding.get("auto_pad", "NOTSET") == "NOTSET"
    return windows.require_fit(Window(*map(windows.rounded_up, named)) if rounds_up else named), named


def _taps_within(axis: WindowAxis, start: int, stop: int) -> NDArray[Any]:
    """For each output, how many of its taps lie from `start` up to `stop`."""
    places = (
        np.arange(axis.outputs)[:, None] * axis.stride + np.arange(axis.kernel) * axis.dilation - axis.before
    )
    return np.count_nonzero((start <= places) & (places < stop), axis=1)


def _taps_inside(window: Window) -> NDArray[Any]:
    return np.outer(*(_taps_within(axis, 0, axis.size) for axis in window))


def _require_no_empty_window(window: Window) -> Window:
    if not _taps_inside(window).all():
        raise NotSupportedError("with a window that lies wholly in the padding")
    return window


@translates("MaxPool", only=AUTO_PADS, passes_on=SLIDING, note=f"{DIMENSIONS}, and no indices")
def max_pool(op: Call, x: Value, *, ceil_mode: int = 0, storage_order: int = 0, **sliding: Any) -> Value:
    images = channels_last(x)
    window = _require_no_empty_window(_windows(x, ceil_mode, sliding)[0])
    return moved(lambda node: channels_first(ir.pool(node, window, average=False), x.ndim), images)


@translates("AveragePool", only=AUTO_PADS, passes_on=SLIDING, note=DIMENSIONS)
def average_pool(
    op: Call, x: Value, *, ceil_mode: int = 0, count_include_pad: int = 0, **sliding: Any
) -> Value:
    images = channels_last(x)
    window, named = _windows(x, ceil_mode, sliding)
    inside = divisors = _taps_inside(_require_no_empty_window(window))
    if count_include_pad:
        reaches = zip(window, named, strict=True)
        divisors = np.outer(*(_taps_within(axis, -own.before, own.size + own.after) for axis, own in reaches))
    node = channels_first(_scaled_average(images.node, window, inside / divisors), x.ndim)
    if not (source := quant_of(x)):
        return Computed(node, x.dtype)

    def integer_form(quant: Quant) -> Node | None:
        """With one divisor, it is a depthwise convolution with weights of 1."""
        ratio = source.scale / (quant.scale * divisors.max())
        if divisors.min() == divisors.max() and ratio < 1:
            channels = images.shape[3]
            ones = ir.constant(np.ones((channels, window.down.kernel, window.across.kernel, 1), np.int8))
            how = Requantization(source.zero_point, 0, ratio, quant.zero_point)
            pooled = ir.convolution(
                stored(images), ones, None, quant.dtype, window, groups=channels, requantization=how
            )
        elif quant == source and np.array_equal(inside, divisors):
            pooled = ir.pool(stored(images), window, average=True)
        else:
            return None
        return channels_first(pooled, x.ndim)

    return Computed(node, x.dtype, integer_form)


def _scaled_average(images: Node, window: Window, factors: NDArray[Any]) -> Node:
    """The average of the taps inside the image, times a factor for each pixel."""
    averages = ir.pool(images, window, average=True)
    if np.all(factors == 1):
        return averages
    return ir.elementwise(
        operator.mul, [averages, ir.constant(factors[:, :, None], np.float32)], images.dtype
    )


@translates("LpPool", only=AUTO_PADS, passes_on=SLIDING, note=DIMENSIONS)
def lp_pool(op: Call, x: Value, *, ceil_mode: int = 0, p: int = 2, **sliding: Any) -> Value:
    terms = channels_last(_power(op, op.apply("Abs", x), p))
    window = _require_no_empty_window(_windows(x, ceil_mode, sliding)[0])
    sums = channels_first(_scaled_average(terms.node, window, _taps_inside(window)), x.ndim)
    return _power(op, Computed(sums, x.dtype), 1 / p)


def _power(op: Call, x: Value, exponent: float) -> Value:
    return op.apply("Pow", x, Known(np.array(exponent, np.float32)))


@translates("GlobalAveragePool", "GlobalMaxPool")
def global_pool(op: Call, x: Value) -> Value:
    axes = range(2, x.ndim)
    if op.name == "GlobalAveragePool":
        pooled = mean(x, axes)
    else:
        pooled = moved(lambda node: reductions.reduce_axes("max", node, axes, node.dtype), x)
    return reshaped(pooled, [*x.shape[:2], *[1] * len(axes)])
