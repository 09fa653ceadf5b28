"""`LSTM`, `GRU` and `RNN`, unrolled through time."""

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.onnx.call import Call
from polaris.frontends.onnx.operators.activations import FORMULAS
from polaris.frontends.onnx.operators.dynamic import quantize_by_range
from polaris.frontends.onnx.operators.products import PRODUCT
from polaris.frontends.onnx.registry import translates
from polaris.frontends.onnx.values import Value
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.expression import Formula
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import plain
from polaris.ir.library.recurrent import Gates, LstmCell, Step, scan, split

_ACTIVATIONS = ("Sigmoid", "Tanh", "Relu", "Softsign", "HardSigmoid", "LeakyRelu")
_ONLY = {"direction": ["forward", "reverse", "bidirectional"], "input_forget": [0], "layout": [0, 1]}
_SHARED = ("activation_alpha", "activation_beta", "activations", "clip", "direction", "hidden_size", "layout")
_NOTE = "up to 1,024 steps"

_Project = Callable[[Node], Node]
"""What a layer's input, or its hidden state, adds to the gates."""


class _Layer:
    """What the three operators share: the order of their axes, their directions and their activations."""

    def __init__(
        self,
        x: Value,
        units: int,
        defaults: Sequence[str],
        *,
        activation_alpha: Sequence[float] = (),
        activation_beta: Sequence[float] = (),
        activations: Sequence[str] = (),
        clip: float | None = None,
        direction: str = "forward",
        hidden_size: int | None = None,
        layout: int = 0,
    ) -> None:
        if hidden_size not in (None, units):
            raise InvalidError(f"its hidden_size is {hidden_size}, but its weights are for {units}")
        self._x = x.node.transpose((1, 0, 2)) if layout else x.node
        self._units, self._clip, self._batch_first = units, clip, bool(layout)
        self._orders = {"forward": [1], "reverse": [-1], "bidirectional": [1, -1]}[direction]
        names = activations or [*defaults] * len(self._orders)
        formulas = list(_formulas(names, iter(activation_alpha), iter(activation_beta)))
        self.activations = [
            formulas[at : at + len(defaults)] for at in range(0, len(formulas), len(defaults))
        ]
        """For each direction."""

    def clipped(self, formula: Formula) -> Formula:
        limit = self._clip
        return formula if limit is None else lambda total: formula(f.clip(total, -limit, limit))

    def run(
        self,
        cell: Callable[[int], tuple[_Project, Step]],
        initial: Sequence[Value | None],
        lengths: Value | None,
    ) -> list[Node]:
        """The outputs of all steps, and then each last state. `cell` gives the parts of one direction."""
        steps, batch, _ = self._x.shape
        is_valid = None
        if lengths and not (lengths.is_known and np.all(lengths.data == steps)):
            times = ir.constant(np.arange(steps), np.int32)[:, None, None]
            is_valid = ir.elementwise(operator.lt, [times, lengths.node[:, None]], bool)
        zeros = ir.full((batch, self._units), 0, np.float32)
        outputs, finals = [], []
        for at, order in enumerate(self._orders):
            project, step = cell(at)
            states = [
                zeros if x is None else x.node[:, at] if self._batch_first else x.node[at] for x in initial
            ]
            if is_valid:
                step = _paused(step, iter([is_valid[time] for time in range(steps)][::order]))
            sequence, last = scan(step, project(self._x)[::order], states)
            outputs.append(plain.where(is_valid, sequence[::order], zeros) if is_valid else sequence[::order])
            finals.append(last)
        joined = ir.stack(outputs, 1)
        states = [ir.stack(parts, 1 if self._batch_first else 0) for parts in zip(*finals, strict=True)]
        return [joined.transpose((2, 0, 1, 3)) if self._batch_first else joined, *states]


def _formulas(names: Sequence[str], alphas: Iterator[float], betas: Iterator[float]) -> Iterator[Formula]:
    """Each activation takes the next `alpha` and `beta` that it has a use for."""
    for name in names:
        if name not in _ACTIVATIONS:
            raise NotSupportedError(f"with the activation {name}")
        uses = {"HardSigmoid": {"alpha": alphas, "beta": betas}, "LeakyRelu": {"alpha": alphas}}.get(name, {})
        given = {key: value for key, values in uses.items() if (value := next(values, None)) is not None}
        yield functools.partial(FORMULAS[name], **given) if name != "Relu" else lambda x: f.maximum(x, 0)


def _paused(step: Step, is_valid: Iterator[Node]) -> Step:
    """Past the end of its sequence, each member of the batch keeps its state."""

    def paused(given: Node, *states: Node) -> list[Node]:
        goes_on = next(is_valid)
        return [plain.where(goes_on, new, old) for new, old in zip(step(given, *states), states, strict=True)]

    return paused


def _dense(weights: Node, bias: Node | None) -> _Project:
    columns = weights.transpose((1, 0))
    return lambda x: ir.product(x, columns, bias, np.float32)


def _biases(b: Value | None, direction: int) -> Sequence[Node | None]:
    """That of the input's product, and that of the hidden state's."""
    return split(b.node[direction], 2) if b else [None, None]


