"""The link over a UART."""

from dataclasses import dataclass

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import link
from polaris_boards.links import uart
from polaris_boards.links.bridge import Bridge
from polaris_boards.links.checksum import RequestChecker
from polaris_boards.links.link import Endpoint, Link
from polaris_boards.links.stuffing import Stuffer, Unstuffer
from polaris_boards.memories.port import DeviceMemory

_REQUEST_BUFFER_BYTES = 2048


@dataclass(frozen=True)
class SerialLink(Link):
    baud: int = link.BAUD

    def endpoint(self, memory: DeviceMemory, clock_hz: int) -> Endpoint:
        return SerialEndpoint(memory, clock_hz, self.baud)

    def url(self, key: bytes) -> str:
        return "serial:/dev/ttyUSB0" + ("" if self.baud == link.BAUD else f"?baud={self.baud}")


class SerialEndpoint(Endpoint):
    def __init__(self, memory: DeviceMemory, clock_hz: int, baud: int) -> None:
        self._cycles_per_bit = clock_hz / baud
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1)}, memory, clock_hz)

    def add_framing(self, m: Module, bridge: Bridge) -> None:
        m.submodules.receiver = receiver = uart.Receiver(self._cycles_per_bit)
        m.submodules.unstuffer = unstuffer = Unstuffer()
        m.submodules.checker = checker = RequestChecker(_REQUEST_BUFFER_BYTES)
        m.submodules.stuffer = stuffer = Stuffer()
        m.submodules.transmitter = transmitter = uart.Transmitter(self._cycles_per_bit)
        m.d.comb += [
            receiver.pin.eq(self.line.rx),
            self.line.tx.eq(transmitter.pin),
            self.damaged.eq(checker.dropped),
        ]
        for source, sink in [
            (receiver.o, unstuffer.i),
            (unstuffer.o, checker.i),
            (checker.o, bridge.i),
            (bridge.o, stuffer.i),
            (stuffer.o, transmitter.i),
        ]:
            wiring.connect(m, source, sink)
