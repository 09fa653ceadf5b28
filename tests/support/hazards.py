"""Finds commands that may run together and touch the same byte, with one of them writing.

It shares nothing with the scheduler. The bytes come from the commands' own fields, not from the spans that
kernels declare, and the order comes from the waits in the headers.
"""

from collections import defaultdict

import numpy as np

from polaris.isa import Engine, Load, Matrix, Result, Space, Store
from polaris.isa.commands import PARAMETER_WORDS
from polaris.isa.vector import ADDRESS_BITS, PAGE_WORDS, STEP_BYTES, Element, Form, Step, Stream

ELEMENT_BYTES = dict(zip(Element, (1, 1, 2, 2, 4), strict=True))


def find(program):
    """A description of each hazard in a program."""
    footprints = Footprints(program)
    return [hazard for job in program.jobs for hazard in in_job(job.commands, footprints)]


def in_job(job, footprints):
    # For each command of each engine: how many commands of every engine have surely retired when it starts.
    retired = {engine: [dict.fromkeys(Engine, 0)] for engine in Engine}
    latest = defaultdict(Latest)
    for header, command in job:
        engine, known = command.ENGINE, dict(retired[command.ENGINE][-1])
        for other in Engine:
            count = getattr(header, f"after_{other.name.lower()}")
            assert count < len(retired[other]), "a wait points forwards"
            earlier = retired[other][count] | {other: count}
            known = {each: max(known[each], earlier[each]) for each in Engine}
        retired[engine].append(known)
        number, (reads, writes) = len(retired[engine]) - 1, footprints(command)

        # An engine's own reads and writes stay in order, but for a read that overtakes an earlier write.
        others = [other for other in Engine if other != engine]
        for accesses, rivals in (
            (reads, [("write", other) for other in Engine]),
            (writes, [(kind, other) for kind in ("read", "write") for other in others]),
        ):
            for space, addresses in accesses:
                for kind, other in rivals:
                    if (rival := latest[space, kind, other].among(addresses)) > known[other]:
                        yield f"{engine.name} {number} may meet a {kind} of {other.name} {rival}: {command}"
        for kind, accesses in (("read", reads), ("write", writes)):
            for space, addresses in accesses:
                latest[space, kind, engine].mark(addresses, number)


class Latest:
    """The number of the latest command to touch each byte."""

    def __init__(self):
        self._numbers = np.zeros(0, np.int16)

    def among(self, addresses):
        return self._numbers[addresses[addresses < len(self._numbers)]].max(initial=0)

    def mark(self, addresses, number):
        if (needed := addresses.max(initial=0) + 1) > len(self._numbers):
            self._numbers = np.pad(self._numbers, (0, 2 * needed - len(self._numbers)))
        self._numbers[addresses] = number


def grid(start, *loops):
    """Every distinct address of nested loops, each a count and a stride."""
    addresses = np.atleast_1d(start)
    for count, stride in loops:
        addresses = np.unique(np.add.outer(addresses, np.arange(count) * stride))
    return addresses


