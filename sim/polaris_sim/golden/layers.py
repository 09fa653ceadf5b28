"""Convolution, matrix products, pooling and means. Images are NHWC and filters OHWI.

Sums of integers wrap to the type `total`. Sums of floats are float64, so that a caller can bound the error.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import ThreadpoolController

from polaris_sim.golden.fixed_point import quantize_multiplier, scale, scale_by, wide
from polaris_sim.golden.quantized import Clamp, Quantized, centred, scale_of, store

Pair = int | tuple[int, int]
Padding = str | int | tuple[tuple[int, int], tuple[int, int]]

_THREADS = ThreadpoolController()


def _pair(value: Pair) -> tuple[int, int]:
    return (value, value) if isinstance(value, int) else value


def _widened(x: ArrayLike) -> NDArray:
    x = np.asarray(x)
    return x.astype(np.float64 if x.dtype.kind == "f" else np.int64, copy=False)


def _summable(a: NDArray, b: NDArray, terms: int) -> tuple[NDArray, NDArray]:
    """Both in the quickest type that holds a sum of so many products. For integers, it holds them exactly."""
    if "f" in (a.dtype.kind, b.dtype.kind):
        return a, b
    bound = terms * _largest(a) * _largest(b)
    dtype = np.float32 if bound <= 1 << 24 else np.float64 if bound <= 1 << 53 else np.int64
    return a.astype(dtype), b.astype(dtype)


def _product(a: NDArray, b: NDArray) -> NDArray:
    """On one thread: when other processes are busy, more threads make it several times slower."""
    with _THREADS.limit(limits=1):
        return np.asarray(a @ b)


def _largest(x: NDArray) -> int:
    return max(int(x.max(initial=0)), -int(x.min(initial=0)))


def _finish(sums: NDArray, bias: ArrayLike | None, total: type) -> NDArray:
    sums = sums if bias is None else sums + _widened(bias)
    return sums if sums.dtype.kind == "f" else sums.astype(total)


def same_padding(size: int, kernel: int, stride: int = 1, dilation: int = 1) -> tuple[int, int]:
    """The padding before and after one axis that gives `ceil(size / stride)` outputs."""
    total = max((math.ceil(size / stride) - 1) * stride + (kernel - 1) * dilation + 1 - size, 0)
    return total // 2, total - total // 2


def _taps(
    x: NDArray, kernel: Pair, stride: Pair, padding: Padding, dilation: Pair = 1, fill: Any = 0
) -> Iterator[NDArray]:
    """For each position in the kernel, in row order, the pixel that it covers in every window."""
    axes = list(zip(x.shape[1:3], _pair(kernel), _pair(stride), _pair(dilation), strict=True))
    if isinstance(padding, str):
        pads = [same_padding(*axis) if padding == "same" else (0, 0) for axis in axes]
    else:
        pads = [(padding, padding)] * 2 if isinstance(padding, int) else list(padding)
    x = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=fill)
    rows, columns = (
        [slice(tap * gap, max(size - (taps - 1 - tap) * gap, 0), step) for tap in range(taps)]
        for size, (_, taps, step, gap) in zip(x.shape[1:3], axes, strict=True)
    )
    return (x[:, row, column] for row, column in itertools.product(rows, columns))


def conv_sums(
    x: ArrayLike,
    w: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    stride: Pair = 1,
    padding: Padding = "valid",
    dilation: Pair = 1,
    groups: int = 1,
    total: type = np.int32,
) -> NDArray:
    """A convolution of plain numbers. The options are those of `ops.conv2d`."""
    x, w = _widened(x), _widened(w)
    (channels, height, width, depth), dtype = w.shape, np.result_type(x, w)
    x, w = _summable(x, w, height * width * depth)
    taps = [
        pixels.reshape(*pixels.shape[:3], groups, depth)
        for pixels in _taps(x, (height, width), stride, padding, dilation)
    ]
    shape = (*taps[0].shape[:3], channels)
    filters = w.reshape(groups, channels // groups, height * width * depth)
    if depth == 1:
        sums: Any = sum(pixels * filters[:, :, tap] for tap, pixels in enumerate(taps))
    else:
        windows = np.concatenate(taps, -1).reshape(-1, groups, height * width * depth)
        sums = _product(windows.swapaxes(0, 1), filters.swapaxes(1, 2)).swapaxes(0, 1)
    return _finish(sums.reshape(shape).astype(dtype), bias, total)


def transpose_conv_sums(
    x: ArrayLike,
    w: ArrayLike,
    bias: ArrayLike | None,
    size: Pair,
    *,
    stride: Pair,
    padding: str,
    total: type = np.int32,
) -> NDArray:
    """Scatters each pixel times the kernel into an image of the given height and width."""
    x, w = _widened(x), _widened(w)
    (height, width), (down, across) = _pair(size), _pair(stride)
    top = same_padding(height, w.shape[1], down)[0] if padding == "same" else 0
    left = same_padding(width, w.shape[2], across)[0] if padding == "same" else 0
    reach = x.shape[1] * down, x.shape[2] * across
    shape = x.shape[0], reach[0] + w.shape[1] + height, reach[1] + w.shape[2] + width, w.shape[0]
    sums = np.zeros(shape, x.dtype)
    for row, column in np.ndindex(w.shape[1:3]):
        products = _product(*_summable(x, w[:, row, column].T, x.shape[3])).astype(x.dtype)
        sums[:, row : row + reach[0] : down, column : column + reach[1] : across] += products
    return _finish(sums[:, top : top + height, left : left + width], bias, total)


def matmul_sums(
    a: ArrayLike, b: ArrayLike, bias: ArrayLike | None = None, *, total: type = np.int32
) -> NDArray:
    """`a @ b + bias` on plain numbers."""
    a, b = _widened(a), _widened(b)
    return _finish(_product(*_summable(a, b, a.shape[-1])).astype(np.result_type(a, b)), bias, total)


def rescale_sums(
    sums: ArrayLike, x_quant: Quantized, w_quant: Quantized, out: Quantized, clamp: Clamp = None
) -> NDArray:
    """Sums of products as stored values. `w_quant` may have a scale for each index of the last axis."""
    return store(scale(sums, scale_of(x_quant) * scale_of(w_quant) / scale_of(out)), out, clamp)


def conv(
    x: ArrayLike,
    x_quant: Quantized,
    w: ArrayLike,
    w_quant: Quantized,
    bias: ArrayLike | None,
    out: Quantized | None,
    clamp: Clamp = None,
    **options: Any,
) -> NDArray:
    """A quantized convolution, or its int32 sums without `out`. The options are those of `conv_sums`."""
    weights = wide(w) - wide(w_quant.zero_point).reshape(-1, 1, 1, 1)
    sums = conv_sums(centred(x, x_quant), weights, bias, **options)
    return sums if out is None else rescale_sums(sums, x_quant, w_quant, out, clamp)


def matmul(
    a: ArrayLike,
    a_quant: Quantized,
    b: ArrayLike,
    b_quant: Quantized,
    bias: ArrayLike | None,
    out: Quantized | None,
    clamp: Clamp = None,
) -> NDArray:
    """A quantized `a @ b + bias`, or its int32 sums without `out`."""
    sums = matmul_sums(centred(a, a_quant), centred(b, b_quant), bias)
    return sums if out is None else rescale_sums(sums, a_quant, b_quant, out, clamp)


def max_pool(x: NDArray, window: Pair, *, stride: Pair | None = None, padding: Padding = "valid") -> NDArray:
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return np.max(list(_taps(x, window, stride or window, padding, fill=lowest)), axis=0)


def average_pool(
    x: NDArray, window: Pair, *, stride: Pair | None = None, padding: Padding = "valid"
) -> NDArray:
    """The mean of the taps inside the image. Integers round half away from zero; floats give float64."""
    sums, counts = (
        np.sum(list(_taps(image, window, stride or window, padding)), axis=0)
        for image in (_widened(x), np.ones_like(x[:1, :, :, :1], np.int64))
    )
    if x.dtype.kind == "f":
        return sums / counts
    return (np.sign(sums) * ((np.abs(sums) + counts // 2) // counts)).astype(x.dtype)


def mean(
    x: NDArray,
    x_quant: Quantized,
    out: Quantized,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
) -> NDArray:
    """A quantized mean, with the division folded into the multiplier."""
    sums = centred(x, x_quant).sum(axis, keepdims=keepdims)
    count = x.size // np.size(sums)
    multiplier, exponent = map(int, quantize_multiplier(scale_of(x_quant) / scale_of(out)))
    extra_bits = min(count.bit_length() - 1, 32, 31 + exponent)
    return store(scale_by(sums, (multiplier << extra_bits) // count, exponent - extra_bits), out)
