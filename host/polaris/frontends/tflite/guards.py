"""Ends a call with an error where the device meets a value that it cannot work with."""

import operator
from collections.abc import Sequence

import numpy as np

from polaris import ir
from polaris._errors import NotSupportedError
from polaris.frontends.tflite.call import Call
from polaris.frontends.tflite.folding import fold
from polaris.ir import Combine, Node
from polaris.ir.expression.expression import Formula


def guarded(op: Call, result: Node, is_bad: Formula, inputs: Sequence[Node], problem: str) -> Node:
    """The int32 `result`, unless `is_bad(*inputs)` holds anywhere. `problem` follows "the operator".

    The one fault that data can cause is an index out of range. So the flag picks from a table of one zero.
    """
    if not result.size:
        return result
    flags = ir.elementwise(is_bad, inputs, np.int32).reshape([-1])
    flag = ir.reduce(Combine.MAXIMUM, [flags], [0], np.int32)
    if any(all(x.data is not None for x in group) for group in (inputs, op.operands())):
        (flag,) = fold([flag])
    if flag.data is None:
        op.fault = problem
        return ir.elementwise(
            operator.add, [result, ir.gather(ir.constant([0], np.int32), flag, 0)], result.dtype
        )
    if flag.data:
        raise NotSupportedError(f"that {problem}")
    return result


def within_32_bits(op: Call, result: Node, overflows: Formula, inputs: Sequence[Node]) -> Node:
    """The device holds an int64 as an int32, so a result of that type must not wrap."""
    if op.output.dtype != np.int64:
        return result
    return guarded(op, result, overflows, inputs, "gave an int64 that does not fit 32 bits")
