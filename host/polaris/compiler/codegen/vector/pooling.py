"""Pooling of NHWC images of any type, over the taps inside the image. Clamps are in stored values."""

import functools
import math

import numpy as np

from polaris._errors import InvalidError, NotSupportedError
from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.vector.maps import Clamp
from polaris.compiler.codegen.vector.reductions import reduce
from polaris.compiler.codegen.vector.staging import scratch
from polaris.compiler.codegen.vector.task import MAXIMUM, SUM
from polaris.compiler.codegen.vector.windows import Region, regions
from polaris.compiler.view import View
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.window import Window, WindowAxis

_TAP_AXES = (3, 4)
_SEPARATE_SHARE = 0.8
"""Two passes need room for what lies between, so they must take less than this share of the steps."""


def max_pool(program: Program, x: View, out: View, *, window: Window, clamp: Clamp = None) -> None:
    """Windows that overlap much are taken in two passes: down, and then across."""
    down, across = window
    passes = Window(down, WindowAxis(across.size)), Window(WindowAxis(down.outputs), across)
    if sum(map(_steps, passes)) >= _SEPARATE_SHARE * _steps(window):
        _maxima(program, x, out, window, clamp)
        return
    shape = (x.shape[0], *passes[0].output, x.shape[3])
    order = sorted(range(4), key=lambda axis: -abs(x.strides[axis]))
    with scratch(program, [shape[axis] for axis in order], x.dtype) as block:
        columns = block.transpose([order.index(axis) for axis in range(4)])
        _maxima(program, x, columns, passes[0], None)
        _maxima(program, columns, out, passes[1], clamp)


def average_pool(program: Program, x: View, out: View, *, window: Window, clamp: Clamp = None) -> None:
    """Integers round to the nearest, with ties away from zero."""
    for region in _regions(x, window):
        count = math.prod(region.windows.shape[axis] for axis in _TAP_AXES)
        largest = 0 if x.dtype.kind == "f" else count << 8 * x.dtype.itemsize - (x.dtype.kind == "i")
        if largest + count >= 1 << 31:
            _long_average(program, region.windows, out[region.outputs], count, clamp)
            continue
        finish = functools.partial(_divided, count=count, largest=largest)
        reduce(
            program, SUM, [region.windows], out[region.outputs], axes=_TAP_AXES, finish=finish, clamp=clamp
        )


def _long_average(program: Program, windows: View, out: View, count: int, clamp: Clamp) -> None:
    """For sums that pass int32. The upper bytes give an estimate, and the wrapped sum what that leaves."""
    if windows.dtype.itemsize != 2 or count >= 1 << 22:
        raise NotSupportedError(
            f"a sum of {count:,} values of {windows.dtype} could overflow the 32-bit lanes"
        )

    def floored(total: Scalar) -> Scalar:
        estimate = f.doubling_high_mul(total, round((1 << 31) / count))
        return estimate - (total - estimate * count < 0)

    def corrected(wrapped: Scalar, estimate: Scalar) -> Scalar:
        left = wrapped - estimate * count
        more = floored(left)
        below = estimate + more
        return below + ((left - more * count) * 2 + (below >= 0) > count)

    with scratch(program, out.shape, np.int32) as estimates:
        options = {
            "term": lambda x: f.rounding_shift(x & -256, 8),
            "finish": lambda total: floored(total) * 256,
        }
        reduce(program, SUM, [windows], estimates, axes=_TAP_AXES, **options)
        reduce(
            program, SUM, [windows], out, axes=_TAP_AXES, finish=corrected, extras=[estimates], clamp=clamp
        )


def _maxima(program: Program, x: View, out: View, window: Window, clamp: Clamp) -> None:
    for region in _regions(x, window):
        reduce(program, MAXIMUM, [region.windows], out[region.outputs], axes=_TAP_AXES, clamp=clamp)


def _steps(window: Window) -> int:
    """For one channel: each output takes a step to start, one for each tap, and one to store."""
    return math.prod(window.output) * (window.down.kernel * window.across.kernel + 2)


def _regions(x: View, window: Window) -> list[Region]:
    found = list(regions(x, window))
    if any(0 in region.windows.shape[3:5] for region in found):
        raise InvalidError("padding is so wide that a window has no element of the image")
    return found


def _divided(total: Scalar, count: int, largest: int) -> Scalar:
    """`total / count`, for a total no further than `largest` from zero."""
    if count == 1:
        return total
    if total.is_float:
        return total * (1 / count)
    if largest * count < 1 << 30:
        # The multiplier is too large, by enough to move a tie away from zero and too little to move more.
        return f.doubling_high_mul(total, (1 << 31) // count + 1)
    size = abs(total) + count // 2
    estimate = f.doubling_high_mul(size, round((1 << 31) / count))  # The quotient rounded down, or one more.
    quotient = estimate - (size - estimate * count < 0)
    return f.where(total < 0, -quotient, quotient)
