"""An LSTM on int8 or int16, equal to TFLite Micro's `LstmStep`.

The input's and the hidden state's share of a gate are each rescaled to an int16 with 12 fraction bits, and
added. A gate is then an int16 with 15. Every int16 on the way saturates.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from polaris import ir
from polaris._errors import NotSupportedError
from polaris.frontends.tflite.call import Call, Operand
from polaris.frontends.tflite.checks import same_type
from polaris.frontends.tflite.stateful import Dense, ratio
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import sigmoids
from polaris.ir.library.recurrent import split

_SUM_BITS = 12
_SUM_STEP, _GATE_STEP = 2.0**-_SUM_BITS, 2.0**-15
_INT16 = -32768, 32767

_Share = tuple[Node, Callable[[Scalar], Scalar]]
"""What goes into some of the gates, and the formula that rescales it to `_SUM_STEP`."""


class IntegerLstm:
    """A `Step`. Lists of operands are in the order of `Gates`."""

    def __init__(
        self, op: Call, recurrent: Sequence[Operand], hidden: Operand, cell: Operand, cell_limit: float | None
    ) -> None:
        same_type([cell], ["int16"])
        self._op, self._hidden, self._cell_step = op, hidden, cell.quant.scale
        self._recurrent = self._dense(hidden, recurrent, [])
        self._cell_shift = _SUM_BITS + round(math.log2(self._cell_step))
        if abs(self._cell_shift) > _SUM_BITS:
            raise NotSupportedError(f"whose cell has the scale {self._cell_step:g}, outside 2**-24 to 1")
        most = int(min(cell_limit / self._cell_step, _INT16[1])) if cell_limit else None
        self._cell_range = _INT16 if most is None else (-most, most)

    def _dense(
        self, source: Operand, matrices: Sequence[Operand], biases: Sequence[Operand]
    ) -> Callable[[Node], list[_Share]]:
        dense = Dense(self._op, matrices, biases)
        if source.dtype == np.int16:
            result = replace(
                source.tensor, scales=np.full(1, _SUM_STEP, "f4"), zero_points=np.zeros(1, np.int64)
            )
            return lambda x: [(dense(x, source, result), lambda share: share)]
        ratios = [ratio(source.quant.scale, w.quant.scale, over=_SUM_STEP) for w in matrices]
        rescales = [lambda sums, by=by: f.scale(sums, by) for by in ratios]
        return lambda x: list(zip(split(dense.sums(x, source), len(matrices)), rescales, strict=True))

    def given(self, x: Operand, matrices: Sequence[Operand], biases: Sequence[Operand]) -> Node:
        """The input's share of the gates."""
        shares = self._dense(x, matrices, biases)(x.node)
        return ir.concatenate([_int16(rescale, [sums]) for sums, rescale in shares], -1)

    def __call__(self, given: Node, hidden: Node, cell: Node) -> tuple[Node, Node]:
        shares = self._recurrent(hidden)
        totals = [
            _int16(lambda sums, rest, rescale=rescale: f.clip(rescale(sums), *_INT16) + rest, [sums, part])
            for (sums, rescale), part in zip(shares, split(given, len(shares)), strict=True)
        ]
        # A step of the vector engine takes 16 cycles at least, so the three gates go through together.
        joined, units = ir.concatenate(totals, -1), cell.shape[-1]
        gates = _int16(lambda x: sigmoids.logistic(x * 3), [joined[:, :-units]], sigmoids.LOGISTIC_RANGE)
        input_gate, forget_gate, output_gate = split(gates, 3)
        added = _int16(self._added, [joined[:, -units:], input_gate])
        cell = _int16(self._updated, [cell, forget_gate, added], self._cell_range)
        return ir.elementwise(self._output, [cell, output_gate], hidden.dtype, saturate=True), cell

    def _added(self, candidate: Scalar, gate: Scalar) -> Scalar:
        return f.scale(sigmoids.tanh(candidate * 3) * gate, _GATE_STEP**2 / self._cell_step)

    def _updated(self, cell: Scalar, gate: Scalar, added: Scalar) -> Scalar:
        return f.scale(cell * gate, _GATE_STEP) + added

    def _output(self, cell: Scalar, gate: Scalar) -> Scalar:
        shift, hidden = self._cell_shift, self._hidden.quant
        x = cell * (3 << shift) if shift >= 0 else f.doubling_high_mul(cell * 3, 1 << (31 + shift))
        rescale = ratio(_GATE_STEP, _GATE_STEP, over=hidden.scale)
        return f.scale(sigmoids.tanh(x) * gate, rescale) + hidden.zero_point


def _int16(formula: Callable[..., Scalar], inputs: Sequence[Node], clamp: tuple[int, int] = _INT16) -> Node:
    return ir.elementwise(formula, inputs, np.int16, clamp=clamp)
