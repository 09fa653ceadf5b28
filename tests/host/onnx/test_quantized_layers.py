"""Each quantized layer against ONNX Runtime, and against the golden model to the bit.

They run on `m16`, which has no float lanes, so a layer that left the integers would be refused.
Weights that ONNX Runtime multiplies as integers are uint8, since on x86 it may saturate sums of int8 ones.
"""

import numpy as np
import pytest

from polaris.frontends import onnx as front_end
from polaris_sim.golden.onnx import Interpreter
from tests.support.onnx_builder import CONTRIB, Builder, judge

U8 = np.uint8


def _bias(b, count, scale=1e-4):
    return b("DequantizeLinear", b.rng.integers(-9999, 9999, count, np.int32), scale)


def _full_bias(b, scale):
    return b("DequantizeLinear", np.array([2**31 - 1, 1 - 2**31, 2**30, 0], np.int32), scale)


def _image(b, **options):
    return b.real(1, 4, 7, 6, **options)


def _bytes(b, *shape, scale=0.05, zero=120):
    """The three inputs by which the QOperator form gives a tensor."""
    return b.input(b.codes(*shape, dtype=U8)), scale, U8(zero)


def _filters(b, *shape, channels=()):
    scales = b.rng.uniform(0.005, 0.01, channels).astype(np.float32)
    return b.codes(*shape, dtype=U8), scales, np.full(channels, 131, U8)


# Each gives a float tensor and the scale that it is quantized with.
QDQ = {
    "dead channels, whose biases fill a word": lambda b: (
        b("Gemm", b.real(3, 9), b("DequantizeLinear", b.codes(9, 4), 2e-8), _full_bias(b, 1e-9)),
        0.03,
    ),
    "conv": lambda b: (b("Conv", _image(b), b.weights(5, 4, 3, 3), _bias(b, 5), pads=[1, 0, 2, 1]), 0.3),
    "conv per channel": lambda b: (b("Conv", _image(b), b.weights(5, 4, 3, 2, axis=0), strides=[2, 1]), 0.3),
    "conv with a zero point for each channel": lambda b: (
        b(
            "Conv",
            _image(b, dtype=U8),
            b.weights(3, 4, 3, 3, axis=0, zero=[20, 128, 250], dtype=U8),
            pads=[1] * 4,
        ),
        0.9,
    ),
    "conv with a float bias": lambda b: (
        b("Conv", _image(b), b.weights(5, 4, 1, 1, zero=9), b.floats(5)),
        0.1,
    ),
    "conv in groups": lambda b: (
        b("Conv", _image(b), b.weights(6, 2, 3, 3, axis=0), group=2, dilations=[2, 1]),
        0.2,
    ),
    "depthwise": lambda b: (b("Conv", _image(b), b.weights(4, 1, 2, 2), group=4, auto_pad="SAME_LOWER"), 0.1),
    "depthwise with a multiplier": lambda b: (
        b("Conv", _image(b), b.weights(8, 1, 3, 3, axis=0), group=4),
        0.1,
    ),
    "conv in one dimension": lambda b: (b("Conv", b.real(2, 3, 11), b.weights(4, 3, 3), pads=[2, 0]), 0.1),
    "conv and clip": lambda b: (b("Clip", b("Conv", _image(b), b.weights(5, 4, 1, 1)), 0.0, 6.0), 0.1),
    "conv, relu and pool": lambda b: (
        b("MaxPool", b("Relu", b("Conv", _image(b), b.weights(5, 4, 1, 1))), kernel_shape=[2, 2]),
        0.1,
    ),
    "transposed conv": lambda b: (
        b(
            "ConvTranspose",
            _image(b),
            b.weights(4, 3, 3, 3, axis=1),
            _bias(b, 3),
            strides=[2, 2],
            pads=[1] * 4,
            output_padding=[1, 1],
        ),
        0.2,
    ),
    "transposed conv in groups": lambda b: (
        b("ConvTranspose", _image(b), b.weights(4, 3, 2, 3, axis=1, zero=7), group=2, strides=[2, 3]),
        0.1,
    ),
    "gemm": lambda b: (b("Gemm", b.real(3, 9), b.weights(5, 9, axis=0), _bias(b, 5), transB=1), 0.15),
    "matmul with turned weights": lambda b: (
        b("MatMul", b.real(2, 3, 9), b("Transpose", b.weights(5, 9, axis=0))),
        0.15,
    ),
    "matmul of two inputs": lambda b: (
        b("MatMul", b.real(2, 3, 9), b.real(2, 9, 4, zero=200, dtype=U8)),
        2.0,
    ),
    "add": lambda b: (b("Add", _image(b), b.real(4, 1, 1, scale=0.02, zero=99, dtype=U8)), 0.06),
    "add and relu": lambda b: (b("Relu", b("Add", _image(b), _image(b))), 0.06),
    "sub": lambda b: (b("Sub", _image(b), b.weights(6)), 0.06),
    "mul": lambda b: (b("Mul", _image(b), _image(b, zero=-128)), 0.4),
    "mul by a float": lambda b: (b("Mul", _image(b), 0.37), 0.02),
    "max": lambda b: (b("Max", _image(b), _image(b, scale=0.03)), 0.04),
    "sigmoid": lambda b: (b("Sigmoid", _image(b)), 1 / 255),
    "swish": lambda b: (b("Mul", x := _image(b), b("Sigmoid", x)), 0.04),
    "gelu": lambda b: (b("Gelu", _image(b)), 0.04),
    "hard swish": lambda b: (b("HardSwish", _image(b)), 0.04),
    "leaky relu": lambda b: (b("LeakyRelu", _image(b), alpha=0.1), 0.04),
    "softmax": lambda b: (b("Softmax", _image(b), axis=1), 1 / 255),
    "softmax on a fine scale": lambda b: (b("Softmax", b.real(2, 700, scale=0.004)), 1e-4),
    "max pool": lambda b: (b("MaxPool", _image(b), kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1), 0.07),
    "average pool": lambda b: (b("AveragePool", _image(b), kernel_shape=[2, 2], strides=[2, 2]), 0.02),
    "average pool with padding": lambda b: (
        b("AveragePool", _image(b), kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1),
        0.02,
    ),
    "average pool without padding": lambda b: (
        b("AveragePool", _image(b, zero=-5), kernel_shape=[3, 3], pads=[1] * 4),
        0.05,
    ),
    "global average": lambda b: (b("GlobalAveragePool", _image(b)), 0.01),
    "mean": lambda b: (b("Reshape", b("ReduceMean", _image(b), [-1, -2]), [1, 4]), 0.01),
    "concat": lambda b: (b("Concat", _image(b), _image(b, scale=0.02, dtype=U8), axis=1), 0.05),
    "pad": lambda b: (b("Pad", _image(b), [0, 0, 1, 2, 0, 0, 1, -1], 0.5), 0.05),
    "pad before a conv": lambda b: (
        b("Conv", b("Pad", _image(b), [0, 0, 1, 1] * 2), b.weights(2, 4, 3, 3)),
        0.3,
    ),
    "reflection": lambda b: (b("Pad", _image(b), [0, 0, 1, 2] * 2, mode="reflect"), 0.05),
    "nearest": lambda b: (b("Resize", _image(b), None, [1.0, 1.0, 2.0, 1.5]), 0.05),
    "bilinear": lambda b: (b("Resize", _image(b), None, None, [1, 4, 12, 11], mode="linear"), 0.04),
    "bilinear by corners": lambda b: (
        b(
            "Resize",
            _image(b),
            None,
            [1.0, 1.0, 2.0, 2.0],
            mode="linear",
            coordinate_transformation_mode="align_corners",
        ),
        0.05,
    ),
    "where": lambda b: (b("Where", b.input(b.floats(7, 6) > 0), _image(b), _image(b, scale=0.1)), 0.08),
    "embedding": lambda b: (b("Gather", b.weights(20, 6), b.input(np.array([[3, -1, 0]]))), 0.01),
}

