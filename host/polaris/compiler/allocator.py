"""Hands out ranges of addresses."""

import bisect
from collections.abc import Sequence

from polaris._errors import OutOfMemoryError

_Hole = tuple[int, int]
"""The start and the stop of a free range."""


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


class Allocator:
    """Takes each block from the smallest hole that fits it, the lowest of equals, by binary search.

    Every block starts at a multiple of `align_bytes`. An interrupt at any point may lose a block, but never
    has one given out twice.
    """

    def __init__(self, addresses: range, align_bytes: int) -> None:
        self.align_bytes = align_bytes
        self._holes: list[_Hole] = []
        self._by_size: list[tuple[int, int]] = []
        """The size and the start of every hole. After an interrupt, also of some that are gone."""
        self._sizes: dict[int, int] = {}
        whole = round_up(addresses.start, align_bytes), addresses.stop - addresses.stop % align_bytes
        self._replace(0, 0, [whole])

    @property
    def largest_free_bytes(self) -> int:
        return self._by_size[-1][0] if self._by_size else 0

    def allocate(self, size_bytes: int) -> int:
        """The address of a new block. Raises `OutOfMemoryError` if there is no room."""
        taken_bytes = round_up(max(size_bytes, 1), self.align_bytes)
        while (rank := bisect.bisect(self._by_size, (taken_bytes,))) < len(self._by_size):
            hole_bytes, start = self._by_size[rank]
            at = bisect.bisect(self._holes, (start,))
            if self._holes[at : at + 1] == [(start, start + hole_bytes)]:
                self._replace(at, at + 1, [(start + taken_bytes, start + hole_bytes)])
                self._sizes[start] = taken_bytes
                return start
            del self._by_size[rank]
        raise OutOfMemoryError(
            f"out of device memory: {size_bytes:,} bytes are needed, "
            f"and the largest free block has {self.largest_free_bytes:,}"
        )

    def free(self, address: int) -> None:
        start, stop = address, address + self._sizes.pop(address)
        first = last = bisect.bisect(self._holes, (start, stop))
        if first and self._holes[first - 1][1] == start:
            first -= 1
            start = self._holes[first][0]
        if last < len(self._holes) and self._holes[last][0] == stop:
            stop = self._holes[last][1]
            last += 1
        self._replace(first, last, [(start, stop)])

    def _replace(self, first: int, last: int, holes: Sequence[_Hole]) -> None:
        old, new = self._holes[first:last], [(start, stop) for start, stop in holes if start < stop]
        for start, stop in new:
            bisect.insort(self._by_size, (stop - start, start))
        self._holes[first:last] = new
        for start, stop in old:
            del self._by_size[bisect.bisect_left(self._by_size, (stop - start, start))]
