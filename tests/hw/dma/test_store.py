"""The store engine, between a model of the scratchpad's port and a model of the bus."""

import itertools
import random
from collections import deque

import cocotb

from polaris.isa import CONFIGS, Engine, Fault, Store
from polaris_hw.bus.ports import WRITE_MARGIN_BEATS
from polaris_hw.dma import StoreEngine
from polaris_hw.scratchpad import Scratchpad
from polaris_sim import bench
from polaris_sim.bench import Sink, Source, stalls, tick, until
from tests.support.transfers import beats_of, byte_at, draw, pairs

CONFIG = CONFIGS["m16"]


async def scratchpad(dut, stall):
    addresses, due = Sink(dut.read.address, stalls=stall), deque()
    for now in itertools.count():
        await tick()
        if addresses.received:
            due.append((now + Scratchpad.READ_LATENCY - 2, addresses.received.popleft()))
        dut.read.word.valid.value = answers = bool(due) and due[0][0] <= now and random.random() >= stall
        if answers:
            first, size = due.popleft()[1], 1 << CONFIG.address_bits
            dut.read.word.payload.value = [byte_at((first + lane) % size) for lane in range(CONFIG.bus_bytes)]


async def ration_room(dut, stall):
    """Takes `room` away for long stretches, in which only the margin may come."""
    for full in stalls(stall / 8):
        dut.memory.room.value, beats = not full, 0
        for _ in range(60 if full and random.random() < 0.1 else 1):
            await tick()
            beats += bool(dut.memory.beats.valid)
        assert beats < WRITE_MARGIN_BEATS


async def moves_rows(dut, stall):
    cocotb.start_soon(scratchpad(dut, stall))
    cocotb.start_soon(ration_room(dut, stall))
    stores = [draw(CONFIG, Store) for _ in range(30)]
    commands = Source(dut.control.command, gaps=stall).send(stores)
    bursts, beats = Sink(dut.memory.bursts, stalls=stall), Sink(dut.memory.beats)

    for store in stores:
        written, marked = [], False
        while not marked:
            (burst,) = await bursts.receive(1)
            marked, addresses = burst["marked"], beats_of(burst, CONFIG)
            for address, beat in zip(addresses, await beats.receive(len(addresses)), strict=True):
                assert beat["last"] == (address == addresses[-1])
                lanes = [lane for lane in range(CONFIG.bus_bytes) if beat["strb"] >> lane & 1]
                written += [(address + lane, beat["data"] >> 8 * lane & 255) for lane in lanes]
        assert written == [(device, byte_at(chip)) for device, chip in pairs(store)]
    assert not dut.control.retired and not dut.fault.valid
    dut.memory.done.value = 1
    await until(lambda: dut.control.retired)

    commands.send([Store(device_address=0, chip_address=CONFIG.scratchpad_bytes - 4, row_bytes=5)])
    await until(lambda: dut.fault.valid)
    assert dut.fault.payload.value == {"code": Fault.FIELD, "culprit": Engine.STORE, "address": 0}
    await tick(40)
    assert not bursts.received and not beats.received


ENGINE = StoreEngine(CONFIG)


def test_moves_rows(simulator):
    bench.run(ENGINE, moves_rows, simulator, stall=0.3)
