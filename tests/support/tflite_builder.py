"""Writes small `.tflite` files, and runs them on the judges."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro.python.tflite_micro import runtime

from polaris.frontends.tflite import read
from polaris_sim.golden.tflite import Interpreter as Golden


@dataclass
class Ref:
    index: int
    shape: tuple
    dtype: np.dtype
    scale: object
    zero: int


class Builder:
    def __init__(self):
        self.model = schema.ModelT()
        self.model.version, self.model.operatorCodes, self.model.buffers = 3, [], [schema.BufferT()]
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.model.subgraphs = [self.graph]
        self.inputs = []

    def tensor(self, shape, dtype, scale=None, zero=0, *, axis=0, name=None, signature=None):
        tensor, index, dtype = schema.TensorT(), len(self.graph.tensors), np.dtype(dtype)
        tensor.name = f"t{index}" if name is None else name
        tensor.shape, tensor.shapeSignature = [int(count) for count in shape], signature
        tensor.type = getattr(schema.TensorType, dtype.name.upper())
        if scale is not None:
            scale = np.float32(scale)
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.ravel(scale)
            tensor.quantization.zeroPoint = np.full(scale.size, zero, np.int64)
            tensor.quantization.quantizedDimension = axis
        self.graph.tensors.append(tensor)
        return Ref(index, tuple(tensor.shape), dtype, scale, zero)

    def like(self, other, shape=None, **options):
        return self.tensor(
            other.shape if shape is None else shape, other.dtype, other.scale, other.zero, **options
        )

    def input(self, *args, **options):
        self.inputs.append(self.tensor(*args, **options))
        self.graph.inputs.append(self.inputs[-1].index)
        return self.inputs[-1]

    def constant(self, array, *args, **options):
        array = array if isinstance(array, np.ndarray) else np.array(array, np.int32)
        ref = self.tensor(array.shape, array.dtype, *args, **options)
        self.graph.tensors[-1].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        return ref

    def op(self, name, inputs, outputs, table=None, custom=None, **options):
        """Appends an operator, and returns `outputs`.

        Its options are a table such as "Conv2D", or for a custom operator the bytes `custom`.
        """
        code, op = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name if custom is None else "CUSTOM")
        if custom is not None:
            code.customCode, op.customOptions = name, np.frombuffer(custom, np.uint8)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        op.opcodeIndex = len(self.model.operatorCodes)
        self.model.operatorCodes.append(code)
        op.inputs = [-1 if ref is None else ref.index for ref in inputs]
        op.outputs = [ref.index for ref in (outputs if isinstance(outputs, list) else [outputs])]
        if table:
            op.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            op.builtinOptions = getattr(schema, f"{table}OptionsT")(**options)
        self.graph.operators.append(op)
        return outputs

    def finish(self, *outputs):
        """The file. Its outputs are by default those of the last operator."""
        self.graph.outputs = [ref.index for ref in outputs] or self.graph.operators[-1].outputs
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def micro(model, inputs):
    """TFLite Micro, after an inference in which it kept every tensor."""
    config = runtime.InterpreterConfig.kPreserveAllTensors
    judge = runtime.Interpreter.from_bytes(model, arena_size=32 << 20, intrepreter_config=config)
    for index, array in enumerate(inputs):
        judge.set_input(array, index)
    judge.invoke()
    return judge


def by_micro(model, inputs):
    judge = micro(model, inputs)
    return [judge.get_output(index) for index in range(len(read(model).subgraphs[0].outputs))]


def by_litert(model, inputs, resolver=OpResolverType.BUILTIN_REF):
    """Inputs may have other sizes than the file's along their free axes."""
    judge = Interpreter(model_content=model, experimental_op_resolver_type=resolver)
    for details, array in zip(judge.get_input_details(), inputs, strict=True):
        if array.shape != tuple(details["shape"]):
            judge.resize_tensor_input(details["index"], array.shape, strict=True)
    judge.allocate_tensors()
    for details, array in zip(judge.get_input_details(), inputs, strict=True):
        judge.set_tensor(details["index"], array)
    judge.invoke()
    return [judge.get_tensor(details["index"]) for details in judge.get_output_details()]


def by_xnnpack(model, inputs):
    return by_litert(model, inputs, OpResolverType.AUTO)


def by_golden(model, inputs):
    return Golden(read(model))(*inputs)


def assert_matches(got, expected, *, exactly=False):
    """Integers exactly, and floats by default to within 1e-5 of the tensor's largest value."""
    assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in expected]
    for ours, theirs in zip(got, expected, strict=True):
        if theirs.dtype.kind == "f" and not exactly:
            np.testing.assert_allclose(
                ours, theirs, rtol=1e-5, atol=1e-5 * np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
            )
        else:
            np.testing.assert_array_equal(ours, theirs)
