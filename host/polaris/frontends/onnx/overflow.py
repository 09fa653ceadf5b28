"""The device holds an int64 as an int32, so a result of that type must not wrap."""

from collections.abc import Sequence

import numpy as np

from polaris.frontends.onnx.call import Call
from polaris.frontends.onnx.values import Computed, Known, Value
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import guards, plain

PROBLEM = "gave an int64 that does not fit 32 bits"

_NUMBERS = {
    **dict.fromkeys(("Add", "Sub", "Mul", "Pow", "MatMul"), 2),
    **dict.fromkeys(("Neg", "Abs", "CumSum", "ReduceSum", "ReduceProd", "ReduceL1", "ReduceSumSquare"), 1),
}
"""The operators whose results can grow, each with how many of its first inputs are numbers, and not axes."""


def checked(op: Call, inputs: Sequence[Value | None], result: Value | None) -> Value | None:
    """`result`, held against the same operator on floats, which cannot wrap. None if it needs no check."""
    if not (result and inputs and inputs[0]) or result.is_known or result.dtype != np.int64:
        return None
    if op.name in _NUMBERS:
        count = _NUMBERS[op.name]
        rough, *_ = op.scope.apply(
            op.operator, [*(x and _floats(x) for x in inputs[:count]), *inputs[count:]]
        )
    elif op.name in ("Cast", "CastLike") and inputs[0].dtype.kind == "f":
        rough = inputs[0]
    else:
        return None
    assert rough
    return Computed(
        guards.unless(guards.anywhere(_differ, [result.node, rough.node]), result.node), result.dtype
    )


def _floats(x: Value) -> Value:
    return (
        Known(x.data.astype(np.float32))
        if x.is_known
        else Computed(plain.astype(x.node, "f4"), np.dtype("f4"))
    )


def _differ(exact: Scalar, rough: Scalar) -> Scalar:
    """Wrapping moves a result by 2**32 or more, and rounding by far less."""
    return (abs(rough) >= 2.0**31) | (abs(rough - f.to_float(exact)) > 2.0**30)
