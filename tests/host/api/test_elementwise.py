"""The element-wise functions of `ops`, plain against NumPy and quantized against the golden models."""

import numpy as np
import pytest
from hypothesis import given, settings

from polaris import ComparisonOpType, ComparisonParams, InvalidError, NotSupportedError, Quant, ops
from polaris_sim import golden
from tests.support import unbounded
from tests.support.cases import (
    BOOL,
    BYTES,
    FLOATS,
    INTEGERS,
    SIGNED,
    assert_exact,
    assert_within,
    broadcastable,
    floats_of,
    pick,
    random_quant,
    random_shape,
    rngs,
    scattered,
    tame,
    wild,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BINARY = ["add", "subtract", "multiply", "minimum", "maximum"]
COMPARISONS = [item.name.lower() for item in ComparisonOpType]
FUNCTIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softsign": lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + np.abs(x))),
}


def operands(rng, dtypes, make=wild):
    shape = random_shape(rng, pick(rng, [600, 600, 9000]), most_rank=6)
    return [np.asarray(make(rng, broadcastable(rng, shape), dtype)) for dtype in dtypes]


def assert_accurate(found, exact):
    """A relative error of 1e-5 wherever the true result is a normal float32."""
    tiny = float(np.finfo(np.float32).tiny)
    assert_within(found, exact, np.where(np.abs(exact) < tiny, tiny, 1e-5 * np.abs(exact)))


@pytest.mark.parametrize("name", BINARY + COMPARISONS)
@settings(max_examples=10)
@given(rng=rngs)
def test_plain_binary(each_ctx, name, rng):
    dtype = pick(rng, [*floats_of(each_ctx) * 2, *INTEGERS, *[BOOL] * (name != "subtract")])
    a, b = operands(rng, [dtype] * 2)
    found = getattr(ops, name)(scattered(each_ctx, rng, a), scattered(each_ctx, rng, b))
    assert_exact(found, getattr(np, name)(a, b), signed_zeros=name not in ("minimum", "maximum"))


@given(rng=rngs)
def test_plain_clamp_and_scalars(each_ctx, rng):
    (a,) = operands(rng, [pick(rng, [*floats_of(each_ctx), *SIGNED])])
    x, low, high = each_ctx.tensor(a), pick(rng, [None, -20]), pick(rng, [None, 50, 1e12])
    expected = np.clip(3 - a, low, None if high == 1e12 and a.dtype.kind == "i" else high)
    assert_exact(ops.subtract(3, x, clamp=(low, high)), expected)
    name, scalar = pick(rng, COMPARISONS), pick(rng, [0, 1, 0.5, -0.1, 1 << 40, -np.inf, np.nan])
    assert_exact(getattr(ops, name)(x, scalar), getattr(np, name)(a, scalar))
    assert_exact(getattr(ops, name)(scalar, x), getattr(np, name)(scalar, a))


@pytest.mark.parametrize("name", BINARY)
@settings(max_examples=15)
@given(rng=rngs)
def test_quantized_binary(each_ctx, name, rng):
    dtypes = pick(rng, [BYTES, BYTES, [np.int16]])
    a_quant, b_quant, out_quant = (random_quant(rng, dtypes) for _ in range(3))
    out_quant = pick(rng, [None, out_quant])
    clamp = pick(rng, [None, (0, None), (-1.5, 6)])
    a, b = operands(rng, [a_quant.dtype, b_quant.dtype])
    x, y = scattered(each_ctx, rng, a, a_quant), scattered(each_ctx, rng, b, b_quant)
    found = getattr(ops, name)(x, y, out_quant=out_quant, clamp=clamp)
    assert found.quant == (out_quant or a_quant)
    assert_exact(found, unbounded.binary(name, a, a_quant, b, b_quant, found.quant, clamp))


