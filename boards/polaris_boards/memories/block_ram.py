"""Device memory made of block RAM."""

from dataclasses import dataclass
from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import memory

from polaris import InvalidError
from polaris.isa.timing import MemoryTiming
from polaris_boards.memories.port import DeviceMemory, Memory
from polaris_hw.lib.pipeline import Pipeline

PAGE_BYTES = 4096


@dataclass(frozen=True)
class BlockRam(Memory):
    size_bytes: int

    def check(self, platform: Any) -> None:
        if self.size_bytes <= 0 or self.size_bytes % PAGE_BYTES:
            raise InvalidError(f"block_ram_bytes must be a multiple of {PAGE_BYTES}, not {self.size_bytes}")

    def capacity_bytes(self) -> int:
        return self.size_bytes

    def timing(self, bus_bytes: int) -> MemoryTiming:
        return MemoryTiming(latency_cycles=10, bytes_per_cycle=bus_bytes)

    def controller(self, platform: Any, *, bus_bytes: int, clock_hz: int) -> DeviceMemory:
        return BlockRamBanks(bus_bytes, self.size_bytes, self.timing(bus_bytes))


class BlockRamBanks(DeviceMemory):
    """One word a cycle, and ready from the start.

    Vivado rounds a RAM's depth up to a power of two, so there is a bank for each bit of the depth: 320 KiB
    is 256 and 64. With the largest first, each bank starts at a multiple of its size, and the address's
    higher bits choose it.
    """

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        request, response = self.port.request, self.port.response
        depth = self.size_bytes // self.bus_bytes
        m.d.comb += [self.control.ready.eq(1), request.ready.eq(1)]

        p = Pipeline(m)
        p.stage(
            valid=request.valid & ~request.p.write, write_valid=request.valid & request.p.write, ask=request.p
        )
        start, word = 0, 0
        for bits in reversed(range(depth.bit_length())):
            if depth & (1 << bits):
                attrs: Any = {"no_rw_check": 1}
                bank = memory.Memory(shape=8 * self.bus_bytes, depth=1 << bits, init=[], attrs=attrs)
                m.submodules[f"bank{bits}"] = bank
                read, write = bank.read_port(), bank.write_port(granularity=8)
                chosen, was_chosen = p.ask.address[bits:] == (start >> bits), Signal(name=f"in_bank{bits}")
                m.d.comb += [read.addr.eq(p.ask.address), write.addr.eq(p.ask.address)]
                m.d.comb += [
                    write.data.eq(p.ask.word),
                    write.en.eq(Mux(p.write_valid & chosen, p.ask.mask, 0)),
                ]
                m.d.sync += was_chosen.eq(chosen)
                word = Mux(was_chosen, read.data, word) if start else read.data
                start += 1 << bits
        p.stage(tag=p.ask.tag)
        p.stage(word=word)
        m.d.comb += [response.valid.eq(p.valid), response.p.word.eq(p.word), response.p.tag.eq(p.tag)]
        return m
