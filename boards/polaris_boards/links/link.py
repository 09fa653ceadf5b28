"""What every link offers a board."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import registers
from polaris_boards.memories.port import MemoryControl, MemoryPort
from polaris_hw.axi import AxiLite


class Endpoint(wiring.Component):
    """The board's end of a link. `line` faces the host, in plain signals to which the board adds the pads.

    `request` and `damaged` pulse when a request or a damaged frame comes.
    """

    line: Any
    axil: Any
    memory: Any
    control: Any
    irq: Signal
    request: Signal
    damaged: Signal

    def __init__(self, line: wiring.Signature, bus_bytes: int, memory_bytes: int) -> None:
        super().__init__(
            {
                "line": Out(line),
                "axil": Out(AxiLite(registers.ADDRESS_BITS)),
                "memory": Out(MemoryPort(bus_bytes, memory_bytes)),
                "control": Out(MemoryControl()),
                "irq": In(1),
                "request": Out(1),
                "damaged": Out(1),
            }
        )

    @abstractmethod
    def elaborate(self, platform: Any) -> Module: ...


@dataclass(frozen=True)
class Link(ABC):
    """A way for the host to reach a board, with its settings."""

    @abstractmethod
    def endpoint(self, *, bus_bytes: int, memory_bytes: int, clock_hz: int) -> Endpoint: ...

    @abstractmethod
    def url(self, key: bytes) -> str:
        """What opens a board that was built with `key`, which is empty if its `line` takes none."""
