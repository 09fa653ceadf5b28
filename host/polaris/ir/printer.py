"""Graphs and operators as text, for `polaris compile --dump`."""

import dataclasses
from collections.abc import Iterator
from enum import Enum

import numpy as np

from polaris.ir.expression.expression import Expression
from polaris.ir.graph import Graph
from polaris.ir.operators import Constant, Input, Operator, State, TensorType
from polaris.ir.requantization import Requantization
from polaris.ir.window import Window

_MAX_SHOWN = 4
"""A larger array is shown by its type alone."""


def graph_lines(graph: Graph) -> Iterator[str]:
    """A line for each node. Constants are shown where they are read."""
    names, layer, count = {}, None, 0
    for node in graph.nodes:
        if isinstance(node.operator, Constant):
            names[node] = _text(node.operator.data)
            continue
        names[node] = f"%{count}"
        count += 1
        if node.layer and node.layer != layer:
            layer = node.layer
            yield f"# {layer.index} {layer.operator} {layer.name!r}"
        yield f"{names[node]}: {node.type} = {call_text(node.operator, [names[x] for x in node.inputs])}"
    yield f"return {', '.join(names[node] for node in graph.outputs)}"


def call_text(operator: Operator, operands: list[str]) -> str:
    """The operator's name, then the operands and every field that is not at its default."""
    fields = [] if isinstance(operator, Input) else _fields(operator)
    return f"{type(operator).__name__}({', '.join([*operands, *fields])})"


def _fields(record: Operator | Requantization) -> list[str]:
    shown = []
    for field in dataclasses.fields(record):
        value = getattr(record, field.name)
        if isinstance(value, Requantization):
            shown += _fields(value)
        elif field.name != "dtype" and _text(value) != _text(field.default):
            shown.append(f"{field.name}={_text(value)}")
    return shown


def _text(value: object) -> str:
    match value:
        case np.ndarray() if value.size > _MAX_SHOWN:
            return str(TensorType(value.shape, value.dtype))
        case np.ndarray():
            return np.array2string(value.ravel(), precision=4, separator=", ")
        case Window(down, across):
            padding = (down.before, down.after, across.before, across.after)
            extras = {
                "stride": (down.stride, across.stride) != (1, 1) and f"{down.stride}x{across.stride}",
                "dilation": (down.dilation, across.dilation) != (1, 1)
                and f"{down.dilation}x{across.dilation}",
                "padding": any(padding) and "/".join(map(str, padding)),
            }
            return " ".join([f"{down.kernel}x{across.kernel}", *(f"{k} {v}" for k, v in extras.items() if v)])
        case Expression():
            return f"<{len(list(value.terms()))} terms>"
        case State() | Enum():
            return repr(value.name)
        case range():
            return f"{value.start}:{value.stop}" + (f":{value.step}" if value.step != 1 else "")
        case tuple():
            return f"({', '.join(map(_text, value))})"
        case float():
            return f"{value:.4g}"
    return str(value)
