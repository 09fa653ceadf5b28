"""The float functions, over the whole range of float32 and on every float16."""

import operator

import numpy as np
import pytest

from polaris.compiler.codegen import vector
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from tests.support.cases import assert_exact, assert_within
from tests.support.kernel_rig import Rig

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LIMITS = np.finfo(np.float32)
HALVES = np.arange(1 << 16).astype(np.uint16).view(np.float16)
CORNERS = np.float32([0, 1, np.inf, np.nan, LIMITS.max, LIMITS.tiny, LIMITS.smallest_subnormal, 87.3, 88.72])
CORNERS = np.concatenate([CORNERS, -CORNERS])

APPROXIMATE = {
    functions.exp: np.exp,
    functions.sqrt: np.sqrt,
    functions.tanh: np.tanh,
    functions.sigmoid: lambda x: 1 / (1 + np.exp(-x)),
    functions.softsign: lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + np.abs(x))),
}
EXACT = {f.floor: np.floor, operator.neg: np.negative, abs: np.abs}
COUNTS = [4000, pytest.param(1_000_000, marks=pytest.mark.long)]


def applied(ctx, function, *arrays):
    rig = Rig(ctx)
    out = rig.place(np.zeros_like(arrays[0]))
    vector.elementwise(rig.program, function, [rig.place(array) for array in arrays], out)
    return rig.run(out)


def any_floats(rng, count):
    return rng.integers(0, 1 << 32, count, np.uint32).view(np.float32)


def assert_accurate(found, exact):
    size = np.abs(exact)
    assert_within(found, exact, np.where(size < LIMITS.tiny, LIMITS.tiny, 1e-5 * size))


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("function", APPROXIMATE)
def test_float32(m64, function, count):
    rng = np.random.default_rng(0)
    near = [rng.uniform(-reach, reach, count // 4) for reach in (10, 110)]
    x = np.concatenate([CORNERS, any_floats(rng, count // 2), *near], dtype=np.float32)
    assert_accurate(applied(m64, function, x), APPROXIMATE[function](x.astype(float)))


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
    rig, exact = Rig(m64), HALVES
    out = rig.place(np.zeros(HALVES.shape, dtype))
    vector.convert(rig.program, rig.place(HALVES), out)
    if np.issubdtype(dtype, np.integer):
        exact = np.nan_to_num(HALVES.astype(float)).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    assert_exact(rig.run(out), exact.astype(dtype))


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
