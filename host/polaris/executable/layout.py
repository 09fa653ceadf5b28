"""Where an image's five regions lie.

constants:  | weights, tables, commands |
arena:      | state | scratch | inputs | outputs |
"""

from itertools import accumulate
from typing import NamedTuple

from polaris.compiler.allocator import round_up
from polaris.compiler.image import Image

REGION_ALIGN_BYTES = 256
"""The longest burst of any configuration. Regions that start at multiples of it are cut into the same bursts
wherever they lie, so Python and C count the same cycles."""


class Layout(NamedTuple):
    """The size of the constants, offsets in the arena, and the size of the arena."""

    constant_bytes: int
    scratch: int
    inputs: int
    outputs: int
    arena_bytes: int

    @staticmethod
    def of(image: Image) -> "Layout":
        sizes = len(image.state), image.arena_bytes, image.input_bytes, image.output_bytes
        ends = accumulate(round_up(size, REGION_ALIGN_BYTES) for size in sizes)
        return Layout(round_up(len(image.constants), REGION_ALIGN_BYTES), *ends)

    @property
    def device_bytes(self) -> int:
        """With room to align the state, and the rest, in blocks of their own."""
        return self.constant_bytes + self.arena_bytes + 2 * REGION_ALIGN_BYTES
