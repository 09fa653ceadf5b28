"""Cascades: several steps that take turns, so that what passes between them need not leave the chip.

In each *round*, every step computes the next band of its result. A tensor between them lies in a *rolling
buffer*, which holds only the rows that are written and not yet read for the last time. For a 1 x 1
convolution `a`, then a 3 x 3 `b`, in bands of one row:

    round            0     1     2     3
    a gives row      0     1     2     3
    b gives row      -     0     1     2
    buffer holds     0     0-1   0-2   1-3

Nothing is computed twice. The window generator cannot wrap around, so when a band would pass the buffer's
end, the vector engine first slides the rows that are still needed back to its start.

A cascade is worked out from its last step backwards: what the readers of a buffer need by each round says
how far its writer must have come.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from polaris.compiler.schedule.bands import NEVER, Banding, Rounds, Sweep
from polaris.compiler.schedule.costs import Work, cycles_in_bands, touched_bytes
from polaris.compiler.schedule.steps import Buffer, Place
from polaris.ir.operators import Weighted
from polaris.isa import Config, Matrix

_EARLY_ROUNDS = 48
"""Rounds before the last step's first, in which the earlier steps work up their head start band by band."""

_BAND_CYCLES = 60
"""An engine waits for the band before to retire, and then fills its own pipeline."""
_BAND_BYTES = 2 * Matrix.size_bytes()
"""The commands that cutting off one more band adds, on average."""
_TABLE_WORDS = 256
_STARVED_BEAT_CYCLES = 4
"""For each bus word that `Unfold` writes in bands of rows. Read off the first layers of the benchmark."""


class Use(NamedTuple):
    """What a cascade does with one buffer."""

    line_bytes: int | None
    """None if some step does not sweep it, or the steps disagree. It cannot roll then."""
    lows: Rounds
    """The first byte of a line that this round or a later one touches."""
    highs: Rounds
    """The end of the bytes that this round or an earlier one touches."""
    needs: Rounds
    """The same, of its readers alone."""
    width_bytes: int
    """The most of a line that is in use at once."""
    moved_bytes: int
    """The traffic, if it lies in device memory and does not roll."""
    written_bytes: int = 0
    read_by_vector: bool = False
    read_by_array: bool = False
    changes_engines: bool = False
    """Whether the array writes it and the vector engine reads it, or the other way round."""
    slid_bytes: int = 0
    """The bytes of a line that one round leaves for the next, summed over the rounds."""
    cycles_after: float = 0
    """The array's work for the steps after its last reader."""
    array_span_cycles: float = 0
    """The array's work for the steps from its writer to its last reader."""

    @property
    def read(self) -> bool:
        return self.read_by_array or self.read_by_vector


class Member(NamedTuple):
    banding: Banding
    stops: Rounds
    """How many indices of its result are done after each round."""


