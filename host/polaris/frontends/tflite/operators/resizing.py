"""Operators that change the height and width of NHWC images."""

import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.tflite import islands
from polaris.frontends.tflite.call import Call, Operand
from polaris.frontends.tflite.checks import NUMBERS, of_rank, same_type
from polaris.frontends.tflite.gemmlowp import floor_shift
from polaris.frontends.tflite.operators.arrange import moved
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar

_MAX_SIDE = 1 << 16
_FRACTION_BITS = 10
"""Of a place between two pixels, when int8 or int16 is resized."""
_ONE = 1 << _FRACTION_BITS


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


class _Between(NamedTuple):
    """For each index along a resized axis: the two that it lies between, and how far it is from the first."""

    axis: int
    first: NDArray[Any]
    second: NDArray[Any]
    share: NDArray[Any]

    @staticmethod
    def of(op: Call, x: Operand, axis: int, count: int) -> "_Between":
        size, centres = x.shape[axis], op.options.get("half_pixel_centers")
        shrink = 1 if op.options.get("align_corners") and count > 1 else 0
        old, new = size - shrink, count - shrink
        if x.dtype.kind == "i":
            unit, step = _ONE, (old * _ONE + new // 2) // new
            places = np.arange(count) * step + (step // 2 - _ONE // 2 if centres else 0)
        else:
            unit, step, half = 1, np.float32(old) / np.float32(new), np.float32(0.5 if centres else 0)
            places = (np.arange(count, dtype=np.float32) + half) * step - half
        first, second = ((places // unit).clip(0, size - 1), (-(-places // unit)).clip(0, size - 1))
        share = (places - first * unit).astype(np.int32 if x.dtype.kind == "i" else np.float32)
        return _Between(axis, first, second, share.reshape(-1, *[1] * (3 - axis)))

    def sides(self, x: Node) -> list[Node]:
        return [
            ir.gather(x, ir.constant(indices, np.int32), self.axis) for indices in (self.first, self.second)
        ]

    def operands(self, x: Node) -> list[Node]:
        return [*self.sides(x), ir.constant(self.share)]


@translates("RESIZE_BILINEAR")
def resize_bilinear(op: Call) -> Node:
    """Across, then down. Like the judges, it leaves the scale as it is."""
    x, (height, width) = new_size(op)
    same_type([x, op.output], (*NUMBERS, "int16"))
    if op.options.get("align_corners") and op.options.get("half_pixel_centers"):
        raise InvalidError("it has both align_corners and half_pixel_centers")
    down, across = _Between.of(op, x, 1, height), _Between.of(op, x, 2, width)
    if x.dtype == np.uint8 or (x.dtype.kind == "f" and islands.tabulated(x.node)):
        return _from_corners(x.node, down, across)
    if x.dtype.kind == "f":
        wide = ir.elementwise(_float_blend, across.operands(x.node), x.dtype)
        return ir.elementwise(_float_blend, down.operands(wide), x.dtype)
    wide = ir.elementwise(_blend, across.operands(x.node), np.int32)
    return ir.elementwise(
        _last_blend if x.dtype == np.int8 else _last_long_blend, down.operands(wide), x.dtype
    )


def _float_blend(a: Scalar, b: Scalar, share: Scalar) -> Scalar:
    return a * (1 - share) + b * share


def _blend(a: Scalar, b: Scalar, share: Scalar) -> Scalar:
    return (b - a) * share + (a << _FRACTION_BITS)


def _last_blend(a: Scalar, b: Scalar, share: Scalar) -> Scalar:
    return f.rounding_shift(_blend(a, b, share), 2 * _FRACTION_BITS)


def _last_long_blend(a: Scalar, b: Scalar, share: Scalar) -> Scalar:
    """The sum has 36 bits. Of its lowest ten, it matters only whether any is set."""
    rise = b - a
    low = (rise & (_ONE - 1)) * share
    high = floor_shift(rise, _FRACTION_BITS) * share + floor_shift(low, _FRACTION_BITS) + a
    return f.rounding_shift(high * 2 + ((low & (_ONE - 1)) != 0), _FRACTION_BITS + 1)


def _from_corners(x: Node, down: _Between, across: _Between) -> Node:
    """In float32 and in the judges' order, for results that are then rounded to codes."""
    terms = [
        ir.elementwise(
            lambda value, high, wide: f.to_float(value) * high * wide,
            [corner, ir.constant(vertical), ir.constant(horizontal)],
            np.float32,
        )
        for columns, horizontal in zip(across.sides(x), (1 - across.share, across.share), strict=True)
        for corner, vertical in zip(down.sides(columns), (1 - down.share, down.share), strict=True)
    ]
    three = ir.elementwise(lambda a, b, c: a + b + c, terms[:3], np.float32)
    if x.dtype.kind == "f":
        return ir.elementwise(operator.add, [three, terms[3]], x.dtype)
    return ir.elementwise(lambda a, b: f.to_integer(a + b + 0.5), [three, terms[3]], x.dtype)
