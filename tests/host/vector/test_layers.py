"""Pooling and the float layers, on arrays anywhere. Small whole numbers keep float sums exact."""

import math

import numpy as np
import pytest
from hypothesis import given

from polaris import InvalidError
from polaris.compiler.codegen import vector
from polaris.ir.expression import formula as f
from polaris.ir.window import Window
from polaris_sim import golden
from tests.support.cases import BYTES, FLOATS, assert_exact, assert_within, pick, rngs, sum_bound, tame
from tests.support.kernel_rig import Crowded, Rig


def whole(rng, shape, dtype):
    return rng.integers(-3, 4, shape).astype(dtype)


def pair(rng, most):
    return tuple(rng.integers(1, most + 1, 2).tolist())


@given(rng=rngs)
def test_pooling(m64, rng):
    rig, kernel, stride = Crowded(m64, rng), pair(rng, 6), pair(rng, pick(rng, [1, 3]))
    shape = (pick(rng, [1, 2]), *np.add(kernel, pair(rng, 8)) - 1, pick(rng, [1, 3, 4, 19]))
    x = tame(rng, shape, pick(rng, [*BYTES, np.int16, np.float32]))
    name, padding = pick(rng, ["max_pool", "average_pool"]), pick(rng, ["valid", "same"])
    clamp = pick(rng, [None, (0, 90)])
    expected = getattr(golden, name)(x, kernel, stride=stride, padding=padding).clip(*clamp or (None, None))
    view, out = rig.anywhere(x), rig.anywhere(np.zeros(expected.shape, x.dtype))
    rig.crowd()
    window = Window.of(shape[1:3], kernel, stride, padding=padding)
    getattr(vector, name)(rig.program, view, out, window=window, clamp=clamp)
    is_rounded = name == "average_pool" and x.dtype.kind == "f"
    assert_within(rig.run(out), expected, is_rounded * sum_bound(math.prod(kernel), float(np.abs(x).max())))


def test_a_window_with_no_pixel_is_refused(m16):
    rig = Rig(m16)
    x, out = (rig.place(np.zeros((1, side, side, 1), np.int8)) for side in (1, 3))
    with pytest.raises(InvalidError, match="padding"):
        vector.max_pool(rig.program, x, out, window=Window.of((1, 1), (1, 1), padding=((1, 1), (1, 1))))
    rig.run(out)


@given(rng=rngs)
def test_matmul(m64, rng):
    rig = Crowded(m64, rng)
    height, depth, width = (pick(rng, sizes) for sizes in ([1, 2, 5, 34], [0, 1, 7, 130], [1, 3, 16, 67]))
    a, b, bias = (whole(rng, s, pick(rng, FLOATS)) for s in ((height, depth), (depth, width), width))
    views = rig.anywhere(a), pick(rng, [b, rig.anywhere(b)]), pick(rng, [None, bias, rig.anywhere(bias)])
    out = rig.anywhere(np.ones((height, width), pick(rng, FLOATS)))
    rig.crowd()
    vector.float_matmul(rig.program, *views, out, finish=lambda total: f.maximum(total, -5))
    exact = a.astype(float) @ b + (0 if views[2] is None else bias)
    assert_exact(rig.run(out), np.maximum(exact, -5).astype(out.dtype), signed_zeros=False)


@given(rng=rngs)
def test_convolve(m64, rng):
    rig, kernel, groups = Crowded(m64, rng), pair(rng, 3), pick(rng, [1, 1, 2, 5])
    depth, filters = pick(rng, [1, 1, 4]), groups * pick(rng, [1, 2, 7])
    padding = pick(rng, ["same", (pair(rng, 3), pair(rng, 3))])
    geometry = {"stride": pair(rng, 2), "dilation": pair(rng, 2), "padding": padding}
    shapes = (pick(rng, [1, 2]), *np.add(pair(rng, 5), 2), depth * groups), (filters, *kernel, depth), filters
    x, w, bias = (whole(rng, shape, np.float32) for shape in shapes)
    expected = golden.conv_sums(x, w, bias, groups=groups, **geometry).astype(np.float32)
    views = rig.anywhere(x), pick(rng, [w, rig.anywhere(w)]), pick(rng, [bias, rig.anywhere(bias)])
    out = rig.anywhere(np.ones_like(expected))
    rig.crowd()
    window = Window.of(x.shape[1:3], kernel, **geometry)
    vector.float_convolve(rig.program, *views, out, window=window, groups=groups)
    assert_exact(rig.run(out), expected, signed_zeros=False)


@given(rng=rngs)
def test_softmax(m64, rng):
    rig, shape = Crowded(m64, rng), pick(rng, [(1,), (10,), (700,), (3, 9, 20)])
    x, beta = tame(rng, shape, np.float32) + pick(rng, [0, 300]), pick(rng, [1.0, 0.25, 2.0])
    view, out = rig.anywhere(x), rig.anywhere(x)
    rig.crowd()
    vector.softmax(rig.program, view, out, beta=beta)
    powers = np.exp(beta * (x.astype(float) - x.max(-1, keepdims=True)))
    exact = powers / powers.sum(-1, keepdims=True)
    assert_within(rig.run(out), exact, 2e-5 * exact + sum_bound(shape[-1], exact))
