"""Where a graph's values come from, and the state that it keeps from one run to the next."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from polaris.ir.operators.base import Operator, TensorType, require


@dataclass(frozen=True, eq=False)
class Input(Operator):
    """A tensor that the caller gives."""

    type: TensorType

    def infer(self, *inputs: TensorType) -> TensorType:
        return self.type


@dataclass(frozen=True, eq=False)
class Constant(Operator):
    """A tensor that is known when compiling. An axis with a stride of 0 takes no memory."""

    data: NDArray[Any]

    def infer(self, *inputs: TensorType) -> TensorType:
        return TensorType(self.data.shape, self.data.dtype)


@dataclass(frozen=True, eq=False)
class State:
    """A tensor that stays in device memory between runs."""

    name: str
    initial: NDArray[Any]

    @property
    def type(self) -> TensorType:
        return TensorType(self.initial.shape, self.initial.dtype)


@dataclass(frozen=True, eq=False)
class ReadState(Operator):
    """What `state` held when the run began, wherever in the graph it is read."""

    state: State

    def infer(self, *inputs: TensorType) -> TensorType:
        return self.state.type


@dataclass(frozen=True, eq=False)
class WriteState(Operator):
    """What `state` holds when the next run begins. A graph has at most one for each state."""

    state: State

    def infer(self, *inputs: TensorType) -> TensorType:
        require(inputs == (self.state.type,), f"the state {self.state.name!r} holds {self.state.type}")
        return self.state.type