@given(rng=rngs)
def test_quantized_comparisons(each_ctx, rng):
    name, dtypes = pick(rng, COMPARISONS), pick(rng, [BYTES, [np.int16]])
    a_quant = random_quant(rng, dtypes)
    b_quant = pick(rng, [a_quant, random_quant(rng, dtypes)])
    a, b = operands(rng, [a_quant.dtype, b_quant.dtype])
    x, y = scattered(each_ctx, rng, a, a_quant), scattered(each_ctx, rng, b, b_quant)
    assert_exact(getattr(ops, name)(x, y), golden.compare(getattr(np, name), a, a_quant, b, b_quant))
    real = golden.dequantize(a, a_quant)
    scalar = float(pick(rng, [real.flat[0], 0.3, 1e6]))
    assert_exact(getattr(ops, name)(x, scalar), getattr(np, name)(real, np.float32(scalar)))


@given(rng=rngs)
def test_compare_takes_its_parameters(each_ctx, rng):
    a, b = operands(rng, [pick(rng, INTEGERS[1:])] * 2)
    kind, left_shift = pick(rng, list(ComparisonOpType)), pick(rng, [0, 8, 14, 20])
    shifts, offsets = -rng.integers(0, 12, 2), rng.integers(-128, 129, 2)
    multipliers = rng.integers(1 << 30, 1 << 31, 2)
    params = ComparisonParams(
        kind, left_shift, *shifts, offsets[0], multipliers[0], offsets[1], multipliers[1], True
    )
    sides = map(golden.comparison_side, (a, b), offsets, [left_shift] * 2, multipliers, shifts)
    found = ops.compare(scattered(each_ctx, rng, a), scattered(each_ctx, rng, b), params)
    assert_exact(found, getattr(np, kind.name.lower())(*sides))


@pytest.mark.parametrize("name", BINARY)
def test_a_scalar_beside_a_quantized_tensor_is_a_real_value(m16, name):
    quant, stored = Quant(0.1, -5), np.arange(-128, 128).astype(np.int8)
    for scalar in (0, 0.3, 0.017, -20):
        found = getattr(ops, name)(m16.tensor(stored, quant), scalar).numpy()
        expected = golden.quantize(getattr(np, name)(golden.dequantize(stored, quant), scalar), quant)
        assert np.abs(found.astype(int) - expected).max() <= 1


@given(rng=rngs)
def test_negative_abs_relu_and_where(each_ctx, rng):
    dtype = pick(rng, [*floats_of(each_ctx), *INTEGERS])
    mask, a, b = operands(rng, [BOOL, dtype, dtype])
    condition, x, y = (scattered(each_ctx, rng, array) for array in (mask, a, b))
    assert_exact(ops.negative(x), np.negative(a))
    assert_exact(ops.abs(x), np.abs(a))
    assert_exact(ops.relu(x), np.maximum(a, 0), signed_zeros=False)
    assert_exact(ops.where(condition, x, y), np.where(mask, a, b))
    assert_exact(ops.where(x, 7, y), np.where(a, 7, b))


@given(rng=rngs)
def test_floor_between_strided_views(m64, rng):
    (a,) = operands(rng, [pick(rng, FLOATS)])
    x, out = scattered(m64, rng, a), scattered(m64, rng, np.zeros_like(a))
    assert ops.floor(x, out=out) is out
    for found in (out, ops.floor(x), ops.floor(x, out=x)):
        assert_exact(found, np.floor(a))


def test_floor_leaves_the_gaps_of_its_output_alone(m64):
    array = tame(np.random.default_rng(0), (9, 10), np.float32) * 5
    tensor = m64.tensor(array)
    ops.floor(tensor[1:, ::2], out=tensor[:-1, 1::2])
    array[:-1, 1::2] = np.floor(array[1:, ::2])
    assert_exact(tensor, array)
    with pytest.raises(InvalidError, match="out overlaps x"):
        ops.floor(tensor[1:], out=tensor[:-1])


@pytest.mark.parametrize("name", ["tanh", "sigmoid", "softsign", "exp", "sqrt"])
@settings(max_examples=6)
@given(rng=rngs)
def test_float_functions(m64, name, rng):
    (a,) = operands(rng, [pick(rng, FLOATS)])
    a = np.asarray(a * a.dtype.type(pick(rng, [1, 30])))
    found = getattr(ops, name)(scattered(m64, rng, a))
    assert found.dtype == a.dtype
    assert_accurate(found, (FUNCTIONS.get(name) or getattr(np, name))(a.astype(float)))


