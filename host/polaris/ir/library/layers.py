"""Matrix products and convolutions of any type: picks the engine that forms the sums, and finishes them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris._enums import ActivationType
from polaris._quant import Quant, clamp_range
from polaris.ir import Node, Requantization, Window
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import rescaling
from polaris.ir.library.epilogue import Epilogue, times
from polaris.ir.library.fast_product import fast_product
from polaris.ir.library.sums import Convolving, Sums, exact_sums, greatest_sum
from polaris.ir.library.wide import WORD_BOUND, Wide
from polaris.ir.requantization import quantize_multipliers

_INVERSES: dict[ActivationType, Callable[[NDArray[Any]], NDArray[Any]]] = {
    ActivationType.TANH: lambda y: np.arctanh(y.clip(-1, 1)),
    ActivationType.SIGMOID: lambda y: 2 * np.arctanh((2 * y - 1).clip(-1, 1)),
    ActivationType.SOFTSIGN: lambda y: y / np.maximum(1 - abs(y), 0),
}


@dataclass(frozen=True)
class Quantized:
    """The types of a quantized layer. Without `out`, its result is the int32 sums."""

    x: Quant
    w: Quant
    out: Quant | None


@dataclass(frozen=True)
class Arithmetic:
    """How a layer's result, which is stored as `dtype`, comes of its operands."""

    dtype: np.dtype
    epilogue: Epilogue
    """With an output `Quant`, its bounds are real values."""
    types: Quantized | None = None
    fast: tuple[bool, bool] | None = None
    """To multiply matrices of floats by `fast_product`: its `by_columns`."""


def product(a: Node, b: Node, bias: Node | None, old: Node | None, how: Arithmetic) -> Node:
    """`epilogue(a @ b, old, bias)`, for stacks of matrices."""
    if how.fast and a.dtype.kind == "f" and a.shape[-1]:
        return how.epilogue.apply(fast_product(a, b, how.fast), how.dtype, old, bias)
    return _layer(ir.product, a, b, bias, old, how)


def convolution(x: Node, w: Node, bias: Node | None, window: Window, groups: int, how: Arithmetic) -> Node:
    """`epilogue(conv(x, w), bias)`, for NHWC images and OHWI filters."""
    return _layer(Convolving(window, groups), x, w, bias, None, how)


def _layer(sums: Sums, x: Node, w: Node, bias: Node | None, old: Node | None, how: Arithmetic) -> Node:
    dtype, epilogue = how.dtype, how.epilogue
    if how.types:
        return _quantized(sums, x, w, bias, how.types, epilogue)
    alpha = epilogue.alpha
    is_fusable = epilogue.beta == 0 and (alpha == 1 or bias is None)
    if x.dtype.kind == "f":
        if is_fusable:
            return sums(x, w, bias, dtype, finish=lambda total: epilogue.activate(times(alpha, total)))
        return epilogue.apply(sums(x, w, None, np.float32), dtype, old, bias)
    if is_fusable and dtype == np.int32:
        return epilogue.apply(sums(x, w, bias, dtype), dtype)
    # The requantizer multiplies by a number above 1 exactly only while the product stays below 2**30.
    is_exact = 0 < alpha < 1 or 0 < alpha * greatest_sum(sums, x, w, (0, 0)) < 1 << 30
    if is_fusable and dtype == np.int8 and bias is None and is_exact:
        clamp = (0 if epilogue.activation == ActivationType.RELU else -128, 127)
        return sums(x, w, None, dtype, requantization=Requantization(rescale=alpha, clamp=clamp))
    return epilogue.apply(sums(x, w, None, np.int32), dtype, old, bias)


def _quantized(sums: Sums, x: Node, w: Node, bias: Node | None, types: Quantized, epilogue: Epilogue) -> Node:
    zeros, target, kind = (types.x.zero_point, types.w.zero_point), types.out, epilogue.activation
    bound = greatest_sum(sums, x, w, zeros)
    if target is None:
        if bound < WORD_BOUND and x.dtype.itemsize == w.dtype.itemsize == 1:
            totals = sums(x, w, bias, np.int32, requantization=Requantization(*zeros))
        else:
            totals = exact_sums(sums, x, w, zeros, bias).saturated()
        return epilogue.apply(totals, np.int32)

    low, high = clamp_range(target, *epilogue.bounds)
    if kind == ActivationType.RELU:
        kind, low = ActivationType.NO_ACTIVATION, min(max(low, target.zero_point), high)
    scales = types.x.scale * np.array(types.w.scale, np.float64)
    if kind != ActivationType.NO_ACTIVATION:
        return _activated(exact_sums(sums, x, w, zeros, bias), scales, kind, target, (low, high))

    ratios, zero = scales / target.scale, target.zero_point
    multipliers, exponents = quantize_multipliers(ratios)
    # What a bias may be, for the requantizer's left shift not to wrap.
    room = ((WORD_BOUND - 1) >> exponents.clip(0, 31)) - min(bound, WORD_BOUND)
    fits = room >= 0 if bias is None else (room - float(bound)) * ratios > 256
    if target.dtype.itemsize > 1 or not fits.all():
        exact = exact_sums(sums, x, w, zeros, bias)
        return rescaling.rescale(exact, multipliers, exponents, target.dtype, zero=zero, clamp=(low, high))
    # A larger bias than that gives the first or last code whatever the sum, and so does one cut down to it.
    requantization = Requantization(*zeros, ratios if ratios.ndim else float(ratios), zero, (low, high))
    return sums(x, w, bias and rescaling.within(bias, room), target.dtype, requantization=requantization)


def _activated(
    sums: Wide, scales: NDArray[np.float64], kind: ActivationType, target: Quant, clamp: tuple[int, int]
) -> Node:
    """Bytes that hold `activation(sums * scales)`, without first rounding the sums to a byte.

    The sums are rescaled to a common, fine unit. The activations only ever rise, so each result is then found
    by a binary search of the 256 values at which the byte goes up.
    """
    unit, lowest = target.scale / 16, int(np.iinfo(target.dtype).min)
    extent = (-rescaling.NARROW_BOUND, rescaling.NARROW_BOUND)
    fine = rescaling.rescale(sums, *quantize_multipliers(scales / unit), np.int32, clamp=extent)
    with np.errstate(divide="ignore"):
        edges = _INVERSES[kind]((np.arange(256) + lowest - target.zero_point - 0.5) * target.scale)
    thresholds = np.ceil(edges / unit).clip(-WORD_BOUND, WORD_BOUND - 1).astype(np.int32)

    def search(x: Scalar) -> Scalar:
        code = (x >= int(thresholds[128])) * 128
        for step in (64, 32, 16, 8, 4, 2, 1):
            code = (f.look_up(thresholds, code + step) <= x) * step + code
        return code + lowest

    return ir.elementwise(search, [fine], target.dtype, clamp=clamp)
