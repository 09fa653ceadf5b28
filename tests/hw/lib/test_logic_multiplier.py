import itertools
import random

import pytest
from amaranth import Module, signed, unsigned
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from polaris_hw.lib.logic_multiplier import LOGIC_LATENCY, multiply_in_logic
from polaris_sim import bench
from tests.support import values


class Product(wiring.Component):
    def __init__(self, shape):
        super().__init__({"a": In(shape), "b": In(shape), "product": Out(signed(32))})

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.product.eq(multiply_in_logic(m, self.a, self.b))
        return m


async def multiplies_every_cycle(dut, low, high):
    ends = [low, low + 1, 0, 1, high // 3, high // 3 * 2, high - 1, high]  # A third has one digit throughout.
    pairs = [
        *itertools.product(ends, ends),
        *(random.choices(range(low, high + 1), k=2) for _ in range(1000)),
    ]
    beats = [{"a": a, "b": b} for a, b in pairs]
    assert await values.drive(dut, LOGIC_LATENCY, beats, lambda: dut.product.value) == [
        a * b for a, b in pairs
    ]


@pytest.mark.parametrize(("shape", "low", "high"), [(signed(9), -256, 255), (unsigned(15), 0, 32767)])
def test_multiplies_every_cycle(simulator, shape, low, high):
    bench.run(Product(shape), multiplies_every_cycle, simulator, low=low, high=high)
