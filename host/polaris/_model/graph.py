"""A model as its file gives it: tensors, and operators in the order in which they run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris._check import MAX_AXES
from polaris._errors import InvalidError, NotSupportedError
from polaris._quant import Quant

MAX_ELEMENTS = 1 << 30


@dataclass(eq=False)
class Tensor:
    index: int
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    """`void` for a type that NumPy lacks."""
    type_name: str
    dynamic: bool = False
    """Whether the file leaves some of the shape to be worked out from the model's inputs."""
    scales: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))
    zero_points: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    scale_axis: int = 0
    data: NDArray[Any] | None = None
    """The values of a constant."""

    def __str__(self) -> str:
        return f"tensor {self.index} ({self.name!r})"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_quantized(self) -> bool:
        return self.dtype.kind in "iu" and self.dtype.itemsize <= 4 and self.scales.size > 0

    @cached_property
    def quant(self) -> Quant:
        """The type of a tensor that must have one scale."""
        if not self.is_quantized:
            raise NotSupportedError(f"{self} is {self.type_name} without a scale")
        if self.scales.size != 1:
            raise NotSupportedError(f"{self} has a scale for each channel, which only weights may")
        return Quant(float(self.scales[0]), int(self.zero_points[0]), self.dtype)

    def constant(self) -> NDArray[Any]:
        if self.data is None:
            raise NotSupportedError(f"{self} must be a constant")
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

    def takes_shape(self, shape: Sequence[int]) -> None:
        """Checks the file's shape against the one that the tensor's operator gives."""
        shape = tuple(shape)
        if shape != self.shape and not (self.dynamic or self.shape == ()):
            raise InvalidError(f"{self} has the shape {self.shape}, but its operator gives {shape}")
        self.shape = shape
        self.check_size()

    def check_size(self) -> None:
        if min(self.shape, default=0) < 0:
            raise InvalidError(f"{self} has the shape {self.shape}")
        if len(self.shape) > MAX_AXES or self.size > MAX_ELEMENTS:
            raise NotSupportedError(
                f"{self} has the shape {self.shape}: the limits are {MAX_AXES} axes and 2**30 elements"
            )


@dataclass(eq=False)
class Operator:
    index: int
    name: str
    """TFLite's name, such as `CONV_2D`."""
    inputs: list[Tensor]
    """Without the optional ones that are left out."""
    outputs: list[Tensor]
    options: dict[str, Any]
    """By the schema's names, such as `stride_h`."""

    def __str__(self) -> str:
        return f"operator {self.index} ({self.name})"

    def operands(self, count: int) -> list[Tensor]:
        """The first `count` inputs."""
        if len(self.inputs) < count:
            raise InvalidError(f"it needs {count} inputs, but has {len(self.inputs)}")
        return self.inputs[:count]

    def optional(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def result(self, shape: Sequence[int]) -> Tensor:
        """The only output, which must have this shape."""
        return self.results([shape])[0]

    def results(self, shapes: Sequence[Sequence[int]]) -> list[Tensor]:
        if len(self.outputs) != len(shapes):
            raise InvalidError(f"it gives {len(shapes)} outputs, but the file lists {len(self.outputs)}")
        for output, shape in zip(self.outputs, shapes, strict=True):
            output.takes_shape(shape)
        return self.outputs


@dataclass
class Graph:
    tensors: list[Tensor]
    operators: list[Operator]
    inputs: list[Tensor]
    outputs: list[Tensor]

    def find(self, key: object) -> Tensor:
        """The tensor with that name or index."""
        if isinstance(key, str):
            found = [tensor for tensor in self.tensors if tensor.name == key]
        elif isinstance(key, int | np.integer) and not isinstance(key, bool):
            found = self.tensors[key : key + 1] if key >= 0 else []
        else:
            raise InvalidError(f"outputs must hold tensor names or indices, not {key!r}")
        if not found:
            raise InvalidError(f"outputs: the model has no tensor {key!r}; `polaris inspect` lists them")
        if len(found) > 1:
            indices = ", ".join(str(tensor.index) for tensor in found[:10])
            raise InvalidError(f"outputs: tensors {indices} are all named {key!r}; give an index")
        return found[0]

    def cut(self, outputs: Sequence[Tensor]) -> "Graph":
        """The part of the graph that those outputs need. The inputs stay as they are."""
        needed, operators = set(outputs), []
        for operator in reversed(self.operators):
            if not needed.isdisjoint(operator.outputs):
                operators.append(operator)
                needed.update(operator.inputs)
        return Graph(self.tensors, operators[::-1], self.inputs, list(outputs))
