"""What a command takes if it runs alone, and how hard it uses what the engines share."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from polaris.compiler.target import Target
from polaris.isa import Command, Config, Engine, Load, Matrix, Result, Space, Store, Vector
from polaris.isa import timing as core
from polaris.isa.commands import Transfer
from polaris.isa.config import STACKED_ROWS
from polaris.isa.vector import ADDRESS_BITS, Stream, sweep_cycles

Port = tuple[str, int]
"""A bank of the scratchpad has one port to "read" and one to "write"."""


class Demand(NamedTuple):
    cycles: float
    """Until its engine can begin the next command."""
    latency: float
    """From then until it retires."""
    ports: Mapping[Port, float]
    """The share of `cycles` in which it needs each."""
    burst_cycles: float = 0
    """How long a transfer holds the memory at a time."""


def demand_of(command: Command, target: Target) -> Demand:
    if isinstance(command, Transfer):
        return _transfer(command, target)
    if isinstance(command, Matrix):
        return _matrix(command, target.config)
    assert isinstance(command, Vector)
    return _vector(command, target.config)


class _Accesses:
    """Counts the words that a command reads and writes in each bank."""

    def __init__(self, config: Config) -> None:
        self._bank_bytes = config.bank_bytes
        self._words: dict[Port, float] = defaultdict(float)

    def add(self, kind: str, words: float, first: int, reach: int) -> None:
        """Spreads them evenly over `reach` bytes from `first`, which may go backwards."""
        start, stop, size = first + min(reach, 0), first + max(reach, 0) + 1, self._bank_bytes
        for bank in range(start // size, (stop - 1) // size + 1):
            inside = min(stop, (bank + 1) * size) - max(start, bank * size)
            self._words[kind, bank] += words * inside / (stop - start)

    def demand(self, cycles: float, latency: float) -> Demand:
        return Demand(cycles, latency, {port: words / cycles for port, words in self._words.items()})


def _transfer(command: Transfer, target: Target) -> Demand:
    side, memory = target.config.bus_bytes, target.memory_timing
    if command.rows > 1 and command.device_stride % side:
        beats = (command.row_bytes + side - 1) / side  # The average over all alignments.
    else:
        beats = -(-(command.device_address % side + command.row_bytes) // side)
    row_cycles = max(beats * side / memory.bytes_per_cycle, core.ROW_CYCLES)
    latency = core.LATENCY_CYCLES[command.ENGINE]
    accesses = _Accesses(target.config)
    reach = (command.rows - 1) * command.chip_stride + command.row_bytes - 1
    if not isinstance(command, Load):
        if isinstance(command, Store) and command.trace:
            row_cycles = max(row_cycles, beats * (side // 4 + core.TRACE_WORD_CYCLES))
        else:
            accesses.add("read", command.rows * beats, command.chip_address, reach)
        if memory.is_narrow(target.config):
            row_cycles += core.WRITE_CYCLES
    else:
        latency += memory.latency_cycles
        row_cycles = max(row_cycles, (memory.latency_cycles + core.REQUEST_CYCLES) / core.OPEN_READS)
        if command.space == Space.SCRATCHPAD:
            accesses.add("write", command.rows * beats, command.chip_address, reach)
    demand = accesses.demand(max(command.rows * row_cycles, _dispatching(command, side)), latency)
    return demand._replace(burst_cycles=row_cycles / (1 + (beats - 1) / core.BURST_WORDS))


def _dispatching(command: Command, side: int) -> int:
    """The sequencer puts a command together a word at a time."""
    return command.size_bytes() // side + core.DISPATCH_CYCLES


def _matrix(command: Matrix, config: Config) -> Demand:
    side, pixels = config.bus_bytes, command.rows * command.columns
    passes = command.kernel_rows * command.kernel_columns * -(-command.depth // side)
    pitch = (command.columns - 1) * command.hop + command.tail
    rows = (command.rows - 1) * command.row_hop + (STACKED_ROWS if command.stacked else 1)
    sweep = rows * pitch
    lanes = min(config.requantizer_lanes, side // 4 if command.result == Result.WORDS else side)

    # If a pixel's results take several beats, the next group's last pass waits until they have all left.
    cycles = writes = beats = computing = draining = 0
    latency = core.LATENCY_CYCLES[Engine.MATRIX] + core.array_cycles(config)
    width = config.array_columns if command.paired else side
    whole_groups, rest = divmod(command.channels - 1, width)
    for groups, channels in ((whole_groups, width), (1, rest + 1)):
        beats = -(-channels // lanes)
        computing = core.passing_cycles(
            config, passes, sweep, paired=channels > side, pitch=pitch if command.stacked else 0
        )
        draining = core.draining_cycles(config, max(pixels * beats, sweep)) if beats > 1 else 0
        cycles += groups * max(computing, draining)
        writes += groups * pixels * beats
    latency += max(pixels * beats - sweep, 0)
    latency -= max(draining - computing, 0)  # The last group's wait is the next command's to bear.
    if command.depthwise:
        cycles += command.depth - command.tail  # The last pixel has no next row to share its words with.

    accesses = _Accesses(config)
    first = command.input_address + max(command.row_start, 0) + max(command.column_start, 0)
    reach = (rows - 1) * command.row_stride + (command.kernel_rows - 1) * command.kernel_row_stride
    reach += (command.columns - 1) * command.hop * command.column_stride
    accesses.add("read", (whole_groups + 1) * passes * sweep, first, reach)
    if command.result != Result.KEEP:
        reach = (command.rows - 1) * command.output_row_stride
        reach += (command.columns - 1) * command.output_column_stride
        accesses.add("write", writes, command.output_address, reach)
    return accesses.demand(max(cycles, _dispatching(command, side)), latency)


def _vector(command: Vector, config: Config) -> Demand:
    beats = command.beats * command.rows * command.planes
    run = command.beats if command.hold else beats
    strips = -(-run // command.strip_beats) * (beats // run)
    sweep = max(command.strip_beats, sweep_cycles(command.floating))
    looped = command.last_loop_step - command.first_loop_step + 1
    others = command.last_step - command.first_step + 1 - looped
    turn = max(command.strip_beats, sweep_cycles(command.floating, accumulates=command.accumulates))
    taps = command.taps * command.tap_rows
    strip = others * sweep + taps * ((looped - command.hold) * turn + command.hold)
    strip -= sweep - command.strip_beats  # The last step stores, so it need not wait for a register.

    accesses = _Accesses(config)
    streams = [command.stream0, *filter(None, (command.stream1, command.stream2, command.stream3))]
    *read, written = streams  # The compiler puts the output last.
    for kind, packed in (*(("read", packed) for packed in read), ("write", written)):
        stream = Stream.unpack(packed)
        moves = kind == "read" and (stream.tap_jump or stream.tap_row_jump)
        is_held = command.hold and not stream.beat_jump
        words = (strips if is_held else beats) * (taps if moves else 1)
        accesses.add(kind, words, stream.address, _reach(command, stream))
    filling = core.VECTOR_CYCLES + sweep_cycles(command.floating)
    return accesses.demand(strips * strip + filling, core.LATENCY_CYCLES[Engine.VECTOR])


def _reach(command: Vector, stream: Stream) -> int:
    """Bytes from a stream's first beat to its last."""

    def moved(*loops: tuple[int, int]) -> int:
        total = 0
        for count, jump in loops:
            total = total * count + jump * (count - 1)
        return total

    total = moved(
        (command.beats, stream.beat_jump),
        (command.rows, stream.row_jump),
        (command.planes, stream.plane_jump),
    )
    total += moved((command.taps, stream.tap_jump), (command.tap_rows, stream.tap_row_jump))
    return (stream.address + total) % (1 << ADDRESS_BITS) - stream.address
