"""Quantized conversions whose scale may differ from channel to channel.

Scales and ratios are arrays that broadcast against the data.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris._enums import ActivationType
from polaris._quant import Quant
from polaris.compiler.codegen import vector
from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.requantization import quantize_multiplier

_WORD = np.iinfo(np.int32)

_INVERSES: dict[ActivationType, Callable[[NDArray[Any]], NDArray[Any]]] = {
    ActivationType.TANH: lambda y: np.arctanh(y.clip(-1, 1)),
    ActivationType.SIGMOID: lambda y: 2 * np.arctanh((2 * y - 1).clip(-1, 1)),
    ActivationType.SOFTSIGN: lambda y: y / np.maximum(1 - abs(y), 0),
}


def dequantize(program: Program, x: View, out: View, zero_point: int, scales: NDArray[np.float32]) -> None:
    vector.elementwise(
        program, lambda x, scale: f.to_float(x - zero_point) * scale, [x, program.constant(scales)], out
    )


def quantize(program: Program, x: View, out: View, target: Quant) -> None:
    """From floats to a type with a scale for each index of an axis."""
    assert target.axis is not None
    for index, scale in enumerate(target.scale):
        part = (*[slice(None)] * (target.axis % len(x.shape)), index)
        vector.quantize(program, x[part], out[part], target=Quant(scale, target.zero_point, target.dtype))


def rescale(
    program: Program,
    x: View,
    out: View,
    ratios: NDArray[np.float64],
    zero_points: tuple[int, int] = (0, 0),
    clamp: tuple[int, int] | None = None,
) -> None:
    """`out = scale(x - zero_points[0], ratios) + zero_points[1]`, saturated.

    A step's shift is the same for every lane, so each channel's shift is a product instead: a left shift by
    a positive power of two, and a right shift by a negative one, since only -2**31 can stand for no shift.
    """
    multipliers, exponents = np.vectorize(quantize_multiplier, otypes=[np.int64, np.int64])(ratios)
    powers = np.where(exponents > 0, 1 << exponents.clip(0, 30), -1 << 31 + exponents.clip(None, 0))

    def formula(x: Scalar, multiplier: Scalar, power: Scalar) -> Scalar:
        product = f.doubling_high_mul((x - zero_points[0]) * f.maximum(power, 1), multiplier)
        magnitude = f.doubling_high_mul(f.minimum(product, -product), f.where(power < 0, power, _WORD.min))
        magnitude = magnitude if out.dtype == np.int32 else f.minimum(magnitude, 1 << 30)
        return f.where(product < 0, -magnitude, magnitude) + zero_points[1]

    constants = [program.constant(array.astype(np.int32)) for array in (multipliers, powers)]
    vector.elementwise(program, formula, [x, *constants], out, saturate=True, clamp=clamp)


def activate(
    program: Program,
    sums: View,
    out: View,
    scales: NDArray[np.float64],
    kind: ActivationType,
    target: Quant,
    clamp: tuple[int, int],
) -> None:
    """Bytes that hold `activation(sums * scales)`, without first rounding the sums to a byte.

    Overwrites `sums` with their values in a common, fine unit. The activations only ever rise, so each result
    is then found by a binary search of the 256 values at which the byte goes up.
    """
    unit, lowest = target.scale / 16, np.iinfo(target.dtype).min
    ratios = np.minimum(scales / unit, 2.0**28)
    reach = program.constant(np.minimum(2**29 / ratios, _WORD.max).astype(np.int32))
    vector.elementwise(program, lambda x, reach: f.minimum(f.maximum(x, -reach), reach), [sums, reach], sums)
    rescale(program, sums, sums, ratios)

    with np.errstate(divide="ignore"):
        edges = _INVERSES[kind]((np.arange(256) + lowest - target.zero_point - 0.5) * target.scale)
    thresholds = np.ceil(edges / unit).clip(_WORD.min, _WORD.max).astype(np.int32)

    def search(x: Scalar) -> Scalar:
        code = (x >= int(thresholds[128])) * 128
        for step in (64, 32, 16, 8, 4, 2, 1):
            code = (f.look_up(thresholds, code + step) <= x) * step + code
        return code + lowest

    vector.elementwise(program, search, [sums], out, clamp=clamp)
