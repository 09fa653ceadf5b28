"""Each float block alone, a new operand every cycle. test_floats.py has the long sweeps."""

import random
from collections import deque

import numpy as np

from polaris_hw.vector.floats.add import FloatAdder
from polaris_hw.vector.floats.half import HalfNarrower, HalfWidener
from polaris_hw.vector.floats.multiply import FloatMultiplier
from polaris_hw.vector.floats.whole import WholePart
from polaris_hw.vector.product import WideMultiplier
from polaris_sim import bench
from polaris_sim.golden import wrap
from polaris_sim.golden.vector_machine import as_floats, as_values
from tests.support import values

COUNT = 600


def generator():
    np.seterr(all="ignore")
    return np.random.default_rng(random.getrandbits(32))


async def run(dut, block, read, **columns):
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    beats = [dict(zip(columns, row, strict=True)) for row in rows]
    return np.array(await values.drive(dut, block.LATENCY, beats, read))


async def adds(dut):
    a, b = values.addends(generator(), COUNT)
    totals = await run(dut, FloatAdder, lambda: dut.total.value, a=a, b=b)
    values.check(totals, as_floats(a) + as_floats(b), a, b)


async def multiplies(dut):
    rng = generator()
    (a, b), converts = values.factors(rng, COUNT), rng.random(COUNT) < 0.3
    a = np.where(converts, values.integers(rng, COUNT), a)
    products, results = deque([0] * WideMultiplier.LATENCY), []
    beats = [{"a": int(a), "b": int(b), "converts": bool(c)} for a, b, c in zip(a, b, converts, strict=True)]
    for beat in beats + [{}] * FloatMultiplier.LATENCY:
        beat |= {"product": products.popleft()}
        results += await values.drive(dut, 0, [beat], lambda: dut.result.handle.value)
        products.append(int(wrap(dut.left.value) * wrap(dut.right.value)) % 2**48)
    results = np.array([*map(int, results[FloatMultiplier.LATENCY :])])
    values.check(
        results, np.where(converts, a.astype(np.float32), as_floats(a) * as_floats(b)), a, b, converts
    )


async def finds_whole_parts(dut):
    rng = generator()
    a, floors = values.floats(rng, COUNT, rng.integers(120, 162, COUNT)), rng.random(COUNT) < 0.5
    results = wrap(await run(dut, WholePart, lambda: dut.result.value, a=a, floors=floors))
    values.check(results[floors], np.floor(as_floats(a[floors])), a[floors])
    integers = np.nan_to_num(as_floats(a).astype(np.float64)).clip(-(2**31), 2**31 - 1)
    values.check(results[~floors], integers[~floors], a[~floors], are_floats=False)


async def widens(dut):
    rng = generator()
    bits = rng.integers(0, 1 << 16, COUNT) >> rng.choice([0, 0, 0, 0, 6, 9, 12, 15], COUNT)
    singles = await run(dut, HalfWidener, lambda: dut.single.value, half=bits)
    values.check(singles, bits.astype(np.uint16).view(np.float16), bits)


async def narrows(dut):
    rng = generator()
    a = values.floats(rng, COUNT, rng.integers(98, 146, COUNT))
    halves = await run(dut, HalfNarrower, lambda: dut.half.value, single=a)
    values.check(as_values(halves.astype(np.uint16).view(np.float16)), as_floats(a).astype(np.float16), a)


def test_adds(simulator):
    bench.run(FloatAdder(), adds, simulator)


def test_multiplies(simulator):
    bench.run(FloatMultiplier(), multiplies, simulator)


def test_finds_whole_parts(simulator):
    bench.run(WholePart(), finds_whole_parts, simulator)


def test_widens(simulator):
    bench.run(HalfWidener(), widens, simulator)


def test_narrows(simulator):
    bench.run(HalfNarrower(), narrows, simulator)
