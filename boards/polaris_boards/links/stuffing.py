"""Between messages and the bytes on a serial line: consistent overhead byte stuffing (COBS), and a zero.

A message is cut at its zeros into blocks. Each block goes out behind a code, which is the distance to the
next code. That leaves zero free to end the message:

    11 22 00 33   ->   03 11 22 02 33 00
"""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from polaris_boards.links.messages import MESSAGES, UNSTOPPABLE_MESSAGES, ring

_FULL_BLOCK = 0xFF
"""The code of a block of 254 bytes, which no zero follows."""


class Unstuffer(wiring.Component):
    """Turns the line's bytes into messages, sound or not."""

    i: Any
    o: Any

    def __init__(self) -> None:
        super().__init__({"i": In(stream.Signature(8, always_ready=True)), "o": Out(UNSTOPPABLE_MESSAGES)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        i, o = self.i, self.o
        block_left, zero_follows = Signal(8), Signal()
        m.d.sync += [o.valid.eq(i.valid), o.p.byte.eq(i.p), o.p.end.eq(i.p == 0)]
        with m.If(i.valid):
            with m.If(i.p == 0):
                m.d.sync += [block_left.eq(0), zero_follows.eq(0)]
            with m.Elif(block_left == 0):
                m.d.sync += [o.valid.eq(zero_follows), o.p.byte.eq(0)]
                m.d.sync += [block_left.eq(i.p - 1), zero_follows.eq(i.p != _FULL_BLOCK)]
            with m.Else():
                m.d.sync += block_left.eq(block_left - 1)
        return m


class Stuffer(wiring.Component):
    """Turns messages into the line's bytes."""

    BUFFER_BYTES = 1024

    i: Any
    o: Any

    def __init__(self) -> None:
        super().__init__({"i": In(MESSAGES), "o": Out(stream.Signature(8))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        i = self.i
        # A block's code comes before its bytes, so its place stays open until the block closes.
        code_at, write_at = Signal(range(self.BUFFER_BYTES)), Signal(range(self.BUFFER_BYTES), init=1)
        write, has_room = ring(m, self.o, write_at, code_at)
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
        return m
