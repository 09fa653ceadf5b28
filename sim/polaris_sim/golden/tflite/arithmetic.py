"""The TFLite operators that compute. Floats are worked in float64."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris.frontends.tflite import Operator
from polaris_sim.golden import elementwise, layers, nonlinear
from polaris_sim.golden.fixed_point import round_half_away
from polaris_sim.golden.quantized import Type, clamp_range, dequantize, quantize, requantize
from polaris_sim.golden.tflite.options import activated, activation, ends, is_quantized, type_of, walk
from polaris_sim.golden.tflite.registry import models


def _pool(pool: Callable[..., NDArray], op: Operator, x: NDArray) -> NDArray:
    return activated(op, pool(x, (op.options["filter_height"], op.options["filter_width"]), **walk(op)))


def _over(op: Operator, x: NDArray, axes: NDArray) -> dict[str, Any]:
    return {"axis": tuple(set(axes.ravel() % x.ndim)), "keepdims": op.options.get("keep_dims", False)}


def _mean(op: Operator, x: NDArray, axes: NDArray) -> NDArray:
    if x.dtype.kind == "f":
        return x.astype(np.float64).mean(**_over(op, x, axes))
    return layers.mean(x, *ends(op), **_over(op, x, axes))


def _binary(
    plain: np.ufunc, quantized: Callable[..., NDArray], op: Operator, a: NDArray, b: NDArray
) -> NDArray:
    if not is_quantized(op):
        return activated(op, plain(a, b))
    return quantized(
        a, type_of(op.inputs[0]), b, type_of(op.inputs[1]), type_of(op.outputs[0]), activation(op)
    )


def _compare(how: np.ufunc, op: Operator, a: NDArray, b: NDArray) -> NDArray:
    if a.itemsize > 1 or not is_quantized(op):
        return how(a, b)
    return elementwise.compare(how, a, type_of(op.inputs[0]), b, type_of(op.inputs[1]), raw_scales=True)


def _relu(op: Operator, x: NDArray) -> NDArray:
    return x.clip(0) if x.dtype.kind == "f" else requantize(x, *ends(op), (0, None))


def _relu6(op: Operator, x: NDArray) -> NDArray:
    if x.dtype == np.uint8:
        return requantize(x, *ends(op), (0, 6))
    return x.clip(*((0, 6) if x.dtype.kind == "f" else clamp_range(type_of(op.inputs[0]), (0, 6))))


def _leaky_relu(op: Operator, x: NDArray) -> NDArray:
    alpha = op.options.get("alpha", 0.0)
    return np.where(x > 0, x, x * alpha) if x.dtype.kind == "f" else nonlinear.leaky_relu(x, *ends(op), alpha)


def _hard_swish(op: Operator, x: NDArray) -> NDArray:
    return x * ((x + 3).clip(0, 6) / 6) if x.dtype.kind == "f" else nonlinear.hard_swish(x, *ends(op))


def _squash(
    of_floats: Callable[[NDArray], NDArray], of_int8: Callable[..., NDArray], op: Operator, x: NDArray
) -> NDArray:
    if x.dtype.kind == "f":
        return of_floats(x.astype(np.float64))
    source, target = ends(op)
    if x.dtype == np.int8:
        return of_int8(x, source)
    real = of_floats(dequantize(x, source).astype(np.float64)).astype(np.float32)
    return np.clip(round_half_away(real * (1 / target.scale)) + target.zero_point, 0, 255)


def _softmax(op: Operator, x: NDArray) -> NDArray:
    if x.dtype.kind != "f":
        return nonlinear.softmax(x, type_of(op.inputs[0]), op.options["beta"])
    powers = np.exp((x.astype(np.float64) - x.max(-1, keepdims=True)) * op.options["beta"])
    return powers / powers.sum(-1, keepdims=True)


def _quantize(op: Operator, x: NDArray) -> NDArray:
    return quantize(x, type_of(op.outputs[0])) if x.dtype.kind == "f" else requantize(x, *ends(op))


def _dequantize(op: Operator, x: NDArray) -> NDArray:
    if x.dtype.kind == "f":
        return x
    tensor = op.inputs[0]
    assert tensor is not None
    axis = tensor.scale_axis if tensor.scales.size > 1 else -1
    steps = np.moveaxis(np.atleast_1d(x), axis, -1)
    return np.moveaxis(dequantize(steps, Type(tensor.scales, tensor.zero_points)), -1, axis).reshape(x.shape)


OPERATORS: dict[str, Callable[..., Any]] = {
    "MAX_POOL_2D": partial(_pool, layers.max_pool),
    "AVERAGE_POOL_2D": partial(_pool, layers.average_pool),
    "MEAN": _mean,
    "REDUCE_MAX": lambda op, x, axes: x.max(**_over(op, x, axes)),
    "ARG_MAX": lambda _, x, axis: x.argmax(axis.item()),
    "ADD": partial(_binary, np.add, elementwise.add),
    "SUB": partial(_binary, np.subtract, elementwise.subtract),
    "MUL": partial(_binary, np.multiply, elementwise.multiply),
    "MINIMUM": lambda _, a, b: np.minimum(a, b),
    "MAXIMUM": lambda _, a, b: np.maximum(a, b),
    **{
        how.__name__.upper(): partial(_compare, how)
        for how in (np.equal, np.not_equal, np.greater, np.greater_equal, np.less, np.less_equal)
    },
    "FLOOR": lambda _, x: np.floor(x),
    "RELU": _relu,
    "RELU6": _relu6,
    "LEAKY_RELU": _leaky_relu,
    "HARD_SWISH": _hard_swish,
    "LOGISTIC": partial(_squash, lambda x: 1 / (1 + np.exp(-x)), nonlinear.logistic),
    "TANH": partial(_squash, np.tanh, nonlinear.tanh),
    "SOFTMAX": _softmax,
    "QUANTIZE": _quantize,
    "DEQUANTIZE": _dequantize,
}

for _name, _function in OPERATORS.items():
    models(_name)(_function)
