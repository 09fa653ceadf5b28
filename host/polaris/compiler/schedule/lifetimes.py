"""When each buffer lives, and where the buffers are too many for the scratchpad."""

import itertools
from collections.abc import Sequence

from polaris.compiler.schedule.steps import Buffer, Step


class Lifetimes:
    """A step is *crowded* if the buffers that live through it are more than `room_bytes`."""

    def __init__(self, steps: Sequence[Step], room_bytes: int) -> None:
        self.first: dict[Buffer, int] = {}
        self.last: dict[Buffer, int] = {}
        """The first and the last step that use each buffer."""
        for at, step in enumerate(steps):
            for place in step.places():
                self.first.setdefault(place.buffer, at)
                self.last[place.buffer] = at

        changes = [0] * (len(steps) + 1)
        for buffer, first in self.first.items():
            if not buffer.home:
                changes[first] += buffer.size_bytes
                changes[self.last[buffer] + 1] -= buffer.size_bytes
        crowded = (live_bytes > room_bytes for live_bytes in itertools.accumulate(changes))
        self._crowded_before = list(itertools.accumulate(crowded, initial=0))

    def is_crowded(self, start: int, stop: int) -> bool:
        """Whether any of those steps is."""
        return self._crowded_before[stop] > self._crowded_before[start]

    def is_contested(self, buffer: Buffer) -> bool:
        """Whether keeping it on the chip could cost another buffer its place."""
        return self.is_crowded(self.first[buffer], self.last[buffer] + 1)
