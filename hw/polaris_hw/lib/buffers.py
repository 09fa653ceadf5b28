"""Buffers for streams. Their handshake outputs come straight from registers."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

_MAX_LUT_RAM_WORDS = 32


class Queue(wiring.Component):
    """A FIFO of `depth` words, a power of two, that moves one a cycle.

    `i` cannot stall. While `room` is high, `margin` more words fit, this cycle's included. A word reaches `o`
    after two cycles, or three in a queue that is deep enough for block RAM, whose output needs a register.
    """

    i: Any
    o: Any
    room: Signal
    empty: Signal

    def __init__(self, shape: Any, depth: int, *, margin: int = 1) -> None:
        assert depth.bit_count() == 1 and margin < depth
        self._shape, self._depth, self._margin = shape, depth, margin
        self.level = Signal(range(depth + 1))
        """The words in RAM."""
        super().__init__(
            {
                "i": In(stream.Signature(shape, always_ready=True)),
                "o": Out(stream.Signature(shape)),
                "room": Out(1),
                "empty": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        in_block_ram = self._depth > _MAX_LUT_RAM_WORDS
        attrs = {"no_rw_check": 1, "ram_style": "block" if in_block_ram else "distributed"}
        m.submodules.ram = ram = Memory(shape=self._shape, depth=self._depth, init=[], attrs=attrs)
        read, write = ram.read_port(), ram.write_port()
        head, tail = Signal.like(read.addr), Signal.like(write.addr)
        stored, fetched = Signal(), Signal()

        advance = ~self.o.valid | self.o.ready
        push, pop = self.i.valid, stored & advance
        m.d.comb += [write.en.eq(push), write.addr.eq(tail), write.data.eq(self.i.p)]
        m.d.comb += [read.en.eq(advance), read.addr.eq(head)]
        m.d.sync += [
            stored.eq(push | self.level[1:].any() | stored & ~advance),
            self.room.eq(self.level < self._depth - self._margin),
        ]
        with m.If(push):
            m.d.sync += tail.eq(tail + 1)
        with m.If(pop):
            m.d.sync += head.eq(head + 1)
        with m.If(push != pop):
            m.d.sync += self.level.eq(self.level + Mux(push, 1, -1))
        with m.If(advance):
            m.d.sync += fetched.eq(stored)

        if in_block_ram:
            word = Signal(self._shape, reset_less=True)
            with m.If(advance):
                m.d.sync += [self.o.valid.eq(fetched), word.eq(read.data)]
            m.d.comb += self.o.p.eq(word)
        else:
            m.d.comb += [self.o.valid.eq(fetched), self.o.p.eq(read.data)]
        m.d.comb += self.empty.eq(~(stored | fetched | self.o.valid))
        return m


class Skid(wiring.Component):
    """Passes a stream on one cycle later, so that `o.ready` does not reach `i.ready`."""

    i: Any
    o: Any

    def __init__(self, shape: Any) -> None:
        self._shape = shape
        super().__init__({"i": In(stream.Signature(shape)), "o": Out(stream.Signature(shape))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word, spare = (Signal(self._shape, name=name, reset_less=True) for name in ("word", "spare"))
        spare_free = Signal(init=1)
        m.d.comb += [self.i.ready.eq(spare_free), self.o.p.eq(word)]
        with m.If(spare_free):
            m.d.sync += spare.eq(self.i.p)
        with m.If(~self.o.valid | self.o.ready):
            m.d.sync += [
                self.o.valid.eq(self.i.valid | ~spare_free),
                word.eq(Mux(spare_free, self.i.p, spare)),
                spare_free.eq(1),
            ]
        with m.Elif(self.i.valid):
            m.d.sync += spare_free.eq(0)
        return m
