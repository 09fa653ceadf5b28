import functools
import random

import numpy as np
import pytest

from polaris.isa.vector import Merge, Step
from polaris_hw.vector.merge import Merger
from polaris_sim import bench
from polaris_sim.golden import vector_machine
from tests.support import values


def random_beats(rng, count, *, merges_floats):
    x, c = values.addends(rng, count) if merges_floats else (values.integers(rng, count) for _ in "xc")
    c = np.where(rng.random(count) < 0.1, x, c)
    merges = [merge for merge in Merge if not merges_floats or merge <= Merge.SELECT]
    controls = ({"merge": random.choice(merges), "relations": random.randrange(16)} for _ in range(count))
    return [
        {"x": int(x), "c": int(c), "odd": random.getrandbits(1), "merges_floats": merges_floats, **control}
        for x, c, control in zip(x, c, controls, strict=True)
    ]


async def merges_every_cycle(dut, floating):
    rng = np.random.default_rng(random.getrandbits(32))
    beats = [beat for floats in {False, floating} for beat in random_beats(rng, 1000, merges_floats=floats)]
    random.shuffle(beats)
    dut.floating.value = floating
    latency = Merger.FLOAT_LATENCY if floating else Merger.LATENCY
    _, *results = await values.drive(dut, latency, values.delayed(beats, "x"), lambda: dut.result.value)
    for beat, result in zip(beats, results, strict=True):
        step = Step(**{name: beat[name] for name in ("merge", "merges_floats", "relations")})
        expected = vector_machine.merge(step, *(np.array([beat[name]]) for name in ("x", "odd", "c")))
        are_floats, any_zero = step.merges_floats, step.merge in (Merge.MINIMUM, Merge.MAXIMUM)
        wrong = values.differences([result], expected, are_floats=are_floats, any_zero=any_zero)
        assert not wrong.size, f"{beat} gave {result}, not {expected}"


@functools.cache
def merger(floats):
    return Merger(floats=floats)


@pytest.mark.parametrize(("floats", "floating"), [(False, False), (True, False), (True, True)])
def test_merges_every_cycle(simulator, floats, floating):
    bench.run(merger(floats), merges_every_cycle, simulator, floating=floating)
