"""The counters' rises, shared out among entries as stamped commands retire."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from polaris.isa import Config, Engine
from polaris.isa.registers import STAMP_WORDS, trace_entries
from polaris_hw.control.counters import TOTALS_LAYOUT
from polaris_hw.lib.buffers import Queue
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.lib.ram import block_ram
from polaris_hw.ports import TracePort
from polaris_hw.sequencer.dispatcher import MAX_UNRETIRED, stamp_shape

_WORD_BITS = (STAMP_WORDS - 1).bit_length()
_QUEUED_STAMPS = 32
_HOLD_MARGIN = MAX_UNRETIRED + 8
"""Stamps that an engine may still give once it is crowded: for its commands, and any that start meanwhile."""


class Trace(wiring.Component):
    """Implements `Register.TRACE`. `stamps` has each engine's `Header.stamp` as a command retires, or else 0.

    A stamp takes a snapshot of `totals`, and then goes through it a word a cycle:

        entry[word] += snapshot[word] - previous[word];  previous[word] = snapshot[word]

    So no count is lost or taken twice, however long a stamp has to wait for its turn. Before so many wait
    that one could be dropped, the trace is `crowded`. `start` takes a snapshot for no entry. Clearing the RAM
    then would take hundreds of cycles, so each entry has a flag, and reads as zero until that is set.

    While it is not `busy`, `word` follows `address` by two cycles.
    """

    start: Signal
    stamps: Any
    totals: Any
    busy: Signal
    crowded: Signal
    address: Signal
    word: Signal

    def __init__(self, config: Config) -> None:
        self._config, self._entries = config, trace_entries(config)
        super().__init__(
            {
                "start": In(1),
                "stamps": In(stamp_shape(config)).array(len(Engine)),
                "totals": In(TOTALS_LAYOUT),
                "busy": Out(1),
                "crowded": Out(1),
                "address": In(range(self._entries * STAMP_WORDS)),
                "word": Out(32),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        adding, counts = Signal(), Signal(reset_less=True)  # The snapshot at `start` does not count.
        index, entry = Signal(_WORD_BITS), Signal(range(self._entries), reset_less=True)
        snapshot = Signal(32 * STAMP_WORDS, reset_less=True)
        waiting, chosen, stamp = self._choose(m, free=~adding)

        with m.If(adding):
            m.d.sync += [snapshot.eq(snapshot[32:]), index.eq(index + 1), adding.eq(~index.all())]
        with m.Else():
            m.d.sync += [
                snapshot.eq(Cat(total[:32] for total in self.totals)),
                adding.eq(self.start | chosen),
                counts.eq(chosen),
                entry.eq(stamp - 1),
            ]

        used = Signal(self._entries)
        with m.If(self.start):
            m.d.sync += used.eq(0)
        with m.Elif(counts & index.all()):
            m.d.sync += used.bit_select(entry, 1).eq(1)

        read, write = block_ram(m, "entries", 32, self._entries * STAMP_WORDS)
        m.d.comb += read.addr.eq(Mux(adding, Cat(index, entry), self.address))
        p = Pipeline(m, valid=adding & counts, address=read.addr, now=snapshot[:32])
        p.stage(
            previous=_exchange(m, index, p.now, adding),
            eight_used=used.word_select(p.address[_WORD_BITS + 3 :], 8),
        )
        is_used = p.eight_used.bit_select(p.address[_WORD_BITS:][:3], 1)
        p.stage(word=Mux(is_used, read.data, 0), rise=(p.now - p.previous)[:32])
        assert p.latency == TracePort.LATENCY
        m.d.comb += self.word.eq(p.word)
        p.stage(word=(p.word + p.rise)[:32])
        m.d.comb += [write.en.eq(p.valid), write.addr.eq(p.address), write.data.eq(p.word)]
        assert p.latency < STAMP_WORDS  # A word is written before the next stamp reads it.

        m.d.sync += self.busy.eq(waiting | chosen | adding | p.valid)
        return m

    def _choose(self, m: Module, free: Value) -> tuple[Value, Signal, Signal]:
        """Queues each engine's stamps. Returns whether any waits, and pulses with one when `free`."""
        shape = stamp_shape(self._config)
        queues = [Queue(shape, _QUEUED_STAMPS, margin=_HOLD_MARGIN) for _ in Engine]
        m.submodules += queues
        m.d.sync += self.crowded.eq(~Cat(queue.room for queue in queues).all())

        chosen, stamp = Signal(), Signal(shape, reset_less=True)
        m.d.sync += chosen.eq(0)
        turn = free & ~chosen
        for queue, new in zip(queues, self.stamps, strict=True):
            m.d.comb += [queue.i.valid.eq(new != 0), queue.i.p.eq(new), queue.o.ready.eq(turn)]
            with m.If(turn & queue.o.valid):
                m.d.sync += [chosen.eq(1), stamp.eq(queue.o.p)]
            turn &= ~queue.o.valid
        return ~Cat(queue.empty for queue in queues).all(), chosen, stamp


def _exchange(m: Module, index: Value, word: Value, enable: Value) -> Value:
    """Puts `word` in a LUT RAM, and returns what was at `index` before."""
    attrs: dict[str, Any] = {"ram_style": "distributed"}
    m.submodules.previous = ram = Memory(shape=32, depth=STAMP_WORDS, init=[], attrs=attrs)
    read, write = ram.read_port(domain="comb"), ram.write_port()
    m.d.comb += [read.addr.eq(index), write.addr.eq(index), write.data.eq(word), write.en.eq(enable)]
    return read.data
