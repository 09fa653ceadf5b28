"""The whole engine against `VectorMachine`, with a scratchpad that keeps it waiting."""

import functools
import random
from collections import deque

import cocotb
import numpy as np
import pytest

from polaris.isa import Space
from polaris.isa.config import CONFIGS
from polaris.isa.vector import (
    PAGE_WORDS,
    PROGRAM_STEPS,
    STEP_BYTES,
    TABLE_PAGES,
    Element,
    Step,
    sweep_cycles,
)
from polaris_hw.scratchpad import Scratchpad
from polaris_hw.vector import VectorEngine
from polaris_sim import bench
from polaris_sim.golden.vector_machine import VectorMachine
from tests.support import values
from tests.support.vector_jobs import (
    BYTES,
    END,
    HALVES,
    SINGLES,
    one_row,
    random_job,
)

FILL_AND_DRAIN_CYCLES = {False: 43, True: 49}


class Harness:
    """The engine's surroundings, and the model that it must agree with."""

    def __init__(self, dut, config, stall):
        self.dut, self.config = dut, config
        self.rng = np.random.default_rng(random.getrandbits(32))
        self.memory = self.rng.integers(0, 256, END, np.uint8)
        self.memory[SINGLES:HALVES] = self.rng.normal(size=1024).astype(np.float32).view(np.uint8)
        self.memory[HALVES:BYTES] = self.rng.normal(size=2048).astype(np.float16).view(np.uint8)
        table = self.rng.integers(-(2**31), 2**31, TABLE_PAGES * PAGE_WORDS)
        self.model = VectorMachine(config, self.memory.copy(), [Step()] * PROGRAM_STEPS, table)
        self._fill = functools.partial(values.fill, dut.fill, config)
        self._commands = bench.Source(dut.control.command)
        cocotb.start_soon(self._read(bench.Sink(dut.read.address, stalls=stall)))
        cocotb.start_soon(self._write(bench.Sink(dut.write.write, stalls=stall)))

    async def _read(self, addresses):
        size, words = self.config.bus_bytes, deque([None] * (Scratchpad.READ_LATENCY - 1))
        while True:
            await bench.tick()
            words.append(addresses.received.popleft() if addresses.received else None)
            address = words.popleft()
            self.dut.read.word.valid.value = address is not None
            if address is not None:
                self.dut.read.word.payload.value = int.from_bytes(self.memory[address:][:size], "little")

    async def _write(self, writes):
        while True:
            await bench.tick()
            write = writes.received.popleft() if writes.received else None
            self.dut.write.done.value = write is not None and write["last"]
            for index, byte in enumerate(write["word"] if write else ()):
                if write["mask"] >> index & 1:
                    self.memory[write["address"] + index] = byte

    async def load_table(self):
        content = self.model.table.astype("<i4").tobytes()
        await self._fill(Space.VECTOR_TABLE, 0, content[:4])
        await self._fill(Space.VECTOR_TABLE, 4, content[4:])

    async def load(self, first, steps):
        self.model.steps[first : first + len(steps)] = steps
        content = b"".join(step.pack().to_bytes(STEP_BYTES, "little") for step in steps)
        await self._fill(Space.VECTOR_PROGRAM, first * STEP_BYTES, content)
        await self._fill(Space.WEIGHTS, first * STEP_BYTES, bytes(STEP_BYTES))

    async def execute(self, command):
        """Returns the cycles that `command` took."""
        self._commands.send([command])
        return await bench.until(lambda: self.dut.control.retired)

    async def check(self, command):
        cycles = await self.execute(command)
        self.model.run(command)
        wrong = np.flatnonzero(self.memory != self.model.scratchpad)
        steps = self.model.steps[command.first_step : command.last_step + 1]
        assert not wrong.size, f"bytes {wrong[:8]} differ after {command} with {steps}"
        return cycles


async def runs_random_programs(dut, config, stall, jobs):
    harness = Harness(dut, config, stall)
    await harness.load_table()
    for _ in range(jobs):
        command, steps = random_job(config)
        await harness.load(command.first_step, steps)
        await harness.check(command)


