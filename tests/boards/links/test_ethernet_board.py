"""The unchanged `udp:` driver against a board's RTL, over a network that misbehaves."""

import random
import socket

import numpy as np
import pytest

import polaris
from polaris_cli.commands.simulate import power_up
from tests.support.mischief import spoil_udp
from tests.support.networks import conv, difference
from tests.support.requests import MEMORY, request, write
from tests.support.serving import check_each_engine, patient_url, serving, small_board
from tests.support.tflite_builder import by_micro
from tests.support.tflite_cases import Draw

SHARE = 0.03


@pytest.fixture
def network():
    with serving(small_board("ethernet")) as running:
        yield running


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 6))])
def test_random_calls_are_exact_though_packets_are_lost_doubled_and_late(network, monkeypatch, seed):
    """A job that ran twice, or a write that landed late, would show in the sums."""
    rng, channels = random.Random(seed), spoil_udp(monkeypatch, SHARE, seed)
    with polaris.create_context(network.url) as ctx:
        expected = np.zeros(1000, np.int32)
        tensor, net = ctx.tensor(expected), ctx.load_model(difference())
        calls = 0
        while (calls := calls + 1) < 30 or not channels[0].did_everything():
            start, stop = sorted(rng.sample(range(len(expected)), 2))
            match rng.choice(["write", "fill", "add", "read", "map"]):
                case "write":
                    expected[start:stop] = [rng.randrange(1 << 20) for _ in range(start, stop)]
                    ctx.memcpy("host_to_device", tensor.ptr + 4 * start, expected[start:], 4 * (stop - start))
                case "fill":
                    expected[start:stop] = 0
                    ctx.memset(tensor.ptr + 4 * start, 4 * (stop - start))
                case "add":
                    expected += 1
                    tensor += 1
                case "read":
                    np.testing.assert_array_equal(tensor.numpy(), expected)
                case "map":
                    pairs = np.random.default_rng(calls).integers(-60, 60, (3, 2, 1, 4), np.int8)
                    differences = [outputs[0] for outputs in net.map(map(tuple, pairs))]
                    np.testing.assert_array_equal(differences, pairs[:, 0] - pairs[:, 1])
        np.testing.assert_array_equal(tensor.numpy(), expected)


def test_map_hides_the_upload_of_the_next_input_behind_the_core(network):
    """One after the other, the two would take longer than their sum, by the round trips."""
    d, board = Draw("overlap", "int8", 0), network.board
    conv(d, conv(d, d.input([1, 32, 32, 8], np.int8, 0.05), 16), 4, stride=4)
    model, pictures = d.finish(), np.random.default_rng(0).integers(-128, 128, (3, 1, 32, 32, 8), np.int8)
    wire_cycles = 8 * pictures[0].nbytes * board.clock_hz / 100e6
    with polaris.create_context(patient_url(network)) as ctx:
        net, ends = ctx.load_model(model), []
        for picture, outputs in zip(pictures, net.map(pictures), strict=True):
            ends.append(board.cycles)
            np.testing.assert_array_equal(outputs, by_micro(model, [picture]))
        assert net.report.cycles > wire_cycles
        assert ends[1] - ends[0] < net.report.cycles + wire_cycles


@pytest.mark.parametrize("event", ["restarted", "another host took over"])
def test_a_board_that_is_lost_in_mid_job_gives_an_error(network, event):
    with polaris.create_context(network.url.replace("timeout=60", "timeout=10")) as ctx:
        with ctx._runtime as device:
            channel = device.transport.channel

        def interfere(seconds):
            if network.board.cycles > under_way:
                del channel.receive
                if event == "restarted":
                    network.board.restart()
                else:
                    polaris.create_context(network.url).close()
            return type(channel).receive(channel, min(seconds, 0.01))

        block, under_way = ctx.malloc(8 << 20), network.board.cycles + 100_000
        channel.receive = interfere
        with pytest.raises(polaris.DeviceError, match=event):
            ctx.memset(block, 8 << 20)


def test_a_second_host_takes_over_and_the_first_is_told(network):
    with polaris.create_context(network.url) as first:
        mine = first.tensor(np.full(8, 1, np.int8))
        with polaris.create_context(network.url) as second:
            theirs = second.tensor(np.full(8, 2, np.int8))
            for use in (lambda: first.memset(mine.ptr, 8), mine.numpy):
                with pytest.raises(polaris.DeviceError, match="another host took over"):
                    use()
            first.close()
            np.testing.assert_array_equal(theirs.numpy(), [2] * 8)


def test_strangers_disturb_nothing(network):
    with polaris.create_context(network.url) as ctx, socket.socket(type=socket.SOCK_DGRAM) as stranger:
        tensor = ctx.tensor(np.arange(8, dtype=np.int8))
        with pytest.raises(polaris.DeviceError, match="has another key"):
            polaris.create_context(network.url.replace(network.board.key.hex(), "00" * 8))
        for size in (0, 1, 30, 1472, 1473, 9000):
            stranger.sendto(random.Random(size).randbytes(size), ("127.0.0.1", network.port))
        np.testing.assert_array_equal(tensor.numpy(), range(8))


def test_jobs_go_on_through_a_flood_of_requests_with_a_wrong_key(network):
    with polaris.create_context(network.url) as ctx, socket.socket(type=socket.SOCK_DGRAM) as stranger:
        with ctx._runtime as device:
            channel, flood = device.transport.channel, request(bytes(8), write(MEMORY, 0, bytes(8)))

        def send_amid_a_flood(message):
            for _ in range(12):
                stranger.sendto(flood, ("127.0.0.1", network.port))
            type(channel).send(channel, message)

        channel.send = send_amid_a_flood
        check_each_engine(ctx)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "clock_mhz"), [("ulx3s-85f", 25), ("ulx3s-85f", 133), ("arty-a7-100t", None)]
)
def test_other_clocks_and_memories(name, clock_mhz):
    """At 25 MHz the bridge is slower than the wire, so its buffers overflow."""
    data = np.random.default_rng(0).integers(0, 256, 100_000, np.uint8)
    with (
        serving(power_up(name, "m16", clock_mhz, link="ethernet")) as network,
        polaris.create_context(network.url) as ctx,
    ):
        check_each_engine(ctx)
        np.testing.assert_array_equal(ctx.tensor(data).numpy(), data)


@pytest.mark.long
def test_visual_wake_words_is_exact_though_packets_are_lost_doubled_and_late(models, monkeypatch):
    cases, channels = np.load(models / "vww_96_int8.npz"), spoil_udp(monkeypatch, SHARE, 0)
    with (
        serving(power_up("ulx3s-85f", link="ethernet")) as network,
        polaris.create_context(network.url) as ctx,
    ):
        net = ctx.load_model(models / "vww_96_int8.tflite")
        pictures, expected = cases["input_0"], cases["output_0"]
        np.testing.assert_array_equal(net(pictures[0])[0], expected[0])
        np.testing.assert_array_equal([scores for (scores,) in net.map(pictures)], expected)
    assert channels[0].did_everything()
