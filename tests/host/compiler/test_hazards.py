"""No two commands that may run together touch the same bytes with one writing."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given

from polaris import Config, Quant, ops
from polaris.compiler.codegen import copy
from polaris.compiler.codegen.hazards import HazardTracker
from polaris.compiler.codegen.program import Program
from polaris.compiler.target import Target
from polaris.compiler.view import Span
from polaris.isa import Engine, Header, Space
from polaris.runtime.device import Device
from tests.support import hazards
from tests.support.cases import floats_of, pick, rngs

WAITS = {engine: f"after_{engine.name.lower()}" for engine in Engine}
BYTES = Quant(0.1)


@dataclasses.dataclass
class Touch:
    """Stands for a command."""

    ENGINE: Engine
    reads: list[Span]
    writes: list[Span]

    def footprint(self):
        return [[(s.space, np.arange(s.start, s.stop)) for s in spans] for spans in (self.reads, self.writes)]


@given(rng=rngs)
def test_random_accesses(rng):
    def spans():
        starts = rng.integers(0, 60, rng.integers(3)).tolist()
        return [Span(pick(rng, [None, Space.SCRATCHPAD]), at, at + int(rng.integers(12))) for at in starts]

    scheduler, job = HazardTracker(), []
    for _ in range(200):
        command = Touch(pick(rng, list(Engine)), spans(), spans())
        waits = scheduler.add(command.ENGINE, command.reads, command.writes)
        job.append((Header(opcode=command.ENGINE, **{WAITS[e]: n for e, n in waits.items()}), command))
    assert list(hazards.in_job(job, Touch.footprint)) == []


def test_commands_that_share_nothing_do_not_wait():
    scheduler = HazardTracker()
    for at, engine in enumerate([*Engine] * 3):
        waits = scheduler.add(engine, [Span(None, 0, 8)], [Span(None, 8 + at, 9 + at)])
        assert not any(waits.values())


@pytest.mark.parametrize("engine", [Engine.LOAD, Engine.STORE])
def test_the_check_sees_a_missing_wait(engine):
    program = Program(Target.benchmark(Config.load("m16")))
    copy.copy(program, *(program.temporary([100_000], np.int8) for _ in range(2)))
    assert hazards.find(program) == []
    (job,) = program.jobs
    job.commands = [(dataclasses.replace(header, **{WAITS[engine]: 0}), c) for header, c in job.commands]
    assert hazards.find(program)


def some_operation(ctx, rng):
    """Runs an operation that takes several tiles, on whatever memory holds."""

    def new(*shape, dtype=None):
        return ctx.empty(shape, dtype, None if dtype else BYTES)

    m, k, n = (pick(rng, [1, 9, 70, 300, 700]) for _ in range(3))
    side, depth, taps = pick(rng, [7, 30, 60]), pick(rng, [3, 16, 50]), pick(rng, [1, 3, 5])
    dtype, precision = pick(rng, [*floats_of(ctx), np.int8, np.int16]), pick(rng, ["ieee", "fast"])
    options = {"stride": pick(rng, [1, 2]), "padding": "same"}
    image, layout = new(1, side, side, depth), pick(rng, ["nhwc", "nchw"])
    operations = [
        lambda: ops.matmul(new(m, k), pick(rng, [new(k, n), new(n, k).T]), out_quant=BYTES),
        lambda: ops.matmul(
            new(m, k, dtype=dtype), new(k, 40, dtype=dtype), activation="relu", precision=precision
        ),
        lambda: ops.conv2d(
            image, new(40, taps, taps, depth), new(40, dtype=np.int32), out_quant=BYTES, **options
        ),
        lambda: ops.conv2d(image, new(depth, taps, taps, 1), groups=depth, out_quant=BYTES, **options),
        lambda: ops.conv2d(
            new(1, 9, 9, 9, dtype=dtype), new(side, 9, 9, 9, dtype=dtype), layout=layout, **options
        ),
        lambda: ops.pool2d(image, pick(rng, ["max", "avg"]), taps, layout=layout, **options),
        lambda: new(m, n) + pick(rng, [new(n), new(m, 1), new(n, m).T]),
        lambda: pick(rng, [ops.sum, ops.argmax])(new(m, n, dtype=dtype), pick(rng, [0, 1, None])),
        lambda: ops.softmax(new(m, n)),
        lambda: ops.pad(new(m, n, dtype=dtype).T, 3),
    ]
    pick(rng, operations)()


@pytest.mark.parametrize("count", [40, pytest.param(1000, marks=pytest.mark.long)])
def test_the_kernels_commands(each_ctx, monkeypatch, count):
    """Only plans. A kernel that declares too few bytes to the scheduler fails here."""
    engines, link = set(), Program.link

    def checked_link(program):
        assert hazards.find(program) == []
        engines.update(command.ENGINE for job in program.jobs for _, command in job.commands)
        return link(program)

    monkeypatch.setattr(Program, "link", checked_link)
    monkeypatch.setattr(Device, "run", lambda *args, **options: None)
    for seed in range(count):
        some_operation(each_ctx, np.random.default_rng(seed))
    assert engines == set(Engine)
