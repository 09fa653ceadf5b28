"""Operators that scale each row by a sum over it."""

import math

import numpy as np

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.tflite.call import Call
from polaris.frontends.tflite.checks import same_type
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node


@translates("SOFTMAX")
def softmax(op: Call) -> Node:
    (x,), out, beta = op.operands(1), op.output, op.options.get("beta", 0.0)
    if (x.type_name, out.type_name) != ("int8", "int16"):
        same_type([x, out])
    if not x.shape or not math.isfinite(beta):
        raise InvalidError(f"it needs an axis and a finite beta, not the shape {x.shape} and {beta}")
    if x.dtype.kind == "f":
        values = x.node if beta >= 0 else ir.elementwise(lambda value: -value, [x.node], x.dtype)
        return ir.softmax(values, x.dtype, abs(beta))
    if beta <= 0:
        raise NotSupportedError("with a beta that is not positive")
    limits = np.iinfo(out.dtype)
    if out.quant.zero_point != limits.min or abs(out.quant.scale * 2**limits.bits - 1) > 1e-3:
        raise NotSupportedError(
            f"with an output that is not in steps of 1/{2**limits.bits} from the lowest code"
        )
    return ir.softmax(x.node, out.dtype, beta * x.quant.scale)
