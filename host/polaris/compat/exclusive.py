"""Keeps other threads out of a call."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Method = TypeVar("_Method", bound=Callable[..., None])


def exclusive(method: _Method) -> _Method:
    """So that no pointer is freed between its check and its use."""

    @functools.wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> None:
        with self._runtime:
            method(self, *args, **kwargs)

    return cast(_Method, call)
