"""Quantizers, dequantizers, and the QOperator form's operators in terms of them."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import helper

from polaris_sim.golden.onnx.registry import ON_ARRAYS, ON_TENSORS, Apply, models
from polaris_sim.golden.onnx.tensors import Tensor, to_codes, to_reals
from polaris_sim.golden.quantized import Type

_NARROW = {"int4": (-8, 7), "uint4": (0, 15)}
_CONTRIB = "com.microsoft."


def _spread(parameter: Tensor | None, x: NDArray, axis: int, block_size: int) -> NDArray:
    if parameter is None:
        return np.zeros((), np.int64)
    values = parameter.array.astype(np.float32 if parameter.array.dtype.kind == "f" else np.int64)
    if values.size == 1:
        return values.reshape(())
    if block_size:
        return values.repeat(block_size, axis).take(range(x.shape[axis]), axis)
    return values.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))


@models(ON_TENSORS, "DequantizeLinear", _CONTRIB + "DequantizeLinear")
def dequantize(
    apply: Apply,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    codes = x.array.astype(x.array.dtype.name.replace("4", "8")) if x.array.dtype.name in _NARROW else x.array
    steps, zeros = (_spread(parameter, codes, axis, block_size) for parameter in (scale, zero))
    dtype = helper.tensor_dtype_to_np_dtype(output_dtype) if output_dtype else scale.array.dtype
    real = to_reals(codes, steps, zeros).astype(dtype)
    if (
        not scale.is_constant
        or (zero and not zero.is_constant)
        or not np.all((steps > 0) & np.isfinite(steps))
    ):
        return Tensor(real, is_exact=True)
    result = Tensor(real, type=Type(steps, zeros, codes.dtype), codes=codes, is_exact=True)
    return replace(result, argument=codes) if result.one_type else result


@models(ON_TENSORS, "QuantizeLinear", _CONTRIB + "QuantizeLinear")
def quantize(
    apply: Apply,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    **_: Any,
) -> Tensor:
    dtype = (
        zero.array.dtype
        if zero
        else helper.tensor_dtype_to_np_dtype(output_dtype)
        if output_dtype
        else np.dtype("u1")
    )
    steps, zeros = (_spread(parameter, x.array, axis, block_size) for parameter in (scale, zero))
    is_plain = (
        dtype.name in ("int8", "uint8")
        and steps.size == 1
        and scale.is_constant
        and (not zero or zero.is_constant)
    )
    if is_plain and (found := x.as_bytes(Type(float(steps), int(zeros), dtype))) is not None:
        return Tensor(found, is_exact=True)
    held = np.dtype(np.int8) if dtype.name in _NARROW else dtype
    return Tensor(
        to_codes(x.array, Type(steps, zeros, held), _NARROW.get(dtype.name)).astype(dtype),
        is_exact=x.is_exact,
    )


@models(ON_ARRAYS, "DynamicQuantizeLinear")
def quantize_dynamically(x: NDArray) -> list[NDArray]:
    low, high = x.min(initial=0), x.max(initial=0)
    step = np.float32(1) if low == high else (high - low) / np.float32(255)
    zero = to_codes(np.asarray(-low), Type(step, 0, np.uint8))
    return [to_codes(x, Type(step, zero, np.uint8)), np.asarray(step), zero]


def _stored(apply: Apply, real: Tensor, like: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
    return quantize(apply, real, scale, zero or Tensor(np.zeros((), like.array.dtype), is_constant=True))


def _real(apply: Apply, x: Tensor, scale: Tensor, zero: Tensor | None, axis: int = 1) -> Tensor:
    return apply(
        "DequantizeLinear", x, Tensor(scale.array.astype(np.float32), scale.is_constant), zero, axis=axis
    )


def _real_bias(apply: Apply, bias: Tensor | None, x_scale: Tensor, w_scale: Tensor) -> Tensor | None:
    return bias and _real(apply, bias, apply("Mul", x_scale, w_scale), None, axis=-1)


@models(ON_TENSORS, "QLinearConv", _CONTRIB + "QLinearConv")
def conv(apply: Apply, *inputs: Any, channels_last: int = 0, **options: Any) -> Tensor:
    bias = _real_bias(apply, (*inputs, None)[8], inputs[1], inputs[4])
    real = apply("Conv", _real(apply, *inputs[:3]), _real(apply, *inputs[3:6], axis=0), bias, **options)
    return _stored(apply, real, inputs[0], *inputs[6:8])


@models(ON_TENSORS, "QLinearMatMul")
def matmul(apply: Apply, *inputs: Any) -> Tensor:
    real = apply("MatMul", _real(apply, *inputs[:3], axis=-2), _real(apply, *inputs[3:6], axis=-1))
    return _stored(apply, real, inputs[0], *inputs[6:])


@models(ON_TENSORS, _CONTRIB + "QGemm")
def gemm(apply: Apply, *inputs: Any, alpha: float = 1.0, **options: Any) -> Tensor:
    a, a_scale, a_zero, b, b_scale, b_zero = inputs[:6]
    c, scale, zero = (*inputs[6:], None, None, None)[:3]
    a_scale = Tensor(a_scale.array * np.float32(alpha), a_scale.is_constant)
    weights = _real(apply, b, b_scale, b_zero, axis=0 if options.get("transB") else 1)
    real = apply(
        "Gemm", _real(apply, a, a_scale, a_zero), weights, _real_bias(apply, c, a_scale, b_scale), **options
    )
    return _stored(apply, real, a, scale, zero) if scale else real


def _wrapped(name: str, apply: Apply, *inputs: Any, channels_last: int = 0, **options: Any) -> Tensor:
    end = 6 if name in ("Add", "Mul") else 3
    operands = [_real(apply, *inputs[start : start + 3]) for start in range(0, end, 3)]
    return _stored(apply, apply(name, *operands, **options), inputs[0], *inputs[end:])


for _name in (
    "Add",
    "AveragePool",
    "GlobalAveragePool",
    "LeakyRelu",
    "Mul",
    "ReduceMean",
    "Sigmoid",
    "Softmax",
):
    ON_TENSORS[f"{_CONTRIB}QLinear{_name}"] = functools.partial(_wrapped, _name)


@models(ON_TENSORS, _CONTRIB + "QLinearConcat")
def concat(apply: Apply, scale: Tensor, zero: Tensor, *inputs: Any, axis: int) -> Tensor:
    parts = [_real(apply, *inputs[start : start + 3]) for start in range(0, len(inputs), 3)]
    return _stored(apply, apply("Concat", *parts, axis=axis), inputs[0], scale, zero)


@models(ON_TENSORS, _CONTRIB + "QLinearWhere")
def where(apply: Apply, condition: Tensor, *inputs: Any) -> Tensor:
    real = apply("Where", condition, _real(apply, *inputs[:3]), _real(apply, *inputs[3:6]))
    return _stored(apply, real, inputs[0], *inputs[6:])
