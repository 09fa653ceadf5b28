"""Operators that pick elements by index. An index that is out of range is an error."""

from polaris import ir
from polaris._errors import NotSupportedError
from polaris.frontends.tflite.call import Call
from polaris.frontends.tflite.checks import INDICES, axis_of, same_type
from polaris.frontends.tflite.operators.arrange import moved
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node


@translates("GATHER")
def gather(op: Call) -> Node:
    x, indices = op.operands(2)
    same_type([indices], INDICES)
    if op.options.get("batch_dims"):
        raise NotSupportedError("with batch axes")
    return ir.gather(moved(op, x), indices.node, axis_of(op.options.get("axis", 0), len(x.shape)))
