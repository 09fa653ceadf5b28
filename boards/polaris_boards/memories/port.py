"""The interfaces of a board's memory, seen from its client."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from amaranth import Module
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa.link import SdramCommand
from polaris.isa.timing import MemoryTiming
from polaris_hw.ports import layout_of

TAG = data.StructLayout({"last": 1, "outside": 1, "urgent": 1})
"""What clients note about a read. The memory hands it back with the word."""


class MemoryPort(wiring.Signature):
    """Reads and writes whole words, strictly in order. Each read gets a response, which cannot stall."""

    def __init__(self, bus_bytes: int, size_bytes: int) -> None:
        word, address = 8 * bus_bytes, range(size_bytes // bus_bytes)
        request = data.StructLayout(
            {"write": 1, "address": address, "word": word, "mask": bus_bytes, "tag": TAG}
        )
        response = data.StructLayout({"word": word, "tag": TAG})
        super().__init__(
            {
                "request": Out(stream.Signature(request)),
                "response": In(stream.Signature(response, always_ready=True)),
            }
        )


class MemoryControl(wiring.Signature):
    """The driver's `command`s start an SDRAM. No request may be made before the memory is `ready`."""

    def __init__(self) -> None:
        command = stream.Signature(layout_of(SdramCommand), always_ready=True)
        super().__init__({"command": Out(command), "ready": In(1)})


class DeviceMemory(wiring.Component):
    """The gateware of a `Memory`. `timing` is as the core sees it, and the link tells it to the compiler."""

    port: Any
    control: Any

    def __init__(self, bus_bytes: int, size_bytes: int, timing: MemoryTiming) -> None:
        self.bus_bytes, self.size_bytes, self.timing = bus_bytes, size_bytes, timing
        super().__init__({"port": In(MemoryPort(bus_bytes, size_bytes)), "control": In(MemoryControl())})

    @abstractmethod
    def elaborate(self, platform: Any) -> Module: ...


@dataclass(frozen=True)
class Memory(ABC):
    """A kind of device memory, with its settings."""

    def capacity_bytes(self) -> int | None:
        """Its size, if that is known without a controller."""
        return None

    @abstractmethod
    def check(self, platform: Any) -> None:
        """Raises `InvalidError`, saying what to change, if `platform` cannot have this memory."""

    @abstractmethod
    def timing(self, bus_bytes: int) -> MemoryTiming:
        """Of long loads, as a core with that bus sees them."""

    @abstractmethod
    def controller(self, platform: Any, *, bus_bytes: int, clock_hz: int) -> DeviceMemory:
        """Requests its own pins, if it has any."""
