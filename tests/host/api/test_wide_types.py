"""Quantized int16 and int32 never wrap: the formulas hold in unbounded integers, and results saturate."""

import numpy as np
import pytest
from hypothesis import given, settings

from polaris import ComparisonParams, Quant, ops
from polaris_sim import golden
from tests.support import unbounded
from tests.support.cases import BYTES, INTEGERS, assert_exact, on_device, pick, read_like, rngs, wild

Q = Quant(1 / 32767, 0, np.int16)


def any_quant(rng, dtypes=INTEGERS, octaves=20):
    dtype = pick(rng, dtypes)
    scale = 2.0 ** pick(rng, [rng.integers(-octaves, octaves), rng.uniform(-octaves, octaves)])
    return Quant(scale, pick(rng, [0, int(wild(rng, (), dtype))]), dtype)


def of_any_size(rng, shape, quant):
    """Extremes, and values at every distance from the zero point."""
    values = wild(rng, shape, quant.dtype).astype(np.int64)
    near = (values >> rng.integers(0, 8 * quant.dtype.itemsize, shape)) + quant.zero_point
    return unbounded.saturate(np.where(rng.random(shape) < 0.5, values, near), quant.dtype)


def test_a_long_product_of_int16_and_int8(m16):
    a = m16.tensor(np.full((1, 1024), 29490), Q)
    b = m16.tensor(np.full((1024, 1), 114), Quant(1 / 127))
    assert ops.matmul(a, b, out_quant=Quant(1024 / 32767, 0, np.int16)).item() == 26471
    assert ops.matmul(a, b).item() == 2**31 - 1


def test_a_convolution_of_int16(m16):
    x, out = m16.tensor(np.full((1, 3, 3, 1), 0.9), Q), Quant(8 / 32767, 0, np.int16)
    assert out.dequantize(ops.conv2d(x, x, out_quant=out).item()) == pytest.approx(7.29, abs=1e-3)


@pytest.mark.parametrize(("count", "quant"), [(100_000, Q), (4, Quant(2.0**-31, 0, np.int32))])
def test_a_mean_whose_sum_passes_int32(m64, count, quant):
    assert ops.mean(m64.tensor(np.full(count, 0.9), quant)).item() == quant.quantize(0.9)


def test_requantizing_to_a_fine_int32(m16):
    fine = ops.requantize(m16.tensor([40, 64, -65], Quant(1)), Quant(2.0**-25, 0, np.int32))
    assert fine.tolist() == [40 << 25, 2**31 - 1, -(2**31)]


def test_a_scalar_that_is_not_whole_saturates(m16):
    a = np.int32([1_200_000_000, 1_500_000_000, -1_500_000_000])
    with on_device(m16, a, np.int32([1]), a) as (pa, one, pc):
        m16.gemm(0, 0, 3, 1, 1, 1.5, pa, "int32", 0, one, "int32", 0, 0, pc, "int32", 0)
        assert read_like(m16, pc, a).tolist() == [1_800_000_000, 2**31 - 1, -(2**31)]
        m16.activation("no_activation", 3, -1.5, pa, 0, pc, dtype="int32")
        assert read_like(m16, pc, a).tolist() == [-1_800_000_000, -(2**31), 2**31 - 1]


def test_a_product_of_elements_saturates(m16):
    x = m16.tensor([90_000.0], Quant(4, 0, np.int16))
    assert (x * x).item() == (x * 90_000).item() == (x + 1e30).item() == 32767


@settings(max_examples=40)
@given(rng=rngs)
def test_requantize(m16, rng):
    source, target = any_quant(rng), any_quant(rng)
    target = pick(rng, [target, target, Quant(source.scale, target.zero_point, target.dtype)])
    x = of_any_size(rng, (20, 3), source)
    if rng.random() < 0.6:
        assert_exact(ops.requantize(m16.tensor(x, source), target), unbounded.requantize(x, source, target))
        return
    source = Quant(source.scale * 2 ** rng.uniform(-12, 12, 3), source.zero_point, source.dtype, axis=1)
    steps = unbounded.scale(unbounded.centred(x, source), np.array(source.scale) / target.scale)
    assert_exact(ops.requantize(m16.tensor(x, source), target), unbounded.store(steps, target))


@pytest.mark.parametrize("zero", [-(2**31), -77, 2**30, 2**31 - 1])
def test_dequantize_far_from_the_zero_point(m64, zero):
    for quant in (Quant(0.3, zero, np.int32), Quant([0.3, 2], zero, np.int32, axis=1)):
        x = wild(np.random.default_rng(0), (400, 2), np.int32)
        assert_exact(ops.dequantize(m64.tensor(x, quant)), golden.dequantize(x, quant))


