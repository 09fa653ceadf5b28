"""Labels that tie nodes to the operators of a model file, for reports and errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Layer:
    """One row of a report: an operator of the file, or several that were fused. It may have many nodes."""

    index: int
    """The number of its first operator in the file."""
    operator: str
    """The file's name for that operator. Those that were fused are joined by `+`."""
    name: str
    """The name of its output tensor."""
    shape: tuple[int, ...]
    macs: int | None = None
    """What the file's operator asks for, if its nodes multiply more or less than that."""
    fault: str | None = None
    """What an index out of range means, if its gather stands for another check."""

    def then(self, later: "Layer") -> "Layer":
        """The label of both, once fused."""
        return Layer(self.index, f"{self.operator}+{later.operator}", later.name, later.shape, self.macs)


def joined(*layers: Layer | None) -> Layer | None:
    """The label of what those layers were fused into."""
    first, *rest = dict.fromkeys(layer for layer in layers if layer) or [None]
    for layer in rest:
        first = first and layer and first.then(layer)
    return first


current_layer: ContextVar[Layer | None] = ContextVar("layer", default=None)


@contextmanager
def labelled(layer: Layer | None) -> Iterator[None]:
    """Gives `layer` to every node that is built within the `with` statement."""
    token = current_layer.set(layer)
    try:
        yield
    finally:
        current_layer.reset(token)
