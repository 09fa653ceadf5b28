"""Operators that stand for a graph: a branch, or the body by which ONNX defines them."""

from typing import Any

import numpy as np
import onnx
from onnx import helper

from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.onnx.call import Call
from polaris.frontends.onnx.inference import schema_of, type_proto
from polaris.frontends.onnx.network import opsets_of
from polaris.frontends.onnx.reader import ONNX_ERRORS
from polaris.frontends.onnx.registry import translates
from polaris.frontends.onnx.values import Value
from polaris.ir import Node


@translates("If", known=["condition"], always=True)
def branch(
    op: Call, condition: Any, *, then_branch: onnx.GraphProto, else_branch: onnx.GraphProto
) -> list[Value]:
    taken = then_branch if np.asarray(condition).item() else else_branch
    if not isinstance(taken, onnx.GraphProto) or taken.input:
        raise InvalidError("a branch must be a graph with no inputs")
    return op.scope.run(taken, {}, {})


def expand(op: Call, *inputs: Value | None, **attributes: Any) -> list[Node | None]:
    """float16 is widened first, so that it is rounded once rather than at each step of the body."""
    inputs = tuple(
        op.apply("Cast", x, to=onnx.TensorProto.FLOAT) if x and x.dtype == np.float16 else x for x in inputs
    )
    body = _body(op, inputs)
    graph = helper.make_graph(body.node, op.name, [], [])
    wanted = [name for at, name in enumerate(body.output) if op.wants(at)]
    graph.output.extend(map(helper.make_empty_tensor_value_info, wanted))
    given = {name: x for name, x in zip(body.input, inputs, strict=False) if x}
    left_out = set(body.input) - set(given)
    for node in graph.node:
        node.input[:] = ["" if name in left_out else name for name in node.input]
        _bind_attributes(node, op)
    results = dict(zip(wanted, op.scope.run(graph, given, opsets_of(body)), strict=True))
    return [x.node if (x := results.get(name)) else None for name in body.output]


for _name in filter(onnx.defs.has, ("Attention", "MeanVarianceNormalization", "RotaryEmbedding")):
    translates(
        _name, passes_on=onnx.defs.get_schema(_name).attributes, note="as ONNX's definition expands it"
    )(expand)


def _body(op: Call, inputs: tuple[Value | None, ...]) -> onnx.FunctionProto:
    schema: Any = schema_of(op.operator)
    if not schema:
        raise InvalidError(f"opset {op.operator.opset} has no such operator")
    if not schema.has_context_dependent_function:
        return schema.function_body
    types = [(type_proto(x) if x else onnx.TypeProto()).SerializeToString() for x in inputs]
    try:
        body = schema.get_context_dependent_function(op.operator.proto.SerializeToString(), types)
    except ONNX_ERRORS as error:
        raise InvalidError(str(error)) from None
    if not body:
        raise NotSupportedError("with inputs or attributes that ONNX has no expansion for")
    return onnx.FunctionProto.FromString(body)


def _bind_attributes(node: onnx.NodeProto, op: Call) -> None:
    """Gives each attribute that refers to one of the operator's that one's value."""
    schema: Any = schema_of(op.operator)
    values = {name: attribute.default_value for name, attribute in schema.attributes.items()}
    values |= {attribute.name: attribute for attribute in op.operator.proto.attribute}
    for attribute in list(node.attribute):
        if attribute.ref_attr_name:
            name, value = attribute.name, values[attribute.ref_attr_name]
            if value.type == onnx.AttributeProto.UNDEFINED:
                node.attribute.remove(attribute)
            else:
                attribute.CopyFrom(value)
                attribute.name = name
