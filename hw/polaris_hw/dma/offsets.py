"""Where the rows of an indexed load lie."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from polaris.isa import Config, Space
from polaris.isa.commands import OFFSET_BYTES, OFFSET_WORDS, indexed_rows
from polaris_hw.ports import fill_signature


class Offsets(wiring.Component):
    """`Space.OFFSETS`, in LUT RAM. `offset` is that of `row`, in the same cycle."""

    fill: Any
    row: Signal
    offset: Signal

    def __init__(self, config: Config) -> None:
        self._columns = config.bus_bytes // OFFSET_BYTES
        super().__init__(
            {
                "fill": In(fill_signature(config)),
                "row": In(range(indexed_rows(config))),
                "offset": Out(8 * OFFSET_BYTES),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        fill, width = self.fill.p, len(self.offset)
        column_bits = (self._columns - 1).bit_length()
        filling = self.fill.valid & (fill.space == Space.OFFSETS)
        attrs: dict[str, Any] = {"ram_style": "distributed"}

        offsets = []
        for column in range(self._columns):
            ram = Memory(shape=width, depth=OFFSET_WORDS, init=[], attrs=attrs)
            m.submodules[f"column{column}"] = ram
            read, write = ram.read_port(domain="comb"), ram.write_port()
            lane = OFFSET_BYTES * column
            m.d.comb += [
                write.en.eq(filling & fill.mask[lane]),
                write.addr.eq(fill.rows[lane]),
                write.data.eq(fill.word.as_value().word_select(column, width)),
                read.addr.eq(self.row[column_bits:]),
            ]
            offsets.append(read.data)
        m.d.comb += self.offset.eq(Cat(offsets).word_select(self.row[:column_bits], width))
        return m
