"""The middle loop of a transfer."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import Config, Engine, Fault, Space
from polaris.isa.commands import OFFSET_WORDS
from polaris.isa.registers import trace_bytes
from polaris.isa.vector import PAGE_WORDS, PROGRAM_STEPS, STEP_BYTES, TABLE_PAGES
from polaris_hw.axi import BURST_BEATS
from polaris_hw.bus.ports import BEAT_BITS, burst_layout, lane_bits
from polaris_hw.dma.rows import row_layout
from polaris_hw.faults import FAULTS, report
from polaris_hw.ports import SPACE_BITS, fired


def space_bytes(config: Config) -> dict[Space, int]:
    return {
        Space.SCRATCHPAD: config.scratchpad_bytes,
        Space.WEIGHTS: config.weight_bytes,
        Space.ACTIVATION_TABLE: 256 * config.bus_bytes,
        Space.VECTOR_TABLE: 4 * TABLE_PAGES * PAGE_WORDS,
        Space.VECTOR_PROGRAM: PROGRAM_STEPS * STEP_BYTES,
        Space.OFFSETS: OFFSET_WORDS * config.bus_bytes,
        Space.TRACE: trace_bytes(config),
    }


def run_layout(config: Config) -> data.StructLayout:
    """The chip's side of a burst. One that does not open a row goes on from where the last one stopped."""
    return data.StructLayout(
        {
            "address": config.address_bits,
            "space": SPACE_BITS,
            "more_beats": BEAT_BITS,
            "first_lane": lane_bits(config),
            "last_lane": lane_bits(config),
            "opens_row": 1,
            "closes_command": 1,
        }
    )


class BurstGenerator(wiring.Component):
    """Cuts rows into bursts, one a cycle, with a cycle between rows.

    A row that does not fit its on-chip memory is a fault, and so is one whose offset is past its limit.
    """

    rows: Any
    o: Any
    fault: Any

    def __init__(self, config: Config, engine: Engine) -> None:
        self._config, self._engine = config, engine
        piece = data.StructLayout({"burst": burst_layout(config), "run": run_layout(config)})
        super().__init__(
            {
                "rows": In(stream.Signature(row_layout(config))),
                "o": Out(stream.Signature(piece)),
                "fault": Out(FAULTS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        row = self.rows.p
        lanes = lane_bits(self._config)
        within = lanes + BEAT_BITS
        now = Signal.like(row, name="now", reset_less=True)
        block, blocks_left = now.device[within:], now.reach[within:]
        cutting = Signal()
        opens_row, closes_row = Signal(reset_less=True), Signal(reset_less=True)
        sizes = space_bytes(self._config)

        overruns = Signal(init=1)
        with m.Switch(row.space):
            for space, size_bytes in sizes.items():
                with m.Case(space):
                    grain = (size_bytes & -size_bytes).bit_length() - 1
                    m.d.comb += overruns.eq(row.chip_last[grain:] >= size_bytes >> grain)

        m.d.comb += self.rows.ready.eq(~cutting)
        with m.If(~cutting):
            m.d.sync += [now.eq(row), opens_row.eq(1), closes_row.eq(row.reach[within:] == 0)]
            with m.If(self.rows.valid):
                m.d.sync += [cutting.eq(1), self.o.valid.eq(~overruns & ~row.past_limit)]
        with m.Elif(fired(self.o)):
            m.d.sync += [
                cutting.eq(~closes_row),
                self.o.valid.eq(~closes_row),
                now.device[:within].eq(0),
                block.eq(block + 1),
                blocks_left.eq(blocks_left - 1),
                opens_row.eq(0),
                closes_row.eq(blocks_left == 1),
            ]
        code = Mux(now.past_limit, Fault.INDEX, Fault.FIELD)
        m.d.comb += report(self.fault, cutting & ~self.o.valid, code, self._engine)

        burst, run = self.o.p.burst, self.o.p.run
        first_beat = now.device[lanes:within]
        last_beat = Mux(closes_row, now.reach[lanes:within], BURST_BEATS - 1)
        m.d.comb += [
            burst.block.eq(block),
            burst.first_beat.eq(first_beat),
            burst.last_beat.eq(last_beat),
            burst.marked.eq(closes_row & now.last),
            run.address.eq(now.chip),
            run.space.eq(now.space),
            run.more_beats.eq(last_beat - first_beat),
            run.first_lane.eq(now.device[:lanes]),
            run.last_lane.eq(Mux(closes_row, now.reach[:lanes], self._config.bus_bytes - 1)),
            run.opens_row.eq(opens_row),
            run.closes_command.eq(closes_row & now.last),
        ]
        return m
