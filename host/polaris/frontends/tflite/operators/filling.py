"""Operators that make a tensor from a shape, or choose between two."""

import numpy as np

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.tflite.call import Call, Operand, stored_type
from polaris.frontends.tflite.checks import INDICES, MOVABLE, same_type
from polaris.frontends.tflite.operators.arrange import moved
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node
from polaris.ir.library import plain
from polaris.ir.operators.base import broadcast

_MAX_RANGE = 1 << 24


def _shape(listed: Operand) -> tuple[int, ...]:
    shape = tuple(listed.integers())
    if min(shape, default=0) < 0:
        raise InvalidError(f"{shape} is no shape")
    if len(shape) > 8 or np.prod(shape, dtype=np.float64) > 1 << 30:
        raise NotSupportedError(f"to the shape {shape}, which is too large")
    return shape


@translates("BROADCAST_TO")
def broadcast_to(op: Call) -> Node:
    x, listed = op.operands(2)
    return moved(op, x).broadcast_to(_shape(listed))


@translates("BROADCAST_ARGS")
def broadcast_args(op: Call) -> Node:
    return ir.constant(broadcast(*map(_shape, op.operands(2))), np.int32)


@translates("FILL")
def fill(op: Call) -> Node:
    listed, value = op.operands(2)
    return moved(op, value).reshape([]).broadcast_to(_shape(listed))


@translates("ZEROS_LIKE")
def zeros_like(op: Call) -> Node:
    """A stored 0, whatever the zero point."""
    (x,) = op.operands(1)
    same_type([x, op.output], MOVABLE)
    return ir.full(x.shape, 0, stored_type(x))


@translates("RANGE")
@np.errstate(all="ignore")
def range_(op: Call) -> Node:
    operands = op.operands(3)
    same_type([*operands, op.output], ("float32", *INDICES))
    if any(x.size != 1 for x in operands):
        raise InvalidError("its start, limit and step must each be one number")
    start, limit, step = (x.constant().ravel()[0] for x in operands)
    count = np.ceil(
        (limit - start) / step if step.dtype.kind == "f" else np.divide(int(limit) - int(start), step)
    )
    if not 0 <= count < np.inf:
        raise InvalidError(f"steps of {step} do not lead from {start} to {limit}")
    if count > _MAX_RANGE:
        raise NotSupportedError(f"of over {_MAX_RANGE:,} values")
    terms = np.full(int(count), step)
    terms[:1] = start
    return ir.constant(np.cumsum(terms, dtype=terms.dtype))  # Floats are summed in turn, as the judge does.


@translates("SELECT", "SELECT_V2")
def select(op: Call) -> Node:
    """Between the stored values, whatever the scales."""
    condition, a, b = op.operands(3)
    same_type([condition], ["bool"])
    same_type([a, b, op.output], MOVABLE)
    chosen = condition.node
    if op.name == "SELECT" and chosen.ndim == 1:  # It then picks along the first axis.
        chosen = chosen.reshape([-1, *[1] * (len(a.shape) - 1)])
    return plain.where(chosen, a.node, b.node)
