"""What every link offers a board."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from polaris_boards.links.bridge import Bridge
from polaris_boards.links.executor import board_ports
from polaris_boards.memories.port import DeviceMemory


class Endpoint(wiring.Component):
    """The board's end of a link. `line` faces the host, in plain signals to which the board adds the pads.

    `request` and `damaged` pulse when a request or a damaged frame comes. `line.busy` has no pad: it tells a
    simulator that a reply is on its way.
    """

    line: Any
    axil: Any
    memory: Any
    control: Any
    request: Signal
    damaged: Signal

    def __init__(self, line: dict[str, Any], memory: DeviceMemory, clock_hz: int) -> None:
        self._bridge = Bridge(memory, clock_hz, keyed="key" in line)
        signature = wiring.Signature({**line, "busy": Out(1)})
        super().__init__(
            {"line": Out(signature), "request": Out(1), "damaged": Out(1), **board_ports(memory)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.bridge = bridge = self._bridge
        for name in ("axil", "memory", "control"):
            wiring.connect(m, getattr(bridge, name), wiring.flipped(getattr(self, name)))
        m.d.comb += [self.line.busy.eq(bridge.busy), self.request.eq(bridge.busy)]
        self.add_framing(m, bridge)
        return m

    @abstractmethod
    def add_framing(self, m: Module, bridge: Bridge) -> None:
        """Joins `line` to the bridge's streams, and drives `damaged`."""


@dataclass(frozen=True)
class Link(ABC):
    """A way for the host to reach a board, with its settings."""

    @abstractmethod
    def endpoint(self, memory: DeviceMemory, clock_hz: int) -> Endpoint: ...

    def rom(self, key: bytes) -> bytes:
        """What goes into the bitstream after routing: `line.key` and then `line.ip`, if it has those."""
        return b""

    @abstractmethod
    def url(self, key: bytes) -> str:
        """What opens a board that was built with `key`, which is empty if its `line` takes none."""
