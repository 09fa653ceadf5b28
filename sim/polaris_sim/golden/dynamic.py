"""How LiteRT quantizes the float input of a layer with int8 weights."""

import numpy as np
from numpy.typing import NDArray

from polaris_sim.golden.fixed_point import round_half_away, wide


@np.errstate(all="ignore")
def quantize_dynamically(x: NDArray, axes: tuple[int, ...], *, symmetric: bool) -> tuple[NDArray, NDArray]:
    """The codes less their zero point, and the scales, each of which spans the values along `axes`."""
    low, high = x.min(axes, keepdims=True, initial=0), x.max(axes, keepdims=True, initial=0)
    if symmetric:
        peak = np.maximum(high, -low)
        codes = round_half_away(x * (np.float32(127) / peak)).clip(-127, 127)
        return wide(np.nan_to_num(codes)), peak / np.float32(127)
    scale = (high - low) / np.float32(255)
    zero = round_half_away(-128 - low / scale.astype(np.float64)).clip(-128, 127)
    codes = (round_half_away(x * (np.float32(1) / scale)) + zero).clip(-128, 127)
    return wide(np.nan_to_num(codes - zero)), scale
