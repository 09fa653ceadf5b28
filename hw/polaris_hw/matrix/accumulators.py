"""The running sums of a tile of output pixels."""

from typing import Any

from amaranth import Cat, Module, Mux, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import Config, Start
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.lib.ram import block_ram
from polaris_hw.matrix.layouts import sums_layout, tag_layout


class Accumulators(wiring.Component):
    """Adds each pixel's `sums` to the row that its tag names, modulo 2**32, and passes finished ones on.

    A tag comes `LEAD_CYCLES` before its sums, and `finished` follows them by `LATENCY`. A row may be used
    every fourth cycle at most, which always holds, since a pass takes N cycles or more.
    """

    LEAD_CYCLES = 2
    LATENCY = 1

    tags: Any
    sums: Any
    finished: Any

    def __init__(self, config: Config, sums: data.ArrayLayout) -> None:
        self._config = config
        super().__init__(
            {
                "tags": In(stream.Signature(tag_layout(config), always_ready=True)),
                "sums": In(sums),
                "finished": Out(stream.Signature(sums_layout(config), always_ready=True)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        columns, rows = self._config.array_columns, self._config.accumulator_rows
        read, write = block_ram(m, "rows", data.ArrayLayout(signed(32), columns), rows)

        p = Pipeline(m, valid=self.tags.valid, tag=self.tags.p)
        m.d.comb += [read.addr.eq(p.tag.row), read.en.eq(p.valid)]
        p.wait(1)
        p.stage(
            previous=[read.data[column] for column in range(columns)],
            keep=p.tag.start == Start.PREVIOUS,
            shift=p.tag.start == Start.SHIFTED,
        )
        assert p.latency == self.LEAD_CYCLES
        starts = [Mux(p.keep, old, Mux(p.shift, old << 8, 0)) for old in p.previous]
        p.stage(totals=[(start + self.sums[column])[:32] for column, start in enumerate(starts)])
        assert p.latency == self.LEAD_CYCLES + self.LATENCY

        m.d.comb += [
            write.en.eq(p.valid),
            write.addr.eq(p.tag.row),
            write.data.eq(Cat(p.totals)),
            self.finished.valid.eq(p.valid & p.tag.finished),
            self.finished.p.eq(Cat(p.totals, p.tag.ends_row, p.tag.ends_group)),
        ]
        return m
