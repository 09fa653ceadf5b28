"""Between messages and the bytes on the line: a CRC-32, consistent overhead byte stuffing, and a zero."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.crc.catalog import CRC32_ETHERNET
from amaranth.lib.wiring import In, Out

from polaris_hw.lib.ram import block_ram
from polaris_hw.ports import fired

SYMBOL = data.StructLayout({"byte": 8, "end": 1})
"""A byte of a message, or the mark that follows its last byte."""

_FULL_BLOCK = 0xFF
"""The code of a block of 254 bytes, which no zero follows."""


def _checksum(m: Module) -> Any:
    m.submodules.checksum = checksum = CRC32_ETHERNET(data_width=8).create()
    return checksum


def _ring(m: Module, o: Any, write_at: Signal, released: Signal) -> tuple[Any, Signal]:
    """A ring buffer that feeds `o`, every third cycle, with what lies before `released`.

    Returns its write port, and whether a few more entries fit at `write_at`.
    """
    read, write = block_ram(m, "ring", o.p.shape(), 1 << len(write_at))
    read_at, used, fetched, has_room = Signal.like(released), Signal.like(released), Signal(), Signal()
    m.d.comb += read.addr.eq(read_at)
    m.d.sync += [
        used.eq(write_at - read_at),
        has_room.eq(~used[4:].all()),
        fetched.eq((read_at != released) & ~fetched & ~o.valid),
    ]
    with m.If(fetched):
        m.d.sync += [o.valid.eq(1), o.p.eq(read.data), read_at.eq(read_at + 1)]
    with m.Elif(o.ready):
        m.d.sync += o.valid.eq(0)
    return write, has_room


class Deframer(wiring.Component):
    """Passes on whole messages, each with its CRC, once that is found right. `dropped` pulses for the others.

    Bytes must come at least four cycles apart.
    """

    BUFFER_BYTES = 2048

    i: Any
    o: Any
    dropped: Signal

    def __init__(self) -> None:
        line = stream.Signature(8, always_ready=True)
        super().__init__({"i": In(line), "o": Out(stream.Signature(SYMBOL)), "dropped": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        write_at, released = Signal(range(self.BUFFER_BYTES)), Signal(range(self.BUFFER_BYTES))
        write, has_room = _ring(m, self.o, write_at, released)
        checksum = _checksum(m)

        # Undo the stuffing: a code gives the distance to the next code, which stands for a zero.
        byte, decoded, ended = Signal(8), Signal(), Signal()
        block_left, zero_follows = Signal(8), Signal()
        m.d.sync += [decoded.eq(0), ended.eq(0)]
        with m.If(self.i.valid):
            with m.If(self.i.p == 0):
                m.d.sync += [ended.eq(1), block_left.eq(0), zero_follows.eq(0)]
            with m.Elif(block_left == 0):
                m.d.sync += [byte.eq(0), decoded.eq(zero_follows)]
                m.d.sync += [block_left.eq(self.i.p - 1), zero_follows.eq(self.i.p != _FULL_BLOCK)]
            with m.Else():
                m.d.sync += [byte.eq(self.i.p), decoded.eq(1), block_left.eq(block_left - 1)]

        overflowed, intact = Signal(), Signal()
        m.d.comb += [checksum.data.eq(byte), checksum.valid.eq(decoded), checksum.start.eq(ended)]
        m.d.comb += [write.addr.eq(write_at), write.data.eq(Cat(byte, ended)), write.en.eq(decoded | ended)]
        m.d.sync += [intact.eq(checksum.match_detected & ~overflowed), self.dropped.eq(0)]
        with m.If(decoded):
            m.d.sync += [write_at.eq(write_at + has_room), overflowed.eq(overflowed | ~has_room)]
        with m.If(ended):
            m.d.sync += overflowed.eq(0)
            with m.If(intact):
                m.d.sync += [write_at.eq(write_at + 1), released.eq(write_at + 1)]
            with m.Else():
                m.d.sync += [write_at.eq(released), self.dropped.eq(write_at != released)]
        return m


class Framer(wiring.Component):
    """Adds the CRC to each message, and stuffs it."""

    BUFFER_BYTES = 1024

    i: Any
    o: Any

    def __init__(self) -> None:
        super().__init__({"i": In(stream.Signature(SYMBOL)), "o": Out(stream.Signature(8))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        checked = stream.Signature(SYMBOL).create()
        self._append_checksum(m, checked)
        self._stuff(m, checked)
        return m

    def _append_checksum(self, m: Module, o: Any) -> None:
        checksum, sent = _checksum(m), Signal(range(5))
        m.d.comb += checksum.data.eq(self.i.p.byte)
        with m.If(fired(o)):
            m.d.sync += o.valid.eq(0)
        with m.If(self.i.valid & ~o.valid):
            m.d.sync += [o.valid.eq(1), o.p.eq(self.i.p)]
            with m.If(~self.i.p.end):
                m.d.comb += [self.i.ready.eq(1), checksum.valid.eq(1)]
            with m.Elif(sent < 4):
                m.d.sync += [o.p.eq(checksum.crc.word_select(sent[:2], 8)), sent.eq(sent + 1)]
            with m.Else():
                m.d.comb += [self.i.ready.eq(1), checksum.start.eq(1)]
                m.d.sync += sent.eq(0)

    def _stuff(self, m: Module, i: Any) -> None:
        # A block's code comes before its bytes, so its place stays open until the block closes.
        code_at, write_at = Signal(range(self.BUFFER_BYTES)), Signal(range(self.BUFFER_BYTES), init=1)
        write, has_room = _ring(m, self.o, write_at, code_at)
        code, ending = Signal(8, init=1), Signal()
        with m.FSM():
            with m.State("take"), m.If(i.valid & has_room):
                m.d.comb += [i.ready.eq(1), write.addr.eq(write_at), write.data.eq(i.p.byte), write.en.eq(1)]
                with m.If(i.p.end | (i.p.byte == 0)):
                    m.d.sync += ending.eq(i.p.end)
                    m.next = "close"
                with m.Else():
                    m.d.sync += [write_at.eq(write_at + 1), code.eq(code + 1)]
                    with m.If(code == _FULL_BLOCK - 1):
                        m.next = "close"
            with m.State("close"):
                m.d.comb += [write.addr.eq(code_at), write.data.eq(code), write.en.eq(1)]
                # The zero that ends a frame goes out as one more block, whose code is 0.
                m.d.sync += [code_at.eq(write_at), write_at.eq(write_at + 1), code.eq(~ending), ending.eq(0)]
                with m.If(~ending):
                    m.next = "take"
