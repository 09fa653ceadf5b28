"""The table of operators."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from polaris.frontends.tflite import Operator


class Entry(NamedTuple):
    function: Callable[..., Any]
    when: Callable[[Operator], object] | None
    takes_interpreter: bool


MODELS: dict[str, list[Entry]] = defaultdict(list)

_Function = TypeVar("_Function", bound=Callable[..., Any])


def models(
    *names: str, when: Callable[[Operator], object] | None = None, takes_interpreter: bool = False
) -> Callable[[_Function], _Function]:
    """Makes the decorated function the model of those operators; with `when`, only where that holds.

    It takes the operator, then the value of each input, which is None for one that is left out. One that has
    state or subgraphs may take the interpreter before those. It gives an array, or a list of them, which the
    interpreter converts to the outputs' types.
    """

    def register(function: _Function) -> _Function:
        for name in names:
            MODELS[name].insert(0 if when else len(MODELS[name]), Entry(function, when, takes_interpreter))
        return function

    return register


def model_of(op: Operator) -> Entry:
    return next(entry for entry in MODELS[op.name] if entry.when is None or entry.when(op))
