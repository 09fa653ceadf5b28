import dataclasses
import itertools
import random

import numpy as np
import pytest

from polaris.isa import CONFIGS, Result, Space
from polaris_hw.matrix.drain import Drain
from polaris_sim import bench
from polaris_sim.golden.fixed_point import scale_by, wrap

SIDE = 4


def draw(low, high):
    return [random.randint(low, high) for _ in range(SIDE)]


def results_of(sums, group, parameters, table):
    values = wrap(np.add(sums, parameters["biases"]))[: group["last_channel"] + 1]
    scaled = scale_by(values, *(parameters[name][: len(values)] for name in ("multipliers", "exponents")))
    codes = np.clip(scaled + group["output_zero"], group["output_low"], group["output_high"]) % 256
    return {
        Result.KEEP: b"",
        Result.BYTES: bytes(codes.tolist()),
        Result.TABLE: bytes(table[code] for code in codes),
        Result.WORDS: values.astype("<i4").tobytes(),
    }[group["result"]]


async def writes_results(dut):
    table = random.randbytes(256)
    fills = [
        {"space": Space.ACTIVATION_TABLE, "rows": [row] * SIDE, "word": [entry] * SIDE, "mask": 15}
        for row, entry in enumerate(table)
    ]
    await bench.Source(dut.fill).send(fills).drained()
    groups, finished = bench.Source(dut.groups, gaps=0.3), bench.Source(dut.finished, gaps=0.2)
    writes, expected, commands = bench.Sink(dut.write.write), {}, 0

    for index in range(60):
        group = {"address": 400 * index + random.randrange(9), "row_stride": 90, "column_stride": 17}
        group |= {"last_channel": random.randrange(SIDE), "result": random.choice(list(Result))}
        group |= {"output_zero": random.randint(-99, 99), "output_low": -120, "output_high": 111}
        group["closes_command"] = random.randrange(2)
        parameters = {
            "biases": draw(-999, 999),
            "multipliers": draw(1 << 30, 2**31 - 1),
            "exponents": draw(-7, -4),
        }
        await groups.send([group]).drained()
        dut.parameters.value = [parameters]
        rows, columns = random.randint(1, 4), random.randint(1, 5)
        for y, x in itertools.product(range(rows), range(columns)):
            sums, ends_row = draw(-4000, 4000), x == columns - 1
            finished.send([{"sums": sums, "ends_row": ends_row, "ends_group": ends_row and y == rows - 1}])
            expected |= enumerate(
                results_of(sums, group, parameters, table), group["address"] + 90 * y + 17 * x
            )
        await finished.drained()
        await bench.tick(4)
        commands += group["closes_command"]
    await bench.tick(120)

    written = {
        write["address"] + lane: byte
        for write in writes.received
        for lane, byte in enumerate(write["word"])
        if write["mask"] >> lane & 1
    }
    assert written == expected
    assert sum(write["last"] for write in writes.received) == commands


@pytest.mark.parametrize("lanes", [1, 4])
def test_writes_results(simulator, lanes):
    bench.run(Drain(dataclasses.replace(CONFIGS["m16"], requantizer_lanes=lanes)), writes_results, simulator)
