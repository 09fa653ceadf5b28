"""What a damaged, incomplete or unsupported ONNX model is told."""

import contextlib
import sys

import numpy as np
import onnx
import pytest
from onnx import helper

import polaris
from polaris import InvalidError, NotSupportedError
from polaris.frontends.limits import MAX_OPERATORS
from tests.support.onnx_builder import Builder, judge


def _dense():
    b = Builder()
    return b, b("Relu", b("MatMul", b.input(b.floats(1, 8)), b.floats(8, 4)))


def test_one_error_lists_everything_that_is_unsupported(m64):
    b = Builder()
    start = b("Relu", b.input(b.floats(1, 2, 4, 4)))
    unknown = b("my.domain.Mystery", start, name="/block/mystery")
    cropped = b(
        "Resize",
        unknown,
        None,
        [1.0, 1, 2, 2],
        coordinate_transformation_mode="tf_crop_and_resize",
        name="crop",
    )
    counted = b("Range", 0, b("Size", cropped), 1)
    volume = b("Conv", b("Unsqueeze", start, [2]), b.floats(2, 2, 1, 1, 1), name="volume")
    outputs = b("Det", cropped), counted, b("Relu", volume, sharpness=2)
    with pytest.raises(NotSupportedError) as refusal:
        polaris.compile(b.contents(*outputs), "m64")
    assert str(refusal.value).splitlines()[1:-1] == [
        "  my.domain.Mystery (operator 1 '/block/mystery')",
        "  Resize with coordinate_transformation_mode='tf_crop_and_resize' (operator 2 'crop')",
        "  Conv in 3 dimensions (operator 6 'volume')",
        "  Det (operator 7)",
        "  Relu with the attribute sharpness (operator 8)",
    ]
    assert f"--cut {start}" in str(refusal.value)
    (got,) = m64.load_model(b.contents(*outputs), outputs=[start])(*b.arrays)
    np.testing.assert_array_equal(got, np.maximum(b.arrays[0], 0))


def test_a_core_without_floats_names_the_layers():
    b, y = _dense()
    with pytest.raises(NotSupportedError, match=r"MatMul here: .*float"):
        polaris.compile(b.contents(y), "m16")


def _edited(edit):
    b, y = _dense()
    edit((model := b.model(y)).graph)
    return model.SerializeToString()


