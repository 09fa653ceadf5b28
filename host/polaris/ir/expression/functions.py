"""Functions of float32 values, for use in formulas. Each has a relative error of at most 1e-5."""

import math
from collections.abc import Sequence

from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar

_EXPONENT_ONE, _EXPONENT_BIAS, _EXPONENT_MASK = 1 << 23, 127, 0xFF << 23
_ROUNDER = 1.5 * 2**23
"""Adding this to a small float leaves the nearest integer in the low bits of the sum."""

_RECIPROCAL_SEED, _INVERSE_ROOT_SEED = 0x7EF311C7, 0x5F3759DF
"""A float's bits are roughly its logarithm: these less the bits, or half of them, err by 5.1% and 3.5%."""

_LN2_UPPER = 710 / 1024
"""So short that its product with any exponent is exact."""

# Minimax fits in relative error, highest power first.
_EXP = (0.00829023, 0.04189839, 0.1666764, 0.49999146, 0.9999997, 1.0)  # Within ln(2) / 2 of zero: 9e-8.
_TANH_LIMIT = 7.5  # Up to here, tanh(x) / x is within 2e-6 of this quotient of polynomials in x**2.
_TANH_NUMERATOR = (3.7582042e-06, 0.0022438057, 0.12268254, 1.0)
_TANH_DENOMINATOR = (0.00013856411, 0.02092495, 0.45600757, 1.0)


def reciprocal(x: Scalar) -> Scalar:
    """`1 / x` to about the last bit, for `abs(x)` from 2**-125 to 2**125."""
    guess = _rough_reciprocal(x)
    return (1 - x * guess) * guess + guess


def divide(a: Scalar, b: Scalar) -> Scalar:
    size = abs(b)
    factor = f.where(size < 2.0**-64, 2.0**32, f.where(size > 2.0**64, 2.0**-32, 1.0))
    b = b * factor
    swapped = f.from_bits(f.to_bits(b) ^ _EXPONENT_MASK)  # Zero for infinity, and infinity for zero.
    return a * factor * f.where(b * 2 == b, swapped, reciprocal(b))


def sqrt(x: Scalar) -> Scalar:
    """Refines the root and half its inverse together, on a value moved well inside the range."""
    moved = x * f.where(x < 1, 2.0**64, 2.0**-64)
    inverse = f.from_bits(_INVERSE_ROOT_SEED - f.rounding_shift(f.to_bits(moved), 1))
    root, half_inverse = moved * inverse, inverse * 0.5
    for _ in range(2):
        error = 0.5 - root * half_inverse
        root, half_inverse = root * error + root, half_inverse * error + half_inverse
    root = ((moved - root * root) * half_inverse + root) * f.where(x < 1, 2.0**-32, 2.0**32)
    return f.where(x < 0, math.nan, f.where(x * 2 == x, x, root))


def exp(x: Scalar) -> Scalar:
    """The power of two goes on in two halves, so that the result overflows and underflows as it should."""
    rest, twos = _exp_parts(f.clip(x, -104, 89))
    first = f.rounding_shift(twos, 1)
    return rest * _power_of_two(first) * _power_of_two(twos - first)


def tanh(x: Scalar) -> Scalar:
    x = f.clip(x, -_TANH_LIMIT, _TANH_LIMIT)
    square = x * x
    quotient = (
        _polynomial(_TANH_NUMERATOR, square) * x * _rough_reciprocal(_polynomial(_TANH_DENOMINATOR, square))
    )
    return f.clip(quotient, -1, 1)


def sigmoid(x: Scalar) -> Scalar:
    """From `exp(-abs(x))`, which cannot overflow, and keeps the precision of small results."""
    rest, twos = _exp_parts(f.maximum(f.from_bits(f.to_bits(x) | 1 << 31), -104))
    small = rest * _power_of_two(twos + 64) * 2.0**-64
    return reciprocal(small + 1) * f.where(x < 0, small, 1.0)


def softsign(x: Scalar) -> Scalar:
    x = f.clip(x, -(2.0**30), 2.0**30)
    return f.clip(x * reciprocal(abs(x) + 1), -1, 1)


def _rough_reciprocal(x: Scalar) -> Scalar:
    """Within 1e-6. A Newton step always falls short, so each aims high by half of its worst error."""
    guess = f.from_bits(_RECIPROCAL_SEED - f.to_bits(x))
    for two in (2.00128, 2.000001):
        guess = (two - x * guess) * guess
    return guess


def _exp_parts(x: Scalar) -> tuple[Scalar, Scalar]:
    """A float near 1 and an integer such that `exp(x) = rest * 2**twos`, for `abs(x)` up to 104."""
    rounded = x * math.log2(math.e) + _ROUNDER
    twos = rounded - _ROUNDER
    near_zero = twos * (_LN2_UPPER - math.log(2)) + (twos * -_LN2_UPPER + x)
    return _polynomial(_EXP, near_zero), f.to_integer(twos)


def _power_of_two(exponent: Scalar) -> Scalar:
    return f.from_bits((exponent + _EXPONENT_BIAS) * _EXPONENT_ONE)


def _polynomial(coefficients: Sequence[float], x: Scalar) -> Scalar:
    total = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        total = total * x + coefficient
    return total
