"""Each fault names its cause, changes no other memory, and leaves the core fit for the next job.

The simulator's memory raises on any breach of AXI, so that job also shows that the bus stayed legal.
"""

import contextlib
import signal

import numpy as np
import pytest

from polaris import Context, DeviceError, NotSupportedError, ops
from polaris.isa import CONFIGS, Engine, Load, Matrix, Register, Result, Space, Store, Vector
from polaris.isa.registers import PAGE_BYTES
from polaris.runtime.diagnosis import IndexFault
from polaris_sim.device import Options, Response, SimTransport
from tests.support.encoding import encode

MEMORY_BYTES = 1 << 17
COPY_BYTES = 3 * PAGE_BYTES


class Meddler(SimTransport):
    """Lets a test act `after_cycles` into the next job."""

    action, after_cycles = None, 0

    def write_register(self, address, value):
        super().write_register(address, value)
        if address == Register.DOORBELL and self.action:
            action, self.action = self.action, None
            self.run(self.after_cycles)
            action()


class Rig:
    """A context, and a copy from `source` to `target`, which start on pages and have free ones between."""

    def __init__(self, config, **options):
        self.sim = Meddler(config, Options(memory=MEMORY_BYTES, **options))
        self.ctx = Context(self.sim)
        self.device = self.ctx._runtime._device
        self._block = self.ctx.malloc(10 * PAGE_BYTES)
        first = self._block + PAGE_BYTES + -int(self._block) % PAGE_BYTES
        self._pointers = first + 4 * PAGE_BYTES, first
        self.target, self.source = (range(int(p), int(p) + COPY_BYTES) for p in self._pointers)
        self.commands = self.ctx.malloc(1024)
        self.copy()  # From now on its commands are in memory.

    def copy(self):
        self.ctx.memcpy("device_to_device", *self._pointers, COPY_BYTES)

    def memory(self):
        contents = np.empty(MEMORY_BYTES, np.uint8)
        self.sim.read_memory(0, contents.data)
        return contents

    def job(self, data):
        """A function that runs these bytes as a job."""
        self.device.write(int(self.commands), data)
        return lambda: self.device.run([(int(self.commands), len(data))], bases=[0])

    @contextlib.contextmanager
    def fails(self, message, error=DeviceError):
        """The body must fail so, and may only have copied a part of the source."""
        old, new = np.random.default_rng(self.sim.cycles).integers(256, size=(2, COPY_BYTES), dtype=np.uint8)
        self.device.write(self.target.start, old)
        self.device.write(self.source.start, new)
        before = self.memory()
        with pytest.raises(error, match=message):
            yield
        self.sim.fail_reads(range(0))
        self.sim.fail_writes(range(0))
        self.sim.freeze(0)
        self.sim.run(500)
        after = self.memory()
        assert ((after[self.target] == old) | (after[self.target] == new)).all()
        before[self.target] = after[self.target]
        np.testing.assert_array_equal(after, before)

        self.ctx.write_register(Register.WINDOW_FIRST, 0)
        self.ctx.write_register(Register.WINDOW_LAST, MEMORY_BYTES - 1)
        self.copy()
        before[self.target] = new
        np.testing.assert_array_equal(self.memory(), before)


@pytest.fixture(params=["m16", "m64"])
def rig(request):
    rig = Rig(CONFIGS[request.param], stall=0.2)
    yield rig
    rig.ctx.close()


@pytest.mark.parametrize("response", [Response.SLVERR, Response.DECERR])
def test_an_error_response(rig, response):
    for offset in (0, 5 * 1024, COPY_BYTES - 128):
        with rig.fails(f"a read at {rig.source[offset]:#x} met an AXI {response.name}"):
            rig.sim.fail_reads(rig.source[offset + 20 : offset + 21], response)
            rig.copy()
        with rig.fails(f"a write at {rig.target[offset]:#x} met an AXI {response.name}"):
            rig.sim.fail_writes(rig.target[offset + 20 : offset + 21], response)
            rig.copy()
    with rig.fails(f"a command fetch at 0x[0-9a-f]+ met an AXI {response.name}"):
        rig.sim.fail_reads(range(rig.target.stop, MEMORY_BYTES), response)
        rig.copy()


def test_an_unknown_or_malformed_command(rig):
    load = Load(device_address=rig.source.start, chip_address=0, row_bytes=64)
    spill = encode(Store(device_address=rig.source.start, chip_address=0, row_bytes=64), after_load=1)
    end = rig.ctx.config.scratchpad_bytes
    tall = Matrix(
        input_address=0, column_limit=1, column_stride=1, rows=9, columns=8, channels=1, depth=1,
        weight_address=0, result=Result.KEEP,
    )  # fmt: skip
    for data, message in [
        (bytes(32) + spill, "an unknown opcode"),
        (b"\xff" * 32 + spill, "an unknown opcode"),
        (bytes([Engine.LOAD]) + bytes(31) + spill, "refused a load command: it has a field out of range"),
        (encode(Load(device_address=0, chip_address=end - 1, row_bytes=2)) + spill, "refused a load command"),
        (encode(Store(device_address=0, chip_address=end, row_bytes=1)), "refused a store command"),
        (encode(tall), "refused a matrix command"),
        (encode(load, after_load=1) + spill, "a wait that can never end"),
        (encode(load)[:16], "a job that stops inside a command"),
        (encode(load)[:24], "a field out of range"),
    ]:
        run = rig.job(data)
        with rig.fails(message):
            run()


