"""Functions of one element, and conversions."""

import numpy as np

from tests.support.tflite_builder import by_litert
from tests.support.tflite_cases.draw import ALL, case


@case("FLOOR", dtypes=["float32"])
@case("RELU", "RELU6", "HARD_SWISH")
def function(d):
    x = d.input([d.int(1, 3), 700], *d.type())
    d.op(d.name, [x], d.tensor(x.shape, *d.type()) if d.flag() else d.like(x))


@case("LEAKY_RELU")
def leaky_relu(d):
    x = d.input([d.int(1, 3), 700], *d.type())
    d.op(d.name, [x], d.tensor(x.shape, *d.type()), "LeakyRelu", alpha=d.random.uniform(0, 1.5))


@case("LOGISTIC", "TANH")
def squash(d):
    x = d.input([d.int(1, 3), 700], *d.type(spread=20))
    d.op(d.name, [x], d.fixed_output(x, *((1 / 128, 128) if d.name == "TANH" else (1 / 256, 0))))


@case("QUANTIZE", dtypes=("int8", "uint8"))
def quantize(d):
    x = d.input([d.int(1, 3), 700], *d.type(dtype=ALL[d.int(0, 2)]))
    d.op(d.name, [x], d.tensor(x.shape, *d.type()))
    d.judge = by_litert if x.dtype == np.uint8 else d.judge


@case("DEQUANTIZE", dtypes=("int8", "uint8"))
def dequantize(d):
    x = d.input(d.shape(), *d.type())
    d.op(d.name, [x], d.tensor(x.shape, np.float32))
