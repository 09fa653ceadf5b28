"""Operators that change how values are stored."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.tflite import byte_tables, islands
from polaris.frontends.tflite.call import Call, Operand, stored_type
from polaris.frontends.tflite.checks import BYTES, MOVABLE, QUANTIZED, same_type
from polaris.frontends.tflite.guards import within_32_bits
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node
from polaris.ir.library import plain, quantized
from polaris.ir.operators import Viewing


@translates("QUANTIZE")
def quantize(op: Call) -> Node:
    (x,), out = op.operands(1), op.output
    if x.type_name == "float32" and out.type_name in QUANTIZED:
        known = islands.tabulated(x.node)
        # The compiler joins functions of one byte itself, and keeps their names, unless a view lies between.
        if known is None or (
            known.codes.dtype.itemsize == 1 and not isinstance(known.codes.operator, Viewing)
        ):
            return ir.quantize(x.node, out.quant)
        return known.look_up(out.quant.quantize(np.nan_to_num(known.entries)))
    if not {x.type_name, out.type_name} <= {*QUANTIZED, "int32"}:
        raise NotSupportedError(f"from {x.type_name} to {out.type_name}")
    if x.type_name in BYTES and out.type_name in BYTES:
        return ir.table(x.node, byte_tables.requantize(x.quant, out.quant))
    return quantized.requantize(x.node, x.quant, out.quant, wrap=True)


@translates("DEQUANTIZE")
def dequantize(op: Call) -> Node:
    (x,), out = op.operands(1), op.output
    if x.type_name not in (*BYTES, "int16", "float16") or out.type_name != "float32":
        raise NotSupportedError(f"from {x.type_name} to {out.type_name}")
    if x.data is not None:
        return ir.constant(real_values(x))
    return plain.astype(x.node, np.float32) if x.dtype.kind == "f" else ir.dequantize(x.node, x.quant)


def real_values(x: Operand) -> NDArray[Any]:
    """A constant as float32. It may have a scale for each channel."""
    if x.dtype.kind == "f":
        return x.constant().astype(np.float32)
    if not x.is_quantized:
        raise NotSupportedError(f"where {x} is {x.type_name} without a scale")
    channels = x.shape[x.scale_axis] if 0 <= x.scale_axis < len(x.shape) else 1
    if not {x.scales.size, x.zero_points.size} <= {1, channels}:
        raise InvalidError(f"{x} needs one scale, or one for each index of axis {x.scale_axis}")
    along = [-1 if axis == x.scale_axis else 1 for axis in range(len(x.shape))]
    steps = np.subtract(x.constant(), x.zero_points.reshape(along), dtype=np.float32)
    with np.errstate(all="ignore"):
        return steps * x.scales.reshape(along)


@translates("DENSIFY")
def densify(op: Call) -> Node:
    """The reader has filled in the zeros."""
    (x,) = op.operands(1)
    same_type([x, op.output], MOVABLE)
    return ir.constant(x.constant())


@translates("CAST")
def cast(op: Call) -> Node:
    """Of the stored values, whatever the scales."""
    (x,), out = op.operands(1), op.output
    if x.type_name not in MOVABLE or out.type_name not in MOVABLE:
        raise NotSupportedError(f"from {x.type_name} to {out.type_name}")
    if x.data is not None:
        with np.errstate(all="ignore"):
            return ir.constant(x.data.astype(out.dtype))
    result = plain.astype(x.node, stored_type(out))
    if x.dtype.kind != "f":
        return result
    return within_32_bits(op, result, lambda real: (real >= 2.0**31) | (real < -(2.0**31)), [x.node])
