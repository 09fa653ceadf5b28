"""SVDF and LSTM. Their dense parts are the golden FULLY_CONNECTED, and floats are worked in float64."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris.frontends.tflite import Operator, Tensor
from polaris_sim.golden import sigmoids
from polaris_sim.golden.fixed_point import scale, wide
from polaris_sim.golden.quantized import centred, scale_of, store
from polaris_sim.golden.tflite.interpreter import Interpreter
from polaris_sim.golden.tflite.options import activated, is_quantized, type_of
from polaris_sim.golden.tflite.registry import model_of, models

_INPUT, _FORGET, _CANDIDATE, _OUTPUT = range(4)
"""An LSTM's gates. Each group of its inputs below has them in this order."""
_WEIGHTS, _RECURRENT, _BIASES, _GAINS = 1, 5, 12, 20
_PEEPHOLES = {_INPUT: 9, _FORGET: 10, _OUTPUT: 11}
_PROJECTION, _PROJECTION_BIAS, _HIDDEN, _CELL = 16, 17, 18, 19


class _Operands:
    """An operator's inputs, by position."""

    def __init__(self, op: Operator, values: tuple[NDArray | None, ...]) -> None:
        self.op = op
        self.tensors: list[Any] = [*op.inputs, *[None] * 4]
        self.values: list[Any] = [*values, *[None] * 4]

    def real(self, at: int) -> NDArray:
        x = self.values[at].astype(np.float64)
        return x * scale_of(type_of(self.tensors[at])) if self.tensors[at].is_quantized else x

    def dense(self, x: NDArray, source: int, weights: int, bias: int | None, result: Tensor) -> NDArray:
        """`x` has two axes, and the type of the input `source`."""
        inputs = self.tensors[source], self.tensors[weights], self.tensors[bias] if bias else None
        options = {"asymmetric_quantize_inputs": self.op.options.get("asymmetric_quantize_inputs")}
        op = Operator(self.op.index, "FULLY_CONNECTED", inputs, (replace(result, shape=()),), options)
        stored = x.astype(self.tensors[source].dtype)
        return model_of(op).function(op, stored, self.values[weights], self.values[bias] if bias else None)


@models("SVDF", takes_interpreter=True)
def svdf(interpreter: Interpreter, op: Operator, *values: Any) -> NDArray:
    operands, (x, _, taps, bias, history) = _Operands(op, values), values
    history = np.roll(history.reshape(len(x), *taps.shape), -1, axis=2)
    held = operands.tensors[4]
    newest = operands.dense(x, 0, 1, None, replace(held, zero_points=np.zeros(1, np.int64)))
    history[..., -1] = wide(newest) + held.zero_points[0] if is_quantized(op) else newest  # This may wrap.
    interpreter.state[op.inputs[4]] = history.reshape(len(x), -1)

    def by_unit(terms: NDArray) -> NDArray:
        sums = terms.sum(axis=2).reshape(len(x), -1, op.options["rank"]).sum(axis=2)
        return sums if bias is None else sums + bias

    if not is_quantized(op):
        return activated(op, by_unit(history * operands.real(2)))
    held, out = type_of(held), type_of(op.outputs[0])
    ratio = scale_of(held) * scale_of(type_of(op.inputs[2])) / scale_of(out)
    return store(scale(by_unit(centred(history, held) * taps), ratio), out)


@models("UNIDIRECTIONAL_SEQUENCE_LSTM", takes_interpreter=True)
def sequence_lstm(interpreter: Interpreter, op: Operator, *values: Any) -> NDArray:
    operands, time = _Operands(op, values), 0 if op.options.get("time_major") else 1
    step, frames = _integer_step if is_quantized(op) else _float_step, np.moveaxis(values[0], time, 0)
    hidden, cell = (values[at].reshape(frames.shape[1], -1) for at in (_HIDDEN, _CELL))
    outputs = []
    for frame in frames:
        hidden, cell = step(operands, frame, hidden, cell)
        outputs.append(hidden)
    for at, value in ((_HIDDEN, hidden), (_CELL, cell)):
        interpreter.state[op.inputs[at]] = value.reshape(values[at].shape).astype(values[at].dtype)
    return np.stack(outputs, time)


