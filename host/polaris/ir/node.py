"""A node: one operator, the nodes that it reads, and the tensor that it gives."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from polaris.ir.layer import Layer, current_layer
from polaris.ir.operators import (
    Bitcast,
    Broadcast,
    Constant,
    Operator,
    Reshape,
    Slice,
    TensorType,
    Transpose,
    Viewing,
)
from polaris.ir.operators.base import require

_serials = itertools.count()


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """Never changes. Its methods are NumPy's, and give views; a view of a constant is a constant."""

    operator: Operator
    inputs: tuple["Node", ...]
    type: TensorType
    layer: Layer | None
    serial: int
    """Rises with each node that is built. A graph runs its nodes in this order."""

    @staticmethod
    def of(operator: Operator, *inputs: "Node") -> "Node":
        result = operator.infer(*(x.type for x in inputs))
        if isinstance(operator, Viewing) and inputs[0].data is not None:
            return Node.of(Constant(np.asarray(operator.of_array(inputs[0].data))))
        return Node(operator, inputs, result, current_layer.get(), next(_serials))

    def __repr__(self) -> str:
        return f"<{type(self.operator).__name__} {self.type}>"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.type.shape

    @property
    def dtype(self) -> np.dtype:
        return self.type.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self.type.size

    @property
    def data(self) -> NDArray[Any] | None:
        """The values of a constant."""
        return self.operator.data if isinstance(self.operator, Constant) else None

    def reshape(self, shape: Sequence[int]) -> "Node":
        """One count may be -1. Where strides cannot give the new shape, the compiler adds a copy."""
        rest = self.size // max(math.prod(count for count in shape if count != -1), 1)
        counts = tuple(rest if count == -1 else int(count) for count in shape)
        return self if counts == self.shape else Node.of(Reshape(counts), self)

    def transpose(self, axes: Sequence[int]) -> "Node":
        order = tuple(map(int, axes))
        return self if order == tuple(range(self.ndim)) else Node.of(Transpose(order), self)

    def broadcast_to(self, shape: Sequence[int]) -> "Node":
        return self if tuple(shape) == self.shape else Node.of(Broadcast(tuple(map(int, shape))), self)

    def bitcast(self, dtype: DTypeLike) -> "Node":
        return self if self.dtype == dtype else Node.of(Bitcast(np.dtype(dtype)), self)

    def __getitem__(self, index: Any) -> "Node":
        """NumPy's basic indexing."""
        items = list(index) if isinstance(index, tuple) else [index]
        missing = self.ndim - sum(item is not None and item is not Ellipsis for item in items)
        require(missing >= 0, f"the index has too many entries for the shape {self.shape}")
        at = next((at for at, item in enumerate(items) if item is Ellipsis), len(items))
        items[at : at + 1] = [slice(None)] * missing

        ranges: list[range] = []
        shape: list[int] = []
        for item in items:
            if item is None:
                shape.append(1)
                continue
            count = self.shape[len(ranges)]
            if isinstance(item, slice):
                ranges.append(range(count)[item])
                shape.append(len(ranges[-1]))
            else:
                require(-count <= item < count, f"index {item} is out of range for an axis of {count}")
                ranges.append(range(item % count, item % count + 1))
        whole = ranges == [range(count) for count in self.shape]
        return (self if whole else Node.of(Slice(tuple(ranges)), self)).reshape(shape)

    __iter__ = None  # Python would otherwise iterate through `__getitem__`.
