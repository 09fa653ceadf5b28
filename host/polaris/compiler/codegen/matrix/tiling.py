"""Chooses the size of a convolution's commands, by estimating the cycles of every likely size."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from polaris._errors import OutOfMemoryError
from polaris.compiler.allocator import round_up
from polaris.compiler.codegen.matrix.convolution import Convolution
from polaris.compiler.codegen.program import Program
from polaris.compiler.schedule.depthwise import Filter, Stack, is_quicker_stacked
from polaris.compiler.view import View
from polaris.ir.window import Window
from polaris.isa import Config, Load, Matrix
from polaris.isa.commands import PARAMETER_WORDS
from polaris.isa.config import STACKED_ROWS
from polaris.isa.timing import draining_cycles, passing_cycles

_SIZES = (512, 384, 256, 192, 128, 96, 64, 48, 32, 24, 16, 12, 8, 6, 4, 3, 2, 1)
WEIGHT_BLOCKS = 3
"""One in use, one being loaded, and one to hide the memory's latency between the two."""
_BURST_CYCLES = 2.3
"""The least that a row of a transfer costs: 16 reads in flight share a latency of some 36 cycles."""
_HIDDEN_WORDS = 1024
"""An input on the chip comes from an earlier layer, behind which about so many of the first weights load."""
_TRAFFIC_WEIGHT = 0.1
"""Traffic that hides behind the array still counts a little, since many memories are slower than the bus."""


class Tiling(NamedTuple):
    """The most that one command covers."""

    rows: int
    columns: int
    channels: int
    kernel_rows: int
    kernel_columns: int
    depth: int


class Order(NamedTuple):
    """for each run of tiles:  for each run of chunks:  for each tile:  for each chunk.

    A *tile* is some pixels, and a *chunk* some channels. Whatever a run covers stays on the chip meanwhile.
    """

    tiles: int
    chunks: int


class Problem(NamedTuple):
    """All that the choice depends on."""

    config: Config
    bytes_per_cycle: float
    window: Window
    images: int
    channels: int
    depth: int
    depthwise: bool
    stacked: bool
    taps_adjoin: bool
    limbs: tuple[int, int]
    terms: int
    result_bytes: int
    weights_scattered: bool
    """Weights come from an array that has a row for each depth, not from a constant laid out to suit."""
    weights_stay: bool
    """Other bands of this layer must find its weights, so their blocks must not depend on the band."""
    chip_strides: tuple[int, ...] | None
    """The strides of the input's rows and columns, if it is on the chip."""
    input_room: int
    output_room: int | None
    """Bytes of the scratchpad for staging. None if the output is on the chip."""

    @staticmethod
    def of(program: Program, layer: Convolution, input_room: int, output_room: int) -> "Problem":
        x, w, out = layer.inputs[0].data, layer.weights[0].data, layer.out
        return Problem(
            config=program.config,
            bytes_per_cycle=program.target.memory_timing.bytes_per_cycle,
            window=layer.window,
            images=out.shape[0],
            channels=out.shape[3],
            depth=layer.depth,
            depthwise=layer.depthwise,
            stacked=layer.depthwise
            and layer.window.down.kernel % STACKED_ROWS == 0
            and is_quicker_stacked(layer.window, program.config),
            taps_adjoin=layer.taps_adjoin,
            limbs=(len(layer.inputs), len(layer.weights)),
            terms=len(layer.terms),
            result_bytes=out.dtype.itemsize,
            weights_scattered=isinstance(w, View) and w.strides[0] == 1,
            weights_stay=program.keeps_weights and not isinstance(w, View),
            chip_strides=x.strides[1:3] if x.on_chip else None,
            input_room=input_room,
            output_room=None if out.on_chip else output_room,
        )


