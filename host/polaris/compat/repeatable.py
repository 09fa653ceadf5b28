"""Lets a call that was made lately skip its checks, which take longer than a small call does."""

import functools
import pickle
from collections.abc import Callable
from typing import Any, TypeVar, cast

from polaris._enums import ActivationType, DataType, ElementWiseType, TransType
from polaris._pointer import Pointer

_Method = TypeVar("_Method", bound=Callable[..., None])

_PLAIN = {int, float, str, ActivationType, DataType, ElementWiseType, TransType}


def repeatable(method: _Method) -> _Method:
    """It also keeps other threads out, so that no pointer is freed between its check and its use."""

    @functools.wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> None:
        runtime = self._runtime
        with runtime:
            facts = [_facts(value, runtime) for value in (*args, *kwargs.values())]
            if Ellipsis in facts:
                method(self, *args, **kwargs)
            else:
                request = pickle.dumps((method.__name__, list(kwargs), facts))
                runtime.repeat(request, lambda: method(self, *args, **kwargs))

    return cast(_Method, call)


def _facts(value: Any, runtime: object) -> Any:
    """All that the checks could see of an argument, or `...` for one that is always checked."""
    if type(value) is Pointer:
        block = value._allocation
        return (
            (block.address, block.size_bytes, value._offset)
            if block.live and block.runtime is runtime
            else ...
        )
    return value if value is None or type(value) in _PLAIN else ...
