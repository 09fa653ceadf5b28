"""Checks of the arguments that matrix products and convolutions share."""

from typing import Any

import numpy as np

from polaris import _check as check
from polaris._enums import ActivationType
from polaris._errors import InvalidError, NotSupportedError
from polaris._quant import Quant
from polaris.compiler.view import View
from polaris.ir.library.epilogue import Epilogue
from polaris.ir.library.layers import Arithmetic, Quantized
from polaris.ir.library.plain import Bounds
from polaris.ops import _operands as operands
from polaris.ops._convert import requantize
from polaris.ops._operands import Operand
from polaris.tensor import Tensor, host_data

_LINEAR = (ActivationType.NO_ACTIVATION, ActivationType.RELU)


def factors(a: Operand, b: Operand, names: tuple[str, str]) -> tuple[Tensor, Tensor]:
    first, second = operands.pair(a, b, names)
    if first.dtype == bool:
        raise NotSupportedError(f"{' and '.join(names)} are bool, and must hold numbers; see astype")
    return first, second


def arithmetic(
    x: Tensor,
    w: Tensor,
    names: tuple[str, str],
    channel_axis: int,
    activation: Any,
    out_quant: Quant | None,
    clamp: Bounds | None,
) -> Arithmetic:
    types = _types(x, w, names, channel_axis, out_quant)
    return Arithmetic(*_epilogue(x, types, activation, clamp), types)


def bias(x: Tensor, given: Operand | None, channels: int, how: Arithmetic) -> Tensor | None:
    if given is None:
        return None
    dtype = _sum_type(x)
    if not isinstance(given, Tensor):
        given = host_data.stored_array("bias", given, None, dtype if dtype.kind == "f" else None)
    found = operands.beside(x, "bias", given)
    if (found.shape, found.dtype) != ((channels,), dtype):
        raise InvalidError(f"bias must be {dtype} of shape {(channels,)}, not {found.dtype} of {found.shape}")
    if not found.quant or not how.types:
        return found
    # The array adds a bias in the unit of its sums, so one of any other type is converted to that.
    scales = how.types.x.scale * np.array(how.types.w.scale)
    if not found.quant.zero_point and np.allclose(found.quant.scale, scales, rtol=1e-6, atol=0):
        return found
    return requantize(found, Quant(scales, 0, np.int32, 0 if scales.ndim else None))


def view_of(tensor: Tensor | None) -> View | None:
    return None if tensor is None else tensor._view


def _types(
    x: Tensor, w: Tensor, names: tuple[str, str], channel_axis: int, out_quant: Quant | None
) -> Quantized | None:
    if not x.quant or not w.quant:
        operands.no_out_quant(out_quant)
        return None
    if w.quant.axis is not None and w.quant.axis % w.ndim != channel_axis:
        raise InvalidError(f"{names[1]} may have a scale for each output channel, but for no other axis")
    target = None if out_quant is None else operands.uniform("out_quant", out_quant)
    return Quantized(operands.uniform(names[0], x.quant), w.quant, target)


def _epilogue(
    x: Tensor, types: Quantized | None, activation: Any, clamp: Bounds | None
) -> tuple[np.dtype, Epilogue]:
    """The result's type, and what becomes of the sums."""
    kind, bounds = check.member("activation", activation, ActivationType), operands.clamp(clamp)
    if types and types.out:
        if kind not in _LINEAR and types.out.dtype.itemsize > 1:
            raise NotSupportedError(f"activation is {kind.name}, which needs an out_quant of 8 bits")
        return types.out.dtype, Epilogue(activation=kind, bounds=bounds)
    if types and bounds != (None, None):
        raise InvalidError("clamp is in real values, so on quantized operands it needs out_quant")
    dtype = _sum_type(x)
    if kind not in _LINEAR and dtype.kind != "f":
        raise NotSupportedError(f"activation is {kind.name}, but int32 sums take no activation but RELU")
    return dtype, Epilogue(activation=kind, bounds=operands.plain_bounds(bounds, dtype))


def _sum_type(x: Tensor) -> np.dtype:
    return x.dtype if x.dtype.kind == "f" else np.dtype(np.int32)
