"""A model's state, while it is translated."""

from collections.abc import Hashable
from typing import Any

from numpy.typing import NDArray

from polaris import ir
from polaris.ir import Node, State


class Variables:
    """Follows each variable through one call, so that the graph reads it once and writes it once.

    A key is the `Tensor` of a variable tensor, or whatever stands for a resource.
    """

    def __init__(self) -> None:
        self._states: dict[Hashable, State] = {}
        self._first: dict[Hashable, Node] = {}
        self._latest: dict[Hashable, Node] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._states

    def declare(self, key: Hashable, name: str, initial: NDArray[Any]) -> None:
        """`initial` is what it holds before the first call."""
        self._states[key] = State(name, initial)
        self._first[key] = self._latest[key] = ir.read_state(self._states[key])

    def read(self, key: Hashable) -> Node:
        """Its value at this point of the call."""
        return self._latest[key]

    def write(self, key: Hashable, value: Node) -> None:
        self._latest[key] = value

    def writes(self) -> list[Node]:
        """Nodes that keep, for the next call, each variable that has changed."""
        writes = []
        for key, value in self._latest.items():
            if value is not self._first[key]:
                with ir.labelled(value.layer):
                    writes.append(ir.write_state(self._states[key], value))
        return writes
