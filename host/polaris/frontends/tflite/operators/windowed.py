"""Convolutions and pooling: the operators that slide a window over an NHWC image."""

import math
import struct
from collections.abc import Sequence

import numpy as np

from polaris import ir
from polaris._errors import InvalidError
from polaris.frontends.tflite.call import Call, Operand
from polaris.frontends.tflite.checks import NUMBERS, fused_bounds, fused_clamp, of_rank, positive, same_type
from polaris.frontends.tflite.operators.weighted import WeightedLayer
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node, Window
from polaris.ir.expression import functions
from polaris.ir.library import plain
from polaris.ir.library.sums import Convolving
from polaris.ir.library.transposed import transposed_convolution

_VALID = 1


def _padding(op: Call) -> str:
    return "valid" if op.options.get("padding") == _VALID else "same"


def _window(op: Call, x: Operand, kernel: Sequence[int]) -> Window:
    size = of_rank(x, 4)[1:3]
    stride = positive(op, "stride_h", "stride_w")
    dilation = positive(op, "dilation_h_factor", "dilation_w_factor", default=1)
    window = Window.of(size, kernel, stride, dilation, _padding(op))
    if min(*window.output, *kernel) < 1:
        raise InvalidError(f"a kernel of {tuple(kernel)} does not fit an image of {size}")
    return window


@translates("CONV_2D", "DEPTHWISE_CONV_2D")
def conv_2d(op: Call) -> Node:
    x, w = op.operands(2)
    of_rank(w, 4)
    filters = w.node
    if op.name == "DEPTHWISE_CONV_2D":
        if w.shape[0] != 1:
            raise InvalidError(f"depthwise filters must be 1 x height x width x channels, not {w.shape}")
        filters = filters.transpose((3, 1, 2, 0))
    channels, *kernel, depth = filters.shape
    window = _window(op, x, kernel)
    groups = x.shape[3] // max(depth, 1)
    if not groups or groups * depth != x.shape[3] or channels % groups:
        raise InvalidError(f"filters of shape {w.shape} do not fit an image of {x.shape[3]} channels")
    return WeightedLayer(op, x, w, op.optional(2), x.node, filters, Convolving(window, groups)).build()


@translates("TRANSPOSE_CONV")
def transpose_conv(op: Call) -> Node:
    """Where the output's shape is not known when compiling, the declared one holds, as in TFLite Micro."""
    listed, w, x = op.operands(3)
    shape = list(of_rank(op.output, 4)) if listed.data is None else listed.integers(4)
    batch, *size, channels = shape
    if (batch, channels) != (of_rank(x, 4)[0], of_rank(w, 4)[0]):
        raise InvalidError(f"filters of shape {w.shape} do not turn {x.shape} into {shape}")
    return transposed(op, x, w, op.optional(3), size)


@translates("Convolution2DTransposeBias")
def transpose_conv_with_bias(op: Call) -> Node:
    """MediaPipe's own. Its options are a C structure of three ints."""
    x, w, bias = op.operands(3)
    same_type([x, w, bias, op.output], ["float32"])
    if len(op.custom_options or b"") < 12:
        raise InvalidError("it lacks its padding and strides")
    padding, across, down = struct.unpack_from("<3i", op.custom_options or b"")
    op.options = {"padding": _VALID if padding == 2 else 0, "stride_h": down, "stride_w": across}
    size = of_rank(op.output, 4)[1:3]
    if (of_rank(x, 4)[1:3], of_rank(w, 4)[0]) != (x.tensor.shape[1:3], op.output.shape[3]):
        axes = zip(x.shape[1:3], w.shape[1:3], (down, across), strict=True)
        size = [(count - 1) * step + (taps if padding == 2 else step) for count, taps, step in axes]
    return transposed(op, x, w, bias, size)


def transposed(op: Call, x: Operand, w: Operand, bias: Operand | None, size: Sequence[int]) -> Node:
    """A transposed convolution that gives images of that height and width."""
    stride, kernel = positive(op, "stride_h", "stride_w"), w.shape[1:3]
    axes = zip(x.shape[1:3], size, kernel, stride, strict=True)
    fits = all(max((n - 2) * step, 0) < new <= (n + 1) * step + taps for n, new, taps, step in axes)
    if not fits or not w.size or w.shape[3] != x.shape[3]:
        raise InvalidError(f"filters of shape {w.shape} and a stride of {stride} do not fit {x.shape}")

    def convolve(filters: Node, window: Window) -> Node:
        return WeightedLayer(op, x, w, bias, x.node, filters, Convolving(window)).build()

    op.macs = math.prod(x.shape[:3]) * w.size
    cropped = [axis.before for axis in Window.of(size, kernel, stride, padding=_padding(op))]
    zero = np.asarray(w.zero_points[0] if w.is_quantized else 0).astype(w.dtype).item()
    return transposed_convolution(
        convolve, w.node, zero, size=x.shape[1:3], new_size=size, stride=stride, cropped=cropped
    )


@translates("MAX_POOL_2D", "AVERAGE_POOL_2D")
def pool_2d(op: Call) -> Node:
    (x,) = op.operands(1)
    same_type([x, op.output], (*NUMBERS, "int16"))
    window = _window(op, x, positive(op, "filter_height", "filter_width"))
    low, high = fused_bounds(op) if x.dtype.kind == "f" else fused_clamp(op)
    clamp = None if low is None else (low, math.inf if high is None else high)
    return ir.pool(x.node, window, average=op.name == "AVERAGE_POOL_2D", clamp=clamp)


@translates("L2_POOL_2D")
def l2_pool_2d(op: Call) -> Node:
    (x,) = op.operands(1)
    same_type([x, op.output], ["float32"])
    window = _window(op, x, positive(op, "filter_height", "filter_width"))
    means = ir.pool(ir.elementwise(lambda value: value * value, [x.node], x.dtype), window, average=True)
    return plain.apply(functions.sqrt, [means], x.dtype, fused_bounds(op))
