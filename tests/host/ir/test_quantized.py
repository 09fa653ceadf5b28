"""TFLite's quantized arithmetic against the golden models, at scales that models seldom have."""

import numpy as np
import pytest
from hypothesis import given, settings

from polaris import Quant, ir
from polaris.ir.library import quantized
from polaris_sim import golden
from tests.support.cases import BYTES, INTEGERS, assert_exact, pick, rngs, wild
from tests.support.images import run_graph

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def any_quant(rng, dtype, octaves=12):
    scale = 2.0 ** pick(rng, [rng.integers(-octaves, octaves), rng.uniform(-octaves, octaves)])
    return Quant(scale, int(wild(rng, (), dtype)), dtype)


@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "minimum", "maximum"])
@settings(max_examples=20)
@given(rng=rngs)
def test_binary(m64, name, rng):
    dtype = pick(rng, [*BYTES, np.int16])
    quants = [any_quant(rng, dtype, pick(rng, [1, 12])) for _ in range(3)]
    a, b = wild(rng, (2, 300), dtype)
    found = run_graph(m64, lambda a, b: quantized.binary(name, a, b, quants, wrap=True), a, b)
    assert_exact(found, getattr(golden, name)(a, quants[0], b, *quants[1:]))


@settings(max_examples=50)
@given(rng=rngs)
def test_requantize(m16, rng):
    source, target = (any_quant(rng, pick(rng, INTEGERS), 20) for _ in range(2))
    target = pick(rng, [target, target, Quant(source.scale, target.zero_point, target.dtype)])
    x = wild(rng, 200, source.dtype)
    found = run_graph(m16, lambda x: quantized.requantize(x, source, target, wrap=True), x)
    assert_exact(found, golden.requantize(x, source, target))


@settings(max_examples=30)
@given(rng=rngs)
def test_quantize_beside_every_tie(m64, rng):
    target = any_quant(rng, pick(rng, INTEGERS), pick(rng, [8, 100]))
    steps = (
        np.arange(256).astype(target.dtype) if target.dtype.itemsize == 1 else wild(rng, 256, target.dtype)
    )
    ties = np.float32((steps.astype(float) - target.zero_point + 0.5) * target.scale)
    others = wild(rng, 99, np.float32)
    x = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), others])
    found = run_graph(m64, lambda x: ir.quantize(x, target), x)
    expected = golden.quantize(np.where(np.isnan(x), 0, x), target)
    assert np.abs(found.astype(int) - expected).max() <= (target.dtype.itemsize > 1)


@settings(max_examples=20)
@given(rng=rngs)
def test_mean_into_another_type(m64, rng):
    dtype = pick(rng, [*BYTES, np.int16])
    source, target = (any_quant(rng, dtype, pick(rng, [1, 16])) for _ in range(2))
    x = wild(rng, (pick(rng, [1, 2, 3, 49, 256]), 9), dtype)
    found = run_graph(m64, lambda x: quantized.mean(x, (0,), source, target, wrap=True), x)
    assert_exact(found, golden.mean(x, source, target, 0))
