"""What ONNX's node tests leave out, against ONNX Runtime: exporters' habits, free axes, the commands."""

import json

import numpy as np
import pytest
from onnx import TensorProto, helper
from PIL import Image

import polaris
from polaris.compiler.passes.transposes import sink_transposes
from polaris.frontends import onnx as front_end
from polaris.ir.operators import Broadcast, Transpose
from polaris_sim.golden.onnx import Interpreter
from tests.support import cli
from tests.support.onnx_builder import CONTRIB, Builder, judge


def _recurrent(b, name, gates, *, lengths=None, outputs=2, **attributes):
    weights = [b.floats(2, gates * 4, width, size=0.5) for width in (3, 4)]
    inputs = b.input(b.floats(4, 2, 3)), *weights, b.floats(2, gates * 8), lengths, b.input(b.floats(2, 2, 4))
    return b(name, *inputs, direction="bidirectional", hidden_size=4, outputs=outputs, **attributes)


def _dynamic_lstm(b):
    w, r = (b.codes(1, width, 16, dtype=np.uint8) for width in (3, 4))
    quantization = b.rng.uniform(0.002, 0.004, (1, 16)).astype("f4"), np.full((1, 16), 128, np.uint8)
    inputs = b.input(b.floats(3, 1, 3)), w, r, b.floats(1, 32), None, None, None, None, *quantization * 2
    return b(CONTRIB + "DynamicQuantizeLSTM", *inputs, hidden_size=4, outputs=3)


def _branch(b):
    x = b.input(b.floats(2, 1))
    nodes = helper.make_node("Neg", [x], ["then"]), helper.make_node("Tan", [x], ["else"])
    then, otherwise = (
        helper.make_graph([n], "", [], [helper.make_tensor_value_info(n.output[0], TensorProto.FLOAT, None)])
        for n in nodes
    )
    is_single = b("Equal", b("Gather", b("Shape", x), 1), 1)
    then.name, otherwise.name = "then", "else"
    return b("If", is_single, then_branch=then, else_branch=otherwise)


def _opset(version, build):
    def built(b):
        b.opset = version
        return build(b)

    return built


def _image(b):
    return b.input(b.floats(1, 4, 5, 6))


FLOATS = {
    "LSTM both ways, of unequal lengths": lambda b: _recurrent(
        b, "LSTM", 4, lengths=b.input(np.array([4, 2], "i4")), outputs=3, clip=1.5
    ),
    "GRU as PyTorch has it": lambda b: _recurrent(b, "GRU", 3, linear_before_reset=1),
    "RNN with activations": lambda b: _recurrent(
        b, "RNN", 1, activations=["Relu", "LeakyRelu"], activation_alpha=[0.3, 0.3]
    ),
    "dynamic LSTM": _dynamic_lstm,
    "transposed conv in one dimension": lambda b: b(
        "ConvTranspose",
        b.input(b.floats(2, 4, 5)),
        b.floats(4, 3, 4),
        b.floats(6),
        group=2,
        strides=[3],
        pads=[2, 1],
        dilations=[2],
    ),
    "transposed conv that skips outputs": lambda b: b(
        "ConvTranspose", _image(b), b.floats(4, 2, 1, 2), b.floats(2), strides=[3, 3], output_padding=[2, 0]
    ),
    "a last window that is partly filled": lambda b: b(
        "AveragePool",
        _image(b),
        kernel_shape=[3, 2],
        strides=[2, 3],
        pads=[1, 0, 1, 0],
        ceil_mode=1,
        count_include_pad=1,
    ),
    "nearest by an awkward ratio": lambda b: b(
        "Resize",
        b.input(b.floats(1, 1, 14, 26)),
        None,
        None,
        [1, 1, 46, 22],
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    ),
    "a quotient that is rounded down": lambda b: b(
        "Floor", b("Div", b.input(np.arange(0, 4100, 41, dtype="f4")), 41.0)
    ),
    "weights alone quantized": lambda b: b("Conv", _image(b), b.weights(3, 4, 3, 3, axis=0)),
    "a quantized layer with a float result": lambda b: b(
        "Conv", b.real(1, 4, 5, 6), b.weights(3, 4, 3, 3, axis=0), b.floats(3)
    ),
    "a branch on a shape": _branch,
    "a chunk": lambda b: b("SequenceAt", b("SplitToSequence", _image(b), 4, axis=-1), -1),
    "an unbound row": lambda b: b("SequenceAt", b("SplitToSequence", _image(b), axis=1, keepdims=0), 2),
    "einsum": lambda b: b(
        "Einsum", b.input(b.floats(2, 3, 4)), b.input(b.floats(2, 5, 4)), equation="...qd,...kd->...qk"
    ),
    "softmax of opset 11": _opset(11, lambda b: b("Softmax", b("Unsqueeze", _image(b), axes=[0]), axis=3)),
    "opset 9": _opset(9, lambda b: b("Clip", b("Pad", _image(b), pads=[0, 0, 1, 1] * 2), min=0.0, max=1.0)),
}


@pytest.mark.parametrize("name", FLOATS)
def test_agrees_with_onnx_runtime(m64, name):
    b = Builder()
    contents = b.contents(*np.atleast_1d(FLOATS[name](b)).tolist())
    expected = judge(contents, b.arrays)
    for results in (m64.load_model(contents)(*b.arrays), Interpreter(front_end.read(contents))(*b.arrays)):
        for got, right in zip(results, expected, strict=True):
            np.testing.assert_allclose(got, right, rtol=0, atol=1e-4 * abs(right).max(), strict=True)


