"""How a reduction's partial results are stored.

A beat must fit one word of the scratchpad, so only half of the lanes can store int32 together. Stored in
narrower types, partial results let every lane work, and a row of bytes is reduced twice as quickly.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polaris.compiler.codegen.vector.task import MAXIMUM, MINIMUM, SUM, Formula, Task, unchanged
from polaris.compiler.view import View
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.expression.terms import Input
from polaris.isa.vector import STREAMS


class Partials(NamedTuple):
    """Each result is stored in a number of `arrays` of one type."""

    dtype: np.dtype
    arrays: int = 1
    split: Formula = unchanged
    join: Formula = unchanged

    @property
    def join_steps(self) -> int:
        """The steps that it takes to add one to a total."""
        return 2 * self.arrays - 1


def _halves(total: Scalar) -> tuple[Scalar, Scalar]:
    """The lower half is read back with a sign, so the upper one is rounded to the nearest."""
    return total, f.doubling_high_mul(total, 1 << 15)


_HALVES = Partials(np.dtype(np.int16), 2, _halves, lambda lower, upper: upper * (1 << 16) + lower)


def choices(task: Task, inputs: Sequence[View], terms: int, other_streams: int) -> list[Partials]:
    """The ways to store results of so many terms each. The fold has `other_streams` besides them."""
    words = Partials(np.dtype(task.term_dtype(inputs)))
    if words.dtype.kind == "f":
        return [words]
    factors = task.split(inputs)[0]
    if len(factors) == 1 and isinstance(task.term(Scalar(Input(0), False)).node, Input):
        dtype = factors[0].dtype
        if task.reduction in (MAXIMUM, MINIMUM):
            return [Partials(dtype)]
        if task.reduction == SUM and dtype.itemsize == 1 and terms <= (256 if dtype.kind == "i" else 128):
            return [Partials(np.dtype(np.int16))]
    return [words, _HALVES] if max(len(factors), other_streams) + _HALVES.arrays <= STREAMS else [words]
