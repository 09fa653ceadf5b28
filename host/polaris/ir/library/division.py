"""Quotients and remainders that are exact. The lanes have no divider, so each corrects an estimate.

All of them need the float lanes, even on integers.
"""

import functools
import math

import numpy as np

from polaris import ir
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.formula import Scalar
from polaris.ir.expression.functions import upper_half
from polaris.ir.library import plain

_FRACTION_BITS = 23
_ROUND_BITS = 20
"""How many bits of a quotient one estimate can be trusted for."""
_MAX_EXPONENT_GAP = 253


def quotient(a: Node, b: Node) -> Node:
    """`a / b` as IEEE 754 rounds it, for `floor` or a quantizer to act on. The result is float32.

    An estimate is corrected by its exact remainder. That is enough unless the true quotient lies within
    2**-20 of a last bit from a tie, or it or an operand is outside 2**-100 to 2**100 in size. Even then the
    error is that of `functions.divide`.
    """

    def corrected(estimate: Scalar, left: Scalar, b: Scalar) -> Scalar:
        better = functions.reciprocal(b) * left + estimate
        # A correction that is large or not a number comes of overflow or underflow on the way.
        return f.where(abs(better - estimate) < abs(estimate) * 2.0**-21, better, estimate)

    estimates = ir.elementwise(functions.divide, [a, b], np.float32)
    remainders = ir.elementwise(_remainder, [a, estimates, b], np.float32)
    return ir.elementwise(corrected, [estimates, remainders, b], np.float32)


def floor_divide(a: Node, b: Node) -> Node:
    """NumPy's `a // b`, for two floats or two integers. Integers give 0 where `b` is 0."""

    def of_floats(whole: Scalar, a: Scalar, b: Scalar) -> Scalar:
        left = f.where(whole == 0, a, _remainder(a, whole, b))
        is_over = (left != 0) & (abs(left) < math.inf) & ((left < 0) ^ (b < 0))
        return f.where((abs(a) == math.inf) & (b != 0), math.nan, f.where(is_over, whole - 1, whole))

    def of_integers(whole: Scalar, a: Scalar, b: Scalar) -> Scalar:
        return whole - _has_other_sign(a - whole * b, b)

    if a.dtype.kind == "f":
        return ir.elementwise(
            of_floats, [ir.elementwise(f.floor, [quotient(a, b)], np.float32), a, b], a.dtype
        )
    return ir.elementwise(of_integers, [_integer_quotient(a, b), a, b], a.dtype)


def truncating_divide(a: Node, b: Node) -> Node:
    """C's `a / b` for integers, and 0 where `b` is 0."""
    return plain.astype(_integer_quotient(a, b), a.dtype)


def fmod(a: Node, b: Node) -> Node:
    """NumPy's `fmod`, which has the sign of `a`, for two floats or two integers."""
    if a.dtype.kind == "f":
        return _float_fmod(a, b)
    whole = _integer_quotient(a, b)
    return ir.elementwise(lambda whole, a, b: (a - whole * b) * (b != 0), [whole, a, b], a.dtype)


def mod(a: Node, b: Node) -> Node:
    """NumPy's `a % b`, which has the sign of `b`, for two floats or two integers."""
    return ir.elementwise(
        lambda left, b: f.where(_has_other_sign(left, b), left + b, left), [fmod(a, b), b], a.dtype
    )


def _has_other_sign(left: Scalar, b: Scalar) -> Scalar:
    return ((left < 0) & (b > 0)) | ((left > 0) & (b < 0))


def _integer_quotient(a: Node, b: Node) -> Node:
    """Rounded towards zero. Two estimates, which each fall short, leave it short by at most one."""

    def estimate(a: Scalar, b: Scalar) -> Scalar:
        inverse = functions.reciprocal(f.to_float(b)) * (1 - 2.0**-_ROUND_BITS)
        first = f.to_integer(f.to_float(a) * inverse)
        return f.to_integer(f.to_float(a - first * b) * inverse) + first

    def corrected(whole: Scalar, a: Scalar, b: Scalar) -> Scalar:
        left = a - whole * b
        is_short = f.minimum(-left, left) <= f.minimum(-b, b)  # As negatives, since 2**31 is no int32.
        return (f.where((a ^ b) < 0, -1, 1) * is_short + whole) * (b != 0)

    return ir.elementwise(corrected, [ir.elementwise(estimate, [a, b], np.int32), a, b], np.int32)


def _float_fmod(a: Node, b: Node) -> Node:
    """Long division of the mantissas: each round brings down more of the zeros that follow that of `a`."""

    def reduced(left: Scalar, gap: Scalar, divisor: Scalar, done: int) -> Scalar:
        factor = functions.power_of_two(f.clip(gap - done, 0, _ROUND_BITS))
        whole = f.floor(f.to_float(left) * factor * functions.reciprocal(f.to_float(divisor)) + 0.5)
        return left * f.to_integer(factor) - f.to_integer(whole) * divisor

    def rebuilt(left: Scalar, a: Scalar, b: Scalar) -> Scalar:
        size = f.to_float((left < 0) * _mantissa(b) + left) * 2.0**-_FRACTION_BITS
        exact = functions.copy_sign(size * functions.power_of_two(_exponent(b)), a)
        is_defined = (abs(a) < math.inf) & (abs(b) > 0)
        return f.where(is_defined, f.where(abs(a) < abs(b), a, exact), math.nan)

    gaps = ir.elementwise(lambda a, b: _exponent(a) - _exponent(b), [a, b], np.int32)
    left, divisors = (ir.elementwise(_mantissa, [x], np.int32) for x in (a, b))
    # Rounds that bring nothing down come first, as a subnormal divisor is short, and last.
    for done in (*[_MAX_EXPONENT_GAP] * 2, *range(0, _MAX_EXPONENT_GAP, _ROUND_BITS), _MAX_EXPONENT_GAP):
        left = ir.elementwise(functools.partial(reduced, done=done), [left, gaps, divisors], np.int32)
    return ir.elementwise(rebuilt, [left, a, b], a.dtype)


def _exponent(x: Scalar) -> Scalar:
    """`abs(x)` is `_mantissa(x) * 2**(_exponent(x) - 23)`."""
    return f.maximum(f.rounding_shift(f.to_bits(x) & (0xFF << _FRACTION_BITS), _FRACTION_BITS), 1) - 127


def _mantissa(x: Scalar) -> Scalar:
    one = 1 << _FRACTION_BITS
    return f.minimum((f.to_bits(x) & (one - 1)) | one, f.to_bits(abs(x)))


def _remainder(a: Scalar, estimate: Scalar, b: Scalar) -> Scalar:
    """`a - estimate * b` without the product's rounding, for an estimate of `a / b`. After Dekker."""
    upper, upper_b = upper_half(estimate), upper_half(b)
    lower, lower_b = estimate - upper, b - upper_b
    return a - upper * upper_b - upper * lower_b - lower * upper_b - lower * lower_b
