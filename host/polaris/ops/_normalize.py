"""Operations that scale elements by a statistic over some axes."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from polaris import _check as check
from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris._quant import Quant
from polaris.ir import Node
from polaris.ir.library import normalizations
from polaris.ops import _operands as operands
from polaris.ops._convert import dequantize
from polaris.ops._operands import Operand
from polaris.tensor import Tensor, empty, host_data

_PROBABILITY = Quant(1 / 256, -128)


def softmax(x: Tensor, axis: int = -1) -> Tensor:
    """`exp(x) / sum(exp(x), axis)`. Quantized bytes give `Quant(1 / 256, -128)`."""
    along = check.axis("axis", axis, operands.tensor("x", x).ndim)
    order = [*range(along), *range(along + 1, x.ndim), along]
    if not x.quant:
        scale, result = 1.0, empty(x._runtime, x.shape, operands.floating("x", x).dtype)
    elif x.dtype.itemsize == 1:
        scale, result = (
            operands.uniform("x", x.quant).scale,
            empty(x._runtime, x.shape, np.int8, _PROBABILITY),
        )
    else:
        raise NotSupportedError(f"x is quantized to {x.dtype}, and softmax takes int8 or uint8")
    result.transpose(order)._computed(ir.softmax, x._view.transpose(order), result.dtype, scale)
    return result


def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    """`x - log(sum(exp(x), axis))` on floats."""
    along = check.axis("axis", axis, operands.floating("x", x).ndim)
    return empty(x._runtime, x.shape, x.dtype)._computed(normalizations.log_softmax, x._view, [along])


def layer_norm(
    x: Tensor,
    weight: Operand | None = None,
    bias: Operand | None = None,
    *,
    axis: int | Sequence[int] = -1,
    epsilon: float = 1e-5,
    out_quant: Quant | None = None,
) -> Tensor:
    """`(x - mean) / sqrt(variance + epsilon) * weight + bias`, with both statistics taken over `axis`.

    It is computed in floats. `weight` and `bias` broadcast to `x`. If `x` is quantized, so is the result: as
    `out_quant`, or by default as `x`.
    """
    return _normalized(normalizations.layer_norm, x, axis, epsilon, out_quant, weight=weight, bias=bias)


def rms_norm(
    x: Tensor,
    weight: Operand | None = None,
    *,
    axis: int | Sequence[int] = -1,
    epsilon: float = 1e-6,
    out_quant: Quant | None = None,
) -> Tensor:
    """`x / sqrt(mean(x**2) + epsilon) * weight`, with the options of `layer_norm`."""
    return _normalized(normalizations.rms_norm, x, axis, epsilon, out_quant, weight=weight)


def _normalized(
    build: Callable[..., Node],
    x: Tensor,
    axis: int | Sequence[int],
    epsilon: float,
    out_quant: Quant | None,
    **given: Operand | None,
) -> Tensor:
    axes = sorted(check.axes("axis", axis, operands.tensor("x", x).ndim))
    if not 0 <= check.real("epsilon", epsilon) < math.inf:
        raise check.refuse("epsilon", "finite and not negative", epsilon)
    factors = [None if value is None else _factor(x, name, value) for name, value in given.items()]
    views = [None if factor is None else factor._view for factor in factors]
    if not x.quant:
        operands.no_out_quant(out_quant)
        result = empty(x._runtime, x.shape, operands.floating("x", x).dtype)
        return result._computed(build, x._view, axes, float(epsilon), *views)
    source = operands.uniform("x", x.quant)
    target = operands.uniform("out_quant", source if out_quant is None else out_quant)
    result = empty(x._runtime, x.shape, target.dtype, target)
    return result._computed(_in_floats, build, source, target, x._view, axes, float(epsilon), *views)


def _factor(x: Tensor, name: str, value: Operand) -> Tensor:
    """As floats."""
    if not isinstance(value, Tensor):
        value = host_data.stored_array(name, value, None, np.dtype(np.float32))
    found = operands.beside(x, name, value)
    if operands.broadcast_shape(x=x.shape, **{name: found.shape}) != x.shape:
        raise InvalidError(f"{name} of shape {found.shape} does not broadcast to x, of shape {x.shape}")
    return dequantize(found) if found.quant else operands.floating(name, found)


def _in_floats(build: Callable[..., Node], source: Quant, target: Quant, x: Node, *args: object) -> Node:
    return ir.quantize(build(ir.dequantize(x, source), *args), target)
