"""Turns records into JSON and back, guided by their type annotations.

Reading builds only the types that the annotations name, so no file can make it run code. Bytes stay out of
the JSON, which has the offset and size of each among the blobs.
"""

import dataclasses
import functools
import typing
from enum import IntEnum
from types import UnionType
from typing import Any

import numpy as np

from polaris._check import DTYPES

_DTYPES = {dtype.name: dtype for dtype in (*DTYPES, np.dtype(np.int64))}


def encode(value: Any, blobs: list[bytes]) -> Any:
    """What stands for `value` in JSON. Its bytes are appended to `blobs`."""
    if isinstance(value, bytes):
        blobs.append(value)
        return {"offset": sum(map(len, blobs[:-1])), "size": len(value)}
    if _is_record(type(value)):
        return {name: encode(getattr(value, name), blobs) for name in _fields(type(value))}
    if isinstance(value, typing.Mapping):
        return {key: encode(item, blobs) for key, item in value.items()}
    if isinstance(value, tuple | list | frozenset):
        return [encode(item, blobs) for item in (sorted(value) if isinstance(value, frozenset) else value)]
    if isinstance(value, np.dtype):
        return value.name
    return value.item() if isinstance(value, np.generic) else value


def decode(kind: Any, data: Any, blobs: memoryview) -> Any:
    """The value of type `kind` that `data` stands for. If none, a `TypeError`, `KeyError` or `ValueError`."""
    origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)
    if kind is Any or (kind in (int, bool, str, type(None)) and type(data) is kind):
        return data
    if origin in (UnionType, typing.Union):
        return data if type(data) in arguments else decode(arguments[0], data, blobs)
    if kind is float and isinstance(data, int | float):
        return data
    if kind is bytes and len(blob := blobs[data["offset"] :][: data["size"]]) == data["size"]:
        return bytes(blob)
    if origin is np.dtype:
        return _DTYPES[data]
    if origin is tuple and ... not in arguments:
        return tuple(decode(*pair, blobs) for pair in zip(arguments, data, strict=True))
    if origin in (tuple, frozenset):
        return origin(decode(arguments[0], item, blobs) for item in data)
    if isinstance(data, dict) and issubclass(origin, typing.Mapping):
        return {key: decode(arguments[1], item, blobs) for key, item in data.items()}
    if _is_record(origin):
        return kind(**{name: decode(hint, data[name], blobs) for name, hint in _fields(kind).items()})
    if issubclass(origin, IntEnum) and isinstance(data, int):
        return kind(data)
    raise TypeError(f"{data!r:.40} is not of the type {kind}")


@functools.cache
def outline(kind: Any) -> str:
    """The names of all the fields within a type, so that a change to any record can be noticed."""
    if _is_record(typing.get_origin(kind) or kind):
        return "(" + ",".join(name + outline(hint) for name, hint in _fields(kind).items()) + ")"
    return "".join(map(outline, typing.get_args(kind)))


def _is_record(kind: type) -> bool:
    return dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")


@functools.cache
def _fields(record: type) -> dict[str, Any]:
    return typing.get_type_hints(record)
