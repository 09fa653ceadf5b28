"""Works out operators whose inputs are all known, such as the arithmetic on shapes, with ONNX's evaluator."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import helper
from onnx.reference import ReferenceEvaluator

from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.onnx.inference import Declared, infer, schema_of
from polaris.frontends.onnx.network import Network, Operator
from polaris.frontends.onnx.values import Dequantized, Known, Table, Tabled, Value

_SPARE_ELEMENTS, _COPIES = 1 << 27, 8
"""Folding may make this many elements in all, besides that many copies of the file's own constants."""

ONLY_FOLDED = (
    *("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "BitShift", "Compress", "ConstantOfShape", "Cosh"),
    *("EyeLike", "NonZero", "Range", "Sinh", "Tan", "TopK", "Unique"),
)
"""These have no rule, so they may only be applied to constants."""

_TOO_SLOW = ("Conv", "ConvTranspose", "ConvInteger", "QLinearConv", "LSTM", "GRU", "RNN", "Attention")
"""The device is quicker at these than the evaluator."""


def is_foldable(op: Operator, *, has_rule: bool) -> bool:
    return bool(schema_of(op)) and (op.name not in _TOO_SLOW if has_rule else op.name in ONLY_FOLDED)


class Folder:
    """Keeps count of what it makes, so that a small file cannot fill the host's memory."""

    def __init__(self, network: Network) -> None:
        self._room = _SPARE_ELEMENTS + _COPIES * sum(x.size for x in network.constants.values())

    def fold(self, op: Operator, inputs: Sequence[Value | None]) -> list[Value | None]:
        declared = infer(op, inputs)
        size = sum(math.prod(result.shape or ()) for result in declared)
        if size > self._room:
            raise NotSupportedError("that makes constants far larger than the file")
        self._room -= size
        results = _evaluate(op, [x and x.data for x in inputs], declared)
        return [None if result is None else Known(result) for result in results]


def tabulate(op: Operator, inputs: Sequence[Value | None], result: Declared) -> Value | None:
    """A pointwise operator as a table, if its float result depends on one byte alone."""
    computed = [x for x in inputs if x and not x.is_known]
    tables = [table for x in computed if (table := x.table)]
    if len(tables) < len(computed) or len({table.argument for table in tables}) != 1:
        return None
    if result.dtype != np.float32 or result.shape != tables[0].argument.shape:
        return None
    if any(x.size != 1 for x in inputs if x and x.is_known):
        return None
    if sum(isinstance(x, Dequantized) for x in inputs) > 1:
        return None  # A sum or product of two has an integer form of its own.
    arrays = [x and (x.data.reshape(()) if x.is_known else x.table and x.table.entries) for x in inputs]
    (entries,) = _evaluate(op, arrays, [result])
    assert entries is not None
    return Tabled(Table(tables[0].argument, entries))


def _evaluate(op: Operator, arrays: Sequence[Any], declared: Sequence[Declared]) -> list[NDArray[Any] | None]:
    feeds = {name: array for name, array in zip(op.inputs, arrays, strict=True) if name}
    outputs = list(filter(None, op.outputs))
    inputs, results = ([helper.make_empty_tensor_value_info(x) for x in names] for names in (feeds, outputs))
    graph = helper.make_graph([op.proto], "folded", inputs, results)
    graph.node[0].domain = ""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            evaluated: Any = ReferenceEvaluator(graph, opsets={"": op.opset}).run(None, feeds)
    except (ArithmeticError, AssertionError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidError(f"it cannot be applied to its constant inputs: {error}") from None
    found = dict(zip(outputs, evaluated, strict=True))
    return [
        np.asarray(found[name], None if result.dtype == "V0" else result.dtype) if name else None
        for name, result in zip(op.outputs, declared, strict=True)
    ]
