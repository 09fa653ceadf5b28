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
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import plain


@translates("SVDF")
def svdf(op: Call) -> Node:
    layer = _Svdf(op)
    same_type([layer.x, op.output], ["float32", "int8"])
    return layer.in_floats() if layer.x.dtype.kind == "f" else layer.in_integers()


class _Svdf:
    def __init__(self, op: Call) -> None:
        self._op = op
        self.x, _, self._taps = op.operands(3)
        (batch, depth), (filters, memory) = of_rank(self.x, 2), of_rank(self._taps, 2)
        (rank,) = positive(op, "rank")
        if filters % rank or not (self.x.size and self._taps.size):
            raise InvalidError(f"{filters} filters of {memory} do not fit {self.x.shape} and the rank {rank}")
        self._units = filters // rank
        self._weights = shaped(op, 1, filters, depth)
        self._biases: list[Operand] = [shaped(op, 3, self._units)] if op.optional(3) else []
        self._history = state(op, 4, batch, filters, memory)
        op.macs = batch * filters * (depth + memory)

    def in_floats(self) -> Node:
        same_type([self._history, *self._biases], ["float32"])
        newest = Dense(self._op, [self._weights])(self.x.node, self.x, self.x)
        parts = self._filtered(newest, real(self._taps), operator.mul, np.float32)
        return plain.apply(_total, parts, np.float32, fused_bounds(self._op))

    def in_integers(self) -> Node:
        """Equals TFLite Micro's `EvalIntegerSvdfReference`, with two oddities of that.

        It ignores the activation. And it clamps a new value before it adds the state's zero point, so an
        int8 state wraps where it should saturate.
        """
        same_type([self._history, self._taps], ["int8", "int16"])
        for bias in self._biases:
            same_type([bias], ["int32"])
        held, out = self._history.quant, self._op.output.quant
        inward = ratio(self.x.quant.scale, self._weights.quant.scale, over=held.scale)
        outward = ratio(held.scale, self._taps.quant.scale, over=out.scale)
        limits = np.iinfo(held.dtype)

        def stored(sums: Scalar) -> Scalar:
            return f.clip(f.scale(sums, inward), limits.min, limits.max) + held.zero_point

        def result(*parts: Scalar) -> Scalar:
            return f.scale(_total(*parts), outward) + out.zero_point

        sums = Dense(self._op, [self._weights]).sums(self.x.node, self.x)
        newest = ir.elementwise(stored, [sums], held.dtype)
        parts = self._filtered(newest, self._taps.node, lambda x, w: (x - held.zero_point) * w, np.int32)
        return ir.elementwise(result, parts, np.int8, saturate=True)

    def _filtered(self, newest: Node, taps: Node, term: Formula, dtype: type) -> list[Node]:
        """Keeps `newest`, and gives each unit's sum and any bias."""
        window = ir.concatenate([self._history.node[..., 1:], newest[..., None]], 2)
        keep(self._op, self._history, window)
        terms = [window.reshape([window.shape[0], self._units, -1]), taps.reshape([self._units, -1])]
        return [ir.reduce(Combine.SUM, terms, [2], dtype, term=term), *(bias.node for bias in self._biases)]


def _total(sums: Scalar, bias: Scalar | None = None) -> Scalar:
    return sums if bias is None else sums + bias
