"""Layers with float data and int8 weights, on the systolic array.

Each image, or each row of a matrix, is quantized to int8 with a scale of its own, as by LiteRT's
`SymmetricQuantizeFloats` or `AsymmetricQuantizeFloats`. The array sums the products, and the float lanes
scale the sums.

The array takes only zero points that are known when compiling. So one that is computed is left in the sums,
and taken out afterwards: `sum((q - zero) * w) = sum(q * w) - zero * sum(w)`.
"""

import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris.ir import Combine, Node, Window
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import division, plain
from polaris.ir.library.reductions import kept
from polaris.ir.library.sums import Convolving, Sums, summed_axes

_BELOW_HALF = float(np.nextafter(np.float32(0.5), np.float32(0)))


class _Quantized(NamedTuple):
    """The scales and zero points have an axis of 1 for each that they were taken over."""

    codes: Node
    scales: Node
    zeros: Node | None


def layer(
    sums: Sums,
    x: Node,
    w: Node,
    weight_scales: NDArray[Any],
    bias: Node | None,
    *,
    symmetric: bool,
    bounds: plain.Bounds = (None, None),
) -> Node:
    """`clip(sums(x, w * weight_scales) + bias)` as float32. There is one scale, or one for each channel."""
    axes = (1, 2, 3) if isinstance(sums, Convolving) else (x.ndim - 1,)
    codes, scales, zeros = (_symmetric if symmetric else _asymmetric)(x, axes)
    totals = sums(codes, w, None, np.int32) if zeros is None else _centred_sums(sums, codes, zeros, w)
    factors = ir.elementwise(operator.mul, [scales, ir.constant(weight_scales, np.float32)], np.float32)

    def scaled(total: Scalar, factor: Scalar, *offset: Scalar) -> Scalar:
        return plain.clip(sum(offset, f.to_float(total) * factor), bounds)

    return ir.elementwise(scaled, [totals, factors, *([] if bias is None else [bias])], np.float32)


def _symmetric(x: Node, axes: tuple[int, ...]) -> _Quantized:
    peaks = kept(ir.reduce(Combine.MAXIMUM, [x], axes, np.float32, term=Scalar.__abs__), x, axes)
    inverses = division.quotient(ir.constant(127, np.float32), peaks)
    codes = ir.elementwise(
        lambda value, inverse: _rounded(value * inverse), [x, inverses], np.int8, clamp=(-127, 127)
    )
    return _Quantized(codes, ir.elementwise(lambda peak: peak * (1 / 127), [peaks], np.float32), None)


def _asymmetric(x: Node, axes: tuple[int, ...]) -> _Quantized:
    def zero_point(low: Scalar, inverse: Scalar) -> Scalar:
        return f.clip(_rounded(-128 - low * inverse), -128, 127)

    def code(value: Scalar, inverse: Scalar, zero: Scalar) -> Scalar:
        return _rounded(value * inverse) + zero

    lows = kept(ir.reduce(Combine.MINIMUM, [x], axes, np.float32, finish=lambda v: f.minimum(v, 0)), x, axes)
    highs = kept(ir.reduce(Combine.MAXIMUM, [x], axes, np.float32, finish=lambda v: f.maximum(v, 0)), x, axes)
    scales = division.quotient(
        ir.elementwise(operator.sub, [highs, lows], np.float32), ir.constant(255, np.float32)
    )
    inverses = division.quotient(ir.constant(1, np.float32), scales)
    zeros = ir.elementwise(zero_point, [lows, inverses], np.int8)
    return _Quantized(ir.elementwise(code, [x, inverses, zeros], np.int8, saturate=True), scales, zeros)


def _rounded(x: Scalar) -> Scalar:
    """With ties away from zero. A NaN, which data of only zeros gives, becomes 0."""
    return f.to_integer(x + functions.copy_sign(f.constant(_BELOW_HALF, is_float=True), x))


def _centred_sums(sums: Sums, codes: Node, zeros: Node, w: Node) -> Node:
    axes = summed_axes(sums, w)
    if w.data is None:
        weights = ir.reduce(Combine.SUM, [w], axes, np.int32)
    else:
        weights = ir.constant(w.data.sum(axes, np.int32))
    if isinstance(sums, Convolving):
        codes = _padded(codes, zeros, sums.window)
        window = Window(
            *(a._replace(size=a.before + a.size + a.after, before=0, after=0) for a in sums.window)
        )
        sums = sums._replace(window=window)
    elif weights.ndim > 1:
        weights = weights[..., None, :]

    def excess(zero: Scalar, weight: Scalar, *total: Scalar) -> Scalar:
        return sum(total, zero * -weight)

    if zeros.size == 1 and weights.ndim == 1:  # The array adds it, as a bias.
        return sums(codes, w, ir.elementwise(excess, [zeros.reshape(()), weights], np.int32), np.int32)
    return ir.elementwise(excess, [zeros, weights, sums(codes, w, None, np.int32)], np.int32)


def _padded(images: Node, zeros: Node, window: Window) -> Node:
    """Each image with its own zero point around it."""
    for axis in (2, 1):
        before, after = (
            zeros.broadcast_to((*images.shape[:axis], width, *images.shape[axis + 1 :]))
            for width in (window[axis - 1].before, window[axis - 1].after)
        )
        images = ir.concatenate([part for part in (before, images, after) if part.size], axis)
    return images
