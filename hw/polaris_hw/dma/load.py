"""From device memory to the chip."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from polaris.isa import Config, Engine, Load
from polaris_hw.bus.ports import MemoryReadPort
from polaris_hw.dma.beats import BeatGenerator
from polaris_hw.dma.bursts import BurstGenerator, run_layout
from polaris_hw.dma.rows import RowGenerator
from polaris_hw.faults import FAULTS
from polaris_hw.lib.buffers import Queue, Skid
from polaris_hw.lib.tally import Tally
from polaris_hw.ports import CommandPort, WritePort, fill_signature, fired

_MAX_OPEN_BURSTS = 32


class LoadEngine(wiring.Component):
    """Runs `Load` commands. A row takes a cycle for each bus word that it touches, and at least two.

    Requests run ahead of their data, across rows and commands, so the memory's latency is paid once.

    A fault waits until all earlier commands have retired. Their count then tells the host which one failed.
    """

    control: Any
    memory: Any
    write: Any
    fill: Any
    fault: Any

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "control": Out(CommandPort(Load)),
                "memory": Out(MemoryReadPort(config)),
                "write": Out(WritePort(config)),
                "fill": In(fill_signature(config)),
                "fault": Out(FAULTS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.rows = rows = RowGenerator(self._config, Load)
        m.submodules.bursts = bursts = BurstGenerator(self._config, Engine.LOAD)
        m.submodules.runs = runs = Queue(run_layout(self._config), _MAX_OPEN_BURSTS)
        m.submodules.beats = beats = BeatGenerator(self._config)
        m.submodules.writes = writes = Skid(self.write.write.p.shape())
        connect(m, flipped(self.control.command), rows.command)
        connect(m, flipped(self.fill), rows.fill)
        connect(m, rows.o, bursts.rows)
        connect(m, runs.o, beats.i)
        connect(m, writes.o, flipped(self.write.write))

        request, words = self.memory.bursts, self.memory.words
        # A request stays on offer if `room` falls meanwhile: its place in the queue is still there.
        stalled = Signal()
        m.d.sync += stalled.eq(request.valid & ~request.ready)
        room = runs.room | stalled
        m.d.comb += [
            request.valid.eq(bursts.o.valid & room),
            request.p.eq(bursts.o.p.burst),
            bursts.o.ready.eq(request.ready & room),
            runs.i.valid.eq(fired(request)),
            runs.i.p.eq(bursts.o.p.run),
            writes.i.valid.eq(beats.o.valid & words.valid),
            beats.o.ready.eq(writes.i.ready & words.valid),
            words.ready.eq(writes.i.ready & beats.o.valid),
            *(writes.i.p[name].eq(beats.o.p[name]) for name in ("address", "space", "mask")),
            writes.i.p.word.eq(words.p.data),
            writes.i.p.last.eq(beats.o.p.closes_command),
            self.control.retired.eq(self.write.done),
        ]

        # Commands that have asked for all their bytes. Each is in `runs` or in the few stages after it.
        m.submodules.arriving = arriving = Tally(2 * _MAX_OPEN_BURSTS - 1)
        closed = Signal()
        m.d.sync += closed.eq(fired(request) & bursts.o.p.run.closes_command)
        m.d.comb += [
            arriving.up.eq(closed),
            arriving.down.eq(self.write.done),
            self.fault.valid.eq(bursts.fault.valid & ~arriving.any),
            self.fault.p.eq(bursts.fault.p),
        ]
        return m
