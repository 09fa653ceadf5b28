"""ONNX's images and windows in the IR's terms.

ONNX puts channels first, and the IR last. Each layer is put between two transposes, and the compiler's pass
`transposes` cancels them again. A signal of one dimension is an image of one row.
"""

from collections.abc import Sequence
from typing import TypeVar

from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.onnx.values import Value, moved
from polaris.ir import Node, Window, WindowAxis

AUTO_PADS = {"auto_pad": ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]}
SLIDING = ("auto_pad", "dilations", "kernel_shape", "pads", "strides")
DIMENSIONS = "one or two dimensions"

_Item = TypeVar("_Item")


def channels_last(x: Value) -> Value:
    """Images as NHWC, or filters as OHWI."""
    if x.ndim > 4:
        raise NotSupportedError(f"in {x.ndim - 2} dimensions")
    if x.ndim < 3:
        raise InvalidError(f"it needs 3 or 4 axes, not the shape {x.shape}")
    return moved(lambda node: (node if x.ndim == 4 else node[:, :, None]).transpose((0, 2, 3, 1)), x)


def channels_first(images: Node, rank: int) -> Node:
    planes = images.transpose((0, 3, 1, 2))
    return planes if rank == 4 else planes[:, :, 0]


def for_both_axes(given: Sequence[_Item] | None, rank: int, default: _Item) -> list[_Item]:
    """An attribute that has an entry for each dimension of a tensor of that rank, for height and width."""
    if given is not None and len(given) != rank - 2:
        raise InvalidError(f"{list(given)} does not have an entry for each of {rank - 2} dimensions")
    return [default, default, *(given or ())][-2:]


def pad_pairs(pads: Sequence[int] | None, rank: int) -> list[tuple[int, int]]:
    half = len(pads or ()) // 2
    return for_both_axes(list(zip(pads[:half], pads[half:], strict=True)) if pads else None, rank, (0, 0))


def window_over(
    x: Value,
    kernel_shape: Sequence[int],
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Window:
    """For `x` with its channels first."""
    size, kernel, stride, dilation = (
        for_both_axes(given, x.ndim, 1) for given in (x.shape[2:], kernel_shape, strides, dilations)
    )
    pairs = pad_pairs(pads, x.ndim)
    if min(*kernel, *stride, *dilation) < 1 or min(map(min, pairs)) < 0:
        raise InvalidError("its kernel, strides and dilations must be positive, and its pads not negative")
    padding = {"NOTSET": pairs, "VALID": "valid"}.get(auto_pad, "same")
    window = Window.of(size, kernel, stride, dilation, padding)
    if auto_pad == "SAME_LOWER":
        return Window(*(axis._replace(before=axis.after, after=axis.before) for axis in window))
    return window


def rounded_up(axis: WindowAxis) -> WindowAxis:
    """With the padding for a last window that is partly filled, unless that would start past the image."""
    outputs = -(-(axis.before + axis.size + axis.after - axis.reach(1, axis.kernel)) // axis.stride) + 1
    if (outputs - 1) * axis.stride >= axis.before + axis.size:
        outputs -= 1
    return axis._replace(after=max(axis.reach(outputs, axis.kernel) - axis.before - axis.size, 0))


def require_fit(window: Window) -> Window:
    if min(window.output) < 1:
        kernel, size = (tuple(getattr(axis, field) for axis in window) for field in ("kernel", "size"))
        raise InvalidError(f"a kernel of {kernel} does not fit an image of {size}")
    return window