def test_floats_on_a_core_without_them():
    rig = Rig(CONFIGS["m16"])
    with pytest.raises(NotSupportedError, match="m64"):
        ops.add(*[rig.ctx.tensor(np.ones(3, np.float32))] * 2)
    steps = dict.fromkeys(("first_step", "first_loop_step", "last_loop_step", "last_step"), 0)
    run = rig.job(encode(Vector(stream0=0, lanes=1, last_lanes=1, beats=1, floating=True, **steps)))
    with rig.fails("refused a vector command"):
        run()


def test_nothing_outside_the_window_is_touched(rig):
    commands = int(rig.commands) // PAGE_BYTES * PAGE_BYTES
    first, stop = rig.target.start, commands + PAGE_BYTES
    for record, access in ((Load, "read"), (Store, "write")):
        for fields, stray in [
            ({"device_address": first - 1}, first - rig.ctx.config.bus_bytes),
            ({"device_address": stop}, stop),
            ({"device_address": 2**32 - 1}, 2**32 - rig.ctx.config.bus_bytes),
        ]:
            run = rig.job(encode(record(chip_address=0, row_bytes=2, **fields)))
            with rig.fails(f"a {access} at {stray:#x} met an address outside the window"):
                rig.ctx.write_register(Register.WINDOW_FIRST, first)
                rig.ctx.write_register(Register.WINDOW_LAST, stop - 1)
                rig.sim.take_extent()
                try:
                    run()
                finally:
                    extent = rig.sim.take_extent()
                    assert first <= extent.start < extent.stop <= stop
    with rig.fails("a command fetch at 0x[0-9a-f]+ met an address outside the window"):
        rig.ctx.write_register(Register.WINDOW_LAST, rig.target[-1])
        rig.copy()


def test_a_base_is_added_and_the_window_guards_the_sum(rig):
    rig.device.write(rig.source.start, data := bytes(range(200)))
    rig.ctx.write_register(Register.BASES + 4 * 3, rig.source.start)
    rig.ctx.write_register(Register.BASES + 4 * 7, rig.target.start + 100)
    load = Load(base=3, device_address=50, chip_address=0, row_bytes=150)
    store = Store(base=7, device_address=2**32 - 100, chip_address=0, row_bytes=150)
    run = rig.job(encode(load) + encode(store, after_load=1))
    run()
    assert bytes(rig.device.read(rig.target.start, 150)) == data[50:]

    rig.ctx.write_register(Register.BASES + 4 * 7, MEMORY_BYTES + 100)
    with rig.fails(f"a write at {MEMORY_BYTES:#x} met an address outside the window"):
        run()


@pytest.mark.parametrize("stray", [1000, 2**32 - 8])
def test_an_index_out_of_range_reads_nothing_and_is_traced_to_its_command(rig, stray):
    table, offsets = rig.source.start, int(rig.commands) + 512
    long = Load(device_address=table, chip_address=100, row_bytes=4000)
    gather = Load(
        device_address=table,
        chip_address=0,
        chip_stride=8,
        row_bytes=8,
        rows=3,
        indexed=True,
        offset_limit=1000,
    )
    run = rig.job(
        encode(Load(space=Space.OFFSETS, device_address=offsets, chip_address=0, row_bytes=12))
        + encode(long, gather, long, after_load=1)
        + encode(Store(device_address=rig.target.start, chip_address=0, row_bytes=24), after_load=3)
    )
    rig.device.write(table, data := np.random.default_rng(0).bytes(1008))
    rig.device.write(offsets, np.uint32([999, 0, 13]))
    run()
    assert bytes(rig.device.read(rig.target.start, 24)) == data[999:1007] + data[:8] + data[13:21]

    rig.device.write(offsets, np.uint32([999, stray, 13]))
    with rig.fails("load command 2 of the job met an index out of range", IndexFault):
        run()


def test_the_window_outlasts_a_fault(rig):
    rig.ctx.write_register(Register.WINDOW_FIRST, rig.source[PAGE_BYTES])
    for _ in range(2):
        with pytest.raises(DeviceError, match=f"a read at {rig.source.start:#x} .* outside the window"):
            rig.copy()


