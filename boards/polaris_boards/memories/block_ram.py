"""Device memory made of block RAM."""

from typing import Any

from amaranth import Module
from amaranth.lib.memory import Memory

from polaris_boards.memories.port import DeviceMemory
from polaris_hw.lib.pipeline import Pipeline


class BlockRam(DeviceMemory):
    """One word a cycle, and ready from the start."""

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        request, response = self.port.request, self.port.response
        depth = self.size_bytes // self.bus_bytes
        attrs: Any = {"no_rw_check": 1}
        m.submodules.ram = ram = Memory(shape=8 * self.bus_bytes, depth=depth, init=[], attrs=attrs)
        read, write = ram.read_port(), ram.write_port(granularity=8)
        m.d.comb += [self.control.ready.eq(1), request.ready.eq(1)]

        p = Pipeline(m)
        p.stage(
            valid=request.valid & ~request.p.write, write_valid=request.valid & request.p.write, ask=request.p
        )
        m.d.comb += [read.addr.eq(p.ask.address), write.addr.eq(p.ask.address), write.data.eq(p.ask.word)]
        with m.If(p.write_valid):
            m.d.comb += write.en.eq(p.ask.mask)
        p.stage(tag=p.ask.tag)
        p.stage(word=read.data)
        m.d.comb += [response.valid.eq(p.valid), response.p.word.eq(p.word), response.p.tag.eq(p.tag)]
        return m
