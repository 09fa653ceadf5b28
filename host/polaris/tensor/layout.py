"""NumPy's rules for indices and shapes, and how a per-axis `Quant` follows its axis through them."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from polaris import _check as check
from polaris._errors import InvalidError, NotSupportedError
from polaris._quant import Quant

Index = tuple[int | slice | None, ...]


class BadIndexError(InvalidError, IndexError):
    """An index that NumPy would refuse too."""


class Picking(NamedTuple):
    """An index with one array in it: take `indices` along `axis` of the view that `basic` gives."""

    basic: tuple[Any, ...]
    indices: Any
    axis: int
    rank: int
    """Of that view."""
    goes_first: bool
    """NumPy puts the array's axes first if a slice lies between the array and an integer."""

    @staticmethod
    def of(index: Any, shape: Sequence[int]) -> "Picking | None":
        items = index if isinstance(index, tuple) else (index,)
        places = [at for at, item in enumerate(items) if _is_array(item)]
        if not places:
            return None
        if len(places) > 1:
            raise NotSupportedError("an index may hold one list, array or tensor, and this has several")
        (at,), whole = places, slice(None, None, 1)
        basic = (*items[:at], whole, *items[at + 1 :])
        kept = [item for item in plain_index(basic, shape) if not isinstance(item, int)]
        axis = next(axis for axis, item in enumerate(kept) if item is whole)
        picks = [
            place for place, item in enumerate(items) if place == at or isinstance(item, numbers.Integral)
        ]
        return Picking(basic, items[at], axis, len(kept), picks[-1] - picks[0] >= len(picks))

    def order(self, taken_rank: int) -> list[int]:
        """Of the axes of what was taken."""
        first = range(self.axis, self.axis + taken_rank - self.rank + 1) if self.goes_first else ()
        return [*first, *(axis for axis in range(taken_rank) if axis not in first)]


def _is_array(item: Any) -> bool:
    return isinstance(item, list | tuple | range) or (
        hasattr(item, "ndim") and not isinstance(item, np.generic)
    )


def plain_index(index: Any, shape: Sequence[int]) -> Index:
    """A basic index with an entry for every axis, no `...` and no negative integer."""
    items = list(index) if isinstance(index, tuple) else [index]
    ellipses = [at for at, item in enumerate(items) if item is Ellipsis]
    missing = len(shape) - sum(item is not None and item is not Ellipsis for item in items)
    if len(ellipses) > 1 or missing < 0:
        raise BadIndexError(f"index {index!r} has too many entries for a tensor of shape {tuple(shape)}")
    at = ellipses[0] if ellipses else len(items)
    items[at : at + 1] = [slice(None)] * missing
    counts = iter(shape)
    return tuple(None if item is None else _plain_item(item, next(counts)) for item in items)


def _plain_item(item: Any, count: int) -> int | slice:
    if isinstance(item, slice):
        try:
            item.indices(count)
        except (TypeError, ValueError) as error:
            raise BadIndexError(f"index {item}: {error}") from None
        return item
    if isinstance(item, bool | np.bool_):
        raise NotSupportedError("an index cannot be bool; for a mask, use ops.where")
    if not isinstance(item, numbers.Integral):
        raise BadIndexError(f"index must be integers, slices, None or ..., not {item!r}")
    if not -count <= int(item) < count:
        raise BadIndexError(f"index {item} is out of range for an axis of {count}")
    return int(item) % count


def aligning(shape: tuple[int, ...], target: tuple[int, ...]) -> tuple[Any, ...]:
    """The index that gives a value of `shape` the rank of the `target` that it is assigned to."""
    extra = len(shape) - len(target)
    counts = zip(shape[::-1], (*[1] * extra, *target)[::-1], strict=False)
    if any(given not in (1, wanted) for given, wanted in counts):
        raise InvalidError(f"value of shape {shape} cannot be broadcast to {target}")
    return (*[0] * extra, *[None] * -extra, ...)


def full_shape(shape: Any, size: int) -> tuple[int, ...]:
    """A shape of `size` elements, in which one -1 may stand for the rest."""
    given = check.integers("shape", shape, -1)
    known = math.prod(count for count in given if count != -1)
    counts = [size // known if count == -1 and known else count for count in given]
    if given.count(-1) > 1 or -1 in counts or math.prod(counts) != size:
        raise InvalidError(f"shape {given} cannot hold the tensor's {size} elements")
    return check.shape("shape", counts)


def indexed_quant(quant: Quant | None, rank: int, index: Index) -> Quant | None:
    if quant is None or quant.axis is None:
        return quant
    at = [at for at, item in enumerate(index) if item is not None][quant.axis % rank]
    item = index[at]
    axis = None if isinstance(item, int) else sum(not isinstance(earlier, int) for earlier in index[:at])
    return Quant(quant.scale[item], quant.zero_point, quant.dtype, axis)


def taken_quant(quant: Quant | None, rank: int, axis: int, index_rank: int) -> Quant | None:
    if quant is None or quant.axis is None:
        return quant
    own = quant.axis % rank
    if own == axis:
        raise NotSupportedError(f"axis {axis} has a scale for each index, so only a slice can pick from it")
    return Quant(quant.scale, quant.zero_point, quant.dtype, own if own < axis else own + index_rank - 1)


def transposed_quant(quant: Quant | None, axes: Sequence[int]) -> Quant | None:
    if quant is None or quant.axis is None:
        return quant
    return Quant(quant.scale, quant.zero_point, quant.dtype, axes.index(quant.axis % len(axes)))


def reshaped_quant(quant: Quant | None, old: Sequence[int], new: Sequence[int]) -> Quant | None:
    if quant is None or quant.axis is None:
        return quant
    before = math.prod(old[: quant.axis])
    for axis, count in enumerate(new):
        if count == old[quant.axis] and math.prod(new[:axis]) == before:
            return Quant(quant.scale, quant.zero_point, quant.dtype, axis)
    raise InvalidError(
        f"shape {tuple(new)} does not keep axis {quant.axis}, which has a scale for each index"
    )
