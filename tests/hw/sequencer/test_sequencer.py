"""The sequencer, between a model of the bus and four engines that take their time."""

import random
from collections import deque
from dataclasses import replace

import cocotb

from polaris.isa import CONFIGS, Engine, Fault, Header, Load, Matrix, Store, Vector
from polaris.isa.commands import BASES, indexed_rows
from polaris.isa.registers import trace_entries
from polaris.isa.vector import STREAMS, Stream
from polaris_hw.sequencer import RECORDS, Sequencer
from polaris_sim import bench
from polaris_sim.bench import Sink, Source, reset, tick, until
from tests.support.encoding import with_field
from tests.support.transfers import beats_of

CONFIG = CONFIGS["m64"]
WAITS = [f"after_{name}" for name in RECORDS]


def draw(record):
    values = {field.name: random.randint(field.low, field.high) for field in record.FIELDS}
    if record is Load and values["indexed"]:
        values["rows"] = random.choice([indexed_rows(CONFIG), random.randint(1, indexed_rows(CONFIG))])
    if record is Matrix:
        rows = random.choice([1, 3, CONFIG.accumulator_rows, random.randint(1, CONFIG.accumulator_rows)])
        values |= {"rows": rows, "columns": CONFIG.accumulator_rows // rows}
        values |= {"paired": False, "stacked": False, "row_hop": 1}
        values |= {"depth": random.randint(1, CONFIG.bus_bytes)} if values["depthwise"] else {}
    if record is Vector:
        values |= {name: random.randint(1, CONFIG.vector_lanes) for name in ("lanes", "last_lanes")}
        values |= {f"stream{index}": draw(Stream).pack() for index in range(STREAMS)}
    return record(**values)


def draw_stamp():
    return random.choice([0, trace_entries(CONFIG), random.randint(1, trace_entries(CONFIG))])


def draw_job(records):
    job, counts = [], dict.fromkeys(Engine, 0)
    for record in records:
        waits = [random.choice([0, 0, count, random.randint(0, count)]) for count in counts.values()]
        header = Header(opcode=record.ENGINE, stamp=draw_stamp(), **dict(zip(WAITS, waits, strict=True)))
        job.append((header, draw(record)))
        counts[record.ENGINE] += 1
    return job


def encode(job):
    return b"".join(command.encode(header) for header, command in job)


class Surroundings:
    def __init__(self, dut):
        self._dut, self._memory = dut, {}
        self.pace = 0.1
        self._bases = [random.getrandbits(32) for _ in range(BASES)]
        self._bursts, self._words = Sink(dut.memory.bursts, stalls=0.3), Source(dut.memory.words, gaps=0.1)
        self._ports = [getattr(dut.engines, name) for name in RECORDS]
        self._sinks = [Sink(port.command, stalls=0.3) for port in self._ports]
        self._forget()
        cocotb.start_soon(self._serve())

    def _forget(self):
        self.retired = [0] * len(Engine)
        self.taken, self.stamps = [[] for _ in Engine], [[] for _ in Engine]
        self._counts = deque([self.retired.copy()] * 2, maxlen=2)

    async def _serve(self):
        dut = self._dut
        while True:
            await tick()
            if self._bursts.received:
                beats = beats_of(self._bursts.received.popleft(), CONFIG)
                self._words.send({"data": self._memory.pop(at), "last": at == beats[-1]} for at in beats)
            for port in (dut.bases.load, dut.bases.store):
                port.address.value = self._bases[port.number.value]
            retiring, busy = dut.retiring.value, dut.busy.value
            for index, (port, sink) in enumerate(zip(self._ports, self._sinks, strict=True)):
                if stamp := dut.stamps[index].value:
                    self.stamps[index].append((self.retired[index], stamp))
                self.retired[index] += retiring >> index & 1
                if sink.received:
                    self.taken[index].append((sink.received.popleft(), self._counts[0]))
                working = len(self.taken[index]) > self.retired[index]
                assert busy >> index & 1 or not working
                port.retired.value = working and random.random() < self.pace
            self._counts.append(self.retired.copy())
            dut.retired.value = self.retired

    async def start(self, data):
        """Each word of the job can be fetched once, and no other word at all."""
        self._forget()
        address, size = random.randrange(0, 1 << 31, 16), CONFIG.bus_bytes
        self._memory = {
            address + at: int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)
        }
        self._dut.job.payload.value = {"address": address, "size_bytes": len(data)}
        self._dut.job.valid.value = 1
        await tick()
        self._dut.job.valid.value = 0
        await tick(2)

    async def finish(self, job):
        await until(lambda: self._dut.finished)
        await tick(2)
        assert not self._memory and not self._dut.fault.valid and not self._dut.busy
        for index, record in enumerate(RECORDS.values()):
            own = [(header, command) for header, command in job if type(command) is record]
            assert self.retired[index] == len(own)
            assert self.stamps[index] == [(n, h.stamp) for n, (h, _) in enumerate(own, 1) if h.stamp]
            for (header, command), (payload, counts) in zip(own, self.taken[index], strict=True):
                assert record(**payload) == self._with_base(command)
                assert all(getattr(header, wait) <= count for wait, count in zip(WAITS, counts, strict=True))

    def _with_base(self, command):
        if type(command) not in (Load, Store):
            return command
        return replace(command, device_address=(command.device_address + self._bases[command.base]) % 2**32)

    async def refuses(self, data, code, culprit):
        await self.start(data)
        await until(lambda: self._dut.fault.valid)
        await tick(20)
        assert self._dut.fault.payload.value == {"code": code, "culprit": culprit, "address": 0}
        assert not any(self.taken)
        await reset()


