"""Kinds of fault that other accelerators shipped. Each test names the reports that it follows."""

import numpy as np
import pytest

import polaris
from polaris import Quant, ops
from polaris_sim import golden
from tests.support import unbounded
from tests.support.cases import INTEGERS, assert_exact, assert_within, floats_of, sum_bound, tame

X, W = Quant(0.05, 3), Quant(0.01)


def check_convolution(ctx, x_shape, w_shape, **options):
    rng = np.random.default_rng([*x_shape, *w_shape])
    x, w, bias = tame(rng, x_shape, np.int8), tame(rng, w_shape, np.int8), tame(rng, w_shape[0], np.int16)
    out, bias = Quant(X.scale * W.scale * 150 * w[0].size ** 0.5, -5), bias.astype(np.int32)
    found = ops.conv2d(ctx.tensor(x, X), ctx.tensor(w, W), bias, out_quant=out, **options)
    assert_exact(found, golden.conv(x, X, w, W, bias, out, **options))


def check_product(ctx, m, k, n, dtype=np.int8):
    rng = np.random.default_rng([m, k, n])
    a, b = tame(rng, (m, k), dtype), tame(rng, (k, n), dtype)
    for stored in (ctx.tensor(b), ctx.tensor(b.T).T):
        if a.dtype.kind == "f":
            bound = sum_bound(k, golden.matmul_sums(abs(a), abs(b)))
            assert_within(ctx.tensor(a) @ stored, golden.matmul_sums(a, b), bound)
        else:
            assert_exact(ctx.tensor(a) @ stored, golden.matmul_sums(a, b))


@pytest.mark.parametrize("latency", [1, 32, 300])
def test_jobs_of_many_tiles_on_slow_memory(latency):
    """Gemmini 341."""
    with polaris.create_context(f"sim:m16?memory=4194304&latency={latency}&stall=0.3&seed={latency}") as ctx:
        check_product(ctx, 70, 330, 30)
        check_convolution(ctx, (1, 50, 60, 9), (5, 3, 3, 9), stride=2, padding="same")
        a = tame(np.random.default_rng(0), (70, 200), np.int16)
        assert_exact((ctx.tensor(a) - ctx.tensor(a[0])).max(axis=0), (a - a[0]).max(axis=0))


@pytest.mark.parametrize("channels", [2, pytest.param(64, marks=pytest.mark.long)])
def test_a_big_first_layer_on_the_smallest_core(m16, channels):
    """Gemmini 319."""
    check_convolution(m16, (1, 224, 224, 3), (channels, 7, 7, 3), stride=2, padding="same")


def test_a_row_or_a_sum_longer_than_the_scratchpad(m16, m64):
    """Gemmini 319, and the click-prediction networks of 53,100 features."""
    check_convolution(m16, (1, 2, 3200, 8), (3, 2, 2, 8), stride=(1, 3))
    check_product(m16, 2, 53_100, 3)
    check_product(m64, 1, 53_100, 2, np.float32)


@pytest.mark.parametrize("multiplier", [1, 2, 8])
def test_depthwise_reads_its_own_channel(each_ctx, multiplier):
    """Gemmini's tests 21."""
    side = each_ctx.config.bus_bytes
    for channels in (1, 2, side - 1, side, side + 1):
        shapes = (1, 4, 5, channels), (channels * multiplier, 3, 3, 1)
        check_convolution(each_ctx, *shapes, groups=channels, padding="same")


@pytest.mark.parametrize("seed", [1, 2])
def test_jobs_in_turn_leave_nothing_behind(seed):
    """TVM 5003. The seed picks what every RAM holds at first."""
    rng = np.random.default_rng(0)
    x, w = tame(rng, (1, 6, 6, 5), np.int8), tame(rng, (7, 3, 3, 5), np.int8)
    outs = Quant(0.5), Quant(0.9, 17)
    with polaris.create_context(f"sim:m64?memory=1048576&seed={seed}") as ctx:
        image, filters = ctx.tensor(x, X), ctx.tensor(w, W)
        for out in outs * 4:
            found = ops.conv2d(image, filters, out_quant=out)
            assert_exact(found, expected := golden.conv(x, X, w, W, None, out))
            assert_exact(ops.add(found, found, out_quant=X), golden.add(expected, out, expected, out, X))


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_few_rows_with_many_tiles_to_sum(each_ctx, rows):
    """TVM 4392."""
    for dtype in (np.int8, np.int16, *floats_of(each_ctx)[:1]):
        check_product(each_ctx, rows, 517, 3, dtype)


@pytest.mark.parametrize(
    "power", [5, 7, 8, 10, *(pytest.param(n, marks=pytest.mark.long) for n in (13, 14, 16))]
)
def test_sizes_around_a_power_of_two_on_slow_memory(context, power):
    """FINN 1698. The powers are those at which a buffer, or a field of a command, is full."""
    ctx = context("sim:m16?stall=0.5")
    for size in (2**power - 1, 2**power, 2**power + 1):
        for m, k, n in np.eye(3, dtype=int) * (size - 1) + 1:
            check_product(ctx, m, k, n)
        check_convolution(ctx, (1, size + 1, 1, 1), (1, size, 1, 1))
        check_convolution(ctx, (1, size, 2, 1), (1, 1, 2, 1))
        a = tame(np.random.default_rng(size), (size, 2), INTEGERS[power % 4])
        assert_exact(ctx.tensor(a)[:, 0] + 1, a[:, 0] + 1)
        assert_exact(ctx.tensor(a).sum(axis=0), a.sum(axis=0, dtype=np.int32))


@pytest.mark.parametrize("groups", [1, 3])
@pytest.mark.parametrize(
    ("kernel", "stride", "dilation"), [(3, 2, 1), (5, 3, 1), (7, 2, 1), (1, 2, 1), (3, 1, (1, 3)), (13, 1, 1)]
)
def test_strides_and_dilations_that_do_not_divide(each_ctx, kernel, stride, dilation, groups):
    """FINN 860 and 138, hls4ml 995. The last kernel is larger than the image."""
    for size in ((8, 9), (9, 8)):
        for padding in ("same", "valid")[: 1 + (kernel < 8)]:
            options = {"stride": stride, "dilation": dilation, "padding": padding, "groups": groups}
            check_convolution(each_ctx, (1, *size, 3), (3, kernel, kernel, 3 // groups), **options)


@pytest.mark.parametrize("zero", [-128, 127])
def test_extreme_scales_zero_points_and_biases(each_ctx, zero):
    """ztachip 44."""
    rng, channels = np.random.default_rng(0), 37
    x, w = tame(rng, (1, 5, 4, 2), np.int8), tame(rng, (channels, 2, 3, 2), np.int8)
    x_quant, out = Quant(1, zero), Quant(1, -1 - zero)
    w_quant = Quant(np.geomspace(2.0**-35, 4, channels), axis=0)
    bias = np.resize(np.int32([2**31 - 400_000, 400_000 - 2**31, 0]), channels)
    options = {"padding": ((0, 1), (2, 0))}
    found = ops.conv2d(
        each_ctx.tensor(x, x_quant), each_ctx.tensor(w, w_quant), bias, out_quant=out, **options
    )
    assert_exact(found, unbounded.conv(x, x_quant, w, w_quant, bias, out, **options))
