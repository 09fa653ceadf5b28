"""Checks of users' arguments. Each returns the value in its plain form, or raises `InvalidError`."""

import contextlib
import math
import numbers
import operator
import reprlib
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, TypeVar

import numpy as np

from polaris._enums import DataType
from polaris._errors import InvalidError

MAX_AXES = 6
MAX_ELEMENTS = (1 << 31) - 1

DTYPES = tuple(map(np.dtype, ("float32", "float16", "int32", "int16", "int8", "uint8", "bool")))
"""The types that the device stores. The first five are in the order of `DataType`."""

_Enum = TypeVar("_Enum", bound=IntEnum)


def refuse(name: str, wanted: str, value: object) -> InvalidError:
    return InvalidError(f"{name} must be {wanted}, not {reprlib.repr(value)}")


def integer(name: str, value: Any, low: int = 0, high: int = (1 << 63) - 1) -> int:
    try:
        whole = operator.index(value)
    except TypeError:
        raise refuse(name, "an integer", value) from None
    if isinstance(value, bool):
        raise refuse(name, "an integer", value)
    if not low <= whole <= high:
        raise refuse(name, f"at least {low:,}" if whole < low else f"at most {high:,}", whole)
    return whole


def integers(name: str, value: Any, low: int = 0, high: int = MAX_ELEMENTS) -> tuple[int, ...]:
    """One integer or several."""
    several = isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0
    return tuple(integer(name, item, low, high) for item in (value if several else [value]))


def real(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise refuse(name, "a real number", value)
    try:
        return float(value)
    except OverflowError:
        raise refuse(name, "within the range of a float", value) from None


def member(name: str, value: Any, enum: type[_Enum]) -> _Enum:
    """A member of `enum`, given as itself, its integer, or its name in any letter case."""
    if isinstance(value, enum):
        return value
    if isinstance(value, str) and value.upper() in enum.__members__:
        return enum[value.upper()]
    if isinstance(value, numbers.Integral) and not isinstance(value, IntEnum):
        with contextlib.suppress(ValueError):
            return enum(value)
    raise refuse(name, f"one of {enum.__name__}'s {', '.join(item.name for item in enum)}", value)


def choice(name: str, value: Any, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        raise refuse(name, " or ".join(map(repr, choices)), value)
    return value.lower()


def dtype(name: str, value: Any, choices: Sequence[np.dtype] = DTYPES) -> np.dtype:
    """A NumPy type or a `DataType`. Python's `float` and `int` stand for float32 and int32."""
    if isinstance(value, numbers.Integral) or (
        isinstance(value, str) and value.upper() in DataType.__members__
    ):
        value = DTYPES[member(name, value, DataType)]
    elif value is float or value is int:
        value = np.float32 if value is float else np.int32
    try:
        found = np.dtype(value).newbyteorder("=")
    except (TypeError, ValueError):
        raise refuse(name, _one_of(choices), value) from None
    if found not in choices:
        raise InvalidError(f"{name} must be {_one_of(choices)}, not {found}")
    return found


def _one_of(choices: Sequence[object]) -> str:
    return f"one of {', '.join(map(str, choices))}"


def shape(name: str, value: Any) -> tuple[int, ...]:
    counts = integers(name, value)
    if len(counts) > MAX_AXES:
        raise InvalidError(f"{name} has {len(counts)} axes, and the highest rank is {MAX_AXES}")
    if math.prod(counts) > MAX_ELEMENTS:
        raise InvalidError(f"{name} has {math.prod(counts):,} elements, and the most is {MAX_ELEMENTS:,}")
    return counts


def axis(name: str, value: Any, rank: int) -> int:
    """An axis, counted from the front."""
    number = integer(name, value, -(1 << 63))
    if not -rank <= number < rank:
        raise InvalidError(f"{name} {number} is out of range for a tensor of rank {rank}")
    return number % rank


def axes(name: str, value: Any, rank: int) -> tuple[int, ...]:
    """One axis or several different ones."""
    found = tuple(axis(name, item, rank) for item in integers(name, value, -MAX_ELEMENTS))
    if len(set(found)) < len(found):
        raise InvalidError(f"{name} {value} names an axis twice")
    return found