QOPERATORS = {
    "conv": lambda b: b(
        "QLinearConv",
        *_bytes(b, 1, 4, 6, 6),
        *_filters(b, 5, 4, 3, 3, channels=5),
        0.3,
        U8(99),
        np.arange(5, dtype="i4") * 900,
        pads=[1] * 4,
    ),
    "matmul": lambda b: b("QLinearMatMul", *_bytes(b, 2, 3, 9), *_filters(b, 9, 5, channels=5), 0.2, U8(99)),
    "gemm": lambda b: b(
        CONTRIB + "QGemm",
        *_bytes(b, 3, 9),
        *_filters(b, 5, 9, channels=5),
        np.arange(5, dtype="i4") * 900,
        0.2,
        U8(99),
        transB=1,
        alpha=0.5,
    ),
    "add": lambda b: b(CONTRIB + "QLinearAdd", *_bytes(b, 3, 9), *_bytes(b, 9, scale=0.02), 0.06, U8(99)),
    "mul": lambda b: b(CONTRIB + "QLinearMul", *_bytes(b, 3, 9), *_bytes(b, 3, 1), 0.3, U8(99)),
    "sigmoid": lambda b: b(CONTRIB + "QLinearSigmoid", *_bytes(b, 3, 9), 1 / 256, U8(0)),
    "leaky relu": lambda b: b(CONTRIB + "QLinearLeakyRelu", *_bytes(b, 3, 9), 0.04, U8(30), alpha=0.2),
    "softmax": lambda b: b(CONTRIB + "QLinearSoftmax", *_bytes(b, 3, 9), 1 / 256, U8(0), axis=-1, opset=13),
    "old softmax": lambda b: b(
        CONTRIB + "QLinearSoftmax", *_bytes(b, 2, 3, 4), 1 / 256, U8(0), axis=1, opset=11
    ),
    "average pool": lambda b: b(
        CONTRIB + "QLinearAveragePool", *_bytes(b, 1, 4, 6, 6), 0.03, U8(99), kernel_shape=[2, 2]
    ),
    "global average": lambda b: b(
        CONTRIB + "QLinearGlobalAveragePool", *_bytes(b, 1, 4, 6, 6), 0.01, U8(99), channels_last=0
    ),
    "concat": lambda b: b(
        CONTRIB + "QLinearConcat", 0.05, U8(99), *_bytes(b, 3, 9), *_bytes(b, 3, 2, scale=0.02), axis=1
    ),
    "where": lambda b: b(
        CONTRIB + "QLinearWhere",
        b.input(b.floats(3, 9) > 0),
        *_bytes(b, 3, 9),
        *_bytes(b, 3, 9, scale=0.02),
        0.05,
        U8(99),
    ),
    "resize": lambda b: b("Resize", _bytes(b, 1, 2, 4, 4)[0], None, [1.0, 1.0, 2.0, 2.0], mode="linear"),
}

