"""UNIDIRECTIONAL_SEQUENCE_LSTM: its operands, and its float form, whose weights may be int8."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.tflite.call import Call, Operand
from polaris.frontends.tflite.checks import fused_bounds, of_rank, same_type
from polaris.frontends.tflite.integer_lstm import IntegerLstm
from polaris.frontends.tflite.registry import translates
from polaris.frontends.tflite.stateful import Dense, keep, real, shaped, state
from polaris.ir import Node
from polaris.ir.expression import functions
from polaris.ir.expression.expression import Formula
from polaris.ir.library import plain
from polaris.ir.library.normalizations import layer_norm
from polaris.ir.library.recurrent import Gates, LstmCell, Step, scan

# Where each operand is among the 24 inputs.
_INPUT_WEIGHTS = Gates(input=1, forget=2, candidate=3, output=4)
_RECURRENT_WEIGHTS = Gates(input=5, forget=6, candidate=7, output=8)
_PEEPHOLES = Gates(input=9, forget=10, candidate=None, output=11)
_BIASES = Gates(input=12, forget=13, candidate=14, output=15)
_PROJECTION, _PROJECTION_BIAS, _HIDDEN, _CELL = 16, 17, 18, 19
_GAINS = Gates(input=20, forget=21, candidate=22, output=23)

_TANH = 4
_NORM_EPSILON = 1e-8
"""As in LiteRT's `MeanStddevNormalization`."""


@translates("UNIDIRECTIONAL_SEQUENCE_LSTM")
def sequence_lstm(op: Call) -> Node:
    (x,) = op.operands(1)
    of_rank(x, 3)
    order = (0, 1, 2) if op.options.get("time_major") else (1, 0, 2)
    lstm = _Lstm(op, Operand.of(x.tensor, x.node.transpose(order)))
    same_type([x, lstm.hidden, op.output], ["float32", "int8", "int16"])
    given, step = lstm.in_floats() if x.dtype.kind == "f" else lstm.in_integers()
    outputs, (hidden, cell) = scan(step, given, [lstm.hidden.node, lstm.cell.node])
    keep(op, lstm.hidden, hidden)
    keep(op, lstm.cell, cell)
    matrices = [*lstm.weights, *lstm.recurrent, op.optional(_PROJECTION)]
    op.macs = x.shape[0] * x.shape[1] * sum(w.size for w in matrices if w)
    return outputs.transpose(order)


class _Lstm:
    """Each method gives what the input adds to the gates at every step, and the `Step` that takes that."""

    def __init__(self, op: Call, x: Operand) -> None:
        """`x` has time first."""
        self._op, self._x = op, x
        _, batch, depth = x.shape
        self._coupled = op.optional(_INPUT_WEIGHTS.input) is None
        self._diagonal = bool(op.options.get("diagonal_recurrent_tensors"))
        forget, projection = op.optional(_INPUT_WEIGHTS.forget), op.optional(_PROJECTION)
        if forget is None or not (forget.size and batch):
            raise InvalidError("it has no weights, or an empty batch")
        self._units = units = of_rank(forget, 2)[0]
        width = of_rank(projection, 2)[0] if projection else units
        self.weights = self._of_gates(_INPUT_WEIGHTS, units, depth)
        self.recurrent = self._of_gates(_RECURRENT_WEIGHTS, units, *([] if self._diagonal else [width]))
        self._biases = self._of_gates(_BIASES, units)
        self.hidden, self.cell = state(op, _HIDDEN, batch, width), state(op, _CELL, batch, units)
        self._cell_limit = _limit(op, "cell_clip")

    def _of_gates(self, positions: Gates[int], *shape: int) -> list[Operand]:
        return [shaped(self._op, at, *shape) for at in list(positions)[1 if self._coupled else 0 :]]

    def _optional(self, position: int | None) -> Operand | None:
        """An input with an element for each unit."""
        return shaped(self._op, position, self._units) if position and self._op.optional(position) else None

    def in_integers(self) -> tuple[Node, Step]:
        op = self._op
        variants = {
            "coupled gates": self._coupled,
            "peepholes": any(map(self._optional, _PEEPHOLES)),
            "a projection": op.optional(_PROJECTION),
            "layer normalization": any(map(self._optional, _GAINS)),
            "diagonal recurrent weights": self._diagonal,
            "an activation other than TANH": op.options.get("fused_activation_function") != _TANH,
        }
        if used := [name for name, is_used in variants.items() if is_used]:
            raise NotSupportedError(f"on {self._x.type_name} with {' and '.join(used)}")
        step = IntegerLstm(op, self.recurrent, self.hidden, self.cell, self._cell_limit)
        return step.given(self._x, self.weights, self._biases), step

    def in_floats(self) -> tuple[Node, Step]:
        op, x = self._op, self._x
        same_type([self.cell, *self._biases], ["float32"])
        normalizes = self._optional(_GAINS.forget) is not None
        cell = LstmCell(
            self._recurrence(),
            candidate=_activation(op),
            squash=_activation(op),
            coupled=self._coupled,
            peepholes=Gates(*(weights and real(weights) for weights in map(self._optional, _PEEPHOLES))),
            cell_limit=self._cell_limit,
            projection=self._projection(),
        )
        if normalizes:  # The bias then comes after.
            pairs = zip(self._of_gates(_GAINS, self._units), self._biases, strict=True)
            norms = [
                partial(layer_norm, axes=[1], epsilon=_NORM_EPSILON, gain=real(gain), bias=bias.node)
                for gain, bias in pairs
            ]
            cell = cell._replace(normalizations=Gates(*[None] * (4 - len(norms)), *norms))
        return Dense(op, self.weights, [] if normalizes else self._biases)(x.node, x, x), cell

    def _recurrence(self) -> Callable[[Node], Node]:
        if not self._diagonal:
            return partial(Dense(self._op, self.recurrent), source=self._x, result=self._x)
        weights = ir.stack(list(map(real, self.recurrent)), 0)

        def scaled(hidden: Node) -> Node:
            products = ir.elementwise(operator.mul, [hidden[:, None], weights], np.float32)
            return products.reshape([hidden.shape[0], -1])

        return scaled

    def _projection(self) -> Callable[[Node], Node] | None:
        op, width = self._op, self.hidden.shape[1]
        if op.optional(_PROJECTION) is None:
            return None
        biases = [shaped(op, _PROJECTION_BIAS, width)] if op.optional(_PROJECTION_BIAS) else []
        dense = Dense(op, [shaped(op, _PROJECTION, width, self._units)], biases)
        limit = _limit(op, "proj_clip")

        def projected(hidden: Node) -> Node:
            sums = dense(hidden, self._x, self._x)
            return plain.apply(lambda value: value, [sums], np.float32, (-limit, limit)) if limit else sums

        return projected


def _limit(op: Call, option: str) -> float | None:
    limit = op.options.get(option, 0)
    return limit if limit > 0 else None


def _activation(op: Call) -> Formula:
    code = op.options.get("fused_activation_function")
    if not code:
        raise NotSupportedError("without an activation, for which TFLite's results are not defined")
    if code == _TANH:
        return functions.tanh
    return partial(plain.clip, bounds=fused_bounds(op))
