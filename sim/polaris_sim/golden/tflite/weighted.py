"""Convolutions and matrix products. Floats are worked in float64."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from polaris.frontends.tflite import Operator
from polaris_sim.golden import layers
from polaris_sim.golden.quantized import centred
from polaris_sim.golden.tflite.options import activated, activation, type_of, walk
from polaris_sim.golden.tflite.registry import models

_Sums = Callable[[NDArray, NDArray, NDArray | None], NDArray]


def _weighted(
    op: Operator, x: NDArray, w: NDArray, bias: NDArray | None, sums: _Sums, x_position: int = 0
) -> NDArray:
    if x.dtype.kind == "f":
        return activated(op, sums(x, w, bias))
    x_type, w_type = type_of(op.inputs[x_position]), type_of(op.inputs[1])
    total = sums(centred(x, x_type), centred(w, w_type), bias)
    return layers.rescale_sums(total, x_type, w_type, type_of(op.outputs[0]), activation(op))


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
