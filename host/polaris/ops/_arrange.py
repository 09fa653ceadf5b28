"""Operations that only place elements."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from polaris import _check as check
from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.library import resampling
from polaris.ops import _operands as operands
from polaris.ops._convert import requantize
from polaris.ops._operands import Operand
from polaris.runtime.diagnosis import IndexFault
from polaris.tensor import Tensor, empty, host_data, layout

_PAD_MODES = ("constant", "reflect", "symmetric", "edge", "wrap")


def concatenate(tensors: Iterable[Tensor], axis: int | None = 0) -> Tensor:
    """Joins tensors along an axis, or flattened if it is None. Quantized ones take the type of the first."""
    parts = [operands.tensor("each of tensors", x) for x in tensors] if isinstance(tensors, Iterable) else []
    if not parts:
        raise check.refuse("tensors", "one or more tensors", tensors)
    if axis is None:
        parts, axis = [part.reshape(-1) for part in parts], 0
    first = parts[0]
    along = check.axis("axis", axis, first.ndim)
    before, after = first.shape[:along], first.shape[along + 1 :]
    for at, part in enumerate(parts):
        operands.pair(first, part, ("tensors[0]", f"tensors[{at}]"))
        if (part.ndim, part.shape[:along], part.shape[along + 1 :]) != (first.ndim, before, after):
            raise InvalidError(
                f"tensors may differ only along axis {axis}, unlike {first.shape} and {part.shape}"
            )
    if quant := first.quant and operands.uniform("tensors[0]", first.quant):
        parts = [part if part.quant == quant else requantize(part, quant) for part in parts]
    result = empty(
        first._runtime, (*before, sum(part.shape[along] for part in parts), *after), first.dtype, quant
    )
    return result._computed(ir.concatenate, [part._view for part in parts], along)


def pad(x: Tensor, pad_width: Any, value: float = 0, *, mode: str = "constant") -> Tensor:
    """Surrounds `x` with the real value `value`, or with its own elements.

    `pad_width` is as in `numpy.pad`, and so is `mode`: "constant", "reflect", "symmetric", "edge" or "wrap".
    """
    mode = check.choice("mode", mode, _PAD_MODES)
    quant = operands.tensor("x", x).quant and operands.uniform("x", x.quant)
    try:
        widths = np.broadcast_to(np.asarray(pad_width, object), (x.ndim, 2))
    except ValueError:
        raise check.refuse(
            "pad_width", f"one (before, after), or one for each of {x.ndim} axes", pad_width
        ) from None
    before, after = (check.integers("pad_width", side) for side in widths.T)
    stored = host_data.stored_scalar("value", value, quant, x.dtype)
    result = empty(
        x._runtime, [sum(counts) for counts in zip(before, x.shape, after, strict=True)], x.dtype, quant
    )
    pairs = list(zip(before, after, strict=True))
    if mode == "constant":
        return result._computed(ir.pad, x._view, pairs, stored.item())
    if result.size and not x.size:
        raise InvalidError(f"x of shape {x.shape} has no elements to pad with")
    return result._computed(resampling.pad_from_edges, x._view, pairs, mode)


def take(x: Tensor, indices: Operand, axis: int | None = None) -> Tensor:
    """The elements at `indices` along an axis, or of `x` flattened if it is None, as `numpy.take`.

    `indices` are integers of any shape: a number, a list, an array or a tensor. Negative ones count from the
    end, and one that is out of range raises an `InvalidError` that is also an `IndexError`.
    """
    source = operands.tensor("x", x).reshape(-1) if axis is None else operands.tensor("x", x)
    along = check.axis("axis", 0 if axis is None else axis, source.ndim)
    count = source.shape[along]
    picks = operands.beside(x, "indices", _indices(indices, count))
    quant = layout.taken_quant(source.quant, source.ndim, along, picks.ndim)
    shape = (*source.shape[:along], *picks.shape, *source.shape[along + 1 :])
    try:
        return empty(x._runtime, shape, x.dtype, quant)._computed(_taken, source._view, picks._view, along)
    except IndexFault:
        raise layout.BadIndexError(f"take met an index that is out of range for an axis of {count}") from None


def _indices(indices: Operand, count: int) -> Operand:
    """Those that the host can see are checked here, so that the message can name the culprit."""
    on_device = isinstance(indices, Tensor)
    found = (
        operands.plain("indices", indices) if on_device else host_data.host_array("indices", indices, None)
    )
    if found.dtype.kind == "b":
        raise NotSupportedError("an index cannot be bool; for a mask, use ops.where")
    if found.dtype.kind == "f" and (on_device or found.size):
        raise layout.BadIndexError(f"indices must be integers, not {found.dtype}")
    if isinstance(found, Tensor):
        return found
    for index in found[(found < -count) | (found >= count)][:1]:
        raise layout.BadIndexError(f"index {index} is out of range for an axis of {count}")
    return found.astype(np.int32)


def _taken(x: Node, indices: Node, axis: int) -> Node:
    count = x.shape[axis]
    return ir.gather(x, ir.elementwise(lambda at: f.where(at < 0, count, 0) + at, [indices], np.int32), axis)
