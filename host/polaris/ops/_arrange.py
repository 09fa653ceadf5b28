"""Operations that only place elements."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from polaris import _check as check
from polaris._errors import InvalidError
from polaris.compiler.codegen import copy
from polaris.ops import _operands as operands
from polaris.ops._convert import requantize
from polaris.tensor import Tensor, empty, host_data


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
    return result._computed(copy.concatenate, [part._view for part in parts], result._view, along)


def pad(x: Tensor, pad_width: Any, value: float = 0) -> Tensor:
    """Surrounds `x` with the real value `value`. `pad_width` is as in `numpy.pad`."""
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
    return result._computed(copy.pad, x._view, result._view, before, stored)
