"""Seeded chains of operations over a few shared buffers, each step mirrored in NumPy.

Operands are random windows of those buffers, so they overlap, interleave and change type. Results stay exact:
floats hold arbitrary bits, and meet only the operations that are bit-equal to NumPy's.
"""

import contextlib
import math

import numpy as np

from polaris import Config, Context, InvalidError, Quant, ops
from polaris.tensor import Tensor
from polaris_sim import golden
from polaris_sim.device.options import Options
from polaris_sim.device.transport import SimTransport
from tests.support.cases import (
    BYTES,
    FLOATS,
    INTEGERS,
    NAMED,
    ODD,
    SIGNED,
    floats_of,
    pick,
    random_quant,
    tame,
)

BUFFER_BYTES = 4096

CONFIGS = {config.name: config for config in map(Config.load, (*NAMED, *ODD))}


def run(config, seed):
    """Runs one program on a new core, whose latency, stalls and first RAM contents follow from the seed."""
    rng = np.random.default_rng(seed)
    latency, stall = pick(rng, [1, 1, 5, 32, 32, 300]), pick(rng, [0, 0.1, 0.5])
    with (
        Context(SimTransport(config, Options(1 << 20, latency, stall, seed))) as ctx,
        np.errstate(all="ignore"),
    ):
        chain = Chain(ctx, rng)
        for number in range(rng.integers(3, 9)):
            step = pick(rng, STEPS)
            step(chain)
            chain.check(f"{config.name}, seed {seed}, step {number}: {step.__name__}")


