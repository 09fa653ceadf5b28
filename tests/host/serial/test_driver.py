"""The serial driver against a model of the bridge, where it meets more damage than the RTL has time for."""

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
from polaris.isa.link import BoardRegister, Operation, Reply, Request
from polaris.transports.serial import SerialTransport, open_transport
from polaris.transports.serial.framing import Deframer, frame

MEMORY_BYTES = 1 << 16
HEADER_BYTES = Request.WIDTH // 8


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

    def __init__(self, damage=0.0, seed=0, version=link.VERSION):
        self.damage, self.rng = damage, random.Random(seed)
        self.memory, self.register_writes = bytearray(MEMORY_BYTES), []
        self.board = {
            BoardRegister.IDENTITY: link.MAGIC << 16 | version,
            BoardRegister.MEMORY_BYTES: MEMORY_BYTES,
            BoardRegister.MEMORY_READY: 1,
            BoardRegister.CLOCK_HZ: 75_000_000,
        }
        self.outward, self.inward, self.deframer = b"", b"", Deframer()
        self.timeout = 0

    def write(self, data):
        self.outward += spoil(data, self.damage, self.rng)

    def read(self, size):
        if not self.outward and not self.inward:
            self.timeout = 0  # Silence would last until the next probe, so have that sent at once.
        crossing = self.rng.randrange(1, 1500)
        for message in self.deframer.feed(self.outward[:crossing]):
            self.inward += spoil(frame(self.answer(message)), self.damage, self.rng)
        received, self.outward, self.inward = (
            self.inward[:crossing],
            self.outward[crossing:],
            self.inward[crossing:],
        )
        return received

    def answer(self, message):
        request = Request.unpack(int.from_bytes(message[:HEADER_BYTES], "little"))
        span, value, data = slice(request.address, request.address + request.value), 0, b""
        match request.operation:
            case Operation.READ_BOARD:
                value = self.board[request.address]
            case Operation.READ_REGISTERS:
                assert 4 * request.value <= link.MAX_DATA_BYTES
                data = b"".join(
                    (3 * (request.address + 4 * n)).to_bytes(4, "little") for n in range(request.value)
                )
            case Operation.WRITE_REGISTER:
                self.register_writes.append(request.value)
            case Operation.READ_MEMORY:
                data = self.memory[span]
            case Operation.WRITE_MEMORY:
                self.memory[span] = message[HEADER_BYTES:]
        reply = Reply(operation=request.operation | link.ANSWER, sequence=request.sequence, value=value)
        return reply.pack().to_bytes(Reply.WIDTH // 8, "little") + data

    def close(self):
        pass


@given(st.lists(st.tuples(st.binary(max_size=600), st.binary(min_size=1, max_size=600))), st.integers(1, 700))
def test_frames_are_found_among_noise_however_they_are_cut(parts, piece):
    stream, deframer = b"".join(noise + frame(message) for noise, message in parts), Deframer()
    found = [m for at in range(0, len(stream), piece) for m in deframer.feed(stream[at : at + piece])]
    assert found == [message for _, message in parts]


def test_no_single_fault_makes_a_different_message():
    message = bytes([0, 7, 0, 0, 255, 1]) + bytes(range(1, 40))
    sent = frame(message)
    for at, byte in enumerate(sent):
        for replacement in [[], [byte, byte], *([other] for other in range(256))]:
            assert Deframer().feed(sent[:at] + bytes(replacement) + sent[at + 1 :]) in ([], [message])


@pytest.mark.parametrize("damage", [1e-4, 1e-3, 3e-3])
def test_overlapping_copies_survive_damage(damage):
    port, rng, expected = ModelPort(damage), random.Random(1), bytearray(MEMORY_BYTES)
    transport = SerialTransport(port, "model", 30)
    for _ in range(20):
        address, data = rng.randrange(8000), rng.randbytes(rng.choice([0, 1, 511, 512, 513, 12_000]))
        transport.write_memory(address, memoryview(data))
        expected[address : address + len(data)] = data
        address, into = rng.randrange(8000), bytearray(rng.randrange(6000))
        transport.read_memory(address, memoryview(into))
        assert into == expected[address : address + len(into)]
    assert port.memory == expected
    assert transport.link.retries > 0


def test_a_repeated_register_write_never_overtakes_the_next():
    port = ModelPort(damage=0.02)
    transport = SerialTransport(port, "model", 30)
    for value in range(300):
        transport.write_register(0, value)
    assert port.register_writes == sorted(port.register_writes)
    assert set(port.register_writes) == set(range(300))
    assert len(port.register_writes) > 300


def test_registers_that_are_read_together_keep_their_order():
    transport, addresses = (
        SerialTransport(ModelPort(damage=2e-3), "model", 30),
        [*range(0, 800, 4), *range(4000, 0, -8)],
    )
    assert transport.read_registers(addresses) == [3 * address for address in addresses]
    assert transport.link.retries > 0


def test_another_protocol_version_says_what_to_rebuild():
    with pytest.raises(polaris.DeviceError, match=r"version 9 of the serial protocol.*polaris build"):
        SerialTransport(ModelPort(version=9), "model", 1)


def test_a_copy_past_the_memory_is_refused():
    port = ModelPort()
    with pytest.raises(polaris.DeviceError, match="outside device memory"):
        SerialTransport(port, "model", 1).write_memory(MEMORY_BYTES - 1, memoryview(b"ab"))
    assert not any(port.memory)


def test_an_unplugged_adapter_is_a_device_error():
    def unplugged(size):
        raise OSError(errno.EIO, "Input/output error")

    port = ModelPort()
    transport = SerialTransport(port, "model", 1)
    port.read = unplugged
    with pytest.raises(polaris.DeviceError, match="the link to model failed"):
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
