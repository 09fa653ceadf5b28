"""Runs an ONNX file operator by operator.

ONNX defines a quantized layer through floats, but the device computes it in integers, and may round the last
code the other way. So each float here also carries the device's integer form of itself, where it has one.
"""

import functools
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import helper
from onnx.reference import ReferenceEvaluator

from polaris import InvalidError
from polaris.frontends.onnx import Network, OnnxFile, Operator
from polaris_sim.golden.onnx.functions import FUNCTIONS
from polaris_sim.golden.onnx.registry import ON_ARRAYS, ON_TENSORS
from polaris_sim.golden.onnx.tensors import Tensor, to_codes, to_reals
from polaris_sim.golden.quantized import Type

_TOLERANCES = {"float32": 1e-4, "float16": 4e-3}
"""Of a tensor's largest finite value. Sums in float32 depend on their order."""
_REQUANTIZING_TOLERANCE = 2 / 127
"""For an operator that quantizes floats of its own, any of which may round the other way."""

_MOVING = {
    *("Concat", "DepthToSpace", "Dropout", "Expand", "Flatten", "Gather", "GatherElements", "GatherND"),
    *("GlobalMaxPool", "Identity", "Max", "MaxPool", "Min", "Pad", "ReduceMax", "ReduceMin", "Reshape"),
    *("ScatterElements", "ScatterND", "Slice", "SpaceToDepth", "Split", "Squeeze", "Tile", "Transpose"),
    *("Unsqueeze", "Where"),
}
"""Each result is one of the inputs' elements."""
_COMMUTING = {*_MOVING, "Clip", "Relu", "Trilu"}
"""Quantizing their inputs comes to the same as quantizing their results."""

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
            has_form = op.name in _COMMUTING or op.name in FUNCTIONS or op.name in ON_TENSORS
            stays_within = has_form and floats and within.issuperset(floats) and op.name not in _QUANTIZERS
            if op.name in _DEQUANTIZERS or stays_within or (op.name == "IsNaN" and within.issuperset(read)):
                within.update(op.outputs)
            for name in op.outputs:
                is_used = name in network.outputs or (network.readers.get(name) and name not in within)
                if is_used and types[name] in (*_ON_DEVICE, "void"):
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
                    results = _run(op, [values[name] if name else None for name in op.inputs])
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


def _apply(name: str, *inputs: Tensor | None, opset: int = 13, **attributes: Any) -> Tensor:
    names = [f"input {at}" if x else "" for at, x in enumerate(inputs)]
    return _run(Operator(0, helper.make_node(name, names, ["result"], **attributes), opset), inputs)[0]


def _run(op: Operator, inputs: Sequence[Tensor | None]) -> list[Tensor]:
    given = [x for x in inputs if x]
    if op.name in ("Softmax", "LogSoftmax", "Hardmax") and op.opset < 13:
        rows = _apply(op.name, _apply("Flatten", given[0], axis=op.attributes.get("axis", 1)))
        return [_apply("Reshape", rows, Tensor(np.array(given[0].array.shape), is_constant=True))]
    if op.name == "Where" and given[0].is_constant and (given[0].array.all() or not given[0].array.any()):
        shape = np.array(np.broadcast_shapes(*(x.array.shape for x in given)), np.int64)
        return [_apply("Expand", given[1 if given[0].array.all() else 2], Tensor(shape, is_constant=True))]
    if op.name in ON_TENSORS:
        results = [ON_TENSORS[op.name](_apply, *inputs, **op.attributes)]
    else:
        arrays = _on_arrays(op, [x and x.array for x in inputs])
        results = [
            _commuted(op, inputs, at, array)
            if op.name in _COMMUTING and array.dtype.kind == "f"
            else Tensor(array)
            for at, array in enumerate(arrays)
        ]
    if op.name in ("Shape", "Size") or all(x.is_constant for x in given):
        return [replace(result, is_constant=True, in_integers=None) for result in results]
    if op.name == "IsNaN" and given[0].one_type:
        return [replace(results[0], is_constant=True)]
    if op.name in FUNCTIONS and not results[0].in_integers and _is_table(given):
        return [
            replace(results[0], is_exact=True, argument=next(x.argument for x in given if not x.is_constant))
        ]
    return results


def _is_table(inputs: Sequence[Tensor]) -> bool:
    """Whether they all depend on one tensor of bytes, or are single constants."""
    arguments = {id(x.argument) if x.argument is not None else None for x in inputs if not x.is_constant}
    return (
        len(arguments) == 1
        and None not in arguments
        and all(x.array.size == 1 for x in inputs if x.is_constant)
    )


def _commuted(op: Operator, inputs: Sequence[Tensor | None], at: int, array: NDArray) -> Tensor:
    """Output `at` of an operator in `_COMMUTING`."""
    floats = [x for x in inputs if x and x.array.dtype.kind == "f" and x.array.size]

    def with_floats(change: Callable[[Tensor], Any]) -> NDArray | None:
        arrays = [change(x) if any(x is each for each in floats) else x and x.array for x in inputs]
        is_whole = all(new is not None for new, x in zip(arrays, inputs, strict=True) if x)
        return _on_arrays(op, arrays)[at] if is_whole else None

    def in_integers(out: Type) -> NDArray | None:
        moved = with_floats(
            lambda x: None if (codes := x.as_bytes(out)) is None else to_reals(codes, *out[:2])
        )
        return None if moved is None else to_codes(moved, out)

    is_exact = all(x.is_exact or x.is_constant for x in floats)
    result = Tensor(
        array, in_integers=in_integers if any(x.in_integers for x in floats) else None, is_exact=is_exact
    )
    first = floats[0] if floats else result
    if op.name not in _MOVING or first.type is None:
        return result
    if kind := first.one_type:
        codes = to_codes(array, kind)
        is_shared = op.name == "Pad" or all(x.one_type == kind for x in floats)
        is_kept = is_shared and np.array_equal(to_reals(codes, *kind[:2]).astype(array.dtype), array)
        return replace(result, type=kind, codes=codes, argument=codes) if is_kept else result
    if len(floats) > 1 or not all(x.is_constant for x in inputs if x):
        return result
    codes, scale, zero = (
        with_floats(lambda x, part=part: np.broadcast_to(part, x.array.shape).astype(np.float64))
        for part in (first.codes, *first.type[:2])
    )
    return replace(
        result, type=Type(scale, zero, first.type.dtype), codes=np.asarray(codes).astype(first.type.dtype)
    )


def _on_arrays(op: Operator, arrays: Sequence[Any]) -> list[NDArray]:
    if op.name in ON_ARRAYS:
        results = ON_ARRAYS[op.name](*arrays, **op.attributes)
        return results if isinstance(results, list) else [np.asarray(results)]
    feeds = {name: array for name, array in zip(op.inputs, arrays, strict=True) if name}
    results = iter(_evaluator(op, tuple((name, x.dtype) for name, x in feeds.items())).run(None, feeds))
    return [np.asarray(next(results) if name else 0) for name in op.outputs]


@functools.lru_cache(4096)
def _evaluator(op: Operator, types: tuple[tuple[str, np.dtype], ...]) -> Any:
    inputs = [
        helper.make_tensor_value_info(x, helper.np_dtype_to_tensor_dtype(kind), None) for x, kind in types
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in op.outputs if name]
    graph = helper.make_graph([op.proto], "golden", inputs, outputs)
    graph.node[0].domain = ""
    return ReferenceEvaluator(graph, opsets={"": op.opset})
