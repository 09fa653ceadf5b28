"""Matrix products and convolutions of any type: picks the engine that forms the sums, and finishes them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from polaris._enums import ActivationType
from polaris._quant import Quant, clamp_range
from polaris.compiler.codegen import channels, copy, gemm, vector
from polaris.compiler.codegen.conv import convolve
from polaris.compiler.codegen.formulas import Epilogue
from polaris.compiler.codegen.matmul import matmul
from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View, merge_axes
from polaris.ir.requantization import Requantization
from polaris.ir.window import Window

_Sums = Callable[[View, Requantization], None]
"""Runs a layer on the systolic array, into a view."""


@dataclass(frozen=True)
class Quantized:
    """The types of a quantized layer. Without `out`, its result is the int32 sums."""

    x: Quant
    w: Quant
    out: Quant | None


def product(
    program: Program,
    a: View,
    b: View,
    bias: View | None,
    out: View,
    epilogue: Epilogue,
    types: Quantized | None,
    *,
    fast: bool,
) -> None:
    """`out = epilogue(a @ b + bias)`, for stacks of matrices whose leading axes are those of `out`."""
    if not any(_stack(b).strides):  # One matrix of weights: the stack is then just more rows.
        rows = out.size // out.shape[-1]
        tall_a, tall_out = a.reshape((rows, a.shape[-1])), out.reshape((rows, out.shape[-1]))
        if tall_a and tall_out:
            a, b, out = tall_a, b[(0,) * (len(b.shape) - 2)], tall_out

    def on_array(into: View, requantization: Requantization) -> None:
        for index in np.ndindex(out.shape[:-2]):
            matmul(program, a[index], b[index], bias, into[index], requantization=requantization)

    if types and a.shape[-1]:
        _quantized(program, on_array, out, epilogue, types)
    elif types:
        _quantized(program, _bias_alone(program, bias), out, epilogue, types, fused=False)
    else:
        for index in np.ndindex(out.shape[:-2]):
            gemm.gemm(program, a[index], b[index], bias, out[index], epilogue, fast=fast)


def convolution(
    program: Program,
    x: View,
    w: View,
    bias: View | None,
    out: View,
    epilogue: Epilogue,
    types: Quantized | None,
    *,
    window: Window,
    groups: int,
) -> None:
    """`out = epilogue(conv(x, w) + bias)`, for NHWC images and OHWI filters."""

    def on_array(into: View, requantization: Requantization) -> None:
        convolve(program, x, w, bias, into, window=window, groups=groups, requantization=requantization)

    sums = on_array if x.size else _bias_alone(program, bias)
    if types:
        _quantized(program, sums, out, epilogue, types, fused=x.size > 0)
    elif x.size and x.dtype.kind == "f":
        vector.float_convolve(
            program, x, w, bias, out, window=window, groups=groups, finish=epilogue.activate
        )
    else:
        _plain(program, sums, out, Requantization(), epilogue)


def _stack(matrices: View) -> View:
    """The first element of each matrix."""
    return merge_axes(replace(matrices, shape=matrices.shape[:-2], strides=matrices.strides[:-2]))[0]


def _bias_alone(program: Program, bias: View | None) -> _Sums:
    """For sums of no terms."""
    return lambda into, _: copy.fill(program, into, 0) if bias is None else copy.copy(program, bias, into)


def _plain(
    program: Program, sums: _Sums, out: View, requantization: Requantization, epilogue: Epilogue
) -> None:
    sums(out, requantization)
    if epilogue != Epilogue():
        epilogue.apply(program, out, None, out)


def _quantized(
    program: Program, sums: _Sums, out: View, epilogue: Epilogue, types: Quantized, *, fused: bool = True
) -> None:
    """The bounds of `epilogue` are real values here. `fused` lets the array's requantizer rescale."""
    requantization = Requantization(input_zero=types.x.zero_point, weight_zero=types.w.zero_point)
    target, kind = types.out, epilogue.activation
    if target is None:
        _plain(program, sums, out, requantization, epilogue)
        return
    low, high = clamp_range(target, *epilogue.bounds)
    if kind == ActivationType.RELU:
        kind, low = ActivationType.NO_ACTIVATION, min(max(low, target.zero_point), high)
    scales = types.x.scale * np.array(types.w.scale, np.float64)
    ratios = scales / target.scale
    if fused and kind == ActivationType.NO_ACTIVATION and out.dtype.itemsize == 1:
        rescale = ratios if ratios.ndim else float(ratios)
        sums(out, replace(requantization, rescale=rescale, output_zero=target.zero_point, clamp=(low, high)))
        return
    words = program.temporary(out.shape, np.int32)
    sums(words, requantization)
    if kind == ActivationType.NO_ACTIVATION:
        channels.rescale(program, words, out, ratios, (0, target.zero_point), (low, high))
    else:
        channels.activate(program, words, out, scales, kind, target, (low, high))
