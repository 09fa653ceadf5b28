import functools
import random
from collections import deque

import numpy as np
import pytest

from polaris.isa.vector import Form, Step
from polaris_hw.vector.form import TABLE_LATENCY, TABLE_WORDS, Former
from polaris_sim import bench
from polaris_sim.golden import vector_machine
from tests.support import values

GIVE_FLOATS = (Form.FLOAT_MULTIPLY, Form.TO_FLOAT, Form.FLOOR)


def operands(rng, form, count):
    if form in (Form.FLOAT_MULTIPLY, Form.TO_INTEGER, Form.FLOOR):
        return values.factors(rng, count)
    extremes = values.pairs(np.array([-(2**31), -(2**31) + 1, -1, 0, 1, 2**30, 2**31 - 1]))
    return [np.concatenate([corners, values.integers(rng, count)]) for corners in extremes]


async def forms_every_cycle(dut, forms, count):
    """Forms and shifts change from one cycle to the next."""
    rng = np.random.default_rng(random.getrandbits(32))
    table = values.integers(rng, TABLE_WORDS)
    beats = [
        {"a": int(a), "b": int(b), "form": form, "shift": random.choice([0, 1, 31, random.randrange(32)])}
        for form in forms
        for a, b in zip(*operands(rng, form, count), strict=True)
    ]
    random.shuffle(beats)
    entries = deque([0] * TABLE_LATENCY)
    results = []
    for beat in values.delayed(beats, "a", "b") + [{}] * Former.LATENCY:
        results += await values.drive(
            dut, 0, [beat | {"entry": entries.popleft()}], lambda: dut.x.handle.value
        )
        entries.append(int(table[dut.index.value]))

    for beat, x in zip(beats, map(int, results[1 + Former.LATENCY :]), strict=True):
        step = Step(form=beat["form"], shift=beat["shift"])
        expected = vector_machine.form(step, np.array([beat["a"]]), np.array([beat["b"]]), table)
        wrong = values.differences([x], expected, are_floats=step.form in GIVE_FLOATS)
        assert not wrong.size, f"{beat} gave {x}, not {expected}"


@functools.cache
def former(floats):
    return Former(floats=floats)


@pytest.mark.parametrize("floats", [False, True])
def test_forms_every_cycle(simulator, floats):
    forms = [form for form in Form if floats or form < Form.FLOAT_MULTIPLY]
    bench.run(former(floats), forms_every_cycle, simulator, forms=forms, count=250)
