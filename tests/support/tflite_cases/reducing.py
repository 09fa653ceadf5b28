"""Pooling, reductions and operators that normalize rows."""

import numpy as np

from tests.support.tflite_builder import by_litert
from tests.support.tflite_cases.draw import case


@case("MAX_POOL_2D", "AVERAGE_POOL_2D")
def pool_2d(d):
    size, kernel, out, options = d.window(1)
    x = d.input([d.int(1, 2), *size, d.int(1, 11)], *d.type())
    y = d.like(x, [x.shape[0], *out, x.shape[3]])
    d.op(d.name, [x], y, "Pool2D", filterHeight=kernel[0], filterWidth=kernel[1], **options)


@case("MEAN", "REDUCE_MAX")
def reduction(d):
    x, keep = d.input(d.shape(), *d.type()), d.flag()
    axes = [d.axis(len(x.shape)) for _ in range(d.int(1, 2))]
    shape = np.zeros(x.shape).sum(tuple({axis % len(x.shape) for axis in axes}), keepdims=keep).shape
    y = d.tensor(shape, *d.type()) if d.name == "MEAN" and d.flag() else d.like(x, shape)
    d.op(d.name, [x, d.constant(axes)], y, "Reducer", keepDims=keep)


@case("ARG_MAX")
def arg_max(d):
    x, wide = d.input(d.shape(size=12), *d.type()), d.flag()
    axis = d.axis(len(x.shape))
    y = d.tensor(np.delete(x.shape, axis), np.int64 if wide else np.int32)
    d.op(d.name, [x, d.constant(axis)], y, "ArgMax", outputType=4 if wide else 2)
    d.judge = by_litert if wide else d.judge


@case("SOFTMAX")
def softmax(d):
    x = d.input([*d.shape(0, 3, 3), d.int(1, 150)], *d.type(spread=10))
    d.op(d.name, [x], d.fixed_output(x, 1 / 256, 0), "Softmax", beta=[1.0, 0.37, 2.0][d.int(0, 2)])
