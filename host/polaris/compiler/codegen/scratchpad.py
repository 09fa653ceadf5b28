"""Keeps track of which parts of the scratchpad are in use."""

from collections.abc import Sequence

from numpy.typing import DTypeLike

from polaris._errors import OutOfMemoryError
from polaris.compiler import placement
from polaris.compiler.view import View
from polaris.isa import Config, Space

_REMEMBERED = 8


class Scratchpad:
    """The schedule claims blocks for its buffers, and kernels take what is left for their tiles."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._blocks: dict[int, range] = {}
        self._given_back: list[range] = []

    @property
    def room_bytes(self) -> int:
        """The largest block that `take` can give. Several blocks fit if their rounded sizes add up to it."""
        return max(map(len, self._holes()), default=0)

    def free_bytes_at(self, address: int) -> int:
        return next((len(hole) for hole in self._holes() if hole.start == address), 0)

    def claim(self, block: range) -> View:
        """The bytes at addresses that are known to be free."""
        assert any(hole.start <= block.start and block.stop <= hole.stop for hole in self._holes())
        self._blocks[block.start] = block
        return View.packed(Space.SCRATCHPAD, block.start, [len(block)], "u1")

    def take(self, shape: Sequence[int], dtype: DTypeLike, *, apart_from: Sequence[View] = ()) -> View:
        """A packed array, if possible in banks that hold none of `apart_from`, and not recently used."""
        size_bytes = View.packed(None, 0, shape, dtype).size_bytes
        spans = [view.span for view in apart_from if view.space == Space.SCRATCHPAD]
        block = placement.find_block(
            size_bytes,
            self._holes(),
            self._config,
            apart_from=[range(span.start, span.stop) for span in spans],
            given_back=self._given_back,
        )
        if block is None:
            raise OutOfMemoryError(f"the scratchpad has no room left for {size_bytes:,} bytes")
        self._blocks[block.start] = block
        return View.packed(Space.SCRATCHPAD, block.start, shape, dtype)

    def give_back(self, *views: View) -> None:
        self._given_back += [self._blocks.pop(view.address) for view in views]
        del self._given_back[:-_REMEMBERED]

    def _holes(self) -> list[range]:
        return placement.holes(self._blocks.values(), self._config)
