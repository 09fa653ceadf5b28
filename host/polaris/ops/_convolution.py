"""Convolutions."""

from typing import Any

from polaris import _check as check
from polaris._enums import ActivationType, DataFormat
from polaris._errors import InvalidError
from polaris._quant import Quant
from polaris.compiler.view import View
from polaris.ir import Node, Window
from polaris.ir.library import layers
from polaris.ir.library.plain import Bounds
from polaris.ir.library.transposed import transposed_convolution
from polaris.ops import _images as images
from polaris.ops import _operands as operands
from polaris.ops import _weighted as weighted
from polaris.ops._images import Padding, Pair
from polaris.ops._operands import Operand
from polaris.tensor import Tensor


def conv2d(
    x: Tensor,
    w: Operand,
    bias: Operand | None = None,
    *,
    stride: Pair = 1,
    padding: Padding = "valid",
    dilation: Pair = 1,
    groups: int = 1,
    layout: DataFormat | int | str = DataFormat.NHWC,
    activation: ActivationType | int | str = ActivationType.NO_ACTIVATION,
    out_quant: Quant | None = None,
    clamp: Bounds | None = None,
) -> Tensor:
    """`activation(conv(x, w) + bias)`, with the types and options of `matmul`.

    `w` is OHWI for NHWC and OIHW for NCHW, with I = channels / groups, and may have a scale for each O.
    `padding` is "valid", "same", one number, or ((top, bottom), (left, right)).
    """
    x, w = weighted.factors(operands.tensor("x", x), w, ("x", "w"))
    order, groups = images.order_of(layout), check.integer("groups", groups, 1)
    image, filters = _image_and_filters(x, w, order, groups)
    channels, kernel = filters.shape[0], images.pair("the height and width of w", filters.shape[1:3])
    window = images.window(image.shape[1:3], kernel, stride, dilation, padding)
    how = weighted.arithmetic(x, w, ("x", "w"), 0, activation, out_quant, clamp)
    offsets = weighted.bias(x, bias, channels, how)

    result = images.Result.of(x, (image.shape[0], *window.output, channels), order, how.dtype, out_quant)
    return result.computed(layers.convolution, image, filters, weighted.view_of(offsets), window, groups, how)


def conv_transpose2d(
    x: Tensor,
    w: Operand,
    bias: Operand | None = None,
    *,
    stride: Pair = 1,
    padding: Padding = "valid",
    output_padding: Pair = 0,
    dilation: Pair = 1,
    layout: DataFormat | int | str = DataFormat.NHWC,
    activation: ActivationType | int | str = ActivationType.NO_ACTIVATION,
    out_quant: Quant | None = None,
    clamp: Bounds | None = None,
) -> Tensor:
    """A transposed convolution: the sum of each pixel of `x` times the filters, laid `stride` apart.

    `w` and the options are as for `conv2d`, and O counts the result's channels. `padding` is cut from the
    result, and "same" leaves `stride` times the size of `x`. `output_padding` extends the bottom and right.
    """
    x, w = weighted.factors(operands.tensor("x", x), w, ("x", "w"))
    order = images.order_of(layout)
    image, filters = _image_and_filters(x, w, order, 1)
    channels, kernel = filters.shape[0], images.pair("the height and width of w", filters.shape[1:3])
    stride, dilation = images.pair("stride", stride), images.pair("dilation", dilation)
    extra, sides = images.pair("output_padding", output_padding, 0), images.sides(padding)
    size, cropped = [], []
    for axis, count in enumerate(image.shape[1:3]):
        whole = (count - 1) * stride[axis] + (kernel[axis] - 1) * dilation[axis] + 1
        if sides == "same":
            before, left = max(whole - count * stride[axis], 0) // 2, count * stride[axis]
        else:
            before, after = (0, 0) if sides == "valid" else sides[axis]
            left = whole - before - after
        size.append(left + extra[axis])
        cropped.append(before)
    if 0 in image.shape[1:3] or min(size) < 1:
        raise InvalidError(f"x of shape {x.shape} and padding {padding} leave no pixel of the result")
    how = weighted.arithmetic(x, w, ("x", "w"), 0, activation, out_quant, clamp)
    offsets = weighted.bias(x, bias, channels, how)

    result = images.Result.of(x, (image.shape[0], *size, channels), order, how.dtype, out_quant)
    geometry = {"new_size": size, "stride": stride, "cropped": cropped, "dilation": dilation}
    return result.computed(_transposed, image, filters, weighted.view_of(offsets), how, **geometry)


def _transposed(x: Node, w: Node, bias: Node | None, how: layers.Arithmetic, **geometry: Any) -> Node:
    def convolve(filters: Node, window: Window) -> Node:
        return layers.convolution(x, filters, bias, window, 1, how)

    zero = how.types.w.zero_point if how.types else 0
    return transposed_convolution(convolve, w, zero, size=x.shape[1:3], **geometry)


def _image_and_filters(x: Tensor, w: Tensor, order: tuple[int, ...], groups: int) -> tuple[View, View]:
    """As NHWC and OHWI."""
    image, filters = (operands.ranked(name, t, 4)._view.transpose(order) for name, t in (("x", x), ("w", w)))
    channels, *_, depth = filters.shape
    if image.shape[3] != groups * depth or channels % groups:
        raise InvalidError(
            f"x has {image.shape[3]} channels and w has {channels} filters of {depth}, "
            f"but with groups={groups} x needs {groups * depth} channels, and groups must divide the filters"
        )
    return image, filters
