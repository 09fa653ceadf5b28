"""Serves the core's AXI bursts from a `MemoryPort`."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import fifo, wiring
from amaranth.lib.wiring import In, Out

from polaris_boards.memories.port import MemoryPort
from polaris_hw.axi import BURST_BEATS, DECERR, OKAY, Axi
from polaris_hw.ports import fired

_BUFFER_BEATS = 2 * BURST_BEATS + 1


class AxiAdapter(wiring.Component):
    """Takes reads and writes in turn, a burst at a time. A burst outside the memory gets DECERR.

    It serves only what the core makes: aligned, full-width bursts of at most `BURST_BEATS`.
    """

    axi: Any
    memory: Any

    def __init__(self, bus_bytes: int, size_bytes: int) -> None:
        self._bus_bytes, self._size_bytes = bus_bytes, size_bytes
        super().__init__({"axi": In(Axi(bus_bytes)), "memory": Out(MemoryPort(bus_bytes, size_bytes))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        axi, request = self.axi, self.memory.request
        beats_left, outside, writes_next = Signal(range(BURST_BEATS)), Signal(), Signal()
        can_read = self._return_reads(m)

        def start(channel: Any, state: str) -> None:
            m.d.sync += [
                channel.ready.eq(1),
                request.p.address.eq(channel.p.addr >> (self._bus_bytes - 1).bit_length()),
                outside.eq(channel.p.addr[12:] >= self._size_bytes >> 12),
                beats_left.eq(channel.p.len),
                writes_next.eq(state == "read"),
            ]
            m.next = state

        m.d.sync += [axi.ar.ready.eq(0), axi.aw.ready.eq(0)]
        m.d.comb += [
            request.p.word.eq(axi.w.p.data),
            request.p.mask.eq(Mux(outside, 0, axi.w.p.strb)),
            request.p.tag.last.eq(beats_left == 0),
            request.p.tag.outside.eq(outside),
        ]
        with m.If(fired(request)):
            m.d.sync += [request.p.address.eq(request.p.address + 1), beats_left.eq(beats_left - 1)]
        with m.If(axi.b.ready):
            m.d.sync += axi.b.valid.eq(0)

        with m.FSM():
            with m.State("idle"):
                read, write = axi.ar.valid & can_read, axi.aw.valid & axi.w.valid & ~axi.b.valid
                with m.If(write & (writes_next | ~read)):
                    start(axi.aw, "write")
                with m.Elif(read):
                    start(axi.ar, "read")
            with m.State("read"):
                m.d.comb += request.valid.eq(1)
                with m.If(request.ready & request.p.tag.last):
                    m.next = "idle"
            with m.State("write"):
                m.d.comb += [
                    request.p.write.eq(1),
                    request.valid.eq(axi.w.valid),
                    axi.w.ready.eq(request.ready),
                ]
                # Memory keeps its order, so any later read sees a write that it has accepted.
                with m.If(fired(request) & request.p.tag.last):
                    m.d.sync += [axi.b.valid.eq(1), axi.b.p.resp.eq(Mux(outside, DECERR, OKAY))]
                    m.next = "idle"
        return m

    def _return_reads(self, m: Module) -> Value:
        """Buffers responses for R. Returns whether one more burst fits, so reads never block writes."""
        r, request, response = self.axi.r, self.memory.request, self.memory.response
        beat = Signal.like(response.p)
        m.submodules.buffer = buffer = fifo.SyncFIFOBuffered(width=len(beat.as_value()), depth=_BUFFER_BEATS)
        m.d.comb += [
            buffer.w_en.eq(response.valid),
            buffer.w_data.eq(response.p),
            beat.eq(buffer.r_data),
            buffer.r_en.eq(r.ready),
            r.valid.eq(buffer.r_rdy),
            r.p.data.eq(beat.word),
            r.p.last.eq(beat.tag.last),
            r.p.resp.eq(Mux(beat.tag.outside, DECERR, OKAY)),
        ]
        # `promised` is a cycle late, and so may miss one beat.
        asked, given, promised = Signal(), Signal(), Signal(range(2 * _BUFFER_BEATS))
        m.d.sync += [
            asked.eq(fired(request) & ~request.p.write),
            given.eq(fired(r)),
            promised.eq(promised + asked - given),
        ]
        return promised < BURST_BEATS
