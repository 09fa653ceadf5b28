"""Operators that move elements."""

import math

import numpy as np

from tests.support.tflite_builder import by_litert, by_micro
from tests.support.tflite_cases.draw import WITH_INT16, case


@case("RESHAPE", dtypes=WITH_INT16)
def reshape(d):
    x = d.input(d.shape(), *d.type())
    shape = [int(n) for n in d.random.permutation(x.shape)]
    shape = [math.prod(shape[:2]), *shape[2:]]
    d.op(d.name, [x, d.constant([-1, *shape[1:]] if d.flag() else shape)], d.like(x, shape))


@case("SQUEEZE", dtypes=WITH_INT16)
def squeeze(d):
    x = d.input(d.random.permutation([1, 1, d.int(2, 5), d.int(1, 5)]), *d.type())
    axes = [x.shape.index(1) - 4 * d.int(0, 1)] * d.flag()
    d.op(d.name, [x], d.like(x, np.zeros(x.shape).squeeze(*axes).shape), "Squeeze", squeezeDims=axes)


@case("EXPAND_DIMS", dtypes=WITH_INT16)
def expand_dims(d):
    x = d.input(d.shape(), *d.type())
    axis = d.axis(len(x.shape) + 1)
    d.op(d.name, [x, d.constant(axis)], d.like(x, np.expand_dims(np.zeros(x.shape), axis).shape))


@case("PAD", "PADV2", dtypes=WITH_INT16)
def pad(d):
    x = d.input(d.shape(), *d.type())
    widths = np.array([[d.int(0, 2) * d.flag() for _ in "ab"] for _ in x.shape], np.int32)
    value = [d.constant(d.values([]), x.scale, x.zero)] if d.name == "PADV2" else []
    d.op(d.name, [x, d.constant(widths), *value], d.like(x, x.shape + widths.sum(1)))


@case("CONCATENATION", dtypes=WITH_INT16)
def concatenation(d):
    shape, shared = d.shape(), d.type()
    axis, sizes = d.axis(len(shape)), d.shape(1, 3)

    def sized(size):
        return [size if at == axis % len(shape) else n for at, n in enumerate(shape)]

    parts = [
        d.input(sized(size), *(d.type() if d.dtype == np.uint8 and d.flag() else shared)) for size in sizes
    ]
    d.op(d.name, parts, d.tensor(sized(sum(sizes)), *shared), "Concatenation", axis=axis)


@case("SPLIT", "SPLIT_V", dtypes=WITH_INT16)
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


@case("PACK", dtypes=WITH_INT16)
def pack(d):
    shape, shared, count = d.shape(1, 3), d.type(), d.int(1, 3)
    axis = d.axis(len(shape) + 1)
    parts = [d.input(shape, *shared) for _ in range(count)]
    y = d.tensor(np.stack([np.zeros(shape)] * count, axis).shape, *shared)
    d.op(d.name, parts, y, "Pack", valuesCount=count, axis=axis)


@case("UNPACK", dtypes=WITH_INT16)
def unpack(d):
    x = d.input(d.shape(2, 4, 4), *d.type())
    axis = d.axis(len(x.shape))
    parts = [d.like(x, np.delete(x.shape, axis)) for _ in range(x.shape[axis])]
    d.op(d.name, [x], parts, "Unpack", num=len(parts), axis=axis)


@case("SLICE", dtypes=WITH_INT16)
def slice_(d):
    x = d.input(d.shape(), *d.type())
    begin = [d.int(0, n - 1) for n in x.shape]
    size = [d.int(1, n - at) for n, at in zip(x.shape, begin, strict=True)]
    listed = [
        -1 if at + n == whole and d.flag() else n for at, n, whole in zip(begin, size, x.shape, strict=True)
    ]
    d.op(d.name, [x, d.constant(begin), d.constant(listed)], d.like(x, size))


@case("STRIDED_SLICE", dtypes=WITH_INT16)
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


@case("TRANSPOSE", dtypes=WITH_INT16)
def transpose(d):
    x = d.input(d.shape(2, 5, 6), *d.type())
    order = d.random.permutation(len(x.shape)).tolist()
    d.op(d.name, [x, d.constant(order)], d.like(x, [x.shape[axis] for axis in order]))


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


@case("MIRROR_PAD", litert=["int16"])
def mirror_pad(d):
    x, symmetric = d.input(d.shape(), *d.type()), d.int(0, 1)
    widths = np.array([[d.int(0, n - 1 + symmetric) * d.flag() for _ in "ab"] for n in x.shape], np.int32)
    d.op(d.name, [x, d.constant(widths)], d.like(x, x.shape + widths.sum(1)), "MirrorPad", mode=symmetric)


@case("REVERSE_V2", dtypes=(*WITH_INT16, "bool"))
def reverse(d):
    x = d.input(d.shape(), *d.type())
    first = d.int(0, len(x.shape) - 1)
    axes = [axis - len(x.shape) * d.int(0, 1) for axis in range(first, d.int(first + 1, len(x.shape)))]
    d.op(d.name, [x, d.constant(axes)], d.like(x))


@case("BROADCAST_TO", dtypes=(*WITH_INT16, "bool"))
def broadcast_to(d):
    shape = d.shape()
    x = d.input(d.broadcast_pair(shape)[0], *d.type())
    d.op(d.name, [x, d.constant(shape)], d.like(x, shape))
    d.judge = by_micro


@case("BROADCAST_ARGS", dtypes=["int32"])
def broadcast_args(d):
    shapes = [shape or [1] for shape in d.broadcast_pair(d.shape())]
    d.op(d.name, list(map(d.constant, shapes)), d.tensor([max(map(len, shapes))], np.int32))


@case("SHAPE", dtypes=["int8"])
def shape(d):
    x = d.input(d.shape(), *d.type())
    d.op(d.name, [x], d.tensor([len(x.shape)], np.int32), "Shape", outType=2)


@case("FILL", dtypes=("int8", "int32", "float32"), litert=("int16", "bool"))
def fill(d):
    shape, value = d.shape(), d.operand(d.values([]), *d.type()[1:])
    d.op(d.name, [d.constant(shape), value], d.like(value, shape))


@case("ZEROS_LIKE", dtypes=("int8", "int32", "float32"))
def zeros_like(d):
    x = d.input(d.shape(), *d.type())
    d.op(d.name, [x], d.like(x))


@case("RANGE", dtypes=(), litert=("int32", "int64", "float32"))
def range_(d):
    start, step, count = d.values([]), d.values([]), d.int(1, 40)
    limits = [np.asarray(value, d.dtype) for value in (start, start + step * (count - 0.5), step)]
    d.op(d.name, list(map(d.constant, limits)), d.tensor([count], d.dtype))
