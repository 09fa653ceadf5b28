"""Arithmetic on quantized integers, exact to TFLite's. Clamps are in stored values."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from polaris._quant import Quant
from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.vector.maps import Clamp, elementwise
from polaris.compiler.codegen.vector.reductions import SUM, reduce
from polaris.compiler.view import View
from polaris.ir import fixed_point
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.requantization import quantize_multiplier

_WORD = np.iinfo(np.int32)

_Binary = Callable[[Scalar, Scalar], Scalar]


def quantized_binary(
    program: Program, name: str, a: View, b: View, out: View, *, quants: Sequence[Quant], clamp: Clamp = None
) -> None:
    """`add`, `subtract`, `multiply`, `minimum` or `maximum`. `quants` are the types of `a`, `b` and `out`."""
    lhs, rhs, target = quants
    if name in ("add", "subtract"):
        formula = _sum(operator.add if name == "add" else operator.sub, lhs, rhs, target)
    elif name == "multiply":
        formula = _product(lhs, rhs, target)
    else:
        formula = _choice({"minimum": f.minimum, "maximum": f.maximum}[name], lhs, rhs, target)
    elementwise(program, formula, [a, b], out, saturate=True, clamp=clamp)


def quantized_compare(
    program: Program,
    relation: Callable[[Any, Any], Any],
    a: View,
    b: View,
    out: View,
    *,
    left_shift: int,
    offsets: Sequence[int],
    multipliers: Sequence[int],
    shifts: Sequence[int],
) -> None:
    """Compares `scale_by((q + offset) << left_shift, multiplier, shift)` of `a` and of `b`."""

    def formula(*values: Scalar) -> Scalar:
        sides = zip(values, (a, b), offsets, multipliers, shifts, strict=True)
        return relation(*(_widened(q, view.dtype, offset, left_shift, *by) for q, view, offset, *by in sides))

    elementwise(program, formula, [a, b], out)


def requantize(
    program: Program, x: View, out: View, *, source: Quant, target: Quant, clamp: Clamp = None
) -> None:
    """The same real values in another type."""

    def formula(q: Scalar) -> Scalar:
        steps = _rescaled(q, source, target)
        return _with_zero_point(steps, target, _reach(source) * source.scale / target.scale)

    elementwise(program, formula, [x], out, saturate=True, clamp=clamp)


def quantized_mean(
    program: Program, x: View, out: View, *, axes: Sequence[int], source: Quant, target: Quant
) -> None:
    """The mean over `axes`, with the division folded into the multiplier."""
    count = math.prod(x.shape[axis] for axis in axes)
    multiplier, exponent = quantize_multiplier(source.scale / target.scale)
    extra_bits = min(count.bit_length() - 1, 32, 31 + exponent)

    def finish(total: Scalar) -> Scalar:
        centred = total - count * source.zero_point
        steps = f.scale_by(centred, (multiplier << extra_bits) // count, exponent - extra_bits)
        return _with_zero_point(steps, target, _reach(source) * source.scale / target.scale)

    limits = np.iinfo(out.dtype)
    reduce(program, SUM, [x], out, axes=axes, finish=finish, clamp=(limits.min, limits.max))


def _sum(combine: _Binary, lhs: Quant, rhs: Quant, target: Quant) -> _Binary:
    headroom_bits = 20 if lhs.dtype.itemsize == rhs.dtype.itemsize == 1 else 15
    common = 2 * max(lhs.scale, rhs.scale)

    def side(q: Scalar, quant: Quant) -> Scalar:
        return _widened(
            q, quant.dtype, -quant.zero_point, headroom_bits, *quantize_multiplier(quant.scale / common)
        )

    def formula(a: Scalar, b: Scalar) -> Scalar:
        steps = f.scale(combine(side(a, lhs), side(b, rhs)), common / (2**headroom_bits * target.scale))
        return _with_zero_point(steps, target, _reach(lhs) * common / target.scale)

    return formula


def _product(lhs: Quant, rhs: Quant, target: Quant) -> _Binary:
    ratio = lhs.scale * rhs.scale / target.scale

    def formula(a: Scalar, b: Scalar) -> Scalar:
        steps = f.scale((a - lhs.zero_point) * (b - rhs.zero_point), ratio)
        return _with_zero_point(steps, target, _reach(lhs) * _reach(rhs) * ratio)

    return formula


def _choice(choose: _Binary, lhs: Quant, rhs: Quant, target: Quant) -> _Binary:
    def formula(a: Scalar, b: Scalar) -> Scalar:
        if lhs == rhs == target:
            return choose(a, b)
        steps = choose(_rescaled(a, lhs, target), _rescaled(b, rhs, target))
        return _with_zero_point(steps, target, _reach(lhs) * max(lhs.scale, rhs.scale) / target.scale)

    return formula


def _widened(q: Scalar, dtype: np.dtype, offset: int, left_shift: int, multiplier: int, shift: int) -> Scalar:
    """An operand of a sum or comparison in their common unit. For a byte, that is one look-up."""
    if dtype.itemsize > 1:
        return f.scale_by(q + offset << left_shift, multiplier, shift)
    centred = np.arange(256).astype(dtype).astype(np.int64) + offset
    return f.look_up(fixed_point.scale_by(centred << left_shift, multiplier, shift), q)


def _rescaled(q: Scalar, source: Quant, target: Quant) -> Scalar:
    centred = q - source.zero_point
    return (
        centred
        if source.scale == target.scale and _reach(source) < 1 << 30
        else f.scale(centred, source.scale / target.scale)
    )


def _with_zero_point(steps: Scalar, target: Quant, reach: float) -> Scalar:
    """Adds the zero point to steps that are at most about `reach` from zero, and never wraps."""
    zero = target.zero_point
    if zero and reach + abs(zero) >= 1 << 30:
        steps = f.minimum(steps, _WORD.max - zero) if zero > 0 else f.maximum(steps, _WORD.min - zero)
    return steps + zero


def _reach(quant: Quant) -> int:
    """More than any stored value's distance from the zero point."""
    return 1 << 8 * quant.dtype.itemsize