def test_memory_that_pauses_only_costs_time(rig):
    before = rig.ctx.counters()
    rig.device.write(rig.target.start, bytes(COPY_BYTES))
    rig.sim.freeze(5000, after_cycles=700)
    rig.copy()
    assert (rig.ctx.counters() - before).cycles > 5000
    np.testing.assert_array_equal(rig.memory()[rig.target], rig.memory()[rig.source])


def test_more_short_bursts_than_may_be_open_on_slow_memory():
    rig = Rig(CONFIGS["m16"], latency=300, stall=0.1)  # Only with stalls are write responses late.
    rows = {"chip_address": 0, "chip_stride": 1, "device_stride": 1, "row_bytes": 1, "rows": 100}
    load = Load(device_address=rig.source.start, **rows)
    rig.device.write(rig.source.start, data := bytes(range(100)))
    rig.job(encode(load) + encode(Store(device_address=rig.target.start, **rows), after_load=1))()
    assert bytes(rig.device.read(rig.target.start, 100)) == data


@pytest.mark.parametrize(
    ("share", "message"), [(0, "read"), (0.3, ".*load engine"), (0.9, "write; the store engine")]
)
def test_memory_that_stops_answering(share, message):
    rig = Rig(CONFIGS["m16"], timeout=0.05)
    cycles = rig.ctx.counters().cycles
    with rig.fails(f"timed out .* device memory has not answered a {message}"):
        rig.sim.freeze(after_cycles=int(share * cycles))
        try:
            rig.copy()
        finally:
            with pytest.raises(DeviceError, match="cannot finish its soft reset"):
                rig.device.write(rig.target.start, b"a stale write could still land on this")


def test_a_soft_reset_at_any_moment(rig):
    cycles = rig.ctx.counters().cycles
    for after_cycles in [*range(0, 60, 7), *range(60, cycles * 2 // 3, cycles // 23)]:
        rig.sim.action = lambda: rig.sim.write_register(Register.SOFT_RESET, 1)
        rig.sim.after_cycles = after_cycles
        with rig.fails("a soft reset"):
            rig.copy()


def test_a_soft_reset_in_every_cycle_around_a_lone_burst(rig):
    """With no other burst open, nothing else keeps the core from resetting too soon."""
    row = {"chip_address": 0, "row_bytes": 64}
    load, store = Load(device_address=rig.source.start, **row), Store(device_address=rig.target.start, **row)
    run = rig.job(encode(load) + encode(store, after_load=1))
    before = rig.ctx.counters()
    run()
    for after_cycles in range((rig.ctx.counters() - before).cycles * 3 // 4):
        rig.sim.action = lambda: rig.sim.write_register(Register.SOFT_RESET, 1)
        rig.sim.after_cycles = after_cycles
        with pytest.raises(DeviceError, match="a soft reset"):
            run()
        rig.device.write(rig.source.start, data := bytes([after_cycles % 256]) * 64)
        run()
        assert bytes(rig.device.read(rig.target.start, 64)) == data


def test_a_soft_reset_in_the_midst_of_arithmetic(rig):
    a, b = np.random.default_rng(0).integers(-128, 128, (2, 24, 24), np.int8)
    x, y = rig.ctx.tensor(a), rig.ctx.tensor(b)
    for compute, expected in ((ops.matmul, a.astype(np.int32) @ b), (ops.maximum, np.maximum(a, b))):
        before = rig.ctx.counters()
        compute(x, y)
        cycles = (rig.ctx.counters() - before).cycles
        for tenths in range(2, 7):
            rig.sim.action = lambda: rig.sim.write_register(Register.SOFT_RESET, 1)
            rig.sim.after_cycles = cycles * tenths // 10
            with pytest.raises(DeviceError, match="a soft reset"):
                compute(x, y)
            np.testing.assert_array_equal(compute(x, y).numpy(), expected)


def test_ctrl_c_in_the_middle_of_a_burst(rig, request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    for after_cycles in (50, 500, 1111):
        rig.sim.action, rig.sim.after_cycles = lambda: signal.raise_signal(signal.SIGINT), after_cycles
        with rig.fails(None, KeyboardInterrupt):
            rig.copy()


def test_ctrl_c_reaches_a_job_that_would_take_minutes():
    rig = Rig(CONFIGS["m16"])
    run = rig.job(encode(Load(device_address=0, chip_address=0, row_bytes=16384, rows=65535)))
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with rig.fails(None, KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            run()
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_a_job_that_an_earlier_process_left_running(rig):
    rig.job(data := encode(Load(device_address=0, chip_address=0, row_bytes=16384, rows=65535)))
    rig.sim.write_register(Register.JOB_ADDRESS, int(rig.commands))
    rig.sim.write_register(Register.DOORBELL, len(data))
    rig.sim.run(300)
    ctx = Context(rig.sim)
    assert (ctx.tensor(np.int32([1, 2])) * 3).numpy().tolist() == [3, 6]
