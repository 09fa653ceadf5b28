"""The line buffers, by which a depthwise pass sees three rows of its input at once."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import Config
from polaris.isa.commands import LINE_LATENCY
from polaris.isa.config import STACKED_ROWS
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.lib.ram import block_ram
from polaris_hw.matrix.layouts import OPERAND


class LineBuffers(wiring.Component):
    """Gives each of the three segments of the array's columns its own row of the image.

    A column is an FIR filter, so a segment of L cells already sees the input L words later than the one above
    it. To make that a whole row of P words, the one above gets the input `delay = P - L` cycles late:

        inputs --+--> delay --+--> delay --> earlier[0]      a b c     the kernel's top row
                 |            +------------> earlier[1]      d e f
                 +------------------------->                 g h i

    `delay` is at least `LINE_LATENCY`. Unless `stacked`, both of `earlier` are just `inputs`.
    """

    inputs: Any
    stacked: Signal
    delay: Signal
    earlier: Any

    def __init__(self, config: Config) -> None:
        self._words = config.line_words
        word = data.ArrayLayout(OPERAND, config.bus_bytes)
        super().__init__(
            {
                "inputs": In(word),
                "stacked": In(1),
                "delay": In(range(config.line_words)),
                "earlier": Out(data.ArrayLayout(word, STACKED_ROWS - 1)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        read, write = block_ram(m, "rows", self.earlier.shape(), self._words)
        m.d.sync += write.addr.eq(write.addr + 1)

        p = Pipeline(m)
        p.stage(address=(write.addr + LINE_LATENCY - self.delay)[: len(read.addr)])
        m.d.comb += read.addr.eq(p.address)
        p.wait(1)
        p.stage(earlier=read.data)
        assert p.latency == LINE_LATENCY

        m.d.comb += [write.en.eq(1), write.data.eq(Cat(p.earlier[1:], self.inputs))]
        for line, row in zip(self.earlier, p.earlier, strict=True):
            m.d.comb += line.eq(Mux(self.stacked, row, self.inputs))
        return m
