"""The unchanged serial driver against a board's RTL: UART, bridge, core, LiteDRAM and the SDRAM model."""

import contextlib
import os
import random

import numpy as np
import pytest

import polaris
from polaris import MemcpyKind
from polaris.isa import CoreStatus, Register, link
from polaris.transports.serial import open_transport
from polaris.transports.serial.framing import frame
from polaris_cli.commands.simulate import power_up
from tests.support.serving import check_each_engine, serving

SLOW_MHZ = 25
"""The fewest cycles for each byte on the line."""


def small_board(**options):
    return serving(power_up("ulx3s-25f", clock=SLOW_MHZ), **options)


def url(terminal):
    """A lost frame costs a twentieth of the time-out, so tests that lose many choose a shorter one."""
    return f"serial:{terminal.path}?timeout=20"


def transport_of(terminal):
    return contextlib.closing(open_transport(terminal.path, {"timeout": "20"}))


def copy_on_device(ctx, size_bytes, offset=0):
    data, back = (
        np.frombuffer(random.Random(0).randbytes(size_bytes), np.uint8),
        np.empty(size_bytes, np.uint8),
    )
    source, destination = ctx.malloc(size_bytes), ctx.malloc(size_bytes + offset) + offset
    ctx.memcpy(MemcpyKind.HOST_TO_DEVICE, source, data, size_bytes)
    ctx.memcpy(MemcpyKind.DEVICE_TO_DEVICE, destination, source, size_bytes)
    ctx.memcpy(MemcpyKind.DEVICE_TO_HOST, back, destination, size_bytes)
    np.testing.assert_array_equal(back, data)


def test_each_engine_works_through_the_link():
    with small_board() as terminal, polaris.create_context(terminal.url) as ctx:
        assert ctx.config.name == "m16"
        check_each_engine(ctx)


def test_large_copies_use_85_percent_of_the_line():
    data, back = random.Random(0).randbytes(16_000), bytearray(16_000)
    with small_board() as terminal, transport_of(terminal) as transport:
        board = terminal.board
        line_cycles = len(data) * 10 * board.clock_hz / link.BAUD
        for copy, buffer in [(transport.write_memory, data), (transport.read_memory, back)]:
            started = board.cycles
            copy(1, memoryview(buffer))
            assert line_cycles / (board.cycles - started) >= 0.85
    assert back == data


def test_every_address_line_reaches_the_sdram():
    addresses = [0, *(1 << bit for bit in range(25))]
    with small_board() as terminal, transport_of(terminal) as transport:
        assert transport.memory == range(32 << 20)
        for value, address in enumerate(addresses):
            transport.write_memory(address, memoryview(bytes([value])))
        transport.read_memory(0, memoryview(byte := bytearray(1)))  # Which waits for the writes.
        for value, address in enumerate(addresses):
            terminal.board.read_memory(address, memoryview(byte))
            assert byte[0] == value


def test_damage_costs_retries_and_never_data():
    with small_board(damage=1e-3) as terminal, polaris.create_context(url(terminal)) as ctx:
        copy_on_device(ctx, 6000, offset=3)
        assert terminal.damaged_bytes >= 8


def test_a_doorbell_whose_answer_is_lost_runs_its_job_once(monkeypatch):
    with small_board() as terminal, polaris.create_context(url(terminal)) as ctx:
        target, exchange, doorbells = ctx.malloc(100), terminal.board.exchange, []
        before = ctx.counters()

        def deaf_to_first_doorbell(sent):
            if (
                Register.DOORBELL.to_bytes(1, "little") in sent[5:7]
                and link.Operation.WRITE_REGISTER in sent[:3]
            ):
                doorbells.append(sent)
                if len(doorbells) == 1:
                    exchange(sent)
                    while not terminal.board.quiet:
                        exchange(b"")
                    return b""
            return exchange(sent)

        monkeypatch.setattr(terminal.board, "exchange", deaf_to_first_doorbell)
        ctx.memset(target, 100, 7)
        assert (ctx.counters() - before).bytes_written == 100
        assert len(doorbells) == 2


def test_a_board_left_in_mid_job_and_mid_frame_recovers(monkeypatch):
    class Killed(BaseException):
        pass

    with small_board() as terminal:
        ctx = polaris.create_context(url(terminal))
        with ctx._runtime as device:
            transport = device.transport

        def die():
            transport.close()
            raise Killed

        monkeypatch.setattr(transport, "idle", die)
        with pytest.raises(Killed):
            ctx.memset(ctx.malloc(1 << 19), 1 << 19)
            ctx.synchronize()
        with transport_of(terminal) as onlooker:
            assert CoreStatus.unpack(onlooker.read_register(Register.STATUS)).busy
        port = os.open(terminal.path, os.O_WRONLY | os.O_NOCTTY)
        os.write(port, frame(bytes([link.Operation.WRITE_MEMORY]) + bytes(range(200)))[:150])
        os.close(port)

        with polaris.create_context(url(terminal)) as ctx:
            copy_on_device(ctx, 300)


def test_the_wrong_baud_rate_is_a_clear_error():
    board = power_up("ulx3s-25f", clock=SLOW_MHZ)
    slower = type(board)("m16", board.verilog, board.clock_hz, baud=link.BAUD // 3)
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
        serving(power_up(name, "m16", clock_mhz, baud)) as terminal,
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
