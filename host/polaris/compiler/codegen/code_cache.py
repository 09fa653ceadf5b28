"""Keeps track of the routines and tables that a program has left in the vector engine."""

from polaris.isa.vector import PROGRAM_STEPS, TABLE_PAGES, Step


class VectorCodeCache:
    """Each method gives a place, and whether the caller must load it."""

    def __init__(self) -> None:
        self._pages: dict[bytes, int] = {}  # The least recently used first.
        self._routines: dict[tuple[Step, ...], range] = {}
        self._next_step = 0

    def page(self, table: bytes) -> tuple[int, bool]:
        if is_new := table not in self._pages:
            is_full = len(self._pages) == TABLE_PAGES
            page = self._pages.pop(next(iter(self._pages))) if is_full else len(self._pages)
        else:
            page = self._pages.pop(table)
        self._pages[table] = page
        return page, is_new

    def place(self, steps: tuple[Step, ...]) -> tuple[range, bool]:
        """Steps go round a ring, so that loads can run ahead."""
        if place := self._routines.get(steps):
            return place, False
        first = self._next_step if self._next_step + len(steps) <= PROGRAM_STEPS else 0
        self._next_step = stop = first + len(steps)
        self._routines = {
            old: at for old, at in self._routines.items() if at.stop <= first or stop <= at.start
        }
        self._routines[steps] = range(first, stop)
        return range(first, stop), True
