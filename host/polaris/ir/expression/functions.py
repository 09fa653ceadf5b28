"""Functions of float32 values, for use in formulas.

Each has a relative error of at most 1e-5 wherever its result is a normal float32, and NumPy's results for
values that are not finite. Those that only round are exact. `sin` and `cos` state their own error.
"""

import math
from collections.abc import Sequence

import numpy as np

from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar

_EXPONENT_ONE, _EXPONENT_BIAS, _EXPONENT_MASK, _SIGN_BIT = 1 << 23, 127, 0xFF << 23, 1 << 31
_ROUNDER = 1.5 * 2**23
"""Adding this to a small float leaves the nearest integer in the low bits of the sum."""

_RECIPROCAL_SEED, _INVERSE_ROOT_SEED = 0x7EF311C7, 0x5F3759DF
"""A float's bits are roughly its logarithm: these less the bits, or half of them, err by 5.1% and 3.5%."""

_LN2_UPPER = 710 / 1024
"""So short that its product with any exponent is exact."""
_ROOT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))

_QUARTER_TURN = 1 << 30
_TURNS_IN_A_RADIAN = 0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E410
"""2**192 / (2 * pi)."""
_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in reversed(range(6)))  # Taylor's, in x**2: 6e-8.

# Minimax fits in relative error, highest power first.
_EXP = (0.00829023, 0.04189839, 0.1666764, 0.49999146, 0.9999997, 1.0)  # Within ln(2) / 2 of zero: 9e-8.
# log(1 + x) / x, to 1.3e-6: for 1 + x within a factor of sqrt(2) of 1, and for x from 0 to 1.
_LOG_NEAR_ONE = (0.11896102, -0.18667853, 0.2049633, -0.24909744, 0.33314508, -0.50001115, 1.000001)
_LOG_UP_TO_TWO = (0.014141017, -0.06640178, 0.14922385, -0.2350386, 0.33109447, -0.49986964, 0.99999875)
# Quotients of polynomials. The first two are in x**2.
_TANH = (3.7582042e-06, 0.0022438057, 0.12268254, 1.0), (0.00013856411, 0.02092495, 0.45600757, 1.0)
_TANH_LIMIT = 7.5  # Up to here, the quotient is within 2e-6 of tanh(x) / x.
_ERF = (
    (0.0011338032, 0.04635397, 0.1653255, 1.1283827),
    (3.7759735e-05, 0.0107835485, 0.10079959, 0.47991917, 1.0),
)
_ERF_LIMIT = 3.65  # Up to here, it is within 4e-6 of erf(x) / x.
_NORMAL_TAIL = (
    (0.016917665, 0.1189826, 0.36101437, 0.49999982),
    (0.042411607, 0.29803392, 0.950809, 1.5198953, 1.0),
)
"""The normal distribution's share above x, times exp(x**2 / 2): to 4e-7, for x from 0 to 13.5."""


def ceil(x: Scalar) -> Scalar:
    return -f.floor(-x)


def round_to_even(x: Scalar) -> Scalar:
    """NumPy's `rint`. Floats from 2**23 up have no fraction, so a sum with that power rounds it away."""
    size = abs(x)
    rounder = f.where(size < 2.0**23, 2.0**23, 0.0)
    return copy_sign(size + rounder - rounder, x)


def truncate(x: Scalar) -> Scalar:
    return copy_sign(f.floor(abs(x)), x)


def sign(x: Scalar) -> Scalar:
    """-1, 0 or 1, of an integer too. A NaN stays one."""
    return f.where(x > 0, 1.0, f.where(x < 0, -1.0, abs(x))) if x.is_float else f.clip(x, -1, 1)


def copy_sign(size: Scalar, x: Scalar) -> Scalar:
    """`size`, which is not negative, with the sign of `x`."""
    return f.from_bits((f.to_bits(x) & _SIGN_BIT) | f.to_bits(size))


def power_of_two(exponent: Scalar) -> Scalar:
    """For an integer from -126 to 127."""
    return f.from_bits((exponent + _EXPONENT_BIAS) * _EXPONENT_ONE)


def upper_half(x: Scalar) -> Scalar:
    """The first 12 of the 24 bits of `x`. A product of two such halves, or of what they leave, is exact."""
    return f.from_bits(f.to_bits(x) & (-1 << 12))


def reciprocal(x: Scalar) -> Scalar:
    """`1 / x` to about the last bit, for `abs(x)` from 2**-125 to 2**125."""
    guess = _rough_reciprocal(x)
    return (1 - x * guess) * guess + guess


def divide(a: Scalar, b: Scalar) -> Scalar:
    size = abs(b)
    factor = f.where(size < 2.0**-64, 2.0**32, f.where(size > 2.0**64, 2.0**-32, 1.0))
    b = b * factor
    return a * factor * f.where(b * 2 == b, _swap_zero_and_infinity(b), reciprocal(b))


def sqrt(x: Scalar) -> Scalar:
    moved, root, half_inverse = _roots(x)
    root = ((moved - root * root) * half_inverse + root) * f.where(x < 1, 2.0**-32, 2.0**32)
    return f.where(x < 0, math.nan, f.where(x * 2 == x, x, root))


