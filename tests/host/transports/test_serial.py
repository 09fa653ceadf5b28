"""The `serial:` device: its framing, and its ports."""

import errno
import os
import random
import time
import tty

import pytest
from hypothesis import given
from hypothesis import strategies as st

import polaris
from polaris.isa import link
from polaris.transports.remote import RemoteTransport
from polaris.transports.serial import Deframer, SerialChannel, frame, open_transport
from tests.support.model_bridge import ModelBridge
from tests.support.requests import MEMORY


def spoil(data, share, rng):
    out = bytearray()
    for byte in data:
        hit = rng.random() < share
        out += bytes(rng.choice([[], [byte, byte], [byte ^ rng.randrange(1, 256)]]) if hit else [byte])
    return bytes(out)


class ModelPort:
    """A pyserial port with a bridge behind it. Bytes cross in uneven pieces, while the driver reads."""

    baudrate = link.BAUD
    in_waiting = 0

    def __init__(self, damage=0.0):
        self.damage, self.rng, self.bridge = damage, random.Random(0), ModelBridge()
        self.outward, self.inward, self.deframer = b"", b"", Deframer()

    def write(self, data):
        self.outward += spoil(data, self.damage, self.rng)

    def read(self, size):
        crossing = self.rng.randrange(1, 1500)
        for reply in filter(None, map(self.bridge.answer, self.deframer.feed(self.outward[:crossing]))):
            self.inward += spoil(frame(reply), self.damage, self.rng)
        received = self.inward[:crossing]
        self.outward, self.inward = self.outward[crossing:], self.inward[crossing:]
        return received

    def close(self):
        pass


def connect(port):
    return RemoteTransport(SerialChannel(port, "model"), 10)


@given(st.lists(st.tuples(st.binary(max_size=600), st.binary(min_size=1, max_size=600))), st.integers(1, 700))
def test_frames_are_found_among_noise_however_they_are_cut(parts, piece):
    stream, deframer = b"".join(noise + frame(message) for noise, message in parts), Deframer()
    found = (m for at in range(0, len(stream), piece) for m in deframer.feed(stream[at : at + piece]))
    assert all(message in found for _, message in parts)  # In order, since `found` is used up.


@pytest.mark.parametrize("damage", [1e-4, 1e-3])
def test_overlapping_copies_survive_damage(damage):
    port, rng = ModelPort(damage), random.Random(1)
    transport, expected = connect(port), bytearray(port.bridge.spaces[MEMORY])
    for _ in range(20):
        address, data = rng.randrange(8000), rng.randbytes(rng.choice([0, 1, 984, 985, 12_000]))
        transport.write_memory(address, memoryview(data))
        expected[address : address + len(data)] = data
        address, into = rng.randrange(8000), bytearray(rng.randrange(6000))
        transport.read_memory(address, memoryview(into))
        assert into == expected[address : address + len(into)]
    assert port.bridge.spaces[MEMORY] == expected
    assert transport.connection.window.retries > 0


def test_a_bitstream_of_the_first_release_says_what_to_rebuild():
    port = ModelPort()
    # What its RTL answers to this driver's first request.
    port.read = lambda size: bytes.fromhex("0280010201074c501403619a00")
    with pytest.raises(polaris.DeviceError, match=r"version 1 of the link protocol.*polaris build"):
        connect(port)


def test_an_unplugged_adapter_is_a_device_error():
    def unplugged(size):
        raise OSError(errno.EIO, "Input/output error")

    port = ModelPort()
    transport = connect(port)
    port.read = unplugged
    with pytest.raises(
        polaris.DeviceError, match=r"the link to model failed: Input/output error.*may have restarted"
    ):
        transport.read_register(0)


@pytest.fixture
def dead_port():
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    yield os.ttyname(theirs)
    os.close(ours)
    os.close(theirs)


def test_a_silent_port_times_out_and_is_released(dead_port):
    for _ in range(2):
        with pytest.raises(polaris.DeviceError, match=r"silent for 0\.2 s.*bitstream"):
            polaris.create_context(f"serial:{dead_port}?timeout=0.2")


def test_a_busy_port_says_so(dead_port):
    import serial

    with serial.Serial(dead_port, exclusive=True), pytest.raises(polaris.DeviceError, match="is busy"):
        polaris.create_context(f"serial:{dead_port}")


def test_an_echo_is_not_taken_for_a_board():
    started = time.monotonic()
    with pytest.raises(polaris.DeviceError, match="bytes but no answer"):
        open_transport("loop://", {"timeout": "0.2"})
    assert time.monotonic() - started >= 0.2


@pytest.mark.parametrize(
    ("url", "error", "message"),
    [
        ("serial:", polaris.InvalidError, "needs a port"),
        ("serial:{port}?baud=fast", polaris.InvalidError, "baud"),
        ("serial:{port}?timeout=0", polaris.InvalidError, "timeout"),
        ("serial:{port}?parity=E", polaris.InvalidError, "parity"),
        ("serial:nonsense://port", polaris.InvalidError, "nonsense"),
        ("serial:loop://?colour=red", polaris.PolarisError, "colour"),
        ("serial:{folder}/missing", polaris.DeviceError, "No such file"),
    ],
)
def test_bad_urls_name_the_cause(dead_port, tmp_path, url, error, message):
    with pytest.raises(error, match=message):
        polaris.create_context(url.format(port=dead_port, folder=tmp_path))
