import random

import numpy as np

from polaris_hw.vector.product import WideMultiplier
from polaris_sim import bench
from tests.support import values


async def multiplies_every_cycle(dut):
    rng = np.random.default_rng(random.getrandbits(32))
    corners = values.pairs(np.array([-(2**31), -(2**17), -1, 0, 2**17 - 1, 2**17, 2**31 - 1]))
    a, b = (np.concatenate([column, values.integers(rng, 500)]).tolist() for column in corners)
    beats = [{"a": x, "b": y, "rounds": random.getrandbits(1)} for x, y in zip(a, b, strict=True)]
    products = await values.drive(dut, WideMultiplier.LATENCY, beats, lambda: dut.product.value)
    assert products == [(beat["a"] * beat["b"] + (beat["rounds"] << 30)) % 2**64 for beat in beats]


def test_multiplies_every_cycle(simulator):
    bench.run(WideMultiplier(), multiplies_every_cycle, simulator)
