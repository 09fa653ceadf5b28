"""Asks device memory for a job's commands."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import Config
from polaris_hw.axi import ADDRESS_BITS, BURST_BEATS
from polaris_hw.bus.ports import BEAT_BITS, burst_layout, lane_bits
from polaris_hw.lib.tally import Tally
from polaris_hw.ports import fired

MAX_OPEN_BURSTS = 2
"""Few enough that fetches leave half of the bus to the first loads."""


def job_signature() -> stream.Signature:
    job = data.StructLayout({"address": ADDRESS_BITS, "size_bytes": ADDRESS_BITS})
    return stream.Signature(job, always_ready=True)


class Fetcher(wiring.Component):
    """Requests the bursts of a `job` while the queues have `room`. `arrived` pulses at the end of each.

    It is `active` while a burst is on its way, and `finished` once the job's last has arrived.
    """

    job: Any
    bursts: Any
    room: Signal
    arrived: Signal
    active: Signal
    finished: Signal

    def __init__(self, config: Config) -> None:
        self._lane_bits = lane_bits(config)
        super().__init__(
            {
                "job": In(job_signature()),
                "bursts": Out(stream.Signature(burst_layout(config))),
                "room": In(1),
                "arrived": In(1),
                "active": Out(1),
                "finished": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.open = opened = Tally(MAX_OPEN_BURSTS)
        first_word, size_words = (self.job.p[name][self._lane_bits :] for name in ("address", "size_bytes"))
        word = Signal(len(first_word), reset_less=True)
        reach = Signal(len(first_word) + 1, reset_less=True)  # From the start of this block to the job's end.
        last = Signal(reset_less=True)
        fetching = Signal()
        block, blocks_left = word[BEAT_BITS:], reach[BEAT_BITS:]

        m.d.comb += [
            self.bursts.p.block.eq(block),
            self.bursts.p.first_beat.eq(word),
            self.bursts.p.last_beat.eq(Mux(last, reach, 0) - 1),
            opened.up.eq(fired(self.bursts)),
            opened.down.eq(self.arrived),
            self.active.eq(opened.any),
            self.finished.eq(~fetching & ~opened.any),
        ]
        m.d.sync += last.eq(reach <= BURST_BEATS)

        with m.If(~fetching):
            m.d.sync += [
                fetching.eq(self.job.valid & size_words.any()),
                word.eq(first_word),
                reach.eq(first_word[:BEAT_BITS] + size_words),
            ]
        with m.Elif(~self.bursts.valid):
            m.d.sync += self.bursts.valid.eq(self.room & (opened.count != MAX_OPEN_BURSTS))
        with m.Elif(self.bursts.ready):
            m.d.sync += [
                self.bursts.valid.eq(0),
                fetching.eq(~last),
                word[:BEAT_BITS].eq(0),
                block.eq(block + 1),
                blocks_left.eq(blocks_left - 1),
            ]
        return m
