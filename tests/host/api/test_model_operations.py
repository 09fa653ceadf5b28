"""What `ops` shares with models: functions, normalizations, picking, resizing and transposed layers."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from PIL import Image

from polaris import InvalidError, NotSupportedError, Quant, ops
from polaris_sim import golden
from tests.support.cases import INTEGERS, assert_exact, pick, rngs, scattered, tame
from tests.support.floats import assert_accurate

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FUNCTIONS = {
    "gelu": (ops.gelu, lambda x: x * np.vectorize(math.erfc)(-x / 2**0.5) / 2),
    "approximate": (
        lambda x, **options: ops.gelu(x, approximate=True, **options),
        lambda x: x / (1 + np.exp(-2 * (2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
    ),
    "silu": (ops.silu, lambda x: x / (1 + np.exp(-x))),
    "hard_swish": (ops.hard_swish, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    "elu": (lambda x, **options: ops.elu(x, 0.5, **options), lambda x: np.where(x > 0, x, np.expm1(x) / 2)),
    "leaky_relu": (ops.leaky_relu, lambda x: np.maximum(x, x / 100)),
    "erf": (ops.erf, np.vectorize(math.erf)),
    "log": (ops.log, np.log),
    "rsqrt": (ops.rsqrt, lambda x: 1 / np.sqrt(x)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_takes_floats_and_quantized_types(m64, name):
    function, exact = FUNCTIONS[name]
    x = np.linspace(-6, 6, 101, dtype=np.float32)
    assert_accurate(function(m64.tensor(x)), exact(x.astype(float)))
    for source, out in (
        (Quant(0.05, 7), Quant(0.04, 100, np.uint8)),
        (Quant(2e-4, 0, "i2"), Quant(3e-4, 0, "i2")),
    ):
        found = function(m64.tensor(x, source), out_quant=out)
        expected = golden.quantize(exact(source.dequantize(source.quantize(x)).astype(float)), out)
        assert found.quant == out and abs(found.numpy().astype(int) - expected).max() <= 1


def test_lookup(m16):
    source, out, codes = Quant(0.1, 128, np.uint8), Quant(0.001, 0, np.int16), np.arange(256, dtype=np.uint8)
    x, reals = m16.tensor(codes, source), source.dequantize(codes).astype(float)
    assert_exact(ops.lookup(x, np.arctan, out), golden.quantize(np.arctan(reals), out))
    assert_exact(ops.lookup(x, math.atan, out), golden.quantize(np.arctan(reals), out))
    assert_exact(ops.lookup(x, lambda real: real if real > 1 else 0), np.where(reals > 1, codes, 128))
    assert_exact(ops.lookup(x, np.sqrt), golden.quantize(np.sqrt(reals), source))


def test_powers_and_division(m64):
    a, b = np.float32([0.5, 2, 7.25, 30]), np.float32([-1.5, 0.3, 2, 4])
    x, y = m64.tensor(a), m64.tensor(b)
    for found, exact in ((x**y, a**b), (x**0.3, a**0.3), (2**y, 2**b), (ops.power(y, 3), b**3), (y**0, b**0)):
        assert_accurate(found, exact)
    assert_exact(y**2, b * b)
    assert_exact(x // y, a // b)
    assert_exact(x % y, a % b)
    n = np.int8([-128, -7, 0, 5, 127])
    t = m64.tensor(n)
    for found, exact in ((t**3, n**3), (t // 3, n // 3), (t % -3, n % -3), (t // -1, -n)):
        assert_exact(found, exact)


def test_other_functions_of_floats(m64):
    a = np.float32(np.random.default_rng(0).normal(0, 3, (4, 9)))
    x, wide = m64.tensor(a), a.astype(float)
    for found, exact in (
        (ops.sin(x), np.sin(wide)),
        (ops.cos(x), np.cos(wide)),
        (ops.log_softmax(x, 0), wide - np.log(np.exp(wide).sum(0))),
        (ops.cumsum(x, 1), wide.cumsum(1)),
    ):
        np.testing.assert_allclose(found.numpy(), exact, atol=1e-5)
    assert_exact(ops.cumsum(m64.tensor(np.int8([[100, 100], [100, 1]]))), np.int32([100, 200, 300, 301]))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_normalizations(m64, dtype):
    rng = np.random.default_rng(0)
    a, weight, bias = (rng.normal(1, 2, shape).astype(dtype) for shape in ((3, 4, 10), 10, 10))
    x, wide, error = scattered(m64, rng, a), a.astype(float), max(1e-5, np.finfo(dtype).eps)

    def standard(axes):
        return (wide - wide.mean(axes, keepdims=True)) / np.sqrt(wide.var(axes, keepdims=True) + 1e-5)

    for found, exact in (
        (ops.layer_norm(x, weight, m64.tensor(bias)), standard(-1) * weight + bias),
        (ops.layer_norm(x, bias=bias, axis=(1, 2)), standard((1, 2)) + bias),
        (
            ops.rms_norm(x, weight, epsilon=0.5),
            wide / np.sqrt((wide**2).mean(-1, keepdims=True) + 0.5) * weight,
        ),
    ):
        assert found.dtype == dtype
        np.testing.assert_allclose(found.numpy(), exact, rtol=error, atol=1e-5)
    assert ops.layer_norm(m64.empty((3, 0))).shape == (3, 0)


def test_a_quantized_normalization(m64):
    source, out, codes = Quant(0.1, 9), Quant(1 / 50), tame(np.random.default_rng(0), (3, 20), np.int8)
    found = ops.layer_norm(m64.tensor(codes, source), out_quant=out)
    exact = (codes - codes.mean(1, keepdims=True)) / codes.std(1, keepdims=True)
    assert found.quant == out and abs(found.numpy() - exact * 50).max() <= 0.51


@given(rng=rngs)
def test_take(m16, rng):
    a = tame(rng, rng.integers(1, 7, rng.integers(1, 4)), pick(rng, [*INTEGERS, np.float32]))
    axis = pick(rng, [None, *range(-a.ndim, a.ndim)])
    count = a.size if axis is None else a.shape[axis]
    indices = rng.integers(-count, count, pick(rng, [(), (0,), (5,), (2, 3)]))
    given_indices = pick(rng, [indices, indices.tolist(), scattered(m16, rng, indices.astype(np.int16))])
    assert_exact(ops.take(scattered(m16, rng, a), given_indices, axis), np.take(a, indices, axis))


def test_an_index_may_hold_a_list_or_a_tensor(m16):
    a, picks = np.arange(120, dtype=np.int8).reshape(4, 5, 6), [[3, 0], [-1, 1]]
    x = m16.tensor(a, Quant(0.5))
    for index in (
        lambda p: p,
        lambda p: np.s_[::2, p],
        lambda p: np.s_[..., None, p],
        lambda p: np.s_[:, p, 2],
        lambda p: np.s_[1, :, p],
    ):
        for given_picks in (picks, m16.tensor(picks)):
            assert_exact(x[index(given_picks)], a[index(np.array(picks))])
    assert x[[1]].quant == x.quant
    assert_exact(x[m16.tensor([1, 9, 2]).argmax()], a[1])
    scaled = m16.tensor(a[0], Quant([1, 2, 3, 4, 5, 6], axis=1))
    assert scaled[picks].quant == Quant([1, 2, 3, 4, 5, 6], axis=2)


@pytest.mark.parametrize("stray", [4, -5, 2**31 - 1])
def test_an_index_out_of_range_is_refused(m16, stray):
    x = m16.tensor([1, 2, 3, 4])
    for indices in ([0, stray], m16.tensor([0, stray])):
        with pytest.raises(IndexError, match="out of range for an axis of 4") as caught:
            x[indices]
        assert isinstance(caught.value, InvalidError)
    assert (x + 1).tolist() == [2, 3, 4, 5]


def test_padding_from_the_edges(m16):
    a = np.arange(12, dtype=np.int16).reshape(3, 4)
    assert_exact(ops.pad(m16.tensor(a), (1, 2), mode="reflect"), np.pad(a, (1, 2), "reflect"))


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int16])
def test_resize_agrees_with_pillow(m64, dtype):
    """Pillow smooths a picture that it shrinks, so only "nearest" can be compared there."""
    a = tame(np.random.default_rng(0), (1, 5, 7, 2), dtype)
    for mode, size in (("nearest", (3, 17)), ("bilinear", (12, 9))):
        planes = (Image.fromarray(np.float32(plane)) for plane in a[0].transpose(2, 0, 1))
        exact = np.stack([plane.resize(size[::-1], getattr(Image, mode.upper())) for plane in planes], 2)[
            None
        ]
        found = ops.resize(m64.tensor(a), size, mode)
        assert found.dtype == dtype
        np.testing.assert_allclose(found.numpy(), exact, rtol=0, atol=1e-5 if dtype is np.float32 else 0.63)
        turned = ops.resize(m64.tensor(a.transpose(0, 3, 1, 2)), size, mode, layout="nchw")
        assert_exact(turned.transpose(0, 2, 3, 1), found)


def test_resize_with_aligned_corners(m16):
    x = m16.tensor(np.int8([0, 40, 80]).reshape(1, 1, 3, 1), Quant(0.5))
    found = ops.resize(x, (1, 5), "bilinear", align_corners=True)
    assert found.quant == x.quant and found.ravel().tolist() == [0, 20, 40, 60, 80]


@settings(max_examples=20)
@given(rng=rngs)
def test_conv_transpose2d(m64, rng):
    size, kernel, stride, dilation = (rng.integers(1, most + 1, 2) for most in (4, 4, 3, 2))
    x, w = rng.integers(-9, 9, (pick(rng, [1, 2]), *size, 3)), rng.integers(-9, 9, (5, *kernel, 3))
    bias, extra, whole = (
        rng.integers(-99, 99, 5),
        rng.integers(0, stride),
        (size - 1) * stride + (kernel - 1) * dilation + 1,
    )
    padding = rng.integers(0, (whole[:, None] + 1) // 2, (2, 2))
    sums = np.zeros((len(x), *(whole + extra), 5), int) + bias
    for pixel in np.ndindex(*size):
        for tap in np.ndindex(*kernel):
            sums[(slice(None), *(pixel * stride + tap * dilation))] += (
                x[(slice(None), *pixel)] @ w[(slice(None), *tap)].T
            )
    (top, bottom), (left, right) = padding
    sums = sums[:, top : sums.shape[1] - bottom, left : sums.shape[2] - right]

    options = {"stride": stride, "dilation": dilation, "padding": padding, "output_padding": extra}
    if rng.random() < 0.5:
        operands = (m64.tensor(np.float32(array.transpose(0, 3, 1, 2))) for array in (x, w))
        found = ops.conv_transpose2d(*operands, bias, layout="nchw", activation="relu", **options)
        assert_exact(found.transpose(0, 2, 3, 1), np.float32(np.maximum(sums, 0)), signed_zeros=False)
    else:
        quants = Quant(0.5, 3), Quant(0.25, -2), Quant(0.7, 5)
        operands = m64.tensor(x + 3, quants[0]), m64.tensor(w - 2, quants[1])
        found = ops.conv_transpose2d(*operands, bias, out_quant=quants[2], **options)
        assert_exact(found, golden.rescale_sums(sums, *quants))


def test_a_transposed_convolution_with_same_padding(m16):
    rng = np.random.default_rng(0)
    x, w = tame(rng, (1, 3, 4, 2), np.int8), tame(rng, (3, 5, 1, 2), np.int8)
    found = ops.conv_transpose2d(m16.tensor(x), m16.tensor(w), stride=2, padding="same")
    assert_exact(found, golden.transpose_conv_sums(x, w, None, (6, 8), stride=2, padding="same"))


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda x: x[[0], [0]], NotSupportedError, "several"),
        (lambda x: x[[True]], NotSupportedError, "mask"),
        (lambda x: x[x > 0], NotSupportedError, "mask"),
        (lambda x: x[[0.5]], InvalidError, "integers"),
        (lambda x: x.__setitem__([0], 1), NotSupportedError, "assigned"),
        (lambda x: ops.lookup(x, abs), NotSupportedError, "quantized"),
        (lambda x: ops.lookup(ops.requantize(x, Quant(1)), np.sum), InvalidError, "each of 256"),
        (lambda x: ops.layer_norm(x, [1, 2]), InvalidError, "weight"),
        (lambda x: ops.rms_norm(x, epsilon=-1), InvalidError, "epsilon"),
        (lambda x: ops.resize(x, 0), InvalidError, "size"),
        (lambda x: ops.resize(x, 2, "cubic"), InvalidError, "mode"),
        (lambda x: ops.conv_transpose2d(x, x, padding=2), InvalidError, "no pixel"),
    ],
)
def test_a_misuse_names_its_cause(m64, misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(m64.zeros((1, 2, 2, 3)))