def rsqrt(x: Scalar) -> Scalar:
    """`1 / sqrt(x)`."""
    _, root, half_inverse = _roots(x)
    half_inverse = (0.5 - root * half_inverse) * half_inverse + half_inverse
    inverse = half_inverse * f.where(x < 1, 2.0**33, 2.0**-31)
    return f.where(x < 0, math.nan, f.where(x * 2 == x, _swap_zero_and_infinity(x), inverse))


def exp(x: Scalar) -> Scalar:
    near_zero, twos = _exp_parts(f.clip(x, -104, 89))
    return scaled_exp(near_zero, twos)


def scaled_exp(near_zero: Scalar, twos: Scalar) -> Scalar:
    """`exp(near_zero) * 2**twos`, for a float within ln(2) / 2 of zero and an integer within 250.

    The power of two goes on in two halves, so that the result overflows and underflows as it should.
    """
    first = f.rounding_shift(twos, 1)
    return polynomial(_EXP, near_zero) * power_of_two(first) * power_of_two(twos - first)


def expm1(x: Scalar) -> Scalar:
    """`exp(x) - 1`, with the precision of small results kept."""
    near_zero, twos = _exp_parts(f.clip(x, -30, 89))
    half_power = power_of_two(twos - 1)  # The whole power may overflow where the result does not.
    return (polynomial(_EXP[:-1], near_zero) * near_zero * half_power + (half_power - 0.5)) * 2


def log(x: Scalar) -> Scalar:
    excess, twos = log_parts(x)
    return _log_of_parts(x, excess, twos)


def log1p(x: Scalar) -> Scalar:
    """`log(1 + x)`, with the precision of small results kept."""
    excess, twos = log_parts(x + 1)
    return _log_of_parts(x + 1, f.where(twos == 0, x, excess), twos)


def log_parts(x: Scalar) -> tuple[Scalar, Scalar]:
    """Floats such that a positive `x` is `(1 + excess) * 2**twos`, with the first factor nearest to 1."""
    is_small = x < 2.0**-64  # And so perhaps subnormal.
    bits = f.to_bits(x * f.where(is_small, 2.0**32, 1.0))
    exponent = (bits - _ROOT_HALF_BITS) & -_EXPONENT_ONE
    twos = f.to_float(exponent - is_small * (32 * _EXPONENT_ONE)) * (1 / _EXPONENT_ONE)
    return f.from_bits(bits - exponent) - 1, twos


def tanh(x: Scalar) -> Scalar:
    return _odd_quotient(_TANH, f.clip(x, -_TANH_LIMIT, _TANH_LIMIT))


def erf(x: Scalar) -> Scalar:
    return _odd_quotient(_ERF, f.clip(x, -_ERF_LIMIT, _ERF_LIMIT))


def sigmoid(x: Scalar) -> Scalar:
    small = _exp_of_minus_size(x)
    return reciprocal(small + 1) * f.where(x < 0, small, 1.0)


def softsign(x: Scalar) -> Scalar:
    x = f.clip(x, -(2.0**30), 2.0**30)
    return f.clip(x * reciprocal(abs(x) + 1), -1, 1)


def softplus(x: Scalar) -> Scalar:
    """`log(1 + exp(x))`."""
    small = _exp_of_minus_size(x)
    return polynomial(_LOG_UP_TO_TWO, small) * small + f.maximum(x, 0)


def silu(x: Scalar) -> Scalar:
    """`x * sigmoid(x)`."""
    return sigmoid(x) * f.maximum(x, -104)


def hard_swish(x: Scalar) -> Scalar:
    """`x * clip(x + 3, 0, 6) / 6`."""
    x = f.maximum(x, -3)
    return f.minimum(x + 3, 6) * (1 / 6) * x


def leaky_relu(x: Scalar, alpha: float) -> Scalar:
    return f.where(x > 0, x, x * alpha)


def elu(x: Scalar, alpha: float = 1.0) -> Scalar:
    """`x` above zero, and `alpha * (exp(x) - 1)` elsewhere."""
    return f.where(x > 0, x, expm1(x) * alpha)


def gelu(x: Scalar) -> Scalar:
    """`x` times the normal distribution's share below `x`."""
    size = f.minimum(abs(x), 15)
    numerator, denominator = (polynomial(coefficients, size) for coefficients in _NORMAL_TAIL)
    tail = numerator * size * _rough_reciprocal(denominator) * _small_exp(size * size * -0.5)
    return f.maximum(x, 0) - tail


def gelu_tanh(x: Scalar) -> Scalar:
    """The approximation `x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2`.

    That is `x * sigmoid(g(x))` for a cubic `g`. Far below zero, the rounding of `g` would show in its
    exponential. So a table gives that for the nearest sixteenth, and the lanes work out what is left.
    """
    linear = 2 * math.sqrt(2 / math.pi)
    cubic = 0.044715 * linear
    sixteenths = np.arange(256) / 16
    table = np.exp(-linear * sixteenths - cubic * sixteenths**3) * 2.0**32

    size = f.minimum(abs(x), 11)
    rounded = size + _ROUNDER / 16
    near = rounded - _ROUNDER / 16
    rest = (((near + size) * size + near * near) * cubic + linear) * (near - size)
    small = _small_exp(rest) * f.look_up(table, f.to_bits(rounded))
    return f.maximum(x, 0) - _rough_reciprocal(small + 2.0**32) * (small * size)


