"""One engine's queue of commands."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from polaris.isa import Command, Config, Engine, Fault, Header
from polaris.isa.commands import Transfer
from polaris.isa.registers import trace_entries
from polaris.isa.timing import QUEUE_WORDS
from polaris_hw.axi import BURST_BEATS
from polaris_hw.faults import FAULTS, report
from polaris_hw.lib.buffers import Queue
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.lib.tally import Tally
from polaris_hw.ports import BasePort, CommandPort, fired, layout_of
from polaris_hw.sequencer.checks import violations
from polaris_hw.sequencer.fetcher import MAX_OPEN_BURSTS

MAX_UNRETIRED = 15

COUNTS_LAYOUT = data.ArrayLayout(Header.highest("after_load").bit_length(), len(Engine))


def stamp_shape(config: Config) -> range:
    return range(trace_entries(config) + 1)


class Dispatcher(wiring.Component):
    """Queues the words of one engine's commands, and puts the next together while this one runs.

    A command goes on offer two cycles after the `retired` counts allow it, unless `hold` is high. While
    `room` is high, all the fetches that may be open will fit. `stamp` is a command's in the cycle after
    it retires, and otherwise 0. The engine is `busy` from a command's offer to its retirement.

    A transfer has its `base` added on the way, so its engine sees the whole address.
    """

    words: Any
    room: Signal
    retired: Any
    hold: Signal
    base: Any
    engine: Any
    busy: Signal
    empty: Signal
    stamp: Signal
    fault: Any

    def __init__(self, config: Config, record: type[Command]) -> None:
        self._config, self._record = config, record
        super().__init__(
            {
                "words": In(stream.Signature(8 * config.bus_bytes, always_ready=True)),
                "room": Out(1),
                "retired": In(COUNTS_LAYOUT),
                "hold": In(1),
                **({"base": Out(BasePort())} if issubclass(record, Transfer) else {}),
                "engine": In(CommandPort(record)),
                "busy": Out(1),
                "empty": Out(1),
                "stamp": Out(stamp_shape(config)),
                "fault": Out(FAULTS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        record, word_bits = self._record, len(self.words.p)
        margin = MAX_OPEN_BURSTS * BURST_BEATS + 4
        m.submodules.queue = queue = Queue(word_bits, QUEUE_WORDS[record.ENGINE], margin=margin)
        m.submodules.unretired = unretired = Tally(MAX_UNRETIRED)
        m.submodules.stamps = stamps = Queue(stamp_shape(self._config), MAX_UNRETIRED + 1)
        connect(m, flipped(self.words), queue.i)

        # Each word has its own enable, so that none has to reach hundreds of registers.
        bits = Signal(8 * record.size_bytes(), reset_less=True)
        slot = Signal(len(bits) // word_bits + 1, init=1)
        whole, go = slot[-1], Signal()
        m.d.comb += queue.o.ready.eq(~whole)
        for index in range(len(slot) - 1):
            with m.If(slot[index]):
                m.d.sync += bits.word_select(index, word_bits).eq(queue.o.p)
        with m.If(fired(queue.o) | go):
            m.d.sync += slot.eq(slot.rotate_left(1))

        header = layout_of(Header)(bits[: Header.WIDTH])
        command = layout_of(record)(bits[Header.WIDTH :][: record.WIDTH])
        waits = [header[f"after_{engine.name.lower()}"] for engine in Engine]
        padding = bits[Header.WIDTH + record.WIDTH :]
        no_such_entry = header.stamp > trace_entries(self._config)
        p = Pipeline(m)
        p.stage(
            valid=whole & ~go,
            wrong=Cat(*violations(m, self._config, record, command), padding.any(), no_such_entry),
            early=Cat(count < wait for count, wait in zip(self.retired, waits, strict=True)),
        )
        refused = Signal()
        m.d.sync += refused.eq(p.valid & p.wrong.any())
        m.d.comb += report(self.fault, refused, Fault.FIELD, record.ENGINE)

        offer = self.engine.command
        offered = Signal.like(offer.p, name="offered", reset_less=True)
        may_go = p.valid & ~p.wrong.any() & ~p.early.any() & ~self.hold & (unretired.count != MAX_UNRETIRED)
        m.d.sync += [go.eq(may_go & ~go & ~offer.valid), offer.valid.eq(go | offer.valid & ~offer.ready)]
        with m.If(go):
            m.d.sync += offered.eq(command)
        if issubclass(record, Transfer):
            assert p.latency >= BasePort.LATENCY
            m.d.comb += self.base.number.eq(command.base)
            with m.If(go):
                m.d.sync += offered.device_address.eq(command.device_address + self.base.address)
        m.d.sync += self.stamp.eq(Mux(self.engine.retired, stamps.o.p, 0))

        m.d.comb += [
            offer.p.eq(offered),
            stamps.i.valid.eq(go),
            stamps.i.p.eq(header.stamp),
            stamps.o.ready.eq(self.engine.retired),
            unretired.up.eq(go),
            unretired.down.eq(self.engine.retired),
            self.room.eq(queue.room),
            self.busy.eq(unretired.any),
            self.empty.eq(queue.empty & slot[0] & ~unretired.any),
        ]
        return m
