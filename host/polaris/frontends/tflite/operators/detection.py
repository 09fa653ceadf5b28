"""The end of an SSD. `tail` has its arithmetic, which runs on the host."""

import numpy as np

from polaris import ir
from polaris._errors import NotSupportedError
from polaris.frontends.tflite import tail
from polaris.frontends.tflite.call import Call
from polaris.frontends.tflite.checks import same_type
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node


@translates(tail.NAME)
def detection(op: Call) -> list[Node]:
    """Checks the operator, and gives stand-ins for its results, which never enter the graph."""
    if op.tail is None:
        raise NotSupportedError("anywhere but once, at the model's end")
    operands = op.operands(3)
    for x in operands:
        same_type([x])
        if x.dtype.kind != "f":
            _ = x.quant
    suppression = tail.Suppression.of(op.tail)
    suppression.check(*(x.shape for x in operands))
    return [ir.input(shape, np.float32) for shape in suppression.shapes]