def sin(x: Scalar) -> Scalar:
    """Within 3e-7 of the true result, for every float."""
    return f.where(abs(x) < 2.0**-6, x * x * x * (-1 / 6) + x, _sine_of_turns(_turns(x)) + x * 0)


def cos(x: Scalar) -> Scalar:
    """Within 3e-7 of the true result, for every float."""
    return _sine_of_turns(_turns(x) + _QUARTER_TURN) + x * 0


def polynomial(coefficients: Sequence[float], x: Scalar) -> Scalar:
    """By Horner's rule, which takes a step for each power. The highest comes first."""
    total = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        total = total * x + coefficient
    return total


def _rough_reciprocal(x: Scalar) -> Scalar:
    """Within 1e-6. A Newton step always falls short, so each aims high by half of its worst error."""
    guess = f.from_bits(_RECIPROCAL_SEED - f.to_bits(x))
    for two in (2.00128, 2.000001):
        guess = (two - x * guess) * guess
    return guess


def _roots(x: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """`x` moved well inside the range, and its root and half of the root's inverse, refined together."""
    moved = x * f.where(x < 1, 2.0**64, 2.0**-64)
    inverse = f.from_bits(_INVERSE_ROOT_SEED - f.rounding_shift(f.to_bits(moved), 1))
    root, half_inverse = moved * inverse, inverse * 0.5
    for _ in range(2):
        error = 0.5 - root * half_inverse
        root, half_inverse = root * error + root, half_inverse * error + half_inverse
    return moved, root, half_inverse


def _swap_zero_and_infinity(x: Scalar) -> Scalar:
    return f.from_bits(f.to_bits(x) ^ _EXPONENT_MASK)


def _exp_parts(x: Scalar) -> tuple[Scalar, Scalar]:
    """A float near zero and an integer such that `exp(x) = exp(near_zero) * 2**twos`."""
    rounded = x * math.log2(math.e) + _ROUNDER
    twos = rounded - _ROUNDER
    near_zero = twos * (_LN2_UPPER - math.log(2)) + (twos * -_LN2_UPPER + x)
    return near_zero, f.to_integer(twos)


def _small_exp(x: Scalar) -> Scalar:
    """`exp(x)` in fewer steps, for `x` from -130 to 40."""
    near_zero, twos = _exp_parts(x)
    return polynomial(_EXP, near_zero) * power_of_two(twos + 64) * 2.0**-64


def _exp_of_minus_size(x: Scalar) -> Scalar:
    """`exp(-abs(x))`, which cannot overflow, and keeps the precision of small results."""
    return _small_exp(f.maximum(f.from_bits(f.to_bits(x) | _SIGN_BIT), -104))


def _log_of_parts(x: Scalar, excess: Scalar, twos: Scalar) -> Scalar:
    finite = polynomial(_LOG_NEAR_ONE, excess) * excess + twos * math.log(2)
    return f.where(x > 0, f.where(x < math.inf, finite, x), f.where(x == 0, -math.inf, math.nan))


def _turns(x: Scalar) -> Scalar:
    """The angle `x` less its whole turns, in units of 2**-32 of a turn. After Payne and Hanek.

    `x` is an integer times a power of two. Tables hold the fraction of a turn of each power, to 63 bits.
    """
    bits = f.to_bits(x)
    exponent = f.rounding_shift(bits & _EXPONENT_MASK, 23)
    mantissa = (bits & (_EXPONENT_ONE - 1)) | _EXPONENT_ONE
    parts = [(_TURNS_IN_A_RADIAN << field) >> (_EXPONENT_BIAS + 23 + 192 - 63) for field in range(256)]
    upper = np.array([(part >> 31) % 2**32 for part in parts])
    lower = np.array([part % 2**31 for part in parts])
    turns = f.look_up(upper, exponent) * mantissa + f.doubling_high_mul(f.look_up(lower, exponent), mantissa)
    return f.where(bits < 0, -turns, turns)


def _sine_of_turns(turns: Scalar) -> Scalar:
    """The half turn beyond a quarter either way is a mirror image of the half within."""
    near = f.where(turns + _QUARTER_TURN < 0, _SIGN_BIT - turns, turns)
    angle = f.to_float(near) * (math.pi / 2**31)
    return f.clip(polynomial(_SINE, angle * angle) * angle, -1, 1)


def _odd_quotient(fit: Sequence[Sequence[float]], x: Scalar) -> Scalar:
    square = x * x
    numerator, denominator = (polynomial(coefficients, square) for coefficients in fit)
    return f.clip(numerator * x * _rough_reciprocal(denominator), -1, 1)
