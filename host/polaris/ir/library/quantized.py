"""Arithmetic on quantized integers, exact to TFLite's. Clamps are in stored values.

A result that is out of range saturates. TFLite's own left shifts and sums wrap to int32 first, at extreme
scales, and `wrap` asks for that.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from polaris import ir
from polaris._quant import Quant
from polaris.ir import Combine, Node, fixed_point
from polaris.ir.builder import Clamp
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import rescaling
from polaris.ir.library.sums import exact_total
from polaris.ir.library.wide import WORD_BOUND, Wide, bit_field, reach
from polaris.ir.operators.base import broadcast
from polaris.ir.requantization import quantize_multiplier, quantize_multipliers

_Binary = Callable[[Scalar, Scalar], Scalar]

_LEAST_SAVED_STEPS = 2048
"""For one lane. Fewer would not pay for another command, with the loads of its program and table."""


def binary(
    name: str, a: Node, b: Node, quants: Sequence[Quant], clamp: Clamp = None, *, wrap: bool = False
) -> Node:
    """`add`, `subtract`, `multiply`, `minimum` or `maximum`, for operands of up to 16 bits.

    `quants` are for `a`, `b` and the result.
    """
    lhs, rhs, target = quants
    if name in ("add", "subtract"):
        formula = _sum(operator.add if name == "add" else operator.sub, lhs, rhs, target, wrap)
    elif name != "multiply":
        formula = _choice({"minimum": f.minimum, "maximum": f.maximum}[name], lhs, rhs, target, wrap)
    elif wrap or _reach(lhs) * _reach(rhs) < WORD_BOUND:
        return _product(a, b, quants, clamp, wrap)
    else:
        ratio = quantize_multiplier(lhs.scale * rhs.scale / target.scale)
        return _rescaled(_wide_product(a, b, lhs, rhs), ratio, target, clamp)
    return ir.elementwise(formula, [a, b], target.dtype, saturate=True, clamp=clamp)


def compare(
    relation: Callable[[Any, Any], Any],
    a: Node,
    b: Node,
    *,
    left_shift: int,
    offsets: Sequence[int],
    multipliers: Sequence[int],
    shifts: Sequence[int],
    wrap: bool = False,
) -> Node:
    """Compares `scale_by((q + offset) << left_shift, multiplier, shift)` of `a` and of `b`."""
    sides = list(zip((a, b), offsets, multipliers, shifts, strict=True))

    def formula(*values: Scalar) -> Scalar:
        pairs = zip(values, sides, strict=True)
        return relation(
            *(in_common_unit(q, x.dtype, offset, left_shift, *by) for q, (x, offset, *by) in pairs)
        )

    def unbounded(x: Node, offset: int, multiplier: int, shift: int) -> Wide:
        total, bits = rescaling.scaled_exactly(_centred(x, -offset), multiplier, left_shift, -shift)
        return total.floor_shift(bits)

    if wrap or all(reach(x.dtype, -offset) << left_shift < WORD_BOUND for x, offset, *_ in sides):
        return ir.elementwise(formula, [a, b], bool)
    difference = (unbounded(*sides[0]) + unbounded(*sides[1]).times(-1)).saturated()
    shape = broadcast(a.shape, b.shape)
    return ir.elementwise(lambda gap: relation(gap, 0), [difference], bool).broadcast_to(shape)


def requantize(x: Node, source: Quant, target: Quant, clamp: Clamp = None, *, wrap: bool = False) -> Node:
    """The same real values in another type. Either may have a scale for each index of an axis."""
    fits_lane = wrap or x.dtype.itemsize < 4 or not source.zero_point
    if fits_lane and source.axis is None and target.axis is None:
        return ir.elementwise(
            lambda q: _in_type(q, source, target, wrap), [x], target.dtype, saturate=True, clamp=clamp
        )
    ratios = source._scales_for(x.shape).astype(np.float64) / target._scales_for(x.shape)
    return _rescaled(
        _centred(x, source.zero_point), quantize_multipliers(ratios), target, clamp
    ).broadcast_to(x.shape)


def mean(x: Node, axes: Sequence[int], source: Quant, target: Quant, *, wrap: bool = False) -> Node:
    """The mean over `axes`, with the division folded into the multiplier."""
    count = math.prod(x.shape[axis] for axis in axes)
    multiplier, exponent = quantize_multiplier(source.scale / target.scale)
    extra_bits = min(count.bit_length() - 1, 32, 31 + exponent)
    ratio, bound = ((multiplier << extra_bits) // count, exponent - extra_bits), count * _reach(source)

    def finish(total: Scalar) -> Scalar:
        return _stored(total - count * source.zero_point, bound, ratio, target, wrap)

    if wrap or bound < WORD_BOUND:
        return ir.reduce(Combine.SUM, [x], axes, target.dtype, finish=finish, saturate=True)
    shape = [length for axis, length in enumerate(x.shape) if axis not in axes]
    return _rescaled(exact_total(x, axes, source.zero_point), ratio, target, None).broadcast_to(shape)


def _sum(combine: _Binary, lhs: Quant, rhs: Quant, target: Quant, wrap: bool) -> _Binary:
    headroom_bits = 20 if lhs.dtype.itemsize == rhs.dtype.itemsize == 1 else 15
    common = 2 * max(lhs.scale, rhs.scale)
    ratio = quantize_multiplier(common / (2**headroom_bits * target.scale))
    bound = (max(_reach(lhs), _reach(rhs)) << headroom_bits) + 2

    def side(q: Scalar, quant: Quant) -> Scalar:
        return in_common_unit(
            q, quant.dtype, -quant.zero_point, headroom_bits, *quantize_multiplier(quant.scale / common)
        )

    return lambda a, b: _stored(combine(side(a, lhs), side(b, rhs)), bound, ratio, target, wrap)


def _product(a: Node, b: Node, quants: Sequence[Quant], clamp: Clamp, wrap: bool) -> Node:
    lhs, rhs, target = quants
    ratio, bound = quantize_multiplier(lhs.scale * rhs.scale / target.scale), _reach(lhs) * _reach(rhs)
    size = math.prod(broadcast(a.shape, b.shape))

    def centred_early(x: Node, zero: int) -> tuple[Node, int]:
        """A byte that is used many times has its zero point taken off once, which saves a step for each."""
        if not zero or x.dtype.itemsize > 1 or size - x.size < _LEAST_SAVED_STEPS:
            return x, zero
        if x.data is not None:
            return ir.constant(x.data.astype(np.int16) - zero, np.int16), 0
        return ir.elementwise(lambda q: q - zero, [x], np.int16), 0

    def formula(first: Scalar, second: Scalar) -> Scalar:
        return _stored((first - a_zero) * (second - b_zero), bound, ratio, target, wrap)

    (a, a_zero), (b, b_zero) = centred_early(a, lhs.zero_point), centred_early(b, rhs.zero_point)
    return ir.elementwise(formula, [a, b], target.dtype, saturate=True, clamp=clamp)


def _wide_product(a: Node, b: Node, lhs: Quant, rhs: Quant) -> Wide:
    """With each byte of the second factor in turn."""

    def part(start: int, stop: int | None) -> Wide:
        def formula(first: Scalar, second: Scalar) -> Scalar:
            return (first - lhs.zero_point) * bit_field(second - rhs.zero_point, start, stop)

        return Wide.of(ir.elementwise(formula, [a, b], np.int32), _reach(lhs) << 8, start)

    return part(0, 8) + part(8, None)


def _choice(choose: _Binary, lhs: Quant, rhs: Quant, target: Quant, wrap: bool) -> _Binary:
    return lambda a, b: choose(_in_type(a, lhs, target, wrap), _in_type(b, rhs, target, wrap))


def in_common_unit(
    q: Scalar, dtype: np.dtype, offset: int, left_shift: int, multiplier: int, shift: int
) -> Scalar:
    """An operand of a sum or comparison in their common unit. For a byte, that is one look-up."""
    if dtype.itemsize > 1:
        return f.scale_by((q + offset) << left_shift, multiplier, shift)
    centred = np.arange(256).astype(dtype).astype(np.int64) + offset
    return f.look_up(fixed_point.scale_by(centred << left_shift, multiplier, shift), q)


def _in_type(q: Scalar, source: Quant, target: Quant, wrap: bool) -> Scalar:
    """A value of `source`, as an int32 with the scale and zero point of `target`."""
    bound = _reach(source)
    if source.scale == target.scale and bound + abs(target.zero_point) < WORD_BOUND // 2:
        return q + (target.zero_point - source.zero_point)
    return _stored(
        q - source.zero_point, bound, quantize_multiplier(source.scale / target.scale), target, wrap
    )


def _stored(steps: Scalar, bound: int, ratio: tuple[int, int], target: Quant, wrap: bool) -> Scalar:
    """Rescales a number that is within `bound` of zero, and adds the zero point."""
    multiplier, exponent = ratio
    if wrap and exponent > 0 and bound << exponent >= WORD_BOUND:
        steps, bound, exponent = steps << exponent, WORD_BOUND, 0
    return rescaling.scaled(steps, multiplier, exponent, zero=target.zero_point, bound=min(bound, WORD_BOUND))


def _rescaled(x: Wide, ratio: tuple[Any, Any], target: Quant, clamp: Clamp) -> Node:
    return rescaling.rescale(x, *ratio, target.dtype, zero=target.zero_point, clamp=clamp)


def _centred(x: Node, zero: int) -> Wide:
    return Wide((Wide.of(x) + Wide.constant(-zero)).parts, reach(x.dtype, zero))


def _reach(quant: Quant) -> int:
    return reach(quant.dtype, quant.zero_point)
