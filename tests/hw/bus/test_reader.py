"""The read channels, between their two users and a model of memory."""

import random

import cocotb

from polaris.isa import CONFIGS, Engine, Fault
from polaris_hw.axi import DECERR, OKAY, SLVERR
from polaris_hw.bus import Reader
from polaris_sim import bench
from polaris_sim.bench import Scoreboard, Sink, Source, reset, tick, until
from tests.support.bursts import WINDOW, addresses_of, burst_at, draw_bursts, strays
from tests.support.transfers import beats_of, word_at

CONFIG = CONFIGS["m64"]


class Memory:
    def __init__(self, dut, stall):
        self.errors, self.requests = {}, []
        self.beats = Source(dut.r, gaps=stall)
        cocotb.start_soon(self._serve(Sink(dut.ar, stalls=stall)))

    async def _serve(self, requests):
        while True:
            beats = addresses_of(*await requests.receive(1), CONFIG)
            self.requests.append(beats[0])
            self.beats.send(
                {"data": word_at(at, CONFIG), "resp": self.errors.get(at, OKAY), "last": at == beats[-1]}
                for at in beats
            )


def words_of(bursts):
    runs = [beats_of(burst, CONFIG) for burst in bursts]
    return [{"data": word_at(at, CONFIG), "last": at == run[-1]} for run in runs for at in run]


async def reads(dut, stall):
    dut.window.value = WINDOW
    memory = Memory(dut, stall)
    ports = {0: dut.fetch, Engine.LOAD: dut.load}
    sources = {culprit: Source(port.bursts, gaps=stall) for culprit, port in ports.items()}
    sinks = {culprit: Sink(port.words, stalls=stall) for culprit, port in ports.items()}

    wanted = {0: draw_bursts(CONFIG, 10), Engine.LOAD: draw_bursts(CONFIG, 50)}
    for culprit, bursts in wanted.items():
        sources[culprit].send(bursts)
    for culprit, bursts in wanted.items():
        await Scoreboard(sinks[culprit]).expect(words_of(bursts)).finish()
    assert dut.idle and not dut.fault.valid

    for culprit, source in sources.items():
        for code, response in ((Fault.SLVERR, SLVERR), (Fault.DECERR, DECERR)):
            good, bad, later = (burst_at(0x7FFFF000 + 128 * n, 6, CONFIG) for n in range(3))
            memory.errors = {beats_of(bad, CONFIG)[2]: response}
            source.send([good, bad, later])
            await Scoreboard(sinks[culprit]).expect(words_of([good, bad])[:8]).finish()
            await until(lambda: dut.idle)
            assert dut.fault.valid and not sinks[culprit].received
            assert dut.fault.payload.value == {"code": code, "culprit": culprit, "address": 0x7FFFF080}
            await reset()
        for address in strays(CONFIG):
            memory.requests.clear()
            source.send([burst_at(address, 1, CONFIG)])
            await until(lambda: dut.fault.valid)
            await tick(10)
            assert dut.fault.payload.value == {"code": Fault.WINDOW, "culprit": culprit, "address": address}
            assert not memory.requests
            await reset()

    memory.errors = {}
    sources[Engine.LOAD].send(draw_bursts(CONFIG, 100))
    await tick(random.randint(40, 60))
    dut.stop.value = 1
    await tick(2)
    assert not dut.idle
    await until(lambda: dut.idle)
    asked = len(memory.requests)
    await tick(40)
    assert dut.idle and not dut.r.valid and len(memory.requests) == asked < 100


READER = Reader(CONFIG)


def test_reads(simulator):
    bench.run(READER, reads, simulator, stall=0.3)
