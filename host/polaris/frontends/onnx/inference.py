"""Checks operators against ONNX's own definitions, which also give the types of their results."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference

from polaris._errors import InvalidError
from polaris.frontends.onnx.network import Operator, domain_of
from polaris.frontends.onnx.reader import ONNX_ERRORS
from polaris.frontends.onnx.values import Value

_MAX_TELLING_SIZE = 256
"""A larger constant holds weights, which no shape depends on."""


class Declared(NamedTuple):
    """What is known of a tensor without translating its operator."""

    dtype: np.dtype
    """`V0` if it is not known, or is not a tensor's."""
    axes: tuple[int | str | None, ...] | None
    """For each, its size, or else any name that it has. None if even their number is not known."""

    @staticmethod
    def of(proto: onnx.TypeProto) -> "Declared":
        tensor = proto.tensor_type
        is_known = tensor.elem_type in helper.get_all_tensor_dtypes()
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type) if is_known else np.dtype("V0")
        axes = tuple(
            axis.dim_value
            if axis.HasField("dim_value") and axis.dim_value >= 0
            else str(axis.dim_param) or None
            for axis in tensor.shape.dim
        )
        return Declared(dtype, axes if tensor.HasField("shape") else None)

    @property
    def shape(self) -> tuple[int, ...] | None:
        """If all of it is known."""
        sizes = tuple(axis for axis in self.axes or () if isinstance(axis, int))
        return sizes if sizes == self.axes else None


UNDECLARED = Declared(np.dtype("V0"), None)


def schema_of(op: Operator) -> onnx.defs.OpSchema | None:
    """None for an operator that is not ONNX's own."""
    try:
        return None if domain_of(op.proto) else onnx.defs.get_schema(op.name, op.opset)
    except onnx.defs.SchemaError:
        return None


def type_proto(x: Value) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)


def infer(op: Operator, inputs: Sequence[Value | None]) -> list[Declared]:
    """One for each output. Raises `InvalidError` if the inputs or attributes break ONNX's rules."""
    if not (schema := schema_of(op)) or op.name == "If" or any(x.dtype == "V0" for x in inputs if x):
        return [UNDECLARED] * len(op.outputs)
    given = {name: x for name, x in zip(op.inputs, inputs, strict=True) if x}
    types = {name: type_proto(x) for name, x in given.items()}
    small = {name: x for name, x in given.items() if x.is_known and x.size <= _MAX_TELLING_SIZE}
    if op.name == "Pad" and any(x.dtype == np.int32 for x in inputs[3:] if x):
        small = {}  # ONNX's inference fails on the int32 axes that its definition allows.
    try:
        data = {name: numpy_helper.from_array(x.data, name) for name, x in small.items()}
        opsets = [helper.make_opsetid("", op.opset)]
        found = shape_inference.infer_node_outputs(schema, op.proto, types, data, opset_imports=opsets)
    except ONNX_ERRORS as error:
        shapes = ", ".join(f"{x.dtype}{list(x.shape)}" for x in given.values())
        cause = str(error).split("] ", 1)[-1].splitlines()[0]
        raise InvalidError(f"{cause} (its inputs are {shapes})") from None
    return [Declared.of(found[name]) if name in found else UNDECLARED for name in op.outputs]


def infer_all(
    model: onnx.ModelProto, inputs: Mapping[str, Sequence[int | str | None]]
) -> dict[str, Declared]:
    """What ONNX can tell of each tensor, for inputs of those shapes. No result depends on it."""
    graph = model.graph
    light = onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import)
    light.graph.node.extend(graph.node)
    light.graph.value_info.extend(graph.value_info)
    light.graph.output.extend(graph.output)
    for x in graph.input:
        if x.name in inputs and x.type.HasField("tensor_type"):
            kind = x.type.tensor_type.elem_type
            light.graph.input.append(helper.make_tensor_value_info(x.name, kind, inputs[x.name]))
    for x in graph.initializer:
        if np.prod(x.dims) <= _MAX_TELLING_SIZE:
            light.graph.initializer.append(x)
        else:
            light.graph.input.append(helper.make_tensor_value_info(x.name, x.data_type, x.dims))
    try:
        light = shape_inference.infer_shapes(light, data_prop=True)
    except ONNX_ERRORS:
        pass  # What the file declares is then all that is known. Translating says what is wrong with it.
    return {x.name: Declared.of(x.type) for x in (*light.graph.value_info, *light.graph.output)}
