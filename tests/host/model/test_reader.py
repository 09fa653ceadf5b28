"""The reader by itself, against LiteRT's. The golden models share it, so they cannot check it."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from polaris.frontends import tflite
from tests.support.tflite_builder import Builder, assert_matches, by_litert

OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


def indices(tensors):
    return [-1 if tensor is None else tensor.index for tensor in tensors]


def plain(value):
    return list(value) if isinstance(value, np.ndarray | list) else value


def check_against_the_interpreter(contents):
    file = tflite.read(contents)
    judge = Interpreter(model_content=contents, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    assert [(op.name, indices(op.inputs), indices(op.outputs)) for op in file.subgraphs[0].operators] == [
        (op["op_name"], list(op["inputs"]), list(op["outputs"])) for op in judge._get_ops_details()
    ]
    for ours, theirs in zip(
        (file.subgraphs[0].inputs, file.subgraphs[0].outputs),
        (judge.get_input_details(), judge.get_output_details()),
        strict=True,
    ):
        assert indices(ours) == [details["index"] for details in theirs]
    listed = judge.get_signature_list()
    assert {s.name: [sorted(s.inputs.values()), sorted(s.outputs.values())] for s in file.signature_defs} == {
        name: [sorted(ends["inputs"]), sorted(ends["outputs"])] for name, ends in listed.items()
    }
    assert len(file.subgraphs) == judge.num_subgraphs()
    for at, subgraph in enumerate(file.subgraphs):
        for details in judge.get_tensor_details(at)[: len(subgraph.tensors)]:
            if details["index"] >= len(subgraph.tensors):  # Kernels add tensors of their own.
                break
            tensor, quant = subgraph.tensors[details["index"]], details["quantization_parameters"]
            assert (tensor.name, tensor.shape) == (details["name"], tuple(details["shape"]))
            assert tensor.free_axes == tuple(np.flatnonzero(details["shape_signature"] < 0))
            assert tensor.dtype == details["dtype"] or tensor.type_name == "resource"
            assert tensor.scales.tolist() == quant["scales"].tolist()
            assert set(tensor.zero_points.tolist()) == set(quant["zero_points"].tolist())
            assert tensor.scales.size <= 1 or tensor.scale_axis == quant["quantized_dimension"]


def check_against_the_schema(contents):
    """This reaches what the interpreter hides: options, constants, and other subgraphs' operators."""
    model = schema.ModelT.InitFromPackedBuf(contents, 0)
    for ours, theirs in zip(tflite.read(contents).subgraphs, model.subgraphs, strict=True):
        for op, stored in zip(ours.operators, theirs.operators or [], strict=True):
            code = model.operatorCodes[stored.opcodeIndex]
            name = OPERATOR_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]
            assert op.name == (code.customCode.decode() if name == "CUSTOM" else name)
            for tensors, listed in ((op.inputs, stored.inputs), (op.outputs, stored.outputs)):
                assert indices(tensors) == ([] if listed is None else list(listed))
            options = {
                key.lower(): plain(value)
                for key, value in vars(stored.builtinOptions or schema.BufferT).items()
            }
            for key, value in op.options.items():
                assert value == options[key.replace("_", "")] or (
                    not value and options[key.replace("_", "")] is None
                )
            assert stored.builtinOptions is None or bool(op.options) == bool(options)
        for tensor, stored in zip(ours.tensors, theirs.tensors, strict=True):
            assert (tensor.name, tensor.is_variable) == ((stored.name or b"").decode(), stored.isVariable)
            assert list(tensor.shape) == ([] if stored.shape is None else list(stored.shape))
            assert getattr(schema.TensorType, tensor.type_name.upper()) == stored.type
            scales = stored.quantization and stored.quantization.scale
            assert tensor.scales.tolist() == ([] if scales is None else list(scales))
            buffer = model.buffers[stored.buffer]
            data = (
                contents[buffer.offset : buffer.offset + buffer.size]
                if buffer.data is None
                else bytes(buffer.data)
            )
            if stored.sparsity is None:
                assert data == (b"" if tensor.data is None else tensor.data.tobytes())


def test_every_public_file(models, corpus, subtests):
    paths = [*models.glob("*.tflite"), *corpus.rglob("*.tflite")]
    assert paths
    for path in paths:
        with subtests.test(path.name):
            check_against_the_schema(path.read_bytes())
            if path.stem != "person_detect":  # LiteRT refuses the axis of its biases' scales.
                check_against_the_interpreter(path.read_bytes())


@pytest.mark.parametrize("unset", ["builtinCode", "deprecatedBuiltinCode"])
@pytest.mark.parametrize("name", ["MUL", "MAXIMUM"])
def test_an_opcode_may_be_in_either_field(m16, name, unset):
    b = Builder()
    x, y = (b.input([8], np.int8, 0.1) for _ in "xy")
    b.op(name, [x, y], b.like(x), "Mul" if name == "MUL" else None)
    setattr(b.model.operatorCodes[0], unset, 0)
    model, inputs = b.finish(), list(np.arange(-8, 8, dtype=np.int8).reshape(2, 8) * 5)
    check_against_the_interpreter(model)
    assert_matches(m16.load_model(model)(*inputs), by_litert(model, inputs))