def _floats(formula: Formula, *inputs: Node) -> Node:
    return ir.elementwise(formula, inputs, np.float32)


@translates("RNN", only=_ONLY, passes_on=_SHARED, note=_NOTE)
def rnn(
    op: Call,
    x: Value,
    w: Value,
    r: Value,
    b: Value | None = None,
    lengths: Value | None = None,
    hidden: Value | None = None,
    **shared: Any,
) -> list[Node]:
    layer = _Layer(x, r.shape[2], ["Tanh"], **shared)

    def cell(at: int) -> tuple[_Project, Step]:
        project, recurrent = map(_dense, (w.node[at], r.node[at]), _biases(b, at))
        activate = layer.clipped(layer.activations[at][0])
        return project, lambda given, state: [_floats(lambda a, b: activate(a + b), given, recurrent(state))]

    return layer.run(cell, [hidden], lengths)


@translates("GRU", only=_ONLY, passes_on=_SHARED, note=_NOTE)
def gru(
    op: Call,
    x: Value,
    w: Value,
    r: Value,
    b: Value | None = None,
    lengths: Value | None = None,
    hidden: Value | None = None,
    *,
    linear_before_reset: int = 0,
    **shared: Any,
) -> list[Node]:
    """The sums lie in the order update gate, reset gate, candidate."""
    units = r.shape[2]
    layer = _Layer(x, units, ["Sigmoid", "Tanh"], **shared)

    def cell(at: int) -> tuple[_Project, Step]:
        gate, squash = map(layer.clipped, layer.activations[at])
        input_bias, state_bias = _biases(b, at)
        for_gates, for_candidate = (
            _dense(r.node[at, part], state_bias and state_bias[part])
            for part in (slice(2 * units), slice(2 * units, None))
        )

        def step(given: Node, state: Node) -> list[Node]:
            update, reset = split(
                _floats(lambda a, b: gate(a + b), given[:, : 2 * units], for_gates(state)), 2
            )
            own = given[:, 2 * units :]
            if linear_before_reset:
                new = _floats(
                    lambda own, reset, past: squash(reset * past + own), own, reset, for_candidate(state)
                )
            else:
                new = _floats(
                    lambda a, b: squash(a + b), own, for_candidate(_floats(operator.mul, reset, state))
                )
            return [_floats(lambda update, new, old: (1 - update) * new + update * old, update, new, state)]

        return _dense(w.node[at], input_bias), step

    return layer.run(cell, [hidden], lengths)


@translates("LSTM", "com.microsoft.DynamicQuantizeLSTM", only=_ONLY, passes_on=_SHARED, note=_NOTE)
def lstm(
    op: Call,
    x: Value,
    w: Value,
    r: Value,
    b: Value | None = None,
    lengths: Value | None = None,
    hidden: Value | None = None,
    memory: Value | None = None,
    peepholes: Value | None = None,
    *quantization: Value,
    input_forget: int = 0,
    **shared: Any,
) -> list[Node]:
    """With `quantization`, a scale and a zero point for each of `w` and `r`, those are transposed bytes."""
    if len(quantization) != (0 if op.name == "LSTM" else 4) or not all(quantization):
        raise InvalidError("its weights need a scale and a zero point each")
    units = r.shape[1 if quantization else 2]
    layer = _Layer(x, units, ["Sigmoid", "Tanh", "Tanh"], **shared)

    def in_order(sums: Node, axis: int) -> Node:
        """ONNX has the output gate before the forget gate."""
        order = np.arange(4 * units).reshape(4, units)[[0, 2, 1, 3]].ravel()
        return sums if sums.size == 1 else ir.gather(sums, ir.constant(order, np.int32), axis)

    def cell(at: int) -> tuple[_Project, Step]:
        biases = [bias and in_order(bias, 0) for bias in _biases(b, at)]
        if quantization:
            parameters = [in_order(each.node[at], 0) for each in quantization]
            weights = [in_order(each.node[at], 1) for each in (w, r)]
            project, recurrent = map(_dynamic, weights, parameters[::2], parameters[1::2], biases)
        else:
            project, recurrent = map(_dense, [in_order(each.node[at], 0) for each in (w, r)], biases)
        into, out, forget = split(peepholes.node[at], 3) if peepholes else [None] * 3
        gate, candidate, squash = layer.activations[at]
        seen = Gates(into, forget, out, None)
        return project, LstmCell(
            recurrent, layer.clipped(gate), layer.clipped(candidate), squash, peepholes=seen
        )

    return layer.run(cell, [hidden, memory], lengths)


def _dynamic(weights: Node, scale: Node, zero: Node, bias: Node | None) -> _Project:
    """A product on the array, whose input is quantized by its own range."""

    def scaled(total: Scalar, step: Scalar, offset: Scalar) -> Scalar:
        return f.to_float(total) * step + offset

    def project(x: Node) -> Node:
        found = quantize_by_range(x)
        sums = PRODUCT.of_integers(found.stored, found.zero, weights, zero)
        return _floats(scaled, sums, _floats(operator.mul, found.scale, scale), bias or ir.constant(0, "f4"))

    return project
