"""Functions of one element."""

import inspect
import math
from collections.abc import Callable

import numpy as np

from polaris import ir
from polaris._quant import Quant
from polaris.frontends.onnx.call import Call
from polaris.frontends.onnx.registry import translates
from polaris.frontends.onnx.values import Computed, Known, Value, held_type, quant_of, quantize
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import plain

_SELU_ALPHA, _SELU_GAMMA = 1.6732631921768188, 1.0507010221481323


def _shrink(x: Scalar, bias: float = 0.0, lambd: float = 0.5) -> Scalar:
    real = f.to_float(x)
    shrunk = f.where(real < -lambd, real + bias, f.where(real > lambd, real - bias, 0.0))
    return shrunk if x.is_float else f.to_integer(shrunk)


def _is_infinite(x: Scalar, detect_negative: int = 1, detect_positive: int = 1) -> Scalar:
    return ((x == -math.inf) & int(bool(detect_negative))) | ((x == math.inf) & int(bool(detect_positive)))


FORMULAS: dict[str, Callable[..., Scalar]] = {
    "Abs": lambda x: abs(x),
    "BitwiseNot": lambda x: ~x,
    "Ceil": functions.ceil,
    "Celu": lambda x, alpha=1.0: f.where(x > 0, x, functions.expm1(x * (1 / alpha)) * alpha),
    "Cos": functions.cos,
    "Elu": functions.elu,
    "Erf": functions.erf,
    "Exp": functions.exp,
    "Expm1": functions.expm1,
    "Floor": f.floor,
    "Gelu": lambda x, approximate="none": (functions.gelu_tanh if approximate == "tanh" else functions.gelu)(
        x
    ),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: f.clip(x * alpha + beta, 0, 1),
    "HardSwish": functions.hard_swish,
    "IsInf": _is_infinite,
    "LeakyRelu": lambda x, alpha=0.01: f.where(x < 0, x * alpha, x),
    "Log": functions.log,
    "Log1p": functions.log1p,
    "Neg": lambda x: -x,
    "Not": lambda x: x == 0,
    "Reciprocal": lambda x: functions.divide(f.constant(1, is_float=True), x),
    "Round": functions.round_to_even,
    "Selu": lambda x, alpha=_SELU_ALPHA, gamma=_SELU_GAMMA: functions.elu(x, alpha) * gamma,
    "Shrink": _shrink,
    "Sigmoid": functions.sigmoid,
    "Sign": functions.sign,
    "Sin": functions.sin,
    "Softplus": functions.softplus,
    "Softsign": functions.softsign,
    "Sqrt": functions.sqrt,
    "Swish": lambda x, alpha=1.0: functions.silu(x) if alpha == 1 else functions.sigmoid(x * alpha) * x,
    "Tanh": functions.tanh,
    "ThresholdedRelu": lambda x, alpha=1.0: f.where(x > alpha, x, 0.0),
}
"""Each takes the element, and then the operator's attributes."""


def formula(op: Call, x: Value, **attributes: float) -> Node:
    if op.name == "Erf" and x.dtype.kind != "f":
        return ir.elementwise(lambda value: functions.erf(f.to_float(value)), [x.node], np.float32)
    return ir.elementwise(lambda value: FORMULAS[op.name](value, **attributes), [x.node], held_type(op.dtype))


for _name, _formula in FORMULAS.items():
    translates(_name, pointwise=True, passes_on=list(inspect.signature(_formula).parameters)[1:])(formula)


@translates("Mish", pointwise=True)
def mish(op: Call, x: Value) -> Node:
    softened = ir.elementwise(functions.softplus, [x.node], np.float32)
    return ir.elementwise(lambda value, soft: functions.tanh(soft) * value, [x.node, softened], x.dtype)


@translates("IsNaN")
def is_nan(op: Call, x: Value) -> Value | Node:
    if quant_of(x):
        return Known(np.broadcast_to(False, x.shape))
    return ir.elementwise(lambda value: value != value, [x.node], bool)


@translates("PRelu", pointwise=True)
def prelu(op: Call, x: Value, slope: Value) -> Node:
    return ir.elementwise(
        lambda value, by: f.where(value < 0, value * by, value), [x.node, slope.node], x.node.dtype
    )


@translates("Relu", pointwise=True)
def relu(op: Call, x: Value) -> Value:
    return _clamped(x, 0, None)


@translates("Clip", pointwise=True)
def clip(op: Call, x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    if all(bound.is_known for bound in (low, high) if bound):
        return _clamped(x, low and low.data.item(), high and high.data.item())
    raised = op.apply("Max", x, low) if low else x
    return op.apply("Min", raised, high) if high else raised


def _clamped(x: Value, low: float | None, high: float | None) -> Value:
    """A clamp commutes with quantizing, so on bytes it is a clamp of the stored values."""

    def integer_form(quant: Quant) -> Node:
        bounds = np.array([-math.inf if low is None else low, math.inf if high is None else high], np.float32)
        least, most = quantize(bounds, quant)
        codes = np.arange(256).astype(quant.dtype)
        entries = np.minimum(np.maximum(codes, least), most)
        return x.quantized(quant) if np.array_equal(entries, codes) else ir.table(x.quantized(quant), entries)

    if x.dtype == np.int64:
        word = np.iinfo(np.int32)
        low, high = (bound and min(max(bound, word.min), word.max) for bound in (low, high))
    node = ir.elementwise(lambda value: plain.clip(value, (low, high)), [x.node], x.node.dtype)
    return Computed(node, x.dtype, integer_form if x.has_integer_form else None)
