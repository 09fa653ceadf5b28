"""Runs an ONNX file operator by operator.

ONNX defines a quantized layer through floats, but the device computes it in integers, and may round the last
code the other way. So each float here also carries the device's integer form of itself, where it has one.
"""

import functools
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from polaris import InvalidError
from polaris.frontends.onnx import Network, OnnxFile, Operator
from polaris_sim.golden.onnx.evaluation import COMMUTING, evaluate
from polaris_sim.golden.onnx.functions import FUNCTIONS
from polaris_sim.golden.onnx.registry import ON_TENSORS
from polaris_sim.golden.onnx.tensors import Tensor

_TOLERANCES = {"float32": 1e-4, "float16": 4e-3}
"""Of a tensor's largest finite value. Sums in float32 depend on their order."""
_REQUANTIZING_TOLERANCE = 2 / 127
"""For an operator that quantizes floats of its own, any of which may round the other way."""

_QUANTIZERS = ("QuantizeLinear", "com.microsoft.QuantizeLinear")
_DEQUANTIZERS = ("DequantizeLinear", "com.microsoft.DequantizeLinear")
_ON_DEVICE = {"float32", "float16", "int64", "int32", "int16", "int8", "uint8", "bool"}

_Values = dict[str, Tensor]


class Interpreter:
    """For a file that the driver can translate. Shapes come from the arrays that it is given."""

    def __init__(
        self, file: OnnxFile, signature: str | None = None, cut: Sequence[str | int] | None = None
    ) -> None:
        self._file, self._cut, self._network = file, cut, file.network(cut)
        self._constants = {
            name: Tensor(array, is_constant=True) for name, array in self._network.constants.items()
        }
        for op in self._network.operators:
            if all(name in self._constants for name in op.reads):
                self._constants |= self._results(op, self._constants)
        self._operators = [op for op in self._network.operators if not set(op.outputs) & set(self._constants)]

    def reset_state(self) -> None:
        """An ONNX model keeps nothing from call to call."""

    def __call__(self, *inputs: NDArray) -> list[NDArray]:
        values = self._start(inputs)
        for op in self._operators:
            values |= self._results(op, values)
        return [values[name].array for name in self._network.outputs]

    @functools.cached_property
    def checkpoints(self) -> Sequence[str]:
        """The tensors that the device works out. The floats within a quantized layer are not among them."""
        network = self._network
        entries = self._file.operators(None, self._cut)
        types = {x.info.name: x.info.dtype.name for entry in entries for x in entry.outputs}
        varying, within, found = {x.name for x in network.inputs}, set[str](), []
        for op in self._operators:
            read = [name for name in op.reads if name in varying]
            if not read or op.name in ("Shape", "Size"):
                continue
            varying.update(op.outputs)
            floats = [name for name in read if types.get(name, "float").startswith("float") or name in within]
            has_form = op.name in COMMUTING or op.name in FUNCTIONS or op.name in ON_TENSORS
            stays_within = has_form and floats and within.issuperset(floats) and op.name not in _QUANTIZERS
            if op.name in _DEQUANTIZERS or stays_within or (op.name == "IsNaN" and within.issuperset(read)):
                within.update(op.outputs)
            for name in op.outputs:
                is_used = name in network.outputs or (network.readers.get(name) and name not in within)
                if is_used and op.name != "SplitToSequence" and types[name] in (*_ON_DEVICE, "void"):
                    found.append(name)
        return found

    def expect(
        self, inputs: Sequence[NDArray], found: Sequence[NDArray]
    ) -> Iterator[tuple[str, NDArray, float]]:
        """For each checkpoint: its operator, the right value, and the largest error allowed.

        `found` has the device's value of each. Later operators take those, so each is judged on its own.
        """
        values, given = self._start(inputs), dict(zip(self.checkpoints, found, strict=True))
        for op in self._operators:
            for name, result in self._results(op, values).items():
                values[name] = result
                if name in given:
                    yield str(op), result.array, _slack(op, result)
                    values[name] = replace(result, array=given[name], is_exact=True)

    def _start(self, inputs: Sequence[NDArray]) -> _Values:
        pairs = zip(self._network.inputs, inputs, strict=True)
        return self._constants | {x.name: Tensor(np.asarray(array), is_exact=True) for x, array in pairs}

    def _results(self, op: Operator, values: Mapping[str, Tensor]) -> _Values:
        if op.name == "If":
            graph = op.attributes["then_branch" if values[op.inputs[0]].array.item() else "else_branch"]
            branch = Network.of(graph, self._network.opsets, values)
            inner = {**values, **{name: Tensor(x, is_constant=True) for name, x in branch.constants.items()}}
            for each in branch.cut(branch.outputs).operators:
                inner |= self._results(each, inner)
            results = [inner[name] for name in branch.outputs]
        else:
            try:
                with np.errstate(all="ignore"), warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    results = evaluate(op, [values[name] if name else None for name in op.inputs])
            except IndexError as error:
                raise InvalidError(f"{op}: an index is out of range") from error
        return {name: result for name, result in zip(op.outputs, results, strict=False) if name}


def _slack(op: Operator, result: Tensor) -> float:
    array = result.array
    if array.dtype.kind != "f":
        return (
            1 if op.name in ON_TENSORS and re.search("Linear|QGemm", op.name) and not result.is_exact else 0
        )
    share = _REQUANTIZING_TOLERANCE if op.name.endswith("QuantizeLSTM") else _TOLERANCES[array.dtype.name]
    return share * float(np.abs(array[np.isfinite(array)]).max(initial=0))
