"""Matrix products, convolution and pooling."""

from typing import Any

import numpy as np

from polaris import _check as check
from polaris._enums import ActivationType, DataFormat, PoolingMode
from polaris._errors import InvalidError, NotSupportedError
from polaris._quant import Quant
from polaris.compiler.codegen import layers, vector
from polaris.compiler.codegen.formulas import Bounds, Epilogue
from polaris.ir.window import Window
from polaris.ops import _operands as operands
from polaris.ops._operands import Operand
from polaris.tensor import Tensor, empty, host_data

Pair = int | tuple[int, int]
Padding = str | int | tuple[tuple[int, int], tuple[int, int]]

_TO_NHWC = {DataFormat.NHWC: (0, 1, 2, 3), DataFormat.NCHW: (0, 2, 3, 1)}
_LINEAR = (ActivationType.NO_ACTIVATION, ActivationType.RELU)


def matmul(
    a: Operand,
    b: Operand,
    bias: Operand | None = None,
    *,
    activation: ActivationType | int | str = ActivationType.NO_ACTIVATION,
    out_quant: Quant | None = None,
    clamp: Bounds | None = None,
    precision: str = "ieee",
) -> Tensor:
    """`activation(a @ b + bias)` with NumPy's shapes, clamped to (low, high) in real values.

    Integers take an int32 bias and give int32, as quantized operands do without `out_quant`. `b` may have a
    scale for each column. `precision="fast"` multiplies floats as 16-bit integers, on the systolic array.
    """
    a, b = _factors(a, b, ("a", "b"))
    if 0 in (a.ndim, b.ndim):
        raise InvalidError(f"a {a.shape} and b {b.shape} must each have an axis; see multiply")
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    (m, k), (depth, n) = left.shape[-2:], right.shape[-2:]
    if k != depth:
        raise InvalidError(f"a {a.shape} has {k} columns, but b {b.shape} has {depth} rows")
    stack = operands.broadcast_shape(a=left.shape[:-2], b=right.shape[:-2])
    fast = check.choice("precision", precision, ("ieee", "fast")) == "fast"
    types = _types(a, right, ("a", "b"), right.ndim - 1, out_quant)
    dtype, epilogue = _epilogue(a, types, activation, clamp)
    offsets = _bias(a, bias, n)

    result = empty(a._runtime, (*stack, m, n), dtype, out_quant)
    views = left._view.broadcast_to((*stack, m, k)), right._view.broadcast_to((*stack, k, n))
    result._computed(layers.product, *views, _view(offsets), result._view, epilogue, types, fast=fast)
    return result.reshape(*stack, *[m] * (a.ndim > 1), *[n] * (b.ndim > 1))


def conv2d(
    x: Tensor,
    w: Operand,
    bias: Operand | None = None,
    *,
    stride: Pair = 1,
    padding: Padding = "valid",
    dilation: Pair = 1,
    groups: int = 1,
    layout: DataFormat | int | str = DataFormat.NHWC,
    activation: ActivationType | int | str = ActivationType.NO_ACTIVATION,
    out_quant: Quant | None = None,
    clamp: Bounds | None = None,
) -> Tensor:
    """`activation(conv(x, w) + bias)`, with the types and options of `matmul`.

    `w` is OHWI for NHWC and OIHW for NCHW, with I = channels / groups, and may have a scale for each O.
    `padding` is "valid", "same", one number, or ((top, bottom), (left, right)).
    """
    x, w = _factors(operands.tensor("x", x), w, ("x", "w"))
    order = _TO_NHWC[check.member("layout", layout, DataFormat)]
    image, filters = (operands.ranked(name, t, 4)._view.transpose(order) for name, t in (("x", x), ("w", w)))
    channels, *kernel, depth = filters.shape
    groups = check.integer("groups", groups, 1)
    if image.shape[3] != groups * depth or channels % groups:
        raise InvalidError(
            f"x has {image.shape[3]} channels and w has {channels} filters of {depth}, "
            f"but with groups={groups} x needs {groups * depth} channels, and groups must divide the filters"
        )
    window = _window(image.shape[1:3], _pair("the height and width of w", kernel), stride, dilation, padding)
    types = _types(x, w, ("x", "w"), 0, out_quant)
    dtype, epilogue = _epilogue(x, types, activation, clamp)
    offsets = _bias(x, bias, channels)

    result = _images(x, (image.shape[0], *window.output, channels), order, dtype, out_quant)
    views = image, filters, _view(offsets), result._view.transpose(order)
    return result._computed(layers.convolution, *views, epilogue, types, window=window, groups=groups)


