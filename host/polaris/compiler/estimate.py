"""Estimates a program's cycles, by playing its commands through a model of the sequencer and the engines."""

from collections import Counter

from polaris.compiler.codegen.program import Listing, Program
from polaris.compiler.target import Target
from polaris.isa import Command, Config, Engine, Matrix, Result, Vector
from polaris.isa.commands import PARAMETER_WORDS, Transfer
from polaris.isa.timing import LATENCY_CYCLES, QUEUE_WORDS
from polaris.isa.vector import sweep_cycles


def estimate_cycles(program: Program) -> dict[int, int]:
    """For each layer, what the core's trace would give it. The last gets what follows the last stamp."""
    cycles = Counter[int]()
    for job in program.jobs:
        ends = _retirements(job, program.target)
        stamps = sorted((end, header.stamp) for end, (header, _) in zip(ends, job.commands, strict=True))
        stamps = [(end, job.traced[stamp - 1]) for end, stamp in stamps if stamp]
        before = 0
        for end, layer in [*stamps, (max(ends, default=0), stamps[-1][1] if stamps else 0)]:
            cycles[layer] += round(end) - before
            before = round(end)
    return cycles


def _retirements(job: Listing, target: Target) -> list[float]:
    config, timing = target.config, target.memory_timing
    is_shared = timing.bytes_per_cycle < config.bus_bytes
    starts: dict[Engine, list[float]] = {engine: [] for engine in Engine}
    retired = {engine: [0.0] for engine in Engine}
    free = dict.fromkeys(Engine, 0.0)
    fetched, ends = float(timing.latency_cycles), []
    for header, command in job.commands:
        engine = command.ENGINE
        queued = QUEUE_WORDS[engine] * config.bus_bytes * 3 // 4 // command.size_bytes()
        if len(starts[engine]) >= queued:
            fetched = max(fetched, starts[engine][-queued] + timing.latency_cycles)
        fetching = command.size_bytes() / timing.bytes_per_cycle
        fetched += fetching
        free[Engine.LOAD] += fetching
        waits = (header.after_load, header.after_matrix, header.after_vector, header.after_store)
        start = max(fetched, free[engine], *(retired[e][n] for e, n in zip(Engine, waits, strict=True)))
        busy = _busy_cycles(command, target)
        free[engine] = start + busy
        latency = LATENCY_CYCLES[engine] + (timing.latency_cycles if engine == Engine.LOAD else 0)
        if engine == Engine.MATRIX:
            latency += 2 * config.bus_bytes
        if engine == Engine.STORE and is_shared:
            free[Engine.LOAD] += busy
        starts[engine].append(start)
        retired[engine].append(start + busy + latency)
        ends.append(retired[engine][-1])
    return ends


def _busy_cycles(command: Command, target: Target) -> float:
    if isinstance(command, Transfer):
        side = target.config.bus_bytes
        beats = (
            command.row_bytes + (side - 1 if command.rows > 1 else 0) * bool(command.row_bytes % side)
        ) / side
        return command.rows * max(beats * side / target.memory_timing.bytes_per_cycle, 2.3)
    if isinstance(command, Matrix):
        return _matrix_cycles(command, target.config)
    assert isinstance(command, Vector)
    return _vector_cycles(command)


def _matrix_cycles(command: Matrix, config: Config) -> int:
    side, pixels = config.bus_bytes, command.rows * command.columns
    passes = command.kernel_rows * command.kernel_columns * -(-command.depth // side)
    sweep = command.rows * ((command.columns - 1) * command.hop + command.tail)
    group = (passes - 1) * max(sweep, side) + max(sweep, side + PARAMETER_WORDS)
    lanes = min(config.requantizer_lanes, side // 4 if command.result == Result.WORDS else side)
    draining = pixels * side // lanes if command.result != Result.KEEP else 0
    return -(-command.channels // side) * max(group, draining)


def _vector_cycles(command: Vector) -> int:
    beats = command.beats * command.rows * command.planes
    run = command.beats if command.hold else beats
    strips = -(-run // command.strip_beats) * (beats // run)
    sweep = max(command.strip_beats, sweep_cycles(command.floating))
    looped = command.last_loop_step - command.first_loop_step + 1
    others = command.last_step - command.first_step + 1 - looped
    turn = max(command.strip_beats, sweep_cycles(command.floating, accumulates=command.accumulates))
    tap = (looped - command.hold) * turn + command.hold
    return strips * (others * sweep + command.taps * command.tap_rows * tap)
