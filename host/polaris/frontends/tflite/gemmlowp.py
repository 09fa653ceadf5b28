"""TFLite's 32-bit fixed-point routines, which come from gemmlowp, as formulas for the lanes.

A step's shift is fixed, so where a routine shifts by an amount that it has worked out, these carry the power
of two and multiply. A number in Qn has `n` integer bits, and counts units of `2**(n - 31)`.
"""

import math

import numpy as np

from polaris import ir
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.expression.formula import doubling_high_mul as mul
from polaris.ir.fixed_point import fixed

_MAX_WORD = (1 << 31) - 1
_HALF = 1 << 30


def floor_shift(x: Scalar, bits: int) -> Scalar:
    """`x >> bits`."""
    return f.rounding_shift(x & -(1 << bits), bits)


def shift_right(x: Scalar, unit: Scalar) -> Scalar:
    """`rounding_shift(x, bits)` for `abs(x)` under 2**30, where `unit` is `2**(30 - bits)`."""
    return mul(x * 2 - (x < 0), unit)


def normalized(x: Scalar) -> Scalar:
    """A positive `x`, shifted left until it is from 1/2 up to 1 in Q0."""
    return x * f.headroom(x * 2)


def half_reciprocal(x: Scalar) -> Scalar:
    """`1 / (2 * x)` for `x` from 1/2 up to 1, in Q0: `one_over_one_plus_x_for_x_in_0_1` of `2 * x - 1`."""
    guess = mul(x, fixed(-32 / 17, 2)) + fixed(48 / 17, 2)
    for _ in range(3):
        guess = mul(guess, fixed(1, 2) - mul(x, guess)) * 4 + guess
    return _doubled(guess)


def _doubled(x: Scalar) -> Scalar:
    """Saturating, for `x` that is not negative."""
    return f.minimum(_MAX_WORD - x, x) + x


def inverse_root(x: Node) -> tuple[Node, Node]:
    """A multiplier in Q0 and a power of two, such that `1 / sqrt(x)` is `multiplier * power / 2**12`.

    It equals `GetInvSqrtQuantizedMultiplierExp`. `x` is an int32, and below 2 it counts as 1.
    """

    def root_of_gain(x: Scalar) -> Scalar:
        """Twice the power of two whose square moves `x` to between 2**27 and 2**29."""
        root = f.where(x < 1 << 29, 2, 1)
        for bits in (8, 4, 2, 1):
            factor = f.where(x < 1 << (29 - 2 * bits), 1 << bits, 1)
            x, root = x * factor * factor, root * factor
        return root

    def newton(x: Scalar, root: Scalar) -> Scalar:
        once = f.where(root == 1, floor_shift(x, 3), mul(root * root, 1 << 28) * x)
        half_x, guess = f.rounding_shift(once, 1), f.constant(fixed(1, 3), is_float=False)
        for _ in range(5):
            cube = mul(mul(guess, guess), guess) << 6
            guess = (mul(guess, fixed(1.5, 3)) - mul(half_x, cube)) << 3
        return mul(guess, fixed(math.sqrt(0.5)))

    def multiplier(x: Scalar, estimate: Scalar, root: Scalar) -> Scalar:
        return f.where(x > 1, estimate * f.maximum(floor_shift(root, 12), 1), _MAX_WORD)

    positive = ir.elementwise(lambda x: f.maximum(x, 1), [x], np.int32)
    roots = ir.elementwise(root_of_gain, [positive], np.int32)
    estimates = ir.elementwise(newton, [positive, roots], np.int32)
    powers = ir.elementwise(lambda root: f.minimum(root, 1 << 12), [roots], np.int32)
    return ir.elementwise(multiplier, [positive, estimates, roots], np.int32), powers


def logarithm(x: Node) -> Node:
    """In Q5, for `x` of at least 1 in Q12. It equals `log_x_for_x_greater_than_or_equal_to_1`.

    `x` is split into a factor near `2**(-1/4)` and a power of `sqrt(2)`. The logarithm of the factor is a
    quotient of polynomials.
    """
    root_half, centre = fixed(math.sqrt(0.5)), 2**-0.25

    def is_upper(x: Scalar) -> Scalar:
        """Whether `x / sqrt(2)` has as many bits as `x`."""
        return mul(x, root_half) * f.headroom(x * 2) >= _HALF

    def factor(x: Scalar) -> Scalar:
        moved = normalized(x)
        return f.minimum(_doubled(mul(moved, root_half)), f.where(is_upper(x), moved, _MAX_WORD))

    def log_of_power(x: Scalar) -> Scalar:
        quarters = is_upper(x) * 2 + 1
        for bit in range(20, 31):
            quarters = (x >= 1 << bit) * 4 + quarters
        return mul(quarters * fixed(1 / 4, 6), fixed(math.log(2)))

    def denominator(r: Scalar) -> Scalar:
        p, q = mul(r - _HALF + fixed(centre) - _HALF, _HALF) + _HALF, (r - fixed(centre)) * 2
        inner = mul(mul(q, q), fixed(1 / 20 / centre)) + q + fixed(2 * centre - 1 / centre)
        return half_reciprocal(floor_shift(mul(p, inner) + mul(q, fixed(1 / 4 / centre)), 1) + _HALF)

    def total(r: Scalar, reciprocal: Scalar, base: Scalar) -> Scalar:
        q = (r - fixed(centre)) * 2
        numerator = mul(q, r) + mul(mul(q, mul(q, q)), fixed(11 / 240 / centre))
        return (mul(f.rounding_shift(numerator, 6), reciprocal) + base) * 2

    factors, bases = (ir.elementwise(part, [x], np.int32) for part in (factor, log_of_power))
    return ir.elementwise(total, [factors, ir.elementwise(denominator, [factors], np.int32), bases], np.int32)
