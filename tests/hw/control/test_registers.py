"""The registers with the supervisor, the counters and the trace behind them."""

import random

import cocotb
import numpy as np

from polaris.isa import CONFIGS, CoreStatus, Engine, Fault, Register
from polaris.isa.commands import BASES
from polaris.isa.registers import (
    CONFIG_REGISTERS,
    COUNTERS,
    IDENTITY,
    RETIRED,
    STAMP_WORDS,
    VERSION,
    trace_entries,
)
from polaris_hw.control.registers import Registers
from polaris_hw.sequencer.dispatcher import MAX_UNRETIRED
from polaris_sim import bench
from polaris_sim.bench import Sink, Source, reset, tick, until

CONFIG = CONFIGS["m16"]


class Host:
    def __init__(self, dut):
        self.dut, self.jobs = dut, Sink(dut.job)
        self._aw, self._w, self._ar = (
            Source(getattr(dut.axil, name), gaps=0.3) for name in ("aw", "w", "ar")
        )
        self._b, self._r = Sink(dut.axil.b, stalls=0.3), Sink(dut.axil.r, stalls=0.3)

    async def write(self, values):
        self._aw.send({"addr": address} for address in values)
        self._w.send({"data": value, "strb": 15} for value in values.values())
        assert await self._b.receive(len(values)) == [{"resp": 0}] * len(values)

    async def words(self, addresses):
        self._ar.send({"addr": address} for address in addresses)
        beats = await self._r.receive(len(addresses))
        assert not any(beat["resp"] for beat in beats)
        return [beat["data"] for beat in beats]

    async def read(self, register):
        words = await self.words(range(register, register + 4 * register.words, 4))
        return sum(word << 32 * index for index, word in enumerate(words))

    async def trace(self):
        size_bytes = 4 * STAMP_WORDS * trace_entries(CONFIG)
        words = await self.words(range(Register.TRACE, Register.TRACE + size_bytes, 4))
        return np.reshape(words, (-1, STAMP_WORDS))

    async def status(self):
        return CoreStatus.unpack(await self.read(Register.STATUS))

    async def start(self, address=0x1230, size_bytes=0x40):
        self.dut.finished.value = 0
        await self.write({Register.JOB_ADDRESS: address, Register.DOORBELL: size_bytes})
        await tick(4)

    async def end(self):
        """Waits for the interrupt, and returns the status that came with it."""
        await until(lambda: self.dut.irq)
        status = await self.status()
        assert status.done and not status.busy
        await self.write({Register.ACKNOWLEDGE: 1})
        assert (await self.status()).pack() == 0 and not self.dut.irq
        return status


async def bases_of(dut):
    """What the load dispatcher would read. The store dispatcher reads them backwards meanwhile."""
    await tick(2)
    loads, stores = [], []
    for number in range(BASES):
        dut.bases.load.number.value, dut.bases.store.number.value = number, BASES - 1 - number
        await tick(2)
        loads.append(dut.bases.load.address.value)
        stores.append(dut.bases.store.address.value)
    assert loads == stores[::-1]
    return loads


async def check_the_bases(dut, host):
    for _ in range(2):
        await reset()
        bases = [0] * BASES
        for number in random.sample(range(BASES), BASES):
            assert await bases_of(dut) == bases
            bases[number] = random.getrandbits(32)
            await host.write({Register.BASES + 4 * number: bases[number]})
    await host.write({Register.BASES - 4: 1, Register.BASES + 4 * BASES: 1, Register.BASES + 0x1000: 1})
    assert await bases_of(dut) == bases


async def check_the_map(dut, host):
    assert await host.read(Register.IDENTITY) == IDENTITY
    assert await host.read(Register.VERSION) == VERSION.pack()
    assert await host.read(Register.NAME) == int.from_bytes(b"m16", "little")
    assert await host.words(CONFIG_REGISTERS) == [getattr(CONFIG, r.name.lower()) for r in CONFIG_REGISTERS]
    assert dut.window.value["first_page"] > dut.window.value["last_page"]

    kept = {Register.SCRATCH: -1, Register.JOB_ADDRESS: -1, Register.INTERRUPT_ENABLE: 1}
    kept |= {Register.WINDOW_FIRST: -4096, Register.WINDOW_LAST: -4096}
    unused = [0x00C, 0x038, 0x0B8, 0x138, 0x208, 0x1008, 0x1FFC, 0x3008]
    for word in (0xFFFFFFFF, 0, random.getrandbits(32) | 1):
        values = {register: word ^ register << 12 for register in kept}
        await host.write(values | dict.fromkeys([*unused, Register.IDENTITY], 0xFFFFFFFF))
        assert await host.words(kept) == [values[register] & mask for register, mask in kept.items()]
    assert await host.words([*unused, Register.DOORBELL, Register.STATUS]) == [0] * (len(unused) + 2)
    assert list(dut.window.value.values()) == [values[r] >> 12 for r in list(kept)[-2:]]


