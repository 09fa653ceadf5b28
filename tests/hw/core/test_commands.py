"""Commands that the driver's kernels seldom or never emit, on the whole core."""

import itertools
import math
import random
from dataclasses import astuple, replace

import numpy as np
import pytest

from polaris import DeviceError
from polaris.isa import CONFIGS, Engine, Header, Load, Matrix, Result, Space, Store, Vector
from polaris.isa.commands import PARAMETER_WORDS
from polaris.isa.registers import trace_bytes, trace_entries
from polaris.isa.vector import (
    PAGE_WORDS,
    PROGRAM_STEPS,
    STEP_BYTES,
    STRIP_BEATS,
    TABLE_PAGES,
    Element,
    Form,
    Step,
    Stream,
)
from polaris.runtime.device import Device
from polaris_sim.device import Options, SimTransport
from polaris_sim.golden.fixed_point import scale_by
from polaris_sim.golden.vector_machine import VectorMachine
from tests.support import values
from tests.support.commands import PRODUCT, fetch, load, run_in_turn, upload
from tests.support.encoding import with_field
from tests.support.vector_jobs import BYTES, END, HALVES, RESULTS, SINGLES, one_row, random_job, stream


@pytest.fixture(scope="module")
def device():
    device = Device(SimTransport(CONFIGS["m64"], Options(memory=1 << 24, latency=4)))
    yield device
    device.close()


def load_steps(device, steps, first=0):
    data = b"".join(step.pack().to_bytes(STEP_BYTES, "little") for step in steps)
    return load(device, data, Space.VECTOR_PROGRAM, first * STEP_BYTES)


def check_vector_jobs(device, memory, jobs, table):
    """Runs commands with their steps, and compares the scratchpad's results with the model's after each."""
    model = VectorMachine(device.config, memory.copy(), [Step()] * PROGRAM_STEPS, table)
    run_in_turn(device, [load(device, memory), load(device, table.astype("<i4"), Space.VECTOR_TABLE)])
    results = Store(device_address=upload(device, memory), chip_address=RESULTS, row_bytes=END - RESULTS)
    for command, steps in jobs:
        run_in_turn(device, [load_steps(device, steps, command.first_step), command, results])
        model.steps[command.first_step : command.last_step + 1] = steps
        model.run(command)
        found = np.frombuffer(device.read(results.device_address, results.row_bytes), np.uint8)
        np.testing.assert_array_equal(found, model.scratchpad[RESULTS:], f"{command} with {steps}")


def test_random_vector_programs(device):
    random.seed(0)
    rng = np.random.default_rng(0)
    memory = rng.integers(0, 256, END, np.uint8)
    memory[SINGLES:HALVES] = rng.normal(size=1024).astype(np.float32).view(np.uint8)
    memory[HALVES:BYTES] = rng.normal(size=2048).astype(np.float16).view(np.uint8)
    table = rng.integers(-(2**31), 2**31, TABLE_PAGES * PAGE_WORDS)
    check_vector_jobs(device, memory, (random_job(device.config) for _ in range(30)), table)


def test_every_lane_finds_the_top_bit_wherever_it_is(device):
    memory, lanes = np.zeros(END, np.uint8), device.config.vector_lanes
    memory[: 256 * lanes] = np.arange(256).repeat(lanes)
    command = one_row(256, 3, element=Element.UINT8, lanes=lanes)
    # The top byte of this constant times a power of two is different for each power.
    tell = Step(b_constant=0x077CB531, shift=24, stores=True, target=1)
    jobs = [
        (command, [Step(loads=True, b_constant=1 << n), Step(form=Form.HEADROOM), tell])
        for n in range(0, 25, 4)
    ]
    check_vector_jobs(device, memory, jobs, np.zeros(TABLE_PAGES * PAGE_WORDS, int))


def test_vector_loops_of_one_two_and_three_turns(device):
    def job(counts):
        source, target = (stream(at, Element.INT8, (*counts, 1, 1), (1, 3, 9, 0, 0)) for at in (0, RESULTS))
        loops = dict(zip(("beats", "rows", "planes"), counts, strict=True))
        command = replace(one_row(1, 2), stream0=source, stream1=target, strip_beats=2, **loops)
        return command, [Step(loads=True), Step(c_constant=random.getrandbits(8), stores=True, target=1)]

    random.seed(0)
    jobs = map(job, itertools.product((1, 2, 3), repeat=3))
    check_vector_jobs(device, np.zeros(END, np.uint8), jobs, np.zeros(TABLE_PAGES * PAGE_WORDS, int))


