"""Chooses the size of a task's tiles, from an estimate of the cycles that each size would take."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from polaris._errors import OutOfMemoryError
from polaris.compiler.allocator import round_up
from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.vector.loop_nest import COMMAND_CYCLES, MAX_COUNT, TAP_AXES
from polaris.compiler.codegen.vector.staging import Footprint
from polaris.compiler.codegen.vector.task import Operands, Task
from polaris.compiler.view import View
from polaris.isa import Config, Space

Shape: TypeAlias = tuple[int, ...]

_SLICE_CYCLES = 3200
"""Element-wise work on the chip is cut into commands about this long, so that it can start before its
producer ends, and its consumer likewise. Shorter ones would lose over 2% to `COMMAND_CYCLES`."""

_LATENCY_CYCLES = 60
"""Roughly how long after a command's waits are over the first bytes of a transfer arrive."""

_FREE_TILES, _HOST_CYCLES = 128, 1000
"""Past so many, a tile has a price for the host's work: of sizes about as quick, the largest wins."""

_LEAST_SAVING = 0.1
"""The share of the room that a cut counts as saving, at least. An array's first cut saves none, as it then
has two buffers, but the next one will."""

_LEAST_GAIN = 0.003
"""The share of the cycles that another size must save, for the search to go on."""

_LONG_CYCLES = 2_000_000
"""Work this long repays a wider search."""


class Option(NamedTuple):
    """A size of tile, and what it would take."""

    tile: Shape
    buffers: list[list[int]]
    """For each view that is read and then each output, the sizes of its buffers."""
    partial_bytes: int
    """For the results so far, if a reduction takes several tiles."""
    lanes: int
    tile_cycles: float
    cycles: float

    @property
    def size_bytes(self) -> int:
        return sum(map(sum, self.buffers)) + self.partial_bytes


def choose(program: Program, task: Task, operands: Operands) -> Option:
    """Halves one axis after another until the buffers fit, and then trades axes while that saves time."""
    config, room_bytes = program.config, program.scratchpad.room_bytes
    budget_bytes = max(room_bytes - config.bank_bytes, room_bytes * 3 // 4)
    estimate = functools.cache(functools.partial(_estimate, config, task, operands))
    best = whole = estimate(_largest(operands))
    if not whole.size_bytes:
        return whole if task.reduction else _sliced(whole)

    while best.size_bytes > budget_bytes:
        options = [estimate(tile) for tile in _nearby(operands, best, whole, (2,), ())]
        if not options:
            raise OutOfMemoryError(f"the scratchpad has {room_bytes} bytes free, too few for any tile")
        best = min(options, key=functools.partial(_price, best))
    while best.tile_cycles > 4 * COMMAND_CYCLES:
        factors = (1.5, 2, 4) if best.cycles > _LONG_CYCLES else (2,)
        options = map(estimate, _nearby(operands, best, whole, factors, factors))
        fitting = (option for option in options if option.size_bytes <= budget_bytes)
        quickest = min(fitting, key=lambda option: option.cycles, default=best)
        if quickest.cycles > (1 - _LEAST_GAIN) * best.cycles:
            break
        best = quickest
    return best


def partial_results(task: Task, operands: Operands, address: int, tile: Shape) -> View:
    """Where a tile keeps its results from one piece of a reduction to the next."""
    view = View.packed(Space.SCRATCHPAD, address, tile[: operands.kept], task.term_dtype(operands.inputs))
    return replace(view, shape=tile, strides=view.strides + (0,) * operands.tap_axes)


def _largest(operands: Operands) -> Shape:
    """The most that a command's loops can count."""
    tile = [_even(count, MAX_COUNT) for count in operands.shape]
    for axis in sorted(range(operands.kept, len(tile)), key=lambda axis: -tile[axis])[TAP_AXES:]:
        tile[axis] = 1
    return tuple(tile)


def _sliced(whole: Option) -> Option:
    slices = round(whole.tile_cycles / _SLICE_CYCLES)
    if slices < 2:
        return whole
    first, *rest = whole.tile
    return whole._replace(tile=(round_up(-(-first // slices), 1 if rest else whole.lanes), *rest))


def _nearby(
    operands: Operands, old: Option, whole: Option, shrinks: Sequence[float], growths: Sequence[float]
) -> Iterator[Shape]:
    """Tiles with one axis shorter by one of `shrinks`, or one longer by one of `growths`, or both."""

    def resized(axis: int, most: float) -> int:
        count = _even(operands.shape[axis], math.ceil(most))
        full = round_up(count, whole.lanes)
        return full if axis == operands.kept - 1 and full < 2 * count - 1 else count

    shorter, longer = [{}], [{}]
    for axis, (count, limit) in enumerate(zip(old.tile, whole.tile, strict=True)):
        if count > 1:
            shorter += [{axis: resized(axis, count / factor)} for factor in shrinks]
        if count < limit:
            longer += [{axis: min(resized(axis, count * factor), limit)} for factor in growths]
    for less, more in itertools.product(shorter, longer):
        if less.keys() != more.keys():
            yield tuple((less | more).get(axis, count) for axis, count in enumerate(old.tile))


def _estimate(config: Config, task: Task, operands: Operands, tile: Shape) -> Option:
    inputs, outputs, start, tap_axes = operands
    counts = [-(-count // step) for count, step in zip(operands.shape, tile, strict=True)]
    tiles, pieces, reads = math.prod(counts), math.prod(counts[operands.kept :]), len(operands.read)

    staged, buffers, moves, edges = [], [], [0.0, 0.0], 0.0
    for number, view in enumerate([*operands.read, *outputs]):
        view, written = replace(view, shape=tile), number >= reads
        if view.on_chip:
            staged.append(view)
            buffers.append([])
            continue
        footprint = Footprint(view, tile, written=written)
        changing = [axis for axis, count in enumerate(counts) if count > 1 and view.strides[axis]]
        times = math.prod(counts[: changing[-1] + 1]) if changing else 1
        staged.append(footprint.staged)
        buffers.append([footprint.size_bytes(config.bus_bytes)] * min(times, 2))
        moves[written] += times * footprint.cycles(config.bus_bytes)
        edges += footprint.cycles(config.bus_bytes)

    one_tile = Operands(staged[: len(inputs)], staged[reads:], start and staged[len(inputs)], tap_axes)
    partial_bytes = 0
    if pieces > 1:
        partial = partial_results(task, operands, 0, tile)
        task, one_tile = task.unfinished, one_tile._replace(outputs=[partial], start=partial)
        partial_bytes = round_up(partial.span.stop, config.bus_bytes)
    plan = task.plan(config, one_tile)
    engines = [plan.cycles * tiles, *(cycles + tiles * _LATENCY_CYCLES for cycles in moves)]
    # The engines overlap, except while the first tile is loaded and the last stored. Traffic that hides
    # here counts a little, since a board's memory is slower.
    cycles = max(engines) + (sum(engines) - max(engines)) / tiles + sum(moves) / 20
    cycles += max(tiles - _FREE_TILES, 0) * _HOST_CYCLES
    return Option(tile, buffers, partial_bytes, plan.walk.lanes, max(plan.cycles, edges), cycles)


def _price(old: Option, new: Option) -> float:
    """The time that a smaller tile costs, for the room that it saves."""
    return (new.cycles - old.cycles) / max(math.log(old.size_bytes / new.size_bytes), _LEAST_SAVING)


def _even(count: int, most: int) -> int:
    """The length of the fewest, equal parts of at most `most`."""
    return -(-count // -(-count // most))
