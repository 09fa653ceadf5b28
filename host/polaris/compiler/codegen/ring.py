"""On-chip memory that is handed out round and round."""

from collections.abc import Hashable


class Ring:
    """Lends a range of addresses in turn, so that an engine can run as far ahead as there is room for.

    It remembers what each block holds until that is written over.
    """

    def __init__(self, addresses: range, first: int | None = None) -> None:
        self._addresses = addresses
        self._next = addresses.start if first is None else first
        self._held: dict[Hashable, range] = {}

    def find(self, contents: Hashable) -> int | None:
        """Where `contents` still lie, if anywhere."""
        return self._held[contents].start if contents in self._held else None

    def make_way(self, size: int) -> None:
        """Sees to it that blocks of that size in all will not write over one another."""
        if self._next + size > self._addresses.stop:
            self._next = self._addresses.start

    def take(self, size: int, contents: Hashable = None) -> int:
        """The start of the next block."""
        start = self._next if self._next + size <= self._addresses.stop else self._addresses.start
        self._next = start + size
        assert self._next <= self._addresses.stop
        self._held = {k: old for k, old in self._held.items() if old.stop <= start or old.start >= self._next}
        self._held[contents] = range(start, self._next)
        return start
