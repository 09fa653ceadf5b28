"""The outer loop of a transfer."""

from typing import Any

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from polaris.isa import Config, Load, Space, Store
from polaris_hw.axi import ADDRESS_BITS
from polaris_hw.bus.ports import BEAT_BITS, lane_bits
from polaris_hw.dma.offsets import Offsets
from polaris_hw.ports import SPACE_BITS, fill_signature, fired, layout_of


def row_layout(config: Config) -> data.StructLayout:
    return data.StructLayout(
        {
            "device": ADDRESS_BITS,
            # From the start of the row's first block to its last byte.
            "reach": Load.highest("row_bytes").bit_length() + 1,
            "chip": config.address_bits,
            "chip_last": Load.highest("chip_address").bit_length() + 2,
            "space": SPACE_BITS,
            "past_limit": 1,
            "last": 1,
        }
    )


class RowGenerator(wiring.Component):
    """Cuts a command into rows: one every other cycle, or every third if it is an indexed load.

    The third cycle is a seek. The address goes back to the command's own, and the adder that otherwise takes
    the stride takes the row's offset, while that is compared with the limit. Only a load heeds `fill`.

    It works from the payload of `command`, and accepts that with the last row.
    """

    command: Any
    fill: Any
    o: Any

    def __init__(self, config: Config, record: type[Load] | type[Store]) -> None:
        self._config, self._loads = config, record is Load
        super().__init__(
            {
                "command": In(stream.Signature(layout_of(record))),
                "fill": In(fill_signature(config)),
                "o": Out(stream.Signature(row_layout(config))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        command, lanes = self.command.p, lane_bits(self._config)
        device = Signal(ADDRESS_BITS, reset_less=True)
        chip = Signal(len(command.chip_address) + 1, reset_less=True)
        rows_left = Signal.like(command.rows, name="rows_left", reset_less=True)
        last_byte = Signal.like(command.row_bytes, name="last_byte", reset_less=True)
        row = Signal(row_layout(self._config), reset_less=True)
        walking, seeking = Signal(), Signal()
        fresh = Signal()  # `row` has just been filled.

        indexed = command.indexed if self._loads else Const(0)
        step, past_limit = self._index(m, seeking) if self._loads else (command.device_stride, 0)
        with m.If(~walking | (fresh & indexed)):
            m.d.sync += device.eq(command.device_address)
        with m.Elif(fresh | seeking):
            m.d.sync += device.eq(device + step)

        m.d.sync += seeking.eq(0)
        with m.If(~walking):
            m.d.sync += [
                walking.eq(self.command.valid),
                seeking.eq(self.command.valid & indexed),
                chip.eq(command.chip_address),
                rows_left.eq(command.rows),
                last_byte.eq(command.row_bytes - 1),
            ]
        with m.Elif(fresh):
            m.d.sync += [
                walking.eq(~row.last),
                seeking.eq(~row.last & indexed),
                chip.eq(chip + command.chip_stride),
                rows_left.eq(rows_left - 1),
            ]
        m.d.comb += [self.command.ready.eq(fresh & row.last), self.o.p.eq(row)]

        placed = walking & ~seeking
        m.d.sync += [
            fresh.eq(placed & ~self.o.valid),
            self.o.valid.eq(Mux(self.o.valid, ~self.o.ready, placed)),
        ]
        with m.If(~self.o.valid):
            m.d.sync += [
                row.device.eq(device),
                row.reach.eq(device[: lanes + BEAT_BITS] + last_byte),
                row.chip.eq(chip - device[:lanes]),
                row.chip_last.eq(chip + last_byte),
                row.space.eq(
                    command.space if self._loads else Mux(command.trace, Space.TRACE, Space.SCRATCHPAD)
                ),
                row.past_limit.eq(past_limit),
                row.last.eq(rows_left == 1),
            ]
        return m

    def _index(self, m: Module, seeking: Signal) -> tuple[Value, Value]:
        """What a load adds to its address next, and whether its last seek went past the limit."""
        command = self.command.p
        m.submodules.offsets = offsets = Offsets(self._config)
        connect(m, flipped(self.fill), offsets.fill)

        step, past_limit = Signal(ADDRESS_BITS, reset_less=True), Signal()
        m.d.sync += step.eq(Mux(command.indexed, offsets.offset, command.device_stride))
        with m.If(fired(self.command)):
            m.d.sync += [offsets.row.eq(0), past_limit.eq(0)]
        with m.Elif(seeking):
            m.d.sync += [offsets.row.eq(offsets.row + 1), past_limit.eq(step >= command.offset_limit)]
        return step, past_limit
