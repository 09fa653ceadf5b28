"""Floats scaled by a statistic over some of their axes, none of which may be empty.

Each result has the type of `x`. A `gain` and a `bias` broadcast to `x`.
"""

import functools
import math
import operator
from collections.abc import Sequence

import numpy as np

from polaris import ir
from polaris.ir import Combine, Node
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.expression import Formula
from polaris.ir.expression.formula import Scalar
from polaris.ir.library.reductions import kept, reduce_axes


def layer_norm(
    x: Node, axes: Sequence[int], epsilon: float, gain: Node | None = None, bias: Node | None = None
) -> Node:
    """`(x - mean) / sqrt(variance + epsilon) * gain + bias`."""
    means = kept(reduce_axes("mean", x, axes, np.float32), x, axes)
    centred = ir.elementwise(operator.sub, [x, means], np.float32)
    return _scaled(centred, _inverse_rms(centred, axes, epsilon), gain, bias, x.dtype)


def rms_norm(x: Node, axes: Sequence[int], epsilon: float, gain: Node | None = None) -> Node:
    """`x / sqrt(mean(x**2) + epsilon) * gain`."""
    return _scaled(x, _inverse_rms(x, axes, epsilon), gain, None, x.dtype)


def l2_normalize(x: Node, axes: Sequence[int], least_norm: float) -> Node:
    """`x / max(sqrt(sum(x**2)), least_norm)`."""

    def inverse(total: Scalar) -> Scalar:
        return f.minimum(functions.rsqrt(total), 1 / least_norm) if least_norm else functions.rsqrt(total)

    return _scaled(x, _of_squares(x, axes, inverse), None, None, x.dtype)


def log_softmax(x: Node, axes: Sequence[int]) -> Node:
    """`x - log(sum(exp(x)))`."""
    peaks, logs = _peaks_and_logs(x, axes)
    return ir.elementwise(lambda value, peak, log: value - peak - log, [x, peaks, logs], x.dtype)


def log_sum_exp(x: Node, axes: Sequence[int]) -> Node:
    """`log(sum(exp(x)))`, without `axes`."""

    def joined(peak: Scalar, log: Scalar) -> Scalar:
        return f.where(abs(peak) < math.inf, peak + log, peak)

    shape = [count for axis, count in enumerate(x.shape) if axis not in axes]
    return ir.elementwise(joined, _peaks_and_logs(x, axes), x.dtype).reshape(shape)


def _peaks_and_logs(x: Node, axes: Sequence[int]) -> tuple[Node, Node]:
    """The peak's own exponential is left out of the sum, where it would swamp the others."""

    def below_peak(value: Scalar, peak: Scalar) -> Scalar:
        return functions.exp(f.where(value - peak == 0, -math.inf, value - peak))

    peaks = kept(reduce_axes("max", x, axes, np.float32), x, axes)
    others = reduce_axes("sum", ir.elementwise(below_peak, [x, peaks], np.float32), axes, np.float32)
    ties = ir.reduce(Combine.SUM, [x, peaks], axes, np.int32, term=operator.eq)
    logs = ir.elementwise(
        lambda rest, n: functions.log1p(f.to_float(n - 1) + rest), [others, ties], np.float32
    )
    return peaks, kept(logs, x, axes)


def _inverse_rms(x: Node, axes: Sequence[int], epsilon: float) -> Node:
    share = 1 / math.prod(x.shape[axis] for axis in axes)
    return _of_squares(x, axes, lambda total: functions.rsqrt(total * share + epsilon))


def _of_squares(x: Node, axes: Sequence[int], finish: Formula) -> Node:
    return kept(ir.reduce(Combine.SUM, [x], axes, np.float32, term=lambda v: v * v, finish=finish), x, axes)


def _scaled(x: Node, factors: Node, gain: Node | None, bias: Node | None, dtype: np.dtype) -> Node:
    if bias is None:
        terms = [x, factors] if gain is None else [x, factors, gain]
        return ir.elementwise(lambda *values: functools.reduce(operator.mul, values), terms, dtype)
    if gain is not None:
        x, factors = ir.elementwise(operator.mul, [x, factors], np.float32), gain
    return ir.elementwise(lambda value, factor, bias: value * factor + bias, [x, factors, bias], dtype)
