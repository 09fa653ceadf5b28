"""`matmul`, `conv2d` and `pool2d`, against the golden models."""

import numpy as np
import pytest
from hypothesis import given, settings

from polaris import InvalidError, Quant, ops
from polaris_sim import golden
from tests.support import unbounded
from tests.support.cases import (
    BYTES,
    FLOATS,
    INTEGERS,
    assert_exact,
    assert_within,
    broadcastable,
    floats_of,
    pick,
    random_quant,
    rngs,
    scattered,
    sum_bound,
    tame,
)

TO_NCHW, FROM_NCHW = (0, 3, 1, 2), (0, 2, 3, 1)


def random_types(rng, channels, axis, terms):
    """Types for an input, weights and an output that spreads the sums over its range."""
    wide = rng.random() < 0.15
    x, w, out = (random_quant(rng, [np.int16] if wide and role != "w" else BYTES) for role in "xwo")
    scale = x.scale * w.scale * 100 * terms**0.5
    if rng.random() < 0.5:
        w = Quant(w.scale * 2 ** rng.uniform(-3, 3, channels), w.zero_point, w.dtype, axis)
    return x, w, pick(rng, [None, *[Quant(scale, out.zero_point, out.dtype)] * 4])


def random_bias(rng, channels):
    return pick(rng, [None, rng.integers(-9000, 9000, channels, np.int32), tame(rng, channels, np.int32)])


def upload(ctx, array):
    return None if array is None else ctx.tensor(array)


def random_product(rng):
    m, k, n = (pick(rng, [1, 2, 3, 4, 7, 8, 9, 16, 17, 40]) for _ in range(3))
    batch = pick(rng, [(), (), (3,), (2, 2)])
    a_shape, b_shape = (*broadcastable(rng, batch), m, k), (*broadcastable(rng, batch), k, n)
    return pick(rng, [a_shape] * 5 + [(k,)]), b_shape


def random_window(rng, *, dilated=True):
    """An image's height and width, a kernel's, and options that leave at least one output."""
    kernel, stride = rng.choice([1, 1, 2, 3, 3, 5], 2), rng.choice([1, 1, 2, 3], 2)
    dilation = rng.choice([1, 1, 1, 2, 3] if dilated else [1], 2)
    uneven = tuple(tuple(rng.integers(0, taps, 2).tolist()) for taps in kernel)
    padding = pick(rng, ["valid", "same", "same", uneven])
    size = rng.integers(1, 12, 2) + (padding != "same") * (kernel - 1) * dilation
    options = {"stride": tuple(stride.tolist()), "padding": padding}
    return (
        size.tolist(),
        kernel.tolist(),
        options | ({"dilation": tuple(dilation.tolist())} if dilated else {}),
    )


def random_convolution(rng):
    size, kernel, options = random_window(rng)
    groups = pick(rng, [1, 1, 1, 2, 3, 9])
    depth = 1 if groups > 1 and rng.random() < 0.6 else pick(rng, [1, 2, 3, 8, 11])
    channels = groups * pick(rng, [1, 1, 2, 5] if groups > 1 else [1, 4, 9, 17])
    return (
        (pick(rng, [1, 1, 2]), *size, groups * depth),
        (channels, *kernel, depth),
        options | {"groups": groups},
    )


def convolve(ctx, rng, x, w, bias, x_quant=None, w_quant=None, **options):
    """`ops.conv2d` in either layout, with NHWC going in and coming out."""
    if rng.random() < 0.7:
        x, w = scattered(ctx, rng, x, x_quant), scattered(ctx, rng, w, w_quant)
        return ops.conv2d(x, w, upload(ctx, bias), **options).numpy()
    x, w = ctx.tensor(x.transpose(TO_NCHW), x_quant), ctx.tensor(w.transpose(TO_NCHW), w_quant)
    return ops.conv2d(x, w, upload(ctx, bias), layout="nchw", **options).numpy().transpose(FROM_NCHW)


