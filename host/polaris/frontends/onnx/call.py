"""What an operator's rule is given beside its inputs and attributes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import onnx
from onnx import helper

from polaris._errors import InvalidError
from polaris.frontends.onnx.network import Operator
from polaris.frontends.onnx.values import Value


class Scope(Protocol):
    """The graph that an operator is in."""

    def apply(self, op: Operator, inputs: Sequence[Value | None]) -> Sequence[Value | None]:
        """The results of an operator that is not in the file."""
        ...

    def run(
        self, graph: onnx.GraphProto, given: Mapping[str, Value], opsets: Mapping[str, int]
    ) -> list[Value]:
        """The outputs of a subgraph. It sees the tensors around it, those that are `given` first."""
        ...


@dataclass(eq=False)
class Call:
    """One use of an operator."""

    operator: Operator
    dtypes: Sequence[np.dtype | None]
    """Of its outputs, where ONNX's own inference tells."""
    readers: Collection[str]
    """The names of the operators that read its outputs."""
    scope: Scope
    macs: int | None = None
    """A rule sets this if its nodes multiply more or less than the operator asks for."""

    @property
    def name(self) -> str:
        return self.operator.name

    @property
    def dtype(self) -> np.dtype:
        """Of its first output."""
        if not self.dtypes or self.dtypes[0] is None:
            raise InvalidError("the type of its result is not given")
        return self.dtypes[0]

    def wants(self, position: int) -> bool:
        """Whether the file names the optional output at that position."""
        return any(self.operator.outputs[position : position + 1])

    def apply(self, name: str, *inputs: Value | None, **attributes: Any) -> Value:
        """The result of another of ONNX's operators, as opset 13 defines it, under this one's label."""
        names = ["" if x is None else f"input {at}" for at, x in enumerate(inputs)]
        proto = helper.make_node(name, names, ["result"], **attributes)
        (result,) = self.scope.apply(Operator(self.operator.index, proto, 13), inputs)
        assert result
        return result


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InvalidError(f"axis {axis} is out of range for {rank} axes")
    return axis % rank


def axes_of(axes: Sequence[int] | None, rank: int) -> list[int]:
    """None stands for all."""
    found = list(range(rank)) if axes is None else [axis_of(axis, rank) for axis in np.ravel(axes).tolist()]
    if len(set(found)) < len(found):
        raise InvalidError(f"the axes {axes} repeat")
    return found
