"""A model as its file gives it: subgraphs of tensors and operators, and the signatures that name them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris._errors import InvalidError, NotSupportedError
from polaris._quant import Quant


@dataclass(frozen=True, eq=False)
class Tensor:
    index: int
    name: str
    shape: tuple[int, ...]
    """A free axis is stored as 1."""
    dtype: np.dtype
    """`void` for a type that NumPy lacks. Constants of int4 are widened to int8."""
    type_name: str
    free_axes: tuple[int, ...] = ()
    """Those whose size depends on the model's inputs."""
    scales: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))
    zero_points: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    scale_axis: int = 0
    data: NDArray[Any] | None = None
    """The values of a constant, every one of them even if the file's form is sparse."""
    is_variable: bool = False
    """Whether it is state, which an operator reads as an input and then changes."""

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
            raise NotSupportedError(f"where {self} is {self.type_name} without a scale")
        if self.scales.size != 1:
            raise NotSupportedError(f"where {self} has a scale for each channel, which only weights may")
        if self.scales[0] == 0:
            raise NotSupportedError(f"where {self} has a scale of 0")
        return Quant(float(self.scales[0]), int(self.zero_points[0]), self.dtype)


@dataclass(frozen=True, eq=False)
class Operator:
    index: int
    name: str
    """TFLite's name, such as `CONV_2D`, or a custom operator's own."""
    inputs: tuple[Tensor | None, ...]
    """None for an optional one that is left out."""
    outputs: tuple[Tensor, ...]
    options: Mapping[str, Any]
    """By the schema's names, such as `stride_h`. A vector is a list, and a string is bytes."""
    intermediates: tuple[Tensor, ...] = ()
    """These hold only scales, of values within the operator."""
    custom_options: bytes | None = None
    """None unless it is a custom operator."""

    def __str__(self) -> str:
        return f"operator {self.index} ({self.name})"


@dataclass(frozen=True, eq=False)
class Subgraph:
    """Its operators are in the order in which they run, and write each tensor at most once."""

    tensors: Sequence[Tensor]
    operators: Sequence[Operator]
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]

    def cut(self, outputs: Sequence[Tensor]) -> "Subgraph":
        """The part that those outputs need, in this call or through state in a later one."""
        variables = {
            op.outputs[0]: op.options.get("shared_name")
            for op in self.operators
            if op.name == "VAR_HANDLE" and op.outputs
        }
        needed: set[Tensor | None] = set(outputs)
        kept: set[Operator] = set()

        def matters(op: Operator) -> bool:
            handles = [x for x in op.inputs if x in variables]
            if op.name in ("ASSIGN_VARIABLE", "WHILE", "IF") and handles and needed.isdisjoint(op.outputs):
                if any(other.name in ("WHILE", "IF") for other in kept):  # Its body may read any variable.
                    return True
                return any(variables[x] == variables[y] for x in handles for y in variables if y in needed)
            return not op.outputs or not needed.isdisjoint(op.outputs)

        count = -1
        while count < len(kept):
            count = len(kept)
            for op in reversed(self.operators):
                if op not in kept and matters(op):
                    kept.add(op)
                    needed.update(op.inputs)
        return replace(self, operators=[op for op in self.operators if op in kept], outputs=list(outputs))


@dataclass(frozen=True, eq=False)
class Signature:
    """A way to call the model: a subgraph, and the names that its author gave to its inputs and outputs."""

    name: str
    subgraph: Subgraph
    inputs: Mapping[Tensor, str]
    outputs: Mapping[Tensor, str]

    def find(self, key: object) -> Tensor:
        """The tensor with that name or index."""
        tensors = self.subgraph.tensors
        if isinstance(key, str):
            named = [x for names in (self.outputs, self.inputs) for x, name in names.items() if name == key]
            found = named[:1] or [tensor for tensor in tensors if tensor.name == key]
        elif isinstance(key, int | np.integer) and not isinstance(key, bool):
            found = tensors[int(key) : int(key) + 1] if key >= 0 else []
        else:
            raise InvalidError(f"outputs must hold tensor names or indices, not {key!r}")
        if not found:
            raise InvalidError(f"outputs: the model has no tensor {key!r}; `polaris inspect` lists them")
        if len(found) > 1:
            indices = ", ".join(str(tensor.index) for tensor in found[:10])
            raise InvalidError(f"outputs: tensors {indices} are all named {key!r}; give an index")
        return found[0]
