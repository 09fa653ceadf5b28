"""The quantized kernels against the golden models, at scales and lengths that models seldom have."""

import numpy as np
import pytest
from hypothesis import given, settings

from polaris import NotSupportedError, Quant
from polaris.compiler.codegen import vector
from polaris.ir.window import Window
from polaris_sim import golden
from tests.support.cases import BYTES, assert_exact, pick, rngs, tame
from tests.support.kernel_rig import Rig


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
    rig, x = Rig(m16), np.zeros((1, 2, 2, 1), np.int32)
    out = rig.place(x[:, :1, :1])
    with pytest.raises(NotSupportedError, match="overflow"):
        vector.average_pool(rig.program, rig.place(x), out, window=Window.of((2, 2), (2, 2)))
    rig.run(out)
