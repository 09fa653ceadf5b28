"""Random image networks with branches, as `.tflite` files."""

import numpy as np

from tests.support.networks import conv
from tests.support.tflite_cases import SAME, VALID, Draw


def random_network(seed, most_side):
    """A `Draw` and its outputs: every tensor that nothing reads, and sometimes one that something does."""
    d = Draw("network", "int8", seed)
    sides = [d.int(most_side // 3, most_side) for _ in range(2)]
    tensors = [d.input([1 if d.int(0, 5) else 2, *sides, d.int(1, 12)], *d.type(spread=1.5))]
    for _ in range(d.int(3, 12)):
        x = tensors[-1] if d.int(0, 3) else tensors[d.int(0, len(tensors) - 1)]
        alike = [y for y in tensors if tuple(y.shape[:3]) == tuple(x.shape[:3])]
        tensors += _LAYERS[d.int(0, len(_LAYERS) - 1)](d, x, alike)
    read = {index for operator in d.graph.operators for index in operator.inputs}
    return d, [x for x in tensors[1:] if x.index not in read or not d.int(0, 9)]


def _window(d, x):
    kernel, stride = [1, 2, 3, 3, 5][d.int(0, 4)], 2 if min(x.shape[1:3]) > 6 and not d.int(0, 3) else 1
    padding = VALID if kernel < min(x.shape[1:3]) and not d.int(0, 3) else SAME
    size = [(n - (1 if padding == SAME else kernel)) // stride + 1 for n in x.shape[1:3]]
    return kernel, size, {"padding": padding, "strideH": stride, "strideW": stride}


def _pointwise(d, x, _):
    return [conv(d, x, x.shape[3] if d.flag() else d.int(1, 40), 1)]


def _convolution(d, x, _):
    kernel, _, options = _window(d, x)
    return [conv(d, x, d.int(1, 12), min(kernel, 3), SAME, options["strideH"])]


def _depthwise(d, x, _):
    kernel, size, options = _window(d, x)
    w, bias, result = d.weights(x, [1, kernel, kernel, x.shape[3]], 3, kernel**2, True)
    y = d.tensor([x.shape[0], *size, x.shape[3]], *result)
    return [d.op("DEPTHWISE_CONV_2D", [x, w, bias], y, "DepthwiseConv2D", depthMultiplier=1, **options)]


def _pool(d, x, _):
    kernel, size, options = _window(d, x)
    y, name = d.like(x, [x.shape[0], *size, x.shape[3]]), "MAX_POOL_2D" if d.flag() else "AVERAGE_POOL_2D"
    return [d.op(name, [x], y, "Pool2D", filterHeight=kernel, filterWidth=kernel, **options)]


def _add(d, x, alike):
    other = next(y for y in alike if y.shape[3] == x.shape[3])
    return [d.op("ADD", [x, other], d.tensor(x.shape, *d.type(float(x.scale + other.scale), 1.2)), "Add")]


def _residual(d, x, _):
    (wide,) = _pointwise(d, x, None)
    return [wide, *_add(d, conv(d, wide, x.shape[3], 3), [x])]


def _concatenation(d, x, alike):
    other, axis = alike[d.int(0, len(alike) - 1)], 3
    if other.shape[3] == x.shape[3] and d.flag():
        axis = d.int(1, 2)
    parts = [x, d.op("QUANTIZE", [other], d.like(x, other.shape))][:: 1 if d.flag() else -1]
    shape = list(x.shape)
    shape[axis] += other.shape[axis]
    return [d.op("CONCATENATION", parts, d.like(x, shape), "Concatenation", axis=axis)]


def _slice(d, x, _):
    begin = [0, *(d.int(0, n // 3) for n in x.shape[1:])]
    size = [x.shape[0], *(n - at - d.int(0, n // 3) for n, at in zip(x.shape[1:], begin[1:], strict=True))]
    return [d.op("SLICE", [x, d.constant(begin), d.constant(size)], d.like(x, size))]


def _pad(d, x, _):
    widths = [[0, 0], *([d.int(0, 3), d.int(0, 3)] for _ in range(2)), [0, 0 if d.flag() else 2]]
    return [d.op("PAD", [x, d.constant(widths)], d.like(x, np.sum(widths, 1) + x.shape))]


def _transpose(d, x, _):
    order = [0, 2, 1, 3] if d.int(0, 2) else [0, 1, 3, 2]
    return [d.op("TRANSPOSE", [x, d.constant(order)], d.like(x, [x.shape[axis] for axis in order]))]


def _silu(d, x, _):
    gate = d.op("LOGISTIC", [x], d.tensor(x.shape, np.int8, 1 / 256, -128))
    return [d.op("MUL", [x, gate], d.like(x), "Mul")]


def _squeeze_and_excite(d, x, _):
    mean = d.like(x, [x.shape[0], 1, 1, x.shape[3]])
    d.op("MEAN", [x, d.constant([1, 2])], mean, "Reducer", keepDims=True)
    return [d.op("MUL", [x, mean], d.tensor(x.shape, *d.type(float(x.scale) ** 2 * 30, 1.2)), "Mul")]


def _upsample(d, x, _):
    if max(x.shape[1:3]) > 24:
        return _pointwise(d, x, None)
    size = [n * 2 - d.int(0, 1) for n in x.shape[1:3]]
    y = d.like(x, [x.shape[0], *size, x.shape[3]])
    return [d.op("RESIZE_NEAREST_NEIGHBOR", [x, d.constant(size)], y, "ResizeNearestNeighbor")]


_LAYERS = [
    *[_pointwise, _convolution, _depthwise, _concatenation] * 2,
    *[_pool, _add, _residual, _slice, _pad, _transpose, _silu, _squeeze_and_excite, _upsample],
]
