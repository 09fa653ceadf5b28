"""What a board tells the compiler about its memory, against the core's own cycle counter."""

import contextlib

import numpy as np
import pytest

from polaris.isa import Load
from polaris.runtime.urls import open_device
from polaris_boards import catalog
from polaris_cli.commands.simulate import power_up
from tests.support.encoding import encode
from tests.support.serving import serving

ROW_BYTES, ROWS = 4096, 8
LONG_LOADS = [
    Load(device_address=(1 << 16) + row * ROW_BYTES, chip_address=0, row_bytes=ROW_BYTES)
    for row in range(ROWS)
]


def cycles_of(device, commands):
    """The least of a few runs, since a refresh may fall into any one."""
    job = encode(*commands)
    device.write(0, job)
    outcomes = [device.call((0, len(job))) for _ in range(4)]
    return min(outcome.after.cycles - outcome.before.cycles for outcome in outcomes)


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("ulx3s-85f", "m16"),
        pytest.param("ulx3s-85f", "m256f", marks=pytest.mark.long),
        pytest.param("arty-a7-100t", "m16", marks=pytest.mark.long),
    ],
)
def test_the_stated_timing_is_near_the_measured(name, config):
    word = [Load(device_address=1 << 16, chip_address=0, row_bytes=4)]
    with (
        serving(power_up(name, config, link="ethernet")) as network,
        contextlib.closing(open_device(network.url)) as board,
    ):
        stated, short, long = board.memory_timing, cycles_of(board, word), cycles_of(board, LONG_LOADS)
    with contextlib.closing(open_device(f"sim:{config}")) as core:
        # The short job waits for memory twice: for its command, and for its word.
        latency_cycles = core.memory_timing.latency_cycles + (short - cycles_of(core, word)) / 2
    assert stated == catalog.find(name).memory_timing(board.config)
    assert stated.bytes_per_cycle == pytest.approx(ROWS * ROW_BYTES / (long - short), rel=0.1)
    assert stated.latency_cycles == pytest.approx(latency_cycles, abs=6)


def test_the_sdrams_use_agrees_with_the_cores_counters():
    job = encode(*LONG_LOADS)
    with (
        serving(power_up("ulx3s-85f", "m16", link="ethernet")) as network,
        contextlib.closing(open_device(network.url)) as board,
    ):
        board.write(0, job)
        before = network.board.sdram_use
        outcome = board.call((0, len(job)))
        moved_bytes, asked_cycles = np.subtract(network.board.sdram_use, before)
    counted = outcome.after - outcome.before
    assert moved_bytes == counted.bytes_read
    assert moved_bytes / 2 < asked_cycles < counted.cycles
