"""Sliding windows as strided views. The engine knows no padding, so an image is cut where that begins."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from polaris.compiler.view import View
from polaris.ir.window import Window, WindowAxis


class Region(NamedTuple):
    """A rectangle of outputs whose windows have the same taps inside the image. There may be none."""

    outputs: tuple[slice, slice, slice]
    """An index into NHWC results."""
    taps: tuple[slice, slice]
    """The kernel's rows and columns."""
    windows: View
    """The inputs, by image, output row, output column, kernel row, kernel column and channel."""


def regions(x: View, window: Window) -> Iterator[Region]:
    """Covers the outputs of `window` sliding over the NHWC images `x`."""
    images, _, _, channels = x.shape
    image_stride, *pixel_strides, channel_stride = x.strides
    for runs in itertools.product(*map(_runs, window)):
        outputs, taps = zip(*runs, strict=True)
        address, hops, steps = x.address, [], []
        for (some_outputs, some_taps), slide, stride in zip(runs, window, pixel_strides, strict=True):
            address += (
                some_outputs.start * slide.stride + some_taps.start * slide.dilation - slide.before
            ) * stride
            hops.append(slide.stride * stride)
            steps.append(slide.dilation * stride)
        shape = (images, *map(len, outputs), *map(len, taps), channels)
        windows = View(x.space, address, shape, (image_stride, *hops, *steps, channel_stride), x.dtype)
        rows, columns, tap_rows, tap_columns = (slice(run.start, run.stop) for run in (*outputs, *taps))
        yield Region((slice(None), rows, columns), (tap_rows, tap_columns), windows)


def _runs(slide: WindowAxis) -> Iterator[tuple[range, range]]:
    """Adjacent outputs, and the taps that they all have inside the image."""

    def inside(output: int) -> range:
        first = output * slide.stride - slide.before
        taps = range(
            max(-(first // slide.dilation), 0), min(-((first - slide.size) // slide.dilation), slide.kernel)
        )
        return taps or range(0)

    for taps, group in itertools.groupby(range(slide.outputs), inside):
        outputs = list(group)
        yield range(outputs[0], outputs[-1] + 1), taps
