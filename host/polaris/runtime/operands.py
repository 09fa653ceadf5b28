"""Takes the addresses out of a call's operands, so that one compiled program serves wherever they lie."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from polaris.compiler.view import STATE, Region, View
from polaris.isa.commands import BASES

_FIRST_BASE = STATE.base
"""A single call has no state, inputs or outputs of its own, so their bases are free too."""


class Layout(NamedTuple):
    """An operand whose address counts from a base register."""

    base: int
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype

    @property
    def view(self) -> View:
        return View(Region(self.base), self.offset, self.shape, self.strides, self.dtype)


def with_views(items: Any, change: Callable[[View], Any]) -> Any:
    """A list or plain tuple with each view in it changed, in order, through nested ones too."""
    changed = [
        change(item)
        if type(item) is View
        else with_views(item, change)
        if type(item) in (list, tuple)
        else item
        for item in items
    ]
    return type(items)(changed)


def relocate(views: Sequence[View]) -> tuple[tuple[Layout, ...], list[int]]:
    """Each view in a region, and where each region starts.

    Waits are worked out within a region, so views whose spans overlap share one. So do all those for which
    no base register is left.
    """
    starts, regions, first, end = [0] * len(views), 0, 0, -1
    for (_, start, stop), at in sorted([(view.span, at) for at, view in enumerate(views)]):
        if start >= end and regions < BASES - _FIRST_BASE:
            first, regions = start, regions + 1
        starts[at], end = first, max(end, stop)
    # Numbered as they are met, so that it does not matter which lies first in memory.
    bases = list(dict.fromkeys(starts))
    layouts = [
        Layout(_FIRST_BASE + bases.index(start), view.address - start, view.shape, view.strides, view.dtype)
        for view, start in zip(views, starts, strict=True)
    ]
    return tuple(layouts), bases
