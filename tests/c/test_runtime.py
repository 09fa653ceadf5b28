"""The C runtime against the simulated core: its results, its interrupt, and each way that it fails."""

import re
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import polaris
from polaris import Config
from polaris.isa import Register
from polaris_sim.device.transport import Response
from tests.support.c_rig import LONG_US, Rig, build
from tests.support.networks import DIGIT_SAMPLES, DIGITS, TABLE, chain, difference, lookup, running_total
from tests.support.tflite_builder import assert_matches, by_micro

STORED = np.rint(np.load(DIGIT_SAMPLES)["input_0"][:, None] * 255 - 128).astype(np.int8)
NULL = 9
DAMAGE = {
    "weight": (r"(_constants\[\] = \{\s+0x)(.)", lambda m: f"{m[1]}{int(m[2], 16) ^ 1:x}"),
    "job": (r"(_jobs\[\] = \{\s+0x)0", r"\g<1>1"),
    "size": (r"(\d+u, /\* constant_bytes)", r"9\1"),
    "offset": (r"(\d+u\},\n\};)", r"9\1"),
}
MODELS = ["digits", "chain", "difference", "lookup", "total", "m64", *DAMAGE]
DIGIT, CHAIN, DIFFERENCE, LOOKUP, TOTAL, OTHER_CORE = range(6)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """All of `MODELS`, linked together."""
    folder = tmp_path_factory.mktemp("c")
    sources = [DIGITS, chain(130), difference(), lookup(), running_total()]
    with mock.patch("polaris.compiler.codegen.program._MAX_COMMANDS", 60):  # Cuts the chain into three jobs.
        executables = [*(polaris.compile(x, "m16") for x in sources), polaris.compile(difference(), "m64")]
    executables += [executables[DIGIT]] * len(DAMAGE)
    for name, executable in zip(MODELS, executables, strict=True):
        _, source, *_ = executable.save_c(folder, name)
        if name in DAMAGE:
            source.write_text(re.sub(*DAMAGE[name], source.read_text(), count=1))
    return build(folder, [f"model_{name}" for name in MODELS]), executables


@pytest.fixture
def rig(program):
    """With an open core, and the digits as net 0."""
    with Rig(*program, Config.load("m16")) as opened:
        assert opened.status("open") == "OK"
        opened.arena = opened.bind(0, DIGIT)
        yield opened


def assert_works(rig, net=0):
    assert_matches(rig.infer(net, STORED[4]), by_micro(DIGITS.read_bytes(), [STORED[4]]))


@pytest.mark.parametrize("copy", [False, True])
def test_results_and_cycles_are_those_of_python(rig, m16, copy):
    net = m16.load_model(rig.executables[DIGIT])
    rig.bind(1, DIGIT, copy=copy)
    for image in STORED[:3]:
        assert_matches(rig.infer(1, image), net(image))
        assert rig.call("cycles", 1) == net.report.cycles


def test_models_share_a_core_and_keep_their_own_state(rig):
    for net, model in ((1, TOTAL), (2, TOTAL), (3, DIFFERENCE)):
        rig.bind(net, model)
    for token in range(3):
        assert rig.infer(1, [token])[0].tolist() == [TABLE[: token + 1].sum(0).tolist()]
        assert rig.infer(3, [5, 6, 7, 8], [1, 1, 2, token])[0].tolist() == [[4, 5, 5, 8 - token]]
        assert rig.infer(2, [1])[0].tolist() == [(TABLE[1] * (token + 1)).tolist()]
    assert rig.status("reset_state", 1) == "OK"
    assert rig.infer(1, [9])[0].tolist() == [TABLE[9].tolist()]
    assert_works(rig)


def test_the_interrupt_finishes_a_model_of_several_jobs(rig, m16):
    net, image = m16.load_model(rig.executables[CHAIN]), np.arange(64).reshape(4, 4, 4)
    rig.bind(1, CHAIN)
    rig.feed(1, image)
    assert rig.status("start", 1, LONG_US) == "OK"
    statuses = []
    for _ in net.executable.image.jobs:
        assert any(rig.interrupt_is_high() for _ in range(1000))
        statuses.append(rig.status("finish"))
    assert statuses == ["RUNNING", "RUNNING", "OK"]
    assert not rig.interrupt_is_high()
    assert_matches(rig.outputs(1), net(image))
    assert rig.call("cycles", 1) == net.report.cycles


