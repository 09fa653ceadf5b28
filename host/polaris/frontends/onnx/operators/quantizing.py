"""`QuantizeLinear` and `DequantizeLinear`. `values` tells how a layer between them runs in integers."""

from collections.abc import Sequence

import numpy as np

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris._quant import Quant
from polaris.frontends.onnx.call import Call, axis_of
from polaris.frontends.onnx.registry import translates
from polaris.frontends.onnx.values import (
    Computed,
    Dequantized,
    Known,
    Value,
    dequantize,
    held_type,
    type_name,
)
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.library import division, plain

_RANGES = {
    "int4": (-8, 7),
    "uint4": (0, 15),
    "int8": (-128, 127),
    "uint8": (0, 255),
    "int16": (-(1 << 15), (1 << 15) - 1),
    "uint16": (0, (1 << 16) - 1),
}
_TYPES = "integers of 4, 8 or 16 bits"


def _spread(parameter: Node, shape: Sequence[int], axis: int, block_size: int) -> Node:
    """A scale or zero point, ready to broadcast against a tensor of `shape`."""
    if parameter.size == 1:
        return parameter.reshape([])
    axis = axis_of(axis, len(shape))
    if block_size:
        return ir.gather(parameter, ir.constant(np.arange(shape[axis]) // block_size, np.int32), axis)
    if parameter.shape != (shape[axis],):
        raise InvalidError(f"{parameter.size} scales or zero points do not fit axis {axis} of {tuple(shape)}")
    return parameter.reshape([-1, *[1] * (len(shape) - 1 - axis)])


@translates("DequantizeLinear", "com.microsoft.DequantizeLinear", always=True, note=f"{_TYPES}, and int32")
def dequantize_linear(
    op: Call,
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value | Node:
    dtype = held_type(op.dtypes[0] or scale.dtype)
    if x.dtype.name not in (*_RANGES, "int32"):
        raise NotSupportedError(f"on {type_name(x.dtype)}")
    steps, zeros = (
        _spread(node, x.shape, axis, block_size)
        for node in (scale.node, zero.node if zero else ir.constant(0, "i4"))
    )
    if steps.data is None or zeros.data is None:
        return dequantize(x.node, steps, zeros, dtype)
    return Dequantized(x.node, steps.data, zeros.data, dtype)


@translates(
    "QuantizeLinear", "com.microsoft.QuantizeLinear", always=True, only={"precision": [0, 1]}, note=_TYPES
)
def quantize_linear(
    op: Call,
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Value:
    dtype = op.dtypes[0] or (zero.dtype if zero else np.dtype(np.uint8))
    if dtype.name not in _RANGES:
        raise NotSupportedError(f"to {type_name(dtype)}")
    low, high = _RANGES[dtype.name]
    held_type(x.dtype)
    steps, zeros = (
        _spread(node, x.shape, axis, block_size)
        for node in (scale.node, zero.node if zero else ir.constant(0, "i4"))
    )
    if steps.data is not None and zeros.data is not None:
        if x.is_known:
            whole = np.rint(np.nan_to_num(x.data.astype(np.float32) / steps.data.astype(np.float32)))
            return Known(
                np.asarray(np.clip(whole + zeros.data, low, high)).astype(held_type(dtype)).astype(dtype)
            )
        is_plain = high - low == 255 and steps.size == zeros.size == 1 and x.dtype.kind == "f"
        if is_plain and 0 < steps.data.item() < np.inf:
            return Computed(x.quantized(Quant(steps.data.item(), zeros.data.item(), dtype)), dtype)

    def rounded(quotient: f.Scalar, offset: f.Scalar) -> f.Scalar:
        return f.to_integer(functions.round_to_even(f.clip(quotient, low - high, high - low))) + offset

    quotients = division.quotient(plain.astype(x.node, np.float32), plain.astype(steps, np.float32))
    return Computed(ir.elementwise(rounded, [quotients, zeros], held_type(dtype), clamp=(low, high)), dtype)
