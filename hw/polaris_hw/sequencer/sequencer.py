"""The blocks of the sequencer, wired together."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from polaris.isa import Config, Engine, Fault, Header, Load, Matrix, Store, Vector
from polaris_hw.bus.ports import MemoryReadPort
from polaris_hw.faults import FAULTS, SEQUENCER, fault_port, keep_first, report
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.ports import CommandPort, base_ports, layout_of
from polaris_hw.sequencer.dispatcher import COUNTS_LAYOUT, Dispatcher, stamp_shape
from polaris_hw.sequencer.fetcher import Fetcher, job_signature

RECORDS = {"load": Load, "matrix": Matrix, "vector": Vector, "store": Store}

_PATIENCE_BITS = 6
"""The longest command gets from the bus to its engine in fewer cycles than this many bits count."""


class Sequencer(wiring.Component):
    """Runs a `job`: fetcher -> sorted by opcode -> a dispatcher for each of the `engines`.

    `finished` is high from a cycle after the last command retires until a cycle after the next `job`.
    `retiring` and `busy` have a bit for each engine, and `stamps` a number. The counts of `retired` commands
    come from outside, so that they outlive the reset that follows a fault.
    """

    job: Any
    memory: Any
    bases: Any
    engines: Any
    retired: Any
    hold: Signal
    retiring: Signal
    busy: Signal
    stamps: Any
    finished: Signal
    fault: Any

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "job": In(job_signature()),
                "memory": Out(MemoryReadPort(config, always_ready=True)),
                "bases": Out(base_ports()),
                "engines": In(wiring.Signature({name: Out(CommandPort(r)) for name, r in RECORDS.items()})),
                "retired": In(COUNTS_LAYOUT),
                "hold": In(1),
                **{name: Out(len(Engine)) for name in ("retiring", "busy")},
                "stamps": Out(stamp_shape(config)).array(len(Engine)),
                "finished": Out(1),
                "fault": Out(FAULTS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.fetcher = fetcher = Fetcher(self._config)
        connect(m, flipped(self.job), fetcher.job)
        connect(m, fetcher.bursts, flipped(self.memory.bursts))

        unknown, stuck = fault_port("unknown"), fault_port("stuck")
        p = self._sort(m, unknown)
        dispatchers = []
        for index, (name, record) in enumerate(RECORDS.items()):
            m.submodules[name] = dispatcher = Dispatcher(self._config, record)
            connect(m, dispatcher.engine, flipped(getattr(self.engines, name)))
            if hasattr(dispatcher, "base"):
                connect(m, dispatcher.base, flipped(getattr(self.bases, name)))
            m.d.comb += [
                dispatcher.words.valid.eq(p.engine_valid[index]),
                dispatcher.words.p.eq(p.word),
                dispatcher.retired.eq(self.retired),
                dispatcher.hold.eq(self.hold),
                self.retiring[index].eq(dispatcher.engine.retired),
                self.busy[index].eq(dispatcher.busy),
                self.stamps[index].eq(dispatcher.stamp),
            ]
            dispatchers.append(dispatcher)
        m.d.comb += [
            fetcher.room.eq(Cat(d.room for d in dispatchers).all()),
            fetcher.arrived.eq(p.last_valid),
        ]
        m.d.sync += self.finished.eq(fetcher.finished & Cat(d.empty for d in dispatchers).all())

        # With nothing under way for so long, nothing ever will be.
        quiet, quiet_cycles = Signal(), Signal(_PATIENCE_BITS + 1)
        m.d.sync += [
            quiet.eq(~Cat(self.finished, self.hold, self.busy, fetcher.active, fetcher.bursts.valid).any()),
            quiet_cycles.eq(Mux(quiet, quiet_cycles + 1, 0)),
        ]
        m.d.comb += report(stuck, quiet_cycles[-1], Fault.DEADLOCK, SEQUENCER)
        keep_first(m, self.fault, [unknown, *(d.fault for d in dispatchers), stuck])
        return m

    def _sort(self, m: Module, unknown: Any) -> Pipeline:
        """Gives each word the engine of its command. After an unknown opcode, no word has one."""
        words, records = self.memory.words, RECORDS.values()
        opcode = words.p.data[: layout_of(Header)["opcode"].width]
        p = Pipeline(m, last_valid=words.valid & words.p.last)
        p.stage(valid=words.valid, word=words.p.data, named=Cat(opcode == r.ENGINE for r in records))

        sizes = [record.size_bytes() // self._config.bus_bytes for record in records]
        words_left, engine = Signal(range(max(sizes))), Signal(len(Engine))
        owner, lost = Signal(len(Engine)), Signal()
        with m.If(p.valid & ~lost):
            with m.If(words_left == 0):
                m.d.comb += owner.eq(p.named)
                m.d.sync += [engine.eq(p.named), lost.eq(p.named == 0)]
                for named, size in zip(p.named, sizes, strict=True):
                    with m.If(named):
                        m.d.sync += words_left.eq(size - 1)
            with m.Else():
                m.d.comb += owner.eq(engine)
                m.d.sync += words_left.eq(words_left - 1)
        m.d.comb += report(unknown, lost, Fault.OPCODE, SEQUENCER)
        p.stage(engine_valid=owner)
        return p
