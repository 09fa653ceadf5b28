"""The unchanged serial driver against a board's RTL: UART, bridge, core, SDRAM controller and model."""

import contextlib
import os
import random

import numpy as np
import pytest

import polaris
from polaris.isa import link
from polaris.transports.serial import frame, open_transport
from polaris_cli.commands.simulate import power_up
from polaris_sim.board import BoardOnSerial
from tests.support.requests import MEMORY, request, write
from tests.support.serving import check_each_engine, copy_on_device, serving, small_board


def transport_of(terminal):
    return contextlib.closing(open_transport(terminal.path, {"timeout": "60"}))


def test_large_copies_use_90_percent_of_the_line():
    data, back = random.Random(0).randbytes(8000), bytearray(8000)
    with serving(small_board("serial")) as terminal, transport_of(terminal) as transport:
        board = terminal.board
        line_cycles = len(data) * 10 * board.clock_hz / link.BAUD
        for copy, buffer in [(transport.write_memory, data), (transport.read_memory, back)]:
            started = board.cycles
            copy(1, memoryview(buffer))
            assert line_cycles / (board.cycles - started) >= 0.9
    assert back == data


def test_half_a_frame_from_a_killed_driver_does_no_harm():
    with serving(small_board("serial")) as terminal:
        port = os.open(terminal.path, os.O_WRONLY | os.O_NOCTTY)
        os.write(port, frame(request(b"", write(MEMORY, 0, bytes(range(200)))))[:150])
        os.close(port)
        with transport_of(terminal) as transport:
            assert transport.connection.window.retries == 0


def test_the_wrong_baud_rate_is_a_clear_error():
    with contextlib.closing(small_board("serial")) as board:
        slower = BoardOnSerial("m16", board.verilog, board.clock_hz, baud=link.BAUD // 3)
    with serving(slower) as terminal, pytest.raises(polaris.DeviceError, match="for 1000000 baud"):
        polaris.create_context(f"serial:{terminal.path}?baud=1000000&timeout=1")


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "clock_mhz", "baud"),
    [
        ("ulx3s-25f", None, None),
        ("ulx3s-25f", 133, None),
        ("ulx3s-25f", 25, 1_000_000),
        ("arty-a7-100t", None, None),
    ],
)
def test_other_clocks_and_memories(name, clock_mhz, baud):
    with (
        serving(power_up(name, "m16", clock_mhz, baud=baud)) as terminal,
        polaris.create_context(terminal.url) as ctx,
    ):
        check_each_engine(ctx)
        copy_on_device(ctx, 5000, offset=1)


@pytest.mark.long
@pytest.mark.parametrize("damage", [0, 1e-4])
def test_keyword_spotting_is_exact_on_the_ulx3s_85f(models, damage):
    cases = np.load(models / "kws_ref_model.npz")
    with (
        serving(power_up("ulx3s-85f"), damage=damage) as terminal,
        polaris.create_context(terminal.url) as ctx,
    ):
        (scores,) = ctx.load_model(models / "kws_ref_model.tflite")(cases["input_0"][0])
        np.testing.assert_array_equal(scores, cases["output_0"][0])
        assert bool(terminal.damaged_bytes) == bool(damage)
