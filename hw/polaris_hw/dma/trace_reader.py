"""The store engine's way into the trace."""

from typing import Any

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import Config
from polaris_hw.bus.ports import lane_bits
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.ports import ReadPort, TracePort, fired


class TraceReader(wiring.Component):
    """Answers one aligned `read` at a time, from the trace's 32-bit words, once no stamp is waiting."""

    read: Any
    trace: Any

    def __init__(self, config: Config) -> None:
        self._lane_bits = lane_bits(config)
        super().__init__({"read": In(ReadPort(config)), "trace": Out(TracePort(config))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        address, word, trace = self.read.address, self.read.word, self.trace
        part_bits = self._lane_bits - 2
        idle = Signal(init=1)
        m.d.comb += address.ready.eq(idle)

        p = Pipeline(m, valid=trace.wanted & ~trace.busy)
        p.join(last_valid=p.valid & trace.index[:part_bits].all())
        with m.If(idle):
            m.d.sync += trace.index.eq(Cat(Const(0, part_bits), address.p[self._lane_bits :]))
            m.d.sync += [trace.wanted.eq(fired(address)), idle.eq(~fired(address))]
        with m.Elif(p.valid):
            m.d.sync += [trace.index.eq(trace.index + 1), trace.wanted.eq(~p.last_valid)]
        with m.Elif(word.valid):
            m.d.sync += idle.eq(1)

        p.wait(TracePort.LATENCY)
        parts = Signal(word.p.shape().size, reset_less=True)
        with m.If(p.valid):
            m.d.sync += parts.eq(Cat(parts[32:], trace.word))
        p.wait(1)
        m.d.comb += [word.valid.eq(p.last_valid), word.p.eq(parts)]
        return m
