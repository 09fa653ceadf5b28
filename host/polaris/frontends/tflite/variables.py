"""A model's state, while it is translated."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager

import numpy as np

from polaris import ir
from polaris._errors import NotSupportedError
from polaris.frontends.limits import MAX_ELEMENTS
from polaris.frontends.tflite.subgraph import Tensor
from polaris.ir import Layer, Node, State
from polaris.ir.layer import current_layer


def resting_value(tensor: Tensor) -> int:
    """What TFLite fills a variable with, unless the model sets it."""
    return tensor.quant.zero_point if tensor.is_quantized and tensor.dtype == np.int8 else 0


class Variables:
    """Follows each variable through one call, so that the graph reads it once and writes it once.

    A key is the `Tensor` of a variable tensor, or the handle of a resource.
    """

    def __init__(self) -> None:
        self.names: dict[Node, str] = {}
        """For each handle."""
        self._handles: dict[tuple[bytes, bytes], Node] = {}
        self._states: dict[Hashable, State] = {}
        self._latest: dict[Hashable, Node] = {}
        self._writers: dict[Hashable, Layer | None] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._states

    def handle(self, container: bytes, name: bytes) -> Node:
        """A node that stands for the resource, so that it can pass into a loop. No graph ever holds it."""
        if (container, name) not in self._handles:
            self._handles[container, name] = handle = ir.input((), np.int32)
            self.names[handle] = name.decode(errors="replace")
        return self._handles[container, name]

    def declare(self, key: Hashable, name: str, initial: Node) -> None:
        """`initial` is what it holds before the first call."""
        if initial.data is None:
            raise NotSupportedError(f"where the first value of {name!r} is not known when compiling")
        if initial.size > MAX_ELEMENTS:
            raise NotSupportedError(f"where {name!r} has the shape {initial.shape}, of over 2**30 elements")
        self._states[key] = State(name, initial.data)
        self._latest[key] = ir.read_state(self._states[key])

    def read(self, key: Hashable) -> Node:
        """Its value at this point of the call."""
        return self._latest[key]

    def write(self, key: Hashable, value: Node) -> None:
        self._latest[key], self._writers[key] = value, current_layer.get()

    @contextmanager
    def initializing(self) -> Iterator[None]:
        """What is written within the `with` statement is not written by a call, but is there before any."""
        used, writers = set(self._states), self._writers
        self._writers = {}
        try:
            yield
            for key in self._writers:
                if key in used:
                    raise NotSupportedError(f"that sets {self._states[key].name!r} after its first use")
                self.declare(key, self._states[key].name, self._latest[key])
        finally:
            self._writers = writers

    def writes(self) -> list[Node]:
        """Nodes that keep, for the next call, each variable that was written."""
        writes = []
        for key, layer in self._writers.items():
            with ir.labelled(layer):
                writes.append(ir.write_state(self._states[key], self._latest[key]))
        return writes