class Chain:
    """The buffers, each as a tensor of bytes and as the array that it must equal."""

    def __init__(self, ctx, rng):
        self.ctx, self.rng = ctx, rng
        self.buffers = [self.new_buffer() for _ in range(3)]

    def new_buffer(self):
        array = tame(self.rng, BUFFER_BYTES, np.uint8)
        return self.ctx.tensor(array), array

    def check(self, where):
        for tensor, array in self.buffers:
            np.testing.assert_array_equal(tensor.numpy(), array, where)

    def counts(self, rank, most=12):
        return tuple(self.rng.integers(1, most + 1, rank).tolist())

    def window(self, shape, dtype, quant=None, *, plain_rows=False):
        """A tensor and an array of `shape` over the same bytes of a buffer, often with gaps or reversed."""
        rng, dtype = self.rng, np.dtype(dtype)
        steps = [1 if plain_rows else pick(rng, [1, 1, 1, 2, -1]) for _ in shape]
        order = np.arange(len(shape)) if plain_rows or rng.random() < 0.7 else rng.permutation(len(shape))
        whole = [
            shape[axis] * abs(step) + pick(rng, [0, 0, 1]) for axis, step in zip(order, steps, strict=True)
        ]
        if math.prod(whole) * dtype.itemsize > BUFFER_BYTES:
            steps, whole = [1] * len(shape), [shape[axis] for axis in order]
        size_bytes = math.prod(whole) * dtype.itemsize
        start = int(rng.integers((BUFFER_BYTES - size_bytes) // dtype.itemsize + 1)) * dtype.itemsize
        tensor, array = pick(rng, self.buffers)
        view = tensor._view.packed(None, int(tensor.ptr) + start, whole, dtype)
        pair = (
            Tensor(tensor._storage, view, quant),
            array[start : start + size_bytes].view(dtype).reshape(whole),
        )
        spread, cut = tuple(slice(None, None, s) for s in steps), tuple(slice(shape[axis]) for axis in order)
        return [x[(*spread, ...)][(*cut, ...)].transpose(np.argsort(order)) for x in pair]

    def store(self, found, expected):
        """Assigns a result to a random window."""
        expected = np.asarray(expected)
        tensor, array = self.window(expected.shape, expected.dtype, found.quant)
        tensor[...], array[...] = found, expected
        self.settle(tensor, array)

    @staticmethod
    def settle(tensor, array):
        """A NaN's payload is free, so where both hold one, the mirror takes the device's."""
        if array.dtype.kind == "f":
            found = tensor.numpy()
            np.copyto(array, found, where=np.isnan(found) & np.isnan(array))

    @contextlib.contextmanager
    def unless_overlapping(self, destination, *sources):
        """The call inside must be refused exactly when the destination shares a byte with a source."""
        shares = any(np.shares_memory(destination, source) for source in sources)
        try:
            yield
        except InvalidError as error:
            assert shares and "overlaps" in str(error)
        else:
            assert not shares


def replace_a_buffer(chain):
    at = chain.rng.integers(len(chain.buffers))
    del chain.buffers[at]
    chain.buffers.insert(at, chain.new_buffer())


def memmove(chain):
    size = pick(chain.rng, [1, 9, 250, 3000])
    (dest, into), (src, out_of) = (chain.window([size], np.uint8, plain_rows=True) for _ in range(2))
    chain.ctx.memcpy("device_to_device", dest.ptr, src.ptr, size)
    into[...] = out_of


def memset(chain):
    tensor, array = chain.window([pick(chain.rng, [1, 13, 700])], np.uint8, plain_rows=True)
    array[...] = value = int(chain.rng.integers(256))
    chain.ctx.memset(tensor.ptr, array.size, value)


def memcpy_2d(chain):
    shape = chain.counts(2, 40)
    (dest, into), (src, out_of) = (chain.window(shape, np.uint8, plain_rows=True) for _ in range(2))
    with chain.unless_overlapping(into, out_of):
        chain.ctx.memcpy_2d("device_to_device", *shape, dest.ptr, dest.strides[0], src.ptr, src.strides[0])
        into[...] = out_of


def assign(chain):
    chain.store(*chain.window(chain.counts(chain.rng.integers(4), 8), pick(chain.rng, [*FLOATS, *INTEGERS])))


def gemm(chain):
    rng, (m, n, k) = chain.rng, chain.counts(3, 20)
    trans_a, trans_b, beta = rng.integers(2, size=3).tolist()
    shapes = (k, m) if trans_a else (m, k), (n, k) if trans_b else (k, n), (m, n)
    pairs = [chain.window(shape, pick(rng, [*SIGNED, np.int8]), plain_rows=True) for shape in shapes]
    first, second, third = ((t.ptr, t.dtype, t.strides[0] // t.dtype.itemsize) for t, _ in pairs)
    a, b, c = (array for _, array in pairs)
    with chain.unless_overlapping(c, a, b):
        chain.ctx.gemm(trans_a, trans_b, m, n, k, 1, *first, *second, beta, *third)
        total = golden.wrap(
            golden.matmul_sums(a.T if trans_a else a, b.T if trans_b else b) + beta * c.astype(int)
        )
        c[...] = np.clip(total, np.iinfo(c.dtype).min, np.iinfo(c.dtype).max)


def eltwise_in_place(chain):
    length, dtype = pick(chain.rng, [1, 33, 500]), pick(chain.rng, [*floats_of(chain.ctx), np.int32])
    (x, a), (y, b) = (chain.window([length], dtype, plain_rows=True) for _ in range(2))
    name, function = pick(chain.rng, [("add", np.add), ("mul", np.multiply)])
    with chain.unless_overlapping(a, *[b] * (int(x.ptr) != int(y.ptr))):
        chain.ctx.eltwise(name, length, 1, x.ptr, 1, y.ptr, 0, x.ptr, dtype=dtype)
        a[...] = function(a, b)
        chain.settle(x, a)


def arithmetic(chain):
    rng, shape = chain.rng, chain.counts(3, 8)
    dtype, name = (
        pick(rng, [*floats_of(chain.ctx), *INTEGERS]),
        pick(rng, ["add", "subtract", "multiply", "less"]),
    )
    (x, a), (y, b) = chain.window(shape, dtype), chain.window(shape[rng.integers(3) :], dtype)
    found, expected = getattr(ops, name)(x, y), getattr(np, name)(a, b)
    if name == "less":
        found, expected = ops.where(found, x, y), np.where(expected, a, b)
    chain.store(found, expected)


def quantized_arithmetic(chain):
    rng, shape = chain.rng, chain.counts(2, 30)
    lhs, rhs, out = (random_quant(rng, BYTES) for _ in range(3))
    (x, a), (y, b) = (chain.window(shape, quant.dtype, quant) for quant in (lhs, rhs))
    name = pick(rng, ["add", "subtract", "multiply", "maximum"])
    chain.store(getattr(ops, name)(x, y, out_quant=out), getattr(golden, name)(a, lhs, b, rhs, out))


def reduction(chain):
    (x, a), axis = chain.window(chain.counts(3, 9), pick(chain.rng, INTEGERS)), int(chain.rng.integers(3))
    name = pick(chain.rng, ["sum", "max", "argmin"])
    expected = getattr(np, name)(a, axis)
    chain.store(getattr(ops, name)(x, axis), expected if name == "max" else expected.astype(np.int32))


def convolution(chain, most_channels=10, kernel=None):
    rng, (height, width, depth, channels) = chain.rng, (*chain.counts(3, 10), *chain.counts(1, most_channels))
    groups, kernel = pick(rng, [1, 1, depth]), kernel or chain.counts(2, 3)
    w_shape = (channels, *kernel, depth) if groups == 1 else (depth, *kernel, 1)
    x_quant, w_quant = (random_quant(rng, BYTES) for _ in range(2))
    out = Quant(x_quant.scale * w_quant.scale * 600, int(rng.integers(-20, 20)))
    x, image = chain.window((1, height, width, depth), x_quant.dtype, x_quant)
    w, filters = chain.window(w_shape, w_quant.dtype, w_quant)
    bias = rng.integers(-9000, 9000, w_shape[0], np.int32)
    options = {"stride": pick(rng, [1, 2]), "padding": "same", "groups": groups}
    found = ops.conv2d(x, w, bias, out_quant=out, **options)
    chain.store(found, golden.conv(image, x_quant, filters, w_quant, bias, out, **options))


def deep_convolution(chain):
    """With enough channels for a second array, or a depthwise kernel that line buffers take."""
    convolution(chain, most_channels=26, kernel=(3, 3))


def pooling(chain):
    x, image = chain.window((1, *chain.counts(3, 10)), pick(chain.rng, INTEGERS[1:]))
    mode, pool = pick(chain.rng, [("max", golden.max_pool), ("avg", golden.average_pool)])
    window = chain.counts(2, 3)
    chain.store(ops.pool2d(x, mode, window, padding="same"), pool(image, window, padding="same"))


STEPS = [
    replace_a_buffer,
    memmove,
    memset,
    memcpy_2d,
    assign,
    gemm,
    eltwise_in_place,
    arithmetic,
    quantized_arithmetic,
    reduction,
    convolution,
    deep_convolution,
    pooling,
]