@pytest.mark.parametrize("loop", ["beats", "rows", "planes"])
def test_a_vector_loop_of_the_most_turns(device, loop):
    """A register counts the strips, and every beat stores it in the same place."""
    steps = [Step(b_constant=0), Step(c_constant=1), Step(stores=True, target=1)]
    clear, turns = one_row(STRIP_BEATS, 1), Vector.highest(loop)
    count = replace(
        one_row(1, 3, first_step=1, first_loop_step=1),
        stream1=Stream(address=0, element=Element.WORD).pack(),
        **{loop: turns},
    )
    run_in_turn(device, [load_steps(device, steps), clear, count])
    assert fetch(device, 0, 4).view(np.int32).tolist() == [math.ceil(turns / STRIP_BEATS)]


def test_float_corners_pass_through_the_core(m64):
    operands = values.factors(np.random.default_rng(0), 2000)
    a, b = (x.astype(np.int32).view(np.float32) for x in operands)
    x, y = m64.tensor(a), m64.tensor(b)
    with np.errstate(all="ignore"):
        values.check((x * y).numpy().view(np.int32), a * b, *operands)
        whole = np.nan_to_num(a.astype(np.float64)).clip(-(2**31), 2**31 - 1).astype(np.int32)
    np.testing.assert_array_equal(x.astype(np.int32).numpy(), whole)


def test_each_engine_waits_for_each_and_leaves_its_stamps(device):
    copy = Step(loads=True, stores=True, target=1)
    commands = {
        Engine.LOAD: replace(load(device, bytes(256)), rows=2),
        Engine.MATRIX: PRODUCT,
        Engine.VECTOR: one_row(64, 1),
        Engine.STORE: Store(device_address=upload(device, bytes(256)), chip_address=0, row_bytes=256),
    }
    run_in_turn(device, [load_steps(device, [copy])])
    order = [engine for first in Engine for second in Engine for engine in (first, second)]
    before = device.counters()
    run_in_turn(device, [commands[engine] for engine in order], stamp=True)
    rises, used = np.array([*map(astuple, device.trace(len(order)))]), device.counters() - before
    assert tuple(rises.sum(axis=0)) == astuple(used)
    assert (rises[:, 3:].argmax(axis=1) + 1).tolist() == order

    assert used.load_cycles + used.matrix_cycles + used.vector_cycles + used.store_cycles < used.cycles
    for engine in Engine:  # Commands that overlapped would share some of their cycles.
        busy = rises[np.equal(order, engine), 2 + engine][1:]  # The first shares the bus with the fetches.
        assert busy.min() > 0.8 * busy.max()


@pytest.mark.parametrize("offset", [0, 1])
def test_a_store_of_the_trace_has_every_earlier_stamp(device, offset):
    """Stores of the scratchpad come straight before it and after it, and wait for nothing."""
    size_bytes, data = trace_bytes(device.config) - offset, random.Random(0).randbytes(256)
    entries = trace_entries(device.config)
    first, saved, last = (upload(device, bytes(4096)) for _ in range(3))
    fill = load(device, data)
    job = b"".join(fill.encode(Header(opcode=Engine.LOAD, stamp=entry + 1)) for entry in range(entries))
    for store in (
        Store(device_address=first, chip_address=0, row_bytes=len(data)),
        Store(device_address=saved + offset, chip_address=offset, row_bytes=size_bytes, trace=True),
        Store(device_address=last, chip_address=0, row_bytes=len(data)),
    ):
        job += store.encode(Header(opcode=Engine.STORE, after_load=entries))
    device.run([(upload(device, job), len(job))])

    words = np.array([(*astuple(entry), 0) for entry in device.trace(entries)], "<u4")
    assert words[:, 0].all()
    assert device.read(saved + offset, size_bytes) == words.tobytes()[offset:]
    assert device.read(first, len(data)) == device.read(last, len(data)) == data
    with pytest.raises(DeviceError, match="refused a store command"):
        run_in_turn(device, [Store(device_address=saved, chip_address=8, row_bytes=size_bytes, trace=True)])


def load_identity(device):
    """Weights and biases with which `PRODUCT` widens bytes to int32."""
    side = device.config.bus_bytes
    return load(device, np.eye(side, dtype=np.int8).tobytes() + bytes(4 * side), Space.WEIGHTS)


