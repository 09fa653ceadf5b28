"""TFLite's logistic and tanh of 16-bit values. Inputs are in units of 1/12288, and results of 2^-15."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polaris_sim.golden.fixed_point import wide


def _entry(at: int) -> int:
    """The logistic of `at / 24`, raised by half the sag of the chord to the next entry."""
    start, middle, end = (32768 * (1 + math.tanh((at + part) / 48)) for part in (0, 0.5, 1))
    return round((3 * start + 2 * middle - end) / 4)


_TABLE = wide([*map(_entry, range(255)), 0xFFFF])


def _interpolated(x: NDArray, bits: int, saturated: int) -> NDArray:
    whole, part = np.divmod(np.abs(x), 1 << bits)
    at = np.minimum(whole, 254)
    return np.where(whole < 255, (_TABLE[at] << bits) + part * (_TABLE[at + 1] - _TABLE[at]), saturated)


def logistic(x: ArrayLike) -> NDArray:
    x = wide(x)
    y = _interpolated(x, 9, 0x7FFF << 10)
    return np.where(x >= 0, y + 512, (1 << 25) - y + 511) >> 10


def tanh(x: ArrayLike) -> NDArray:
    x = wide(x)
    y = _interpolated(x, 8, 0xFFFF << 8)
    return np.where(x >= 0, y - (1 << 23) + 128, (1 << 23) - y + 127) >> 8
