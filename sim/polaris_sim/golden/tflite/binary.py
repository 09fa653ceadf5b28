"""Operators on two broadcast operands, or more."""

import functools

import numpy as np
from numpy.typing import NDArray

from polaris import InvalidError
from polaris.frontends.tflite import Operator
from polaris_sim.golden import elementwise, nonlinear
from polaris_sim.golden.fixed_point import doubling_high_mul, quantize_multiplier, rounding_shift, scale, wide
from polaris_sim.golden.quantized import Type, centred, scale_of, store
from polaris_sim.golden.tflite.options import activated, activation, is_quantized, type_of
from polaris_sim.golden.tflite.registry import models

_ARITHMETIC = {
    "ADD": (np.add, elementwise.add),
    "SUB": (np.subtract, elementwise.subtract),
    "MUL": (np.multiply, elementwise.multiply),
}
_OF_STORED = {
    "MINIMUM": np.minimum,
    "MAXIMUM": np.maximum,
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_OR": np.logical_or,
}
_RELATIONS = {
    how.__name__.upper(): how
    for how in (np.equal, np.not_equal, np.greater, np.greater_equal, np.less, np.less_equal)
}


def _types(op: Operator) -> tuple[Type, Type, Type]:
    return type_of(op.inputs[0]), type_of(op.inputs[1]), type_of(op.outputs[0])


def _has_steps(op: Operator, x: NDArray) -> bool:
    return x.itemsize <= 2 and is_quantized(op)


@models(*_ARITHMETIC)
def arithmetic(op: Operator, a: NDArray, b: NDArray) -> NDArray:
    plain, quantized = _ARITHMETIC[op.name]
    if not _has_steps(op, a):
        return activated(op, plain(a, b))
    left, right, out = _types(op)
    return quantized(a, left, b, right, out, activation(op))


@models(*_OF_STORED)
def of_stored(op: Operator, a: NDArray, b: NDArray) -> NDArray:
    return _OF_STORED[op.name](a, b)


@models(*_RELATIONS)
def compare(op: Operator, a: NDArray, b: NDArray) -> NDArray:
    how = _RELATIONS[op.name]
    if not _has_steps(op, a) or (a.itemsize == 2 and op.name not in ("EQUAL", "NOT_EQUAL")):
        return how(a, b)
    return elementwise.compare(how, a, type_of(op.inputs[0]), b, type_of(op.inputs[1]), raw_scales=True)


@models("ADD_N")
def add_n(op: Operator, *parts: NDArray) -> NDArray:
    if parts[0].dtype != np.int8:
        return functools.reduce(np.add, parts)
    source, out, bits = (
        type_of(op.inputs[0]),
        type_of(op.outputs[0]),
        min(19, 23 - (len(parts) + 1).bit_length()),
    )
    total = sum((centred(x, source) for x in parts), centred(0, source)) << bits
    return store(scale(total, scale_of(source) / (2**bits * scale_of(out))), out)


@models("SQUARED_DIFFERENCE")
def squared_difference(op: Operator, a: NDArray, b: NDArray) -> NDArray:
    if not _has_steps(op, a):
        return np.square(a - b)
    (left, right, out), room = _types(op), 128 if a.itemsize == 1 else 1
    common = 2 * max(scale_of(left), scale_of(right))
    first, second = (
        scale(centred(x, kind) * room, scale_of(kind) / common) for x, kind in ((a, left), (b, right))
    )
    multiplier, exponent = map(int, quantize_multiplier(min(common**2 / (room**2 * scale_of(out)), 2.0**20)))
    raised = np.minimum(np.square(first - second) << max(exponent, 0), 1 << 30)
    return store(rounding_shift(doubling_high_mul(raised, multiplier), max(-exponent, 0)), out)


@models("PRELU")
def prelu(op: Operator, x: NDArray, alpha: NDArray) -> NDArray:
    if x.dtype.kind == "f":
        return np.where(x < 0, x * alpha, x)
    source, slope, out = _types(op)
    steps = centred(x, source)
    negative = scale(steps * centred(alpha, slope), scale_of(source) * scale_of(slope) / scale_of(out))
    return store(np.where(steps < 0, negative, scale(steps, scale_of(source) / scale_of(out))), out)


def _divisor(op: Operator, b: NDArray) -> NDArray:
    if b.dtype.kind != "f" and not b.all():
        raise InvalidError(f"{op} divided an integer by zero")
    return b


@models("DIV")
def divide(op: Operator, a: NDArray, b: NDArray) -> NDArray:
    if a.dtype.kind == "f":
        return activated(op, a / b)
    if not _has_steps(op, a):
        return activated(op, (wide(a) - np.fmod(a, _divisor(op, b))) // b)
    left, right, out = _types(op)
    ratio = scale_of(left) / (scale_of(right) * scale_of(out))
    return store(nonlinear.divide(centred(a, left), centred(b, right), ratio), out, activation(op))


@models("FLOOR_DIV", "FLOOR_MOD")
def floor_division(op: Operator, a: NDArray, b: NDArray) -> NDArray:
    return (np.floor_divide if op.name == "FLOOR_DIV" else np.mod)(a, _divisor(op, b))


@models("POW")
def power(op: Operator, a: NDArray, b: NDArray) -> NDArray:
    if a.dtype.kind == "f":
        return np.power(a.astype(np.float64), b)
    if (b < 0).any():
        raise InvalidError(f"{op} raised an integer to a negative power")
    return np.power(a, b)