def _float_step(operands: _Operands, x: NDArray, hidden: NDArray, cell: NDArray) -> tuple[NDArray, NDArray]:
    options, values, floats = operands.op.options, operands.values, operands.tensors[0]

    def total(gate: int, cell: NDArray) -> NDArray:
        sums = operands.dense(x, 0, _WEIGHTS + gate, None, floats)
        if options.get("diagonal_recurrent_tensors"):
            sums = sums + hidden * operands.real(_RECURRENT + gate)
        else:
            sums = sums + operands.dense(hidden, _HIDDEN, _RECURRENT + gate, None, floats)
        if gate in _PEEPHOLES and values[_PEEPHOLES[gate]] is not None:
            sums = sums + cell * operands.real(_PEEPHOLES[gate])
        if values[_GAINS + gate] is not None:
            spread = np.sqrt(sums.var(axis=1, keepdims=True) + 1e-8)
            sums = (sums - sums.mean(axis=1, keepdims=True)) / spread * operands.real(_GAINS + gate)
        return sums + values[_BIASES + gate].astype(np.float64)

    def opened(gate: int, cell: NDArray) -> NDArray:
        return 1 / (1 + np.exp(-total(gate, cell)))

    def squashed(x: NDArray) -> NDArray:
        return np.tanh(x) if options.get("fused_activation_function") == 4 else activated(operands.op, x)

    kept = opened(_FORGET, cell)
    taken = 1 - kept if values[_WEIGHTS + _INPUT] is None else opened(_INPUT, cell)
    cell = _limited(kept * cell + taken * squashed(total(_CANDIDATE, cell)), options.get("cell_clip", 0))
    output = opened(_OUTPUT, cell) * squashed(cell)
    if values[_PROJECTION] is None:
        return output, cell
    projected = operands.dense(output, 0, _PROJECTION, _PROJECTION_BIAS, floats)
    return _limited(projected, options.get("proj_clip", 0)), cell


def _limited(x: NDArray, limit: float) -> NDArray:
    return np.clip(x, -limit, limit) if limit > 0 else x


def _integer_step(operands: _Operands, x: NDArray, hidden: NDArray, cell: NDArray) -> tuple[NDArray, NDArray]:
    cell_tensor, out = operands.tensors[_CELL], type_of(operands.tensors[_HIDDEN])
    sums = replace(cell_tensor, scales=np.full(1, 2.0**-12, "f4"), zero_points=np.zeros(1, np.int64))
    step = float(scale_of(type_of(cell_tensor)))

    def tripled(gate: int) -> NDArray:
        given = operands.dense(x, 0, _WEIGHTS + gate, _BIASES + gate, sums)
        return 3 * _int16(wide(given) + operands.dense(hidden, _HIDDEN, _RECURRENT + gate, None, sums))

    taken, kept, shown = (sigmoids.logistic(tripled(gate)) for gate in (_INPUT, _FORGET, _OUTPUT))
    added = _int16(scale(taken * sigmoids.tanh(tripled(_CANDIDATE)), 2.0**-30 / step))
    cell = _int16(_int16(scale(kept * cell, 2.0**-15)) + added)
    if (limit := operands.op.options.get("cell_clip", 0)) > 0:
        most = min(int(limit / step), 32767)
        cell = np.clip(cell, -most, most)
    squashed = sigmoids.tanh(np.floor(3 * cell * 2.0 ** (12 + round(math.log2(step))) + 0.5))
    return store(scale(squashed * shown, 2.0**-30 / scale_of(out)), out), cell


def _int16(x: NDArray) -> NDArray:
    return np.clip(x, -32768, 32767)
