"""The float functions, over the whole range of float32 and on every float16."""

import math
import operator

import numpy as np
import pytest

from polaris import ir
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.library import plain
from tests.support.cases import assert_exact, assert_within
from tests.support.floats import CORNERS, any_floats, assert_accurate
from tests.support.images import run_graph

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

HALVES = np.arange(1 << 16).astype(np.uint16).view(np.float16)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def times(x, share):
    """With the limit 0 at minus infinity."""
    return np.where(x == -np.inf, 0, x * share)


APPROXIMATE = {
    functions.exp: np.exp,
    functions.sqrt: np.sqrt,
    functions.tanh: np.tanh,
    functions.sigmoid: sigmoid,
    functions.softsign: lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + np.abs(x))),
}
FURTHER = {
    functions.rsqrt: lambda x: 1 / np.sqrt(x),
    functions.expm1: np.expm1,
    functions.log: np.log,
    functions.log1p: np.log1p,
    functions.erf: np.vectorize(math.erf),
    functions.softplus: lambda x: np.logaddexp(x, 0),
    functions.silu: lambda x: times(x, sigmoid(x)),
    functions.hard_swish: lambda x: times(x, np.clip(x + 3, 0, 6) / 6),
    functions.elu: lambda x: np.where(x > 0, x, np.expm1(x)),
    functions.gelu: lambda x: times(x, np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2),
    functions.gelu_tanh: lambda x: times(x, sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))),
}
EXACT = {f.floor: np.floor, operator.neg: np.negative, abs: np.abs}
ROUNDING = {
    functions.ceil: np.ceil,
    functions.truncate: np.trunc,
    functions.round_to_even: np.rint,
    functions.sign: np.sign,
}
COUNTS = [4000, pytest.param(1_000_000, marks=pytest.mark.long)]


def applied(ctx, function, *arrays):
    return run_graph(ctx, lambda *inputs: ir.elementwise(function, inputs, arrays[0].dtype), *arrays)


def spread(count):
    rng = np.random.default_rng(0)
    near = [rng.uniform(-reach, reach, count // 4) for reach in (10, 110)]
    return np.concatenate([CORNERS, any_floats(rng, count // 2), *near], dtype=np.float32)


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("function", APPROXIMATE | FURTHER)
def test_float32(m64, function, count):
    x = spread(count)
    assert_accurate(applied(m64, function, x), (APPROXIMATE | FURTHER)[function](x.astype(float)))


@pytest.mark.parametrize("count", COUNTS)
def test_sine_and_cosine(m64, count):
    x = spread(count)
    for function, exact in ((functions.sin, np.sin), (functions.cos, np.cos)):
        assert_within(applied(m64, function, x), exact(x.astype(float)), np.full(x.shape, 3e-7))


@pytest.mark.parametrize("function", ROUNDING)
def test_rounding(m64, function):
    x = np.concatenate([spread(1000), np.arange(-8, 8) / 2, 2**23 - np.arange(-4, 4) / 2], dtype=np.float32)
    assert_exact(applied(m64, function, x), ROUNDING[function](x))


@pytest.mark.parametrize("function", APPROXIMATE)
def test_every_float16(m64, function):
    assert_accurate(applied(m64, function, HALVES), APPROXIMATE[function](HALVES.astype(float)))


@pytest.mark.parametrize("function", EXACT)
def test_every_float16_exactly(m64, function):
    assert_exact(applied(m64, function, HALVES), EXACT[function](HALVES))


def test_relu_of_every_float16(m64):
    assert_exact(applied(m64, lambda x: f.maximum(x, 0), HALVES), np.maximum(HALVES, 0), signed_zeros=False)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int16, np.int8, np.uint8, bool])
def test_conversions_of_every_float16(m64, dtype):
    exact = HALVES
    if np.issubdtype(dtype, np.integer):
        exact = np.nan_to_num(HALVES.astype(float)).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    assert_exact(run_graph(m64, lambda x: plain.astype(x, dtype), HALVES), exact.astype(dtype))


@pytest.mark.parametrize("count", COUNTS)
def test_divide(m64, count):
    rng = np.random.default_rng(0)
    a, b = (np.concatenate([grid.ravel(), any_floats(rng, count)]) for grid in np.meshgrid(CORNERS, CORNERS))
    assert_accurate(applied(m64, functions.divide, a, b), a.astype(float) / b)


def test_bounded_functions_stay_within_their_limits(m64):
    x = np.concatenate([np.geomspace(4, 1e10, 500), [np.inf]], dtype=np.float32)
    for function, low in ((functions.tanh, -1), (functions.softsign, -1), (functions.sigmoid, 0)):
        above, below = applied(m64, function, np.stack([x, -x]))
        assert (above.max(), above[-1], below.min(), below[-1]) == (1, 1, low, low)
