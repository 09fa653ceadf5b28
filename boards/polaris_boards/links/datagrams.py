"""The buffers around LiteEth. Its streams flag their last byte, where ours follow it with an end mark."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import link
from polaris_boards.links.checksum import RequestChecker
from polaris_boards.links.liteeth_core import BEATS, FRAMES, SENDER
from polaris_boards.links.messages import MESSAGES, MessageBuffer
from polaris_hw.lib.buffers import Queue
from polaris_hw.ports import fired

_BUFFER_BYTES = 4096
"""Two whole frames, so that one can leave while the next comes."""
_MIN_FRAME_BYTES, _MAX_FRAME_BYTES = 60, 1514
"""IEEE 802.3's limits, without the frame check sequence."""
_MAX_UNANSWERED = 32


class FrameFilter(wiring.Component):
    """Passes on the frames that are undamaged and of a legal length. `dropped` pulses for the others."""

    i: Any
    o: Any
    dropped: Signal

    def __init__(self) -> None:
        super().__init__({"i": In(FRAMES), "o": Out(BEATS), "dropped": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.buffer = buffer = MessageBuffer(_BUFFER_BYTES)
        _mark_ends(m, self.i, buffer.i)
        _flag_lasts(m, buffer.o, self.o)
        m.d.comb += self.dropped.eq(buffer.dropped)

        earlier_bytes, long_enough, too_long = Signal(range(_MAX_FRAME_BYTES + 1)), Signal(), Signal()
        with m.If(fired(self.i)):
            m.d.sync += earlier_bytes.eq(earlier_bytes + 1)
            with m.If(earlier_bytes == _MIN_FRAME_BYTES - 2):
                m.d.sync += long_enough.eq(1)
            with m.If(earlier_bytes == _MAX_FRAME_BYTES - 1):
                m.d.sync += too_long.eq(1)
            with m.If(self.i.p.last):
                m.d.sync += buffer.keep.eq(long_enough & ~too_long & ~self.i.p.error)
                m.d.sync += [earlier_bytes.eq(0), long_enough.eq(0), too_long.eq(0)]
        return m


class Mailbox(wiring.Component):
    """Turns datagrams into checked `requests`, and `replies` into datagrams to whoever asked.

    Each request must get one reply, in order. A reply is held until it is whole, since its length goes first.
    What it has beyond the longest datagram is cut off.
    """

    received: Any
    sender: Any
    requests: Any
    replies: Any
    to_send: Any
    recipient: Any
    length: Signal

    def __init__(self) -> None:
        inward = {"received": In(BEATS), "sender": In(SENDER), "requests": Out(MESSAGES)}
        outward = {
            "replies": In(MESSAGES),
            "to_send": Out(BEATS),
            "recipient": Out(SENDER),
            "length": Out(16),
        }
        super().__init__(inward | outward)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.checker = checker = RequestChecker(_BUFFER_BYTES)
        m.submodules.senders = senders = Queue(SENDER, _MAX_UNANSWERED, margin=2)
        _mark_ends(m, self.received, checker.i)
        wiring.connect(m, checker.o, wiring.flipped(self.requests))
        # The next datagram's headers take far longer to come than the checker takes to decide.
        with m.If(self.received.valid):
            m.d.sync += senders.i.p.eq(self.sender)
        m.d.comb += [checker.welcome.eq(senders.room), senders.i.valid.eq(checker.kept)]

        length = Signal(range(link.MAX_MESSAGE_BYTES + 1))
        m.submodules.buffer = buffer = MessageBuffer(_BUFFER_BYTES)
        m.submodules.lengths = lengths = Queue(len(length), _MAX_UNANSWERED)
        replies, fits = self.replies, length != link.MAX_MESSAGE_BYTES
        m.d.comb += [
            replies.ready.eq(buffer.has_room),
            buffer.i.valid.eq(fired(replies) & (fits | replies.p.end)),
            buffer.i.p.eq(replies.p),
            buffer.keep.eq(1),
            lengths.i.valid.eq(fired(replies) & replies.p.end),
            lengths.i.p.eq(length),
        ]
        with m.If(lengths.i.valid):
            m.d.sync += length.eq(0)
        with m.Elif(buffer.i.valid):
            m.d.sync += length.eq(length + 1)

        _flag_lasts(m, buffer.o, self.to_send)
        sent = fired(self.to_send) & self.to_send.p.last
        m.d.comb += [self.recipient.eq(senders.o.p), self.length.eq(lengths.o.p)]
        m.d.comb += [senders.o.ready.eq(sent), lengths.o.ready.eq(sent)]
        return m


def _mark_ends(m: Module, beats: Any, symbols: Any) -> None:
    """`beats` waits only for the cycle that an end mark takes."""
    ending = Signal()
    m.d.sync += ending.eq(fired(beats) & beats.p.last)
    m.d.comb += [beats.ready.eq(~ending), symbols.valid.eq(beats.valid | ending)]
    m.d.comb += [symbols.p.byte.eq(beats.p.data), symbols.p.end.eq(ending)]


def _flag_lasts(m: Module, symbols: Any, beats: Any) -> None:
    """Holds each byte back until the next symbol shows whether it is the last. No message may be empty."""
    byte, held = Signal(8), Signal()
    m.d.comb += symbols.ready.eq(~beats.valid | beats.ready)
    with m.If(symbols.ready):
        m.d.sync += [
            beats.valid.eq(held & symbols.valid),
            beats.p.data.eq(byte),
            beats.p.last.eq(symbols.p.end),
        ]
    with m.If(fired(symbols)):
        m.d.sync += [byte.eq(symbols.p.byte), held.eq(~symbols.p.end)]
