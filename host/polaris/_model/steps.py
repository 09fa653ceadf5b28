"""What an operator becomes. A step holds all that can be worked out without knowing the device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from polaris._model.graph import Operator, Tensor
from polaris.ir.requantization import Requantization


@dataclass
class Kernel:
    """Calls `emit(program, *inputs, *outputs)`, with a packed `View` for each tensor."""

    inputs: Sequence[Tensor]
    emit: Callable[..., None]
    macs: int = 0


@dataclass
class Product:
    """A quantized layer on the matrix engine: `emit(program, *inputs, output, requantization)`."""

    inputs: Sequence[Tensor]
    emit: Callable[..., None]
    macs: int
    requantization: Requantization


@dataclass
class Table:
    """A function of one byte. Entry `i` is the result for the input whose bits are those of `i`."""

    inputs: Sequence[Tensor]
    entries: NDArray[Any]


@dataclass
class Pick:
    """Outputs that `pick` finds within the input, be it a `View` or a constant's array."""

    inputs: Sequence[Tensor]
    pick: Callable[[Any], Sequence[Any]]


@dataclass
class Conversion:
    """To or from float32. At a model's edge, `on_host` serves a core without float lanes."""

    inputs: Sequence[Tensor]
    emit: Callable[..., None]
    on_host: Callable[[NDArray[Any]], NDArray[Any]]


Step = Kernel | Product | Table | Pick | Conversion


@dataclass(eq=False)
class Layer:
    """One step, which does the work of one operator or of several that were fused."""

    operators: list[Operator]
    step: Step
    outputs: list[Tensor]

    @property
    def kind(self) -> str:
        return "+".join(operator.name for operator in self.operators)

    @property
    def macs(self) -> int:
        return self.step.macs if isinstance(self.step, Kernel | Product) else 0
