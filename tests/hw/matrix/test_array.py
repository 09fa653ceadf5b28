import dataclasses
import random

import numpy as np
import pytest

from polaris.isa import CONFIGS
from polaris_hw.matrix.array import SystolicArray
from polaris_hw.matrix.winograd import WinogradArray
from polaris_sim import bench

VARIANTS = {
    "plain": CONFIGS["m16"],
    "with a ninth row": dataclasses.replace(CONFIGS["m128"], arrays=1),
    "with a second array": CONFIGS["m128"],
    "frugal": dataclasses.replace(CONFIGS["m256f"], bus_bytes=8),
}


def operands(*shape):
    """Often at the ends of their range, where Winograd's sums and products are largest."""
    end = random.choice([-255, 255])
    pick = random.choice([lambda: random.randint(-255, 255), lambda: random.choice([-255, 255]), lambda: end])
    return np.reshape([pick() for _ in range(np.prod(shape))], shape)


def expected_sums(config, mode, weights, streams):
    """For each pixel, the sums that are defined. `streams` has the two earlier rows, then the inputs."""
    side, inputs = config.bus_bytes, streams[-1]
    if config.frugal:
        taps = np.vstack([inputs[: -WinogradArray.GAP_CYCLES], np.zeros((side, side), int)])
        filtered = [(taps[at : at + side // 2] * weights[::2]).sum(0) for at in range(len(inputs))]
        sums = np.array(filtered if mode == "depthwise" else inputs @ weights).tolist()
        return sums[: -WinogradArray.GAP_CYCLES] + [[]] * WinogradArray.GAP_CYCLES
    if mode == "single":
        return (inputs @ weights[:side]).tolist()
    if mode == "paired":
        sums = (inputs @ np.hstack([weights[:side], weights[side:]])).tolist()
        return sums[: -WinogradArray.GAP_CYCLES] + [[]] * WinogradArray.GAP_CYCLES
    cells = np.arange(config.array_rows if mode == "stacked" else side)
    segments = np.minimum(cells // config.segment_cells, 2) if config.line_words else -1
    inside = range(len(inputs) - len(cells) + 1)  # After that, the filter has slid into the next block.
    sums = [(streams[segments, cycle + cells] * weights[cells]).sum(0).tolist() for cycle in inside]
    return sums + [[]] * (len(cells) - 1)


async def multiplies_block_after_block(dut, config, latency):
    side, expected, results = config.bus_bytes, [], []
    modes = [
        "single",
        "depthwise",
        *["stacked"] * bool(config.line_words),
        *["paired"] * 3 * (config.arrays - 1),
    ]
    for _ in range(100):
        mode = random.choice(modes)
        words = {"paired": 2 * side, "stacked": config.array_rows}.get(mode, side)
        weights, streams = operands(words, side), operands(3, random.randint(words, words + side), side)
        if config.frugal and mode == "depthwise":
            weights[1::2] = 0
        transposed = mode != "stacked" and random.randrange(2)
        sent = weights.reshape(-1, side, side).swapaxes(1, 2).reshape(-1, side) if transposed else weights
        expected += expected_sums(config, mode, weights, streams)
        for cycle, (*earlier, pixel) in enumerate(streams.swapaxes(0, 1).tolist()):
            dut.weights.value = (sent[cycle] if cycle < words else operands(side)).tolist()
            dut.inputs.value, dut.first.value, dut.transposed.value = pixel, cycle == 0, transposed
            dut.depthwise.value, dut.stacked.value = mode in ("depthwise", "stacked"), mode == "stacked"
            if config.line_words:
                dut.earlier.value = earlier
            await bench.tick()
            results.append(dut.sums.value)
    for cycle, (result, wanted) in enumerate(zip(results[latency:], expected, strict=False)):
        assert result[: len(wanted)] == wanted, f"cycle {cycle}"


@pytest.mark.parametrize("variant", VARIANTS)
def test_multiplies_block_after_block(simulator, variant):
    array = SystolicArray(config := VARIANTS[variant])
    bench.run(array, multiplies_block_after_block, simulator, config=config, latency=array.latency_cycles)
