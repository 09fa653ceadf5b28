"""Checks of the arguments that several operations share."""

import math
from typing import Any

import numpy as np

from polaris import _check as check
from polaris._errors import InvalidError, NotSupportedError
from polaris._quant import Quant
from polaris.ir.library.plain import Bounds
from polaris.tensor import Tensor, host_data, upload

Operand = Any
"""A tensor; or, beside a tensor, a number or a NumPy array."""


def tensor(name: str, value: object) -> Tensor:
    if not isinstance(value, Tensor):
        raise InvalidError(f"{name} must be a Tensor, not {type(value).__name__}; ctx.tensor uploads one")
    return value


def plain(name: str, value: object) -> Tensor:
    found = tensor(name, value)
    if found.quant:
        raise NotSupportedError(
            f"{name} is quantized, which this operation does not take; see ops.dequantize"
        )
    return found


def floating(name: str, value: object) -> Tensor:
    found = plain(name, value)
    if found.dtype.kind != "f":
        raise NotSupportedError(f"{name} is {found.dtype}, and this operation takes float32 or float16")
    return found


def ranked(name: str, value: Tensor, rank: int) -> Tensor:
    if value.ndim != rank:
        raise InvalidError(f"{name} must have {rank} axes, and its shape is {value.shape}")
    return value


def beside(first: Tensor, name: str, value: Operand) -> Tensor:
    """`value` as a tensor of the same context as `first`. A number takes the type of `first`."""
    if isinstance(value, Tensor):
        if value._runtime is not first._runtime:
            raise InvalidError(f"{name} belongs to another context")
        return value
    if not host_data.is_scalar(value):
        return upload(first._runtime, host_data.stored_array(name, value, None))
    quant = first.quant and _quant_for(
        name, host_data.real(name, value), uniform("the other operand", first.quant)
    )
    return upload(first._runtime, host_data.stored_scalar(name, value, quant, first.dtype), quant)


def _quant_for(name: str, number: float, quant: Quant) -> Quant:
    """`quant` if it holds the number exactly, or else a type of the same width that does."""
    if not abs(number) <= float(np.finfo(np.float32).max):
        raise check.refuse(name, "finite beside a quantized tensor", number)
    scale = np.float32(abs(number) / 64)
    if quant.dequantize(quant.quantize(number)) == np.float32(number) or scale == 0:
        return quant
    return Quant(scale, 0, f"i{quant.dtype.itemsize}")


def pair(a: Operand, b: Operand, names: tuple[str, str] = ("a", "b")) -> tuple[Tensor, Tensor]:
    """Two tensors of one context: both quantized, or plain and of one dtype."""
    first = b if isinstance(b, Tensor) and not isinstance(a, Tensor) else tensor(names[0], a)
    left, right = beside(first, names[0], a), beside(first, names[1], b)
    both = " and ".join(names)
    if bool(left.quant) != bool(right.quant):
        raise InvalidError(
            f"{both} must both be quantized or both be plain; see ops.requantize and dequantize"
        )
    if not left.quant and left.dtype != right.dtype:
        raise InvalidError(f"{both} must have one dtype, not {left.dtype} and {right.dtype}; see astype")
    return left, right


def broadcast_shape(**shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = " and ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise InvalidError(f"the shapes of {listed} do not broadcast") from None


def uniform(name: str, quant: object) -> Quant:
    """A type with one scale."""
    if not isinstance(quant, Quant):
        raise check.refuse(name, "a Quant", quant)
    if quant.axis is not None:
        raise InvalidError(f"{name} has a scale for each index of an axis, and must have just one")
    return quant


def narrow(name: str, quant: object) -> Quant:
    """A type with one scale, of 8 or 16 bits."""
    found = uniform(name, quant)
    if found.dtype.itemsize > 2:
        raise NotSupportedError(f"{name} is quantized to {found.dtype}, and must be int8, uint8 or int16")
    return found


def no_out_quant(out_quant: object) -> None:
    if out_quant is not None:
        raise InvalidError("out_quant needs quantized operands; ops.requantize quantizes a float result")


def clamp(value: Any) -> Bounds:
    """A clamp's real bounds."""
    if value is None:
        return None, None
    if not isinstance(value, tuple | list | np.ndarray) or np.shape(np.asarray(value, object)) != (2,):
        raise check.refuse("clamp", "(low, high)", value)
    low, high = (None if bound is None else check.real("clamp", bound) for bound in value)
    if not (-math.inf if low is None else low) <= (math.inf if high is None else high):
        raise check.refuse("clamp", "two numbers in rising order", value)
    return low, high


def plain_bounds(bounds: Bounds, dtype: np.dtype) -> Bounds:
    """Real bounds as values of a plain type. Those of integers round inwards."""

    def stored(bound: float | None, inwards: np.ufunc) -> float | None:
        if bound is None:
            return None
        if dtype.kind == "f":
            return float(host_data.stored_scalar("clamp", bound, None, dtype))
        return int(np.clip(inwards(bound), *limits(dtype)))

    return stored(bounds[0], np.ceil), stored(bounds[1], np.floor)


def limits(dtype: np.dtype) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
