"""Convolutions, products, pooling, means and softmax, with the integer forms that the device gives them."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris_sim.golden import layers, nonlinear
from polaris_sim.golden.fixed_point import INT32_MAX, scale, wide
from polaris_sim.golden.onnx.registry import ON_ARRAYS, ON_TENSORS, Apply, models
from polaris_sim.golden.onnx.tensors import Tensor
from polaris_sim.golden.quantized import Type, centred, requantize, store

_Sums = Callable[[NDArray, NDArray], NDArray]
"""Of an input and weights, in ONNX's order of axes."""


def _weighted(
    sums: _Sums, x: Tensor, w: Tensor, bias: Tensor | None, rows: Callable[[NDArray], NDArray], trailing: int
) -> Tensor:
    """`rows` gives the weights with a row for each channel. That many axes follow the result's channels."""

    def spread(by_channel: Any) -> NDArray:
        return np.reshape(by_channel, (-1, *[1] * trailing))

    offsets = 0 if bias is None else spread(bias.array)
    source = x.one_type
    scales = (
        None
        if w.type is None or w.stored.itemsize > 1
        else rows(np.broadcast_to(w.type.scale, w.array.shape))
    )
    if not source or w.type is None or scales is None or np.ptp(scales, axis=1).any():
        return Tensor(np.asarray(sums(x.array, w.array) + offsets).astype(x.array.dtype))

    weights = centred(w.stored, w.type)
    totals, steps = (
        wide(sums(centred(x.stored, source), weights)),
        source.scale * scales[:, 0].astype(np.float64),
    )

    def in_integers(out: Type) -> NDArray | None:
        whole = np.zeros(1)
        if bias is not None:
            whole = np.rint(_unrounded(bias).ravel() / steps)
            reach = 255 * rows(abs(weights) if w.is_constant else np.full(weights.shape, 255)).sum(1)
            fitted, ratios = whole.clip(reach - INT32_MAX, INT32_MAX - reach), steps / out.scale
            is_far = (abs(whole - fitted) * ratios > 0.25) & ((INT32_MAX - 2 * reach) * ratios <= 256)
            if not bias.is_constant or np.any(is_far | (reach >= INT32_MAX)):
                return None
            whole = fitted
        if steps.max() >= out.scale:
            return None
        return store(scale(totals + spread(wide(whole)), spread(steps / out.scale)), out)

    real = totals.astype(np.float32) * spread(steps.astype(np.float32)) + offsets
    return Tensor(real.astype(x.array.dtype), in_integers=in_integers)


def _unrounded(bias: Tensor) -> NDArray:
    if bias.type is None:
        return bias.array.astype(np.float64)
    return centred(bias.stored, bias.type) * np.asarray(bias.type.scale, np.float64)


def _pads(
    size: Sequence[int],
    reach: Sequence[int],
    strides: Sequence[int],
    auto_pad: str,
    pads: Sequence[int] | None,
) -> list[tuple[int, int]]:
    if auto_pad.startswith("SAME"):
        pairs = [layers.same_padding(*axis) for axis in zip(size, reach, strides, strict=True)]
        return pairs if auto_pad == "SAME_UPPER" else [(after, before) for before, after in pairs]
    pads = pads if pads and auto_pad == "NOTSET" else [0] * 2 * len(size)
    return list(zip(pads[: len(size)], pads[len(size) :], strict=True))


