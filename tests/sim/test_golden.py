"""The golden models against TFLite Micro, where the cases of `tests/host/model` do not reach."""

import numpy as np
import pytest

from polaris_sim import golden
from tests.support.tflite_builder import Builder, by_micro

INT16 = np.iinfo(np.int16)


def tensor_like(make, shape, quant):
    return make(shape, quant.dtype, quant.scale, quant.zero_point)


def test_the_requantizer_rounds_twice():
    assert golden.scale([1, -1, 2, -2, 6, -6], 0.25).tolist() == [1, 0, 1, -1, 2, -2]
    assert [int(part) for part in golden.quantize_multiplier(1 - 2.0**-40)] == [1 << 30, 1]
    assert [int(part) for part in golden.quantize_multiplier(2.0**-33)] == [0, 0]
    assert golden.doubling_high_mul(-(1 << 31), -(1 << 31)) == (1 << 31) - 1


def test_the_requantizer_at_every_shift():
    """A 1 x 1 convolution in which each channel has its own ratio, and a bias that lands it in range."""
    rng, ratios = np.random.default_rng(0), np.float32(np.geomspace(2.0**-34, 30, 500))
    x, w = np.arange(-128, 128).astype(np.int8).reshape(1, 16, 16, 1), np.ones((500, 1, 1, 1), np.int8)
    ties = rng.integers(-60, 60, 500) + 0.5
    bias = np.clip(ties / ratios.astype(float), 200 - 2**31, 2**31 - 200).astype(np.int32)
    builder = Builder()
    inputs = [builder.input(x.shape, np.int8, 1), builder.constant(w, ratios), builder.constant(bias, ratios)]
    out = builder.tensor((1, 16, 16, 500), np.int8, 1)
    builder.op("CONV_2D", inputs, out, "Conv2D", strideW=1, strideH=1)
    found = golden.conv(x, golden.Type(1), w, golden.Type(ratios), bias, golden.Type(1))
    np.testing.assert_array_equal(found, *by_micro(builder.finish(), [x]))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("name", "model"), [("Add", golden.add), ("Sub", golden.subtract), ("Mul", golden.multiply)]
)
def test_int16_arithmetic(name, model, seed):
    rng = np.random.default_rng(seed)
    lhs, rhs, out = (golden.Type(scale, 0, np.int16) for scale in 2 ** rng.uniform(-16, -13, 3))
    a, b = rng.integers(INT16.min, INT16.max, (2, 4000), np.int16, endpoint=True)
    builder = Builder()
    inputs = [tensor_like(builder.input, a.shape, quant) for quant in (lhs, rhs)]
    builder.op(name.upper(), inputs, tensor_like(builder.tensor, a.shape, out), name)
    np.testing.assert_array_equal(model(a, lhs, b, rhs, out), *by_micro(builder.finish(), [a, b]))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (golden.Type(0.0013, 0, np.int16), golden.Type(0.21, -7, np.int8)),
        (golden.Type(0.0013, 0, np.int16), golden.Type(0.0017, 0, np.int16)),
        (golden.Type(0.21, -7, np.int8), golden.Type(0.0013, 0, np.int16)),
        (golden.Type(0.0013, 0, np.int16), golden.Type(0.00002, 0, np.int32)),
    ],
)
def test_requantizing_every_value_between_widths(source, target):
    x = np.arange(np.iinfo(source.dtype).min, np.iinfo(source.dtype).max + 1).astype(source.dtype)
    builder = Builder()
    inputs = [tensor_like(builder.input, x.shape, source)]
    builder.op("QUANTIZE", inputs, tensor_like(builder.tensor, x.shape, target))
    np.testing.assert_array_equal(golden.requantize(x, source, target), *by_micro(builder.finish(), [x]))
