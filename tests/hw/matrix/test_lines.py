import random

from polaris.isa import CONFIGS
from polaris.isa.commands import LINE_LATENCY
from polaris_hw.matrix.lines import LineBuffers
from polaris_sim import bench

CONFIG = CONFIGS["m128"]


async def delays_by_one_row_and_by_two(dut):
    longest = CONFIG.line_words - CONFIG.segment_cells
    for delay in [
        LINE_LATENCY,
        longest,
        0,
        LINE_LATENCY + 1,
        *random.choices(range(LINE_LATENCY, 40), k=8),
        0,
    ]:
        dut.stacked.value, dut.delay.value, words = delay > 0, delay, []
        for cycle in range(2 * delay + 20):
            words.append([random.randint(-255, 255) for _ in range(CONFIG.bus_bytes)])
            dut.inputs.value = words[-1]
            await bench.tick()
            if cycle >= 2 * delay:
                assert dut.earlier.value == [words[cycle - 2 * delay], words[cycle - delay]]


def test_delays_by_one_row_and_by_two(simulator):
    bench.run(LineBuffers(CONFIG), delays_by_one_row_and_by_two, simulator)
