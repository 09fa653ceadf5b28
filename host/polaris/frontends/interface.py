"""What every front end offers: a model file that can be described, and translated into the IR."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from polaris._errors import NotSupportedError
from polaris._quant import Quant
from polaris.ir import Graph, Layer


@dataclass(frozen=True)
class TensorInfo:
    """One of a model's inputs or outputs."""

    name: str
    shape: tuple[Any, ...]
    """A free axis is None, unless it is the batch, which is 1."""
    dtype: np.dtype
    """It may be int64, which the device holds as int32."""
    quant: Quant | None
    aliases: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """Other names that are accepted for it, such as the tensor's own where `name` is a signature's."""
    free_batch: bool = field(default=False, compare=False, repr=False)
    """Whether a call may give this input a first axis other than the 1 in `shape`."""


@dataclass(frozen=True)
class TensorEntry:
    """A tensor as `polaris inspect` lists it."""

    index: int
    """What `outputs=` and `--cut` take for it, besides its name."""
    info: TensorInfo
    type_name: str
    """The file's type, which NumPy may lack."""


@dataclass(frozen=True)
class OperatorEntry:
    """An operator as `polaris inspect` lists it."""

    index: int
    """As in `Layer.index`."""
    operator: str
    outputs: tuple[TensorEntry, ...]
    inputs: tuple[TensorEntry, ...] = ()
    """Without the optional ones that are left out."""


class HostTail(Protocol):
    """A model's last operator, when it runs on the host."""

    @property
    def name(self) -> str:
        """As `host_ops` lists it."""
        ...

    @property
    def cut(self) -> Sequence[str | int]:
        """The tensors to end at, to do without it."""
        ...

    def __call__(self, results: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        """The model's outputs, from the graph's."""
        ...


@dataclass(frozen=True)
class Translation:
    """A graph, with an entry of `inputs` for each of its own, and likewise `outputs` unless it has a tail."""

    graph: Graph
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    tail: HostTail | None = None


class UnsupportedError(NotSupportedError):
    """A model has operators that cannot run. `operators` has the reason for each, by its index."""

    def __init__(self, message: str, operators: Mapping[int, str] | None = None) -> None:
        super().__init__(message)
        self.operators = dict(operators or {})


class ModelFile(Protocol):
    """A file that has been read and found sound. `signature=None` means the first, if there is any."""

    @property
    def contents(self) -> bytes:
        """The model as one file that needs no other: what was read, with any external data put inside."""
        ...

    @property
    def signatures(self) -> Sequence[str]: ...

    def inputs(self, signature: str | None) -> Sequence[TensorInfo]:
        """With None for each free axis."""
        ...

    def outputs(self, signature: str | None, cut: Sequence[str | int] | None) -> Sequence[TensorInfo]:
        """As far as the file tells, with None for each axis that depends on a free one."""
        ...

    def operators(self, signature: str | None, cut: Sequence[str | int] | None) -> Sequence[OperatorEntry]:
        """Those that the outputs need, in order, whether they are supported or not."""
        ...

    def translate(
        self, signature: str | None, cut: Sequence[str | int] | None, shapes: Mapping[str, Sequence[int]]
    ) -> Translation:
        """`cut` names the tensors to end at. `shapes` has each input with a free axis, by its `name`.

        A shape has the right rank and fixed axes, except that the front end must refuse another batch size
        than 1 if that is not free. One `UnsupportedError` lists every operator that cannot be translated.
        """
        ...

    def refusal(self, signature: str | None, reasons: Mapping[Layer, str]) -> str:
        """The same list, with the cut that avoids them, for layers that a configuration cannot run."""
        ...
