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


def stored_array(name: str, data: Any, quant: Quant | None, dtype: np.dtype | None = None) -> NDArray[Any]:
    """`data` as `dtype`, or by default as its own type. With `quant`, floats are real and integers stored."""
    try:
        array = np.asarray(data)
    except (TypeError, ValueError) as error:
        raise InvalidError(f"{name} is not an array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InvalidError(f"{name} must hold real numbers of up to 64 bits, and its dtype is {array.dtype}")
    check.shape(name, array.shape)
    if quant is not None:
        quant._scales_for(array.shape)
        return quant.quantize(array) if array.dtype.kind == "f" else _narrow(name, array, quant.dtype)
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