class Footprints:
    """Gives the bytes that each command reads and writes, in program order, as (space, addresses) pairs."""

    def __init__(self, program):
        self._side, self._constants = program.config.bus_bytes, program.constants
        self._steps = bytearray(1 << 12)

    def __call__(self, command):
        if isinstance(command, Load | Store):
            return self._transfer(command)
        return self._matrix(command) if isinstance(command, Matrix) else self._vector(command)

    def _transfer(self, c):
        device = grid(c.device_address, (c.rows, c.device_stride), (c.row_bytes, 1))
        chip = grid(c.chip_address, (c.rows, c.chip_stride), (c.row_bytes, 1))
        if isinstance(c, Store):
            return [(Space.TRACE if c.trace else Space.SCRATCHPAD, chip)], [(f"base {c.base}", device)]
        if c.indexed:
            table = c.device_address + np.arange(c.offset_limit + c.row_bytes - 1)
            return [(f"base {c.base}", table), (Space.OFFSETS, np.arange(4 * c.rows))], [(c.space, chip)]
        if c.space == Space.VECTOR_PROGRAM:
            np.frombuffer(self._steps, np.uint8)[chip] = [self._constants[at] for at in device]
        return [(f"base {c.base}", device)], [(c.space, chip)]

    def _matrix(self, c):
        side, groups = self._side, -(-c.channels // self._side)
        stack = 3 if c.stacked else 1
        down = (c.rows, c.row_hop * c.row_stride), (stack, c.row_stride), (c.kernel_rows, c.kernel_row_stride)
        rows = grid(c.row_start, *down)
        along = [(c.columns, c.hop * c.column_stride), (c.depth, c.column_stride if c.depthwise else 1)]
        columns = grid(c.column_start, (c.kernel_columns, c.kernel_column_stride), *along)
        rows, columns = (
            x[(x >= 0) & (x < limit)] for x, limit in ((rows, c.row_limit), (columns, c.column_limit))
        )
        inputs = grid(
            np.add.outer(rows, columns).ravel() + c.input_address, (c.channels if c.depthwise else 1, 1)
        )

        taps, firsts = (
            stack * c.kernel_rows * c.kernel_columns,
            grid(c.weight_address, (groups, c.weight_group_stride)),
        )
        if c.transposed:
            counts = np.minimum(c.channels - side * np.arange(groups), side)
            passes = taps * -(-c.depth // side), 1
            words = np.hstack(
                [grid(at, (n, c.weight_stride), passes) for at, n in zip(firsts, counts, strict=False)]
            )
        else:
            words = grid(firsts, (taps * c.depth, c.weight_stride))
        reads = [(Space.SCRATCHPAD, inputs), (Space.WEIGHTS, grid(words * side, (side, 1)))]
        if c.result == Result.KEEP:
            return reads, []

        parameters = grid(c.parameter_address, (groups, c.parameter_stride))
        used_words = 4 if c.result == Result.WORDS else PARAMETER_WORDS
        reads.append((Space.WEIGHTS, grid(parameters * side, (used_words * side, 1))))
        if c.result == Result.TABLE:
            reads.append((Space.ACTIVATION_TABLE, np.arange(256 * side)))
        pixel = c.channels * (4 if c.result == Result.WORDS else 1), 1
        outputs = grid(
            c.output_address, (c.rows, c.output_row_stride), (c.columns, c.output_column_stride), pixel
        )
        return reads, [(Space.SCRATCHPAD, outputs)]

    def _vector(self, c):
        program = np.arange(c.first_step * STEP_BYTES, (c.last_step + 1) * STEP_BYTES)
        reads, writes = [(Space.VECTOR_PROGRAM, program)], []
        for at in range(c.first_step, c.last_step + 1):
            step = Step.unpack(int.from_bytes(self._steps[at * STEP_BYTES :][:STEP_BYTES], "little"))
            looped = c.first_loop_step <= at <= c.last_loop_step
            if step.loads:
                reads.append((Space.SCRATCHPAD, self._stream(c, step.source, looped)))
            if step.stores:
                writes.append((Space.SCRATCHPAD, self._stream(c, step.target, looped)))
            if step.form == Form.LOOK_UP:
                reads.append(
                    (Space.VECTOR_TABLE, grid(step.b_constant * 4 * PAGE_WORDS, (4 * PAGE_WORDS, 1)))
                )
        return reads, writes

    @staticmethod
    def _stream(c, number, looped):
        s = Stream.unpack(getattr(c, f"stream{number}"))
        row = (c.beats - 1) * s.beat_jump + s.row_jump
        plane = (c.rows - 1) * row + (c.beats - 1) * s.beat_jump + s.plane_jump
        taps = [(c.taps, s.tap_jump), (c.tap_rows, (c.taps - 1) * s.tap_jump + s.tap_row_jump)] * looped
        starts = grid(s.address, (c.rows, row), (c.planes, plane), *taps)
        full, last = (ELEMENT_BYTES[s.element] * (1 if s.broadcast else n) for n in (c.lanes, c.last_lanes))
        beats = grid(starts, (c.beats - 1, s.beat_jump), (full, 1))
        return np.hstack([beats, grid(starts + (c.beats - 1) * s.beat_jump, (last, 1))]) % (1 << ADDRESS_BITS)