def _convolved(
    x: NDArray,
    w: NDArray,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: object = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> NDArray:
    dilations, strides = (given or [1] * (x.ndim - 2) for given in (dilations, strides))
    reach = [(taps - 1) * gap + 1 for taps, gap in zip(w.shape[2:], dilations, strict=True)]
    pairs = _pads(x.shape[2:], reach, strides, auto_pad, pads)
    images, filters = (np.moveaxis(a[..., None] if a.ndim == 3 else a, 1, -1) for a in (x, w))
    options: Any = {
        "stride": (*strides, 1)[:2],
        "dilation": (*dilations, 1)[:2],
        "padding": (*pairs, (0, 0))[:2],
    }
    sums = np.moveaxis(layers.conv_sums(images, filters, groups=group, **options), -1, 1)
    return sums[..., 0] if x.ndim == 3 else sums


@models(ON_TENSORS, "Conv")
def conv(apply: Apply, x: Tensor, w: Tensor, bias: Tensor | None = None, **options: Any) -> Tensor:
    def sums(images: NDArray, filters: NDArray) -> NDArray:
        return _convolved(images, filters, **options)

    return _weighted(sums, x, w, bias, lambda a: a.reshape(len(a), -1), x.array.ndim - 2)


@models(ON_ARRAYS, "ConvInteger")
def conv_integer(x: NDArray, w: NDArray, x_zero: Any = None, w_zero: Any = None, **options: Any) -> NDArray:
    filter_zeros = 0 if w_zero is None else wide(w_zero).reshape(-1, *[1] * (w.ndim - 1))
    return _convolved(wide(x) - (0 if x_zero is None else wide(x_zero)), wide(w) - filter_zeros, **options)


@models(ON_TENSORS, "ConvTranspose")
def conv_transpose(
    apply: Apply, x: Tensor, w: Tensor, bias: Tensor | None = None, group: int = 1, **options: Any
) -> Tensor:
    size, kernel = x.array.shape[2:], w.array.shape[2:]
    strides, dilations = (np.array(options.get(name, [1] * len(size))) for name in ("strides", "dilations"))
    whole = (
        (np.array(size) - 1) * strides
        + (np.array(kernel) - 1) * dilations
        + 1
        + options.get("output_padding", 0)
    )
    before, after = np.split(np.array(options.get("pads", [0] * 2 * len(size))), 2)
    wanted, auto_pad = whole - before - after, options.get("auto_pad", "NOTSET")
    if "output_shape" in options or auto_pad.startswith("SAME"):
        wanted = np.array(options.get("output_shape", size * strides))[-len(size) :]
        before = (np.maximum(whole - wanted, 0) + (0 if auto_pad == "SAME_UPPER" else 1)) // 2

    def by_group(a: NDArray, axis: int) -> NDArray:
        return a.reshape(*a.shape[:axis], group, -1, *a.shape[axis + 1 :])

    def sums(images: NDArray, filters: NDArray) -> NDArray:
        """Scatters each pixel times the kernel. Integers are exact in float64."""
        canvas = np.zeros((len(images), group, filters.shape[1], *np.maximum(whole, before + wanted)))
        for tap in itertools.product(*map(range, kernel)):
            weights = by_group(filters[(..., *tap)], 0).astype(np.float64)
            places = map(
                slice, tap * dilations, tap * dilations + (np.array(size) - 1) * strides + 1, strides
            )
            canvas[(..., *places)] += np.einsum("ngi...,gio->ngo...", by_group(images, 1), weights)
        return canvas[(..., *map(slice, before, before + wanted))].reshape(len(images), -1, *wanted)

    def rows(a: NDArray) -> NDArray:
        return by_group(a, 0).swapaxes(1, 2).reshape(group * a.shape[1], -1)

    return _weighted(sums, x, w, bias, rows, len(size))


def _columns(b: NDArray) -> NDArray:
    return b.reshape(-1, b.shape[-1] if b.ndim > 1 else 1).T


@models(ON_TENSORS, "MatMul")
def matmul(apply: Apply, a: Tensor, b: Tensor) -> Tensor:
    result = _weighted(layers.matmul_sums, a, b, None, _columns, 0)
    if a.array.ndim == b.array.ndim == 1:
        return Tensor(result.array.reshape(()))
    return result


@models(ON_ARRAYS, "MatMulInteger")
def matmul_integer(a: NDArray, b: NDArray, a_zero: Any = None, b_zero: Any = None) -> NDArray:
    left, right = (wide(0 if zero is None else zero) for zero in (a_zero, b_zero))
    return layers.matmul_sums(
        wide(a) - (left[:, None] if left.size > 1 and left.ndim == 1 else left), wide(b) - right
    )


@models(ON_TENSORS, "Gemm")
def gemm(
    apply: Apply,
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    *stack, rows, columns = range(max(a.array.ndim, 2))
    a = apply("Transpose", a, perm=[*stack, columns, rows]) if transA and a.array.ndim > 1 else a
    b = apply("Transpose", b) if transB else b
    if c is not None and beta != 1:
        c = Tensor((c.array * beta).astype(c.array.dtype), c.is_constant) if beta else None
    if alpha == 1 and (c is None or c.array.shape[:-1] in ((), (1,))):
        return _weighted(layers.matmul_sums, a, b, c, _columns, 0)
    product = matmul(apply, a, b).array * alpha
    return Tensor((product if c is None else product + c.array).astype(a.array.dtype))


def _windows(
    x: NDArray,
    inside: float,
    outside: float,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    storage_order: int = 0,
    strides: Sequence[int] | None = None,
) -> NDArray:
    """Each window's taps, along a first axis. The padding is `inside`, and anything past it `outside`."""
    dilations, strides = (given or [1] * (x.ndim - 2) for given in (dilations, strides))
    reach = [(taps - 1) * gap + 1 for taps, gap in zip(kernel_shape, dilations, strict=True)]
    pairs = _pads(x.shape[2:], reach, strides, auto_pad, pads)
    counts = []
    for size, span, stride, (before, after) in zip(x.shape[2:], reach, strides, pairs, strict=True):
        count = (before + size + after - span) // stride + 1
        if ceil_mode and auto_pad == "NOTSET":
            count = math.ceil((before + size + after - span) / stride) + 1
            count -= 1 if (count - 1) * stride >= before + size else 0
        counts.append(count)
    x = np.pad(x, [(0, 0), (0, 0), *pairs], constant_values=inside)
    x = np.pad(x, [(0, 0), (0, 0), *((0, stride) for stride in strides)], constant_values=outside)
    taps = [
        [slice(tap * gap, tap * gap + (count - 1) * stride + 1, stride) for tap in range(kernel)]
        for kernel, gap, count, stride in zip(kernel_shape, dilations, counts, strides, strict=True)
    ]
    return np.stack([x[(..., *tap)] for tap in itertools.product(*taps)])


@models(ON_ARRAYS, "MaxPool")
def max_pool(x: NDArray, **options: Any) -> NDArray:
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return _windows(x, lowest, lowest, **options).max(0)


@models(ON_ARRAYS, "LpPool")
def lp_pool(x: NDArray, p: int = 2, **options: Any) -> NDArray:
    return (_windows(abs(x.astype(np.float64)) ** p, 0, 0, **options).sum(0) ** (1 / p)).astype(x.dtype)


@models(ON_TENSORS, "AveragePool")
def average_pool(apply: Apply, x: Tensor, count_include_pad: int = 0, **options: Any) -> Tensor:
    ones = np.ones_like(x.array[:1, :1], np.int64)
    taps, divisors = (_windows(ones, padding, 0, **options).sum(0) for padding in (0, count_include_pad))
    real = (_windows(x.array, 0, 0, **options).sum(0, np.float64) / divisors).astype(x.array.dtype)
    if not (source := x.one_type):
        return Tensor(real)

    def in_integers(out: Type) -> NDArray | None:
        ratio = source.scale / (out.scale * divisors.max())
        if not np.ptp(divisors) and ratio < 1:
            return store(scale(_windows(centred(x.stored, source), 0, 0, **options).sum(0), ratio), out)
        if out != source or np.any(taps != divisors):
            return None
        sums = _windows(wide(x.stored), 0, 0, **options).sum(0)
        return (np.sign(sums) * ((abs(sums) + taps // 2) // taps)).astype(out.dtype)

    return Tensor(real, in_integers=in_integers)


@models(ON_TENSORS, "ReduceMean")
def mean(
    apply: Apply, x: Tensor, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    listed = tuple(np.ravel(axes.array if isinstance(axes, Tensor) else axes or []).tolist())
    over = listed if listed or noop_with_empty_axes else None
    real = np.asarray(x.array.mean(over, np.float64, keepdims=bool(keepdims))).astype(x.array.dtype)
    count = x.array.size // max(real.size, 1)
    if not (source := x.one_type) or count > 1 << 16:
        return Tensor(real)

    def in_integers(out: Type) -> NDArray | None:
        fits = source.scale / out.scale < 64 * count
        return layers.mean(x.stored, source, out, over, bool(keepdims)) if fits else None

    return Tensor(real, in_integers=in_integers)


@models(ON_TENSORS, "GlobalAveragePool")
def global_average_pool(apply: Apply, x: Tensor) -> Tensor:
    return mean(apply, x, list(range(2, x.array.ndim)))


@models(ON_ARRAYS, "GlobalMaxPool")
def global_max_pool(x: NDArray) -> NDArray:
    return x.max(tuple(range(2, x.ndim)), keepdims=True)


@models(ON_ARRAYS, "LogSoftmax")
def log_softmax(x: NDArray, axis: int = -1) -> NDArray:
    below = x.astype(np.float64) - x.max(axis, keepdims=True)
    return (below - np.log(np.exp(below).sum(axis, keepdims=True))).astype(x.dtype)


@models(ON_TENSORS, "Softmax")
def softmax(apply: Apply, x: Tensor, axis: int = -1) -> Tensor:
    real = np.exp(log_softmax(x.array.astype(np.float64), axis)).astype(x.array.dtype)
    if not (source := x.one_type) or real.shape[axis] >= 1 << 12:
        return Tensor(real)

    def in_integers(out: Type) -> NDArray | None:
        fine = nonlinear.softmax(x.stored, source, axis=axis, dtype=np.int16)
        return requantize(fine, Type(2.0**-16, -(1 << 15), np.int16), out) if out.scale >= 2.0**-14 else None

    return Tensor(real, in_integers=in_integers)


@models(ON_ARRAYS, "BatchNormalization")
def batch_norm(x: NDArray, *parameters: NDArray, epsilon: float = 1e-5, **_: Any) -> NDArray:
    gain, bias, centre, variance = (p.astype(np.float64).reshape(-1, *[1] * (x.ndim - 2)) for p in parameters)
    return ((x - centre) / np.sqrt(variance + epsilon) * gain + bias).astype(x.dtype)
