"""The unchanged `udp:` driver against a board's RTL, over a network that misbehaves."""

import random
import socket

import numpy as np
import pytest

import polaris
from polaris_cli.commands.simulate import power_up
from tests.support.mischief import spoil_udp
from tests.support.serving import check_each_engine, serving, small_board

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
        tensor = ctx.tensor(expected)
        calls = 0
        while (calls := calls + 1) < 60 or not channels[0].did_everything():
            start, stop = sorted(rng.sample(range(len(expected)), 2))
            match rng.choice(["write", "fill", "add", "read"]):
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
        np.testing.assert_array_equal(tensor.numpy(), expected)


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
        for picture, expected in zip(cases["input_0"][:3], cases["output_0"][:3], strict=True):
            np.testing.assert_array_equal(net(picture)[0], expected)
    assert channels[0].did_everything()
