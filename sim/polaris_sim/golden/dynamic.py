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
    step = (high.astype(np.float64) - low) / 255
    zero = round_half_away(-128 - low / step).clip(-128, 127).astype(np.float32)
    scale = step.astype(np.float32)
    codes = round_half_away(zero + x * (np.float32(1) / scale)).clip(-128, 127)
    return wide(np.nan_to_num(codes - zero)), scale
