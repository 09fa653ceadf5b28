"""Hands out ranges of addresses."""

import bisect
from collections.abc import Iterator

from polaris._errors import OutOfMemoryError


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


class Allocator:
    """A first-fit allocator. Every block starts at a multiple of `align_bytes`."""

    def __init__(self, addresses: range, align_bytes: int) -> None:
        self.align_bytes = align_bytes
        start = round_up(addresses.start, align_bytes)
        self._holes = [(start, addresses.stop - addresses.stop % align_bytes)]
        self._sizes: dict[int, int] = {}

    def holes(self) -> Iterator[range]:
        """The free ranges, in order."""
        return (range(start, stop) for start, stop in self._holes)

    @property
    def used_bytes(self) -> int:
        return sum(self._sizes.values())

    @property
    def largest_free_bytes(self) -> int:
        return max(map(len, self.holes()), default=0)

    def allocate(self, size_bytes: int) -> int:
        """The address of a new block. Raises `OutOfMemoryError` if there is no room."""
        for hole in self.holes():
            if len(hole) >= size_bytes:
                return self.allocate_at(hole.start, size_bytes)
        raise OutOfMemoryError(
            f"out of device memory: {size_bytes:,} bytes are needed, "
            f"and the largest free block has {self.largest_free_bytes:,}"
        )

    def allocate_at(self, address: int, size_bytes: int) -> int:
        """Takes a block that lies within one of the `holes`."""
        end = address + round_up(max(size_bytes, 1), self.align_bytes)
        index = bisect.bisect(self._holes, address, key=lambda hole: hole[0]) - 1
        start, stop = self._holes[index]
        assert start <= address and end <= stop
        self._holes[index : index + 1] = [(a, b) for a, b in ((start, address), (end, stop)) if a < b]
        self._sizes[address] = end - address
        return address

    def free(self, address: int) -> None:
        start, stop = address, address + self._sizes.pop(address)
        first = last = bisect.bisect(self._holes, (start, stop))
        if first and self._holes[first - 1][1] == start:
            first -= 1
            start = self._holes[first][0]
        if last < len(self._holes) and self._holes[last][0] == stop:
            stop = self._holes[last][1]
            last += 1
        self._holes[first:last] = [(start, stop)]
