"""What an operator's translation is given: the operator, with a node of the IR for each of its inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.tflite.subgraph import Operator, Tensor
from polaris.frontends.tflite.variables import Variables
from polaris.ir import Node


def stored_type(tensor: Tensor) -> np.dtype:
    """How the device holds it: int64 as int32."""
    return np.dtype(np.int32) if tensor.dtype == np.int64 else tensor.dtype


@dataclass(frozen=True, eq=False, kw_only=True)
class Operand(Tensor):
    """A tensor in one use. Its `shape` is the true one, and it has `data` if it is known when compiling."""

    tensor: Tensor
    value: Node

    @staticmethod
    def of(tensor: Tensor, value: Node) -> "Operand":
        declared = {field.name: getattr(tensor, field.name) for field in fields(Tensor)}
        return Operand(**declared | {"shape": value.shape, "data": value.data}, tensor=tensor, value=value)

    @cached_property
    def node(self) -> Node:
        """The value, as the device holds it."""
        if self.data is None or self.data.dtype != np.int64:
            return self.value
        narrow = self.data.astype(np.int32)
        if not np.array_equal(narrow, self.data):
            raise NotSupportedError(f"where {self} holds an int64 that does not fit 32 bits")
        return ir.constant(narrow)

    def constant(self) -> NDArray[Any]:
        if self.data is None:
            raise NotSupportedError(f"where {self} is not known when compiling")
        return self.data

    def integers(self, count: int | None = None) -> list[int]:
        """The values of a constant that holds sizes, axes or indices."""
        if self.constant().dtype.kind != "i":
            raise InvalidError(f"{self} must hold integers, not {self.type_name}")
        if count not in (None, self.size):
            raise InvalidError(f"{self} must hold {count} integers, not {self.size}")
        return self.constant().ravel().tolist()

    def integer(self) -> int:
        return self.integers(1)[0]


@dataclass(eq=False)
class Call:
    """One use of an operator. A loop's body has one for each time round."""

    name: str
    inputs: Sequence[Operand | None]
    outputs: Sequence[Tensor]
    """As the file declares them. Their types count; their shapes may be out of date."""
    options: Mapping[str, Any]
    intermediates: Sequence[Tensor]
    custom_options: bytes | None
    variables: Variables
    run_subgraph: Callable[[int, Sequence[Node]], list[Node]]
    """Translates the subgraph with that index, and gives the values of its outputs for those inputs."""
    run_counters: Callable[[int, Sequence[Node | None]], list[Node | None]]
    """Likewise, but only its arithmetic on lone constants. Any other value is None."""
    macs: int | None = None
    """A translation sets this if its nodes multiply more or less than the operator asks for."""
    fault: str | None = None
    """A translation sets this if a gather of its own stands for another check than that of an index."""
    tail: Operator | None = None
    """The operator itself, if it is the one that the host runs."""

    def operands(self, count: int | None = None) -> list[Operand]:
        """The first `count` inputs, or all of one or more. None of them may be left out."""
        wanted = max(len(self.inputs), 1) if count is None else count
        given = [x for x in self.inputs[:wanted] if x is not None]
        if len(given) < wanted:
            raise InvalidError(f"it needs {wanted} inputs, but has {len(given)}")
        return given

    def optional(self, position: int) -> Operand | None:
        return self.inputs[position] if position < len(self.inputs) else None

    @property
    def output(self) -> Tensor:
        """The only one."""
        if len(self.outputs) != 1:
            raise InvalidError(f"it gives 1 output, but the file lists {len(self.outputs)}")
        return self.outputs[0]
