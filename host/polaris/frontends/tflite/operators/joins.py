"""Operators that put tensors side by side, or a border around one."""

import numpy as np

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.tflite import byte_tables
from polaris.frontends.tflite.call import Call, Operand
from polaris.frontends.tflite.checks import MOVABLE, axis_of, same_scale, same_type, stored_zero
from polaris.frontends.tflite.operators.arrange import moved
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node
from polaris.ir.library.resampling import pad_from_edges


@translates("PACK")
def pack(op: Call) -> Node:
    parts = op.operands()
    if len({x.shape for x in parts}) > 1:
        raise InvalidError("its inputs differ in shape")
    axis = axis_of(op.options.get("axis", 0), len(parts[0].shape) + 1)
    return ir.stack([moved(op, x) for x in parts], axis)


@translates("CONCATENATION")
def concatenation(op: Call) -> Node:
    given, out = op.operands(), op.output
    parts = [x for x in given if x.size] or given
    same_type([*parts, out], MOVABLE)
    if op.options.get("fused_activation_function"):
        raise NotSupportedError("with a fused activation")
    if out.dtype != np.uint8:
        same_scale([*parts, out])

    def rescaled(x: Operand) -> Node:
        if x.is_quantized and out.is_quantized and x.quant != out.quant:
            return ir.table(x.node, byte_tables.concatenation(x.quant, out.quant))
        return x.node

    return ir.concatenate(list(map(rescaled, parts)), axis_of(op.options.get("axis", 0), len(parts[0].shape)))


def paddings(op: Call) -> list[tuple[int, int]]:
    """What the operator adds before and after each axis."""
    x, listed = op.operands(2)
    widths = listed.integers(2 * len(x.shape))
    if min(widths, default=0) < 0:
        raise InvalidError(f"the padding {widths} is negative")
    return list(zip(widths[::2], widths[1::2], strict=True))


@translates("PAD", "PADV2")
def pad(op: Call) -> Node:
    (x,), given = op.operands(1), op.optional(2)
    if given and (given.size != 1 or given.dtype != x.dtype):
        raise InvalidError(f"{given} must hold one value of {x.type_name}")
    return ir.pad(moved(op, x), paddings(op), given.constant().item() if given else stored_zero(op.output))


@translates("MIRROR_PAD")
def mirror_pad(op: Call) -> Node:
    (x,), widths, repeats_edge = op.operands(1), paddings(op), op.options.get("mode") == 1
    if any(
        max(pair) > max(count - (0 if repeats_edge else 1), 0)
        for pair, count in zip(widths, x.shape, strict=True)
    ):
        raise InvalidError(f"the padding {widths} is wider than what the shape {x.shape} can mirror")
    return pad_from_edges(moved(op, x), widths, "symmetric" if repeats_edge else "reflect")
