"""The CRC-32 that ends every message, as zlib computes it."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.crc.catalog import CRC32_ETHERNET
from amaranth.lib.wiring import In, Out

from polaris.isa import link
from polaris_boards.links.messages import MESSAGES, UNSTOPPABLE_MESSAGES, MessageBuffer
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.ports import fired


def _checksum(m: Module) -> Any:
    m.submodules.checksum = checksum = CRC32_ETHERNET(data_width=8).create()
    return checksum


class RequestChecker(wiring.Component):
    """Passes on whole requests, each with its CRC, once that is found right and if `welcome` is high.

    `kept` pulses for those, and `dropped` for every other message.
    """

    i: Any
    welcome: Signal
    kept: Signal
    dropped: Signal
    o: Any

    def __init__(self, buffer_bytes: int) -> None:
        self._buffer_bytes = buffer_bytes
        flags = {"welcome": In(1, init=1), "kept": Out(1), "dropped": Out(1)}
        super().__init__({"i": In(UNSTOPPABLE_MESSAGES), **flags, "o": Out(MESSAGES)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.buffer = buffer = MessageBuffer(self._buffer_bytes)
        checksum, symbol = _checksum(m), self.i.p
        m.d.comb += [
            checksum.data.eq(symbol.byte),
            checksum.valid.eq(self.i.valid & ~symbol.end),
            checksum.start.eq(self.i.valid & symbol.end),
        ]
        first, asks = Signal(init=1), Signal()
        with m.If(self.i.valid):
            m.d.sync += first.eq(symbol.end)
            with m.If(first):
                m.d.sync += asks.eq(symbol.byte == link.ASK)

        p = Pipeline(m)
        p.stage(valid=self.i.valid, symbol=symbol, intact=checksum.match_detected, asks=asks)
        p.stage(keep=p.intact & p.asks & self.welcome)
        m.d.comb += [buffer.i.valid.eq(p.valid), buffer.i.p.eq(p.symbol), buffer.keep.eq(p.keep)]
        m.d.comb += [self.kept.eq(buffer.kept), self.dropped.eq(buffer.dropped)]
        wiring.connect(m, buffer.o, wiring.flipped(self.o))
        return m


class ChecksumAppender(wiring.Component):
    """Adds the CRC to each message. It moves a byte every other cycle."""

    i: Any
    o: Any

    def __init__(self) -> None:
        super().__init__({"i": In(MESSAGES), "o": Out(MESSAGES)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        i, o = self.i, self.o
        checksum, sent = _checksum(m), Signal(range(link.CRC_BYTES + 1))
        # The CRC follows a cycle behind, which is done by the time that `o` is free again.
        m.d.comb += checksum.data.eq(o.p.byte)
        m.d.sync += [checksum.valid.eq(0), checksum.start.eq(0)]
        with m.If(fired(o)):
            m.d.sync += o.valid.eq(0)
        with m.If(i.valid & ~o.valid):
            m.d.sync += [o.valid.eq(1), o.p.eq(i.p)]
            with m.If(~i.p.end):
                m.d.comb += i.ready.eq(1)
                m.d.sync += checksum.valid.eq(1)
            with m.Elif(sent != link.CRC_BYTES):
                m.d.sync += [o.p.eq(checksum.crc.word_select(sent[:2], 8)), sent.eq(sent + 1)]
            with m.Else():
                m.d.comb += i.ready.eq(1)
                m.d.sync += [checksum.start.eq(1), sent.eq(0)]
        return m
