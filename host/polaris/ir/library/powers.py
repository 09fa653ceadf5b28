"""Powers, which need more steps and streams than one formula has."""

import functools
import math
import operator

import numpy as np

from polaris import ir
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.formula import Scalar
from polaris.ir.expression.functions import upper_half

_LOG2_REST = (
    *(0.09703382, -0.16906334, 0.17205685, -0.1789087, 0.2050435, -0.2404672),
    *(0.2885762, -0.36067414, 0.4808979, -0.7213475, -0.05730496),
)
"""A minimax fit of `log2(1 + x) / x - 1.5`, to 1e-9, for `1 + x` within a factor of sqrt(2) of 1."""

_MAX_MULTIPLIED = 8
"""A whole exponent up to this is repeated multiplication."""


def power(x: Node, y: Node) -> Node:
    """NumPy's `x ** y`, in the type of `x`: of two integers, or of two floats to a relative error of 1e-5."""
    known = 0 if y.data is None or y.size != 1 else y.data.item()
    if known in range(1, _MAX_MULTIPLIED + 1):
        return ir.elementwise(
            lambda base, _: functools.reduce(operator.mul, [base] * int(known)), [x, y], x.dtype
        )
    if x.dtype.kind != "f":
        return _integer_power(x, y)
    # An exponent near 128 is needed to one part in 10**7, which is all that a float has. So the logarithm is
    # kept as two floats: a short one, whose products are exact, and what that leaves.
    log = ir.elementwise(_short_log2, [x], np.float32)
    log_rest = ir.elementwise(_rest_of_log2, [x, log], np.float32)
    size = ir.elementwise(_two_to_the_product, [y, log, log_rest], np.float32)
    signed = ir.elementwise(_with_sign, [size, x, y], np.float32)
    return ir.elementwise(_with_exceptions, [signed, x, y], x.dtype)


def _integer_power(x: Node, y: Node) -> Node:
    """By squaring, a bit of the exponent at a time. A negative exponent gives the fraction, truncated."""

    def with_bit(so_far: Scalar, square: Scalar, exponent: Scalar, bit: int) -> Scalar:
        return f.where((exponent & (1 << bit)) != 0, square, 1) * so_far

    def truncated(wrapped: Scalar, base: Scalar, exponent: Scalar) -> Scalar:
        return f.where((exponent < 0) & (base != 1) & (base != -1), 0, wrapped)

    largest = np.iinfo(y.dtype).max if y.data is None else abs(y.data.astype(np.int64)).max(initial=0)
    result, square = ir.constant(1, np.int32), x
    for bit in range(int(largest).bit_length()):
        result = ir.elementwise(functools.partial(with_bit, bit=bit), [result, square, y], np.int32)
        square = ir.elementwise(lambda value: value * value, [square], np.int32)
    return ir.elementwise(truncated, [result, x, y], x.dtype)


def _short_log2(x: Scalar) -> Scalar:
    excess, twos = functions.log_parts(abs(x))
    return upper_half((functions.polynomial(_LOG2_REST, excess) + 1.5) * excess + twos)


def _rest_of_log2(x: Scalar, log: Scalar) -> Scalar:
    excess, twos = functions.log_parts(abs(x))
    return functions.polynomial(_LOG2_REST, excess) * excess + (excess * 0.5 + (twos - log + excess))


def _two_to_the_product(y: Scalar, log: Scalar, log_rest: Scalar) -> Scalar:
    y = f.clip(y, -(2.0**31), 2.0**31)  # Past here, any base but 1 overflows or underflows.
    upper_y = upper_half(y)
    exponent_rest = (y - upper_y) * log + y * log_rest
    exponent = upper_y * log
    whole = f.floor(f.clip(exponent + exponent_rest, -160, 160) + 0.5)
    fraction = f.clip(exponent - whole + exponent_rest, -1, 1)
    return functions.scaled_exp(fraction * math.log(2), f.to_integer(whole))


def _with_sign(size: Scalar, x: Scalar, y: Scalar) -> Scalar:
    """Also sets the results for a base that is zero or infinite."""
    size = f.where((x * 2 == x) & (y == y), f.where((x == 0) ^ (y > 0), math.inf, 0.0), size)
    is_odd = (f.floor(y) == y) & (f.floor(y * 0.5) * 2 != y)
    return f.where(is_odd, functions.copy_sign(size, x), size)


def _with_exceptions(signed: Scalar, x: Scalar, y: Scalar) -> Scalar:
    """The other cases that C's `pow` lists."""
    is_undefined = (x != x) | ((x < 0) & (x > -math.inf) & (f.floor(y) != y))
    return f.where((y == 0) | (x == 1), 1.0, f.where(is_undefined, math.nan, signed))
