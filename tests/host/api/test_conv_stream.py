"""The four conv-stream functions, against loops over their definitions."""

import itertools

import numpy as np
import pytest
from hypothesis import given

from polaris import ConvStreamFunctionType, InvalidError, ops
from tests.support.cases import SIGNED, assert_exact, floats_of, pick, rngs, scattered, tame, wild


def draw(ctx, rng):
    lengths = rng.choice([0, 1, 2, 5, 23], rng.integers(1, 6))
    offsets = np.cumsum([0, *lengths]).tolist()
    return offsets, (offsets[-1], pick(rng, [1, 3, 16, 70])), pick(rng, [*floats_of(ctx), *SIGNED])


def taps(offsets, window, start):
    """Each row of the result, block of its columns, and the row of `x` that is read."""
    for first, last in itertools.pairwise(offsets):
        for t, j in itertools.product(range(first, last), range(window)):
            if first <= t + start + j < last:
                yield t, j, t + start + j


@given(rng=rngs)
def test_convmtx1d_and_its_adjoint(each_ctx, rng):
    offsets, (rows, depth), dtype = draw(each_ctx, rng)
    window, start = int(rng.integers(1, 6)), int(rng.integers(-4, 3))
    x, dc = tame(rng, (rows, depth), dtype), rng.integers(-99, 99, (rows, window, depth)).astype(dtype)
    c, dx = np.zeros_like(dc), np.zeros_like(x)
    for t, j, source in taps(offsets, window, start):
        c[t, j] = x[source]
        dx[source] += dc[t, j]
    flat = rows, window * depth
    assert_exact(ops.convmtx1d(scattered(each_ctx, rng, x), offsets, window, start), c.reshape(flat))
    found = ops.conv_stream("dconvmtx1d", scattered(each_ctx, rng, dc.reshape(flat)), offsets, window, start)
    assert_exact(found, dx)


@given(rng=rngs)
def test_maxpool1d_and_its_gradient(each_ctx, rng):
    offsets, (rows, depth), dtype = draw(each_ctx, rng)
    x, dy = pick(rng, [tame, wild])(rng, (rows, depth), dtype), wild(rng, (len(offsets) - 1, depth), dtype)
    y, index, dx = np.zeros_like(dy), np.full(dy.shape, -1, np.int32), np.zeros_like(x)
    for b, (first, last) in enumerate(itertools.pairwise(offsets)):
        if first < last:
            y[b], index[b] = x[first:last].max(0), first + x[first:last].argmax(0)
            dx[index[b], np.arange(depth)] = dy[b]
    found_y, found_index = ops.conv_stream(
        ConvStreamFunctionType.MAXPOOLING1D, scattered(each_ctx, rng, x), offsets
    )
    assert_exact(found_y, y, signed_zeros=False)
    assert_exact(found_index, index)
    assert_exact(ops.dmaxpool1d(scattered(each_ctx, rng, dy), found_index, rows), dx, signed_zeros=False)


@pytest.mark.parametrize("offsets", [[], [1, 4], [0, 3], [0, 3, 2, 4], [0, 1.5, 4], 4])
def test_offsets_must_cover_the_rows_in_order(m16, offsets):
    with pytest.raises(InvalidError, match="offsets"):
        ops.maxpool1d(m16.zeros((4, 2), np.int8), offsets)
