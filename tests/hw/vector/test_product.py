import random

import numpy as np
import pytest

from polaris_hw.vector.product import WideMultiplier
from polaris_sim import bench
from tests.support import values

CORNERS = 0, 2**15 - 1, 2**15, 2**17 - 1, 2**17, 2**31 - 2**15, 2**31 - 1
"""Where either half of an operand, or their difference, is at an end of its range."""


async def multiplies_every_cycle(dut):
    rng = np.random.default_rng(random.getrandbits(32))
    corners = values.pairs(np.array([*CORNERS, *(~corner for corner in CORNERS)]))
    a, b = (np.concatenate([column, values.integers(rng, 500)]).tolist() for column in corners)
    beats = [{"a": x, "b": y, "rounds": random.getrandbits(1)} for x, y in zip(a, b, strict=True)]
    products = await values.drive(dut, WideMultiplier.LATENCY, beats, lambda: dut.product.value)
    assert products == [(beat["a"] * beat["b"] + (beat["rounds"] << 30)) % 2**64 for beat in beats]


@pytest.mark.parametrize("frugal", [False, True])
def test_multiplies_every_cycle(simulator, frugal):
    bench.run(WideMultiplier(frugal=frugal), multiplies_every_cycle, simulator)