DAMAGE = {
    "has a cycle: operator": lambda graph: graph.node[0].input.__setitem__(0, graph.node[1].output[0]),
    "reads 'lost', which nothing gives": lambda graph: graph.node[1].input.__setitem__(0, "lost"),
    "which already has a value": lambda graph: graph.node[0].output.__setitem__(0, "x0"),
    "does not fit its type and its shape": lambda graph: graph.initializer[0].dims.append(2),
    r"damaged at operator 0 \(MatMul\).*float32\[4, 8\]": lambda graph: graph.initializer[0].dims.reverse(),
    r"damaged at operator 0 \(MatMul\)": lambda graph: graph.node[0].input.pop(),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_named(message):
    with pytest.raises(InvalidError, match=message):
        polaris.compile(_edited(DAMAGE[message]), "m64")


def test_a_file_that_is_cut_short_anywhere_says_so():
    b, y = _dense()
    contents = b.contents(y)
    for length in range(2, len(contents)):
        with pytest.raises(InvalidError, match="cut short"):
            polaris.read_model(contents[:length])


@pytest.mark.parametrize("rounds", [400, pytest.param(20_000, marks=pytest.mark.long)])
def test_changed_bytes_never_give_a_traceback(rounds):
    b = Builder()
    x = b("Conv", b.real(1, 2, 4, 4), b.weights(2, 2, 1, 1, axis=0), pads=[1] * 4, strides=[1, 2])
    x = b("MaxPool", b.requantized(x, 0.1), kernel_shape=[2, 2])
    x = b("Reshape", b("Resize", x, None, [1.0, 1, 2, 2], mode="linear"), b("Concat", [1], [-1], axis=0))
    contents, rng = b.contents(b("Softmax", b("Slice", x, [0], [3], [1]), axis=1)), np.random.default_rng(0)
    for _ in range(rounds):
        changed = bytearray(contents)
        changed[rng.integers(len(changed))] ^= 1 << rng.integers(8)
        with contextlib.suppress(polaris.PolarisError):
            source = polaris.read_model(bytes(changed))
            source.operators()
            source.translate()


def test_operators_may_be_listed_out_of_order(m64):
    b, y = _dense()
    (expected,) = judge(b.contents(y), b.arrays)
    b.nodes.reverse()
    np.testing.assert_allclose(m64.load_model(b.contents(y))(*b.arrays)[0], expected, atol=1e-5)


def test_limits():
    b = Builder()
    x = y = b.input(b.floats(2))
    for _ in range(MAX_OPERATORS + 1):
        y = b("Neg", y)
    with pytest.raises(NotSupportedError, match="10,001 operators, and the limit is 10,000"):
        polaris.read_model(b.contents(y))
    for message, build in {
        "far larger than the file": lambda: b("ConstantOfShape", [1 << 20, 1 << 20]),
        r"2\*\*30 elements": lambda: b("Expand", x, [1 << 20, 1 << 20, 2]),
        "6 axes": lambda: b("Reshape", x, [1] * 6 + [2]),
        "does not fit 32 bits": lambda: b("Add", b("Cast", x, to=onnx.TensorProto.INT64), 1 << 40),
    }.items():
        b.nodes.clear()
        with pytest.raises(NotSupportedError, match=message):
            polaris.compile(b.contents(build()), "m64")


def test_a_later_opset_says_what_to_do():
    b, y = _dense()
    b.opset = onnx.defs.onnx_opset_version() + 1
    with pytest.raises(NotSupportedError, match="upgrade it, or export for an older opset"):
        polaris.read_model(b.contents(y))


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    b, y = _dense()
    contents = b.contents(y)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(NotSupportedError, match=r"pip install '?onnx"):
        polaris.read_model(contents)


@pytest.fixture
def external(tmp_path):
    """A model with its weights beside it, and a function that points it elsewhere."""
    b, y = _dense()
    (path := tmp_path / "model" / "dense.onnx").parent.mkdir()
    onnx.save(b.model(y), path, save_as_external_data=True, location="weights.bin", size_threshold=0)

    def point(**fields):
        model = onnx.load(path, load_external_data=False)
        for entry in model.graph.initializer[0].external_data:
            entry.value = str(fields.get(entry.key, entry.value))
        path.write_bytes(model.SerializeToString())

    return path, point, b.arrays, judge(b.contents(y), b.arrays)[0]


def test_external_data_goes_into_the_compiled_file(m64, external, tmp_path):
    path, _, arrays, expected = external
    polaris.compile(path, "m256").save(tmp_path / "dense.polaris")
    path.with_name("weights.bin").unlink()
    np.testing.assert_allclose(m64.load_model(tmp_path / "dense.polaris")(*arrays)[0], expected, atol=1e-5)
    with pytest.raises(InvalidError, match=r"the data file 'weights\.bin' of .* is missing"):
        polaris.read_model(path)
    with pytest.raises(InvalidError, match="give the model by its path"):
        polaris.read_model(path.read_bytes())


def test_external_data_is_read_only_from_the_models_folder(external, tmp_path):
    path, point, _, _ = external
    outside = path.with_name("weights.bin").rename(tmp_path / "weights.bin")
    path.with_name("link.bin").symlink_to(outside)
    for location in ("../weights.bin", outside, "link.bin"):
        point(location=location)
        with pytest.raises(InvalidError, match="outside its own folder"):
            polaris.read_model(path)


@pytest.mark.parametrize("fields", [{"offset": 1}, {"length": 1 << 40}, {"offset": -4}, {"length": "all"}])
def test_external_data_that_is_not_all_there(external, fields):
    path, point, _, _ = external
    point(**fields)
    with pytest.raises(InvalidError, match="damaged"):
        polaris.read_model(path)


def test_a_function_that_calls_itself():
    b = Builder()
    model = b.model(b("local.Again", b.input(b.floats(2))))
    body = [helper.make_node("Again", ["x"], ["y"], domain="local")]
    model.functions.append(helper.make_function("local", "Again", ["x"], ["y"], body, model.opset_import))
    with pytest.raises(InvalidError, match="cannot be inlined"):
        polaris.read_model(model.SerializeToString())
