"""The link over a UART."""

from dataclasses import dataclass
from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import link
from polaris_boards.links import uart
from polaris_boards.links.bridge import Bridge
from polaris_boards.links.framing import Deframer, Framer
from polaris_boards.links.link import Endpoint, Link

LINE = wiring.Signature({"rx": In(1, init=1), "tx": Out(1, init=1)})


@dataclass(frozen=True)
class SerialLink(Link):
    baud: int = link.BAUD

    def endpoint(self, *, bus_bytes: int, memory_bytes: int, clock_hz: int) -> Endpoint:
        return SerialEndpoint(bus_bytes, memory_bytes, clock_hz, self.baud)

    def url(self, key: bytes) -> str:
        return "serial:/dev/ttyUSB0" + ("" if self.baud == link.BAUD else f"?baud={self.baud}")


class SerialEndpoint(Endpoint):
    def __init__(self, bus_bytes: int, memory_bytes: int, clock_hz: int, baud: int) -> None:
        self._bridge = Bridge(bus_bytes=bus_bytes, memory_bytes=memory_bytes, clock_hz=clock_hz)
        self._cycles_per_bit = clock_hz / baud
        super().__init__(LINE, bus_bytes, memory_bytes)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.receiver = receiver = uart.Receiver(self._cycles_per_bit)
        m.submodules.deframer = deframer = Deframer()
        m.submodules.bridge = bridge = self._bridge
        m.submodules.framer = framer = Framer()
        m.submodules.transmitter = transmitter = uart.Transmitter(self._cycles_per_bit)
        m.d.comb += [
            receiver.pin.eq(self.line.rx),
            self.line.tx.eq(transmitter.pin),
            self.request.eq(deframer.o.valid),
            self.damaged.eq(deframer.dropped),
        ]
        for source, sink in [
            (receiver.o, deframer.i),
            (deframer.o, bridge.i),
            (bridge.o, framer.i),
            (framer.o, transmitter.i),
            (bridge.axil, wiring.flipped(self.axil)),
            (bridge.control, wiring.flipped(self.control)),
            (bridge.memory, wiring.flipped(self.memory)),
        ]:
            wiring.connect(m, source, sink)
        return m