@dataclass(frozen=True)
class Cascade:
    """It starts empty, and grows at the front."""

    config: Config
    band: int
    """The indices of the last step's result that each round gives."""
    members: tuple[Member, ...] = ()
    uses: dict[Buffer, Use] = field(default_factory=dict)
    array_cycles: float = 0
    vector_cycles: float = 0
    head_cycles: float = 0
    """One band of the steps before the array's first, for which it must wait."""
    tail_cycles: float = 0
    """Likewise after its last."""
    table_bands: tuple[int, ...] = ()
    """The bands of each step that needs the activation table."""
    constant_bytes: float = 0
    """Commands, and the constants that are read once."""
    shared_weight_bytes: int = 0
    """The weights that every band needs."""
    reloaded_weight_bytes: int = 0
    """What those add to the traffic, if they do not all stay in the weight buffer."""
    streams_weights: bool = False
    """Whether other weights pass through that buffer, and push them out."""
    stages_on_chip: bool = False

    @property
    def keeps_weights(self) -> bool:
        return 0 < self.shared_weight_bytes <= self.config.weight_bytes and not self.streams_weights

    @property
    def fixed_traffic_bytes(self) -> float:
        """All traffic but that of the buffers."""
        reloaded_bytes = 0 if self.keeps_weights else self.reloaded_weight_bytes
        table_bytes = self._table_loads * _TABLE_WORDS * self.config.bus_bytes
        return self.constant_bytes + self.shared_weight_bytes + reloaded_bytes + table_bytes

    @property
    def _table_loads(self) -> int:
        """The array has one activation table, so steps that take turns load theirs again for each band."""
        return sum(self.table_bands) - len(self.table_bands) if len(self.table_bands) > 1 else 0

    def cycles(self, inner: Collection[Buffer]) -> float:
        """How long the engines take, if those are the buffers that roll between the steps."""
        sliding, exposed = 0.0, self._table_loads * (_TABLE_WORDS + 2.0 * _BAND_CYCLES)
        if self.array_cycles:
            exposed += self.head_cycles + self.tail_cycles
        for buffer in inner:
            use = self.uses[buffer]
            lines = buffer.size_bytes // (use.line_bytes or 1)
            cycles = use.slid_bytes * lines / self.config.bus_bytes
            sliding += cycles
            if cycles and lines > 1 and use.changes_engines:
                # Its writer waits for the slide, and both get only the turns in a bank that the array leaves.
                cycles += _STARVED_BEAT_CYCLES * use.written_bytes / self.config.bus_bytes
            # A slide hides behind the steps that come before the buffer's writer or after its readers.
            exposed += max(cycles - (self.array_cycles - use.array_span_cycles), 0)
        return max(self.array_cycles + exposed, self.vector_cycles + sliding)

    def after(self, banding: Banding, work: Work, is_needed_whole: bool) -> "Cascade | None":
        """This cascade with one more step in front, or None if it cannot take turns with the others.

        `is_needed_whole` says whether anything after the cascade reads that step's result.
        """
        stops = self._stops(banding, is_needed_whole)
        if stops is None:
            return None
        step, heights = banding.step, np.diff(stops, prepend=0)
        bands, tallest = int(np.count_nonzero(heights)), int(heights.max())
        whole = sum(
            size for size, reach in zip(work.constant_bytes, banding.reaches, strict=False) if not reach
        )
        once = sum(work.constant_bytes) - whole
        cycles = (
            cycles_in_bands(step, work, banding.axis, max(tallest, 1), self.config) + bands * _BAND_CYCLES
        )
        band_cycles = 0 if step.on_array else cycles / max(bands, 1)
        has_table = isinstance(step.operator, Weighted) and step.operator.requantization.table is not None
        shared = whole if step.on_array else 0
        array_cycles = self.array_cycles + (cycles if step.on_array else 0)

        done = np.concatenate(([0], stops[:-1]))
        uses = dict(self.uses)
        operands = (*step.inputs, step.output)
        for at, (x, reach, sweep) in enumerate(zip(operands, banding.reaches, banding.sweeps, strict=True)):
            if isinstance(x, Place):
                moved_bytes = touched_bytes(x) * (1 if reach else bands)
                use = _use(sweep, done, stops, moved_bytes)
                if at == len(step.inputs):
                    later = uses.get(x.buffer, use)
                    changes = later.read_by_vector if step.on_array else later.read_by_array
                    use = use._replace(
                        written_bytes=moved_bytes, needs=np.zeros_like(stops), changes_engines=changes
                    )
                else:
                    use = use._replace(
                        read_by_array=step.on_array,
                        read_by_vector=not step.on_array,
                        cycles_after=self.array_cycles,
                    )
                uses[x.buffer] = _both(uses[x.buffer], use, array_cycles) if x.buffer in uses else use

        return replace(
            self,
            members=(Member(banding, stops), *self.members),
            uses=uses,
            array_cycles=array_cycles,
            vector_cycles=self.vector_cycles + (0 if step.on_array else cycles),
            head_cycles=0 if step.on_array else self.head_cycles + band_cycles,
            tail_cycles=self.tail_cycles + (0 if self.array_cycles else band_cycles),
            table_bands=(*self.table_bands, bands) if has_table else self.table_bands,
            constant_bytes=self.constant_bytes + once + bands * (_BAND_BYTES + whole - shared),
            shared_weight_bytes=self.shared_weight_bytes + shared,
            reloaded_weight_bytes=self.reloaded_weight_bytes + shared * (bands - 1),
            streams_weights=self.streams_weights or (step.on_array and not shared),
            stages_on_chip=self.stages_on_chip or work.stages_on_chip,
        )

    def _stops(self, banding: Banding, is_needed_whole: bool) -> Rounds | None:
        length, sweep = banding.length, banding.sweeps[-1]
        if not self.members:
            return (np.arange(1 - _EARLY_ROUNDS, -(-length // self.band) + 1) * self.band).clip(0, length)
        use, last = self.uses.get(banding.step.output.buffer), self.members[-1]
        if use is None or not use.read:  # A result for later keeps pace with the last step.
            return -(-last.stops * length // int(last.stops[-1]))
        if sweep is None or sweep.line_bytes != use.line_bytes:
            return None

        stops = sweep.covering(use.needs)
        is_one_line = sweep.line_bytes == banding.step.output.buffer.size_bytes
        if use.read_by_array and not banding.step.on_array and is_one_line:
            # The vector engine keeps one round ahead, so that the array need not wait for it.
            stops = np.concatenate((stops[1:], stops[-1:]))
        # The head start is spread over early rounds, or the first band would be the tallest by far.
        later = np.diff(stops)[stops[:-1] > 0]
        if pace := int(later.max(initial=0)):
            ramp = np.arange(len(stops)) * pace
            stops = np.maximum.accumulate((stops - ramp)[::-1])[::-1] + ramp
        if is_needed_whole:
            stops[-1] = length
        return stops


def _use(sweep: Sweep | None, done: Rounds, stops: Rounds, moved_bytes: int) -> Use:
    if sweep is None:
        return Use(None, stops, stops, stops, 0, moved_bytes)
    lows, highs = np.where(done < stops[-1], sweep.lows(done), NEVER), sweep.highs(stops)
    return Use(sweep.line_bytes, lows, highs, highs, int((highs - lows).max()), moved_bytes)


def _both(first: Use, second: Use, array_cycles: float) -> Use:
    """`second` is that of the step at the front, from which on the array takes `array_cycles`."""
    lows, highs = np.minimum(first.lows, second.lows), np.maximum(first.highs, second.highs)
    return Use(
        first.line_bytes if first.line_bytes == second.line_bytes else None,
        lows,
        highs,
        np.maximum(first.needs, second.needs),
        int((highs - lows).max()),
        first.moved_bytes + second.moved_bytes,
        first.written_bytes + second.written_bytes,
        first.read_by_vector or second.read_by_vector,
        first.read_by_array or second.read_by_array,
        first.changes_engines or second.changes_engines,
        int(np.maximum(highs[:-1] - lows[1:], 0).sum()),
        first.cycles_after,
        array_cycles - first.cycles_after,
    )