@functools.lru_cache(maxsize=1024)
def choose(problem: Problem) -> "Estimate":
    """The quickest tiling that fits."""
    side, most_pixels = problem.config.bus_bytes, problem.config.accumulator_rows
    height, width = problem.window.output
    kernels = list(_kernel_pieces(problem))
    groupings = _even_parts(_ceil(problem.channels, side), _SIZES[0])
    most_columns = most_pixels
    if problem.stacked:
        kernels, most_columns = kernels[:1], Stack.most_columns(problem.window, problem.config)
        if problem.window.down.kernel == STACKED_ROWS and problem.terms == problem.result_bytes == 1:
            most_pixels = _SIZES[0] * most_columns  # One pass needs no accumulators.
    if problem.weights_stay:
        kernels = kernels[:1]
        blocks = (Estimate(problem, Tiling(1, 1, groups * side, *kernels[0])) for groups in groupings)
        groupings = [next((block.groups for block in blocks if block.weights_fit()), 1)]
    fitting = []
    for columns in _even_parts(width, min(most_columns, most_pixels)):
        for rows, groups in itertools.product(_even_parts(height, most_pixels // columns), groupings):
            estimates = (Estimate(problem, Tiling(rows, columns, groups * side, *piece)) for piece in kernels)
            fitting += itertools.islice((estimate for estimate in estimates if estimate.fits()), 1)
    if not fitting and problem.weights_stay:
        return choose(problem._replace(weights_stay=False))
    if not fitting and problem.stacked:
        return choose(problem._replace(stacked=False))
    if not fitting:
        raise OutOfMemoryError("the scratchpad has no room left for a convolution's tiles")
    return min(fitting, key=lambda estimate: estimate.quickest[0])


class Estimate:
    """What a tiling needs of each memory, and roughly how long it takes."""

    def __init__(self, problem: Problem, tiling: Tiling) -> None:
        self.problem, self.tiling = problem, tiling
        down, across = problem.window
        self._side = problem.config.bus_bytes
        self.groups = tiling.channels // self._side
        self._channels = min(tiling.channels, problem.channels)
        height, width = problem.window.output
        self._tiles = problem.images * _ceil(height, tiling.rows) * _ceil(width, tiling.columns)
        self._chunks = _ceil(problem.channels, tiling.channels)
        self._pixels = tiling.rows * tiling.columns
        self._pieces = (
            _ceil(down.kernel, tiling.kernel_rows)
            * _ceil(across.kernel, tiling.kernel_columns)
            * _ceil(problem.depth, tiling.depth)
        )
        self._reach = (
            down.reach(tiling.rows, tiling.kernel_rows),
            across.reach(tiling.columns, tiling.kernel_columns),
        )
        self._pixel_bytes = self._channels if problem.depthwise else tiling.depth
        self._block = min(self._reach[0], down.size), min(self._reach[1], across.size)
        self.input_bytes = round_up(self._block[0] * self._block[1] * self._pixel_bytes, self._side)
        self.input_blocks = self._pieces * problem.limbs[0]
        """How many blocks of `input_bytes` each output needs."""
        self.output_bytes = round_up(self._pixels * self._channels * problem.result_bytes, self._side)
        self.packs_taps = problem.taps_adjoin and tiling.depth == problem.depth and not problem.depthwise

        taps = 1 if self.packs_taps else tiling.kernel_columns
        run = tiling.kernel_columns * tiling.depth // taps
        self._passes = tiling.kernel_rows * taps * _ceil(run, self._side)
        words = self._passes * (1 if problem.depthwise else self._side)
        self._weight_words = self.groups * (words + PARAMETER_WORDS)

    def weights_fit(self, blocks: int = WEIGHT_BLOCKS) -> bool:
        return blocks * self._weight_words * self._side <= self.problem.config.weight_bytes

    def fits(self) -> bool:
        problem, config = self.problem, self.problem.config
        strides = problem.chip_strides or (self._block[1] * self._pixel_bytes, self._pixel_bytes)
        offsets = [(reach - 1) * stride for reach, stride in zip(self._reach, strides, strict=True)]
        sums_stay = self._pieces * problem.terms > 1
        return (
            self.weights_fit(1 if problem.weights_stay else WEIGHT_BLOCKS)
            and not (sums_stay and self._pixels * self.groups > config.accumulator_rows)
            and max(offsets) < 1 << config.address_bits
            and (problem.chip_strides is not None or 2 * self.input_bytes <= problem.input_room)
            and (problem.output_room is None or 2 * self.output_bytes <= problem.output_room)
        )

    @functools.cached_property
    def quickest(self) -> tuple[float, Order]:
        """The best order of the loops, and its cycles."""
        options = ((self._cycles(*rounds), order) for order, *rounds in self._orders())
        return min(options, key=lambda option: option[0])

    def _orders(self) -> Iterator[tuple[Order, int, int]]:
        """Each order that is worth trying, with how often it loads all the weights, and all the input."""
        problem, tiles, chunks = self.problem, self._tiles, self._chunks
        room = problem.config.weight_bytes // (self._weight_words * self._side) - (not problem.weights_stay)
        held_chunks = room // (self._pieces * problem.limbs[1])
        is_reread = problem.chip_strides is None and not problem.depthwise
        held_tiles = problem.input_room // (self.input_bytes * self.input_blocks + 1) if is_reread else tiles
        yield Order(tiles, chunks), 1 if held_chunks >= chunks else tiles, 1 if held_tiles else chunks
        if held_chunks >= chunks or not held_chunks:
            return
        if held_tiles > 1:
            runs = _ceil(tiles, held_tiles - (held_tiles < tiles))
            yield Order(_ceil(tiles, runs), 1), runs, 1
        if 0 < held_tiles < tiles:
            runs = _ceil(chunks, held_chunks)
            yield Order(tiles, _ceil(chunks, runs)), 1, runs

    def _cycles(self, weight_rounds: int, input_rounds: int) -> float:
        problem, tiling, side = self.problem, self.tiling, self._side
        tiles, chunks, steps = self._tiles, self._chunks, self._pieces * problem.terms

        weights = self._moving(1, self._weight_words * side)
        if problem.weights_scattered:
            weights = self._moving(self._weight_words // self.groups, self._channels)
        weight_loads = chunks * self._pieces * problem.limbs[1] * weight_rounds

        block = input_loads = store = 0
        if problem.chip_strides is None:
            whole = problem.channels if problem.depthwise else problem.depth
            block = self._staging(self._block, problem.window.across.size, self._pixel_bytes, whole)
            input_loads = tiles * self.input_blocks * (chunks if problem.depthwise else input_rounds)
        if problem.output_room is not None:
            part, whole = (count * problem.result_bytes for count in (self._channels, problem.channels))
            store = self._staging((tiling.rows, tiling.columns), problem.window.across.outputs, part, whole)

        command_bytes = tiles * chunks * steps * Matrix.size_bytes() + weight_loads * Load.size_bytes()
        reading = command_bytes / problem.bytes_per_cycle + weight_loads * weights + input_loads * block
        writing = tiles * chunks * store
        moving = reading + writing if problem.bytes_per_cycle < side else max(reading, writing)
        whole_chunks, rest = divmod(_ceil(problem.channels, side), self.groups)
        computing = whole_chunks * self._chunk_cycles(self.groups) + self._chunk_cycles(rest)
        computing = tiles * (computing + chunks * steps)
        hidden_words = 0 if problem.chip_strides is None else _HIDDEN_WORDS
        ends = weights * max(1 - hidden_words / self._weight_words, 0) + block + store
        return max(computing, moving) + ends + _TRAFFIC_WEIGHT * (reading + writing)

    @functools.cached_property
    def paired(self) -> bool:
        """Whether groups go two at a time. A pair is slow to drain, so a single pass gains nothing."""
        can_pair = self.problem.config.arrays > 1 and self.groups > 1 and not self.problem.depthwise
        return can_pair and self._pair_cycles < 2 * self._single_cycles

    def _chunk_cycles(self, groups: int) -> int:
        if self.paired:
            return groups // 2 * self._pair_cycles + groups % 2 * self._single_cycles
        return groups * self._single_cycles

    @functools.cached_property
    def _single_cycles(self) -> int:
        return self._group_cycles(paired=False)

    @functools.cached_property
    def _pair_cycles(self) -> int:
        return self._group_cycles(paired=True)

    def _group_cycles(self, *, paired: bool) -> int:
        problem, tiling, side = self.problem, self.tiling, self._side
        passes, sweep = self._passes, self._pixels
        across = problem.window.across._replace(kernel=tiling.kernel_columns)
        if tiling.columns < across.outputs:
            across = across._replace(before=0)
        if problem.depthwise and (fir := Filter.along(across, problem.config)):
            passes, sweep = tiling.kernel_rows, tiling.rows * ((tiling.columns - 1) * fir.hop + fir.tail)
        command = passing_cycles(problem.config, passes, sweep, paired=paired)
        if problem.stacked:
            tile = problem.window.band(0, range(tiling.rows)).band(1, range(tiling.columns))
            command = Stack(tile, problem.config).cycles
        lanes = min(problem.config.requantizer_lanes, side // problem.result_bytes)
        beats = (problem.config.array_columns if paired else side) // lanes
        draining = draining_cycles(problem.config, self._pixels * beats) if beats > 1 else 0
        return max(command * self._pieces * problem.terms, draining)

    def _staging(self, block: tuple[int, int], width: int, pixel_bytes: int, whole_bytes: int) -> float:
        """Bus cycles to move some bytes of each pixel in a block of an image, commands included."""
        rows, columns = block
        command = Load.size_bytes() / self.problem.bytes_per_cycle
        if pixel_bytes < whole_bytes:
            return self._moving(rows * columns, pixel_bytes) + command * (
                min(block) if columns < width else 1
            )
        return self._moving(rows, columns * pixel_bytes) + command

    def _moving(self, rows: int, row_bytes: int) -> float:
        touched_bytes = row_bytes + (self._side if row_bytes % self._side else 0)
        return rows * max(touched_bytes / self.problem.bytes_per_cycle, _BURST_CYCLES)


def _kernel_pieces(problem: Problem) -> Iterator[tuple[int, int, int]]:
    """Ever smaller parts of the kernel: fewer rows, then fewer columns, then less depth."""
    side, most_taps = problem.config.bus_bytes, Matrix.highest("kernel_rows")
    across = problem.window.across
    filter_taps = problem.config.filter_taps
    filters = problem.depthwise and Filter.along(across._replace(kernel=filter_taps), problem.config)
    columns = _even_parts(across.kernel, filter_taps if filters else most_taps)
    words = _ceil(problem.depth, side)
    for rows in _even_parts(problem.window.down.kernel, most_taps):
        yield rows, columns[0], problem.depth
    for fewer in columns[1:]:
        yield 1, fewer, problem.depth
    for fewer in _even_parts(words, min(words - 1, _SIZES[0])) if words > 1 else ():
        yield 1, 1, fewer * side


def _even_parts(total: int, most: int) -> list[int]:
    """A spread of sizes up to `most`, largest first, each of which cuts `total` into nearly equal parts."""
    return sorted({_ceil(total, _ceil(total, min(size, most))) for size in _SIZES}, reverse=True)


def _ceil(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)
