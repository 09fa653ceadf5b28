"""Convolutions and matrix products. Floats are worked in float64."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from polaris.frontends.tflite import Operator
from polaris_sim.golden import layers
from polaris_sim.golden.dynamic import quantize_dynamically
from polaris_sim.golden.fixed_point import scale_64_bits
from polaris_sim.golden.quantized import centred, scale_of, store
from polaris_sim.golden.tflite.options import activated, activation, type_of, walk
from polaris_sim.golden.tflite.registry import models

_Sums = Callable[..., NDArray]


def _weighted(
    op: Operator, x: NDArray, w: NDArray, bias: NDArray | None, sums: _Sums, x_position: int = 0
) -> NDArray:
    if x.dtype.kind == "f":
        return activated(op, sums(x, w, bias) if w.dtype.kind == "f" else _hybrid(op, x, w, bias, sums))
    x_type, w_type, out = (type_of(t) for t in (op.inputs[x_position], op.inputs[1], op.outputs[0]))
    operands = centred(x, x_type), centred(w, w_type), bias
    if x.dtype != np.int16 or (bias is not None and bias.dtype == np.int32):
        return layers.rescale_sums(sums(*operands), x_type, w_type, out, activation(op))
    ratios = scale_of(x_type) * scale_of(w_type) / scale_of(out)
    return store(scale_64_bits(sums(*operands, total=np.int64), ratios), out, activation(op))


def _hybrid(op: Operator, x: NDArray, w: NDArray, bias: NDArray | None, sums: _Sums) -> NDArray:
    weight_scales = scale_of(type_of(op.inputs[1]))
    if "CONV" in op.name:
        symmetric = op.name == "CONV_2D" and np.unique(weight_scales).size == 1 and x.shape[3] == w.shape[3]
        steps, scales = quantize_dynamically(x, (1, 2, 3), symmetric=symmetric)
    else:
        symmetric = not op.options.get("asymmetric_quantize_inputs")
        steps, scales = quantize_dynamically(x, (-1,), symmetric=symmetric)
    return sums(steps, w, None) * (scales * weight_scales) + (0 if bias is None else bias)


@models("CONV_2D", "DEPTHWISE_CONV_2D")
def conv_2d(op: Operator, x: NDArray, w: NDArray, bias: NDArray | None = None) -> NDArray:
    w = w if op.name == "CONV_2D" else w.swapaxes(0, 3)
    dilation = op.options["dilation_h_factor"], op.options["dilation_w_factor"]
    sums = partial(layers.conv_sums, dilation=dilation, groups=x.shape[3] // w.shape[3], **walk(op))
    return _weighted(op, x, w, bias, sums)


@models("TRANSPOSE_CONV")
def transpose_conv(
    op: Operator, shape: NDArray, w: NDArray, x: NDArray, bias: NDArray | None = None
) -> NDArray:
    sums = partial(layers.transpose_conv_sums, size=(int(shape[1]), int(shape[2])), **walk(op))
    return _weighted(op, x, w, bias, sums, x_position=2)


@models("FULLY_CONNECTED")
def fully_connected(op: Operator, x: NDArray, w: NDArray, bias: NDArray | None = None) -> NDArray:
    ends_in_rows = x.shape[-1] == w.shape[1]
    keeps_axes = op.options.get("keep_num_dims") or (len(op.outputs[0].shape) > 2 and ends_in_rows)
    return _weighted(op, x if keeps_axes else x.reshape(-1, w.shape[1]), w.T, bias, layers.matmul_sums)


@models("BATCH_MATMUL")
def batch_matmul(op: Operator, a: NDArray, b: NDArray) -> NDArray:
    a, b = (np.swapaxes(x, -1, -2) if op.options.get(key) else x for x, key in ((a, "adj_x"), (b, "adj_y")))
    return _weighted(op, a, b, None, layers.matmul_sums)
