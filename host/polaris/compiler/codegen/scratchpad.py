"""Places buffers in the scratchpad."""

from collections.abc import Sequence

from numpy.typing import DTypeLike

from polaris.compiler.codegen.allocator import Allocator, round_up
from polaris.compiler.view import View
from polaris.isa import Config, Space


class Scratchpad:
    """Lends blocks of the scratchpad.

    The scheduler makes any reuse safe, so placement is only a matter of speed: a block that was just given
    back makes its next user wait, and two engines that read one bank, or write one, take turns.
    """

    def __init__(self, config: Config) -> None:
        self._bank_bytes = config.bank_bytes
        self._allocator = Allocator(range(config.scratchpad_bytes), config.bus_bytes)
        self._given_back: list[range] = []

    @property
    def room_bytes(self) -> int:
        """The largest block that `take` can give. Several blocks fit if their rounded sizes add up to it."""
        return self._allocator.largest_free_bytes

    def fits(self, size_bytes: int, *, leaving_bytes: int) -> bool:
        """Whether `take` can give that much, and still have `leaving_bytes` of room."""
        return bool(self._holes(self._rounded(size_bytes), leaving_bytes))

    def take(
        self,
        shape: Sequence[int],
        dtype: DTypeLike,
        *,
        apart_from: Sequence[View] = (),
        leaving_bytes: int = 0,
    ) -> View:
        """A packed array, if possible in banks that hold none of `apart_from`, and not recently used.

        It lies at one end of a free range, so it leaves the rest of that range in one piece.
        """
        size_bytes = self._rounded(View.packed(None, 0, shape, dtype).size_bytes)
        spans = [view.span for view in apart_from if view.space == Space.SCRATCHPAD]
        busy = {bank for span in spans for bank in self._banks(span.start, span.stop)}

        def cost(start: int) -> tuple[int, int]:
            stop = start + size_bytes
            ages = [
                age for age, old in enumerate(self._given_back, 1) if old.start < stop and start < old.stop
            ]
            return len(busy.intersection(self._banks(start, stop))), max(ages, default=0)

        holes = self._holes(size_bytes, leaving_bytes)
        address = min((start for hole in holes for start in (hole.start, hole.stop - size_bytes)), key=cost)
        return View.packed(Space.SCRATCHPAD, self._allocator.allocate_at(address, size_bytes), shape, dtype)

    def give_back(self, *blocks: View) -> None:
        for block in blocks:
            self._allocator.free(block.address)
            self._given_back = [*self._given_back[-7:], range(block.address, block.span.stop)]

    def _rounded(self, size_bytes: int) -> int:
        return round_up(max(size_bytes, 1), self._allocator.align_bytes)

    def _holes(self, size_bytes: int, leaving_bytes: int) -> list[range]:
        holes = list(self._allocator.holes())
        roomy = {hole for hole in holes if len(hole) >= leaving_bytes}
        return [hole for hole in holes if len(hole) >= size_bytes + (0 if roomy - {hole} else leaving_bytes)]

    def _banks(self, start: int, stop: int) -> range:
        return range(start // self._bank_bytes, (stop - 1) // self._bank_bytes + 1)
