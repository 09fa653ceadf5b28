"""The command line takes an ONNX model as it takes a `.tflite`."""

import json

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from tests.support.cli import output, polaris, save, written

PHOTO = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)


def model(shape, nodes, result, **constants):
    """From the floats `x` to `y`, whose type and shape are `result`."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", *result)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    return written("m.onnx", proto.SerializeToString())


def test_a_picture_spans_the_quantization_after_the_input():
    node, shape = helper.make_node("QuantizeLinear", ["x", "s", "z"], ["y"]), ["batch", 3, 4, 6]
    path = model(shape, [node], (TensorProto.UINT8, shape), s=np.float32(0.02), z=np.uint8(100))
    Image.fromarray(PHOTO).save("x.png")
    assert "-2 to 3.1" in polaris("run", "-i", "x.png", path, "-o", "out.npz", "--check").stdout
    assert output().tolist() == [PHOTO.transpose(2, 0, 1).tolist()]


def test_labels_must_fit_the_axis_of_an_arg_max():
    path = model([1, 3], [helper.make_node("ArgMax", ["x"], ["y"], axis=1)], (TensorProto.INT64, [1, 1]))
    arguments = "run", path, "-i", save("x.npy", [1.0, 7.0, 5.0]), "--labels"
    assert "  b\n" in polaris(*arguments, written("l.txt", b"a\nb\nc")).stdout
    assert "one of 3" in polaris(*arguments, written("l.txt", b"a\nb"), status=2).stderr


def test_each_sample_of_a_stack_may_be_a_batch():
    path = model(["batch", 3], [helper.make_node("Neg", ["x"], ["y"])], (TensorProto.FLOAT, ["batch", 3]))
    values = np.arange(12.0).reshape(2, 2, 3)
    for how in ("--check", "--golden"):
        polaris("run", path, "-i", save("x.npy", values), "-o", "out.npz", how)
        assert output().tolist() == (-values).tolist()
    polaris("compile", path, "-o", "m.polaris")
    found = json.loads(polaris("inspect", "m.polaris", "--json").stdout)
    assert found["supported"] and [(x["operator"], x["support"]) for x in found["layers"]] == [("Neg", "yes")]
