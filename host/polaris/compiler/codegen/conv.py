"""Integer convolution on the systolic array: brings any operands into the form that it takes."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from polaris.compiler.codegen import copy, vector
from polaris.compiler.codegen.matrix import commands
from polaris.compiler.codegen.matrix.convolution import TURN, Convolution, Limb, Operand
from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View
from polaris.ir.expression import formula
from polaris.ir.requantization import Requantization
from polaris.ir.window import Window, WindowAxis

_Array = TypeVar("_Array", bound=Operand)


def convolve(
    program: Program,
    x: View,
    w: Operand,
    bias: Operand | None,
    out: View,
    *,
    window: Window,
    groups: int = 1,
    requantization: Requantization,
) -> None:
    """Convolves NHWC images with OHWI weights. Both are integers of any width, and the bias is int32."""
    if out.size == 0:
        return
    if x.size == 0:  # Every sum is empty: take one product with a weight of zero instead.
        x = program.constant(np.zeros(1, np.int8)).broadcast_to((*out.shape[:3], 1))
        w, groups, window = np.zeros((out.shape[3], 1, 1, 1), np.int8), 1, Window.of(out.shape[1:3], (1, 1))
        requantization = replace(requantization, input_zero=0, weight_zero=0)
    if not _is_image(out):
        packed = program.temporary(out.shape, out.dtype)
        convolve(program, x, w, bias, packed, window=window, groups=groups, requantization=requantization)
        copy.copy(program, packed, out)
        return

    is_one_column = window.across == WindowAxis(1, stride=window.across.stride)
    rows_adjoin = window.across.kernel == 1 < window.down.kernel and x.strides[1] == x[0, 0, 0].size_bytes
    if is_one_column or rows_adjoin:  # Taps share passes only along a row.
        x, w, out = x.transpose(TURN), w.transpose(TURN), out.transpose(TURN)
        window = window.turned()
    depthwise = groups > 1 and groups == x.shape[3] == out.shape[3]
    if not depthwise and isinstance(w, np.ndarray):
        w, groups = _merge_groups(w, groups, requantization.weight_zero, program.config.bus_bytes)
    if isinstance(bias, View) and bias.on_chip:
        bias = _repacked(program, bias)
    x, out, window = _simplify(x, out, window)
    inputs = [
        Limb(_as_image(program, data), zero) for data, zero in _limbs(program, x, requantization.input_zero)
    ]
    weights = [
        Limb(_as_weights(program, data, depthwise), zero)
        for data, zero in _limbs(program, w, requantization.weight_zero)
    ]

    parts, ratios = 1 if depthwise else groups, np.ravel(np.asarray(requantization.rescale))
    for part in range(parts):
        reads, writes = (
            slice(part * n // parts, (part + 1) * n // parts) for n in (x.shape[3], out.shape[3])
        )
        layer = Convolution(
            inputs=[Limb(data[:, :, :, reads], zero) for data, zero in inputs],
            weights=[Limb(data[writes], zero) for data, zero in weights],
            bias=None if bias is None else bias[writes],
            out=out[:, :, :, writes],
            window=window,
            depthwise=depthwise,
            requantization=replace(requantization, rescale=ratios[writes])
            if ratios.size > 1
            else requantization,
        )
        commands.emit(program, layer)


def _simplify(x: View, out: View, window: Window) -> tuple[View, View, Window]:
    """Skips the pixels that a kernel of one tap strides over. If all are then alike, makes them one row."""
    picks, slides = [], []
    for slide in window:
        skips = slide.kernel == 1 and slide.before == 0 and slide.reach(slide.outputs, 1) <= slide.size
        picks.append(slice(0, slide.outputs * slide.stride, slide.stride) if skips else slice(None))
        slides.append(WindowAxis(slide.outputs) if skips else slide)
    x = x[(slice(None), *picks)]
    if all(slide == WindowAxis(slide.size) for slide in slides):
        pixels = out.size // out.shape[3]
        row, out_row = (view.reshape((1, 1, pixels, view.shape[3])) for view in (x, out))
        if row and out_row:
            return row, out_row, Window(WindowAxis(1), WindowAxis(pixels))
    return x, out, Window(*slides)


def _merge_groups(w: NDArray[Any], groups: int, zero: int, side: int) -> tuple[NDArray[Any], int]:
    """Joins groups that would leave columns of the array idle. The weights between them stand for zero."""
    outputs, depth = len(w) // groups, w.shape[3]
    joined = max(n for n in range(1, side + 1) if groups % n == 0 and (n == 1 or n * outputs <= side))
    if joined == 1:
        return w, groups
    merged = np.full((*w.shape[:3], joined, depth), zero, w.dtype)
    channels = np.arange(len(w))
    merged[channels, :, :, channels // outputs % joined] = w
    return merged.reshape(*w.shape[:3], -1), groups // joined


def _limbs(program: Program, array: _Array, zero: int) -> list[Limb[_Array]]:
    """The bytes of each element, each as an array of its own. Only the last can be signed."""
    count = array.dtype.itemsize
    if count == 1:
        return [Limb(array, zero & 0xFF)]
    limbs = []
    for index in range(count):
        dtype = np.int8 if index == count - 1 and array.dtype.kind == "i" else np.uint8
        if isinstance(array, View):
            limb = _laid_out_as(program, array, dtype)
            vector.elementwise(
                program, lambda x, n=8 * index: formula.rounding_shift(x & -1 << n, n), [array], limb
            )
        else:
            limb = (array >> 8 * index).astype(dtype)
        limbs.append(Limb(limb, zero >> 8 * index & 0xFF))
    return limbs


def _laid_out_as(program: Program, like: View, dtype: type) -> View:
    order = sorted(range(len(like.shape)), key=lambda axis: -abs(like.strides[axis]))
    return program.temporary(like.transpose(order).shape, dtype).transpose(np.argsort(order).tolist())


def _is_image(view: View) -> bool:
    """Whether channels are adjacent and, on the chip, pixels follow one another."""
    *pixels, (channels, stride) = zip(view.shape, view.strides, strict=True)
    ordered = not view.on_chip or all(n == 1 or s >= channels * view.dtype.itemsize for n, s in pixels[1:])
    return ordered and (channels == 1 or stride == view.dtype.itemsize)


def _as_image(program: Program, x: View) -> View:
    if not _is_image(x):
        return _repacked(program, x)
    # Padding is told by its offset, so even an axis of one pixel needs a stride that leads out of the image.
    strides = [
        stride if count > 1 else x.shape[3] for count, stride in zip(x.shape[:3], x.strides, strict=False)
    ]
    return replace(x, strides=(*strides, 1))


def _as_weights(program: Program, w: Operand, depthwise: bool) -> Operand:
    if not isinstance(w, View):
        return w
    if w.on_chip and not depthwise and w.strides[3] == 1 < w.shape[3]:  # Turning them would take one lane.
        w = _repacked(program, w)
    if not w.on_chip and w.shape[0] == 1:
        w = replace(w, strides=(0 if w.strides[3] == 1 else 1, *w.strides[1:]))
    if not w.on_chip and (w.strides[0] == 1 or (not depthwise and 1 in (w.strides[3], w.shape[3]))):
        return w
    return _repacked(program, w.transpose((1, 2, 3, 0))).transpose((3, 0, 1, 2))


def _repacked(program: Program, view: View) -> View:
    packed = program.temporary(view.shape, view.dtype)
    copy.copy(program, view, packed)
    return packed
