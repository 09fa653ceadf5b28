"""NumPy's rules for indices and shapes, and how a per-axis `Quant` follows its axis through them."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

from polaris import _check as check
from polaris._errors import InvalidError, NotSupportedError
from polaris._quant import Quant

Index = tuple[int | slice | None, ...]


class BadIndexError(InvalidError, IndexError):
    """An index that NumPy would refuse too."""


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
    if isinstance(item, bool | list | tuple) or getattr(item, "ndim", 0):
        raise NotSupportedError("an index must be integers, slices, None or ...; for a mask, use ops.where")
    if not isinstance(item, numbers.Integral):
        raise BadIndexError(f"index must be integers, slices, None or ..., not {item!r}")
    if not -count <= int(item) < count:
        raise BadIndexError(f"index {item} is out of range for an axis of {count}")
    return int(item) % count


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