@given(rng=rngs)
def test_divide(m64, rng):
    a, b = operands(rng, [pick(rng, FLOATS)] * 2)
    assert_accurate(ops.divide(scattered(m64, rng, a), scattered(m64, rng, b)), a.astype(float) / b)


@pytest.mark.parametrize("name", FUNCTIONS)
@settings(max_examples=5)
@given(rng=rngs)
def test_quantized_functions(each_ctx, name, rng):
    quant = random_quant(rng, [*BYTES, np.int16] if name == "relu" else BYTES)
    out_quant = pick(rng, [None, random_quant(rng, [quant.dtype])])
    stored = np.arange(256).astype(quant.dtype)
    found = getattr(ops, name)(each_ctx.tensor(stored, quant), out_quant=out_quant)
    if name == "relu":
        assert_exact(found, golden.requantize(stored, quant, out_quant or quant, (0, None)))
    else:
        expected = golden.quantize(
            FUNCTIONS[name](golden.dequantize(stored, quant).astype(float)), found.quant
        )
        assert np.abs(found.numpy().astype(int) - expected).max() <= 1
        assert out_quant in (None, found.quant)


@given(rng=rngs)
def test_softmax(each_ctx, rng):
    shape = random_shape(rng, 2000, least_rank=1)
    axis, quant = int(rng.integers(-len(shape), len(shape))), random_quant(rng, BYTES)
    stored = tame(rng, shape, quant.dtype)
    found = ops.softmax(scattered(each_ctx, rng, stored, quant), axis)
    assert found.quant == Quant(1 / 256, -128)
    assert_exact(found, golden.softmax(stored, quant, axis=axis, dtype=np.int8))
    if floats_of(each_ctx):
        a = tame(rng, shape, pick(rng, FLOATS)) * 4 + pick(rng, [0, 500])
        powers = np.exp(a.astype(float) - a.max(axis, keepdims=True))
        exact = powers / powers.sum(axis, keepdims=True)
        bound = (3e-5 + shape[axis] * 2.0**-23) * exact
        assert_within(ops.softmax(scattered(each_ctx, rng, a), axis), exact, bound)


@given(rng=rngs)
def test_requantize_and_dequantize(each_ctx, rng):
    quant, out_quant = random_quant(rng), random_quant(rng)
    (stored,) = operands(rng, [quant.dtype])
    x = scattered(each_ctx, rng, stored, quant)
    assert_exact(ops.requantize(x, out_quant), golden.requantize(stored, quant, out_quant))
    if floats_of(each_ctx):
        assert_exact(ops.dequantize(x), golden.dequantize(stored, quant))
        ties = (np.arange(-260, 260) + 0.5) * np.float32(out_quant.scale)
        real = np.concatenate([ties, tame(rng, 99, np.float32), [np.inf, -3e38]]).astype(pick(rng, FLOATS))
        found = ops.requantize(each_ctx.tensor(real), out_quant).numpy().astype(int)
        assert np.abs(found - golden.quantize(real, out_quant)).max() <= (out_quant.dtype.itemsize > 1)


def test_a_scale_for_each_index(m64):
    quant, rng = Quant([0.5, 0.03, 0.11], 3, axis=1), np.random.default_rng(0)
    stored, types = tame(rng, (4, 3, 5), np.int8), golden.Type(np.reshape(quant.scale, (3, 1)), 3)
    x = m64.tensor(stored, quant)
    assert_exact(ops.dequantize(x), golden.dequantize(stored, types))
    assert_exact(ops.requantize(ops.dequantize(x), quant), stored)
    assert_exact(ops.requantize(x, Quant(0.2)), golden.requantize(stored, types, Quant(0.2)))
    with pytest.raises(InvalidError, match="a has a scale for each index"):
        x + x


def test_a_core_without_float_lanes_names_one_that_has_them(m16):
    x = m16.tensor([[1.0]])
    for call in (ops.floor, ops.tanh, ops.sum, lambda x: x + x, lambda x: x @ x, lambda x: x.astype(np.int8)):
        with pytest.raises(NotSupportedError, match="m64"):
            call(x)
    assert_exact(x.T.copy(), np.float32([[1]]))