def test_a_product_reads_what_the_one_before_it_wrote(device):
    first = replace(PRODUCT, columns=1, parameter_address=device.config.bus_bytes)
    second = replace(first, input_address=first.output_address, output_address=2048)
    run_in_turn(device, [load(device, bytes([0xFE]) * 2048), load_identity(device), first, second])
    assert fetch(device, 2048, 16).view(np.int32).tolist() == [-2, -1, -1, -1]


def test_every_requantizer_rounds_on_both_sides_of_a_tie_at_every_shift(device):
    """The weights are zero, so the biases are the sums. Each row of these arrays is a group of channels."""
    rng, side = np.random.default_rng(0), device.config.bus_bytes
    nudges, signs = np.c_[[-1, 0, 1, -1, 0, 1]], np.c_[[-1, -1, -1, 1, 1, 1]]
    command = replace(
        PRODUCT, columns=1, channels=len(signs) * side, parameter_address=side,
        parameter_stride=PARAMETER_WORDS, result=Result.BYTES, output_low=-128, output_high=127,
    )  # fmt: skip
    for right in range(1, 31):
        multipliers = rng.integers(1 << 30, 1 << 31, (len(signs), side))
        ties = 2 * rng.integers(min(100, 1 << 30 - right), size=multipliers.shape) + 1 << right - 1
        biases = signs * ((ties << 31) // multipliers + nudges)
        fields = biases.astype("<i4"), multipliers.astype("<i4"), np.full(biases.shape, -right, np.int8)
        weights = bytes(side * side) + np.hstack([field.view(np.uint8) for field in fields]).tobytes()
        run_in_turn(device, [load(device, weights, Space.WEIGHTS), command])
        found = fetch(device, command.output_address, biases.size).view(np.int8)
        np.testing.assert_array_equal(found, scale_by(biases, multipliers, -right).ravel(), f"shift {right}")


@pytest.mark.parametrize("engine", [Engine.LOAD, Engine.MATRIX, Engine.VECTOR])
def test_a_write_across_two_banks_changes_nothing_else_in_either(device, engine):
    config, rng = device.config, np.random.default_rng(0)
    lanes, edge = min(config.vector_lanes, config.bus_bytes // 2), config.bank_bytes
    run_in_turn(
        device, [load_identity(device), load_steps(device, [Step(loads=True, stores=True, target=1)])]
    )
    for at in range(edge - config.bus_bytes, edge):
        memory = rng.integers(0, 256, 2 * edge, np.uint8)
        if engine == Engine.LOAD:
            written = rng.integers(0, 256, 16, np.uint8)
            command = load(device, written, at=at)
        elif engine == Engine.MATRIX:
            written = memory[:4].view(np.int8).astype(np.int32).view(np.uint8)
            command = replace(PRODUCT, columns=1, parameter_address=config.bus_bytes, output_address=at)
        else:
            written, target = memory[: 2 * lanes], Stream(address=at, element=Element.INT16)
            command = replace(one_row(1, 1, element=Element.INT16, lanes=lanes), stream1=target.pack())
        run_in_turn(device, [load(device, memory), command])
        memory[at : at + len(written)] = written
        np.testing.assert_array_equal(fetch(device, 0, len(memory)), memory)


def test_wide_results_of_many_channels_do_not_overtake_the_drain(m64):
    a, b = (np.random.default_rng(0).integers(-128, 128, shape, np.int8) for shape in ((64, 3), (3, 40)))
    np.testing.assert_array_equal((m64.tensor(a) @ m64.tensor(b)).numpy(), a.astype(np.int32) @ b)


@pytest.mark.parametrize("command", [Load, Store, Matrix, Vector])
def test_a_count_of_zero_is_refused(device, command):
    transfer = {"device_address": 0, "chip_address": 0, "row_bytes": 1}
    sound = {Matrix: PRODUCT, Vector: one_row(1, 1)}.get(command) or command(**transfer)
    for name in (field.name for field in command.FIELDS if field.low == 1):
        data = with_field(sound, name, 0)
        with pytest.raises(DeviceError, match=f"refused a {command.__name__.lower()} command"):
            device.run([(upload(device, data), len(data))])


@pytest.mark.parametrize("command", [Load, Store])
def test_a_transfer_far_past_the_scratchpad_is_refused(device, command):
    for bit in range((device.config.scratchpad_bytes - 1).bit_length(), 20):
        with pytest.raises(DeviceError, match=f"refused a {command.__name__.lower()} command"):
            run_in_turn(device, [command(device_address=1 << 19, chip_address=1 << bit, row_bytes=1)])
