"""Operators that change the height and width of NHWC images."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.tflite.call import Call, Operand
from polaris.frontends.tflite.checks import of_rank
from polaris.frontends.tflite.operators.arrange import moved
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node

_MAX_SIDE = 1 << 16


def new_size(op: Call) -> tuple[Operand, list[int]]:
    """The images, and the height and width that they get."""
    x, listed = op.operands(2)
    size = listed.integers(2)
    if min(*size, *of_rank(x, 4)) < 1:
        raise InvalidError(f"images of shape {x.shape} cannot take the size {size}")
    if max(size) > _MAX_SIDE:
        raise NotSupportedError(f"to over {_MAX_SIDE:,} rows or columns")
    return x, size


def _nearest(op: Call, size: int, count: int) -> NDArray[Any]:
    """For each of `count` indices along a resized axis, the index that it copies."""
    corners, centres = op.options.get("align_corners"), op.options.get("half_pixel_centers")
    shrink = 1 if corners and count > 1 else 0
    ratio = np.float32(size - shrink) / np.float32(count - shrink)
    places = (np.arange(count, dtype=np.float32) + np.float32(0.5 if centres else 0)) * ratio
    return np.minimum(places.astype(np.float64) + (0.5 if corners else 0), size - 1).astype(np.int32)


@translates("RESIZE_NEAREST_NEIGHBOR")
def resize_nearest_neighbor(op: Call) -> Node:
    x, (height, width) = new_size(op)
    wide = ir.gather(moved(op, x), ir.constant(_nearest(op, x.shape[2], width)), 2)
    return ir.gather(wide, ir.constant(_nearest(op, x.shape[1], height)), 1)
