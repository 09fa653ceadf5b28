"""One-operator models with random shapes, scales and options: one function for each operator."""

import math
import zlib
from functools import partial

import numpy as np

from tests.support.tflite_builder import Builder, by_litert, by_micro

CASES = {}
ALL = ("int8", "uint8", "float32")
SAME, VALID = 0, 1


def case(*names, dtypes=ALL):
    def register(function):
        CASES.update({(name, dtype): function for name in names for dtype in dtypes})
        return function

    return register


class Draw(Builder):
    """A builder with a seeded source of sizes, types and values."""

    def __init__(self, name, dtype, seed):
        super().__init__()
        self.name, self.dtype = name, np.dtype(dtype)
        self.random = np.random.default_rng([zlib.crc32(f"{name} {dtype}".encode()), seed])
        self.judge = by_litert if dtype == "uint8" else by_micro
        """A case changes this for an option that TFLite Micro refuses."""

    def int(self, low, high):
        return int(self.random.integers(low, high + 1))

    def flag(self):
        return bool(self.int(0, 1))

    def shape(self, least=1, most=4, size=7):
        return [self.int(1, size) for _ in range(self.int(least, most))]

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def type(self, scale=0.05, spread=4.0, dtype=None):
        """The arguments of `Builder.tensor` that follow the shape."""
        dtype = np.dtype(dtype or self.dtype)
        if dtype.kind == "f":
            return (dtype,)
        zero = np.iinfo(dtype).min + [0, 255, self.int(0, 255), *[self.int(96, 160)] * 5][self.int(0, 7)]
        return dtype, scale * spread ** self.random.uniform(-1, 1), zero

    def values(self, shape, dtype=None):
        dtype = np.dtype(dtype or self.dtype)
        if dtype.kind == "f":
            return np.asarray(self.random.normal(0, 3, shape), dtype)
        return np.asarray(self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape), dtype)

    def weights(self, x, shape, axis, terms, per_channel):
        """Weights, a bias, and a type that suits their sums."""
        channels = shape[axis]
        if self.dtype.kind == "f":
            return self.constant(self.values(shape)), self.constant(self.values([channels])), (self.dtype,)
        scale = 0.004 * 2 ** self.random.uniform(
            -1, 1, channels if per_channel and self.dtype == np.int8 else ()
        )
        zero = self.int(100, 156) if self.dtype == np.uint8 else 0
        values = self.values(shape).clip(-127 if zero == 0 else 0)
        w = self.constant(values, scale, zero, axis=axis)
        bias = self.constant(self.random.integers(-9000, 9000, channels, np.int32), x.scale * w.scale)
        return w, bias, self.type(float(x.scale) * 0.004 * 150 * math.sqrt(terms), 2)

    def window(self, most_dilation):
        """An image's height and width, a kernel, the output's height and width, and the options."""
        padding, axes = self.int(SAME, VALID), []
        for _ in range(2):
            kernel, stride, dilation = self.int(1, 4), self.int(1, 3), self.int(1, most_dilation)
            reach = (kernel - 1) * dilation + 1
            size = self.int(reach if padding == VALID else 1, 12)
            out = (size - (reach if padding == VALID else 1)) // stride + 1
            axes.append((size, kernel, out, stride, dilation))
        size, kernel, out, stride, dilation = zip(*axes, strict=True)
        options = {"padding": padding, "strideH": stride[0], "strideW": stride[1], **self.activation()}
        if most_dilation > 1:
            options |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
        return size, kernel, out, options

    def activation(self):
        return {"fusedActivationFunction": [0, 0, 1, 2, 3][self.int(0, 4)]}


def generate(name, dtype, seed):
    """A model, inputs for it, and the judge's outputs."""
    draw = Draw(name, dtype, seed)
    CASES[name, dtype](draw)
    model = draw.finish()
    inputs = [draw.values(ref.shape, ref.dtype) for ref in draw.inputs]
    return model, inputs, draw.judge(model, inputs)


@case("CONV_2D")
def conv_2d(d):
    size, kernel, out, options = d.window(2)
    batch, depth, groups = d.int(1, 2), d.int(1, 11), d.int(2, 3) if d.int(0, 3) == 0 else 1
    x, channels = d.input([batch, *size, depth * groups], *d.type()), groups * d.int(1, 10)
    w, bias, result = d.weights(x, [channels, *kernel, depth], 0, math.prod(kernel) * depth, d.flag())
    d.op(d.name, [x, w, bias], d.tensor([batch, *out, channels], *result), "Conv2D", **options)


