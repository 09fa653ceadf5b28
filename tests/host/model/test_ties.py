"""Scales that put a result on a rounding tie, where forming their ratio in another precision shows.

Random scales come this close about once in a thousand models.
"""

import numpy as np
import pytest

from tests.support.tflite_builder import assert_matches, by_golden
from tests.support.tflite_cases import CASES, Draw

SHAPE = [1, 16, 16, 1]


def hard_swish(d, x, _):
    """Its two multipliers are rounded to 16 bits, so the ties are theirs."""
    to_gate, to_output = (d.int(1 << 14, (1 << 15) - 1) + 0.5 for _ in "ab")
    scale = np.float32(3 * to_gate / 2**20)
    d.graph.tensors[x.index].quantization.scale = [scale]
    d.op("HARD_SWISH", [x], d.tensor(SHAPE, x.dtype, float(scale) * 2**14 / to_output, x.zero - 120))


def requantize(d, x, ratio):
    d.op(d.name, [x], d.tensor(SHAPE, x.dtype, float(x.scale) / ratio, x.zero))


def leaky_relu(d, x, ratio):
    y = d.tensor(SHAPE, x.dtype, float(x.scale) * float(np.float32(0.9)) / ratio, x.zero)
    d.op(d.name, [x], y, "LeakyRelu", alpha=0.9)


def product(d, x, ratio):
    one = d.constant(np.full([1] * 4, x.zero + 1, x.dtype), d.random.uniform(0.001, 0.01), x.zero)
    y = d.tensor(SHAPE, x.dtype, float(x.scale) * float(one.scale) / ratio, x.zero)
    if d.name == "MUL":
        d.op(d.name, [x, one], y, "Mul")
    else:
        d.op(d.name, [x, one, d.constant([0], x.scale * one.scale)], y, "Conv2D", strideH=1, strideW=1)


def prelu(d, x, ratio):
    """Ties above zero, or below."""
    slope = d.constant(np.full([1], x.zero + 1, x.dtype), d.random.uniform(0.5, 0.99), x.zero)
    gain = float(slope.scale) if d.flag() else 1
    d.op(d.name, [x, slope], d.tensor(SHAPE, x.dtype, float(x.scale) * gain / ratio, x.zero))


def reduction(d, x, ratio):
    y = d.tensor(SHAPE, x.dtype, float(x.scale) / ratio, x.zero)
    d.op(d.name, [x, d.constant([3])], y, "Reducer", keepDims=True)


BUILDERS = {
    "PRELU": prelu,
    "SUM": reduction,
    "RELU_N1_TO_1": requantize,
    "ABS": requantize,
    "HARD_SWISH": hard_swish,
    "RELU": requantize,
    "QUANTIZE": requantize,
    "LEAKY_RELU": leaky_relu,
    "MUL": product,
    "CONV_2D": product,
}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, dtype) for name, dtype in CASES if name in BUILDERS and dtype in ("int8", "uint8")],
)
def test_ties(m64, name, dtype):
    inputs = [np.arange(256).astype(dtype).reshape(SHAPE)]
    for seed in range(30 if name == "HARD_SWISH" else 12):
        d = Draw(name, dtype, seed)
        x, steps = (
            d.input(SHAPE, dtype, d.random.uniform(0.02, 0.04), 128 * (dtype == "uint8")),
            d.int(50, 120),
        )
        BUILDERS[name](d, x, (d.int(steps // 2, steps - 1) + 0.5) / steps)
        expected = d.judge(model := d.finish(), inputs)
        assert_matches(m64.load_model(model)(*inputs), expected)
        assert_matches(by_golden(model, inputs), expected)
