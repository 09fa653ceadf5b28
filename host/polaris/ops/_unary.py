"""Functions of one tensor."""

import builtins
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris import _check as check
from polaris._enums import ActivationType
from polaris._errors import InvalidError, NotSupportedError
from polaris._quant import Quant, clamp_range
from polaris.compiler.codegen import formulas, plain, vector
from polaris.ir.expression import formula, functions
from polaris.ops import _operands as operands
from polaris.ops._convert import dequantize, requantize
from polaris.runtime.overlap import require_apart
from polaris.tensor import Tensor, empty

_PROBABILITY = Quant(1 / 256, -128)

_TABULATED: dict[ActivationType, Callable[[NDArray[Any]], NDArray[Any]]] = {
    ActivationType.TANH: np.tanh,
    ActivationType.SIGMOID: lambda x: (1 + np.tanh(x / 2)) / 2,
    ActivationType.SOFTSIGN: lambda x: x / (1 + np.abs(x)),
}


def relu(x: Tensor, *, out_quant: Quant | None = None) -> Tensor:
    """`maximum(x, 0)`. A quantized result has the type of `x` by default."""
    return _activation(ActivationType.RELU, x, out_quant)


def tanh(x: Tensor, *, out_quant: Quant | None = None) -> Tensor:
    """The hyperbolic tangent. A quantized result has the type of `x` by default."""
    return _activation(ActivationType.TANH, x, out_quant)


def sigmoid(x: Tensor, *, out_quant: Quant | None = None) -> Tensor:
    """`1 / (1 + exp(-x))`. A quantized result has the type of `x` by default."""
    return _activation(ActivationType.SIGMOID, x, out_quant)


def softsign(x: Tensor, *, out_quant: Quant | None = None) -> Tensor:
    """`x / (1 + abs(x))`. A quantized result has the type of `x` by default."""
    return _activation(ActivationType.SOFTSIGN, x, out_quant)


def exp(x: Tensor) -> Tensor:
    """`e ** x` on floats, to a relative error of 1e-5."""
    return _apply(functions.exp, operands.floating("x", x))


def sqrt(x: Tensor) -> Tensor:
    """The square root of floats, to a relative error of 1e-5."""
    return _apply(functions.sqrt, operands.floating("x", x))


def negative(x: Tensor) -> Tensor:
    """`-x`. Integers wrap."""
    if operands.plain("x", x).dtype == bool:
        raise InvalidError("x is bool, which has no negative; see ~x")
    return _apply(operator.neg, x)


def abs(x: Tensor) -> Tensor:
    """The absolute value. The most negative integer stays as it is."""
    return _apply(builtins.abs, operands.plain("x", x))


def floor(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Rounds floats down. `out` may be any view of the same shape and dtype, or `x` itself."""
    operands.floating("x", x)
    if out is None:
        return _apply(formula.floor, x)
    operands.beside(x, "out", operands.tensor("out", out))
    if (out.shape, out.dtype) != (x.shape, x.dtype):
        raise InvalidError(
            f"out must be {x.dtype} of shape {x.shape}, as x is, not {out.dtype} of {out.shape}"
        )
    require_apart("out", out._view, in_place=True, x=x._view)
    return out._computed(plain.apply, formula.floor, [x._view], out._view)


def softmax(x: Tensor, axis: int = -1) -> Tensor:
    """`exp(x) / sum(exp(x), axis)`. Quantized bytes give `Quant(1 / 256, -128)`."""
    along = check.axis("axis", axis, operands.tensor("x", x).ndim)
    order = [*range(along), *range(along + 1, x.ndim), along]
    if not x.quant:
        result = empty(x._runtime, x.shape, operands.floating("x", x).dtype)
        return result._computed(vector.softmax, x._view.transpose(order), result._view.transpose(order))
    if x.dtype.itemsize > 1:
        raise NotSupportedError(f"x is quantized to {x.dtype}, and softmax takes int8 or uint8")
    scale, result = operands.uniform("x", x.quant).scale, empty(x._runtime, x.shape, np.int8, _PROBABILITY)
    views = x._view.transpose(order), result._view.transpose(order)
    return result._computed(vector.quantized_softmax, *views, scale=scale)


def _apply(function: Callable[..., Any], x: Tensor) -> Tensor:
    result = empty(x._runtime, x.shape, x.dtype)
    return result._computed(plain.apply, function, [x._view], result._view)


def _activation(kind: ActivationType, x: Tensor, out_quant: Quant | None) -> Tensor:
    if not operands.tensor("x", x).quant:
        operands.no_out_quant(out_quant)
        result = empty(
            x._runtime, x.shape, (x if kind == ActivationType.RELU else operands.floating("x", x)).dtype
        )
        return result._computed(formulas.activation, kind, 1.0, x._view, 0.0, result._view)

    source = operands.uniform("x", x.quant)
    target = operands.uniform("out_quant", source if out_quant is None else out_quant)
    if kind != ActivationType.RELU and x.dtype.itemsize > 1:
        return requantize(_activation(kind, dequantize(x), None), target)
    result = empty(x._runtime, x.shape, target.dtype, target)
    if kind == ActivationType.RELU:
        options = {"source": source, "target": target, "clamp": clamp_range(target, 0)}
        return result._computed(vector.requantize, x._view, result._view, **options)
    return result._computed(vector.look_up, x._view, _table(kind, source, target), result._view)


@functools.lru_cache(64)
def _table(kind: ActivationType, source: Quant, target: Quant) -> NDArray[Any]:
    """The result for each of the 256 bytes."""
    real = source.dequantize(np.arange(256).astype(source.dtype))
    return target.quantize(_TABULATED[kind](real.astype(np.float64)))
