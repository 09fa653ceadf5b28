"""The geometry of a window that slides over an image."""

from collections.abc import Sequence
from typing import NamedTuple

Padding = str | Sequence[Sequence[int]]
"""`"valid"`, `"same"`, or ((top, bottom), (left, right))."""


class WindowAxis(NamedTuple):
    """One axis. Tap `t` of output `o` reads input `o * stride + t * dilation - before`."""

    size: int
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def outputs(self) -> int:
        return max((self.before + self.size + self.after - self.reach(1, self.kernel)) // self.stride + 1, 0)

    def reach(self, outputs: int, taps: int) -> int:
        """How many inputs, padding included, lie under that many adjacent outputs and taps."""
        return (outputs - 1) * self.stride + (taps - 1) * self.dilation + 1

    def part(self, outputs: range, taps: range) -> tuple[slice, "WindowAxis"]:
        """The inputs that some outputs and taps read, and how they slide over just those."""
        first = outputs.start * self.stride + taps.start * self.dilation - self.before
        reach = self.reach(len(outputs), len(taps))
        start, stop = (min(max(edge, 0), self.size) for edge in (first, first + reach))
        before = start - first if start < stop else reach
        after = reach - before - (stop - start)
        return slice(start, stop), WindowAxis(
            stop - start, len(taps), self.stride, self.dilation, before, after
        )


class Window(NamedTuple):
    """How a kernel slides down and across an image."""

    down: WindowAxis
    across: WindowAxis

    @staticmethod
    def of(
        size: Sequence[int],
        kernel: Sequence[int],
        stride: Sequence[int] = (1, 1),
        dilation: Sequence[int] = (1, 1),
        padding: Padding = "valid",
    ) -> "Window":
        """Each sequence is (height, width). `"same"` puts an odd row or column at the bottom or right."""
        slides = [WindowAxis(*map(int, axis)) for axis in zip(size, kernel, stride, dilation, strict=True)]
        if padding == "valid":
            return Window(*slides)
        if isinstance(padding, str):
            totals = [max(s.reach(-(-s.size // s.stride), s.kernel) - s.size, 0) for s in slides]
            padding = [(total // 2, total - total // 2) for total in totals]
        return Window(*(s._replace(before=p[0], after=p[1]) for s, p in zip(slides, padding, strict=True)))

    @property
    def output(self) -> tuple[int, int]:
        return self.down.outputs, self.across.outputs

    def turned(self) -> "Window":
        """For images whose rows and columns are exchanged."""
        return Window(self.across, self.down)

    def band(self, axis: int, outputs: range) -> "Window":
        """How some rows (`axis` 0) or columns (1) of the output slide over just the inputs that they read."""
        down, across = self
        _, part = self[axis].part(outputs, range(self[axis].kernel))
        return Window(down, part) if axis else Window(part, across)
