"""SVDF and LSTM."""

import numpy as np

from tests.support.tflite_builder import by_litert
from tests.support.tflite_cases.draw import case

TANH = 4


def variable(d, *args):
    ref = d.tensor(*args)
    d.graph.tensors[-1].isVariable = True
    return ref


def floats(d, shape, spread):
    return d.constant(d.random.normal(0, spread, shape).astype(np.float32))


def matrix(d, shape, spread, dtype):
    """Weights whose real values have about that spread."""
    if np.dtype(dtype).kind == "f":
        return floats(d, shape, spread)
    most = np.iinfo(dtype).max
    return d.constant(d.values(shape, dtype).clip(-most), spread * d.random.uniform(1, 3) / most)


def symmetric_if_wide(d, scale, spread, dtype=None):
    """As `Draw.type`, for a `scale` that suits a byte."""
    if np.dtype(dtype or d.dtype) == np.int16:
        return np.int16, scale * spread ** d.random.uniform(-1, 1) / 256, 0
    return d.type(scale, spread, dtype)


@case("SVDF", dtypes=("int8", "float32"))
def svdf(d, hybrid=False):
    batch, depth, units, rank, memory = d.int(1, 3), d.int(1, 20), d.int(1, 12), d.int(1, 3), d.int(1, 9)
    x, filters = d.input([batch, depth], *d.type(0.02, 2)), units * rank
    weight_type = np.int8 if hybrid else d.dtype
    held = d.dtype if d.dtype.kind == "f" else [np.int8, np.int16][d.int(0, 1)]
    weights = matrix(d, [filters, depth], depth**-0.5, weight_type)
    taps = matrix(d, [filters, memory], 0.02 if held == np.int16 else 0.3, weight_type if hybrid else held)
    state = variable(d, [batch, filters * memory], *symmetric_if_wide(d, 0.03, 2, held))
    if d.dtype.kind == "f":
        bias, out = floats(d, [units], 1), d.tensor([batch, units], d.dtype)
    else:
        bias = d.constant(d.random.integers(-3000, 3000, units, np.int32), state.scale * taps.scale)
        out = d.tensor([batch, units], *d.type(0.002 if held == np.int16 else 0.03, 2))
    options = {"rank": rank, "asymmetricQuantizeInputs": hybrid and d.flag(), **d.activation()}
    d.op("SVDF", [x, weights, taps, bias, state], out, "SVDF", **options)
    if hybrid:
        d.judge = by_litert


@case("UNIDIRECTIONAL_SEQUENCE_LSTM", dtypes=("int8", "int16", "float32"))
def lstm(d, hybrid=False):
    batch, steps, depth, units, time_major = d.int(1, 3), d.int(1, 5), d.int(1, 20), d.int(3, 13), d.flag()
    is_float = d.dtype.kind == "f"
    is_variant = is_float and d.flag()
    coupled, peeps, projects, normalizes, diagonal = (is_variant and d.int(0, 2) == 0 for _ in range(5))
    diagonal = diagonal and not projects
    activation = d.int(1, 4) if is_variant else TANH
    width, weight_type = d.int(1, 9) if projects else units, np.int8 if hybrid or not is_float else d.dtype
    leading = [steps, batch] if time_major else [batch, steps]
    x = d.input([*leading, depth], *symmetric_if_wide(d, 0.04, 2))

    def gates(make, count=4):
        return [None if coupled and gate == 0 else make(gate) for gate in range(count)]

    def bias(gate):
        if is_float:
            return floats(d, [units], 0.5)
        step = x.scale * weights[gate].scale
        values = d.random.normal(0, 1 / step, units).astype(np.int32 if d.dtype == np.int8 else np.int64)
        return d.constant(values, step)

    gain = 1 if is_float else 2 ** d.random.uniform(0, 4)  # The larger ones saturate the gates.
    weights = gates(lambda _: matrix(d, [units, depth], 0.4 * gain * depth**-0.5, weight_type))
    recurrent = gates(lambda _: matrix(d, [units, width], 0.6 * gain * width**-0.5, weight_type))
    if diagonal:
        recurrent = gates(lambda _: floats(d, [units], 0.5))
    peepholes = gates(lambda _: matrix(d, [units], 0.3, weight_type), 3) if peeps else [None] * 3
    projection = [None, None]
    if projects:
        projection = [
            matrix(d, [width, units], 0.4, weight_type),
            floats(d, [width], 0.3) if d.flag() else None,
        ]
    gains = gates(lambda _: floats(d, [units], 1)) if normalizes else [None] * 4
    hidden = variable(d, [batch, width], *symmetric_if_wide(d, 1 / 128, 1.5))
    cell = variable(d, [batch, units], *((d.dtype,) if is_float else (np.int16, 2.0 ** -d.int(9, 15))))
    d.op(
        d.name,
        [x, *weights, *recurrent, *peepholes, *gates(bias), *projection, hidden, cell, *gains],
        d.like(hidden, [*leading, width]),
        "UnidirectionalSequenceLSTM",
        fusedActivationFunction=activation,
        cellClip=[0, 10, d.random.uniform(0.2, 2)][d.int(0, 2)],
        projClip=[0, 0.5][d.int(0, 1)],
        timeMajor=time_major,
        asymmetricQuantizeInputs=hybrid and d.flag(),
        diagonalRecurrentTensors=diagonal,
    )
    if is_variant or hybrid:
        d.judge = by_litert
