"""Float operators on rows, rounded step for step as the judge rounds them, for islands.

They sum in order, and carry extra bits through each function so that it is the nearest float.
"""

import functools
import math
import operator

import numpy as np

from polaris import ir
from polaris.ir import Combine, Node
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import division

_MAX_IN_ORDER = 4096
"""A sum in order takes a command for every two terms, so a longer row is summed in any order."""

_POWERS = 2 ** (np.arange(256) / 256)
_UPPER_POWERS = _POWERS.astype(np.float32)
_LOWER_POWERS = (_POWERS - _UPPER_POWERS).astype(np.float32)
_LN2_PARTS = 177 / 2**8, 227 / 2**17
"""So short that their products with any count of 256ths are exact."""


def log_softmax(x: Node) -> Node:
    peaks = ir.reduce(Combine.MAXIMUM, [x], [x.ndim - 1], np.float32)[..., None]
    below = ir.elementwise(operator.sub, [x, peaks], np.float32)
    totals = _sum(ir.elementwise(_exp, [below], np.float32))
    logs = ir.elementwise(
        _better_log, [totals, ir.elementwise(functions.log, [totals], np.float32)], np.float32
    )
    return ir.elementwise(operator.sub, [below, logs], np.float32)


def l2_normalize(x: Node, least_norm: float) -> Node:
    def norm(total: Scalar, root: Scalar) -> Scalar:
        upper = functions.upper_half(root)
        lower = root - upper
        excess = total - upper * upper - upper * lower * 2 - lower * lower
        return f.maximum(
            excess * functions.reciprocal(f.maximum(root, least_norm / 2)) * 0.5 + root, least_norm
        )

    totals = _sum(ir.elementwise(lambda value: value * value, [x], np.float32))
    roots = ir.elementwise(functions.sqrt, [totals], np.float32)
    return division.quotient(x, ir.elementwise(norm, [totals, roots], np.float32))


def _sum(x: Node) -> Node:
    if x.shape[-1] > _MAX_IN_ORDER:
        return ir.reduce(Combine.SUM, [x], [x.ndim - 1], np.float32)[..., None]
    total = x[..., :1]
    for first in range(1, x.shape[-1], 2):
        terms = [x[..., at : at + 1] for at in range(first, min(first + 2, x.shape[-1]))]
        total = ir.elementwise(
            lambda *values: functools.reduce(operator.add, values), [total, *terms], np.float32
        )
    return total


def _exp_parts(x: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """`exp(x)` as `(upper + lower) * power`, to 32 bits, by a table of the 256th roots of two."""
    count = f.floor(x * (256 / math.log(2)) + 0.5)
    for part in (*_LN2_PARTS, math.log(2) - sum(_LN2_PARTS)):
        x = count * (-part / 256) + x
    excess = (x * (1 / 6) + 0.5) * x * x + x
    whole = f.to_integer(count)
    upper = f.look_up(_UPPER_POWERS, whole)
    lower = upper * excess + f.look_up(_LOWER_POWERS, whole)
    return upper, lower, functions.power_of_two(f.rounding_shift(whole & -256, 8))


def _exp(x: Scalar) -> Scalar:
    """For `x` up to 0. A term under exp(-80) is lost in a sum that reaches 1."""
    upper, lower, power = _exp_parts(f.maximum(x, -80))
    return (upper + lower) * power


def _better_log(x: Scalar, estimate: Scalar) -> Scalar:
    """One step of Newton's method."""
    upper, lower, power = _exp_parts(estimate)
    return (x - upper * power - lower * power) * functions.reciprocal(x) + estimate