async def runs_jobs(dut):
    around = Surroundings(dut)
    for count in (0, 1, 60):
        await around.start(encode(job := draw_job(random.choices(list(RECORDS.values()), k=count))))
        await around.finish(job)

    dut.hold.value = 1  # The queue fills, and then the engine does.
    job = [(Header(opcode=Engine.STORE, stamp=draw_stamp()), draw(Store)) for _ in range(80)]
    await around.start(encode(job))
    await tick(500)
    assert not any(around.taken) and not dut.finished
    dut.hold.value, around.pace = 0, 0
    await tick(200)
    around.pace = 0.5
    await around.finish(job)

    load, matrix, vector = draw(Load), draw(Matrix), draw(Vector)
    sound = load.encode(Header(opcode=Engine.LOAD))
    for opcode in (0, 5, 65, 129):
        await around.refuses(bytes([opcode]) + sound[1:] + sound, Fault.OPCODE, 0)
    for command, name, value in [
        (load, "rows", 0),
        (load, "space", 6),
        (replace(load, indexed=True), "rows", indexed_rows(CONFIG) + 1),
        (draw(Store), "row_bytes", 0),
        (replace(matrix, columns=1), "rows", CONFIG.accumulator_rows + 1),
        *((replace(matrix, rows=n), "columns", CONFIG.accumulator_rows // n + 1) for n in (1, 3, 9, 64)),
        (replace(matrix, depthwise=True), "depth", CONFIG.bus_bytes + 1),
        (vector, "lanes", CONFIG.vector_lanes + 1),
        (vector, "last_lanes", CONFIG.vector_lanes + 1),
        (vector, "stream3", (1 << Stream.WIDTH) - 1),
    ]:
        await around.refuses(with_field(command, name, value), Fault.FIELD, command.ENGINE)
    await around.refuses(sound[:-1] + b"\x80", Fault.FIELD, Engine.LOAD)
    await around.refuses(load.encode(Header(opcode=Engine.LOAD, stamp=65)), Fault.FIELD, Engine.LOAD)
    await around.refuses(sound[:16], Fault.DEADLOCK, 0)
    await around.refuses(load.encode(Header(opcode=Engine.LOAD, after_store=1)), Fault.DEADLOCK, 0)


SEQUENCER = Sequencer(CONFIG)


def test_runs_jobs(simulator):
    bench.run(SEQUENCER, runs_jobs, simulator)