async def keeps_its_rates(dut, config):
    harness = Harness(dut, config, stall=0)

    async def extra_cycles(command, field, counts):
        few, many = [await harness.check(command(**{field: count})) for count in counts]
        return many - few

    await harness.load(
        0, [Step(loads=True), Step(loads=True, c_from_register=True), Step(stores=True, target=1)]
    )
    assert await extra_cycles(functools.partial(one_row, steps=3), "beats", (32, 128)) == 3 * 96

    for floating in {False, config.float_lanes > 0}:
        await harness.load(0, [Step(loads=True, stores=True, target=1)])
        copy = functools.partial(one_row, steps=1, floating=floating)
        for beats in (1, 200):
            assert await harness.check(copy(beats)) == beats + FILL_AND_DRAIN_CYCLES[floating]

        add = Step(loads=True, c_from_register=True, merges_floats=floating)
        await harness.load(0, [Step(loads=True), add, Step(stores=True, target=1)])
        for accumulates, beats in ((False, 1), (True, 1), (True, 14)):
            flags = {"floating": floating, "accumulates": accumulates, "element": Element.WORD}
            total = functools.partial(one_row, beats, 3, first_loop_step=1, last_loop_step=1, **flags)
            least = sweep_cycles(floating, accumulates=accumulates)
            assert await extra_cycles(total, "taps", (2, 6)) == 4 * max(beats, least)


async def ends_any_command(dut, config):
    """Steps in any order must not hang the engine, or upset the next command."""
    harness = Harness(dut, config, stall=0)
    await harness.load(0, [Step(loads=True, stores=True, target=1)] * PROGRAM_STEPS)
    names = ("first_step", "first_loop_step", "last_loop_step", "last_step")
    for places in ((0, 0, 0, 0), (3, 1, 2, 1), (0, 2, 1, 3), (0, 9, 9, 1), (1, 5, 1, 1)):
        await harness.execute(one_row(2, 1, taps=2, hold=True, **dict(zip(names, places, strict=True))))
    harness.model.scratchpad[:] = harness.memory
    await harness.check(one_row(40, 1))


async def ends_any_program(dut, config):
    """Nothing checks the steps, so any bits in them must leave the engine fit for the next command."""
    harness = Harness(dut, config, stall=0.3)
    await harness.load_table()
    for _ in range(10):
        await values.fill(
            dut.fill, config, Space.VECTOR_PROGRAM, 0, random.randbytes(PROGRAM_STEPS * STEP_BYTES)
        )
        await harness.execute(random_job(config)[0])
        harness.memory[:] = harness.model.scratchpad
        command, steps = random_job(config)
        await harness.load(command.first_step, steps)
        await harness.check(command)


@functools.cache
def engine(name):
    return VectorEngine(CONFIGS[name])


@pytest.mark.parametrize(
    ("name", "stall"),
    [("m16", 0.6), ("m64", 0), ("m64", 0.6), pytest.param("m256", 0.6, marks=pytest.mark.long)],
)
def test_runs_random_programs(simulator, name, stall):
    jobs = 40 if simulator == "verilator" else 6
    arguments = {"config": CONFIGS[name], "stall": stall, "jobs": jobs, "seed": round(1 + 10 * stall)}
    bench.run(engine(name), runs_random_programs, simulator, **arguments)


@pytest.mark.long
@pytest.mark.parametrize("name", ["m16", "m64", "m256"])
def test_runs_many_random_programs(name):
    arguments = {"config": CONFIGS[name], "stall": 0.2, "jobs": 500, "timeout_cycles": 10**6}
    bench.run(engine(name), runs_random_programs, "verilator", seed=9, **arguments)


def test_keeps_its_rates(simulator):
    bench.run(engine("m64"), keeps_its_rates, simulator, config=CONFIGS["m64"])


def test_ends_any_command(simulator):
    bench.run(engine("m16"), ends_any_command, simulator, config=CONFIGS["m16"])


def test_ends_any_program():
    """On Verilator alone: a register that does not exist reads as X on Icarus."""
    bench.run(engine("m64"), ends_any_program, "verilator", config=CONFIGS["m64"])