_TIES = np.arange(-300, 300, dtype=np.float32) * np.float32(0.15)


def _dynamic(b, array):
    codes, _, zero = b("DynamicQuantizeLinear", b.input(array), outputs=3)
    return codes, zero


def _with_dynamic(b, operator, shape, weights, weight_zero, **attributes):
    codes, zero = _dynamic(b, b.floats(*shape))
    return b(operator, codes, weights, zero, weight_zero, **attributes)


EXACT = {
    "quantize": lambda b: b.stored(b.input(_TIES), 0.3),
    "quantize per channel": lambda b: b(
        "QuantizeLinear", b.input(_TIES.reshape(3, -1)), [0.3, 0.1, 0.6], np.array([1, 2, 3], U8), axis=0
    ),
    "quantize to 16 bits": lambda b: b.stored(b.input(_TIES), 0.3, 1000, np.int16),
    "through uint16": lambda b: b.requantized(b.input(_TIES), 0.001, 30000, np.uint16),
    "dequantize": lambda b: b.real(300, scale=0.37),
    "dynamic": lambda b: _dynamic(b, b.floats(4000))[0],
    "dynamic at ties": lambda b: _dynamic(b, np.arange(-200, 311, dtype=np.float32) * np.float32(0.37))[0],
    "dynamic of zeros": lambda b: b("DynamicQuantizeLinear", b.input(np.zeros(5, np.float32)), outputs=3),
    "matmul": lambda b: _with_dynamic(b, "MatMulInteger", (2, 3, 9), b.codes(9, 5, dtype=U8), U8(100)),
    "matmul per channel": lambda b: _with_dynamic(
        b, "MatMulInteger", (3, 9), b.codes(9, 5, dtype=U8), b.codes(5, dtype=U8)
    ),
    "matmul of two inputs": lambda b: _with_dynamic(
        b, "MatMulInteger", (2, 3, 9), *_dynamic(b, b.floats(2, 9, 4))
    ),
    "conv": lambda b: _with_dynamic(
        b, "ConvInteger", (1, 4, 6, 5), b.codes(6, 2, 3, 3, dtype=U8), U8(100), group=2, pads=[1, 2, 0, 1]
    ),
}


def _check(ctx, b, outputs, codes):
    contents = b.contents(*np.atleast_1d(outputs).tolist())
    net = ctx.load_model(contents)
    results = zip(
        net(*b.arrays),
        judge(contents, b.arrays),
        Interpreter(front_end.read(contents))(*b.arrays),
        strict=True,
    )
    for got, expected, golden in results:
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        assert abs(got.astype(np.float64) - expected).max() <= codes
        np.testing.assert_array_equal(got, golden)
    assert not net.report.host_ops
    return got


@pytest.mark.parametrize("name", QDQ)
def test_a_layer_between_quantizers_stays_in_integers(m16, name):
    b = Builder()
    got = _check(m16, b, b.stored(*QDQ[name](b)), codes=1)
    assert len(np.unique(got)) > 3


@pytest.mark.parametrize("name", QOPERATORS)
def test_the_qoperator_form_stays_in_integers(m16, name):
    b = Builder()
    assert len(np.unique(_check(m16, b, QOPERATORS[name](b), codes=1))) > 3


@pytest.mark.parametrize("name", EXACT)
def test_conversions_and_integer_sums_are_exact(m64, name):
    b = Builder()
    _check(m64, b, EXACT[name](b), codes=0)


@pytest.mark.parametrize(
    ("bias", "scale"),
    [pytest.param(0.0, 1e-9, id="a left shift would wrap"), pytest.param(3e6, 3e4, id="the bias overflows")],
)
def test_sums_that_the_requantizer_cannot_take_are_finished_in_floats(m64, bias, scale):
    b = Builder()
    result = b("Gemm", b.real(3, 9), b.weights(9, 5), b.floats(5, size=bias))
    _check(m64, b, b.stored(result, scale), codes=1)
