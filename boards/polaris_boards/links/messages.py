"""Streams of messages, and the buffers that hold whole ones."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from polaris_hw.lib.buffers import Queue
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.lib.ram import block_ram

SYMBOL = data.StructLayout({"byte": 8, "end": 1})
"""A byte of a message, or the mark that follows its last byte."""

MESSAGES = stream.Signature(SYMBOL)
UNSTOPPABLE_MESSAGES = stream.Signature(SYMBOL, always_ready=True)

_SLACK_BITS = 4
"""A ring is called full 16 entries early, which covers the registers between that flag and its writer."""


def ring(m: Module, o: Any, write_at: Signal, released: Signal) -> tuple[Any, Signal]:
    """A ring buffer that feeds `o`, an entry a cycle, with what lies before `released`.

    Returns its write port, and whether a few more entries fit at `write_at`.
    """
    read, write = block_ram(m, "ring", o.p.shape(), 1 << len(write_at))
    read_at, used, has_room = Signal.like(released), Signal.like(released), Signal()
    m.d.sync += [used.eq(write_at - read_at), has_room.eq(~used[_SLACK_BITS:].all())]

    m.submodules.outlet = outlet = Queue(o.p.shape(), 8, margin=3)
    fetching = (read_at != released) & outlet.room
    m.d.comb += read.addr.eq(read_at)
    with m.If(fetching):
        m.d.sync += read_at.eq(read_at + 1)
    p = Pipeline(m)
    p.stage(valid=fetching)
    p.stage(entry=read.data)
    m.d.comb += [outlet.i.valid.eq(p.valid), outlet.i.p.eq(p.entry)]
    wiring.connect(m, outlet.o, wiring.flipped(o))
    return write, has_room


class MessageBuffer(wiring.Component):
    """Passes a message on only once all of it is here, and then without gaps.

    `keep` counts with a message's end. A message that is not kept, or that did not fit, vanishes whole.
    A cycle after each end, `kept` or `dropped` pulses; neither does for an empty message that is not kept.
    A writer that heeds `has_room` loses nothing.
    """

    i: Any
    keep: Signal
    has_room: Signal
    kept: Signal
    dropped: Signal
    o: Any

    def __init__(self, size_bytes: int) -> None:
        self._size_bytes = size_bytes
        flags = dict.fromkeys(("has_room", "kept", "dropped"), Out(1))
        super().__init__({"i": In(UNSTOPPABLE_MESSAGES), "keep": In(1), **flags, "o": Out(MESSAGES)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        write_at, released = Signal(range(self._size_bytes)), Signal(range(self._size_bytes))
        write, has_room = ring(m, self.o, write_at, released)
        started, overflowed = Signal(), Signal()
        m.d.comb += [write.addr.eq(write_at), write.data.eq(self.i.p), write.en.eq(self.i.valid)]
        m.d.comb += self.has_room.eq(has_room)

        m.d.sync += [self.kept.eq(0), self.dropped.eq(0)]
        with m.If(self.i.valid & self.i.p.end):
            m.d.sync += [started.eq(0), overflowed.eq(0)]
            with m.If(self.keep & has_room & ~overflowed):
                m.d.sync += [write_at.eq(write_at + 1), released.eq(write_at + 1), self.kept.eq(1)]
            with m.Else():
                m.d.sync += [write_at.eq(released), self.dropped.eq(started)]
        with m.Elif(self.i.valid):
            m.d.sync += started.eq(1)
            with m.If(has_room):
                m.d.sync += write_at.eq(write_at + 1)
            with m.Else():
                m.d.sync += overflowed.eq(1)
        return m
