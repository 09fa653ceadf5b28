"""Device memory of block RAM."""

import random

import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from polaris import InvalidError
from polaris_boards import timing
from polaris_boards.area import Area
from polaris_boards.memories.block_ram import BlockRam, BlockRamBanks
from polaris_boards.xilinx.estimate import check_room
from polaris_hw.lib.ram import block_ram


def banks(bus_bytes, size_bytes):
    return BlockRamBanks(bus_bytes, size_bytes, BlockRam(size_bytes).timing(bus_bytes))


@pytest.mark.parametrize("pages", [1, 5, 7])
def test_every_page_keeps_its_own_words(pages):
    memory, rng = banks(4, pages * 4096), random.Random(0)
    request, response = memory.port.request, memory.port.response
    words = {1024 * page + place: rng.getrandbits(32) for page in range(pages) for place in (0, 77, 1023)}
    order, answers = rng.sample(sorted(words), len(words)), []

    async def client(ctx):
        asks = [{"write": 1, "address": address, "word": word, "mask": 15} for address, word in words.items()]
        for ask in [*asks, *({"address": address} for address in order), *[None] * 4]:
            ctx.set(request.valid, ask is not None)
            ctx.set(request.p, ask or {})
            *_, valid, word = await ctx.tick().sample(response.valid, response.p.word)
            if valid:
                answers.append(word)

    simulator = Simulator(memory)
    simulator.add_clock(1e-8)
    simulator.add_testbench(client)
    simulator.run()
    assert answers == [words[address] for address in order]


class OneRam(wiring.Component):
    def __init__(self, depth):
        self._depth = depth
        super().__init__({"at": In(range(depth)), "to": In(range(depth)), "put": In(16), "got": Out(16)})

    def elaborate(self, platform):
        m = Module()
        read, write = block_ram(m, "ram", 16, self._depth)
        m.d.comb += [read.addr.eq(self.at), self.got.eq(read.data)]
        m.d.comb += [write.addr.eq(self.to), write.data.eq(self.put), write.en.eq(1)]
        return m


def test_block_rams_are_counted_as_vivado_would_and_banks_waste_none(tmp_path):
    """Each of these is 40 KiB, or 20 blocks. Vivado makes 64 KiB of the first."""
    assert timing.measure_xilinx(OneRam(20 << 10), tmp_path).area.brams == 32
    assert timing.measure_xilinx(banks(2, 40 << 10), tmp_path).area.brams == 20


def test_a_design_with_more_block_rams_than_its_part_is_refused():
    check_room("xc7a100ticsg324-1L", Area(0, 0, 112, 270))
    with pytest.raises(InvalidError, match="336 block RAMs, and the xc7a100t has 240 and 270"):
        check_room("xc7a100ticsg324-1L", Area(0, 0, 112, 336))
