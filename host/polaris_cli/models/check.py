"""Compares each operator's result on the device with the golden model's."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris import Source
from polaris.model.model import StateMode
from polaris_cli.frame import CheckError
from polaris_cli.inputs.samples import Samples
from polaris_cli.models import structure
from polaris_cli.models.golden import interpreter_of
from polaris_cli.models.runners import Runner

_FLOAT_TOLERANCE = 1e-4
"""Of a tensor's largest finite value. Sums in float32 depend on their order."""


def check_layers(
    run: Runner,
    source: Source,
    samples: Samples,
    results: Iterable[Sequence[NDArray[Any]]],
    state: StateMode | None = None,
) -> int:
    """Runs the samples again with every tensor as an output. Returns how many tensors each one had.

    Making a tensor an output keeps its operator from being fused, so `results`, from the ordinary run, are
    compared too. Raises `CheckError` at the first difference.
    """
    golden, output_keys = interpreter_of(source), structure.edge_keys(source)[1]
    checkpoints = list(golden.checkpoints)
    keys = list(dict.fromkeys([*checkpoints, *output_keys]))
    reruns = run(source.choose(outputs=keys), samples, state)
    for sample, outputs, (every, _) in zip(samples, results, reruns, strict=True):
        if state == "reset":
            golden.reset_state()
        values = dict(zip(keys, every, strict=True))
        expectations = golden.expect(sample.arrays, [values[key] for key in checkpoints])
        for key, (operator, expected, slack) in zip(checkpoints, expectations, strict=True):
            if how := difference(values[key], expected, slack):
                raise CheckError(
                    f"{sample.name}: {operator} is the first to differ from the golden model, in tensor "
                    f"{key!r}: {how}"
                )
        for key, output in zip(output_keys, outputs, strict=True):
            if how := difference(output, values[key], _slack(values[key])):
                raise CheckError(
                    f"{sample.name}: each layer is right alone, but together they get tensor {key!r} "
                    f"wrong: {how}"
                )
    return len(checkpoints)


def difference(got: NDArray[Any], expected: NDArray[Any], slack: float) -> str | None:
    if got.shape != expected.shape:
        return f"the shape is {got.shape}, not {expected.shape}"
    wide = got.astype(np.float64), expected.astype(np.float64)
    wrong = np.asarray(~np.isclose(*wide, rtol=0, atol=slack, equal_nan=True))
    if not wrong.any():
        return None
    first = tuple(np.argwhere(wrong)[0].tolist())
    example = f"{list(first)} is {got[first]}, not {expected[first]}"
    return f"{wrong.sum():,} of {wrong.size:,} elements differ; {example}"


def _slack(array: NDArray[Any]) -> float:
    if array.dtype.kind != "f":
        return 0
    return _FLOAT_TOLERANCE * float(np.abs(array[np.isfinite(array)]).max(initial=0))