@given(rng=rngs)
def test_quantized_matmul(each_ctx, rng):
    a_shape, b_shape = random_product(rng)
    a_quant, b_quant, out = random_types(rng, b_shape[-1], -1, a_shape[-1])
    a, b, bias = (
        tame(rng, a_shape, a_quant.dtype),
        tame(rng, b_shape, b_quant.dtype),
        random_bias(rng, b_shape[-1]),
    )
    clamp = out and pick(rng, [None, (-20 * out.scale, 50 * out.scale)])
    x, w = scattered(each_ctx, rng, a, a_quant), scattered(each_ctx, rng, b, b_quant)
    found = ops.matmul(x, w, upload(each_ctx, bias), out_quant=out, clamp=clamp)
    assert found.quant == out
    assert_exact(found, unbounded.matmul(a, a_quant, b, b_quant, bias, out, clamp))


@given(rng=rngs)
def test_plain_matmul(each_ctx, rng):
    (a_shape, b_shape), dtype = random_product(rng), pick(rng, [*floats_of(each_ctx) * 2, *INTEGERS])
    b_shape = pick(rng, [b_shape] * 5 + [a_shape[-1:]])
    a, b = tame(rng, a_shape, dtype), tame(rng, b_shape, dtype)
    bias = tame(rng, b_shape[-1], dtype if dtype.kind == "f" else np.int32) if b.ndim > 1 else None
    relu = pick(rng, [False, True])
    x, w = scattered(each_ctx, rng, a), scattered(each_ctx, rng, b)
    found = ops.matmul(x, w, upload(each_ctx, bias), activation="relu" if relu else 0)
    expected = golden.matmul_sums(a, b, bias)
    expected = np.maximum(expected, 0) if relu else expected
    if dtype.kind == "f":
        magnitudes = golden.matmul_sums(abs(a), abs(b), None if bias is None else abs(bias))
        assert found.dtype == dtype
        assert_within(found, expected, sum_bound(a_shape[-1], magnitudes))
    else:
        assert_exact(found, expected)


@settings(max_examples=40)
@given(rng=rngs)
def test_quantized_conv2d(each_ctx, rng):
    x_shape, w_shape, options = random_convolution(rng)
    x_quant, w_quant, out = random_types(rng, w_shape[0], 0, np.prod(w_shape[1:]))
    x, w, bias = (
        tame(rng, x_shape, x_quant.dtype),
        tame(rng, w_shape, w_quant.dtype),
        random_bias(rng, w_shape[0]),
    )
    relu = out and pick(rng, [False, True])
    found = convolve(
        each_ctx, rng, x, w, bias, x_quant, w_quant, out_quant=out, activation=10 if relu else 0, **options
    )
    assert_exact(
        found, unbounded.conv(x, x_quant, w, w_quant, bias, out, (0, None) if relu else None, **options)
    )


@given(rng=rngs)
def test_plain_conv2d(each_ctx, rng):
    x_shape, w_shape, options = random_convolution(rng)
    dtype = pick(rng, [*floats_of(each_ctx) * 2, *INTEGERS])
    x, w = tame(rng, x_shape, dtype), tame(rng, w_shape, dtype)
    bias = tame(rng, w_shape[0], dtype if dtype.kind == "f" else np.int32)
    found, expected = convolve(each_ctx, rng, x, w, bias, **options), golden.conv_sums(x, w, bias, **options)
    if dtype.kind == "f":
        assert found.dtype == dtype
        assert_within(
            found, expected, sum_bound(w[0].size, golden.conv_sums(abs(x), abs(w), abs(bias), **options))
        )
    else:
        assert_exact(found, expected)