@case("DEPTHWISE_CONV_2D")
def depthwise_conv_2d(d):
    size, kernel, out, options = d.window(2)
    batch, depth, multiplier = d.int(1, 2), d.int(1, 18), [1, 1, 2, 8][d.int(0, 3)]
    x, channels = d.input([batch, *size, depth], *d.type()), depth * multiplier
    w, bias, result = d.weights(x, [1, *kernel, channels], 3, math.prod(kernel), d.flag())
    y = d.tensor([batch, *out, channels], *result)
    d.op(d.name, [x, w, bias], y, "DepthwiseConv2D", depthMultiplier=multiplier, **options)


@case("TRANSPOSE_CONV")
def transpose_conv(d):
    out, kernel, size, options = d.window(1)
    batch, depth, channels = d.int(1, 2), d.int(1, 9), d.int(1, 9)
    x, shape = d.input([batch, *size, depth], *d.type()), [batch, *out, channels]
    w, bias, result = d.weights(x, [channels, *kernel, depth], 0, 2 * depth, d.flag())
    inputs = [d.constant(shape), w, x, bias][: d.int(3, 4)]
    d.op(d.name, inputs, d.tensor(shape, *result), "TransposeConv", **options)


@case("FULLY_CONNECTED")
def fully_connected(d):
    rows, depth, channels, keep = d.shape(1, 3, 4), d.int(1, 70), d.int(1, 20), d.flag()
    x, options = d.input([*rows, depth], *d.type()), d.activation()
    w, bias, result = d.weights(x, [channels, depth], 0, depth, d.flag())
    y = d.tensor([*(rows if keep else [math.prod(rows)]), channels], *result)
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


def _broadcast_pair(d, shape):
    """Two shapes that broadcast to at most `shape`."""
    return [
        [n if d.int(0, 3) else 1 for n in shape][d.int(0, len(shape)) * (d.int(0, 3) == 0) :] for _ in "ab"
    ]


@case("BATCH_MATMUL", dtypes=("int8", "float32"))
def batch_matmul(d):
    (m, k, n), adj_x, adj_y = d.shape(3, 3, 19), d.flag(), d.flag()
    left, right = _broadcast_pair(d, d.shape(0, 2, 3))
    a = d.input([*left, *([k, m] if adj_x else [m, k])], *d.type())
    shape = [*right, *([n, k] if adj_y else [k, n])]
    b = d.input(shape, *d.type()) if d.flag() else d.constant(d.values(shape), *d.type()[1:])
    scale = 1 if d.dtype.kind == "f" else float(a.scale * b.scale) * 200 * math.sqrt(k)
    y = d.tensor([*np.broadcast_shapes(left, right), m, n], *d.type(scale, 2))
    d.op(d.name, [a, b], y, "BatchMatMul", adjX=adj_x, adjY=adj_y)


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


def _operands(d, **options):
    left, right = _broadcast_pair(d, d.shape())
    a, second = d.input(left, *d.type(**options)), d.type(**options)
    b = d.input(right, *second) if d.int(0, 2) else d.constant(d.values(right), *second[1:])
    return [a, b], np.broadcast_shapes(left, right)


@case("ADD", "SUB", "MUL")
def arithmetic(d):
    operands, shape = _operands(d)
    y = d.tensor(shape, *d.type(0.2 if d.name == "MUL" else 0.1))
    d.op(d.name, operands, y, d.name.title(), **d.activation())


@case("MINIMUM", "MAXIMUM")
def choice(d):
    operands, shape = _operands(d)
    d.op(d.name, operands, d.like(operands[0], shape))


