"""The 16x8 arithmetic where sums or scales are extreme, which random layers seldom reach."""

import numpy as np
import pytest

from polaris import ir
from polaris.ir.library import hybrid, rescaling, sums
from polaris.ir.requantization import quantize_multipliers
from polaris_sim.golden.fixed_point import scale_64_bits
from tests.support.cases import assert_exact, tame
from tests.support.images import run_graph


@pytest.mark.parametrize(
    ("depth", "bias_bits", "ratios"),
    [
        (8, 20, [1e-3, 0.3]),
        (8, 20, [1e-3, 3e-7]),
        (8, 20, [0, 1.7]),
        (1500, 20, [1e-4, 3e-4]),
        (1500, 31, [1e-5, 2e-6]),
        (8, 44, [1e-9, 3e-10]),
        (8, 40, [0.9, 1e-8]),
    ],
)
def test_sums_of_64_bits(m16, depth, bias_bits, ratios):
    rng = np.random.default_rng(0)
    x, w = tame(rng, (12, depth), np.int16), tame(rng, (depth, 2), np.int8)
    x[:2] = np.sign(w.T) * np.int16([[32767], [-32767]])
    x[2:8] >>= 7
    bias = rng.integers(-(2**bias_bits), 2**bias_bits, 2)

    def build(x):
        totals = sums.exact_sums(ir.product, x, ir.constant(w), (0, 0), ir.constant(bias))
        return rescaling.rescale_once(totals, *quantize_multipliers(ratios), np.int16, clamp=(-32768, 30000))

    expected = scale_64_bits(x.astype(np.int64) @ w + bias, ratios).clip(-32768, 30000)
    assert_exact(run_graph(m16, build, x), expected.astype(np.int16))


@pytest.mark.parametrize("symmetric", [False, True])
def test_a_hybrid_layer_gives_its_bias_for_zeros_and_passes_a_nan_on(m64, symmetric):
    x, w, bias = np.float32([[0, 0], [1, np.nan], [-1, 0]]), np.int8([[3], [4]]), np.float32([0.5])

    def build(x):
        return hybrid.layer(ir.product, x, ir.constant(w), np.ones(1), ir.constant(bias), symmetric=symmetric)

    np.testing.assert_allclose(run_graph(m64, build, x), [[0.5], [np.nan], [-2.5]], rtol=1e-6)
