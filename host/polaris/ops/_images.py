"""What the operations on images share: layouts, windows and padding."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from polaris import _check as check
from polaris._enums import DataFormat
from polaris._errors import InvalidError
from polaris._quant import Quant
from polaris.ir import Node, Window
from polaris.tensor import Tensor, empty

Pair = int | tuple[int, int]
Padding = str | int | tuple[tuple[int, int], tuple[int, int]]

_TO_NHWC = {DataFormat.NHWC: (0, 1, 2, 3), DataFormat.NCHW: (0, 2, 3, 1)}


def order_of(layout: DataFormat | int | str) -> tuple[int, ...]:
    """The order of axes that shows images in that layout as NHWC."""
    return _TO_NHWC[check.member("layout", layout, DataFormat)]


class Result(NamedTuple):
    """Packed images in the caller's layout, which the IR sees as NHWC."""

    tensor: Tensor
    order: tuple[int, ...]

    @staticmethod
    def of(
        x: Tensor, nhwc: tuple[int, ...], order: tuple[int, ...], dtype: Any, quant: Quant | None
    ) -> "Result":
        return Result(empty(x._runtime, [nhwc[order.index(axis)] for axis in range(4)], dtype, quant), order)

    def computed(self, build: Callable[..., Node], *args: Any, **kwargs: Any) -> Tensor:
        self.tensor.transpose(self.order)._computed(build, *args, **kwargs)
        return self.tensor


def pair(name: str, value: Any, least: int = 1) -> tuple[int, int]:
    counts = check.integers(name, value, least)
    if len(counts) not in (1, 2):
        raise check.refuse(name, "an integer or (height, width)", value)
    return counts[0], counts[-1]


def sides(padding: Any) -> Any:
    """`"valid"`, `"same"` or ((top, bottom), (left, right))."""
    if isinstance(padding, str):
        return check.choice("padding", padding, ("valid", "same"))
    given = np.asarray(padding, object)
    if given.shape not in ((), (2,), (2, 2)):
        raise check.refuse(
            "padding", "'valid', 'same', an integer or ((top, bottom), (left, right))", padding
        )
    widths = np.broadcast_to(given[:, None] if given.ndim == 1 else given, (2, 2))
    return tuple(check.integers("padding", side) for side in widths)


def window(
    size: tuple[int, ...], kernel: tuple[int, int], stride: Any, dilation: Any, padding: Any
) -> Window:
    stride, dilation, padding = pair("stride", stride), pair("dilation", dilation), sides(padding)
    if padding != "same":
        added = (0, 0) if padding == "valid" else map(sum, padding)
        padded = tuple(count + more for count, more in zip(size, added, strict=True))
        reach = tuple((taps - 1) * gap + 1 for taps, gap in zip(kernel, dilation, strict=True))
        if any(needed > count for needed, count in zip(reach, padded, strict=True)):
            raise InvalidError(
                f"the window covers {reach} pixels, and is larger than x with its padding, {padded}"
            )
    return Window.of(size, kernel, stride, dilation, padding)
