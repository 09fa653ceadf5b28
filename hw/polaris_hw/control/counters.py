"""The running totals, and the trace of their values as commands retire."""

from typing import Any

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import Config, Engine
from polaris.isa.registers import COUNTERS, STAMP_WORDS, trace_entries
from polaris_hw.bus.ports import lane_bits
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.lib.ram import block_ram
from polaris_hw.lib.tally import Tally
from polaris_hw.sequencer.dispatcher import MAX_UNRETIRED

TOTALS_LAYOUT = data.ArrayLayout(64, len(COUNTERS))


class Counters(wiring.Component):
    """`totals`, in the order of `COUNTERS`, two cycles late. `written` is the strobes of a moving beat."""

    running: Signal
    read: Signal
    written: Signal
    busy: Signal
    totals: Any

    def __init__(self, config: Config) -> None:
        self._lane_bits = lane_bits(config)
        super().__init__(
            {
                "running": In(1),
                "read": In(1),
                "written": In(config.bus_bytes),
                "busy": In(len(Engine)),
                "totals": Out(TOTALS_LAYOUT),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        p = Pipeline(m)
        p.stage(written_valid=self.written)
        p.stage(written_valid=_count_ones(p.written_valid))
        steps = [self.running, self.read << self._lane_bits, p.written_valid, *self.busy]
        for index, (total, step) in enumerate(zip(self.totals, steps, strict=True)):
            skipped = self._lane_bits if index == 1 else 0
            q = Pipeline(m)
            q.stage(valid=step[skipped:])
            m.d.sync += total[skipped:].eq(total[skipped:] + q.valid)
        return m


def _count_ones(bits: Any) -> Any:
    half = len(bits) // 2
    return _count_ones(bits[:half]) + _count_ones(bits[half:]) if half else bits


class Trace(wiring.Component):
    """Keeps the low words of `totals` when an engine has `stamped`, from `start` until it is full.

    An entry takes `STAMP_WORDS` cycles to write, which delays any stamp that comes meanwhile. Before so many
    wait that one could be lost, it is `crowded`. `word` follows `address` by two cycles.
    """

    start: Signal
    stamped: Signal
    totals: Any
    entries: Signal
    busy: Signal
    crowded: Signal
    address: Signal
    word: Signal

    def __init__(self, config: Config) -> None:
        self._most_entries = trace_entries(config)
        super().__init__(
            {
                "start": In(1),
                "stamped": In(len(Engine)),
                "totals": In(TOTALS_LAYOUT),
                "entries": Out(range(self._most_entries + 1)),
                "busy": Out(1),
                "crowded": Out(1),
                "address": In(range(self._most_entries * STAMP_WORDS)),
                "word": Out(32),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        read, write = block_ram(m, "ram", 32, self._most_entries * STAMP_WORDS)
        m.d.comb += read.addr.eq(self.address)
        m.d.sync += self.word.eq(read.data)

        waiting = [Tally(2 * MAX_UNRETIRED + 1) for _ in Engine]
        m.submodules += waiting
        m.d.comb += [tally.up.eq(stamped) for tally, stamped in zip(waiting, self.stamped, strict=True)]

        entry = Signal(32 * STAMP_WORDS, reset_less=True)
        position = Signal(len(write.addr) + 1)
        writing, full = Signal(), position[-1]
        index = position[: (STAMP_WORDS - 1).bit_length()]
        m.d.comb += [
            write.en.eq(writing),
            write.addr.eq(position),
            write.data.eq(entry),
            self.entries.eq(position[len(index) :]),
        ]
        m.d.sync += self.busy.eq(writing | Cat(tally.any for tally in waiting).any())
        m.d.sync += self.crowded.eq(Cat(tally.count[-2:] for tally in waiting).any())

        with m.If(writing):
            m.d.sync += [entry.eq(entry[32:]), position.eq(position + 1), writing.eq(~index.all())]
        with m.Else():
            m.d.sync += entry.eq(Cat(total[:32] for total in self.totals))
            earlier = Const(0, 1)
            for engine, tally in zip(Engine, waiting, strict=True):
                with m.If(tally.any & ~earlier):
                    m.d.comb += tally.down.eq(1)
                    m.d.sync += [entry[-32:].eq(engine), writing.eq(~full)]
                earlier |= tally.any
        with m.If(self.start):
            m.d.sync += position.eq(0)
        return m
