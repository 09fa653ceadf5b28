"""Runs a TFLite file operator by operator, with none of the driver's folding or fusing."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris import InvalidError
from polaris.frontends.tflite import Operator, Tensor, TFLiteFile
from polaris_sim.golden.tflite.registry import model_of

_FLOAT_TOLERANCE = 1e-4
"""Of a tensor's largest finite value. Sums in float32 depend on their order."""
_REQUANTIZING_TOLERANCE = 2 / 127
"""Likewise for a loop that quantizes its own floats, whose last bit may decide a code that feeds back."""

_Values = dict[Tensor, NDArray]


class Interpreter:
    """For a file that the driver can translate. Shapes come from the arrays that it is given."""

    def __init__(
        self, file: TFLiteFile, signature: str | None = None, cut: Sequence[str | int] | None = None
    ) -> None:
        self._subgraphs, self._main = file.subgraphs, file.subgraph(signature, cut)
        self._checked = self._computed_tensors()
        self.checkpoints: Sequence[str | int] = [tensor.index for tensor in self._checked]
        """The tensors that the device works out, as `outputs=` takes them."""
        self.state: dict[Hashable, Any] = {}
        """What operators keep from call to call. A variable tensor is here once it has been written."""

    def reset_state(self) -> None:
        self.state.clear()

    def __call__(self, *inputs: NDArray) -> list[NDArray]:
        """The model's outputs. Quantized tensors are given and returned as stored."""
        return self._run(self._main, inputs)

    def expect(
        self, inputs: Sequence[NDArray], found: Sequence[NDArray]
    ) -> Iterator[tuple[str, NDArray, float]]:
        """For each checkpoint: its operator, the right value, and the largest error allowed.

        `found` has the device's value of each. Later operators take those, so each is judged on its own.
        """
        values = dict(zip(self._main.inputs, inputs, strict=True))
        given = dict(zip(self._checked, found, strict=True))
        for op in self._main.operators:
            for tensor, result in self._apply(op, values).items():
                values[tensor] = given.get(tensor, result)
                if tensor in given:
                    largest = np.abs(result[np.isfinite(result)]).max(initial=0) if _is_float(result) else 0
                    share = _REQUANTIZING_TOLERANCE if self._requantizes(op) else _FLOAT_TOLERANCE
                    yield str(op), result, share * float(largest)

    def run_subgraph(self, index: int, inputs: Sequence[NDArray]) -> list[NDArray]:
        return self._run(self._subgraphs[index], inputs)

    def _requantizes(self, op: Operator) -> bool:
        if op.name == "WHILE":
            body = self._subgraphs[op.options["body_subgraph_index"]]
            return any(_is_hybrid(inner) or self._requantizes(inner) for inner in body.operators)
        return op.name == "UNIDIRECTIONAL_SEQUENCE_LSTM" and _is_hybrid(op)

    def _run(self, subgraph: Any, inputs: Sequence[NDArray]) -> list[NDArray]:
        values = dict(zip(subgraph.inputs, inputs, strict=True))
        for op in subgraph.operators:
            values.update(self._apply(op, values))
        return [self._value(tensor, values) for tensor in subgraph.outputs]

    @np.errstate(all="ignore")
    def _apply(self, op: Operator, values: _Values) -> _Values:
        function, _, takes_interpreter = model_of(op)
        arrays = [tensor and self._value(tensor, values) for tensor in op.inputs]
        try:
            results = function(self, op, *arrays) if takes_interpreter else function(op, *arrays)
        except IndexError as error:
            raise InvalidError(f"{op}: an index is out of range") from error
        pairs = zip(op.outputs, results if isinstance(results, list) else [results], strict=True)
        return {y: x if y.dtype.kind == "V" else np.asarray(x).astype(y.dtype, copy=False) for y, x in pairs}

    def _value(self, tensor: Tensor, values: _Values) -> NDArray:
        if tensor in values:
            return values[tensor]
        if tensor in self.state:
            return self.state[tensor]
        if tensor.data is not None and not tensor.is_variable:
            return tensor.data
        zero = tensor.zero_points[0] if tensor.is_quantized and tensor.dtype == np.int8 else 0
        return np.full(tensor.shape, zero, tensor.dtype)

    def _computed_tensors(self) -> list[Tensor]:
        """Those that depend on an input or on state, and the outputs."""
        varying: set[Tensor | None] = {*self._main.inputs, *(x for x in self._main.tensors if x.is_variable)}
        for op in self._main.operators:
            if op.name == "VAR_HANDLE" or (op.name != "SHAPE" and not varying.isdisjoint(op.inputs)):
                varying.update(op.outputs)
        varying.update(self._main.outputs)
        return [x for op in self._main.operators for x in op.outputs if x in varying and x.dtype.kind != "V"]


def _is_hybrid(op: Operator) -> bool:
    return {"float32", "int8"} <= {x.type_name for x in op.inputs if x}


def _is_float(x: NDArray) -> bool:
    return x.dtype.kind == "f"
