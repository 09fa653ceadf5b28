"""Functions of one element, and conversions."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from polaris.frontends.tflite import Operator
from polaris_sim.golden import nonlinear, sigmoids
from polaris_sim.golden.fixed_point import quantize_multiplier, round_half_away, scale, scale_by, wide
from polaris_sim.golden.quantized import (
    Type,
    centred,
    clamp_range,
    dequantize,
    quantize,
    requantize,
    scale_of,
    store,
)
from polaris_sim.golden.tflite import c_functions, lines
from polaris_sim.golden.tflite.options import ends, on, type_of
from polaris_sim.golden.tflite.registry import models

_CLAMPS = {"RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}
_PLAIN: dict[str, Callable[[NDArray], NDArray]] = {
    "ABS": np.abs,
    "NEG": np.negative,
    "SIGN": np.sign,
    "SQUARE": np.square,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "ROUND": np.rint,
    "SQRT": np.sqrt,
    "RSQRT": lambda x: 1 / np.sqrt(x),
    "LOGICAL_NOT": np.logical_not,
    "LOGISTIC": lambda x: 1 / (1 + np.exp(-x.astype(np.float64))),
    "TANH": lambda x: np.tanh(x.astype(np.float64)),
    "HARD_SWISH": lambda x: x * (x + 3).clip(0, 6) / 6,
    "ELU": lambda x: np.where(x < 0, c_functions.call("expm1f", np.minimum(x, 0)), x),
    **{name: partial(c_functions.call, f"{name.lower()}f") for name in ("EXP", "LOG", "SIN", "COS")},
}


@models("NEG")
@models(*_PLAIN, *_CLAMPS, "GELU", "LEAKY_RELU", when=on("float32", "int32", "int64", "bool"))
def plain(op: Operator, x: NDArray) -> NDArray:
    if op.name in _CLAMPS:
        return x.clip(*_CLAMPS[op.name])
    if op.name == "LEAKY_RELU":
        return np.where(x > 0, x, x * op.options.get("alpha", 0.0))
    if op.name != "GELU":
        return _PLAIN[op.name](x)
    if op.options.get("approximate"):
        cubic = x + 0.044715 * x * x * x
        return x / 2 * (1 + c_functions.call("tanhf", (2 / math.pi) ** 0.5 * cubic))
    return x / 2 * c_functions.call("erfcf", -(0.5**0.5) * x)


@models(*_CLAMPS)
def relu(op: Operator, x: NDArray) -> NDArray:
    if op.name == "RELU6" and x.dtype != np.uint8:
        return x.clip(*clamp_range(type_of(op.inputs[0]), (0, 6)))
    return requantize(x, *ends(op), _CLAMPS[op.name])


@models("LEAKY_RELU")
def leaky_relu(op: Operator, x: NDArray) -> NDArray:
    return nonlinear.leaky_relu(x, *ends(op), op.options.get("alpha", 0.0))


@models("HARD_SWISH")
def hard_swish(op: Operator, x: NDArray) -> NDArray:
    return nonlinear.hard_swish(x, *ends(op))


@models("ABS")
def absolute(op: Operator, x: NDArray) -> NDArray:
    source, target = ends(op)
    return store(scale(np.abs(centred(x, source)), scale_of(source) / scale_of(target)), target)


@models("ELU", "EXP", "GELU", "LOG")
def sampled(op: Operator, x: NDArray) -> NDArray:
    source, target = ends(op)

    def function(reals: NDArray) -> NDArray:
        results = plain(op, reals).astype(np.float32)
        if op.name == "LOG":
            results[reals <= 0] = dequantize(np.iinfo(x.dtype.name).min, target)
        return results

    if x.dtype == np.int16:
        return lines.look_up(function, source, target, x)
    steps = round_half_away(function(dequantize(x.ravel(), source)) * (1 / target.scale[None]))
    return store(steps.clip(-1000, 1000).reshape(x.shape), target)


@models("LOGISTIC", "TANH")
def squash(op: Operator, x: NDArray) -> NDArray:
    source, is_tanh = type_of(op.inputs[0]), op.name == "TANH"
    if x.dtype == np.uint8:
        return sampled(op, x)
    if x.dtype == np.int8:
        return (nonlinear.tanh if is_tanh else nonlinear.logistic)(x, source)
    power = math.log2(source.scale)
    is_round = abs(power - round(power)) < 1e-3 and round(power) in ((-12, -11) if is_tanh else (-12,))
    ratio = 12288 * (2.0 ** round(power) if is_round else float(source.scale))
    bits = next((bits for bits in range(31) if ratio * 2**bits > 16383.5), 31)
    steps = (wide(x) * min(int(ratio * 2**bits), 32767) + (1 << bits >> 1)) >> bits
    return (sigmoids.tanh if is_tanh else sigmoids.logistic)(steps)


@models("RSQRT")
def rsqrt(op: Operator, x: NDArray) -> NDArray:
    source, target = ends(op)
    steps = centred(x, source)
    inverse, shift = nonlinear.inverse_sqrt(steps)
    multiplier, exponent = quantize_multiplier(1 / (np.sqrt(scale_of(source)) * scale_of(target)))
    result = scale_by(scale_by(1, inverse, shift + 20), multiplier, np.maximum(exponent - 20, -31))
    return store(np.where(steps > 0, result, 1 << 20), target)


@models("SQRT")
def sqrt(op: Operator, x: NDArray) -> NDArray:
    source, target = ends(op)
    return store(np.minimum(np.sqrt(np.maximum(dequantize(x, source), 0)) / target.scale, 1 << 20), target)


@models("QUANTIZE")
def quantize_(op: Operator, x: NDArray) -> NDArray:
    return quantize(x, type_of(op.outputs[0])) if x.dtype.kind == "f" else requantize(x, *ends(op))


@models("DEQUANTIZE")
def dequantize_(op: Operator, x: NDArray) -> NDArray:
    tensor = op.inputs[0]
    if tensor is None or x.dtype.kind == "f":
        return x
    axis = tensor.scale_axis if tensor.scales.size > 1 else -1
    steps = np.moveaxis(np.atleast_1d(x), axis, -1)
    return np.moveaxis(dequantize(steps, Type(tensor.scales, tensor.zero_points)), -1, axis).reshape(x.shape)


@models("CAST", "DENSIFY")
def cast(op: Operator, x: NDArray) -> NDArray:
    """The reader has filled in a sparse tensor's zeros. A float saturates on becoming an integer."""
    dtype = op.outputs[0].dtype
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x
    return np.nan_to_num(x.astype(np.float64)).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
