"""Shares one memory between two clients."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from polaris_boards.memories.port import MemoryPort
from polaris_hw.lib.buffers import Skid


class Arbiter(wiring.Component):
    """`bulk` moves a word a cycle. `urgent` goes first, a cycle after it asks, so it must ask seldom."""

    bulk: Any
    urgent: Any
    memory: Any

    def __init__(self, bus_bytes: int, size_bytes: int) -> None:
        port = MemoryPort(bus_bytes, size_bytes)
        super().__init__({"bulk": In(port), "urgent": In(port), "memory": Out(port)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        request, response = self.memory.request, self.memory.response
        m.submodules.queue = queue = Skid(request.p.shape())
        wiring.connect(m, queue.o, wiring.flipped(request))

        urgent, chosen = Signal(), Signal.like(request.p)
        m.d.sync += urgent.eq(self.urgent.request.valid & ~self.urgent.request.ready)
        for client, is_urgent in ((self.bulk, 0), (self.urgent, 1)):
            with m.If(urgent == is_urgent):
                m.d.comb += [chosen.eq(client.request.p), chosen.tag.urgent.eq(is_urgent)]
                m.d.comb += [queue.i.valid.eq(client.request.valid), client.request.ready.eq(queue.i.ready)]
            m.d.comb += client.response.p.eq(response.p)
            m.d.comb += client.response.valid.eq(response.valid & (response.p.tag.urgent == is_urgent))
        m.d.comb += queue.i.p.eq(chosen)
        return m
