"""The ways in which a depthwise layer can pass through the array, and what each takes.

A column of the array is an FIR filter of N taps, and a row of the kernel fills only a few of them. But in a
*strip* six pixels wide, swept row after row, the pixel below is just six taps further on. So 16 cells hold
all of a 3 x 3 kernel, and one pass gives four results for six reads, where three would take twelve:

    cell     0 1 2 3 4 5 6 7 8 9 10 11 12 13 14
    weight   a b c . . . d e f .  .  .  g  h  i

A command writes a result for each row that it reads, so its last rows are *waste*: their windows reach past
its end. The next command writes over them. The last of all *spill* past the end of the result, if that room
is free. Otherwise the result's last rows are computed again, a kernel row at a time.

Line buffers do the same for rows of any length, and with no waste: a pass is then *stacked*, and takes three
rows of the kernel. Strips remain for cores without them, for wider kernels, and for tiny images.
"""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

from polaris.ir.window import Window, WindowAxis
from polaris.isa import Config, Matrix
from polaris.isa.commands import LINE_LATENCY
from polaris.isa.config import STACKED_ROWS
from polaris.isa.timing import passing_cycles

_LEAST_GAIN = 0.1
"""The share of the cycles that strips must save, to be worth their larger weights and their commands."""
_MAX_STACKED_KERNEL = 9
"""Rows. A stacked kernel is never cut into pieces, and one so small always fits the weight buffer."""
_TYPICAL_GROUPS = 4
"""Groups of channels that share the cost of a command's end, where its last pixel reads every tap."""


class Filter(NamedTuple):
    """How a depthwise pass runs along a row as an FIR filter. See `isa.Matrix`."""

    hop: int
    tail: int

    @staticmethod
    def along(across: WindowAxis, config: Config) -> "Filter | None":
        """None if a pass for each tap is as quick, or the only way."""
        hop, rest = divmod(across.stride, across.dilation)
        if rest or not hop < across.kernel <= config.filter_taps:
            return None
        # Taps in the padding at a row's end can share their cycles with those at the next row's start.
        shared = min(across.before, across.after) // across.dilation
        return Filter(hop, across.kernel - min(max(shared, 0), across.kernel - 1))


