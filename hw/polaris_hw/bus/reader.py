"""The AXI read channels."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from polaris.isa import Config, Engine
from polaris_hw.axi import Axi
from polaris_hw.bus.address import AddressChannel
from polaris_hw.bus.ports import WINDOW_LAYOUT, MemoryReadPort
from polaris_hw.faults import FAULTS, SEQUENCER
from polaris_hw.lib.buffers import Queue
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.ports import fired

_MAX_OPEN_BURSTS = 32
_BUFFER_WORDS = 16


class Reader(wiring.Component):
    """Shares AR and R between the sequencer's fetches, which go first, and the load engine.

    After `stop` it asks for nothing more and drops what still comes, until it is `idle`.
    """

    fetch: Any
    load: Any
    ar: Any
    r: Any
    window: Any
    stop: Signal
    idle: Signal
    fault: Any

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "fetch": In(MemoryReadPort(config, always_ready=True)),
                "load": In(MemoryReadPort(config)),
                **{name: Axi(config.bus_bytes).members[name] for name in ("ar", "r")},
                "window": In(WINDOW_LAYOUT),
                "stop": In(1),
                "idle": Out(1),
                "fault": Out(FAULTS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.address = address = AddressChannel(
            self._config, most_open=_MAX_OPEN_BURSTS, culprits=(Engine.LOAD, SEQUENCER)
        )
        m.submodules.buffer = buffer = Queue(self.load.words.p.shape(), _BUFFER_WORDS, margin=3)
        connect(m, address.axi, flipped(self.ar))
        connect(m, address.fault, flipped(self.fault))
        connect(m, buffer.o, flipped(self.load.words))

        fetch, load = self.fetch.bursts, self.load.bursts
        m.d.comb += [
            address.window.eq(self.window),
            address.stop.eq(self.stop),
            self.idle.eq(address.idle),
            address.bursts.valid.eq(fetch.valid | load.valid),
            address.bursts.p.eq(Mux(fetch.valid, fetch.p, load.p)),
            address.bursts.p.marked.eq(fetch.valid),
            fetch.ready.eq(address.bursts.ready),
            load.ready.eq(address.bursts.ready & ~fetch.valid),
        ]

        m.d.sync += self.r.ready.eq(buffer.room | self.stop)
        p = Pipeline(m)
        p.stage(valid=fired(self.r), beat=self.r.p, wanted=~self.stop)
        m.d.comb += [
            address.responses.valid.eq(p.valid),
            address.responses.p.resp.eq(p.beat.resp),
            address.responses.p.last.eq(p.beat.last),
        ]
        good = p.valid & p.wanted & ~p.beat.resp[1] & ~self.fault.valid
        for words, owns in ((self.fetch.words, address.marked), (buffer.i, ~address.marked)):
            m.d.comb += [
                words.valid.eq(good & owns),
                words.p.data.eq(p.beat.data),
                words.p.last.eq(p.beat.last),
            ]
        return m
