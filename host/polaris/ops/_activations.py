"""Functions of each element of a float or quantized tensor.

Floats have a relative error of 1e-5. A quantized result has the type `out_quant`, which is by default that of
`x`. Quantized bytes go through a table, and are within 1 of the true value; wider types go through floats.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polaris import _check as check
from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris._quant import Quant, clamp_range
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.expression import Formula
from polaris.ir.library import plain, quantized
from polaris.ops import _operands as operands
from polaris.tensor import Tensor, empty

_erf = np.vectorize(math.erf)


def _sigmoid(x: NDArray[Any]) -> NDArray[Any]:
    return (1 + np.tanh(x / 2)) / 2


_ON_HOST: dict[Formula, Callable[..., NDArray[Any]]] = {
    functions.tanh: np.tanh,
    functions.sigmoid: _sigmoid,
    functions.softsign: lambda x: x / (1 + np.abs(x)),
    functions.gelu: lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    functions.gelu_tanh: lambda x: x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
    functions.silu: lambda x: x * _sigmoid(x),
    functions.hard_swish: lambda x: x * np.clip(x + 3, 0, 6) / 6,
    functions.elu: lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x)),
    functions.leaky_relu: lambda x, alpha: np.where(x > 0, x, alpha * x),
    functions.erf: _erf,
    functions.log: np.log,
    functions.rsqrt: lambda x: 1 / np.sqrt(x),
}
"""Each formula in float64, to fill a table with."""


def relu(x: Tensor, *, out_quant: Quant | None = None) -> Tensor:
    """`maximum(x, 0)`, of integers too. A quantized result has the type of `x` by default."""
    if not operands.tensor("x", x).quant:
        operands.no_out_quant(out_quant)
        return empty(x._runtime, x.shape, x.dtype)._computed(plain.apply, _rectified, [x._view], x.dtype)
    source, target = _types(x, out_quant)
    result = empty(x._runtime, x.shape, target.dtype, target)
    return result._computed(quantized.requantize, x._view, source, target, clamp_range(target, 0))


def tanh(x: Tensor, *, out_quant: Quant | None = None) -> Tensor:
    """The hyperbolic tangent of a float or quantized tensor. `out_quant` defaults to the type of `x`."""
    return _activation(functions.tanh, x, out_quant)


def sigmoid(x: Tensor, *, out_quant: Quant | None = None) -> Tensor:
    """`1 / (1 + exp(-x))`, with the types of `tanh`."""
    return _activation(functions.sigmoid, x, out_quant)


def softsign(x: Tensor, *, out_quant: Quant | None = None) -> Tensor:
    """`x / (1 + abs(x))`, with the types of `tanh`."""
    return _activation(functions.softsign, x, out_quant)


def gelu(x: Tensor, *, approximate: bool = False, out_quant: Quant | None = None) -> Tensor:
    """`x * (1 + erf(x / sqrt(2))) / 2`, with the types of `tanh`. `approximate` takes the form with tanh."""
    return _activation(functions.gelu_tanh if approximate else functions.gelu, x, out_quant)


def silu(x: Tensor, *, out_quant: Quant | None = None) -> Tensor:
    """`x * sigmoid(x)`, with the types of `tanh`."""
    return _activation(functions.silu, x, out_quant)


def hard_swish(x: Tensor, *, out_quant: Quant | None = None) -> Tensor:
    """`x * clip(x + 3, 0, 6) / 6`, with the types of `tanh`."""
    return _activation(functions.hard_swish, x, out_quant)


def elu(x: Tensor, alpha: float = 1.0, *, out_quant: Quant | None = None) -> Tensor:
    """`x` above zero and `alpha * (exp(x) - 1)` elsewhere, with the types of `tanh`."""
    return _activation(functions.elu, x, out_quant, alpha=_alpha(alpha))


def leaky_relu(x: Tensor, alpha: float = 0.01, *, out_quant: Quant | None = None) -> Tensor:
    """`x` above zero and `alpha * x` elsewhere, with the types of `tanh`."""
    return _activation(functions.leaky_relu, x, out_quant, alpha=_alpha(alpha))


def erf(x: Tensor, *, out_quant: Quant | None = None) -> Tensor:
    """The error function, with the types of `tanh`."""
    return _activation(functions.erf, x, out_quant)


def log(x: Tensor, *, out_quant: Quant | None = None) -> Tensor:
    """The natural logarithm, with the types of `tanh`."""
    return _activation(functions.log, x, out_quant)


def rsqrt(x: Tensor, *, out_quant: Quant | None = None) -> Tensor:
    """`1 / sqrt(x)`, with the types of `tanh`."""
    return _activation(functions.rsqrt, x, out_quant)


def lookup(
    x: Tensor, function: Callable[[NDArray[Any]], ArrayLike], out_quant: Quant | None = None
) -> Tensor:
    """Any function of a tensor of quantized bytes, by a table that the device looks each element up in.

    `function` is given an array of the 256 real values that `x` can hold, or else each of them in turn. Its
    results are quantized to `out_quant`, which is by default the type of `x`. A NaN gives the zero point.
    """
    if not operands.tensor("x", x).quant or x.dtype.itemsize > 1:
        raise NotSupportedError(f"x must be quantized to int8 or uint8, not {x.quant or f'plain {x.dtype}'}")
    if not callable(function):
        raise check.refuse("function", "callable", function)
    source, target = _types(x, out_quant)
    result = empty(x._runtime, x.shape, target.dtype, target)
    return result._computed(ir.table, x._view, _table(function, source, target))


def _rectified(x: f.Scalar) -> f.Scalar:
    return f.maximum(x, 0)


def _alpha(alpha: float) -> float:
    if not math.isfinite(check.real("alpha", alpha)):
        raise check.refuse("alpha", "finite", alpha)
    return float(alpha)


def _types(x: Tensor, out_quant: Quant | None) -> tuple[Quant, Quant]:
    source = operands.uniform("x", x.quant)
    return source, operands.uniform("out_quant", source if out_quant is None else out_quant)


def _activation(formula: Formula, x: Tensor, out_quant: Quant | None, **options: float) -> Tensor:
    if not operands.tensor("x", x).quant:
        operands.no_out_quant(out_quant)
        result = empty(x._runtime, x.shape, operands.floating("x", x).dtype)
        return result._computed(plain.apply, functools.partial(formula, **options), [x._view], x.dtype)
    source, target = _types(x, out_quant)
    result = empty(x._runtime, x.shape, target.dtype, target)
    return result._computed(_of_quantized, formula, options, x._view, source, target)


def _of_quantized(formula: Formula, options: dict[str, float], x: Node, source: Quant, target: Quant) -> Node:
    if x.dtype.itemsize == 1:
        return ir.table(x, _table(functools.partial(_ON_HOST[formula], **options), source, target))
    reals = ir.elementwise(functools.partial(formula, **options), [ir.dequantize(x, source)], np.float32)
    return ir.quantize(reals, target)


@np.errstate(all="ignore")
def _table(function: Callable[[Any], ArrayLike], source: Quant, target: Quant) -> NDArray[Any]:
    """The result for each of the 256 bytes."""
    reals = source.dequantize(np.arange(256).astype(source.dtype)).astype(np.float64)
    try:
        results = np.asarray(function(reals))
    except (TypeError, ValueError):  # As from `math.erf`, or from an `if`, which take one number.
        results = np.array([function(real) for real in reals.tolist()])
    if results.shape != (256,) or results.dtype.kind not in "biuf":
        found = f"{results.dtype} of shape {results.shape}"
        raise InvalidError(f"function must give a real number for each of 256 values, not {found}")
    return target.quantize(np.where(np.isnan(results), 0, results))
