"""Operators that scale elements by a statistic of their neighbours, and softmaxes."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from polaris import ir
from polaris._errors import NotSupportedError
from polaris._quant import Quant
from polaris.frontends.onnx.call import Call, axis_of
from polaris.frontends.onnx.operators.arrange import along, reshaped, transposed
from polaris.frontends.onnx.registry import translates
from polaris.frontends.onnx.values import Computed, Value, quant_of, stored
from polaris.ir import Combine, Node
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import normalizations, powers, quantized, reductions

_PROBABILITY = Quant(2.0**-16, -(1 << 15), np.int16)
"""What the fixed-point softmax gives on the way to the model's own scale."""

_MAX_FIXED_ROW = (1 << 12) - 1
"""The fixed-point softmax has 12 integer bits for a row's sum."""


def _for_channels(parameter: Value, x: Value) -> Node:
    return parameter.node.reshape([-1, *[1] * (x.ndim - 2)])


@translates("LayerNormalization", only={"stash_type": [1]})
def layer_norm(
    op: Call,
    x: Value,
    gain: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Node]:
    axes = range(axis_of(axis, x.ndim), x.ndim)
    means = reductions.kept(reductions.reduce_axes("mean", x.node, axes, np.float32), x.node, axes)
    share = means.size / x.size
    inverse_deviations = ir.reduce(
        Combine.SUM,
        [ir.elementwise(operator.sub, [x.node, means], np.float32)],
        axes,
        np.float32,
        term=lambda centred: centred * centred,
        finish=lambda total: functions.rsqrt(total * share + epsilon),
    )
    y = normalizations.layer_norm(x.node, axes, epsilon, gain.node, bias and bias.node)
    return [y, means, inverse_deviations.reshape(means.shape)]


@translates("RMSNormalization", only={"stash_type": [1]})
def rms_norm(
    op: Call, x: Value, gain: Value, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Node:
    return normalizations.rms_norm(x.node, range(axis_of(axis, x.ndim), x.ndim), epsilon, gain.node)


@translates("InstanceNormalization")
def instance_norm(op: Call, x: Value, gain: Value, bias: Value, *, epsilon: float = 1e-5) -> Node:
    return normalizations.layer_norm(
        x.node, range(2, x.ndim), epsilon, _for_channels(gain, x), _for_channels(bias, x)
    )


@translates("GroupNormalization", only={"stash_type": [1]})
def group_norm(
    op: Call,
    x: Value,
    gain: Value,
    bias: Value,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Node:
    """Before opset 21, the gain and bias are for each group rather than each channel."""
    groups = x.node.reshape([x.shape[0], num_groups, x.shape[1] // num_groups, -1])
    gains, biases = (parameter.node.reshape([num_groups, -1, 1]) for parameter in (gain, bias))
    return normalizations.layer_norm(groups, [2, 3], epsilon, gains, biases).reshape(x.shape)


@translates("BatchNormalization", only={"training_mode": [0]})
def batch_norm(
    op: Call,
    x: Value,
    gain: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> Node:
    if op.wants(1):
        raise NotSupportedError("in training mode")
    if all(parameter.is_known for parameter in (gain, bias, mean, variance)):
        ratios = gain.data / np.sqrt(variance.data.astype(np.float64) + epsilon)
        factors, offsets = ir.constant(ratios, "f4"), ir.constant(bias.data - mean.data * ratios, "f4")
    else:
        factors = ir.elementwise(
            lambda g, v: functions.rsqrt(v + epsilon) * g, [gain.node, variance.node], "f4"
        )
        offsets = ir.elementwise(lambda b, m, by: b - m * by, [bias.node, mean.node, factors], "f4")
    columns = [node.reshape([-1, *[1] * (x.ndim - 2)]) for node in (factors, offsets)]
    return ir.elementwise(lambda value, factor, offset: value * factor + offset, [x.node, *columns], x.dtype)


@translates("LpNormalization", only={"p": [1, 2]})
def lp_norm(op: Call, x: Value, *, axis: int = -1, p: int = 2) -> Node:
    """Where the norm is zero, so is the result."""
    axes = [axis_of(axis, x.ndim)]

    def inverse(total: Scalar) -> Scalar:
        one = f.constant(1, is_float=True)
        return f.where(total == 0, 0.0, functions.divide(one, total) if p == 1 else functions.rsqrt(total))

    factors = ir.reduce(
        Combine.SUM, [x.node], axes, "f4", term=Scalar.__abs__ if p == 1 else lambda v: v * v, finish=inverse
    )
    return ir.elementwise(operator.mul, [x.node, reductions.kept(factors, x.node, axes)], x.dtype)


@translates("LRN")
def local_response_norm(
    op: Call, x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Node:
    channels = x.shape[1]
    before, after = min((size - 1) // 2, channels - 1), min(size // 2, channels - 1)
    padded = ir.pad(x.node, [(before, after) if axis == 1 else (0, 0) for axis in range(x.ndim)], 0)
    total = ir.constant(bias, np.float32)
    for start in range(before + after + 1):
        neighbours = padded[along(1, slice(start, start + channels))]
        total = ir.elementwise(lambda v, rest: v * v * (alpha / size) + rest, [neighbours, total], np.float32)
    return ir.elementwise(
        operator.mul, [x.node, powers.power(total, ir.constant(-beta, np.float32))], x.dtype
    )


@translates("Softmax", "LogSoftmax", "Hardmax")
def softmax(op: Call, x: Value, *, axis: int | None = None) -> Value:
    """Before opset 13, a row is all of the axes from `axis` on."""
    rule = {"Softmax": _softmax, "LogSoftmax": _log_softmax, "Hardmax": _hardmax}[op.name]
    if op.operator.opset < 13:
        first = axis_of(1 if axis is None else axis, x.ndim)
        return reshaped(rule(reshaped(x, [*x.shape[:first], math.prod(x.shape[first:])])), x.shape)
    last = axis_of(-1 if axis is None else axis, x.ndim)
    order: Sequence[int] = [*(other for other in range(x.ndim) if other != last), last]
    return transposed(rule(transposed(x, order)), np.argsort(order).tolist())


def _softmax(x: Value) -> Value:
    node = ir.softmax(x.node, x.dtype)
    if not (source := quant_of(x)) or x.shape[-1] > _MAX_FIXED_ROW:
        return Computed(node, x.dtype)

    def integer_form(quant: Quant) -> Node | None:
        if quant.scale < 4 * _PROBABILITY.scale:
            return None
        return quantized.requantize(ir.softmax(stored(x), np.int16, source.scale), _PROBABILITY, quant)

    return Computed(node, x.dtype, integer_form)


def _log_softmax(x: Value) -> Value:
    return Computed(normalizations.log_softmax(x.node, [x.ndim - 1]), x.dtype)


def _hardmax(x: Value) -> Value:
    best = reductions.reduce_axes("argmax", x.node, [x.ndim - 1], np.int32)[..., None]
    return Computed(
        ir.elementwise(lambda a, b: f.to_float(a == b), [best, reductions.iota(x.shape[-1])], x.dtype),
        x.dtype,
    )