@case("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
def comparison(d):
    operands, shape = _operands(d, scale=[0.0002, 0.05][d.int(0, 1)])
    d.op(d.name, operands, d.tensor(shape, bool))


@case("FLOOR", dtypes=["float32"])
@case("RELU", "RELU6", "HARD_SWISH")
def function(d):
    x = d.input([d.int(1, 3), 700], *d.type())
    d.op(d.name, [x], d.tensor(x.shape, *d.type()) if d.flag() else d.like(x))


@case("LEAKY_RELU")
def leaky_relu(d):
    x = d.input([d.int(1, 3), 700], *d.type())
    d.op(d.name, [x], d.tensor(x.shape, *d.type()), "LeakyRelu", alpha=d.random.uniform(0, 1.5))


def _fixed_output(d, x, scale, steps_above_lowest):
    if d.dtype.kind == "f":
        return d.like(x)
    return d.tensor(x.shape, d.dtype, scale, np.iinfo(d.dtype).min + steps_above_lowest)


@case("LOGISTIC", "TANH")
def squash(d):
    x = d.input([d.int(1, 3), 700], *d.type(spread=20))
    d.op(d.name, [x], _fixed_output(d, x, *((1 / 128, 128) if d.name == "TANH" else (1 / 256, 0))))


@case("SOFTMAX")
def softmax(d):
    x = d.input([*d.shape(0, 3, 3), d.int(1, 150)], *d.type(spread=10))
    d.op(d.name, [x], _fixed_output(d, x, 1 / 256, 0), "Softmax", beta=[1.0, 0.37, 2.0][d.int(0, 2)])


@case("QUANTIZE", dtypes=("int8", "uint8"))
def quantize(d):
    x = d.input([d.int(1, 3), 700], *d.type(dtype=ALL[d.int(0, 2)]))
    d.op(d.name, [x], d.tensor(x.shape, *d.type()))
    d.judge = by_litert if x.dtype == np.uint8 else d.judge


@case("DEQUANTIZE", dtypes=("int8", "uint8"))
def dequantize(d):
    x = d.input(d.shape(), *d.type())
    d.op(d.name, [x], d.tensor(x.shape, np.float32))


@case("RESHAPE")
def reshape(d):
    x = d.input(d.shape(), *d.type())
    shape = [int(n) for n in d.random.permutation(x.shape)]
    shape = [math.prod(shape[:2]), *shape[2:]]
    d.op(d.name, [x, d.constant([-1, *shape[1:]] if d.flag() else shape)], d.like(x, shape))


@case("SQUEEZE")
def squeeze(d):
    x = d.input(d.random.permutation([1, 1, d.int(2, 5), d.int(1, 5)]), *d.type())
    axes = [x.shape.index(1) - 4 * d.int(0, 1)] * d.flag()
    d.op(d.name, [x], d.like(x, np.zeros(x.shape).squeeze(*axes).shape), "Squeeze", squeezeDims=axes)


@case("EXPAND_DIMS")
def expand_dims(d):
    x = d.input(d.shape(), *d.type())
    axis = d.axis(len(x.shape) + 1)
    d.op(d.name, [x, d.constant(axis)], d.like(x, np.expand_dims(np.zeros(x.shape), axis).shape))


@case("PAD", "PADV2")
def pad(d):
    x = d.input(d.shape(), *d.type())
    widths = np.array([[d.int(0, 2) * d.flag() for _ in "ab"] for _ in x.shape], np.int32)
    value = [d.constant(d.values([]), x.scale, x.zero)] if d.name == "PADV2" else []
    d.op(d.name, [x, d.constant(widths), *value], d.like(x, x.shape + widths.sum(1)))


@case("CONCATENATION")
def concatenation(d):
    shape, shared = d.shape(), d.type()
    axis, sizes = d.axis(len(shape)), d.shape(1, 3)

    def sized(size):
        return [size if at == axis % len(shape) else n for at, n in enumerate(shape)]

    parts = [
        d.input(sized(size), *(d.type() if d.dtype == np.uint8 and d.flag() else shared)) for size in sizes
    ]
    d.op(d.name, parts, d.tensor(sized(sum(sizes)), *shared), "Concatenation", axis=axis)


@case("SPLIT", "SPLIT_V")
def split(d):
    shape, count = d.shape(), d.int(1, 3)
    axis = d.axis(len(shape))
    sizes = [shape[axis]] * count if d.name == "SPLIT" else d.shape(count, count)
    shape[axis] = sum(sizes)
    x = d.input(shape, *d.type())
    parts = [d.like(x, part.shape) for part in np.split(np.zeros(shape), np.cumsum(sizes)[:-1], axis)]
    if d.name == "SPLIT":
        d.op(d.name, [d.constant(axis), x], parts, "Split", numSplits=count)
    else:
        listed = d.constant([-1, *sizes[1:]] if d.flag() else sizes)
        d.op(d.name, [x, listed, d.constant(axis)], parts, "SplitV", numSplits=count)


@case("PACK")
def pack(d):
    shape, shared, count = d.shape(1, 3), d.type(), d.int(1, 3)
    axis = d.axis(len(shape) + 1)
    parts = [d.input(shape, *shared) for _ in range(count)]
    y = d.tensor(np.stack([np.zeros(shape)] * count, axis).shape, *shared)
    d.op(d.name, parts, y, "Pack", valuesCount=count, axis=axis)


@case("UNPACK")
def unpack(d):
    x = d.input(d.shape(2, 4, 4), *d.type())
    axis = d.axis(len(x.shape))
    parts = [d.like(x, np.delete(x.shape, axis)) for _ in range(x.shape[axis])]
    d.op(d.name, [x], parts, "Unpack", num=len(parts), axis=axis)


@case("SLICE")
def slice_(d):
    x = d.input(d.shape(), *d.type())
    begin = [d.int(0, n - 1) for n in x.shape]
    size = [d.int(1, n - at) for n, at in zip(x.shape, begin, strict=True)]
    listed = [
        -1 if at + n == whole and d.flag() else n for at, n, whole in zip(begin, size, x.shape, strict=True)
    ]
    d.op(d.name, [x, d.constant(begin), d.constant(listed)], d.like(x, size))


@case("STRIDED_SLICE")
def strided_slice(d):
    x = d.input(d.shape(), *d.type())
    index, entries, masks = [], [], dict.fromkeys(("begin", "end", "shrinkAxis", "ellipsis", "newAxis"), 0)
    counts = list(x.shape)
    while counts:
        bit, kind, n = 1 << len(entries), d.int(0, 11), counts[0]
        start, stop, step = d.axis(n), d.int(-n - 2, n + 2), [1, 1, 2, 3, -1, -2][d.int(0, 5)]
        if kind == 0 and not masks["newAxis"]:
            masks["newAxis"], item, d.judge = bit, None, by_litert
        elif kind == 1 and not masks["ellipsis"]:
            masks["ellipsis"], item, d.judge, counts = bit, ..., by_litert, counts[d.int(1, 2) :]
        elif kind == 2:
            masks["shrinkAxis"] |= bit
            item, stop, step, counts = start, start + 1, 1, counts[1:]
        else:
            item = slice(start if d.flag() else None, stop if d.flag() else None, step)
            if not range(n)[item]:
                continue
            masks["begin"] |= bit * (item.start is None)
            masks["end"] |= bit * (item.stop is None)
            counts = counts[1:]
        index.append(item)
        entries.append((start, stop, step))
    y = d.like(x, np.zeros(x.shape)[tuple(index)].shape)
    limits = [d.constant(column) for column in zip(*entries, strict=True)]
    d.op(d.name, [x, *limits], y, "StridedSlice", **{f"{name}Mask": bits for name, bits in masks.items()})


@case("TRANSPOSE")
def transpose(d):
    x = d.input(d.shape(2, 5, 6), *d.type())
    order = d.random.permutation(len(x.shape)).tolist()
    d.op(d.name, [x, d.constant(order)], d.like(x, [x.shape[axis] for axis in order]))


@case("RESIZE_NEAREST_NEIGHBOR")
def resize_nearest_neighbor(d):
    x = d.input([d.int(1, 2), d.int(1, 14), d.int(1, 14), d.int(1, 5)], *d.type())
    size = [n * d.int(1, 3) if d.flag() else d.int(1, 46) for n in x.shape[1:3]]
    corners, centres = d.flag(), d.flag()
    y = d.like(x, [x.shape[0], *size, x.shape[3]])
    options = {"alignCorners": corners, "halfPixelCenters": centres}
    d.op(d.name, [x, d.constant(size)], y, "ResizeNearestNeighbor", **options)
    d.judge = by_litert if centres else d.judge


@case("TILE")
def tile(d):
    x = d.input(d.shape(1, 5, 5), *d.type())
    times = [d.int(1, 3) for _ in x.shape]
    d.op(d.name, [x, d.constant(times)], d.like(x, np.multiply(x.shape, times)))
    d.judge = by_litert


@case("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
def space_and_batch(d):
    batch, depth, block = d.int(1, 2), d.int(1, 9), d.shape(1, 2, 4)
    sizes = [d.int(1, 9) for _ in block]
    margins = [[before := d.int(0, 5), -(before + n) % step] for n, step in zip(sizes, block, strict=True)]
    blocks = (sizes + np.sum(margins, 1)) // block
    shapes = [[batch, *sizes, depth], [batch * math.prod(block), *blocks, depth]]
    source, target = shapes if d.name == "SPACE_TO_BATCH_ND" else shapes[::-1]
    x = d.input(source, *d.type())
    d.op(d.name, [x, d.constant(block), d.constant(margins)], d.like(x, target))
    if d.name == "SPACE_TO_BATCH_ND":
        d.judge = by_litert  # TFLite Micro pads with a stored 0, and not with the zero point.
