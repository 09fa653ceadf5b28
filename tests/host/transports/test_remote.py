"""The driver's side of the link protocol, against a model of the bridge."""

import itertools
import random
import sys

import pytest

from polaris import DeviceError
from polaris.isa.timing import MemoryTiming
from polaris.transport import MemoryRead, MemoryWrite, RegisterWrite
from polaris.transports.remote import RemoteTransport, window
from tests.support.mischief import Mischief
from tests.support.model_bridge import MEMORY_BYTES, ModelBridge, Wire
from tests.support.requests import CORE, MEMORY

TIMEOUT_SECONDS = 3


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """A millisecond passes each time that the driver looks, so no test waits or depends on the machine."""
    ticks = itertools.count()
    monkeypatch.setattr(window, "monotonic", lambda: next(ticks) / 1000)


@pytest.fixture
def bridge():
    return ModelBridge()


def connect(bridge, key=b""):
    return RemoteTransport(Wire(bridge), TIMEOUT_SECONDS, key)


def read(transport, address, size_bytes):
    transport.read_memory(address, memoryview(data := bytearray(size_bytes)))
    return data


def test_the_board_says_what_it_is(bridge):
    transport = connect(bridge)
    assert (transport.memory, transport.clock_hz) == (range(MEMORY_BYTES), 75_000_000)
    assert transport.memory_timing == MemoryTiming(latency_cycles=20, bytes_per_cycle=1.5)


@pytest.mark.parametrize(("share", "seed"), [(0.03, 0), (0.03, 1), (0.03, 2), (0.12, 3)])
def test_mischief_changes_no_result(bridge, share, seed):
    """Each connection inherits the late packets of the one before."""
    rng, network = random.Random(seed), Mischief(Wire(bridge), share, seed)
    memory, doorbells = bytearray(MEMORY_BYTES), []
    bridge.sequence = (1 << 32) - 50
    for _ in range(5):
        transport = RemoteTransport(network, TIMEOUT_SECONDS)
        for _ in range(40):
            writes = []
            for _ in range(rng.randrange(3)):
                address, data = rng.randrange(3000), rng.randbytes(rng.choice([0, 1, 1432, 1433, 30_000]))
                memory[address : address + len(data)] = data
                doorbells.append(len(doorbells) + 1)
                writes += [MemoryWrite(address, memoryview(data)), RegisterWrite(8, doorbells[-1])]
            address, into = rng.randrange(3000), bytearray(rng.choice([0, 5, 9000]))
            values = transport.exchange(writes, [MemoryRead(address, memoryview(into))], [8])
            assert into == memory[address : address + len(into)] and values == [len(doorbells)]
    assert bridge.spaces[MEMORY] == memory
    assert [
        int.from_bytes(data, "little") for target, _, data in bridge.writes if target == CORE
    ] == doorbells
    assert network.did_everything()


def test_a_batch_takes_one_round_trip_and_keeps_its_order(bridge):
    transport, addresses = connect(bridge), [*range(0, 800, 4), *range(4000, 0, -8)]
    before = transport.channel.round_trips
    writes = [RegisterWrite(address, 3 * address) for address in addresses]
    assert transport.exchange(writes, registers=addresses) == [3 * address for address in addresses]
    assert transport.channel.round_trips - before == 1


def test_the_writes_of_an_interrupted_call_never_land_later(bridge, monkeypatch):
    def interrupt(seconds):
        raise KeyboardInterrupt

    transport = connect(bridge)
    wire = transport.channel
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(wire, "receive", interrupt)
        transport.write_memory(0, memoryview(b"old" * 2000))
    late, wire.outward = wire.outward, []
    transport.write_memory(0, memoryview(b"new"))
    wire.outward += late
    assert read(transport, 0, 6000) == b"new".ljust(6000, b"\0")


def interrupted_at(line, action):
    """Whether `action` got as far as that line of the driver, where it then met a `KeyboardInterrupt`."""
    lines = itertools.count()

    def trace(frame, event, argument):
        if "transports/remote" not in frame.f_code.co_filename:
            return None
        if event == "line" and next(lines) == line:
            raise KeyboardInterrupt
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(earlier)
    return False


def test_it_works_after_an_interrupt_at_any_line(bridge):
    """The second interrupt falls into the recovery from the first."""
    transport = connect(bridge)
    for line in itertools.count():
        interrupted_at(60, lambda: transport.write_memory(0, memoryview(b"old" * 600)))
        if not interrupted_at(line, lambda: transport.write_memory(0, memoryview(b"odd" * 600))):
            break
        transport.write_memory(0, memoryview(data := line.to_bytes(3, "little") * 600))
        assert read(transport, 0, len(data)) == data
    assert line > 100


def test_a_board_that_falls_silent_and_comes_back_still_works(bridge, monkeypatch):
    transport = connect(bridge)
    transport.write_register(0, 5)
    with monkeypatch.context() as patch, pytest.raises(DeviceError, match="stopped answering for 3 s"):
        patch.setattr(bridge, "answer", lambda message: None)
        transport.write_register(0, 6)
    assert transport.read_register(0) == 5


def test_a_path_that_loses_every_long_message_says_so(bridge, monkeypatch):
    transport, answer = connect(bridge), bridge.answer
    monkeypatch.setattr(bridge, "answer", lambda message: answer(message) if len(message) < 1400 else None)
    with pytest.raises(DeviceError, match="answers short messages, but for 3 s no longer one"):
        transport.write_memory(0, memoryview(bytes(5000)))


def restart_with_another_key(bridge):
    bridge.key = b"other..."
    bridge.restart()


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (ModelBridge.restart, "the board at the model restarted, so its tensors"),
        (restart_with_another_key, "restarted with another bitstream"),
        (connect, "another host took over"),
    ],
)
def test_a_board_that_is_lost_stays_lost_and_is_left_alone(bridge, event, message):
    transport = connect(bridge)
    event(bridge)
    for use in (lambda: transport.write_register(0, 1), lambda: read(transport, 0, 4), transport.wait):
        with pytest.raises(DeviceError, match=message):
            use()
    assert not bridge.writes


def test_a_restart_in_mid_copy_is_noticed(bridge, monkeypatch):
    transport, answer, count = connect(bridge), bridge.answer, itertools.count()

    def restarting(message):
        if next(count) == 20:
            bridge.restart()
        return answer(message)

    monkeypatch.setattr(bridge, "answer", restarting)
    with pytest.raises(DeviceError, match="restarted"):
        read(transport, 0, MEMORY_BYTES)


def test_a_wrong_key_is_named_but_not_shown_and_disturbs_nobody():
    bridge = ModelBridge(key=b"rightkey")
    owner, wire = connect(bridge, b"rightkey"), Wire(bridge)
    with pytest.raises(DeviceError, match="has another key") as error:
        RemoteTransport(wire, TIMEOUT_SECONDS, b"wrongkey")
    assert b"wrongkey".hex() not in str(error.value) and wire.closed
    assert owner.read_register(0) == 0


def test_another_version_says_what_to_rebuild():
    with pytest.raises(DeviceError, match=r"version 9 of the link protocol.*polaris build"):
        connect(ModelBridge(version=9))


def test_a_copy_past_the_memory_is_refused_whole(bridge):
    with pytest.raises(DeviceError, match="outside device memory"):
        connect(bridge).exchange([RegisterWrite(0, 1), MemoryWrite(MEMORY_BYTES - 1, memoryview(b"ab"))])
    assert not bridge.writes
