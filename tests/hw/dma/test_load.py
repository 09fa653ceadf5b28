"""The load engine, between a model of the bus and a model of the scratchpad's port."""

import random
from dataclasses import replace

import cocotb

from polaris.isa import CONFIGS, Engine, Fault, Load, Space
from polaris.isa.commands import indexed_rows
from polaris_hw.dma import LoadEngine
from polaris_hw.dma.bursts import space_bytes
from polaris_sim import bench
from polaris_sim.bench import Sink, Source, reset, tick, until
from tests.support.transfers import beats_of, byte_at, draw, pairs, word_at

CONFIG = CONFIGS["m64"]


class Surroundings:
    def __init__(self, dut, stall):
        self.commands = Source(dut.control.command, gaps=stall)
        self.written, self.retired = [], []
        self._bursts = Sink(dut.memory.bursts, stalls=stall)
        self._words = Source(dut.memory.words, gaps=stall)
        self._writes = Sink(dut.write.write, stalls=stall)
        cocotb.start_soon(self._serve(dut))

    async def _serve(self, dut):
        while True:
            await tick()
            if dut.control.retired:
                self.retired.append(self._ends.pop(0))
            dut.write.done.value = 0
            if self._bursts.received:
                beats = beats_of(self._bursts.received.popleft(), CONFIG)
                self._words.send({"data": word_at(at, CONFIG), "last": at == beats[-1]} for at in beats)
            if self._writes.received:
                write = self._writes.received.popleft()
                self.written += [
                    (write["space"], (write["address"] + lane) % (1 << CONFIG.address_bits), byte)
                    for lane, byte in enumerate(write["word"])
                    if write["mask"] >> lane & 1
                ]
                if write["last"]:
                    self._ends.append(len(self.written))
                    dut.write.done.value = 1

    async def run(self, loads, offsets=None):
        """Checks every byte, and that each command retires after its last. Returns the cycles taken."""
        self.written, self.retired, self._ends = [], [], []
        self.commands.send(loads)
        cycles = await until(lambda: len(self.retired) == len(loads))
        await tick(20)
        expected, ends = [], []
        for load in loads:
            expected += [
                (load.space, chip, byte_at(device)) for device, chip in pairs(load, load.indexed and offsets)
            ]
            ends.append(len(expected))
        assert self.written == expected
        assert self.retired == ends
        return cycles


async def moves_rows(dut):
    around = Surroundings(dut, stall=0.4)
    await around.run([draw(CONFIG, Load) for _ in range(40)])

    for space, size_bytes in space_bytes(CONFIG).items():
        fits = Load(space=space, device_address=3, chip_address=size_bytes - 9, row_bytes=9)
        await around.run([fits])
        assert not dut.fault.valid
        around.written.clear()
        around.commands.send([replace(fits, row_bytes=10)])
        await tick(80)
        assert dut.fault.valid and not around.written
        assert dut.fault.payload.value == {"code": Fault.FIELD, "culprit": Engine.LOAD, "address": 0}
        await reset()


async def fill_offsets(dut, offsets):
    """Writes them as the scratchpad would, and then other values to another memory."""
    side = CONFIG.bus_bytes
    data = b"".join(offset.to_bytes(4, "little") for offset in offsets)
    for space, contents in ((Space.OFFSETS, data), (Space.WEIGHTS, data[::-1])):
        for row in range(len(data) // side):
            word = list(contents[row * side :][:side])
            dut.fill.payload.value = {"space": space, "rows": [row] * side, "word": word, "mask": 2**side - 1}
            dut.fill.valid.value = 1
            await tick()
    dut.fill.valid.value = 0


async def follows_offsets(dut):
    around, most = Surroundings(dut, stall=0.4), indexed_rows(CONFIG)
    limit = random.randrange(1 << 30, 1 << 31)
    offsets = [limit - 1, 0, *(random.randrange(limit) for _ in range(most - 2))]
    await fill_offsets(dut, offsets)
    gather = Load(
        device_address=77, device_stride=999, chip_address=5, chip_stride=21, row_bytes=19,
        indexed=True, offset_limit=limit,
    )  # fmt: skip
    loads = [load for rows in (1, most, 2, 3) for load in (replace(gather, rows=rows), draw(CONFIG, Load))]
    await around.run([*loads, *[replace(gather, rows=most, row_bytes=1)] * 2], offsets)

    for row, offset in ((0, limit), (1, 2**32 - 1), (most - 1, 1 << 31)):
        await fill_offsets(dut, [*offsets[:row], offset, *offsets[row + 1 :]])
        around.written.clear()
        around.retired.clear()
        before = Load(device_address=0, chip_address=0, row_bytes=300)
        around.commands.send([before, replace(gather, rows=min(row + 2, most))])
        await until(lambda: dut.fault.valid)
        assert len(around.retired) == 1
        await tick(600)
        assert dut.fault.payload.value == {"code": Fault.INDEX, "culprit": Engine.LOAD, "address": 0}
        assert len(around.retired) == 1 and len(around.written) == 300 + row * gather.row_bytes
        await reset()


async def keeps_the_bus_busy(dut):
    around = Surroundings(dut, stall=0)
    long_row = Load(space=Space.WEIGHTS, device_address=4093, chip_address=1, row_bytes=100 * 8)
    assert await around.run([long_row] * 3) <= 3 * 101 + 20
    short_rows = Load(device_address=0, device_stride=64, chip_address=0, chip_stride=8, row_bytes=8, rows=50)
    assert await around.run([short_rows]) <= 2 * 50 + 20
    await fill_offsets(dut, offsets := list(range(0, 64 * 32, 64)))
    assert (
        await around.run([replace(short_rows, rows=32, indexed=True, offset_limit=2048)], offsets)
        <= 3 * 32 + 20
    )


ENGINE = LoadEngine(CONFIG)


def test_moves_rows(simulator):
    bench.run(ENGINE, moves_rows, simulator)


def test_follows_offsets(simulator):
    bench.run(ENGINE, follows_offsets, simulator)


def test_keeps_the_bus_busy(simulator):
    bench.run(ENGINE, keeps_the_bus_busy, simulator)
