import random

import numpy as np

from polaris.isa.config import CONFIGS
from polaris.isa.vector import Element
from polaris_hw.vector.elements import Packer, Unpacker
from polaris_sim import bench
from polaris_sim.golden.vector_machine import DTYPES, narrow, widen
from tests.support import values

CONFIG = CONFIGS["m64"]


def lanes_for(element, broadcast=False):
    lanes = CONFIG.float_lanes if element == Element.FLOAT16 else CONFIG.vector_lanes
    return lanes if broadcast else min(lanes, CONFIG.bus_bytes // DTYPES[element].itemsize)


async def unpacks_every_cycle(dut):
    beats = [
        {
            "word": random.getrandbits(64),
            "element": random.choice([*Element]),
            "broadcast": random.random() < 0.3,
        }
        for _ in range(600)
    ]
    results = await values.drive(dut, Unpacker.LATENCY, beats, lambda: [port.value for port in dut.values])
    for beat, result in zip(beats, results, strict=True):
        word, element, broadcast = beat.values()
        lanes = lanes_for(element, broadcast)
        elements = np.frombuffer(word.to_bytes(8, "little"), DTYPES[element], 1 if broadcast else lanes)
        expected = np.resize(widen(elements), lanes)
        wrong = values.differences(result[:lanes], expected, are_floats=element == Element.FLOAT16)
        assert not wrong.size, f"{beat} gave {result}, not {expected}"


async def packs_every_cycle(dut):
    rng = np.random.default_rng(random.getrandbits(32))
    for clamp in (None, (-128, 127), (0, 255), (-32768, 32767), (5, 5), (-300, -7)):
        dut.saturate.value = clamp is not None
        dut.low.value, dut.high.value = clamp or (-3, 3)
        beats = []
        for element in random.choices([*Element], k=150):
            draw = values.floats if element == Element.FLOAT16 else values.integers
            active = (1 << random.randint(1, lanes_for(element))) - 1
            beats.append(
                {"values": draw(rng, CONFIG.vector_lanes).tolist(), "element": element, "active": active}
            )
        results = await values.drive(dut, Packer.LATENCY, beats, lambda: (dut.word.value, dut.mask.value))

        for beat, (word, mask) in zip(beats, results, strict=True):
            element, lanes = beat["element"], beat["active"].bit_length()
            expected = narrow(np.array(beat["values"][:lanes]), element, clamp)
            actual = np.frombuffer(word.to_bytes(8, "little"), expected.dtype, lanes)
            wrong = values.differences(widen(actual), widen(expected), are_floats=element == Element.FLOAT16)
            assert not wrong.size, f"{beat} clamped to {clamp} gave {actual}, not {expected}"
            assert mask == (1 << expected.nbytes) - 1


def test_unpacks_every_cycle(simulator):
    bench.run(Unpacker(CONFIG), unpacks_every_cycle, simulator)


def test_packs_every_cycle(simulator):
    bench.run(Packer(CONFIG), packs_every_cycle, simulator)
