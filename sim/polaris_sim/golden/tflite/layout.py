"""The TFLite operators that move elements, or work on shapes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris.frontends.tflite import Operator
from polaris_sim.golden.fixed_point import round_half_away
from polaris_sim.golden.tflite.registry import models


@models("RESHAPE")
def reshape(op: Operator, x: NDArray, shape: NDArray | None = None) -> NDArray:
    stated = op.outputs[0].shape
    if math.prod(stated) == x.size and (shape is None or not getattr(op.outputs[0], "free_axes", None)):
        return x.reshape(stated)
    return x.reshape(shape if shape is not None and shape.ndim == 1 else op.options["new_shape"])


@models("SQUEEZE")
def squeeze(op: Operator, x: NDArray) -> NDArray:
    axes = np.ravel(op.options.get("squeeze_dims", []))
    return x.squeeze(tuple(set(axes % x.ndim)) if axes.size else None)


@models("SLICE")
def slice_(_: Operator, x: NDArray, begin: NDArray, size: NDArray) -> NDArray:
    return x[
        tuple(slice(at, None if count < 0 else at + count) for at, count in zip(begin, size, strict=True))
    ]


@models("STRIDED_SLICE")
def strided_slice(op: Operator, x: NDArray, begin: NDArray, end: NDArray, strides: NDArray) -> NDArray:
    index = []
    for at in range(len(begin)):
        masks = {name for name, bits in op.options.items() if name.endswith("_mask") and bits & 1 << at}
        start = None if "begin_mask" in masks else begin[at]
        stop = None if "end_mask" in masks else end[at] + begin[at] * op.options.get("offset", 0)
        choices = {"ellipsis_mask": ..., "new_axis_mask": None, "shrink_axis_mask": start or 0}
        index.append(next((choices[m] for m in choices if m in masks), slice(start, stop, strides[at])))
    return x[tuple(index)]


@models("SPLIT_V")
def split_v(_: Operator, x: NDArray, sizes: NDArray, axis: NDArray) -> list[NDArray]:
    sizes = np.where(sizes < 0, x.shape[axis.item()] - sizes[sizes >= 0].sum(), sizes)
    return np.split(x, sizes.cumsum()[:-1], axis.item())


@models("CONCATENATION")
def concatenation(op: Operator, *parts: NDArray) -> NDArray:
    out, rescaled = op.outputs[0], []
    for tensor, x in zip(op.inputs, parts, strict=True):
        if out.dtype == np.uint8 and out.is_quantized and tensor and x.size and tensor.quant != out.quant:
            ratio = tensor.scales[0] * (1 / out.scales[0])
            steps = x.astype(np.float32) * ratio + np.float32(-tensor.zero_points[0]) * ratio
            x = np.clip(round_half_away(steps) + out.zero_points[0], 0, 255)
        rescaled.append(x)
    return np.concatenate([x for x in rescaled if x.size] or rescaled, op.options.get("axis", 0))


@models("PAD", "PADV2")
def pad(op: Operator, x: NDArray, widths: NDArray, value: NDArray | None = None) -> NDArray:
    zero = op.outputs[0].zero_points[0] if op.outputs[0].is_quantized else 0
    return np.pad(x, widths.reshape(-1, 2), constant_values=zero if value is None else value.item())


@models("SPACE_TO_BATCH_ND")
def space_to_batch(op: Operator, x: NDArray, block: NDArray, widths: NDArray) -> NDArray:
    padded = pad(op, x, np.pad(widths.reshape(-1, 2), [(1, x.ndim - 1 - block.size), (0, 0)]))
    return np.concatenate([padded[index] for index in _places(block)])


@models("BATCH_TO_SPACE_ND")
def batch_to_space(_: Operator, x: NDArray, block: NDArray, crops: NDArray) -> NDArray:
    parts = np.split(x, block.prod())
    whole = np.tile(parts[0], [1, *block, *[1] * (x.ndim - 1 - block.size)])
    for index, part in zip(_places(block), parts, strict=True):
        whole[index] = part
    return whole[(slice(None), *(slice(before, -after or None) for before, after in crops.reshape(-1, 2)))]


def _places(block: NDArray) -> list[tuple[slice, ...]]:
    return [(slice(None), *map(slice, at, [None] * block.size, block)) for at in np.ndindex(*block)]


@models("RANGE")
def range_(_: Operator, start: NDArray, limit: NDArray, step: NDArray) -> NDArray:
    values = [start]
    for _count in range(math.ceil((limit - start) / step)):
        values.append(values[-1] + step)
    return np.ravel(values[:-1])


_IN_ONE_LINE: dict[str, Callable[..., Any]] = {
    "EXPAND_DIMS": lambda _, x, axis: np.expand_dims(x, axis.item()),
    "TRANSPOSE": lambda _, x, order: x.transpose(order),
    "REVERSE_V2": lambda _, x, axes: np.flip(x, tuple(axes.flat)),
    "SPLIT": lambda op, axis, x: np.split(x, len(op.outputs), axis.item()),
    "UNPACK": lambda op, x: list(np.moveaxis(x, op.options.get("axis", 0), 0)),
    "PACK": lambda op, *parts: np.stack(parts, op.options.get("axis", 0)),
    "MIRROR_PAD": lambda op, x, widths: np.pad(
        x, widths, "symmetric" if op.options.get("mode") else "reflect"
    ),
    "TILE": lambda _, x, times: np.tile(x, times),
    "SHAPE": lambda _, x: np.array(x.shape),
    "BROADCAST_TO": lambda _, x, shape: np.broadcast_to(x, shape),
    "BROADCAST_ARGS": lambda _, a, b: np.array(np.broadcast_shapes(tuple(a), tuple(b))),
    "FILL": lambda _, shape, value: np.full(shape, value.item()),
    "ZEROS_LIKE": lambda _, x: np.zeros_like(x),
}
for _name, _function in _IN_ONE_LINE.items():
    models(_name)(_function)
