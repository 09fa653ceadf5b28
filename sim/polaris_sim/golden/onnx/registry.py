"""The table of golden models. Each takes the operator's inputs in order, and its attributes by name."""

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

ON_ARRAYS: dict[str, Callable[..., Any]] = {}
ON_TENSORS: dict[str, Callable[..., Any]] = {}
"""These take and give a `Tensor`, since they have an integer form. They first take `apply`, for others."""

Apply = Callable[..., Any]
"""Takes an operator's name, its inputs and its attributes, and gives its first output as opset 13 has it."""


def models(table: dict[str, Callable[..., Any]], *names: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        table.update(dict.fromkeys(names, function))
        return function

    return register
