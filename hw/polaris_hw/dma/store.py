"""From the scratchpad, or the trace, to device memory."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib import data, wiring
from amaranth.lib.wiring import Out, connect, flipped

from polaris.isa import Config, Engine, Space, Store
from polaris_hw.bus.ports import WRITE_MARGIN_BEATS, MemoryWritePort, burst_layout
from polaris_hw.dma.beats import BeatGenerator
from polaris_hw.dma.bursts import BurstGenerator, run_layout
from polaris_hw.dma.rows import RowGenerator
from polaris_hw.dma.trace_reader import TraceReader
from polaris_hw.faults import FAULTS
from polaris_hw.lib.buffers import Queue, Skid
from polaris_hw.ports import CommandPort, ReadPort, TracePort, fired

_MAX_OPEN_BURSTS = 16
_MAX_OPEN_READS = 16
assert _MAX_OPEN_READS + 2 <= WRITE_MARGIN_BEATS


class StoreEngine(wiring.Component):
    """Runs `Store` commands. A row takes a cycle for each bus word that it touches, and at least two."""

    control: Any
    memory: Any
    read: Any
    trace: Any
    fault: Any

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "control": Out(CommandPort(Store)),
                "memory": Out(MemoryWritePort(config)),
                "read": Out(ReadPort(config)),
                "trace": Out(TracePort(config)),
                "fault": Out(FAULTS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config, memory = self._config, self.memory
        m.submodules.rows = rows = RowGenerator(config, Store)
        m.submodules.bursts = bursts = BurstGenerator(config, Engine.STORE)
        m.submodules.requests = requests = Queue(burst_layout(config), _MAX_OPEN_BURSTS)
        m.submodules.runs = runs = Skid(run_layout(config))
        m.submodules.beats = beats = BeatGenerator(config)
        m.submodules.reads = reads = Skid(config.address_bits)
        m.submodules.trace_reader = trace_reader = TraceReader(config)
        m.submodules.tags = tags = Queue(
            data.StructLayout({"strb": config.bus_bytes, "last": 1}), _MAX_OPEN_READS
        )
        connect(m, flipped(self.control.command), rows.command)
        connect(m, rows.o, bursts.rows)
        connect(m, bursts.fault, flipped(self.fault))
        connect(m, requests.o, flipped(memory.bursts))
        connect(m, runs.o, beats.i)
        connect(m, reads.o, flipped(self.read.address))
        connect(m, trace_reader.trace, flipped(self.trace))

        # A word of the trace is fetched alone, so that it cannot overtake one of the scratchpad.
        traced, from_trace = trace_reader.read, beats.o.p.space == Space.TRACE
        room = tags.room & memory.room & traced.address.ready & (tags.empty | ~from_trace)
        answered = self.read.word.valid | traced.word.valid
        m.d.comb += [
            runs.i.valid.eq(bursts.o.valid & requests.room),
            runs.i.p.eq(bursts.o.p.run),
            bursts.o.ready.eq(runs.i.ready & requests.room),
            requests.i.valid.eq(fired(runs.i)),
            requests.i.p.eq(bursts.o.p.burst),
            reads.i.valid.eq(beats.o.valid & room & ~from_trace),
            reads.i.p.eq(beats.o.p.address),
            beats.o.ready.eq(reads.i.ready & room),
            traced.address.valid.eq(fired(beats.o) & from_trace),
            traced.address.p.eq(beats.o.p.address),
            tags.i.valid.eq(fired(beats.o)),
            tags.i.p.strb.eq(beats.o.p.mask),
            tags.i.p.last.eq(beats.o.p.closes_burst),
            # A tag is through its queue before its word is back.
            tags.o.ready.eq(answered),
            memory.beats.valid.eq(answered),
            memory.beats.p.data.eq(Mux(traced.word.valid, traced.word.p, self.read.word.p)),
            memory.beats.p.strb.eq(tags.o.p.strb),
            memory.beats.p.last.eq(tags.o.p.last),
            self.control.retired.eq(memory.done),
        ]
        return m
