"""Picks indices along one axis."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris._errors import NotSupportedError
from polaris.compiler.codegen import copy
from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View

_MAX_PERIOD = 32


def gather(program: Program, x: View, indices: View | NDArray[Any], out: View, *, axis: int) -> None:
    """NumPy's `take(x, indices, axis)`."""
    if isinstance(indices, View):
        raise NotSupportedError("with indices that are computed on the device")
    order = [axis, *(other for other in range(len(x.shape)) if other != axis)]
    _known(program, x.transpose(order), indices.astype(np.int64), out.transpose(order))


def _known(program: Program, x: View, indices: NDArray[np.int64], out: View) -> None:
    """A copy for each run of evenly spaced indices.

    A resize or a shuffle repeats a pattern, and has few runs once it is read in steps of its period:
    0 0 1 2 2 3 4 4 5 is three runs with a period of 3.
    """

    def breaks(period: int) -> int:
        steps = indices[period:] - indices[:-period]
        return period + int(np.count_nonzero(steps[period:] != steps[:-period])) // 2

    period = min(range(1, min(_MAX_PERIOD, len(indices)) + 1), key=breaks)
    for phase in range(period):
        picks, results = indices[phase::period].tolist(), out[phase::period]
        for run, step in _runs(picks):
            first = x[picks[run.start]][None]
            shape, strides = (len(run), *x.shape[1:]), (step * x.strides[0], *x.strides[1:])
            copy.copy(program, replace(first, shape=shape, strides=strides), results[run.start : run.stop])


def _runs(picks: list[int]) -> Iterator[tuple[range, int]]:
    """The places of evenly spaced picks, and their spacing."""
    start = 0
    while start < len(picks):
        step = picks[start + 1] - picks[start] if start + 1 < len(picks) else 0
        stop = start + 1
        while stop < len(picks) and picks[stop] - picks[stop - 1] == step:
            stop += 1
        yield range(start, stop), step
        start = stop
