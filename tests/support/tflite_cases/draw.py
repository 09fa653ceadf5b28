"""What a case draws its model with."""

import math
import zlib

import numpy as np

from tests.support.tflite_builder import Builder, by_litert, by_micro

CASES = {}
ALL = ("int8", "uint8", "float32")
SIGNED = ("int8", "int16", "float32")
WITH_INT16 = (*ALL, "int16")
HYBRID = "float32-int8"
"""For layers with float data and int8 weights."""
SAME, VALID = 0, 1

_BY_LITERT = set()
_NARROW_BIAS = ("CONV_2D", "FULLY_CONNECTED")
"""On int16, these take an int32 bias too."""


def case(*names, dtypes=ALL, litert=()):
    """`litert` has more types, which TFLite Micro refuses for these operators."""

    def register(function):
        CASES.update({(name, dtype): function for name in names for dtype in (*dtypes, *litert)})
        _BY_LITERT.update((name, dtype) for name in names for dtype in litert)
        return function

    return register


class Draw(Builder):
    """A builder with a seeded source of sizes, types and values."""

    def __init__(self, name, dtype, seed):
        super().__init__()
        self.name, self.dtype, self.is_hybrid = name, np.dtype(dtype.partition("-")[0]), dtype == HYBRID
        self.random = np.random.default_rng([zlib.crc32(f"{name} {dtype}".encode()), seed])
        self.judge = by_litert if dtype == "uint8" or (name, dtype) in _BY_LITERT else by_micro
        """A case changes this for an option that TFLite Micro refuses."""
        self.given = {}
        """Values for inputs that may not be just any, by the index of the tensor."""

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
        if dtype.kind in "fb" or dtype.itemsize > 2:
            return (dtype,)
        if dtype == np.int16:
            return dtype, scale / 256 * spread ** self.random.uniform(-1, 1), 0
        zero = np.iinfo(dtype).min + [0, 255, self.int(0, 255), *[self.int(96, 160)] * 5][self.int(0, 7)]
        return dtype, scale * spread ** self.random.uniform(-1, 1), zero

    def values(self, shape, dtype=None):
        dtype = np.dtype(dtype or self.dtype)
        if dtype.kind == "f":
            return np.asarray(self.random.normal(0, 3, shape), dtype)
        if dtype.kind == "b":
            return np.asarray(self.random.random(shape) < [0.1, 0.5, 0.9][self.int(0, 2)])
        low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.itemsize <= 2 else (-9999, 9999)
        return np.asarray(self.random.integers(low, high + 1, shape), dtype)

    def operand(self, values, *args):
        """An input that is given those values, or one time in three a constant."""
        return self.fed(values, *args) if self.int(0, 2) else self.constant(np.asarray(values), *args)

    def fed(self, values, *args):
        """An input that is given those values. `args` are its scale and zero point."""
        values = np.asarray(values)
        ref = self.input(values.shape, values.dtype, *args)
        self.given[ref.index] = values
        return ref

    def samples(self):
        """An array for each input."""
        return [self.given.get(ref.index, self.values(ref.shape, ref.dtype)) for ref in self.inputs]

    def weights(self, x, shape, axis, terms, per_channel):
        """Weights, a bias, and a type that suits their sums."""
        channels = shape[axis]
        if self.dtype.kind == "f" and not self.is_hybrid:
            return self.constant(self.values(shape)), self.constant(self.values([channels])), (self.dtype,)
        scale = 0.004 * 2 ** self.random.uniform(
            -1, 1, channels if per_channel and self.dtype != np.uint8 else ()
        )
        zero = self.int(100, 156) if self.dtype == np.uint8 else 0
        values = self.values(shape, np.uint8 if zero else np.int8).clip(-127 if zero == 0 else 0)
        w = self.constant(values, scale, zero, axis=axis)
        if self.is_hybrid:
            return w, self.constant(self.values([channels])), (self.dtype,)
        biases = self.random.integers(-9000, 9000, channels, np.int32)
        if self.dtype == np.int16:
            biases = (biases * 256).astype(
                np.int64 if self.int(0, 2) or self.name not in _NARROW_BIAS else np.int32
            )
        bias = self.constant(biases, x.scale * w.scale)
        widening = 256 if self.dtype == np.int16 else 1
        return w, bias, self.type(float(x.scale) * 0.004 * 150 * math.sqrt(terms) * widening, 2)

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

    def broadcast_pair(self, shape):
        """Two shapes that broadcast to at most `shape`."""
        return [
            [n if self.int(0, 3) else 1 for n in shape][self.int(0, len(shape)) * (self.int(0, 3) == 0) :]
            for _ in "ab"
        ]

    def fixed_output(self, x, scale, steps_above_lowest):
        if self.dtype.kind == "f":
            return self.like(x)
        if self.dtype == np.int16:
            return self.tensor(x.shape, self.dtype, 2.0**-15)
        return self.tensor(x.shape, self.dtype, scale, np.iinfo(self.dtype).min + steps_above_lowest)


def generate(name, dtype, seed):
    """A model, inputs for it, and the judge's outputs."""
    draw = Draw(name, dtype, seed)
    CASES[name, dtype](draw)
    model = draw.finish()
    inputs = draw.samples()
    return model, inputs, draw.judge(model, inputs)
