"""The golden models: NumPy that shares no arithmetic with the compiler."""

import importlib
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from polaris import Source


class Interpreter(Protocol):
    """What `polaris_sim.golden` has for each format."""

    @property
    def checkpoints(self) -> Sequence[str | int]:
        """The tensors that a device can give as outputs, without computing them in another way."""
        ...

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]: ...

    def reset_state(self) -> None: ...

    def expect(
        self, inputs: Sequence[NDArray[Any]], found: Sequence[NDArray[Any]]
    ) -> Iterator[tuple[str, NDArray[Any], float]]:
        """For each checkpoint: its operator, its value given those `found` before, and the slack allowed."""
        ...


def interpreter_of(source: Source) -> Interpreter:
    package = importlib.import_module(f"polaris_sim.golden.{source.format}")
    return package.Interpreter(source.file, source.signature, source.cut)
