"""TFLite's tables for int16: a function sampled at every 128th code, with straight lines between."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from polaris_sim.golden.fixed_point import round_half_away, wide
from polaris_sim.golden.quantized import Type, dequantize


def _round(x: NDArray) -> NDArray:
    return round_half_away(x).astype(np.float32)


def look_up(function: Callable[[NDArray], NDArray], source: Type, target: Type, x: NDArray) -> NDArray:
    span = np.array([-32768, 32767])
    inputs, outputs = dequantize(span, source), dequantize(span, target)
    step, per_unit = np.diff(inputs) / 512, np.float32(65536) / np.diff(outputs)
    starts = inputs[:1] + np.arange(513).astype(np.float32) * step
    start, middle, end = (function(at) * per_unit for at in (starts[:-1], starts[:-1] + step / 2, starts[1:]))
    sag = _round((end + _round(start)) / 2) - _round(middle)
    samples = np.concatenate([_round(start) - _round(sag / 2), _round(function(inputs[1:]) * per_unit)])
    table = wide(np.where(np.isnan(samples), -32768, samples).clip(-32768, 32767))
    index, offset = np.divmod(wide(x) + 32768, 128)
    slope = (table[index + 1] - table[index]).astype(np.int16)
    return (table[index] + ((slope * offset + 64) >> 7)).astype(np.int16)
