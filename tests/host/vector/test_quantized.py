"""The quantized kernels against the golden models, at scales and lengths that models seldom have."""

import numpy as np
import pytest
from hypothesis import given, settings

from polaris import NotSupportedError, Quant
from polaris.compiler.codegen import vector
from polaris.ir.window import Window
from polaris_sim import golden
from tests.support.cases import BYTES, INTEGERS, assert_exact, pick, rngs, tame, wild
from tests.support.kernel_rig import Rig

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def any_quant(rng, dtype, octaves=12):
    scale = 2.0 ** pick(rng, [rng.integers(-octaves, octaves), rng.uniform(-octaves, octaves)])
    return Quant(scale, int(wild(rng, (), dtype)), dtype)


@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "minimum", "maximum"])
@settings(max_examples=20)
@given(rng=rngs)
def test_binary(m64, name, rng):
    rig, dtype = Rig(m64), pick(rng, [*BYTES, np.int16])
    quants = [any_quant(rng, dtype, pick(rng, [1, 12])) for _ in range(3)]
    a, b = wild(rng, (2, 300), dtype)
    out = rig.place(a)
    vector.quantized_binary(rig.program, name, rig.place(a), rig.place(b), out, quants=quants)
    assert_exact(rig.run(out), getattr(golden, name)(a, quants[0], b, *quants[1:]))


@settings(max_examples=50)
@given(rng=rngs)
def test_requantize(m16, rng):
    rig = Rig(m16)
    source, target = (any_quant(rng, pick(rng, INTEGERS), 20) for _ in range(2))
    target = pick(rng, [target, target, Quant(source.scale, target.zero_point, target.dtype)])
    x = wild(rng, 200, source.dtype)
    out = rig.place(np.zeros(x.shape, target.dtype))
    vector.requantize(rig.program, rig.place(x), out, source=source, target=target)
    assert_exact(rig.run(out), golden.requantize(x, source, target))


@settings(max_examples=30)
@given(rng=rngs)
def test_quantize_beside_every_tie(m64, rng):
    rig, target = Rig(m64), any_quant(rng, pick(rng, INTEGERS), pick(rng, [8, 100]))
    steps = (
        np.arange(256).astype(target.dtype) if target.dtype.itemsize == 1 else wild(rng, 256, target.dtype)
    )
    ties = np.float32((steps.astype(float) - target.zero_point + 0.5) * target.scale)
    others = wild(rng, 99, np.float32)
    x = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), others])
    out = rig.place(np.zeros(x.shape, target.dtype))
    vector.quantize(rig.program, rig.place(x), out, target=target)
    expected = golden.quantize(np.where(np.isnan(x), 0, x), target)
    assert np.abs(rig.run(out).astype(int) - expected).max() <= (target.dtype.itemsize > 1)


@settings(max_examples=20)
@given(rng=rngs)
def test_mean_into_another_type(m64, rng):
    rig, dtype = Rig(m64), pick(rng, [*BYTES, np.int16])
    source, target = (any_quant(rng, dtype, pick(rng, [1, 16])) for _ in range(2))
    x = wild(rng, (pick(rng, [1, 2, 3, 49, 256]), 9), dtype)
    out = rig.place(x[0])
    vector.quantized_mean(rig.program, rig.place(x), out, axes=(0,), source=source, target=target)
    assert_exact(rig.run(out), golden.mean(x, source, target, 0))


@pytest.mark.parametrize("shape", [(1,), (1, 2), (12,), (2, 2, 4), (17,), (30, 5), (1001,), (2, 4100)])
@settings(max_examples=6)
@given(rng=rngs)
def test_softmax(m64, shape, rng):
    rig, quant = Rig(m64), Quant(2.0 ** rng.uniform(-12, 3), 0, pick(rng, BYTES))
    x, dtype = tame(rng, shape, quant.dtype), pick(rng, [quant.dtype, np.int16])
    x = pick(rng, [x, x, x // 64])
    on_chip = bool(rng.integers(2))
    out = rig.place(np.zeros(shape, dtype), on_chip=on_chip)
    vector.quantized_softmax(rig.program, rig.place(x, on_chip=on_chip), out, scale=quant.scale)
    assert_exact(rig.run(out), golden.softmax(x, quant, dtype=dtype))


@pytest.mark.parametrize("length", [127, 128, 255, 256, 257, 511, 512, 513, 1024, 4095, 4096, 9000])
def test_softmax_of_equal_values_rounds_down_to_the_lowest_code(m64, length):
    rig, x = Rig(m64), np.full(length, 7, np.int8)
    out = rig.place(x)
    vector.quantized_softmax(rig.program, rig.place(x), out, scale=0.5)
    assert_exact(rig.run(out), golden.softmax(x, Quant(0.5)))


@pytest.mark.parametrize("dtype", [*BYTES, np.int16])
@pytest.mark.parametrize("count", [2, 3, 6, 49, 182, 2050])
def test_average_pool_rounds_sums_beside_a_tie(m64, count, dtype):
    rig, limits = Rig(m64), np.iinfo(dtype)
    levels = [limits.min, limits.max - 1, max(-1, limits.min), 0]
    raised = [0, count // 2 - 1, count // 2, count // 2 + 1]
    columns = [level + (np.arange(count) < some) for level in levels for some in raised]
    x = np.stack(columns, 1).astype(dtype)[None, None]
    out = rig.place(x[:, :, :1])
    vector.average_pool(rig.program, rig.place(x), out, window=Window.of((1, count), (1, count)))
    assert_exact(rig.run(out), golden.average_pool(x, (1, count)))


def test_an_average_that_could_overflow_is_refused(m16):
    rig, x = Rig(m16), np.zeros((1, 256, 256, 1), np.int16)
    out = rig.place(x[:, :1, :1])
    with pytest.raises(NotSupportedError, match="overflow"):
        vector.average_pool(rig.program, rig.place(x), out, window=Window.of((256, 256), (256, 256)))
    rig.run(out)
