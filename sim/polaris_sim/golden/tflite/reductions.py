"""Pooling, reductions, and operators that normalize rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris.frontends.tflite import Operator
from polaris_sim.golden import layers, nonlinear
from polaris_sim.golden.fixed_point import quantize_multiplier, round_half_away, scale, scale_by, wide, wrap
from polaris_sim.golden.quantized import Type, centred, scale_of, store
from polaris_sim.golden.tflite import c_functions, lines
from polaris_sim.golden.tflite.options import activated, ends, type_of, walk
from polaris_sim.golden.tflite.registry import models

_OF_STORED = {"REDUCE_MAX": np.max, "REDUCE_MIN": np.min, "REDUCE_ANY": np.any, "REDUCE_ALL": np.all}


@models("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")
def pool(op: Operator, x: NDArray) -> NDArray:
    window = op.options["filter_height"], op.options["filter_width"]
    if op.name == "L2_POOL_2D":
        return activated(op, np.sqrt(layers.average_pool(np.square(x), window, **walk(op))))
    return activated(
        op, (layers.max_pool if op.name == "MAX_POOL_2D" else layers.average_pool)(x, window, **walk(op))
    )


def _over(op: Operator, x: NDArray, axes: NDArray) -> dict[str, Any]:
    listed = tuple({int(axis) % x.ndim for axis in axes.flat}) if x.ndim else ()
    return {"axis": listed, "keepdims": bool(op.options.get("keep_dims"))}


def _widened(x: NDArray) -> NDArray:
    return x.astype(np.float64 if x.dtype.kind == "f" else np.int64)


@models(*_OF_STORED)
def of_stored(op: Operator, x: NDArray, axes: NDArray) -> NDArray:
    return _OF_STORED[op.name](x, **_over(op, x, axes))


@models("MEAN")
def mean(op: Operator, x: NDArray, axes: NDArray) -> NDArray:
    if x.itemsize < 4:
        return layers.mean(x, *ends(op), **_over(op, x, axes))
    total = _widened(x).sum(**_over(op, x, axes))
    count = x.size // np.size(total)
    return total / count if x.dtype.kind == "f" else np.sign(total) * (np.abs(total) // count)


@models("SUM")
def sum_(op: Operator, x: NDArray, axes: NDArray) -> NDArray:
    if x.itemsize >= 4:
        return _widened(x).sum(**_over(op, x, axes))
    source, target = ends(op)
    return store(
        scale(centred(x, source).sum(**_over(op, x, axes)), scale_of(source) / scale_of(target)), target
    )


@models("REDUCE_PROD")
def product(op: Operator, x: NDArray, axes: NDArray) -> NDArray:
    over = _over(op, x, axes)
    if x.itemsize >= 4:
        return _widened(x).prod(**over)
    (source, target), shape = ends(op), x.sum(**over).shape
    moved = np.moveaxis(centred(x, source), sorted(over["axis"]), range(len(over["axis"])))
    total, *factors = moved.reshape(-1, *shape)
    multiplier, exponent = map(
        int, quantize_multiplier(scale_of(source) / scale_of(target) ** (1 / (len(factors) + 1)))
    )
    for factor in (*factors, 1):
        total = wrap(
            (
                total * factor * min(round_half_away(multiplier / 65536).astype(int), 32767)
                + (1 << (14 - exponent))
            )
            >> (15 - exponent)
        )
    return store(total, target)


@models("CUMSUM")
def cumsum(op: Operator, x: NDArray, where: NDArray) -> NDArray:
    order = slice(None, None, -1 if op.options.get("reverse") else 1)
    terms = np.moveaxis(_widened(x), where.item(), 0)[order]
    if op.options.get("exclusive"):
        terms = np.concatenate([np.zeros_like(terms[:1]), terms[:-1]])
    return np.moveaxis(terms.cumsum(0)[order], 0, where.item())


@models("ARG_MAX", "ARG_MIN")
def position(op: Operator, x: NDArray, axis: NDArray) -> NDArray:
    return np.asarray((np.argmax if op.name == "ARG_MAX" else np.argmin)(x, axis.item()))


@models("SOFTMAX")
def softmax(op: Operator, x: NDArray) -> NDArray:
    beta = op.options["beta"]
    if x.dtype.kind == "f":
        exponents = x.astype(np.float64) * beta
        powers = np.exp(exponents - exponents.max(-1, keepdims=True))
        return powers / powers.sum(-1, keepdims=True)
    source, target = ends(op)
    if x.itemsize == 1:
        return nonlinear.softmax(x, source, beta, dtype=target.dtype)

    unit = Type(2 / 65535, 0, np.int16)
    ratio = min(scale_of(source) * beta / (10 / 65535), 2.0**16)
    distance = np.maximum(wide(x) - x.max(-1, keepdims=True), -int(2**18 / ratio) - 1)
    codes = (scale(distance, ratio) + 32767).clip(-32768, 32767)
    powers = wide(lines.look_up(lambda v: c_functions.call("expf", v), Type(10 / 65535, 32767), unit, codes))
    total = powers.sum(-1, keepdims=True)
    length = wide(np.frexp(total)[1])
    codes = (((total << (31 - length)) + (1 << 13)) >> 14) - (3 << 15)
    inverse = lines.look_up(lambda v: 1 / (1 + v), Type(1 / 65535, -32768), unit, codes.clip(-32768, 32767))
    return ((powers * inverse + (1 << (length - 2))) >> (length - 1)).clip(0, 32767)


def _sum_in_order(x: NDArray) -> NDArray:
    return x.cumsum(-1, dtype=np.float32)[..., -1:]


@models("LOG_SOFTMAX")
def log_softmax(op: Operator, x: NDArray) -> NDArray:
    if x.dtype.kind != "f":
        return nonlinear.log_softmax(x, type_of(op.inputs[0]))
    below = x - x.max(-1, keepdims=True)
    return below - c_functions.call("logf", _sum_in_order(c_functions.call("expf", below)))


@models("L2_NORMALIZATION")
def l2_normalization(op: Operator, x: NDArray) -> NDArray:
    if x.dtype.kind == "f":
        return x / np.maximum(np.sqrt(_sum_in_order(x * x)), np.float32(1e-6))
    source, target = ends(op)
    steps = centred(x, source)
    multiplier, exponent = nonlinear.inverse_sqrt(np.square(steps).sum(-1, keepdims=True))
    early = 7 if x.dtype == np.uint8 else 0
    return store(scale_by(steps << early, multiplier, exponent + 7 - early), target)
