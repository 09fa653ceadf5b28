"""The registers, and what stands behind them."""

import functools
import operator
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from polaris.isa import Config, CoreStatus, Engine, Fault, Register
from polaris.isa.commands import COMMAND_ALIGN_BYTES
from polaris.isa.registers import ADDRESS_BITS, COUNTERS, IDENTITY, RETIRED, VERSION, config_words
from polaris_hw.axi import AxiLite
from polaris_hw.bus.ports import PAGE_BITS, WINDOW_LAYOUT
from polaris_hw.control.bases import Bases
from polaris_hw.control.counters import Counters
from polaris_hw.control.register_port import RegisterPort
from polaris_hw.control.supervisor import Supervisor
from polaris_hw.control.trace import Trace
from polaris_hw.faults import FAULTS, SEQUENCER, report
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.ports import TracePort, base_ports, layout_of
from polaris_hw.sequencer import job_signature
from polaris_hw.sequencer.dispatcher import COUNTS_LAYOUT, stamp_shape

_ALIGN_BITS = (COMMAND_ALIGN_BYTES - 1).bit_length()


class Registers(wiring.Component):
    """Implements `polaris.isa.registers`. Only `rst` resets it; its `flush` resets the rest of the core."""

    axil: Any
    irq: Signal
    job: Any
    window: Any
    bases: Any
    trace: Any
    stop: Signal
    flush: Signal
    hold: Signal
    retired: Any
    retiring: Signal
    busy: Signal
    stamps: Any
    finished: Signal
    reading: Signal
    writing: Signal
    read: Signal
    written: Signal
    fault: Any

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "axil": In(AxiLite(ADDRESS_BITS)),
                "job": Out(job_signature()),
                "window": Out(WINDOW_LAYOUT, init={"first_page": 1}),  # Empty, until the host opens it.
                "bases": In(base_ports()),
                "trace": In(TracePort(config)),
                "retired": Out(COUNTS_LAYOUT),
                **dict.fromkeys(("irq", "stop", "flush", "hold"), Out(1)),
                **dict.fromkeys(("retiring", "busy"), In(len(Engine))),
                "stamps": In(stamp_shape(config)).array(len(Engine)),
                **dict.fromkeys(("finished", "reading", "writing", "read"), In(1)),
                "written": In(config.bus_bytes),
                "fault": In(FAULTS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.port = port = RegisterPort()
        m.submodules.supervisor = supervisor = Supervisor()
        m.submodules.counters = counters = Counters(self._config)
        m.submodules.trace = trace = Trace(self._config)
        connect(m, flipped(self.axil), port.axil)
        m.d.comb += [
            supervisor.finished.eq(self.finished),
            supervisor.bus_idle.eq(~self.reading & ~self.writing),
            supervisor.tracing.eq(trace.busy),
            self.stop.eq(supervisor.stop),
            self.flush.eq(supervisor.flush),
            counters.running.eq(supervisor.running),
            counters.read.eq(self.read),
            counters.written.eq(self.written),
            counters.busy.eq(self.busy),
            trace.start.eq(supervisor.start),
            *(mine.eq(theirs) for mine, theirs in zip(trace.stamps, self.stamps, strict=True)),
            trace.totals.eq(counters.totals),
            trace.address.eq(Mux(self.trace.wanted, self.trace.index, port.read_index)),
            self.trace.busy.eq(trace.busy),
            self.trace.word.eq(trace.word),
        ]
        m.d.sync += self.hold.eq(supervisor.stop | trace.crowded)
        for count, retiring in zip(self.retired, self.retiring, strict=True):
            with m.If(supervisor.start):
                m.d.sync += count.eq(0)
            with m.Elif(retiring):
                m.d.sync += count.eq(count + 1)

        status = Signal(layout_of(CoreStatus))
        m.d.comb += [
            status.busy.eq(supervisor.busy),
            status.done.eq(supervisor.done),
            status.reading.eq(self.reading),
            status.writing.eq(self.writing),
            status.engines.eq(self.busy),
            status.fault.eq(supervisor.outcome.code),
            status.culprit.eq(supervisor.outcome.culprit),
        ]
        values = {
            Register.IDENTITY: IDENTITY,
            Register.VERSION: VERSION.pack(),
            Register.STATUS: status,
            Register.FAULT_ADDRESS: supervisor.outcome.address,
            Register.NAME: int.from_bytes(self._config.name.encode(), "little"),
            **config_words(self._config),
            **dict(zip(RETIRED, self.retired, strict=True)),
            **dict(zip(COUNTERS, counters.totals, strict=True)),
            **self._write(m, port.write, supervisor),
        }
        _read(m, port, values, trace)
        return m

    def _write(self, m: Module, write: Any, supervisor: Supervisor) -> dict[Register, Any]:
        """Returns the values of the registers that read back."""
        p = Pipeline(m)
        writable = [register for register in Register if "w" in register.access]
        index = write.p["index"]
        p.stage(valid=Cat(write.valid & _within(index, r) for r in writable), word=write.p.word, index=index)
        written = dict(zip(writable, p.valid, strict=True))

        scratch, job_address, interrupt_enable = Signal(32), Signal(32), Signal()
        for register, value in (
            (Register.SCRATCH, scratch),
            (Register.JOB_ADDRESS, job_address),
            (Register.INTERRUPT_ENABLE, interrupt_enable),
        ):
            with m.If(written[register]):
                m.d.sync += value.eq(p.word)
        idle = ~supervisor.busy
        pages = {Register.WINDOW_FIRST: self.window.first_page, Register.WINDOW_LAST: self.window.last_page}
        for register, page in pages.items():
            with m.If(written[register] & idle):
                m.d.sync += page.eq(p.word[PAGE_BITS:])

        m.submodules.bases = bases = Bases()
        connect(m, flipped(self.bases), bases.reads)
        m.d.comb += [
            bases.write.valid.eq(written[Register.BASES] & idle),
            bases.write.p.number.eq(p.index),
            bases.write.p.address.eq(p.word),
        ]

        m.d.comb += [
            supervisor.doorbell.eq(written[Register.DOORBELL]),
            supervisor.acknowledge.eq(written[Register.ACKNOWLEDGE] & p.word[0]),
            supervisor.soft_reset.eq(written[Register.SOFT_RESET] & p.word[0]),
        ]
        m.d.sync += self.irq.eq(supervisor.done & interrupt_enable)

        p.stage(size=p.word, misaligned=p.word[:_ALIGN_BITS].any() | job_address[:_ALIGN_BITS].any())
        m.d.comb += [
            self.job.valid.eq(supervisor.start & ~p.misaligned),
            self.job.p.address.eq(job_address),
            self.job.p.size_bytes.eq(p.size),
        ]
        connect(m, flipped(self.fault), supervisor.fault)
        refused = Signal()
        with m.If(supervisor.start | supervisor.stop):
            m.d.sync += refused.eq(supervisor.start & p.misaligned)
        with m.If(refused):
            m.d.comb += report(supervisor.fault, 1, Fault.FIELD, SEQUENCER)

        return {
            Register.SCRATCH: scratch,
            Register.JOB_ADDRESS: job_address,
            Register.INTERRUPT_ENABLE: interrupt_enable,
            **{register: Cat(Const(0, PAGE_BITS), page) for register, page in pages.items()},
        }


def _within(index: Value, register: Register) -> Value:
    """Whether the word `index` is one of `register`'s, which must be an aligned power of two of them."""
    low_bits = (register.words - 1).bit_length()
    assert register % (4 * register.words) == 0 and register.words == 1 << low_bits
    return index[low_bits:] == register >> (2 + low_bits)


def _read(m: Module, port: RegisterPort, values: dict[Register, Any], trace: Trace) -> None:
    """Picks a word within each group of eight, and then a group."""
    index = port.read_index
    groups: dict[int, list[Value]] = {}
    for register, value in values.items():
        for word in range(register.words):
            group, member = divmod((register >> 2) + word, 8)
            groups.setdefault(group, [Const(0)] * 8)[member] = Value.cast(value)[32 * word :][:32]

    def pick(words: list[Value], selector: Value) -> Value:
        half = len(words) // 2
        return (
            Mux(selector[-1], *(pick(w, selector[:-1]) for w in (words[half:], words[:half])))
            if half
            else words[0]
        )

    p = Pipeline(m)
    p.stage(
        words=[pick(words, index[:3]) for words in groups.values()],
        chosen=[index[3:] == group for group in groups],
        traced=index[len(trace.address) :] == Register.TRACE >> 2 + len(trace.address),
    )
    p.stage(
        word=functools.reduce(operator.or_, (Mux(c, w, 0) for c, w in zip(p.chosen, p.words, strict=True)))
    )
    p.stage(word=Mux(p.traced, trace.word, p.word))
    assert p.latency == port.READ_LATENCY
    m.d.comb += port.read_word.eq(p.word)
