"""Transposed convolution, as plain ones.

Along an axis, every `stride`th output meets the same taps, so each such *phase* is a plain convolution with
those taps reversed. For a stride of 2 and taps `a b c`, with nothing cropped:

    output 0, 2, 4, ...  =  x convolved with (c, a)
    output 1, 3, 5, ...  =  x convolved with (b)

The phases are stacked, so that each is written straight into its places.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris.ir import Node, Window, WindowAxis


def transposed_convolution(
    convolve: Callable[[Node, Window], Node],
    w: Node,
    zero: float,
    *,
    size: Sequence[int],
    new_size: Sequence[int],
    stride: Sequence[int],
    cropped: Sequence[int],
    dilation: Sequence[int] = (1, 1),
) -> Node:
    """Images of `new_size`, in which input `i` reaches output `i * stride + tap * dilation - cropped`.

    `w` is OHWI, and `zero` its stored zero. `convolve(filters, window)` builds the plain convolution of the
    images of `size` with those filters. Each sequence is (height, width).
    """
    padded = ir.pad(w, [(0, 0), (0, 1), (0, 1), (0, 0)], zero)
    downs, acrosses = (
        list(_phases(*axis))
        for axis in zip(size, new_size, w.shape[1:3], stride, cropped, dilation, strict=True)
    )
    rows = []
    for row_taps, down in downs:
        some = ir.gather(padded, ir.constant(row_taps, np.int32), 1)
        phases = [
            convolve(ir.gather(some, ir.constant(taps, np.int32), 2), Window(down, across))
            for taps, across in acrosses
        ]
        rows.append(ir.stack(phases, 3))
    joined = ir.stack(rows, 2)
    images, height, row_phases, width, column_phases, channels = joined.shape
    whole = joined.reshape((images, height * row_phases, width * column_phases, channels))
    return whole[:, : new_size[0], : new_size[1]]


def _phases(
    size: int, new_size: int, taps: int, stride: int, cropped: int, dilation: int
) -> Iterator[tuple[NDArray[Any], WindowAxis]]:
    """Each phase's taps, where `taps` stands for a weight of zero, and its window. All are equally long."""
    count = -(-new_size // stride)
    for phase in range(min(stride, new_size)):
        # Output `o * stride + phase` reads input `o + offset` through the tap of that offset.
        distances = {tap: phase + cropped - tap * dilation for tap in range(taps)}
        offsets = {gap // stride: tap for tap, gap in distances.items() if gap % stride == 0} or {0: taps}
        first, last = min(*offsets, 0), max(offsets)
        after = count + last - size
        if after < 0:  # The window must end with the image, so it takes in more taps of zero.
            last, after = last - after, 0
        picked = [offsets.get(offset, taps) for offset in range(first, last + 1)]
        yield np.array(picked), WindowAxis(size, len(picked), before=-first, after=after)
