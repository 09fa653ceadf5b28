"""TFLite's functions of an int16: 512 straight lines between 513 knots, which span the whole type."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris._quant import Quant
from polaris.frontends.tflite.c_library import Function, rounded
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar

_LINES = 512
_SPACING_BITS = 7


@np.errstate(all="ignore")
def knots(function: Function, source: Quant, target: Quant) -> NDArray[np.int64]:
    """It equals `LUTPopulate<int16_t>`. Each knot is moved by half of what its line would miss midway."""
    (first, last), (least, most) = (quant.dequantize([-0x8000, 0x7FFF]) for quant in (source, target))
    spacing, gain = (last - first) / np.float32(_LINES), np.float32(0x10000) / (most - least)
    places = first + np.arange(_LINES + 1, dtype=np.float32) * spacing
    values = function(places) * gain
    here, midway = rounded(values[:-1]), rounded(function(places[:-1] + spacing / np.float32(2)) * gain)
    miss = rounded((values[1:] + here) / 2) - midway
    every = np.append(here - rounded(miss / 2), rounded(function(np.array([last])) * gain))
    return np.nan_to_num(every, nan=-0x8000).clip(-0x8000, 0x7FFF).astype(np.int64)


def interpolate(knots: NDArray[Any], x: Scalar) -> Scalar:
    """It equals `LUTLookup` of an int16, modulo 2**16.

    The lanes' two tables hold 256 lines each. A word has the line's start above, and its signed rise below.
    """
    words = ((knots[:-1] << 16) + np.diff(knots).astype(np.int16)).astype(np.int32)
    along = x & ((1 << _SPACING_BITS) - 1)
    line = f.rounding_shift(x - along, _SPACING_BITS)
    word = f.where(x < 0, f.look_up(words[:256], line), f.look_up(words[256:], line))
    start = f.doubling_high_mul(word, 1 << 15)
    rise = word - (start << 16)
    return f.doubling_high_mul(rise * along, 1 << (31 - _SPACING_BITS)) + start
