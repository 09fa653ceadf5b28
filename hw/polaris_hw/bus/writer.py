"""The AXI write channels."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from polaris.isa import Config, Engine
from polaris_hw.axi import Axi
from polaris_hw.bus.address import AddressChannel
from polaris_hw.bus.ports import WINDOW_LAYOUT, WRITE_MARGIN_BEATS, MemoryWritePort
from polaris_hw.faults import FAULTS
from polaris_hw.lib.buffers import Queue
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.lib.tally import Tally
from polaris_hw.ports import fired

_MAX_OPEN_BURSTS = 16
_BUFFER_BEATS = 64


class Writer(wiring.Component):
    """Writes bursts for the store engine.

    A burst starts only when all its beats are in the buffer. So it never holds up the bus, and after `stop`
    those under way can finish without the engine. The writer is then `idle`.
    """

    store: Any
    aw: Any
    w: Any
    b: Any
    window: Any
    stop: Signal
    idle: Signal
    fault: Any

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "store": In(MemoryWritePort(config)),
                **{name: Axi(config.bus_bytes).members[name] for name in ("aw", "w", "b")},
                "window": In(WINDOW_LAYOUT),
                "stop": In(1),
                "idle": Out(1),
                "fault": Out(FAULTS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        store = self.store
        m.submodules.address = address = AddressChannel(
            self._config, most_open=_MAX_OPEN_BURSTS, culprits=(Engine.STORE, Engine.STORE)
        )
        m.submodules.buffer = buffer = Queue(store.beats.p.shape(), _BUFFER_BEATS, margin=WRITE_MARGIN_BEATS)
        # Bursts in the buffer that wait for their address, and those that have had it.
        m.submodules.gathered = gathered = Tally(_BUFFER_BEATS + 2)
        m.submodules.addressed = addressed = Tally(_MAX_OPEN_BURSTS + 1)
        connect(m, address.axi, flipped(self.aw))
        connect(m, address.fault, flipped(self.fault))
        connect(m, flipped(store.beats), buffer.i)

        m.d.comb += [
            address.window.eq(self.window),
            address.stop.eq(self.stop),
            self.idle.eq(address.idle),
            store.room.eq(buffer.room),
            gathered.up.eq(store.beats.valid & store.beats.p.last),
            gathered.down.eq(fired(address.bursts)),
            address.bursts.valid.eq(store.bursts.valid & gathered.any),
            address.bursts.p.eq(store.bursts.p),
            store.bursts.ready.eq(address.bursts.ready & gathered.any),
            addressed.up.eq(address.issued),
            addressed.down.eq(fired(self.w) & self.w.p.last),
            self.w.valid.eq(buffer.o.valid & addressed.any),
            self.w.p.eq(buffer.o.p),
            buffer.o.ready.eq(self.w.ready & addressed.any),
            self.b.ready.eq(1),
        ]

        p = Pipeline(m)
        p.stage(valid=self.b.valid, resp=self.b.p.resp)
        m.d.comb += [
            address.responses.valid.eq(p.valid),
            address.responses.p.resp.eq(p.resp),
            address.responses.p.last.eq(1),
        ]
        m.d.sync += store.done.eq(p.valid & address.marked & ~p.resp[1] & ~self.fault.valid)
        return m
