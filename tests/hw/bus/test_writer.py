"""The write channels, between the store engine's port and a model of memory."""

import random
from collections import deque

import cocotb

from polaris.isa import CONFIGS, Engine, Fault
from polaris_hw.axi import DECERR, OKAY, SLVERR
from polaris_hw.bus import Writer
from polaris_hw.bus.ports import WRITE_MARGIN_BEATS
from polaris_sim import bench
from polaris_sim.bench import Sink, Source, reset, stalls, tick, until
from tests.support.bursts import WINDOW, addresses_of, burst_at, draw_bursts, strays
from tests.support.transfers import beats_of

CONFIG = CONFIGS["m16"]


class Surroundings:
    """`written` is every beat that memory took, and `done` how many responses came before each pulse."""

    def __init__(self, dut, stall):
        self.errors, self.written, self.done = {}, [], []
        self._dut, self._beats, self._responses = dut, deque(), 0
        self._bursts = Source(dut.store.bursts, gaps=stall)
        self.data = Sink(dut.w, stalls=2 * stall)
        cocotb.start_soon(self._serve(Sink(dut.aw, stalls=stall), Source(dut.b, gaps=stall)))
        cocotb.start_soon(self._forbid_gaps(dut.w))
        cocotb.start_soon(self._feed(stalls(stall)))

    def send(self, bursts):
        """Returns what `written` should become."""
        self.written, self.done, self._responses, expected = [], [], 0, []
        for run in (beats_of(burst, CONFIG) for burst in bursts):
            for address in run:
                beat = {"data": random.getrandbits(32), "strb": random.getrandbits(4)}
                expected.append((address, beat | {"last": address == run[-1]}))
        self._bursts.send(bursts)
        self._beats.extend(beat for _, beat in expected)
        return expected

    async def _feed(self, gaps):
        dut, credit, responses = self._dut, 0, deque([0, 0])
        for gap in gaps:
            dut.store.beats.valid.value = sends = bool(self._beats) and credit > 0 and not gap
            if sends:
                dut.store.beats.payload.value = self._beats.popleft()
            await tick()
            credit = (WRITE_MARGIN_BEATS if dut.store.room else credit) - sends
            self._responses += responses.popleft()
            responses.append(bool(dut.b.valid and dut.b.ready))
            if dut.store.done:
                self.done.append(self._responses)

    @staticmethod
    async def _forbid_gaps(w):
        while True:
            await until(lambda: w.valid and not w.payload.value["last"])
            while not (w.ready and w.payload.value["last"]):
                await tick()
                assert w.valid, "a burst started before all its data was in"

    async def _serve(self, requests, responses):
        while True:
            addresses = addresses_of(*await requests.receive(1), CONFIG)
            self.written += zip(addresses, await self.data.receive(len(addresses)), strict=True)
            responses.send([{"resp": self.errors.get(addresses[0], OKAY)}])

    async def settle(self):
        await tick(100)
        await until(lambda: self._dut.idle)
        await tick(4)


async def writes(dut, stall):
    dut.window.value = WINDOW
    around = Surroundings(dut, stall)
    bursts = draw_bursts(CONFIG, 60)
    expected = around.send(bursts)
    await until(lambda: len(around.written) == len(expected))
    await around.settle()
    assert around.written == expected and not dut.fault.valid
    assert around.done == [number for number, burst in enumerate(bursts, 1) if burst["marked"]]

    for code, response in ((Fault.SLVERR, SLVERR), (Fault.DECERR, DECERR)):
        around.errors = {0x7FFFF040: response}
        expected = around.send([burst_at(0x7FFFF000 + 64 * n, 2, CONFIG, marked=True) for n in range(3)])
        await until(lambda: len(around.written) == len(expected))  # noqa: B023
        await around.settle()
        assert dut.fault.valid and around.done == [1]
        assert dut.fault.payload.value == {"code": code, "culprit": Engine.STORE, "address": 0x7FFFF040}
        await reset()

    for address in strays(CONFIG):
        around.send([burst_at(address, 1, CONFIG, marked=True)])
        await until(lambda: dut.fault.valid)
        await around.settle()
        assert dut.fault.payload.value == {"code": Fault.WINDOW, "culprit": Engine.STORE, "address": address}
        assert not (around.written or around.data.received or around.done)
        await reset()

    expected = around.send(draw_bursts(CONFIG, 60))
    await until(lambda: len(around.written) > 20 and not dut.idle)
    dut.stop.value = 1
    await around.settle()
    assert around.written == expected[: len(around.written)] != expected
    assert not around.data.received and not dut.w.valid


WRITER = Writer(CONFIG)


def test_writes(simulator):
    bench.run(WRITER, writes, simulator, stall=0.3)