@settings(max_examples=50)
@given(rng=rngs)
def test_binary(m16, rng):
    name = pick(rng, ["add", "subtract", "multiply", "multiply", "minimum", "maximum"])
    dtypes, octaves = pick(rng, [BYTES, [np.int16], [np.int16]]), pick(rng, [2, 14])
    lhs, rhs, out = (any_quant(rng, each, octaves) for each in (dtypes, dtypes, [*BYTES, np.int16]))
    a, b = of_any_size(rng, 60, lhs), of_any_size(rng, 60, rhs)
    found = getattr(ops, name)(m16.tensor(a, lhs), m16.tensor(b, rhs), out_quant=out)
    assert_exact(found, unbounded.binary(name, a, lhs, b, rhs, out))


@settings(max_examples=10)
@given(rng=rngs)
def test_compare(m16, rng):
    quant, left_shift = any_quant(rng, [np.int16, np.int32]), int(rng.integers(8, 32))
    shift, offset, multiplier = -int(rng.integers(32)), *map(int, wild(rng, 2, np.int32))
    a = of_any_size(rng, 60, quant)
    b = np.where(rng.random(60) < 0.5, a, of_any_size(rng, 60, quant))
    params = ComparisonParams(
        "less", left_shift, shift, shift, offset, multiplier, offset + (offset < 0), multiplier, True
    )
    sides = (
        unbounded.scale_by((unbounded.whole(x) + by) << left_shift, multiplier, shift)
        for x, by in ((a, params.input1_offset), (b, params.input2_offset))
    )
    assert_exact(ops.compare(m16.tensor(a, quant), m16.tensor(b, quant), params), np.less(*sides))


@settings(max_examples=10)
@given(rng=rngs)
def test_mean(m16, rng):
    quant = any_quant(rng, [np.int32])
    x = of_any_size(rng, (pick(rng, [1, 2, 3, 49, 256]), 5), quant)
    assert_exact(ops.mean(m16.tensor(x, quant), 0), unbounded.mean(x, quant, 0))


@given(rng=rngs)
def test_matmul(m16, rng):
    depth, a_quant, b_quant = pick(rng, [1, 3, 40, 600]), any_quant(rng, octaves=3), any_quant(rng, octaves=3)
    a, b = of_any_size(rng, (3, depth), a_quant), of_any_size(rng, (depth, 4), b_quant)
    bias = pick(rng, [None, wild(rng, 4, np.int32) >> 1])
    sums = unbounded.centred(a, a_quant) @ unbounded.centred(b, b_quant)
    out = any_quant(rng)
    step = float(abs(sums).max() + 1) * a_quant.scale * b_quant.scale / 2 ** (8 * out.dtype.itemsize)
    out = pick(rng, [None, out, *[Quant(step * rng.uniform(0.5, 4), out.zero_point, out.dtype)] * 3])
    if rng.random() < 0.5:
        b_quant = Quant(b_quant.scale * 2 ** rng.uniform(-3, 3, 4), b_quant.zero_point, b_quant.dtype, axis=1)
    found = ops.matmul(m16.tensor(a, a_quant), m16.tensor(b, b_quant), bias, out_quant=out)
    assert_exact(found, unbounded.matmul(a, a_quant, b, b_quant, bias, out))


@pytest.mark.parametrize("dtype", [np.uint8, pytest.param(np.int16, marks=pytest.mark.long)])
def test_a_sum_too_long_for_whole_bytes(m64, dtype):
    quant, depth, most = Quant(1, 0, dtype), 34_000, np.iinfo(dtype).max
    a, out = np.full((1, depth), most, dtype), Quant(depth * float(most) ** 2 / 100)
    assert ops.matmul(m64.tensor(a, quant), m64.tensor(a.T, quant), out_quant=out).item() == 100


def test_an_activation_sees_the_whole_sum(m16):
    x = m16.tensor(np.full((1, 9), 0.3), Q)
    found = ops.matmul(x, x.T * 3, activation="tanh", out_quant=Quant(1 / 128))
    assert found.item() == round(128 * np.tanh(9 * 0.3 * 0.9))


@pytest.mark.long
@pytest.mark.parametrize("level", [-32768, -3, 32766])
def test_an_average_whose_sum_passes_int32(m64, level):
    count = 256 * 258
    raised = np.arange(count)[:, None] < [0, count // 2 - 1, count // 2, count // 2 + 1]
    x = (level + raised).astype(np.int16).reshape(1, 256, 258, 4)
    assert_exact(ops.pool2d(m64.tensor(x, Q), "avg", (256, 258)), golden.average_pool(x, (256, 258)))
