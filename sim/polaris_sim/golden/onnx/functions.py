"""Element-wise functions and arithmetic."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris_sim.golden import elementwise
from polaris_sim.golden.onnx.registry import ON_ARRAYS, ON_TENSORS, Apply, models
from polaris_sim.golden.onnx.tensors import Tensor
from polaris_sim.golden.quantized import Type


def _erf(x: NDArray) -> NDArray:
    return np.vectorize(math.erf, otypes=[np.float64])(x)


def _sigmoid(x: NDArray) -> NDArray:
    return np.exp(-np.logaddexp(0, -x.astype(np.float64)))


def _gelu(x: NDArray, approximate: str = "none") -> NDArray:
    x = x.astype(np.float64)
    odd = (
        np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)) if approximate == "tanh" else _erf(x / 2**0.5)
    )
    return x * (1 + odd) / 2


def _clip(x: NDArray, low: NDArray | None = None, high: NDArray | None = None) -> NDArray:
    raised = x if low is None else np.maximum(x, low)
    return raised if high is None else np.minimum(raised, high)


def _divide(a: NDArray, b: NDArray) -> NDArray:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "Ceil": np.ceil,
    "Celu": lambda x, alpha=1.0: np.where(x > 0, x, alpha * np.expm1(x / alpha)),
    "Clip": _clip,
    "Cos": np.cos,
    "Div": _divide,
    "Elu": lambda x, alpha=1.0: np.where(x > 0, x, alpha * np.expm1(x)),
    "Erf": _erf,
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Floor": np.floor,
    "Gelu": _gelu,
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: np.clip(x * alpha + beta, 0, 1),
    "HardSwish": lambda x: x * np.clip(x * (1 / 6) + 0.5, 0, 1),
    "LeakyRelu": lambda x, alpha=0.01: np.where(x < 0, x * alpha, x),
    "Log": np.log,
    "Log1p": np.log1p,
    "Max": lambda *operands: functools.reduce(np.maximum, operands),
    "Min": lambda *operands: functools.reduce(np.minimum, operands),
    "Mish": lambda x: x * np.tanh(np.logaddexp(0, x.astype(np.float64))),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Pow": np.power,
    "PRelu": lambda x, slope: np.where(x < 0, x * slope, x),
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: np.maximum(x, 0),
    "Round": np.rint,
    "Selu": lambda x, alpha=1.67326319, gamma=1.05070102: gamma * np.where(x > 0, x, alpha * np.expm1(x)),
    "Shrink": lambda x, bias=0.0, lambd=0.5: np.select([x < -lambd, x > lambd], [x + bias, x - bias], 0),
    "Sigmoid": _sigmoid,
    "Sign": np.sign,
    "Sin": np.sin,
    "Softplus": lambda x: np.logaddexp(0, x),
    "Softsign": lambda x: x / (1 + abs(x)),
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Swish": lambda x, alpha=1.0: x * _sigmoid(x * alpha),
    "Tanh": np.tanh,
    "ThresholdedRelu": lambda x, alpha=1.0: np.where(x > alpha, x, 0),
}
"""Each result has the type of the first input. On dequantized bytes, the device has a table of them."""


def _in_input_type(function: Callable[..., Any], x: NDArray, *others: Any, **attributes: Any) -> NDArray:
    return np.asarray(function(x, *others, **attributes)).astype(x.dtype, copy=False)


ON_ARRAYS.update({name: functools.partial(_in_input_type, function) for name, function in FUNCTIONS.items()})


def _arithmetic(name: str, in_bytes: Callable[..., NDArray], apply: Apply, a: Tensor, b: Tensor) -> Tensor:
    result, left, right = ON_ARRAYS[name](a.array, b.array), a.one_type, b.one_type
    if not (left and right):
        return Tensor(result)

    def in_integers(out: Type) -> NDArray | None:
        step = left.scale * right.scale if name == "Mul" else max(left.scale, right.scale)
        return in_bytes(a.codes, left, b.codes, right, out) if step < out.scale * 2**14 else None

    return Tensor(result, in_integers=in_integers, is_exact=True)


for _name, _model in (("Add", elementwise.add), ("Sub", elementwise.subtract), ("Mul", elementwise.multiply)):
    ON_TENSORS[_name] = functools.partial(_arithmetic, _name, _model)


@models(ON_TENSORS, "Sum")
def total(apply: Apply, *operands: Tensor) -> Tensor:
    return functools.reduce(functools.partial(apply, "Add"), operands)