def pool2d(
    x: Tensor,
    mode: PoolingMode | int | str,
    window: Pair,
    *,
    stride: Pair | None = None,
    padding: Padding = "valid",
    layout: DataFormat | int | str = DataFormat.NHWC,
) -> Tensor:
    """The greatest, or the mean, of the pixels in each window. Padding counts for nothing."""
    order = _TO_NHWC[check.member("layout", layout, DataFormat)]
    image = operands.ranked("x", operands.tensor("x", x), 4)._view.transpose(order)
    mode, kernel = check.member("mode", mode, PoolingMode), _pair("window", window)
    quant = x.quant and operands.uniform("x", x.quant)
    if mode == PoolingMode.AVG and x.dtype in (np.int32, bool):
        raise NotSupportedError(f"x is {x.dtype}, and AVG takes floats or integers of up to 16 bits")
    walk = _window(image.shape[1:3], kernel, kernel if stride is None else stride, 1, padding)
    for slide in walk:
        last = (slide.outputs - 1) * slide.stride - slide.before
        if slide.outputs and (slide.size == 0 or slide.before >= slide.kernel or last >= slide.size):
            raise InvalidError(f"padding {padding} leaves a window of {kernel} with no pixel of x in it")
    result = _images(x, (image.shape[0], *walk.output, image.shape[3]), order, x.dtype, quant)
    pool = vector.max_pool if mode == PoolingMode.MAX else vector.average_pool
    return result._computed(pool, image, result._view.transpose(order), window=walk)


def _factors(a: Operand, b: Operand, names: tuple[str, str]) -> tuple[Tensor, Tensor]:
    first, second = operands.pair(a, b, names)
    if first.dtype == bool:
        raise NotSupportedError(f"{' and '.join(names)} are bool, and must hold numbers; see astype")
    return first, second


def _types(
    x: Tensor, w: Tensor, names: tuple[str, str], channel_axis: int, out_quant: Quant | None
) -> layers.Quantized | None:
    if not x.quant or not w.quant:
        operands.no_out_quant(out_quant)
        return None
    if w.quant.axis is not None and w.quant.axis % w.ndim != channel_axis:
        raise InvalidError(f"{names[1]} may have a scale for each output channel, but for no other axis")
    target = None if out_quant is None else operands.uniform("out_quant", out_quant)
    return layers.Quantized(operands.uniform(names[0], x.quant), w.quant, target)


def _epilogue(
    x: Tensor, types: layers.Quantized | None, activation: Any, clamp: Bounds | None
) -> tuple[np.dtype, Epilogue]:
    """The result's type, and what becomes of the sums."""
    kind, bounds = check.member("activation", activation, ActivationType), operands.clamp(clamp)
    if types and types.out:
        if kind not in _LINEAR and types.out.dtype.itemsize > 1:
            raise NotSupportedError(f"activation is {kind.name}, which needs an out_quant of 8 bits")
        return types.out.dtype, Epilogue(activation=kind, bounds=bounds)
    if types and bounds != (None, None):
        raise InvalidError("clamp is in real values, so on quantized operands it needs out_quant")
    dtype = _sum_type(x)
    if kind not in _LINEAR and dtype.kind != "f":
        raise NotSupportedError(f"activation is {kind.name}, but int32 sums take no activation but RELU")
    return dtype, Epilogue(activation=kind, bounds=operands.plain_bounds(bounds, dtype))


def _sum_type(x: Tensor) -> np.dtype:
    return x.dtype if x.dtype.kind == "f" else np.dtype(np.int32)


def _bias(x: Tensor, bias: Operand | None, channels: int) -> Tensor | None:
    if bias is None:
        return None
    dtype = _sum_type(x)
    if not isinstance(bias, Tensor):
        bias = host_data.stored_array("bias", bias, None, dtype if dtype.kind == "f" else None)
    found = operands.beside(x, "bias", bias)
    if (found.shape, found.dtype) != ((channels,), dtype):
        raise InvalidError(f"bias must be {dtype} of shape {(channels,)}, not {found.dtype} of {found.shape}")
    return found


def _view(tensor: Tensor | None) -> Any:
    return None if tensor is None else tensor._view


def _images(
    x: Tensor, nhwc: tuple[int, ...], order: tuple[int, ...], dtype: Any, quant: Quant | None
) -> Tensor:
    """A packed result in the layout of `x`."""
    return empty(x._runtime, [nhwc[order.index(axis)] for axis in range(4)], dtype, quant)


def _pair(name: str, value: Any) -> tuple[int, int]:
    counts = check.integers(name, value, 1)
    if len(counts) not in (1, 2):
        raise check.refuse(name, "an integer or (height, width)", value)
    return counts[0], counts[-1]


def _window(
    size: tuple[int, ...], kernel: tuple[int, int], stride: Any, dilation: Any, padding: Any
) -> Window:
    stride, dilation = _pair("stride", stride), _pair("dilation", dilation)
    if isinstance(padding, str):
        padding = check.choice("padding", padding, ("valid", "same"))
    else:
        given = np.asarray(padding, object)
        if given.shape not in ((), (2,), (2, 2)):
            raise check.refuse(
                "padding", "'valid', 'same', an integer or ((top, bottom), (left, right))", padding
            )
        sides = np.broadcast_to(given[:, None] if given.ndim == 1 else given, (2, 2))
        padding = tuple(check.integers("padding", side) for side in sides)
    if padding != "same":
        added = (0, 0) if padding == "valid" else map(sum, padding)
        padded = tuple(count + more for count, more in zip(size, added, strict=True))
        reach = tuple((taps - 1) * gap + 1 for taps, gap in zip(kernel, dilation, strict=True))
        if any(needed > count for needed, count in zip(reach, padded, strict=True)):
            raise InvalidError(
                f"the window covers {reach} pixels, and is larger than x with its padding, {padded}"
            )
    return Window.of(size, kernel, stride, dilation, padding)
