"""The driver's `Device`, `polaris info` and `polaris selftest`, on sound cores and on doctored links."""

import dataclasses
import json

import pytest
from click.testing import CliRunner

import polaris
from polaris import Context, DeviceError, InvalidError
from polaris.isa import CONFIGS, Engine, Header, Load, Register, Store, Version
from polaris.isa.registers import VERSION, trace_entries
from polaris.runtime.device import Device
from polaris.transport import SilenceError
from polaris_cli import main
from polaris_sim.device import Options, SimTransport

CONFIG = CONFIGS["m16"]


class Doctored(SimTransport):
    """`readings` maps a register to a function of its true value."""

    def __init__(self, readings=None):
        super().__init__(CONFIG, Options(memory=1 << 20))
        self.readings = readings or {}

    def read_register(self, address):
        return self.readings.get(address, int)(super().read_register(address))


def job_of(device, commands):
    data = b"".join(command.encode(header) for header, command in commands)
    device.write(address := device.memory.allocate(len(data)), data)
    return address, len(data)


@pytest.mark.parametrize(
    ("register", "value", "message"),
    [
        (Register.IDENTITY, 0xFFFFFFFF, "not a Polaris core.*0xffffffff"),
        (
            Register.VERSION,
            Version(register_map=9, command_format=1).pack(),
            "9 of the register map.*rebuild",
        ),
        (Register.VERSION, dataclasses.replace(VERSION, command_format=9).pack(), "9 of the command format"),
        (Register.BUS_BYTES, 32, "bus_bytes must be.*rebuild"),
    ],
)
def test_a_mismatched_core_is_refused_by_the_field_that_differs(register, value, message):
    with pytest.raises(DeviceError, match=message):
        Context(Doctored({register: lambda _: value}))


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("m64", "starts with one of pynq:, serial:, sim:"),
        ("usb:0", "usb:0"),
        ("sim:m16?seed=1&seed=2", "twice"),
    ],
)
def test_a_bad_url_is_explained(url, message):
    with pytest.raises(InvalidError, match=message):
        polaris.create_context(url)


def test_a_call_moves_its_data_around_its_job():
    device = Device(Doctored())
    source, destination, spare = (device.memory.allocate(8) for _ in range(3))
    job = job_of(
        device,
        [
            (Header(opcode=Engine.LOAD), Load(device_address=source, chip_address=0, row_bytes=8)),
            (
                Header(opcode=Engine.STORE, stamp=1, after_load=1),
                Store(device_address=destination, chip_address=0, row_bytes=8),
            ),
        ],
    )
    before, result = device.counters(), bytearray(8)
    outcome = device.call(
        job,
        writes=[(source, b"a sample")],
        meanwhile=[(spare, b"the next")],
        reads=[(destination, result)],
        stamps=9,
    )
    assert (result, device.read(spare, 8)) == (b"a sample", b"the next")
    assert outcome == (before, device.trace(9), device.counters())
    assert outcome.stamps[0] == outcome.after - outcome.before and not outcome.stamps[1].cycles
    assert (outcome.after - outcome.before).bytes_written == 8


def test_a_link_that_falls_silent_in_a_job_is_waited_for_only_once():
    def silent(writes=()):
        waits.append(writes)
        raise SilenceError("silent")

    transport, waits = Doctored(), []
    with pytest.raises(DeviceError, match="silent"), Context(transport) as ctx:
        transport.wait = silent
        ctx.memset(ctx.malloc(64), 64)
    assert len(waits) == 1


def test_a_progress_callback_may_read_but_not_start_a_job():
    device = Device(Doctored())
    job = job_of(device, [(Header(opcode=Engine.LOAD), Load(device_address=0, chip_address=0, row_bytes=4))])
    seen = []
    device.run([job], lambda _: seen.append(device.read(*job)))
    assert seen == [device.read(*job)]
    with pytest.raises(InvalidError, match="progress callback"):
        device.run([job], lambda _: device.run([job]))
    device.run([job])


def test_stamps_and_progress_follow_the_commands():
    device, told = Device(Doctored()), []
    store = Store(device_address=device.memory.allocate(64), chip_address=0, row_bytes=37)
    entries = trace_entries(CONFIG)
    count = entries + 5
    job = job_of(
        device,
        [(Header(opcode=Engine.STORE, stamp=n % entries + 1, after_store=n), store) for n in range(count)],
    )
    device.run([job, job], told.append)
    assert told == sorted(told) and {count, 2 * count} <= set(told)
    assert [entry.bytes_written for entry in device.trace(entries)] == [2 * 37] * 5 + [37] * (entries - 5)
    counters = device.counters()
    assert (counters.bytes_read, counters.bytes_written) == (2 * job[1], 2 * count * 37)
    assert counters.load_cycles == 0 < counters.store_cycles < counters.cycles


def test_info_prints_what_the_registers_say():
    arguments = ["info", "--device", "sim:m16?memory=65536"]
    facts = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)
    assert facts.items() >= (dataclasses.asdict(CONFIG) | {"macs": 16, "memory_bytes": 65536}).items()
    lines = CliRunner().invoke(main, arguments).stdout.splitlines()
    assert dict(map(str.split, lines)) == {name: str(value) for name, value in facts.items()}


@pytest.mark.parametrize(("name", "last"), [("m16", "vector"), ("m64", "float lanes")])
def test_the_self_test_passes_on_a_sound_core(name, last):
    result = CliRunner().invoke(main, ["selftest", "--device", f"sim:{name}?stall=0.2"])
    assert result.exit_code == 0 and result.stdout.splitlines()[-1].split() == [*last.split(), "ok"]


class DeadAddressLine(Doctored):
    def write_memory(self, address, data):
        super().write_memory(address & ~0x80000, data)

    def read_memory(self, address, into):
        super().read_memory(address & ~0x80000, into)


class DeadEngine(Doctored):
    """Damages the result of each job in which the engine with this register of retirements took part."""

    def __init__(self, retired):
        super().__init__()
        self._retired = retired

    def read_memory(self, address, into):
        super().read_memory(address, into)
        into[0] ^= bool(self.read_register(self._retired))


@pytest.mark.parametrize(
    ("open_transport", "failed"),
    [
        (lambda: Doctored({Register.SCRATCH: lambda word: word | 4}), ["link"]),
        (DeadAddressLine, ["memory"]),
        (lambda: DeadEngine(Register.RETIRED_STORE), ["load, store", "matrix", "vector"]),
        (lambda: DeadEngine(Register.RETIRED_MATRIX), ["matrix"]),
        (lambda: DeadEngine(Register.RETIRED_VECTOR), ["vector"]),
    ],
)
def test_the_self_test_names_what_is_broken(open_transport, failed, monkeypatch):
    monkeypatch.setattr("polaris_cli.frame.open_device", lambda _: Device(open_transport()))
    result = CliRunner().invoke(main, ["selftest", "--json"])
    assert result.exit_code == 1 and json.loads(result.stdout)["failed"] == failed
    assert failed[0] in result.stderr
