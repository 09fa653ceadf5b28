"""Converts users' data to the types that the device stores, on its way up."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris import _check as check
from polaris._errors import InvalidError
from polaris._quant import Quant

_NARROWED = {np.dtype(np.float64): np.dtype(np.float32), np.dtype(np.int64): np.dtype(np.int32)}


def is_scalar(value: object) -> bool:
    return isinstance(value, numbers.Real | np.bool_)


def real(name: str, scalar: Any) -> float:
    return check.real(name, bool(scalar) if isinstance(scalar, np.bool_) else scalar)


def host_array(name: str, data: Any, quant: Quant | None, *, numbers_are_real: bool = False) -> NDArray[Any]:
    """`data` as an array in which floats are real values, and integers are stored values of `quant`.

    A quantized tensor of another type gives its real values, from within a list too. So does a number that is
    no part of an array, if `numbers_are_real`.
    """
    has_stored = False

    def converted(item: Any) -> Any:
        nonlocal has_stored
        is_list = isinstance(item, list | tuple | range)
        if is_list and not set(map(type, item)) <= {int, float, bool}:
            return [converted(part) for part in item]
        array, own = np.asarray(item), getattr(item, "quant", None)
        if isinstance(own, Quant) and own != quant:
            return own.dequantize(array)
        if is_list or is_scalar(item):
            return array.astype(np.float64) if quant and numbers_are_real else array
        has_stored |= quant is not None and array.dtype.kind != "f"
        return array

    try:
        array = np.asarray(converted(data))
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidError(f"{name} is not an array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InvalidError(f"{name} must hold real numbers of up to 64 bits, and its dtype is {array.dtype}")
    if has_stored and array.dtype.kind == "f":
        raise InvalidError(f"{name} mixes real values with integer arrays, which are stored values")
    check.shape(name, array.shape)
    return array


def stored_array(name: str, data: Any, quant: Quant | None, dtype: np.dtype | None = None) -> NDArray[Any]:
    """`data` as `dtype`, or by default as its own type. With `quant`, floats are real and integers stored."""
    array = host_array(name, data, quant)
    if quant is not None:
        quant._scales_for(array.shape)
        return quant.quantize(array) if array.dtype.kind == "f" else _codes(name, array, quant)
    if dtype is None:
        native = array.dtype.newbyteorder("=")
        dtype = check.dtype(f"{name}'s dtype", _NARROWED.get(native, native))
    return _narrow(name, array, dtype)


def stored_scalar(name: str, value: Any, quant: Quant | None, dtype: np.dtype) -> NDArray[Any]:
    """The stored form of one real value. As in NumPy, a float that is too large becomes an infinity."""
    number = real(name, value)
    if quant is not None:
        return quant.quantize(number)
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.array(number, dtype)
    if not number.is_integer() or (dtype.kind == "b" and number not in (0, 1)):
        raise InvalidError(f"{name} is {value}, which {dtype} cannot hold")
    return _narrow(name, np.array(number), dtype)


def _codes(name: str, array: NDArray[Any], quant: Quant) -> NDArray[Any]:
    """Bytes of the other sign are refused even if they fit, as a dark picture's would."""
    codes = _narrow(name, array, quant.dtype)
    if {array.dtype.name, quant.dtype.name} == {"int8", "uint8"}:
        raise InvalidError(
            f"{name} is {array.dtype}, and {quant} is stored as {quant.dtype}: give real values as floats, "
            f"or stored values with .astype(np.{quant.dtype})"
        )
    return codes


def _narrow(name: str, array: NDArray[Any], dtype: np.dtype) -> NDArray[Any]:
    with np.errstate(over="ignore", invalid="ignore"):
        narrowed = array.astype(dtype, order="C", copy=False)
    if dtype.kind == "b" or np.can_cast(array.dtype, dtype):
        return narrowed
    if dtype.kind == "f":
        lost = np.isinf(narrowed) & np.isfinite(array)
    else:
        lost = narrowed != (np.trunc(array) if array.dtype.kind == "f" else array)
    if lost.any():
        raise InvalidError(f"{name} holds {array[lost].flat[0]}, which does not fit {dtype}")
    return narrowed
