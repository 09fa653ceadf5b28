"""`LSTM`, `GRU` and `RNN`, in float64."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris_sim.golden.onnx.functions import FUNCTIONS
from polaris_sim.golden.onnx.quantizing import quantize_dynamically
from polaris_sim.golden.onnx.registry import ON_ARRAYS
from polaris_sim.golden.onnx.tensors import to_reals

_DEFAULTS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_PARAMETERS = {"LeakyRelu": ["alpha"], "HardSigmoid": ["alpha", "beta"]}


def _activations(names: Sequence[str], options: dict[str, Any]) -> list[Callable[[NDArray], NDArray]]:
    unused = {key: list(options.get(f"activation_{key}", [])) for key in ("alpha", "beta")}
    return [
        functools.partial(
            FUNCTIONS[name], **{key: unused[key].pop(0) for key in _PARAMETERS.get(name, []) if unused[key]}
        )
        for name in names
    ]


def _recur(
    kind: str, *inputs: Any, read: Callable[[NDArray], NDArray] = np.asarray, **options: Any
) -> list[NDArray]:
    """`read` gives what a product sees of its input."""
    x, w, r = inputs[:3]
    b, lengths, hidden, memory, peepholes = (*inputs[3:], *[None] * 5)[:5]
    if batch_first := options.get("layout"):
        x = x.swapaxes(0, 1)
        hidden, memory = (a if a is None else a.swapaxes(0, 1) for a in (hidden, memory))
    (steps, batch, _), (directions, width, units) = x.shape, r.shape
    hidden, memory = (
        np.zeros((directions, batch, units)) if a is None else a.astype("f8") for a in (hidden, memory)
    )
    biases = np.zeros((directions, 2, width)) if b is None else b.reshape(directions, 2, width)
    peepholes = (
        np.zeros((directions, 3, units)) if peepholes is None else peepholes.reshape(directions, 3, units)
    )
    functions = _activations(options.get("activations") or _DEFAULTS[kind] * directions, options)
    limit = options.get("clip", np.inf)

    def step(at: int, given: NDArray, h: NDArray, c: NDArray) -> tuple[NDArray, NDArray]:
        own = functions[at * len(_DEFAULTS[kind]) :]
        past = read(h) @ r[at].T + biases[at, 1]
        sums = np.split(given + past, width // units, 1)

        def activated(which: int, total: NDArray) -> NDArray:
            return own[which](total.clip(-limit, limit))

        if kind == "RNN":
            return activated(0, sums[0]), c
        if kind == "GRU":
            update, reset, last = activated(0, sums[0]), activated(0, sums[1]), slice(2 * units, None)
            before = options.get("linear_before_reset")
            kept = reset * past[:, last] if before else (reset * h) @ r[at, last].T + biases[at, 1, last]
            return (1 - update) * activated(1, given[:, last] + kept) + update * h, c
        into, forget = (activated(0, sums[gate] + peepholes[at, gate] * c) for gate in (0, 2))
        c = forget * c + into * activated(1, sums[3])
        return activated(0, sums[1] + peepholes[at, 1] * c) * own[2](c), c

    outputs = np.zeros((steps, directions, batch, units))
    for at in range(directions):
        given = read(x).astype(np.float64) @ w[at].T + biases[at, 0]
        for time in range(steps)[:: -1 if at or options.get("direction") == "reverse" else 1]:
            live = slice(None) if lengths is None else time < lengths
            h, c = step(at, given[time], hidden[at], memory[at])
            outputs[time, at, live], hidden[at, live], memory[at, live] = h[live], h[live], c[live]
    results = [outputs, hidden, memory]
    if batch_first:
        results = [outputs.transpose(2, 0, 1, 3), hidden.swapaxes(0, 1), memory.swapaxes(0, 1)]
    return [result.astype(x.dtype) for result in results]


def _quantized_lstm(x: NDArray, w: NDArray, r: NDArray, *rest: Any, **options: Any) -> list[NDArray]:
    weights = [
        to_reals(codes, scale.reshape(len(codes), 1, -1), zero.reshape(len(codes), 1, -1)).swapaxes(1, 2)
        for codes, scale, zero in ((w, *rest[5:7]), (r, *rest[7:9]))
    ]

    def read(real: NDArray) -> NDArray:
        return to_reals(*quantize_dynamically(real.astype(np.float32)))

    return _recur("LSTM", x, *weights, *rest[:5], read=read, **options)


ON_ARRAYS.update({kind: functools.partial(_recur, kind) for kind in _DEFAULTS})
ON_ARRAYS["com.microsoft.DynamicQuantizeLSTM"] = _quantized_lstm
