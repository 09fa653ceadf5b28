import itertools
import random

import numpy as np
import pytest

from polaris_hw.matrix.requantizer import Requantizer
from polaris_sim import bench
from polaris_sim.golden.fixed_point import INT32_MAX, INT32_MIN, scale_by


def cases():
    values = [INT32_MIN, -1025, -3, -1, 0, 1, 3, 1023, INT32_MAX]
    yield from itertools.product(values, [0, 1 << 30, INT32_MAX, -(1 << 30)], [-31, -30, -9, -1, 0, 1, 31])
    for right in range(1, 22):  # Ties of the second rounding, and their neighbours.
        for sign, nudge in itertools.product((-1, 1), range(-2, 3)):
            yield sign * (2 * random.randrange(200) + 1 << right) + nudge, 1 << 30, -right
    for _ in range(1500):  # Mostly results that do not saturate.
        bits = random.randint(1, 31)
        exponent = max(random.randint(3, 10) - bits, -31)
        yield random.randrange(-(1 << bits), 1 << bits), random.randrange(1 << 30, 1 << 31), exponent


async def rescales_every_cycle(dut, latency):
    inputs, results = list(cases()), []
    for dut.value.value, dut.multiplier.value, dut.exponent.value in inputs + inputs[:latency]:
        await bench.tick()
        results.append(dut.scaled.value)
    assert results[latency:] == np.clip(scale_by(*np.transpose(inputs)), -512, 511).tolist()


@pytest.mark.parametrize("frugal", [False, True])
def test_rescales_every_cycle(simulator, frugal):
    unit = Requantizer(frugal=frugal)
    bench.run(unit, rescales_every_cycle, simulator, latency=unit.latency_cycles)