def test_functions_of_the_model_are_inlined(m64):
    b = Builder()
    model = b.model(b("local.Twice", b.input(b.floats(3))))
    body = [helper.make_node("Add", ["x", "x"], ["y"])]
    model.functions.append(helper.make_function("local", "Twice", ["x"], ["y"], body, model.opset_import[:1]))
    np.testing.assert_array_equal(m64.load_model(model.SerializeToString())(*b.arrays)[0], 2 * b.arrays[0])


def test_free_axes_and_token_ids(m64):
    b = Builder()
    table = b.floats(10, 3)
    contents = b.contents(b("Gather", table, b.input(np.zeros((1, 1), np.int64), ["batch", "tokens"])))
    net = m64.load_model(contents)
    assert [(x.shape, x.dtype) for x in (*net.inputs, *net.outputs)] == [
        ((1, None), "i8"),
        ((1, None, 3), "f4"),
    ]
    for ids in ([[1, -1, 4]], [[2], [9]]):
        np.testing.assert_array_equal(net(x0=np.array(ids))[0], table[ids, :])
    with pytest.raises(polaris.InvalidError, match="Gather"):
        net([[10]])
    with pytest.raises(polaris.InvalidError, match="compiling needs the shapes"):
        polaris.compile(contents, "m64")


@pytest.mark.parametrize(
    ("axes", "shown"),
    [
        (["n", 3], (1, 3)),
        (["seq", "batch", 3], (None, None, 3)),
        (["samples"], (None,)),
        ([-1, None], (1, None)),
    ],
)
def test_which_free_axis_is_the_batch(axes, shown):
    b = Builder()
    assert polaris.read_model(b.contents(b("Neg", b.input(b.floats(1), axes)))).inputs[0].shape == shown


def test_an_index_past_its_own_axis_does_not_pick_from_the_next_row(m64):
    b = Builder()
    net = m64.load_model(b.contents(b("GatherND", b.floats(3, 3), b.input(np.array([[0, 3]])))))
    with pytest.raises(polaris.InvalidError, match="GatherND"):
        net(*b.arrays)


def test_exported_images_are_transposed_only_at_the_edges(corpus):
    for name, edges in {
        "mobile_float": 1,
        "mobile_qdq_per_channel": 1,
        "cnn_dynamic": 1,
        "unet_qdq": 2,
    }.items():
        graph = sink_transposes(polaris.read_model(corpus / f"exports/onnx_{name}.onnx").translate().graph)
        turned = [node.inputs[0] for node in graph.nodes if isinstance(node.operator, Transpose)]
        assert sum(not isinstance(x.operator, Broadcast) for x in turned) == edges, name


@pytest.mark.parametrize(
    "name",
    [
        "cnn_qdq",
        *(
            pytest.param(name, marks=pytest.mark.long)
            for name in (
                "bert_dynamic",
                "cnn_dynamic",
                "cnn_qoperator",
                "llama_dynamic",
                "lstm_float",
                "unet_qdq",
                "vit_qdq",
                "mobile_qdq_per_channel",
            )
        ),
    ],
)
def test_check_holds_every_layer_to_the_golden_model(corpus, tmp_path, name):
    path = corpus / f"exports/onnx_{name}.onnx"
    with np.load(path.with_suffix(".npz")) as cases:
        inputs = [
            cli.save(tmp_path / f"{key}.npy", cases[key][0]) for key in cases if key.startswith("input")
        ]
    cli.polaris(
        "run", path, *(word for x in inputs for word in ("--input", x)), "--device", "sim:m64", "--check"
    )


def test_a_picture_goes_in_with_its_channels_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    b = Builder()
    pixels = b.codes(6, 5, 3, dtype=np.uint8)
    x = b.requantized(b.input(b.floats(1, 3, 6, 5), ["batch", 3, "height", "width"]), 1 / 255, -128)
    contents = b.contents(b.requantized(b("Conv", x, b.weights(2, 3, 3, 3)), 0.02))
    cli.written("m.onnx", contents)
    Image.fromarray(pixels).save("photo.png")
    assert json.loads(cli.polaris("inspect", "m.onnx", "--json").stdout)["supported"]

    outputs = []
    for where in (["--device", "sim:m64"], ["--golden"]):
        cli.polaris(
            "run", "m.onnx", "--input", "photo.png", "--mean", 0, "--std", 255, "--output", "out.npz", *where
        )
        outputs.append(cli.output())
    np.testing.assert_array_equal(*outputs)
    (expected,) = judge(contents, [pixels.transpose(2, 0, 1)[None].astype(np.float32) / 255])
    np.testing.assert_allclose(outputs[0], expected, atol=0.021)


@pytest.mark.parametrize(
    ("name", "build", "dtype"),
    [
        ("Add", lambda b, x: b("Add", x, x), np.int64),
        ("Mul", lambda b, x: b("Mul", x, x), np.int64),
        ("ReduceSum", lambda b, x: b("ReduceSum", x), np.int64),
        ("Cast", lambda b, x: b("Cast", b("Add", x, x), to=TensorProto.INT64), np.float32),
    ],
)
def test_an_int64_result_never_wraps(m64, name, build, dtype):
    b, small = Builder(), np.array([3, -40_000], dtype)
    model = b.contents(build(b, b.input(small)))
    net = m64.load_model(model)
    with pytest.raises(polaris.InvalidError, match=f"{name}.*does not fit 32 bits"):
        net(np.array([1 << 30, 1 << 30], dtype))
    np.testing.assert_array_equal(net(small)[0], judge(model, [small])[0])
