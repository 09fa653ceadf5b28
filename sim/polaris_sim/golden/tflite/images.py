"""Operators that resize NHWC images, or trade their pixels for channels."""

import itertools
import struct

import numpy as np
from numpy.typing import NDArray

from polaris.frontends.tflite import Operator
from polaris_sim.golden import layers
from polaris_sim.golden.fixed_point import round_half_away, rounding_shift, wide
from polaris_sim.golden.tflite.registry import models


def _spans(op: Operator, old: int, new: int) -> tuple[int, int]:
    """Two lengths that resizing maps onto one another."""
    return (old - 1, new - 1) if op.options.get("align_corners") and new > 1 else (old, new)


@models("RESIZE_NEAREST_NEIGHBOR")
def resize_nearest_neighbor(op: Operator, x: NDArray, size: NDArray) -> NDArray:
    corners, centres = op.options.get("align_corners"), op.options.get("half_pixel_centers")
    for axis, count in enumerate(size.ravel().tolist(), 1):
        ratio = np.divide(*np.array(_spans(op, x.shape[axis], count), np.float32))
        places = np.array([np.float32(at + 0.5 if centres else at) * ratio for at in range(count)])
        x = x.take((round_half_away(places) if corners else np.floor(places)).astype(int), axis, mode="clip")
    return x


def _taps(op: Operator, old: int, new: int, in_1024ths: bool) -> list[tuple[NDArray, NDArray]]:
    """The pixel on either side of each new one, and its weight."""
    above, below = _spans(op, old, new)
    centres = op.options.get("half_pixel_centers", False)
    if in_1024ths:
        whole, step = 1024, (1024 * above + below // 2) // below
        places = np.arange(new) * step + centres * (step // 2 - 512)
    else:
        whole, step = 1, np.float32(above) / np.float32(below)
        places = np.array(
            [np.float32(at + centres / 2) * step - np.float32(centres / 2) for at in range(new)]
        )
    low, high = (wide(way(places / whole)).clip(0, old - 1) for way in (np.floor, np.ceil))
    past = places - (low * whole).astype(places.dtype)
    return [(low, whole - past), (high, past)]


@models("RESIZE_BILINEAR")
def resize_bilinear(op: Operator, x: NDArray, size: NDArray) -> NDArray:
    is_fixed = x.dtype.kind == "i"
    down, across = (_taps(op, *counts, is_fixed) for counts in zip(x.shape[1:3], size.tolist(), strict=True))
    values = x.astype(np.int64 if is_fixed else np.float32)
    terms = [
        values[:, rows][:, :, columns] * high[:, None, None] * wide_[:, None]
        for (columns, wide_), (rows, high) in itertools.product(across, down)
    ]
    total = terms[0] + terms[1] + terms[2] + terms[3]
    if is_fixed:
        return rounding_shift(total, 20)
    return total + np.float32(0.5) if x.dtype == np.uint8 else total


@models("DEPTH_TO_SPACE")
def depth_to_space(op: Operator, x: NDArray) -> NDArray:
    block = op.options["block_size"]
    parts = np.split(x, block * block, 3)
    whole = np.tile(parts[0], (1, block, block, 1))
    for (row, column), part in zip(np.ndindex(block, block), parts, strict=True):
        whole[:, row::block, column::block] = part
    return whole


@models("SPACE_TO_DEPTH")
def space_to_depth(op: Operator, x: NDArray) -> NDArray:
    block = op.options["block_size"]
    return np.concatenate([x[:, row::block, column::block] for row, column in np.ndindex(block, block)], 3)


@models("Convolution2DTransposeBias")
def transpose_conv_with_bias(op: Operator, x: NDArray, w: NDArray, bias: NDArray) -> NDArray:
    kind, across, down = struct.unpack("<3i", (op.custom_options or b"")[:12])
    padding, (height, width) = "valid" if kind == 2 else "same", op.outputs[0].shape[1:3]
    if op.inputs[0] and x.shape[1:3] != op.inputs[0].shape[1:3]:
        height, width = x.shape[1] * down, x.shape[2] * across
        if padding == "valid":
            height, width = height - down + w.shape[1], width - across + w.shape[2]
    return layers.transpose_conv_sums(x, w, bias, (height, width), stride=(down, across), padding=padding)
