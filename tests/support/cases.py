"""Strategies, data and assertions that the tests of the public API share."""

import math
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from polaris import Quant

FLOATS = [np.dtype(np.float32), np.dtype(np.float16)]
SIGNED = [np.dtype(np.int32), np.dtype(np.int16), np.dtype(np.int8)]
INTEGERS = [*SIGNED, np.dtype(np.uint8)]
BYTES = INTEGERS[2:]
BOOL = np.dtype(bool)

NAMED = ["m16", "m64", "m128", "m256", "m256f"]
ODD = sorted(Path(__file__).with_name("configs").glob("*.toml"))

rngs = st.integers(0, 1 << 32).map(np.random.default_rng)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def floats_of(ctx):
    """The float types that this context computes on."""
    return FLOATS if ctx.config.float_lanes else []


def random_shape(rng, most_elements=600, least_rank=0, most_rank=4):
    """Often with an axis of one, an axis near a power of two, or one axis much longer than the rest."""
    shape = []
    for _ in range(rng.integers(least_rank, most_rank + 1)):
        count = pick(
            rng, [1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 31, 33, 65, int(rng.integers(1, most_elements + 1))]
        )
        shape.append(min(count, max(most_elements // math.prod(shape), 1)))
    return tuple(rng.permutation(shape).tolist())


def broadcastable(rng, shape):
    """A shape that broadcasts to `shape`."""
    if rng.random() < 0.5:
        return shape
    return tuple(pick(rng, [count, count, 1]) for count in shape[rng.integers(len(shape) + 1) :])


def random_quant(rng, dtypes=(*BYTES, np.int16)):
    limits = np.iinfo(pick(rng, dtypes))
    scale = pick(rng, [2.0 ** rng.integers(-7, 1), rng.uniform(0.004, 0.5), rng.uniform(0.02, 0.1)])
    zero = pick(rng, [0, limits.min, limits.max, *rng.integers(limits.min, limits.max, 3)])
    return Quant(scale, zero if limits.bits == 8 else 0, limits.dtype)


def quants():
    return rngs.map(random_quant)


def tame(rng, shape, dtype):
    """Integers over the whole range, or floats near 1."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return rng.standard_normal(shape).astype(dtype)
    low, high = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return rng.integers(low, high, shape, dtype, endpoint=True)


def wild(rng, shape, dtype):
    """As `tame`, with the type's corners and arbitrary bit patterns mixed in."""
    dtype = np.dtype(dtype)
    if dtype == BOOL:
        return tame(rng, shape, dtype)
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        corners = np.array(
            [0, 0.5, 1, np.inf, np.nan, limits.max, limits.tiny, limits.tiny * limits.eps], dtype
        )
        corners = np.concatenate([corners, -corners])
    else:
        corners = np.array([0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    patterns = tame(rng, shape, f"i{dtype.itemsize}").view(dtype)
    choices = [tame(rng, shape, dtype), patterns, rng.choice(corners, shape)]
    return np.asarray(np.choose(rng.choice([0, 0, 1, 2], shape), choices))


def scattered(ctx, rng, array, quant=None):
    """A tensor equal to `array`: half the time a view with gaps, reversed axes and another order."""
    if rng.random() < 0.5 or (quant and quant.axis is not None):
        return ctx.tensor(array, quant)
    order = rng.permutation(array.ndim) if rng.random() < 0.5 else np.arange(array.ndim)
    steps = [pick(rng, [1, 1, 1, 2, -1]) for _ in order]
    starts = [int(rng.integers(3)) for _ in order]
    shape = [
        start + array.shape[axis] * abs(step) for axis, start, step in zip(order, starts, steps, strict=True)
    ]
    corner, stride = tuple(slice(start, None) for start in starts), tuple(slice(None, None, s) for s in steps)
    whole = tame(rng, shape, array.dtype)
    whole[(*corner, ...)][(*stride, ...)] = array.transpose(order)
    return ctx.tensor(whole, quant)[corner][stride].transpose(np.argsort(order))


def assert_exact(found, expected, *, signed_zeros=True):
    """Equal in type, shape and every bit, but for a NaN's payload."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(found, expected)
    if signed_zeros and found.dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))


def assert_within(found, exact, bound):
    """Within `bound` of the float64 result, before the one rounding to float16 if there is one."""
    found = np.asarray(found)
    assert found.shape == np.shape(exact)
    with np.errstate(all="ignore"):
        low, high = (np.asarray(exact + sign * np.nan_to_num(bound, posinf=0)) for sign in (-1, 1))
        inside = (low.astype(found.dtype) <= found) & (found <= high.astype(found.dtype))
    wrong = ~(inside | (np.isnan(found) & np.isnan(exact)))
    assert not wrong.any(), (
        f"{wrong.sum()} of {wrong.size}: {found[wrong][:5]}, not {np.asarray(exact)[wrong][:5]}"
    )


def sum_bound(terms, magnitudes):
    """The error allowed to a float32 sum of `terms` terms whose absolute values add up to `magnitudes`."""
    return (terms + 4) * 2.0**-23 * magnitudes


@contextmanager
def on_device(ctx, *arrays):
    """Pointers to copies of the arrays, by the Polaris calls alone."""
    pointers = [ctx.malloc(array.nbytes) for array in arrays]
    try:
        for pointer, array in zip(pointers, arrays, strict=True):
            ctx.memcpy("host_to_device", pointer, np.ascontiguousarray(array), array.nbytes)
        yield pointers
    finally:
        for pointer in pointers:
            ctx.free(pointer)


def read_like(ctx, pointer, array):
    found = np.empty(array.shape, array.dtype)
    ctx.memcpy("device_to_host", found, pointer, found.nbytes)
    return found
