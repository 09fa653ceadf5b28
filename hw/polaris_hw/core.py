"""The whole accelerator."""

from typing import Any

from amaranth import Module, Mux, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from polaris.isa import Config
from polaris.isa.registers import ADDRESS_BITS
from polaris_hw.axi import Axi, AxiLite
from polaris_hw.bus import Reader, Writer
from polaris_hw.control.registers import Registers
from polaris_hw.dma import LoadEngine, StoreEngine
from polaris_hw.faults import keep_first
from polaris_hw.matrix import MatrixEngine
from polaris_hw.ports import fired
from polaris_hw.scratchpad import Scratchpad
from polaris_hw.sequencer import Sequencer
from polaris_hw.vector import VectorEngine


class Core(wiring.Component):
    """Runs jobs from the memory behind `axi`, as the registers behind `axil` tell it to.

        axil -> registers -> sequencer ------+----------+-----------+
                               ^             |          |           |
        axi -> reader ---------+-> load    matrix     vector      store -> writer -> axi
                                    +------ scratchpad -+-----------+

    A fault or a soft reset resets everything but the registers, once the bus is idle.
    """

    axil: Any
    axi: Any
    irq: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {"axil": In(AxiLite(ADDRESS_BITS)), "axi": Out(Axi(config.bus_bytes)), "irq": Out(1)}
        )

    def elaborate(self, platform: Any) -> Module:
        m, jobs, config = Module(), Module(), self._config
        m.submodules.registers = registers = Registers(config)
        connect(m, flipped(self.axil), registers.axil)
        m.d.comb += self.irq.eq(registers.irq)

        jobs.submodules.sequencer = sequencer = Sequencer(config)
        jobs.submodules.reader = reader = Reader(config)
        jobs.submodules.writer = writer = Writer(config)
        jobs.submodules.scratchpad = scratchpad = Scratchpad(config)
        jobs.submodules.load = load = LoadEngine(config)
        jobs.submodules.matrix = matrix = MatrixEngine(config)
        jobs.submodules.vector = vector = VectorEngine(config)
        jobs.submodules.store = store = StoreEngine(config)

        for name, engine in {"load": load, "matrix": matrix, "vector": vector, "store": store}.items():
            connect(m, getattr(sequencer.engines, name), engine.control)
            if hasattr(engine, "read"):
                connect(m, engine.read, getattr(scratchpad.reads, name))
            if hasattr(engine, "write"):
                connect(m, engine.write, getattr(scratchpad.writes, name))
            if hasattr(engine, "fill"):
                connect(m, scratchpad.fill, engine.fill)

        connect(m, sequencer.memory, reader.fetch)
        connect(m, load.memory, reader.load)
        connect(m, store.memory, writer.store)
        for side, channels in ((reader, ("ar", "r")), (writer, ("aw", "w", "b"))):
            m.d.comb += [side.window.eq(registers.window), side.stop.eq(registers.stop)]
            for name in channels:
                connect(m, getattr(side, name), flipped(getattr(self.axi, name)))

        connect(m, store.trace, registers.trace)
        connect(m, registers.job, sequencer.job)
        connect(m, registers.bases, sequencer.bases)
        m.d.comb += [
            sequencer.retired.eq(registers.retired),
            sequencer.hold.eq(registers.hold),
            registers.retiring.eq(sequencer.retiring),
            registers.busy.eq(sequencer.busy),
            *(mine.eq(theirs) for mine, theirs in zip(registers.stamps, sequencer.stamps, strict=True)),
            registers.finished.eq(sequencer.finished),
            registers.reading.eq(~reader.idle),
            registers.writing.eq(~writer.idle),
            registers.read.eq(fired(self.axi.r)),
            registers.written.eq(Mux(fired(self.axi.w), self.axi.w.p.strb, 0)),
        ]
        keep_first(jobs, registers.fault, [block.fault for block in (reader, writer, load, store, sequencer)])
        m.submodules.jobs = ResetInserter(registers.flush)(jobs)
        return m
