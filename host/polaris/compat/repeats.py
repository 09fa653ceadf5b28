"""Lets a call that repeats skip the checks that it has already passed."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import numpy as np

from polaris._pointer import Pointer
from polaris.runtime.runtime import Runtime

_Method = TypeVar("_Method", bound=Callable[..., None])


def repeatable(method: _Method) -> _Method:
    """For a method that checks numbers, names and pointers, and then launches one kernel.

    It runs with other threads kept out, so no pointer is freed between its check and its use.
    """

    @functools.wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> None:
        runtime: Runtime = self._runtime
        with runtime:
            key = (method, *kwargs, *(_essence(runtime, value) for value in (*args, *kwargs.values())))
            if None in key:
                method(self, *args, **kwargs)
            else:
                runtime.launch_as(key, lambda: method(self, *args, **kwargs))

    return cast(_Method, call)


def _essence(runtime: Runtime, value: object) -> Hashable | None:
    """All that checks and kernels can tell about an argument, or None if that is not known."""
    if isinstance(value, Pointer):
        block = value._allocation
        usable = block.live and block.runtime is runtime
        return (block.address, block.size_bytes, value._offset) if usable else None
    if isinstance(value, float | np.floating):
        return type(value), float(value).hex()  # Which tells -0.0 from 0.0.
    if value is None or isinstance(value, int | str | np.integer | type):
        return type(value), value
    return None
