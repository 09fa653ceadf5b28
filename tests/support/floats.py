"""Floats that are hard to get right, and the error that a function of them may have."""

import numpy as np

from tests.support.cases import assert_within

LIMITS = np.finfo(np.float32)
CORNERS = np.float32([0, 1, np.inf, np.nan, LIMITS.max, LIMITS.tiny, LIMITS.tiny * LIMITS.eps, 87.3, 88.72])
CORNERS = np.concatenate([CORNERS, -CORNERS])


def any_floats(rng, count):
    return rng.integers(0, 1 << 32, count, np.uint32).view(np.float32)


def assert_accurate(found, exact):
    size = np.abs(exact)
    assert_within(found, exact, np.where(size < LIMITS.tiny, LIMITS.tiny, 1e-5 * size))