class Stack(NamedTuple):
    """One tile of results, by stacked passes."""

    window: Window
    config: Config

    @staticmethod
    def is_possible(window: Window, config: Config) -> bool:
        down, across = window
        return bool(
            config.line_words
            and down.dilation == across.dilation == 1
            and down.stride <= Matrix.highest("row_hop")
            and across.stride <= 2
            and across.stride < across.kernel <= config.segment_cells
            and 1 < down.kernel <= _MAX_STACKED_KERNEL
        )

    @staticmethod
    def most_columns(window: Window, config: Config) -> int:
        return (config.line_words - window.across.kernel) // window.across.stride + 1

    @property
    def filter(self) -> Filter:
        """With a tail that makes a short row as long as the line buffers need."""
        fir = Filter.along(self.window.across, self.config)
        assert fir
        hops = (self.window.across.outputs - 1) * fir.hop
        return fir._replace(tail=max(fir.tail, self.config.segment_cells + LINE_LATENCY - hops))

    @property
    def cycles(self) -> int:
        """For one group of channels."""
        (down, across), (hop, tail) = self.window, self.filter
        pitch, passes = (across.outputs - 1) * hop + tail, -(-down.kernel // STACKED_ROWS)
        return passing_cycles(
            self.config, passes, down.reach(down.outputs, STACKED_ROWS) * pitch, pitch=pitch
        )


class Strips(NamedTuple):
    """Strips that run down an image."""

    window: Window
    turned: bool
    """Whether that image is the layer's own with rows and columns exchanged."""
    columns: int
    """Results across a strip."""
    pitch: int
    """Words read across a strip."""
    stacked: int
    """Rows of the kernel in a pass."""
    spills: bool

    @property
    def waste_rows(self) -> int:
        return self.stacked - 1

    @property
    def taps(self) -> int:
        """From a pass's first weight to its last."""
        return self.waste_rows * self.pitch + self.window.across.kernel

    @property
    def passes(self) -> WindowAxis:
        """How the passes slide down the image, each taken as the first row of the kernel that it holds."""
        down = self.window.down
        if down.stride > 1:
            return down._replace(kernel=down.stride)
        return down._replace(kernel=-(-down.kernel // self.stacked), dilation=self.stacked)

    def place_of(self, kernel_row: int) -> tuple[int, int]:
        """The pass that holds a row of the kernel, and the tap at which that starts."""
        if (stride := self.window.down.stride) > 1:
            return kernel_row % stride, kernel_row // stride * self.pitch
        return kernel_row // self.stacked, kernel_row % self.stacked * self.pitch

    def tiles(self, config: Config) -> list[range]:
        """The rows of each command down a strip, its waste included."""
        height = self.window.down.outputs + self.waste_rows - len(self.rest)
        most = config.accumulator_rows // self.columns
        starts = range(0, height - self.waste_rows, most - self.waste_rows)
        return [range(height)[start : start + most] for start in starts]

    @property
    def rest(self) -> range:
        """The rows that are left as waste."""
        return range(0) if self.spills else range(self.window.down.outputs)[-self.waste_rows :]

    def cycles(self, config: Config) -> int:
        """For one group of channels, `rest` included."""
        sweeps = (len(rows) * self.pitch for rows in self.tiles(config))
        strip = sum(passing_cycles(config, self.passes.kernel, sweep) for sweep in sweeps)
        strips = -(-self.window.across.outputs // self.columns)
        strip += len(self.tiles(config)) * self.taps // _TYPICAL_GROUPS
        return strips * strip + (_cycles_by_rows(self.window.band(0, self.rest), config) if self.rest else 0)


@functools.lru_cache(maxsize=4096)
def strips_for(window: Window, config: Config, spare_rows: int = 0) -> Strips | None:
    """The quickest strips for a layer of byte results, if they are worth it.

    That many rows after the result's last are free to spill into.
    """
    if config.requantizer_lanes < config.bus_bytes:  # Waste would hold up the drain.
        return None
    options = [*_strips(window, False, config), *_strips(window.turned(), True, config)]
    options += [x._replace(spills=True) for x in options if not x.turned and x.waste_rows <= spare_rows]
    best = min(options, key=lambda strips: strips.cycles(config), default=None)
    by_rows = min(_cycles_by_rows(window, config), _cycles_by_rows(window.turned(), config))
    most_cycles = min((1 - _LEAST_GAIN) * by_rows, _stacked_cycles(window, config))
    return best if best and best.cycles(config) <= most_cycles else None


def is_quicker_stacked(window: Window, config: Config) -> bool:
    """Than with passes for each row of the kernel."""
    by_rows = min(_cycles_by_rows(window, config), _cycles_by_rows(window.turned(), config))
    return _stacked_cycles(window, config) < by_rows


def is_quicker_turned(window: Window, config: Config) -> bool:
    """Whether passes without strips had better run down the image: each sweep has a cost at its ends."""
    if is_quicker_stacked(window, config):
        return False
    return _cycles_by_rows(window.turned(), config) <= (1 - _LEAST_GAIN) * _cycles_by_rows(window, config)


@functools.lru_cache(maxsize=4096)
def group_cycles(window: Window, config: Config) -> int:
    """Roughly what one group of channels of one image takes, by the quickest way."""
    strips = strips_for(window, config)
    if strips:
        return strips.cycles(config)
    if is_quicker_stacked(window, config):
        return int(_stacked_cycles(window, config))
    return _cycles_by_rows(window.turned() if is_quicker_turned(window, config) else window, config)


def _strips(window: Window, turned: bool, config: Config) -> Iterator[Strips]:
    down, across = window
    fir = Filter.along(across, config)
    if not fir or down.dilation > 1 or across.dilation > 1 or down.kernel <= down.stride:
        return
    for stacked in [-(-down.kernel // down.stride)] if down.stride > 1 else range(2, down.kernel + 1):
        for columns in range(1, min(across.outputs, config.bus_bytes) + 1):
            pitch = (columns - 1) * fir.hop + (fir.tail if columns == across.outputs else across.kernel)
            strips = Strips(window, turned, columns, pitch, stacked, spills=False)
            most_rows = min(down.outputs, config.accumulator_rows // columns)
            if across.kernel <= pitch and strips.taps <= config.filter_taps and stacked <= most_rows:
                yield strips


def _cycles_by_rows(window: Window, config: Config) -> int:
    """With passes for each row of the kernel."""
    down, across = window
    if fir := Filter.along(across, config):
        return passing_cycles(config, down.kernel, down.outputs * ((across.outputs - 1) * fir.hop + fir.tail))
    return passing_cycles(config, down.kernel * across.kernel, down.outputs * across.outputs)


@functools.lru_cache(maxsize=4096)
def _stacked_cycles(window: Window, config: Config) -> float:
    """Infinite if it cannot be stacked. Several passes need accumulators, and so tiles near a square."""
    if not Stack.is_possible(window, config):
        return math.inf
    height, width = window.output
    most_rows, most_columns = height, Stack.most_columns(window, config)
    if window.down.kernel > STACKED_ROWS:
        most_columns = min(math.isqrt(config.accumulator_rows), width)
        most_rows = config.accumulator_rows // most_columns
    down, across = -(-height // most_rows), -(-width // most_columns)
    tile = window.band(0, range(-(-height // down))).band(1, range(-(-width // across)))
    return down * across * Stack(tile, config).cycles
