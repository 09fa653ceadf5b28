"""The library's larger operations on the RTL, against NumPy."""

import numpy as np
import pytest

from polaris import ir
from polaris.ir.library import division, normalizations, powers, reductions, resampling
from tests.support.cases import assert_exact
from tests.support.floats import CORNERS, any_floats, assert_accurate
from tests.support.images import run_graph

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

WORDS = np.int32([0, 1, -1, 2, -2, 3, 7, -7, 2**24 + 1, 2**30, 2**31 - 1, -(2**31), 1 - 2**31])


def pairs(corners, left, right):
    grids = np.meshgrid(corners, corners)
    return [
        np.concatenate([grid.ravel(), rest], dtype=corners.dtype)
        for grid, rest in zip(grids, (left, right), strict=True)
    ]


def test_integer_division(m64):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-(2**31), 2**31, 900) >> rng.integers(0, 31, 900) for _ in range(2))
    a[:300] = a[:300] // np.where(b, b, 1)[:300] * b[:300]
    a, b = pairs(WORDS, a, b)
    functions = division.floor_divide, division.mod, division.fmod, division.truncating_divide
    found = run_graph(m64, lambda a, b: [function(a, b) for function in functions], a, b)
    truncated = np.trunc(a / np.where(b, b, np.inf)).astype(np.int64).astype(np.int32)
    for result, exact in zip(found, (a // b, a % b, np.fmod(a, b), truncated), strict=True):
        assert_exact(result, exact)


def test_float_remainders_are_exact(m64):
    rng = np.random.default_rng(0)
    a, b = pairs(CORNERS, any_floats(rng, 300), any_floats(rng, 300))
    a[-60:], b[-60:] = np.arange(-30, 30) * np.float32(0.3), 0.1
    found = run_graph(m64, lambda a, b: [division.fmod(a, b), division.mod(a, b)], a, b)
    assert_exact(found[0], np.fmod(a, b))
    assert_exact(found[1], a % b, signed_zeros=False)


def test_float_quotients_round_and_floor_as_numpy(m64):
    rng = np.random.default_rng(0)
    b = np.float32(rng.uniform(-3, 3, 1000))
    a = np.float32(np.concatenate([rng.integers(-999, 999, 500) * b[:500], rng.normal(0, 50, 500)]))
    a, b = pairs(np.float32([0, 1, -1, 0.1, -7, np.inf, -np.inf, np.nan]), a, b)
    found = run_graph(m64, lambda a, b: [division.quotient(a, b), division.floor_divide(a, b)], a, b)
    assert_exact(found[0], a / b)
    assert_exact(found[1], a // b, signed_zeros=False)


def test_float_powers(m64):
    rng = np.random.default_rng(0)
    x = np.concatenate([abs(any_floats(rng, 300)), rng.uniform(0.9, 1.1, 300), rng.normal(0, 3, 200)])
    y = np.concatenate([rng.uniform(-130, 130, 600) / np.log2(x[:600]), rng.integers(-9, 9, 200)])
    x, y = pairs(np.concatenate([CORNERS, np.float32([0.5, -0.5, 2, -3])]), x, y)
    assert_accurate(run_graph(m64, powers.power, x, y), x.astype(float) ** y.astype(float))


def test_integer_powers_wrap(m16):
    x, y = (grid.ravel() for grid in np.meshgrid(WORDS, np.int32([0, 1, 2, 5, 31, 40, 2**30 + 1])))
    found = run_graph(
        m16, lambda x, y: [powers.power(x, y), powers.power(x, ir.constant(11, np.int32))], x, y
    )
    assert_exact(found[0], x**y)
    assert_exact(found[1], x**11)


def test_normalizations(m64):
    rng = np.random.default_rng(0)
    x, gain, bias = (np.float32(rng.normal(3, 2, shape)) for shape in ((2, 5, 13), 13, 13))

    def build(x, gain, bias):
        return [
            normalizations.layer_norm(x, [2], 0.1, gain, bias),
            normalizations.layer_norm(x, [1, 2], 0.0),
            normalizations.rms_norm(x, [2], 0.1, gain),
            normalizations.l2_normalize(x, [1], 8.0),
            normalizations.log_softmax(x, [1]),
            normalizations.log_sum_exp(x, [2]),
        ]

    wide = x.astype(float)
    expected = [
        (wide - wide.mean(2, keepdims=True)) / np.sqrt(wide.var(2, keepdims=True) + 0.1) * gain + bias,
        (wide - wide.mean((1, 2), keepdims=True)) / wide.std((1, 2), keepdims=True),
        wide / np.sqrt((wide**2).mean(2, keepdims=True) + 0.1) * gain,
        wide / np.maximum(np.linalg.norm(wide, axis=1, keepdims=True), 8),
        wide - np.log(np.exp(wide).sum(1, keepdims=True)),
        np.log(np.exp(wide).sum(2)),
    ]
    for found, exact in zip(run_graph(m64, build, x, gain, bias), expected, strict=True):
        np.testing.assert_allclose(found, exact, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("mode", ["reflect", "symmetric", "edge", "wrap"])
def test_padding_from_edges(m16, mode):
    x, widths = np.arange(60, dtype=np.int8).reshape(3, 4, 5), [(0, 0), (2, 1), (6, 3)]
    assert_exact(
        run_graph(m16, lambda x: resampling.pad_from_edges(x, widths, mode), x), np.pad(x, widths, mode)
    )


def test_interpolation(m64):
    x, positions = np.float32(np.random.default_rng(0).normal(size=(5, 3))), np.linspace(-1, 5, 14)
    expected = np.stack([np.interp(positions, np.arange(5), column) for column in x.T], 1)
    found = run_graph(m64, lambda x: resampling.interpolate(x, 0, positions), x)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_cumulative_sums(m16):
    x = np.random.default_rng(0).integers(-99, 99, (3, 11), np.int32)

    def build(x):
        return [
            reductions.cumulative_sum(x, 1),
            reductions.cumulative_sum(x, 0, exclusive=True, reverse=True),
        ]

    found = run_graph(m16, build, x)
    assert_exact(found[0], x.cumsum(1, np.int32))
    assert_exact(found[1], x[::-1].cumsum(0, np.int32)[::-1] - x)
