"""What the unchanged driver must get from a board's RTL on serial and on Ethernet alike."""

import contextlib

import numpy as np
import pytest

import polaris
from polaris.isa import CoreStatus, Register
from polaris.runtime.urls import open_device
from tests.support.networks import chain, difference
from tests.support.serving import RoundTrips, check_each_engine, copy_on_device, serving, small_board


@pytest.fixture(params=["serial", "ethernet"])
def server(request):
    with serving(small_board(request.param)) as running:
        yield running


@pytest.fixture
def ctx(server):
    with polaris.create_context(server.url) as opened:
        yield opened


def test_each_engine_works_through_the_link(ctx):
    assert ctx.config.name == "m16"
    check_each_engine(ctx)


def test_every_address_line_reaches_the_sdram(server):
    addresses = [0, *(1 << bit for bit in range(25))]
    with contextlib.closing(open_device(server.url)) as device:
        assert device.transport.memory == range(32 << 20)
        for value, address in enumerate(addresses):
            device.write(address, bytes([value]))
        device.read(0, 1)  # Which waits for the writes.
    for value, address in enumerate(addresses):
        server.board.read_memory(address, memoryview(byte := bytearray(1)))
        assert byte[0] == value


def test_a_job_takes_two_round_trips_however_long_it_runs(ctx):
    block = ctx.malloc(20_000)
    ctx.memset(block, 20_000, 7)
    trips = RoundTrips(ctx)
    ctx.memset(block, 20_000, 7)
    assert trips.count == 2


def test_an_inference_takes_two_round_trips_alone_or_among_many(ctx):
    net, trips = ctx.load_model(difference()), RoundTrips(ctx)
    samples = [(np.int8([[n, 2 * n, 3, 4]]), np.int8([[1, 1, n, 0]])) for n in range(3)]
    outputs = [net(*samples[0]), *net.map(samples[1:])]
    assert net.report.cycles > 0 and trips.count == 2 * len(samples)
    for (left, right), (got,) in zip(samples, outputs, strict=True):
        np.testing.assert_array_equal(got, left - right)


def test_so_does_one_of_more_layers_than_the_trace_holds(ctx):
    net, trips = ctx.load_model(chain(140, side=1)), RoundTrips(ctx)
    net(np.zeros((1, 1, 1, 4), np.int8))
    assert trips.count == 2
    assert all(layer.cycles for layer in net.report.layers) and len(net.report.layers) == 140


def test_damage_costs_retries_and_never_data(server, ctx):
    server.damage = 5e-4
    while server.damaged_bytes < 6:
        copy_on_device(ctx, 2000, offset=3)


@pytest.mark.parametrize("first_use", ["read", "write", "job", "model"])
def test_a_restart_is_an_error_from_then_on(server, ctx, first_use):
    tensor, net = ctx.tensor(np.arange(9, dtype=np.int32)), ctx.load_model(difference())
    uses = {
        "model": lambda: net(*np.zeros((2, 1, 4), np.int8)),
        "read": tensor.numpy,
        "write": lambda: ctx.memcpy("host_to_device", tensor.ptr, bytes(4), 4),
        "job": lambda: ctx.memset(tensor.ptr, 4, 1),
    }
    server.board.restart()
    for use in (uses[first_use], *uses.values()):
        with pytest.raises(polaris.DeviceError, match=r"the board at \S+ restarted"):
            use()
    ctx.close()
    with polaris.create_context(server.url) as again:
        copy_on_device(again, 50)


def test_a_job_that_a_killed_driver_left_running_is_stopped(server, ctx):
    class Killed(BaseException):
        pass

    def start_and_die(writes):
        (status,) = transport.exchange(writes, registers=[Register.STATUS])
        assert CoreStatus.unpack(status).busy
        transport.close()
        del transport.wait
        raise Killed

    with ctx._runtime as device:
        transport = device.transport
    transport.wait = start_and_die
    with pytest.raises(Killed):
        ctx.memset(ctx.malloc(1 << 20), 1 << 20)
    with polaris.create_context(server.url) as again:
        copy_on_device(again, 300)
        assert again.counters().bytes_written < 1 << 20
