"""Convolutions and matrix products."""

import math
from functools import partial

import numpy as np

from tests.support.tflite_builder import Builder, by_litert
from tests.support.tflite_cases.draw import HYBRID, SIGNED, WITH_INT16, case


@case("CONV_2D", dtypes=WITH_INT16, litert=[HYBRID])
def conv_2d(d):
    size, kernel, out, options = d.window(2)
    batch, depth, groups = d.int(1, 2), d.int(1, 11), d.int(2, 3) if d.int(0, 3) == 0 else 1
    x, channels = d.input([batch, *size, depth * groups], *d.type()), groups * d.int(1, 10)
    per_channel = d.flag() or (d.is_hybrid and groups > 1)
    w, bias, result = d.weights(x, [channels, *kernel, depth], 0, math.prod(kernel) * depth, per_channel)
    d.op(d.name, [x, w, bias], d.tensor([batch, *out, channels], *result), "Conv2D", **options)


@case("DEPTHWISE_CONV_2D", dtypes=WITH_INT16, litert=[HYBRID])
def depthwise_conv_2d(d):
    size, kernel, out, options = d.window(2)
    batch, depth, multiplier = d.int(1, 2), d.int(1, 18), [1, 1, 2, 8][d.int(0, 3)]
    x, channels = d.input([batch, *size, depth], *d.type()), depth * multiplier
    w, bias, result = d.weights(x, [1, *kernel, channels], 3, math.prod(kernel), d.flag() or d.is_hybrid)
    y = d.tensor([batch, *out, channels], *result)
    d.op(d.name, [x, w, bias], y, "DepthwiseConv2D", depthMultiplier=multiplier, **options)


@case("TRANSPOSE_CONV", dtypes=WITH_INT16, litert=[HYBRID])
def transpose_conv(d):
    out, kernel, size, options = d.window(1)
    batch, depth, channels = d.int(1, 2), d.int(1, 9), d.int(1, 9)
    x, shape = d.input([batch, *size, depth], *d.type()), [batch, *out, channels]
    w, bias, result = d.weights(x, [channels, *kernel, depth], 0, 2 * depth, d.flag())
    listed = d.operand(np.int32(shape)) if d.dtype == np.int16 else d.constant(shape)
    inputs = [listed, w, x, bias][: d.int(3, 4)]
    d.op(d.name, inputs, d.tensor(shape, *result), "TransposeConv", **options)


@case("FULLY_CONNECTED", dtypes=WITH_INT16, litert=[HYBRID])
def fully_connected(d):
    rows, depth, channels, keep = d.shape(1, 3, 4), d.int(1, 70), d.int(1, 20), d.flag()
    x, options = d.input([*rows, depth], *d.type()), d.activation()
    w, bias, result = d.weights(x, [channels, depth], 0, depth, d.flag())
    y = d.tensor([*(rows if keep else [math.prod(rows)]), channels], *result)
    if d.is_hybrid:
        options["asymmetricQuantizeInputs"] = d.flag()
    has_bias = d.dtype == np.uint8 or d.flag()
    d.op(d.name, [x, w, bias if has_bias else None], y, "FullyConnected", keepNumDims=keep, **options)
    if d.dtype == np.uint8:
        d.judge = partial(_as_convolution, x, w, bias, y, d, options)


def _as_convolution(x, w, bias, y, d, options, _, inputs):
    """LiteRT's FULLY_CONNECTED rescales in float64, so the equal 1 x 1 CONV_2D is the judge."""
    (channels, depth), b = w.shape, Builder()
    weights, biases = (d.model.buffers[d.graph.tensors[ref.index].buffer].data for ref in (w, bias))
    image = inputs[0].reshape(1, 1, -1, depth)
    operands = [
        b.input(image.shape, x.dtype, x.scale, x.zero),
        b.constant(weights.reshape(channels, 1, 1, depth), w.scale, w.zero),
        b.constant(biases.view(np.int32), bias.scale),
    ]
    b.op(
        "CONV_2D",
        operands,
        b.like(y, [*image.shape[:3], channels]),
        "Conv2D",
        strideH=1,
        strideW=1,
        **options,
    )
    return [by_litert(b.finish(), [image])[0].reshape(y.shape)]


@case("BATCH_MATMUL", dtypes=SIGNED, litert=[HYBRID])
def batch_matmul(d):
    (m, k, n), adj_x, adj_y = d.shape(3, 3, 19), d.flag(), d.flag()
    left, right = d.broadcast_pair(d.shape(0, 2, 3))
    a = d.input([*left, *([k, m] if adj_x else [m, k])], *d.type())
    shape = [*right, *([n, k] if adj_y else [k, n])]
    dtype, *quant = d.type(dtype=np.int8) if d.is_hybrid else d.type()
    quant = [quant[0], 0] if d.is_hybrid else quant
    b = d.input(shape, dtype, *quant) if d.flag() else d.constant(d.values(shape, dtype), *quant)
    scale = 1 if d.dtype.kind == "f" else float(a.scale * b.scale) * 200**d.dtype.itemsize * math.sqrt(k)
    y = d.tensor(
        [*np.broadcast_shapes(left, right), m, n], *d.type(scale * (256 if d.dtype == np.int16 else 1), 2)
    )
    d.op(
        d.name,
        [a, b],
        y,
        "BatchMatMul",
        adjX=adj_x,
        adjY=adj_y,
        asymmetricQuantizeInputs=d.is_hybrid and d.flag(),
    )
