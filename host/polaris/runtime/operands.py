"""Takes the addresses out of a call's operands, so that one compiled program serves wherever they lie."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from polaris.compiler.view import STATE, Region, View
from polaris.isa.commands import BASES

_FIRST_BASE = STATE.base
"""A single call has no state, inputs or outputs of its own, so their bases are free too."""


def views_in(value: Any) -> Iterator[View]:
    """Those that are `value`, or lie in it through lists, plain tuples and dictionaries."""
    if isinstance(value, View):
        yield value
    elif type(value) in (list, tuple, dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from views_in(item)


def with_views(value: Any, change: Callable[[View], Any]) -> Any:
    """`value` with each of its `views_in` changed, in the same order."""
    if isinstance(value, View):
        return change(value)
    if type(value) is dict:
        return {name: with_views(item, change) for name, item in value.items()}
    return type(value)(with_views(item, change) for item in value) if type(value) in (list, tuple) else value


def relocate(views: Sequence[View]) -> tuple[dict[View, View], list[int]]:
    """Each view in a region, and where each region starts.

    Waits are worked out within a region, so views whose spans overlap share one. So do all those for which
    no base register is left.
    """
    starts: list[int] = []
    groups: dict[View, int] = {}
    stop = -1
    for span, view in sorted(((view.span, view) for view in views), key=lambda pair: pair[0].start):
        if span.start >= stop and len(starts) < BASES - _FIRST_BASE:
            starts.append(span.start)
        stop = max(stop, span.stop)
        groups[view] = len(starts) - 1
    # Numbered as they are met, so that it does not matter which lies first in memory.
    order = list(dict.fromkeys(groups[view] for view in views))
    relocated = {
        view: replace(view, space=Region(_FIRST_BASE + order.index(at)), address=view.address - starts[at])
        for view, at in groups.items()
    }
    return relocated, [starts[at] for at in order]
