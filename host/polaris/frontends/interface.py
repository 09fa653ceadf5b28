"""What every front end offers: a model file that can be described, and translated into the IR."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from polaris._quant import Quant
from polaris.ir import Graph, Layer


@dataclass(frozen=True)
class TensorInfo:
    """One of a model's inputs or outputs."""

    name: str
    shape: tuple[Any, ...]
    """A free axis is None, unless it is the batch, which is 1."""
    dtype: np.dtype[Any]
    """It may be int64, which the device holds as int32."""
    quant: Quant | None
    aliases: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """Other names that are accepted for it, such as the tensor's own where `name` is a signature's."""


@dataclass(frozen=True)
class Translation:
    """A graph, with an entry of `inputs` and of `outputs` for each of its own."""

    graph: Graph
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]


class ModelFile(Protocol):
    """A file that has been read and found sound. `signature=None` means the first, if there is any."""

    @property
    def signatures(self) -> Sequence[str]: ...

    def inputs(self, signature: str | None) -> Sequence[TensorInfo]:
        """With None for each free axis."""
        ...

    def outputs(self, signature: str | None, cut: Sequence[str | int] | None) -> Sequence[TensorInfo]:
        """As far as the file tells, with None for each axis that depends on a free one."""
        ...

    def translate(
        self, signature: str | None, cut: Sequence[str | int] | None, shapes: Mapping[str, Sequence[int]]
    ) -> Translation:
        """`cut` names the tensors to end at. `shapes` has each input with a free axis, by its `name`.

        One `NotSupportedError` lists every operator that cannot be translated.
        """
        ...

    def refusal(self, signature: str | None, reasons: Mapping[Layer, str]) -> str:
        """The same list, with the cut that avoids them, for layers that a configuration cannot run."""
        ...
