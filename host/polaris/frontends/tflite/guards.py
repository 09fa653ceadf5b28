"""Ends a call with an error where the device meets a value that it cannot work with."""

from collections.abc import Sequence

import numpy as np

from polaris._errors import NotSupportedError
from polaris.frontends.tflite.call import Call
from polaris.frontends.tflite.folding import fold
from polaris.ir import Node
from polaris.ir.expression.expression import Formula
from polaris.ir.library import guards


def guarded(op: Call, result: Node, is_bad: Formula, inputs: Sequence[Node], problem: str) -> Node:
    """The int32 `result`, unless `is_bad(*inputs)` holds anywhere. `problem` follows "the operator"."""
    if not result.size:
        return result
    flag = guards.anywhere(is_bad, inputs)
    if any(all(x.data is not None for x in group) for group in (inputs, op.operands())):
        (flag,) = fold([flag])
    if flag.data is None:
        op.fault = problem
        return guards.unless(flag, result)
    if flag.data:
        raise NotSupportedError(f"that {problem}")
    return result


def within_32_bits(op: Call, result: Node, overflows: Formula, inputs: Sequence[Node]) -> Node:
    """The device holds an int64 as an int32, so a result of that type must not wrap."""
    if op.output.dtype != np.int64:
        return result
    return guarded(op, result, overflows, inputs, "gave an int64 that does not fit 32 bits")