async def check_a_job(dut, host):
    window, bases = dut.window.value, await bases_of(dut)
    await host.start(0x89ABCDE0, 0x76543210)
    await host.write({Register.DOORBELL: 16, Register.WINDOW_FIRST: 0, Register.WINDOW_LAST: 0})
    assert list(host.jobs.received) == [{"address": 0x89ABCDE0, "size_bytes": 0x76543210}]
    await host.write({Register.BASES: 1})
    assert dut.window.value == window and await bases_of(dut) == bases

    totals, retired, stamps = [0] * (len(COUNTERS) - 1), [0] * len(Engine), []
    entries = [2, 1, trace_entries(CONFIG), trace_entries(CONFIG), 5, 1]
    for cycle in range(600):
        read, written, busy, retiring = (
            random.getrandbits(bits) * (cycle % 100 < 80) for bits in (1, 4, 4, 4)
        )
        dut.read.value, dut.written.value, dut.busy.value, dut.retiring.value = read, written, busy, retiring
        steps = [read * CONFIG.bus_bytes, written.bit_count(), *(busy >> n & 1 for n in range(len(Engine)))]
        totals = [total + step for total, step in zip(totals, steps, strict=True)]
        retired = [count + (retiring >> n & 1) for n, count in enumerate(retired)]
        dut.stamps[cycle // 100 % 4].value = entries[cycle // 100] if cycle % 100 == 90 else 0
        stamps += [totals] if cycle % 100 == 90 else []
        await tick()
    assert (await host.status()).busy and not dut.irq
    dut.finished.value = 1
    assert (await host.end()).fault == Fault.NONE
    cycles, *others = [await host.read(register) for register in COUNTERS]
    assert others == totals and await host.words(RETIRED) == retired
    assert 600 < cycles < 900 and await host.read(Register.CYCLES) == cycles

    rises = np.diff([[0] * len(totals), *stamps], axis=0)
    expected = np.zeros((trace_entries(CONFIG), len(totals)), int)
    np.add.at(expected, np.array(entries) - 1, rises)
    trace = await host.trace()
    assert trace[:, 1:-1].tolist() == expected.tolist() and not trace[:, -1].any()
    assert trace[[0, 4, -1], 0].tolist() == [200, 100, 200] and trace[:, 0].sum() < cycles


async def check_a_flood_of_stamps(dut, host):
    """Every engine stamps in every cycle. Any stamp that is served adds at least a cycle to its entry."""
    before = await host.read(Register.BYTES_READ)
    await host.start()
    assert await host.words(RETIRED) == [0] * len(Engine) and not (await host.trace()).any()
    dut.read.value, unretired, turn = 1, MAX_UNRETIRED, 0
    while unretired:
        turn, unretired = turn + 1, unretired - bool(dut.hold)
        for port in dut.stamps:
            port.value = turn
        await tick()
    for port in dut.stamps:
        port.value = 0
    await until(lambda: not dut.hold)
    dut.read.value, dut.finished.value = 0, 1
    await host.end()
    trace = await host.trace()
    assert trace[:, 1].sum() == await host.read(Register.BYTES_READ) - before
    assert trace[:turn, 0].all() and not trace[turn:].any()


async def check_endings(dut, host):
    async def be_flushed():
        while True:
            await until(lambda: dut.flush)
            assert dut.stop and not dut.reading and not dut.writing
            dut.fault.valid.value = 0

    cocotb.start_soon(be_flushed())
    for waiting in ("reading", "writing"):
        await host.start()
        getattr(dut, waiting).value = 1
        dut.fault.payload.value = {"code": Fault.DECERR, "culprit": Engine.STORE, "address": 0xFEDCBA98}
        dut.fault.valid.value = 1
        await host.write({Register.SOFT_RESET: 1, Register.ACKNOWLEDGE: 1})
        await tick(40)
        status = await host.status()
        assert dut.stop and dut.hold and status.busy and getattr(status, waiting) and not status.done
        assert await host.read(Register.FAULT_ADDRESS) == 0xFEDCBA98
        getattr(dut, waiting).value = 0
        status = await host.end()
        assert (status.fault, status.culprit) == (Fault.DECERR, Engine.STORE) and not dut.stop

    for running in (False, True):
        if running:
            await host.start()
        await host.write({Register.SOFT_RESET: 1})
        assert (await host.end()).fault == Fault.SOFT_RESET

    host.jobs.received.clear()
    for address, size_bytes in ((8, 16), (16, 17)):
        await host.start(address, size_bytes)
        assert (await host.end()).fault == Fault.FIELD and not host.jobs.received

    await host.write({Register.INTERRUPT_ENABLE: 0, Register.SOFT_RESET: 1})
    await tick(40)
    await host.write({Register.DOORBELL: 16, Register.ACKNOWLEDGE: 0})
    assert (await host.status()).done and not dut.irq and not host.jobs.received


async def serves_a_host(dut):
    host = Host(dut)
    for check in (check_the_bases, check_the_map, check_a_job, check_a_flood_of_stamps, check_endings):
        await check(dut, host)


REGISTERS = Registers(CONFIG)


def test_serves_a_host(simulator):
    bench.run(REGISTERS, serves_a_host, simulator)