def test_a_blocking_run_raises_no_interrupt(rig):
    rig.core.write_register(Register.INTERRUPT_ENABLE, 1)
    write, enabled = rig.core.write_register, []

    def watched(address, value):
        if address == Register.DOORBELL:
            enabled.append(rig.core.read_register(Register.INTERRUPT_ENABLE))
        write(address, value)

    rig.core.write_register = watched
    assert_works(rig)
    assert enabled == [0]


@pytest.mark.parametrize("copy", [False, True])
def test_the_window_is_no_wider_than_the_model(rig, copy):
    executable, memory = rig.executables[DIGIT], rig.bus_address(rig.bind(1, DIGIT, copy=copy))
    rig.core.take_extent()
    assert_works(rig, 1)
    first = memory if copy else rig.bus_address(rig.call("constants", DIGIT))
    last = memory + executable.arena_bytes + copy * executable.constant_bytes - 1
    window = rig.core.read_registers([Register.WINDOW_FIRST, Register.WINDOW_LAST])
    assert [address // 4096 for address in window] == [first // 4096, last // 4096]
    assert first <= (extent := rig.core.take_extent()).start < extent.stop <= last + 1


def test_inputs_and_outputs_are_described(rig):
    scale = f"{np.float32(1 / 255):.9g}"
    assert rig.call("describe_input", DIGIT, 0) == f"4 {scale} -128 64 x{b'image'.hex()} 1 8 8 1"
    assert rig.call("describe_output", DIGIT, 0) == f"4 0.00390625 -128 10 x{b'scores'.hex()} 1 10"
    assert rig.call("describe_input", LOOKUP, 0) == f"2 0 0 4 x{b'token'.hex()} 1"
    assert rig.call("input", 0, 1) == rig.call("output", 0, 1) == rig.call("input", NULL) == 0


def test_null_pointers_and_unbound_nets_are_refused(rig):
    for call in [("bind", NULL, DIGIT, rig.arena, 1 << 20), ("bind", 1, DIGIT, 0, 1 << 20)]:
        assert rig.status(*call) == "ERROR_ARGUMENT"
    for name in ("run", "start", "reset_state"):
        assert rig.status(name, NULL) == rig.status(name, 1) == "ERROR_ARGUMENT"
    assert_works(rig)


@pytest.mark.parametrize(
    ("missing_hook", "lies", "status"),
    [
        (1, {}, "ERROR_ARGUMENT"),
        (2, {}, "ERROR_ARGUMENT"),
        (0, {Register.IDENTITY: 0}, "ERROR_NO_CORE"),
        (0, {Register.VERSION: 0x0002_0001}, "ERROR_WRONG_VERSION"),
    ],
)
def test_a_core_that_does_not_open_is_not_used(rig, missing_hook, lies, status):
    rig.lies = lies
    assert rig.status("open", missing_hook) == status
    assert rig.status("run", 0, LONG_US) == rig.status("finish") == "ERROR_ARGUMENT"
    rig.lies = {}
    assert rig.status("open") == "OK"
    assert_works(rig)


def test_a_bind_that_fails_says_why_and_leaves_the_net_unbound(rig):
    executable = rig.executables[DIGIT]
    size, memory = executable.arena_bytes, rig.allocate(1 << 16)
    refusals = [
        (("bind", 1, OTHER_CORE, memory, size), "ERROR_WRONG_CONFIG"),
        (("bind", 1, DIGIT, memory, size - 1), "ERROR_ARENA_TOO_SMALL"),
        (("bind_copy", 1, DIGIT, memory, size + executable.constant_bytes - 1), "ERROR_ARENA_TOO_SMALL"),
        (("bind", 1, DIGIT, memory + 128, size), "ERROR_MISALIGNED"),
        *((("bind", 1, MODELS.index(name), memory, size), "ERROR_DAMAGED_IMAGE") for name in DAMAGE),
    ]
    for call, status in refusals:
        rig.bind(1, DIFFERENCE)
        assert (rig.status(*call), rig.status("run", 1, LONG_US)) == (status, "ERROR_ARGUMENT"), call
    rig.lies = {Register.VERSION: 0x0001_0002}
    assert rig.status("bind", 1, DIGIT, memory, size) == "ERROR_WRONG_VERSION"
    rig.lies = {}
    rig.bind(1, DIGIT)
    assert_works(rig, 1)


def test_commands_that_are_damaged_after_binding(rig):
    job = rig.bus_address(rig.call("constants", DIGIT)) + rig.executables[DIGIT].image.jobs[0].offset
    rig.core.write_memory(job, memoryview(bytes([0xFF] * 16)))
    assert rig.status("run", 0, LONG_US) == "ERROR_DAMAGED_IMAGE"
    rig.bind(0, DIGIT)
    assert_works(rig)


def test_one_run_at_a_time(rig):
    rig.bind(1, TOTAL)
    assert rig.status("finish") == "ERROR_IDLE"
    rig.feed(0, STORED[7])
    assert rig.status("start", 0, LONG_US) == "OK"
    for call in [("start", 0), ("run", 1), ("reset_state", 0), ("bind", 0, DIGIT, rig.arena, 1 << 20)]:
        assert rig.status(*call) == "ERROR_BUSY"
    assert rig.status("reset_state", 1) == "OK"
    rig.bind(2, DIFFERENCE)
    assert next(x for _ in range(1000) if (x := rig.status("finish")) != "RUNNING") == "OK"
    assert rig.outputs(0)[0].argmax() == 7


@pytest.mark.parametrize(
    ("fail", "response"), [("fail_reads", Response.SLVERR), ("fail_writes", Response.DECERR)]
)
def test_a_bus_fault(rig, fail, response):
    arena = range(start := rig.bus_address(rig.arena), start + rig.executables[DIGIT].arena_bytes)
    getattr(rig.core, fail)(arena, response)
    assert rig.status("run", 0, LONG_US) == "ERROR_BUS_FAULT"
    assert rig.call("fault_address", 0) in arena
    getattr(rig.core, fail)(range(0))
    assert_works(rig)


def test_an_index_out_of_range_and_the_state_that_it_leaves(rig):
    for net, model, after in ((1, LOOKUP, "OK"), (2, TOTAL, "ERROR_STATE")):
        rig.bind(net, model)
        rig.infer(net, [1])
        rig.feed(net, [10])
        assert rig.status("run", net, LONG_US) == "ERROR_INDEX"
        rig.feed(net, [2])
        assert rig.status("run", net, LONG_US) == after
        assert rig.status("reset_state", net) == "OK"
        assert rig.infer(net, [2])[0].tolist() == [TABLE[2].tolist()]


def test_a_time_out_even_as_the_clock_wraps(rig):
    rig.clock_offset = (1 << 32) - rig.core.cycles - 1000
    assert rig.status("run", 0, 1500) == "ERROR_TIMEOUT"
    rig.clock_offset = (1 << 32) - rig.core.cycles - 1000
    assert rig.status("run", 0, 100_000) == "OK"
    assert rig.status("start", 0, 10) == "OK"
    rig.core.run(20)
    assert rig.status("finish") == "ERROR_TIMEOUT"
    assert not rig.interrupt_is_high()
    assert_works(rig)


def test_memory_that_stops_answering(rig):
    rig.core.freeze(after_cycles=300)
    assert rig.status("run", 0, 5000) == "ERROR_TIMEOUT"
    assert rig.status("run", 0, 5000) == "ERROR_STUCK"
    rig.core.freeze(0)
    assert_works(rig)


@pytest.mark.parametrize("acknowledged", [False, True])
def test_a_reset_from_outside(rig, acknowledged):
    assert rig.status("start", 0, LONG_US) == "OK"
    rig.core.write_register(Register.SOFT_RESET, 1)
    rig.core.run(1000)
    rig.core.write_register(Register.ACKNOWLEDGE, acknowledged)
    assert rig.status("finish") == "ERROR_STOPPED"
    assert_works(rig)


def test_opening_stops_what_earlier_firmware_left_running(rig):
    assert rig.status("start", 0, LONG_US) == "OK"
    assert rig.status("open") == "OK"
    assert_works(rig)


def test_every_status_has_its_name_and_a_test(rig):
    header = (Path(__file__).parents[2] / "host/c/polaris_runtime.h").read_text()
    names = re.findall(r"^    (POLARIS_(?:OK|RUNNING|ERROR_\w+))", header, re.M)
    assert [rig.call("status_name", number) for number in range(len(names))] == names
    assert [x for x in names if f'"{x.removeprefix("POLARIS_")}"' not in Path(__file__).read_text()] == []
