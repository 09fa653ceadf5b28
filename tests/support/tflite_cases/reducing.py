"""Pooling, reductions and operators that normalize rows."""

import numpy as np

from polaris import Quant
from tests.support.tflite_builder import by_litert
from tests.support.tflite_cases.draw import WITH_INT16, case


@case("MAX_POOL_2D", "AVERAGE_POOL_2D", dtypes=WITH_INT16)
@case("L2_POOL_2D", dtypes=["float32"])
def pool_2d(d):
    size, kernel, out, options = d.window(1)
    x = d.input([d.int(1, 2), *size, d.int(1, 11)], *d.type())
    y = d.like(x, [x.shape[0], *out, x.shape[3]])
    d.op(d.name, [x], y, "Pool2D", filterHeight=kernel[0], filterWidth=kernel[1], **options)


@case("MEAN", "SUM", dtypes=WITH_INT16, litert=("int32", "int64"))
@case("REDUCE_MAX", "REDUCE_MIN", litert=("int16", "int32"))
@case("REDUCE_PROD", dtypes=(), litert=("float32", "int8", "int16", "int32"))
@case("REDUCE_ALL", dtypes=["bool"])
@case("REDUCE_ANY", dtypes=(), litert=["bool"])
def reduction(d):
    x, keep = d.input(d.shape(), *d.type()), d.flag()
    axes = [d.axis(len(x.shape)) for _ in range(d.int(1, 2))]
    shape = np.zeros(x.shape).sum(tuple({axis % len(x.shape) for axis in axes}), keepdims=keep).shape
    if d.name == "REDUCE_PROD":  # Factors near 1 in size keep the product within range.
        reals = d.random.choice([-1.5, -1, -0.7, 0.8, 1, 1.2] if x.scale else [-2, -1, -1, 1, 1, 3], x.shape)
        d.given[x.index] = (
            Quant(x.scale, x.zero, x.dtype).quantize(reals) if x.scale else reals.astype(x.dtype)
        )
    y = (
        d.tensor(shape, *d.type(0.1))
        if d.name in ("MEAN", "SUM", "REDUCE_PROD") and d.flag()
        else d.like(x, shape)
    )
    d.op(d.name, [x, d.constant(axes)], y, "Reducer", keepDims=keep)


@case("ARG_MAX", "ARG_MIN", litert=("int32", "bool"))
def position(d):
    x, wide = d.input(d.shape(size=12), *d.type()), d.flag()
    axis = d.axis(len(x.shape))
    y = d.tensor(np.delete(x.shape, axis), np.int64 if wide else np.int32)
    d.op(d.name, [x, d.constant(axis)], y, d.name.title().replace("_", ""), outputType=4 if wide else 2)
    d.judge = by_litert if wide else d.judge


@case("SOFTMAX", dtypes=WITH_INT16)
def softmax(d):
    x = d.input([*d.shape(0, 3, 3), d.int(1, 150)], *d.type(spread=10))
    d.op(d.name, [x], d.fixed_output(x, 1 / 256, 0), "Softmax", beta=[1.0, 0.37, 2.0][d.int(0, 2)])


@case("LOG_SOFTMAX")
def log_softmax(d):
    x = d.input([*d.shape(0, 2, 5), d.int(1, 150)], *d.type(spread=10))
    d.op(d.name, [x], d.fixed_output(x, 1 / 16, 255))


@case("L2_NORMALIZATION")
def l2_normalization(d):
    kind, shape = d.type(), [*d.shape(0, 3, 4), d.int(1, [3, 200][d.int(0, 1)])]
    values = d.values(shape)
    if d.dtype.kind != "f":  # Rows of every length, down to zero.
        values = (
            (values.astype(int) - kind[2]) // 2 ** d.random.integers(0, 9, [*shape[:-1], 1]) + kind[2]
        ).astype(d.dtype)
    x = d.fed(values, *kind[1:])
    d.op(d.name, [x], d.fixed_output(x, 1 / 128, 128), "L2Norm")


@case("CUMSUM", dtypes=["float32"], litert=("int32", "int64"))
def cumsum(d):
    x = d.input(d.shape(size=10), *d.type())
    d.op(
        d.name,
        [x, d.constant(d.axis(len(x.shape)))],
        d.like(x),
        "Cumsum",
        exclusive=d.flag(),
        reverse=d.flag(),
    )
