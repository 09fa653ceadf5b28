"""All of a board but its clocks and pads: the core, its memory, and the link to the host."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from polaris_boards.links.link import Endpoint
from polaris_boards.memories.arbiter import Arbiter
from polaris_boards.memories.axi_adapter import AxiAdapter
from polaris_boards.memories.port import DeviceMemory

_BLINK_SECONDS = 0.05


class System(wiring.Component):
    """`line` is the endpoint's.

    `leds`, from the lowest: a heartbeat, a request came, the core used memory, a frame was damaged.
    """

    line: Any
    leds: Signal

    def __init__(self, core: Any, memory: DeviceMemory, endpoint: Endpoint, clock_hz: int) -> None:
        self._core, self.memory, self._endpoint, self._clock_hz = core, memory, endpoint, clock_hz
        super().__init__({"line": Out(endpoint.line.signature), "leds": Out(4)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = self._core
        m.submodules.memory = memory = self.memory
        m.submodules.link = link = self._endpoint
        m.submodules.adapter = adapter = AxiAdapter(memory.bus_bytes, memory.size_bytes)
        m.submodules.arbiter = arbiter = Arbiter(memory.bus_bytes, memory.size_bytes)

        for source, sink in [
            (link.line, wiring.flipped(self.line)),
            (link.axil, core.axil),
            (link.control, memory.control),
            (link.memory, arbiter.urgent),
            (core.axi, adapter.axi),
            (adapter.memory, arbiter.bulk),
            (arbiter.memory, memory.port),
        ]:
            wiring.connect(m, source, sink)

        self._blink(m, Cat(link.request, adapter.axi.ar.ready, link.damaged))
        return m

    def _blink(self, m: Module, events: Any) -> None:
        """Keeps each event's LED on for long enough to see."""
        blink_bits = round(self._clock_hz * _BLINK_SECONDS).bit_length()
        timer, period_ends, recent = Signal(blink_bits + 4), Signal(), Signal(len(events))
        m.d.sync += [
            timer.eq(timer + 1),
            period_ends.eq(timer[:blink_bits].all()),
            recent.eq(recent | events),
        ]
        with m.If(period_ends):
            m.d.sync += [self.leds.eq(Cat(timer[-1], recent)), recent.eq(events)]
