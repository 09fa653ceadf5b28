"""SVDF: a dense layer whose latest results are kept, and then a filter along time for each.

The state has `memory` results of each filter, the oldest first. Each unit sums `rank` adjacent filters.
"""

import operator

import numpy as np

from polaris import ir
from polaris._errors import InvalidError
from polaris.frontends.tflite.call import Call, Operand
from polaris.frontends.tflite.checks import fused_bounds, of_rank, positive, same_type
from polaris.frontends.tflite.registry import translates
from polaris.frontends.tflite.stateful import Dense, keep, ratio, real, shaped, state
from polaris.ir import Combine, Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.expression import Formula
from polaris.ir.library import plain


@translates("SVDF")
def svdf(op: Call) -> Node:
    x, _, over_time = op.operands(3)
    (batch, depth), (filters, memory), (rank,) = of_rank(x, 2), of_rank(over_time, 2), positive(op, "rank")
    if filters % rank or not (x.size and over_time.size):
        raise InvalidError(f"weights of shape {over_time.shape} do not fit {x.shape} and a rank of {rank}")
    weights, history = shaped(op, 1, filters, depth), state(op, 4, batch, filters, memory)
    biases = [shaped(op, 3, filters // rank)] if op.optional(3) else []
    op.macs = batch * filters * (depth + memory)

    def filtered(newest: Node, taps: Node, term: Formula) -> list[Node]:
        """Keeps `newest`, and gives what each result is the sum of."""
        window = ir.concatenate([history.node[..., 1:], newest[..., None]], 2)
        keep(op, history, window)
        terms = [window.reshape([batch, -1, rank * memory]), taps.reshape([-1, rank * memory])]
        total = np.float32 if taps.dtype.kind == "f" else np.int32
        return [ir.reduce(Combine.SUM, terms, [2], total, term=term), *(bias.node for bias in biases)]

    same_type([x, op.output], ["float32", "int8"])
    if x.dtype.kind == "f":
        same_type([history, *biases], ["float32"])
        parts = filtered(Dense(op, [weights])(x.node, x, x), real(over_time), operator.mul)
        return plain.apply(lambda total, *bias: sum(bias, total), parts, np.float32, fused_bounds(op))

    # As `EvalIntegerSvdfReference`, which leaves the activation to the output's range.
    same_type([history, over_time], ["int8", "int16"])
    if biases:
        same_type(biases, ["int32"])
    held, out = history.quant, op.output.quant
    parts = filtered(
        _features(op, x, weights, history), over_time.node, lambda a, w: (a - held.zero_point) * w
    )
    rescale = ratio(held.scale, over_time.quant.scale, over=out.scale)
    return ir.elementwise(
        lambda total, *bias: f.scale(sum(bias, total), rescale) + out.zero_point,
        parts,
        np.int8,
        saturate=True,
    )


def _features(op: Call, x: Operand, weights: Operand, history: Operand) -> Node:
    """The dense layer's results, in the type of the state."""
    dense, held = Dense(op, [weights]), history.quant
    if history.dtype == np.int8:
        return dense(x.node, x, history)
    rescale = ratio(x.quant.scale, weights.quant.scale, over=held.scale)
    sums = dense.sums(x.node, x)
    return ir.elementwise(lambda s: f.scale(s, rescale) + held.zero_point, [sums], np.int16, saturate=True)
