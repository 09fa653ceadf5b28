"""Everything on a serial board but its clock: the core, its memory, and the bridge to the host."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from polaris_boards.links import uart
from polaris_boards.links.bridge import Bridge
from polaris_boards.links.framing import Deframer, Framer
from polaris_boards.memories.arbiter import Arbiter
from polaris_boards.memories.axi_adapter import AxiAdapter
from polaris_boards.memories.port import DeviceMemory

_BLINK_SECONDS = 0.05


class System(wiring.Component):
    """`leds`, from the lowest: a heartbeat, a request came, the core used memory, a frame was damaged."""

    rx: Signal
    tx: Signal
    leds: Signal

    def __init__(self, core: Any, memory: DeviceMemory, *, clock_hz: int, baud: int) -> None:
        self._core, self._memory, self._clock_hz, self._baud = core, memory, clock_hz, baud
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1), "leds": Out(4)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = self._core
        m.submodules.memory = memory = self._memory
        cycles_per_bit = self._clock_hz / self._baud
        m.submodules.receiver = receiver = uart.Receiver(cycles_per_bit)
        m.submodules.deframer = deframer = Deframer()
        m.submodules.bridge = bridge = Bridge(
            bus_bytes=memory.bus_bytes, memory_bytes=memory.size_bytes, clock_hz=self._clock_hz
        )
        m.submodules.framer = framer = Framer()
        m.submodules.transmitter = transmitter = uart.Transmitter(cycles_per_bit)
        m.submodules.adapter = adapter = AxiAdapter(memory.bus_bytes, memory.size_bytes)
        m.submodules.arbiter = arbiter = Arbiter(memory.bus_bytes, memory.size_bytes)

        m.d.comb += [receiver.pin.eq(self.rx), self.tx.eq(transmitter.pin)]
        for source, sink in [
            (receiver.o, deframer.i),
            (deframer.o, bridge.i),
            (bridge.o, framer.i),
            (framer.o, transmitter.i),
            (bridge.axil, core.axil),
            (bridge.control, memory.control),
            (bridge.memory, arbiter.urgent),
            (core.axi, adapter.axi),
            (adapter.memory, arbiter.bulk),
            (arbiter.memory, memory.port),
        ]:
            wiring.connect(m, source, sink)

        self._blink(m, Cat(deframer.o.valid, adapter.axi.ar.ready, deframer.dropped))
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
