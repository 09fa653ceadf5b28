"""The TFLite operators that move elements, or work on shapes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris.frontends.tflite import Operator
from polaris_sim.golden.fixed_point import round_half_away
from polaris_sim.golden.tflite.registry import models


def _reshape(op: Operator, x: NDArray, shape: NDArray | None = None) -> NDArray:
    stated = op.outputs[0].shape
    if math.prod(stated) == x.size and (shape is None or not getattr(op.outputs[0], "free_axes", None)):
        return x.reshape(stated)
    return x.reshape(shape if shape is not None and shape.ndim == 1 else op.options["new_shape"])


def _squeeze(op: Operator, x: NDArray) -> NDArray:
    axes = np.ravel(op.options.get("squeeze_dims", []))
    return x.squeeze(tuple(set(axes % x.ndim)) if axes.size else None)


def _slice(_: Operator, x: NDArray, begin: NDArray, size: NDArray) -> NDArray:
    return x[
        tuple(slice(at, None if count < 0 else at + count) for at, count in zip(begin, size, strict=True))
    ]


def _strided_slice(op: Operator, x: NDArray, begin: NDArray, end: NDArray, strides: NDArray) -> NDArray:
    index = []
    for at in range(len(begin)):
        masks = {name for name, bits in op.options.items() if name.endswith("_mask") and bits & 1 << at}
        start = None if "begin_mask" in masks else begin[at]
        stop = None if "end_mask" in masks else end[at] + begin[at] * op.options.get("offset", 0)
        choices = {"ellipsis_mask": ..., "new_axis_mask": None, "shrink_axis_mask": start or 0}
        index.append(next((choices[m] for m in choices if m in masks), slice(start, stop, strides[at])))
    return x[tuple(index)]


def _split_v(_: Operator, x: NDArray, sizes: NDArray, axis: NDArray) -> list[NDArray]:
    sizes = np.where(sizes < 0, x.shape[axis.item()] - sizes[sizes >= 0].sum(), sizes)
    return np.split(x, sizes.cumsum()[:-1], axis.item())


def _concatenation(op: Operator, *parts: NDArray) -> NDArray:
    out, rescaled = op.outputs[0], []
    for tensor, x in zip(op.inputs, parts, strict=True):
        if out.dtype == np.uint8 and out.is_quantized and tensor and x.size and tensor.quant != out.quant:
            ratio = tensor.scales[0] * (1 / out.scales[0])
            steps = x.astype(np.float32) * ratio + np.float32(-tensor.zero_points[0]) * ratio
            x = np.clip(round_half_away(steps) + out.zero_points[0], 0, 255)
        rescaled.append(x)
    return np.concatenate([x for x in rescaled if x.size] or rescaled, op.options.get("axis", 0))


def _pad(op: Operator, x: NDArray, widths: NDArray, value: NDArray | None = None) -> NDArray:
    zero = op.outputs[0].zero_points[0] if op.outputs[0].is_quantized else 0
    return np.pad(x, widths.reshape(-1, 2), constant_values=zero if value is None else value.item())


def _resize_nearest_neighbor(op: Operator, x: NDArray, size: NDArray) -> NDArray:
    corners, centres = op.options.get("align_corners"), op.options.get("half_pixel_centers")
    for axis, count in enumerate(size.ravel().tolist(), 1):
        old = x.shape[axis]
        ratio = np.float32(old - 1) / (count - 1) if corners and count > 1 else np.float32(old) / count
        places = np.array([np.float32(at + 0.5 if centres else at) * ratio for at in range(count)])
        x = x.take((round_half_away(places) if corners else np.floor(places)).astype(int), axis, mode="clip")
    return x


def _space_to_batch(op: Operator, x: NDArray, block: NDArray, widths: NDArray) -> NDArray:
    padded = _pad(op, x, np.pad(widths.reshape(-1, 2), [(1, x.ndim - 1 - block.size), (0, 0)]))
    return np.concatenate([padded[index] for index in _places(block)])


def _batch_to_space(_: Operator, x: NDArray, block: NDArray, crops: NDArray) -> NDArray:
    parts = np.split(x, block.prod())
    whole = np.tile(parts[0], [1, *block, *[1] * (x.ndim - 1 - block.size)])
    for index, part in zip(_places(block), parts, strict=True):
        whole[index] = part
    return whole[(slice(None), *(slice(before, -after or None) for before, after in crops.reshape(-1, 2)))]


def _places(block: NDArray) -> list[tuple[slice, ...]]:
    return [(slice(None), *map(slice, at, [None] * block.size, block)) for at in np.ndindex(*block)]


OPERATORS: dict[str, Callable[..., Any]] = {
    "RESHAPE": _reshape,
    "SQUEEZE": _squeeze,
    "EXPAND_DIMS": lambda _, x, axis: np.expand_dims(x, axis.item()),
    "TRANSPOSE": lambda _, x, order: x.transpose(order),
    "SLICE": _slice,
    "STRIDED_SLICE": _strided_slice,
    "SPLIT": lambda op, axis, x: np.split(x, len(op.outputs), axis.item()),
    "SPLIT_V": _split_v,
    "UNPACK": lambda op, x: list(np.moveaxis(x, op.options.get("axis", 0), 0)),
    "PACK": lambda op, *parts: np.stack(parts, op.options.get("axis", 0)),
    "CONCATENATION": _concatenation,
    "PAD": _pad,
    "PADV2": _pad,
    "RESIZE_NEAREST_NEIGHBOR": _resize_nearest_neighbor,
    "TILE": lambda _, x, times: np.tile(x, times),
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "SHAPE": lambda _, x: np.array(x.shape),
    "CAST": lambda _, x: x,
    "GATHER": lambda op, x, indices: x.take(indices, op.options.get("axis", 0)),
    "FLOOR_DIV": lambda _, a, b: np.floor_divide(a, b),
    "FLOOR_MOD": lambda _, a, b: np.mod(a, b),
    "REDUCE_PROD": lambda op, x, axes: np.prod(
        x, tuple(axes.flat), keepdims=op.options.get("keep_dims", False)
    ),
}

for _name, _function in OPERATORS.items():
    models(_name)(_function)
