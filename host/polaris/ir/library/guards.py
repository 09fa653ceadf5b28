"""Ends a run with a fault where the device meets a value that it cannot work with.

The one fault that data can cause is an index out of range. So a flag picks from a table of one zero, and the
layer's `fault` says what that means.
"""

import operator
from collections.abc import Sequence

import numpy as np

from polaris import ir
from polaris.ir import Combine, Node
from polaris.ir.expression.expression import Formula


def anywhere(is_bad: Formula, inputs: Sequence[Node]) -> Node:
    """An int32 flag: whether `is_bad(*inputs)` holds for any element."""
    return ir.reduce(Combine.MAXIMUM, [ir.elementwise(is_bad, inputs, np.int32).reshape([-1])], [0], np.int32)


def unless(flag: Node, result: Node) -> Node:
    """The integers `result`, which the device computes only if `flag` is 0."""
    return ir.elementwise(
        operator.add, [result, ir.gather(ir.constant([0], np.int32), flag, 0)], result.dtype
    )
