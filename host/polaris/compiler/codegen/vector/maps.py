"""Operations that take each element on its own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.vector import tiler
from polaris.compiler.codegen.vector.task import Formula, Operands, Task, unchanged
from polaris.compiler.view import View
from polaris.ir.expression import formula as f

Clamp = tuple[float, float] | None
"""The least and greatest stored results."""


def elementwise(
    program: Program,
    formula: Formula,
    inputs: Sequence[View],
    out: View,
    *,
    saturate: bool = False,
    clamp: Clamp = None,
) -> None:
    """`out = formula(*inputs)`, for up to three inputs that broadcast to `out`. One may be `out` itself.

    An integer that `out` cannot hold wraps, unless `saturate` or `clamp` is given.
    """
    formula, limits = limited(formula, out, clamp, saturate=saturate)
    operands = Operands([view.broadcast_to(out.shape) for view in inputs], [out])
    tiler.run(program, Task(formula, clamp=limits), operands)


def limited(
    formula: Formula, out: View, clamp: Clamp, *, saturate: bool = False
) -> tuple[Formula, tuple[int, int] | None]:
    """A formula and a `Task.clamp` that limit results. Narrow integers are clamped for free when stored."""
    if out.dtype.kind in "iu" and out.dtype.itemsize < 4 and (clamp or saturate):
        least, most = np.iinfo(out.dtype).min, np.iinfo(out.dtype).max
        low, high = (int(min(max(bound, least), most)) for bound in clamp or (least, most))
        return formula, (low, high)
    if clamp is None:
        return formula, None
    return lambda *values: f.clip(formula(*values), *clamp), None


def copy(program: Program, x: View, out: View) -> None:
    """`out[...] = x`, bit for bit, for views of one element size. Unlike DMA, it can stay on the chip."""
    if out.size == 0:
        return
    (x,), (out,), *_ = tiler.arranged(Operands([x.broadcast_to(out.shape)], [out]))
    element_bytes = out.dtype.itemsize
    if x.strides[-1:] == out.strides[-1:] == (element_bytes,):  # Adjacent elements move as wider ones.
        row_bytes = out.shape[-1] * element_bytes
        element_bytes = next(size for size in (4, 2, 1) if row_bytes % size == 0)
        shape = (*out.shape[:-1], row_bytes // element_bytes)
        x, out = (replace(v, shape=shape, strides=(*v.strides[:-1], element_bytes)) for v in (x, out))
    x, out = (replace(view, dtype=np.dtype(f"i{element_bytes}")) for view in (x, out))
    elementwise(program, unchanged, [x], out)


def look_up_formula(table: NDArray[Any]) -> Formula:
    return lambda byte: f.look_up(table, byte)
