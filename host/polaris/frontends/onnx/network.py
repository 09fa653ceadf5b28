"""A graph as its file gives it: operators in an order in which they can run, and tensors by name."""

import graphlib
import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.limits import MAX_ELEMENTS

_LITERALS = {"value_int": np.int64, "value_ints": np.int64, "value_float": "f4", "value_floats": "f4"}


@dataclass(frozen=True, eq=False)
class Operator:
    index: int
    """Its place among the file's nodes."""
    proto: onnx.NodeProto
    opset: int
    """The version of its domain."""

    def __str__(self) -> str:
        return f"operator {self.index} ({self.name}{f' {self.proto.name!r}' if self.proto.name else ''})"

    @property
    def name(self) -> str:
        """Such as `Conv`, or `com.microsoft.QGemm`."""
        domain = domain_of(self.proto)
        return f"{domain}.{self.proto.op_type}" if domain else self.proto.op_type

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """An optional one that is left out has no name."""
        return tuple(self.proto.input)

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return tuple(self.proto.output)

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """Its inputs, and what its subgraphs take from the graph around them."""
        return tuple(_reads(self.proto))

    @cached_property
    def attributes(self) -> Mapping[str, Any]:
        """Strings are `str`, and tensors are arrays."""
        return {attribute.name: _decoded(attribute) for attribute in self.proto.attribute}


@dataclass(frozen=True, eq=False)
class Network:
    inputs: Sequence[onnx.ValueInfoProto]
    """Without those that have a stored value, which count as constants."""
    constants: Mapping[str, NDArray[Any]]
    """The initializers, and what `Constant` nodes give."""
    operators: Sequence[Operator]
    outputs: Sequence[str]
    opsets: Mapping[str, int]
    """By domain, where ONNX's own is `""`."""

    @staticmethod
    def of(graph: onnx.GraphProto, opsets: Mapping[str, int], outer: Collection[str] = ()) -> "Network":
        """`outer` has the names that a subgraph may take from the graph around it."""
        _require_text(graph)
        constants = {x.name: array_of(x) for x in graph.initializer}
        inputs = [x for x in graph.input if x.name not in constants]
        operators = []
        defined = {*constants, *(x.name for x in inputs)}
        for index, node in enumerate(graph.node):
            op = Operator(index, node, opsets.get(domain_of(node), 1))
            for name in filter(None, op.outputs):
                if name in defined:
                    raise InvalidError(f"{op} writes {name!r}, which already has a value")
                defined.add(name)
            if (literal := _literal(op)) is not None:
                constants[op.outputs[0]] = literal
            else:
                operators.append(op)
        outputs = [x.name for x in graph.output]
        for reader, names in (*((op, op.reads) for op in operators), ("an output", outputs)):
            for name in names:
                if name not in defined and name not in outer:
                    sparse = any(x.values.name == name for x in graph.sparse_initializer)
                    if sparse:
                        raise NotSupportedError(f"{name!r} is a sparse tensor, which Polaris does not read")
                    raise InvalidError(f"{reader} reads {name!r}, which nothing gives")
        return Network(inputs, constants, _in_order(operators), outputs, opsets)

    @cached_property
    def producers(self) -> Mapping[str, Operator]:
        return {name: op for op in self.operators for name in op.outputs if name}

    @cached_property
    def readers(self) -> Mapping[str, list[Operator]]:
        readers = defaultdict(list)
        for op in self.operators:
            for name in op.reads:
                readers[name].append(op)
        return readers

    @cached_property
    def tensors(self) -> Sequence[str]:
        """Every name. A tensor's index is its place here."""
        return [*(x.name for x in self.inputs), *self.producers, *self.constants]

    def cut(self, outputs: Sequence[str]) -> "Network":
        """The part that those outputs need."""
        needed, kept = set(outputs), []
        for op in reversed(self.operators):
            if not needed.isdisjoint(op.outputs):
                kept.append(op)
                needed.update(op.reads)
        return replace(self, operators=kept[::-1], outputs=list(outputs))


def domain_of(entry: onnx.NodeProto | onnx.OperatorSetIdProto) -> str:
    return "" if entry.domain == "ai.onnx" else entry.domain


def opsets_of(model: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    return {domain_of(entry): entry.version for entry in model.opset_import}


def array_of(tensor: onnx.TensorProto) -> NDArray[Any]:
    if math.prod(tensor.dims) > MAX_ELEMENTS:
        raise NotSupportedError(f"{tensor.name!r} has the shape {tuple(tensor.dims)}: over 2**30 elements")
    try:
        if min(tensor.dims, default=0) >= 0 and tensor.data_location != onnx.TensorProto.EXTERNAL:
            return numpy_helper.to_array(tensor)
    except (KeyError, TypeError, ValueError):
        pass
    raise InvalidError(
        f"the data of {tensor.name!r} does not fit its type and its shape {tuple(tensor.dims)}"
    )


def _require_text(graph: onnx.GraphProto) -> None:
    """Protobuf gives bytes for a string that is not UTF-8."""
    names = [x.name for x in (*graph.input, *graph.output, *graph.initializer)]
    for node in graph.node:
        names += [node.name, node.op_type, node.domain, *node.input, *node.output]
        names += [attribute.name for attribute in node.attribute]
    if any(isinstance(name, bytes) for name in names):
        raise InvalidError("one of its names is not text")


def _literal(op: Operator) -> NDArray[Any] | None:
    if op.name != "Constant" or len(op.outputs) != 1 or len(op.attributes) != 1:
        return None
    ((kind, value),) = op.attributes.items()
    if kind in _LITERALS and np.asarray(value).dtype.kind in "if":
        return np.asarray(value, _LITERALS[kind])
    return value if isinstance(value, np.ndarray) else None


def _decoded(attribute: onnx.AttributeProto) -> Any:
    if attribute.type == onnx.AttributeProto.TENSOR:
        return array_of(attribute.t)
    if attribute.type == onnx.AttributeProto.STRING:
        return attribute.s.decode(errors="replace")
    if attribute.type == onnx.AttributeProto.STRINGS:
        return [text.decode(errors="replace") for text in attribute.strings]
    if attribute.ref_attr_name or attribute.type == onnx.AttributeProto.UNDEFINED:
        raise InvalidError(f"the attribute {attribute.name!r} has no value")
    return helper.get_attribute_value(attribute)


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {x.name for x in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        used = [*(name for inner in graph.node for name in _reads(inner)), *(x.name for x in graph.output)]
        yield from (name for name in used if name not in own)


def _in_order(operators: Sequence[Operator]) -> list[Operator]:
    """Each after those that it reads from, and otherwise in the file's order."""
    producers = {name: at for at, op in enumerate(operators) for name in op.outputs}
    sorter = graphlib.TopologicalSorter(
        {at: [producers[name] for name in op.reads if name in producers] for at, op in enumerate(operators)}
    )
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = [str(operators[at]) for at in error.args[1]]
        shown = cycle if len(cycle) <= 8 else [*cycle[:6], "...", cycle[-1]]
        raise InvalidError(f"its graph has a cycle: {' -> '.join(shown)}") from None
    ready: list[int] = []
    ordered = []
    while sorter.is_active():
        for at in sorter.get_ready():
            heapq.heappush(ready, at)
        sorter.done(first := heapq.heappop(ready))
        ordered.append(operators[first])
    return ordered