@given(rng=rngs)
def test_pool2d(each_ctx, rng):
    size, window, options = random_window(rng, dilated=False)
    mode, quant = pick(rng, ["max", "avg"]), pick(rng, [None, random_quant(rng)])
    dtype = quant.dtype if quant else pick(rng, [*floats_of(each_ctx) * 2, *INTEGERS[mode == "avg" :]])
    x = tame(rng, (pick(rng, [1, 2]), *size, pick(rng, [1, 3, 8, 21])), dtype)
    options["stride"] = pick(rng, [None, options["stride"]])
    if rng.random() < 0.7:
        found = ops.pool2d(scattered(each_ctx, rng, x, quant), mode, window, **options)
    else:
        found = ops.pool2d(each_ctx.tensor(x.transpose(TO_NCHW), quant), mode, window, layout=1, **options)
        found = found.transpose(FROM_NCHW)
    assert (found.quant, found.dtype) == (quant, dtype)
    pool = golden.max_pool if mode == "max" else golden.average_pool
    if mode == "avg" and dtype in FLOATS:
        assert_within(
            found, pool(x, window, **options), sum_bound(np.prod(window), pool(abs(x), window, **options))
        )
    else:
        assert_exact(found, pool(x, window, **options))


@pytest.mark.parametrize(
    ("name", "function", "out"),
    [
        ("tanh", np.tanh, Quant(1 / 128)),
        ("sigmoid", lambda x: 1 / (1 + np.exp(-x)), Quant(1 / 256, 0, np.uint8)),
        ("softsign", lambda x: x / (1 + abs(x)), Quant(0.01, 7)),
    ],
)
def test_a_quantized_product_takes_any_activation(each_ctx, name, function, out):
    rng = np.random.default_rng(0)
    a, b, scales = tame(rng, (30, 9), np.int8), tame(rng, (9, 11), np.int8), np.geomspace(1e-4, 0.1, 11)
    x, w = each_ctx.tensor(a, Quant(0.02)), each_ctx.tensor(b, Quant(scales, axis=1))
    found = ops.matmul(x, w, activation=name, out_quant=out, clamp=(None, 0.9)).numpy().astype(int)
    real = np.minimum(function(golden.matmul_sums(a, b) * 0.02 * scales), 0.9)
    assert np.abs(found - golden.quantize(real, out)).max() <= 1


def test_a_fast_product_of_stacks(m64):
    rng = np.random.default_rng(0)
    a, b = tame(rng, (2, 1, 5, 9), np.float32), tame(rng, (3, 4, 9), np.float32)
    found = ops.matmul(m64.tensor(a), m64.tensor(b).transpose(0, 2, 1), precision="fast")
    assert_within(found, a.astype(float) @ b.transpose(0, 2, 1), 9 * 2.0**-13 * abs(a).max() * abs(b).max())


def test_empty_products(m64):
    for dtype, result in ((np.int8, np.int32), (np.float32, np.float32)):
        found = ops.matmul(m64.empty((2, 0), dtype), m64.empty((0, 3), dtype), m64.tensor(result([1, 2, 3])))
        assert_exact(found, result([[1, 2, 3]] * 2))
        assert ops.conv2d(m64.empty((0, 4, 4, 2), dtype), m64.zeros((5, 3, 3, 2), dtype)).shape == (
            0,
            2,
            2,
            5,
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stride": 0}, "stride"),
        ({"stride": (1, 2, 3)}, "stride"),
        ({"dilation": 1.5}, "dilation"),
        ({"dilation": 9}, "larger"),
        ({"padding": "full"}, "padding"),
        ({"padding": -1}, "padding"),
        ({"groups": 3}, "groups"),
        ({"layout": "HWC"}, "layout"),
        ({"activation": 3}, "activation"),
        ({"bias": [1, 2]}, "bias"),
        ({"bias": np.zeros(6, np.float32)}, "bias"),
        ({"out_quant": 0.5}, "out_quant"),
        ({"out_quant": Quant(1), "clamp": (2, 1)}, "clamp"),
        ({"clamp": (0, 6)}, "out_quant"),
    ],
)
def test_a_bad_convolution_names_the_argument(m16, options, message):
    x, w = m16.tensor(np.zeros((1, 5, 5, 4)), Quant(1)), m16.tensor(np.zeros((6, 3, 3, 4)), Quant(1))
    with pytest.raises(InvalidError, match=message):
        ops.conv2d(x, w, **options)
