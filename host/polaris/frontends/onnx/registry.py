"""The table of operators.

A rule is a function of a `Call`, then the operator's inputs in order, then its attributes by name. Its
signature is thus all that it supports: any other attribute is refused. What is an attribute in one opset and
an input in another, such as `axes`, is one parameter.
"""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.onnx.call import Call
from polaris.frontends.onnx.values import Value
from polaris.ir import Node

Result = Value | Node | None
_Function = TypeVar("_Function", bound=Callable[..., Result | Sequence[Result]])


@dataclass(frozen=True)
class Rule:
    function: Callable[..., Result | Sequence[Result]]
    known: Collection[str] = ()
    """The inputs that must be known when compiling. The rule gets them as Python numbers and lists."""
    only: Mapping[str, Sequence[Any]] | None = None
    """For some attributes, the values that are supported."""
    passes_on: Collection[str] = ()
    """The attributes that it takes through `**`."""
    pointwise: bool = False
    """Whether each result depends on one element of each input, so that on one byte it is a table."""
    moves: bool = False
    """Whether it only places its first input's elements, so that quantized weights stay so."""
    always: bool = False
    """Whether it is applied even to constants, and to types that the device lacks."""
    note: str = ""
    """Its other limits, for the table in the docs."""

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @property
    def known_positions(self) -> list[int]:
        """Those of `known` among the operator's inputs."""
        return [at - 1 for at, name in enumerate(self.signature.parameters) if name in self.known]

    def require_attributes(self, attributes: Mapping[str, Any]) -> None:
        taken = {*self.signature.parameters, *self.passes_on}
        problems = [f"the attribute {name}" for name in attributes if name not in taken]
        for name, supported in (self.only or {}).items():
            if name in attributes and attributes[name] not in supported:
                problems.append(f"{name}={attributes[name]!r}")
        if problems:
            raise NotSupportedError(f"with {' and '.join(problems)}")

    def __call__(self, op: Call, inputs: Sequence[Value | None]) -> Sequence[Result]:
        try:
            bound = self.signature.bind(op, *inputs, **op.operator.attributes)
        except TypeError as error:
            raise InvalidError(f"its inputs and attributes do not suit it: {error}") from None
        for name, value in bound.arguments.items():
            if value is None and self.signature.parameters[name].default is inspect.Parameter.empty:
                raise InvalidError(f"it lacks the input {name}")
            if name in self.known and isinstance(value, Value):
                if not value.is_known:
                    raise NotSupportedError(f"with its input {name} computed, and not known when compiling")
                bound.arguments[name] = value.data.tolist()
        results = self.function(*bound.args, **bound.kwargs)
        return results if isinstance(results, Sequence) else [results]


RULES: dict[str, Rule] = {}


def translates(*names: str, **traits: Any) -> Callable[[_Function], _Function]:
    """Makes the decorated function the rule for those operators. `traits` are the fields of `Rule`."""

    def register(function: _Function) -> _Function:
        RULES.update(dict.fromkeys(names, Rule(function, **traits)))
        return function

    return register
