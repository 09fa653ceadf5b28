"""Float matrix products and convolutions, as reductions.

The lanes take adjacent results. One operand is held for a strip of those while the other streams past, so the
weights of adjacent results must be adjacent too.
"""

import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.vector.maps import copy, elementwise
from polaris.compiler.codegen.vector.reductions import reduce
from polaris.compiler.codegen.vector.task import SUM, Formula, unchanged
from polaris.compiler.codegen.vector.windows import regions
from polaris.compiler.view import View
from polaris.ir.window import Window
from polaris.isa.vector import STRIP_BEATS

Weights: TypeAlias = View | NDArray[Any]

_LEAST_USES = 4
"""Turning weights takes a cycle each, which pays if each is then used this often."""
_TURNED_BYTES = 1 << 20
"""A matrix is turned in blocks of about this size, so that it takes little device memory."""


def float_matmul(
    program: Program, a: View, b: Weights, bias: Weights | None, out: View, *, finish: Formula = unchanged
) -> None:
    """`out = finish(a @ b + bias)`, summed in float32. `bias` broadcasts to `out`."""
    b, start = _view(program, b), None if bias is None else _view(program, bias).broadcast_to(out.shape)
    depth, width = b.shape
    if not (depth and out.size):
        _bias_alone(program, start, out, finish)
        return
    turned, step = None, width
    if _is_worth_turning(program, b, out):
        strip = STRIP_BEATS * program.config.float_lanes
        step = min(max(_TURNED_BYTES // (depth * b.dtype.itemsize * strip), 1) * strip, width)
        turned = program.temporary((depth, step), b.dtype)
    for columns in ((slice(None), slice(at, at + step)) for at in range(0, width, step)):
        block = b[columns]
        if turned:
            copy(program, block, block := turned[:, : block.shape[1]])
        options = {"term": operator.mul, "start": start and start[columns], "finish": finish}
        reduce(program, SUM, [a[:, :, None], block], out[columns], axes=(1,), **options)


def float_convolve(
    program: Program,
    x: View,
    w: Weights,
    bias: Weights | None,
    out: View,
    *,
    window: Window,
    groups: int = 1,
    finish: Formula = unchanged,
) -> None:
    """`out = finish(conv(x, w) + bias)`, for NHWC images and OHWI filters, summed in float32."""
    if out.size == 0:
        return
    w = w.transpose((1, 2, 3, 0)) if isinstance(w, View) else _view(program, w.transpose((1, 2, 3, 0)))
    if w.size and _is_worth_turning(program, w, out):
        copy(program, w, w := program.temporary(w.shape, w.dtype))
    start = None if bias is None else _grouped(_view(program, bias), groups)
    w, out = _grouped(w, groups).transpose((0, 1, 3, 2, 4)), _grouped(out, groups)
    for region in regions(x, window):
        if region.windows.size:
            # The axes are image, row, column, kernel row, kernel column, group, input and output channel.
            inputs = [_grouped(region.windows, groups)[(*[slice(None)] * 7, None)], w[region.taps]]
            options = {"term": operator.mul, "start": start, "finish": finish}
            reduce(program, SUM, inputs, out[region.outputs], axes=(3, 4, 6), **options)
        else:
            _bias_alone(program, start, out[region.outputs], finish)


def _view(program: Program, weights: Weights) -> View:
    return weights if isinstance(weights, View) else program.constant(weights)


def _is_worth_turning(program: Program, weights: View, out: View) -> bool:
    """Whether to copy weights so that their last axis, which is also that of `out`, has no gaps."""
    width = out.shape[-1]
    has_lanes = min(width, program.config.float_lanes) > 1 and out.strides[-1] == out.dtype.itemsize
    return has_lanes and weights.strides[-1] != weights.dtype.itemsize and out.size >= _LEAST_USES * width


def _grouped(view: View, groups: int) -> View:
    """The last axis cut in two: the group, and the place in it."""
    each, stride = view.shape[-1] // groups, view.strides[-1]
    shape, strides = (*view.shape[:-1], groups, each), (*view.strides[:-1], each * stride, stride)
    return View(view.space, view.address, shape, strides, view.dtype)


def _bias_alone(program: Program, bias: View | None, out: View, finish: Formula) -> None:
    """For sums of no terms."""
    elementwise(program, finish, [bias or program.constant(np.zeros((), np.float32))], out)
