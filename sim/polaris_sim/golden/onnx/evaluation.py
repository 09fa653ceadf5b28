"""Applies one operator, and works out how much of the device's integer arithmetic its result keeps."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import helper
from onnx.reference import ReferenceEvaluator

from polaris.frontends.onnx import Operator
from polaris_sim.golden.onnx.functions import FUNCTIONS
from polaris_sim.golden.onnx.registry import ON_ARRAYS, ON_TENSORS
from polaris_sim.golden.onnx.tensors import Tensor, to_codes, to_reals
from polaris_sim.golden.quantized import Type

_MOVING = {
    *("Concat", "DepthToSpace", "Dropout", "Expand", "Flatten", "Gather", "GatherElements", "GatherND"),
    *("GlobalMaxPool", "Identity", "Max", "MaxPool", "Min", "Pad", "ReduceMax", "ReduceMin", "Reshape"),
    *("ScatterElements", "ScatterND", "Slice", "SpaceToDepth", "Split", "Squeeze", "Tile", "Transpose"),
    *("Unsqueeze", "Where"),
}
"""Each result is one of the inputs' elements."""
COMMUTING = {*_MOVING, "Clip", "Relu", "Trilu"}
"""Quantizing their inputs comes to the same as quantizing their results."""


def _apply(name: str, *inputs: Tensor | None, opset: int = 13, **attributes: Any) -> Tensor:
    names = [f"input {at}" if x else "" for at, x in enumerate(inputs)]
    return evaluate(Operator(0, helper.make_node(name, names, ["result"], **attributes), opset), inputs)[0]


def evaluate(op: Operator, inputs: Sequence[Tensor | None]) -> list[Tensor]:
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
            if op.name in COMMUTING and array.dtype.kind == "f"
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
    """Output `at` of an operator in `COMMUTING`."""
    floats = [x for x in inputs if x and x.array.dtype.kind == "f" and x.array.size]

    def with_floats(change: Callable[[Tensor], Any]) -> NDArray | None:
        arrays = [change(x) if x and any(x is each for each in floats) else x and x.array for x in inputs]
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
        for part in (first.stored, *first.type[:2])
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
