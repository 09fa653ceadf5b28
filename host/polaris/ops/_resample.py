"""Operations that give images another size, and have no weights."""

import numpy as np

from polaris import _check as check
from polaris import ir
from polaris._enums import DataFormat, PoolingMode
from polaris._errors import InvalidError, NotSupportedError
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.library import plain, resampling
from polaris.ops import _images as images
from polaris.ops import _operands as operands
from polaris.ops._images import Padding, Pair
from polaris.tensor import Tensor

_SHARE_BITS = 11
"""Of a pixel's weight along each axis. A byte times two such weights fits int32."""


def pool2d(
    x: Tensor,
    mode: PoolingMode | int | str,
    window: Pair,
    *,
    stride: Pair | None = None,
    padding: Padding = "valid",
    layout: DataFormat | int | str = DataFormat.NHWC,
) -> Tensor:
    """The greatest, or the mean, of the pixels in each window. Padding is left out of both."""
    order = images.order_of(layout)
    image = operands.ranked("x", operands.tensor("x", x), 4)._view.transpose(order)
    mode, kernel = check.member("mode", mode, PoolingMode), images.pair("window", window)
    quant = x.quant and operands.uniform("x", x.quant)
    if mode == PoolingMode.AVG and x.dtype in (np.int32, bool):
        raise NotSupportedError(f"x is {x.dtype}, and AVG takes floats or integers of up to 16 bits")
    slides = images.window(image.shape[1:3], kernel, kernel if stride is None else stride, 1, padding)
    for slide in slides:
        last = (slide.outputs - 1) * slide.stride - slide.before
        if slide.outputs and (slide.size == 0 or slide.before >= slide.kernel or last >= slide.size):
            raise InvalidError(f"padding {padding} leaves a window of {kernel} with no pixel of x in it")
    result = images.Result.of(x, (image.shape[0], *slides.output, image.shape[3]), order, x.dtype, quant)
    return result.computed(ir.pool, image, slides, average=mode == PoolingMode.AVG)


def resize(
    x: Tensor,
    size: Pair,
    mode: str = "nearest",
    *,
    align_corners: bool = False,
    layout: DataFormat | int | str = DataFormat.NHWC,
) -> Tensor:
    """Images of a new (height, width), by "nearest" or "bilinear", without antialiasing.

    The edges of the old and new images coincide, or with `align_corners` the centres of their corner pixels.
    "bilinear" takes floats, and integers of up to 16 bits, which come within 1 of the true value.
    """
    order = images.order_of(layout)
    image = operands.ranked("x", operands.tensor("x", x), 4)._view.transpose(order)
    size, mode = images.pair("size", size), check.choice("mode", mode, ("nearest", "bilinear"))
    quant = x.quant and operands.uniform("x", x.quant)
    if 0 in image.shape[1:3]:
        raise InvalidError(f"x of shape {x.shape} has no pixel to resize")
    if mode == "bilinear" and x.dtype in (np.int32, bool):
        raise NotSupportedError(f"x is {x.dtype}, and bilinear takes floats or integers of up to 16 bits")
    result = images.Result.of(x, (image.shape[0], *size, image.shape[3]), order, x.dtype, quant)
    return result.computed(_nearest if mode == "nearest" else _bilinear, image, size, bool(align_corners))


def _positions(old: int, new: int, align_corners: bool) -> np.ndarray:
    """Of the new pixels' centres, counted in old pixels from the centre of the first."""
    if align_corners:
        return np.arange(new) * (old - 1) / max(new - 1, 1)
    return (np.arange(new) + 0.5) * old / new - 0.5


def _nearest(x: Node, size: tuple[int, int], align_corners: bool) -> Node:
    for axis in (2, 1):
        places = np.floor(_positions(x.shape[axis], size[axis - 1], align_corners) + 0.5)
        x = ir.gather(x, ir.constant(places, np.int32), axis)
    return x


def _bilinear(x: Node, size: tuple[int, int], align_corners: bool) -> Node:
    """Bytes are blended in integers, so that they need no float lanes."""
    blended, bits = x, _SHARE_BITS if x.dtype.itemsize == 1 else None
    for axis in (2, 1):
        positions = _positions(x.shape[axis], size[axis - 1], align_corners)
        blended = resampling.interpolate(blended, axis, positions, bits)
    if bits:
        return ir.elementwise(lambda total: f.rounding_shift(total, 2 * _SHARE_BITS), [blended], x.dtype)
    if x.dtype.kind == "f":
        return plain.astype(blended, x.dtype)
    return ir.elementwise(lambda real: f.to_integer(f.floor(real + 0.5)), [blended], x.dtype, saturate=True)
