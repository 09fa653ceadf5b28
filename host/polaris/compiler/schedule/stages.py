"""A finished schedule."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from polaris.compiler.allocator import Allocator
from polaris.compiler.image import ALIGN_BYTES
from polaris.compiler.schedule.cascade import Cascade, Use
from polaris.compiler.schedule.steps import Buffer, Step


class Rolling(NamedTuple):
    """A rolling buffer in the scratchpad."""

    block: range
    width_bytes: int
    """How much of each line it holds."""
    loaded: bool
    """Whether its bytes come from device memory."""
    stored: bool
    """Whether they go there."""

    @staticmethod
    def of(
        buffer: Buffer, use: Use, *, loaded: bool = False, stored: bool = False, is_roomy: bool = False
    ) -> "Rolling":
        """With a block of the right size, at no address yet. `is_roomy` keeps it whole, to spare slides."""
        assert use.line_bytes
        lines, width_bytes = buffer.size_bytes // use.line_bytes, max(use.width_bytes, 1)
        if is_roomy and lines == 1:
            width_bytes = use.line_bytes
        # With twice the room, one engine can fill a band while another uses the one before. A vector step
        # that keeps a round ahead has that room already.
        if loaded or stored or (use.changes_engines and (use.read_by_vector or lines > 1)):
            width_bytes *= 2
        width_bytes = min(width_bytes, use.line_bytes)
        return Rolling(range(lines * width_bytes), width_bytes, loaded, stored)


@dataclass(frozen=True)
class Stage:
    """One step, or a cascade of several."""

    steps: Sequence[Step]
    kept: Mapping[Buffer, range]
    """The buffers that it is the first to use, and that stay in the scratchpad until their last use."""
    cascade: Cascade | None = None
    rolling: Mapping[Buffer, Rolling] = field(default_factory=dict)

    def buffers(self) -> Iterator[Buffer]:
        return iter(dict.fromkeys(place.buffer for step in self.steps for place in step.places()))


@dataclass(frozen=True)
class Schedule:
    stages: Sequence[Stage]
    last_stages: Mapping[Buffer, int]
    """For each buffer, the last stage that uses it."""
    arena: Mapping[Buffer, int]
    """The offset of each buffer that has no home, and lies in device memory."""
    arena_bytes: int

    @staticmethod
    def of(stages: Sequence[Stage]) -> "Schedule":
        """Gives the arena out, each buffer's part for as long as it lives."""
        last_stages = {buffer: at for at, stage in enumerate(stages) for buffer in stage.buffers()}
        memory, arena, kept = Allocator(range(1 << 62), ALIGN_BYTES), {}, set()
        for at, stage in enumerate(stages):
            kept.update(stage.kept)
            kept.update(buffer for buffer, held in stage.rolling.items() if not (held.loaded or held.stored))
            buffers = [buffer for buffer in stage.buffers() if not buffer.home and buffer not in kept]
            for buffer in buffers:
                if buffer not in arena:
                    arena[buffer] = memory.allocate(buffer.size_bytes)
            for buffer in buffers:
                if last_stages[buffer] == at:
                    memory.free(arena[buffer])
        arena_bytes = max((offset + buffer.size_bytes for buffer, offset in arena.items()), default=0)
        return Schedule(stages, last_stages, arena, arena_bytes)
