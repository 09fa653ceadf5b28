import random

import pytest

from polaris.isa import Space
from polaris.isa.config import CONFIGS
from polaris.isa.vector import PROGRAM_STEPS, STEP_BYTES
from polaris_hw.vector.program import Program
from polaris_sim import bench
from tests.support import values


async def keeps_what_it_is_filled_with(dut, config):
    content = bytearray(random.randbytes(PROGRAM_STEPS * STEP_BYTES))
    await values.fill(dut.fill, config, Space.VECTOR_PROGRAM, 0, content)
    for space in [*Space] * 4:
        start, patch = 4 * random.randrange(240), random.randbytes(4 * random.randint(1, 16))
        await values.fill(dut.fill, config, space, start, patch)
        if space == Space.VECTOR_PROGRAM:
            content[start : start + len(patch)] = patch
    await bench.tick(2)

    columns = [random.sample(range(PROGRAM_STEPS), PROGRAM_STEPS) for _ in dut.indices]
    beats = [{"indices": indices} for indices in zip(*columns, strict=True)]
    steps = await values.drive(dut, Program.LATENCY, beats, lambda: int(dut.step.handle.value))
    for beat, step in zip(beats, steps, strict=True):
        words = [content[index * STEP_BYTES + 4 * word :][:4] for word, index in enumerate(beat["indices"])]
        assert step == int.from_bytes(b"".join(words), "little") % 2 ** len(dut.step.handle)


@pytest.mark.parametrize("name", ["m16", pytest.param("m256", marks=pytest.mark.long)])
def test_keeps_what_it_is_filled_with(simulator, name):
    bench.run(Program(CONFIGS[name]), keeps_what_it_is_filled_with, simulator, config=CONFIGS[name])
