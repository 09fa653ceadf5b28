"""Sound files that are out of the ordinary. Each runs as its judge does, or is refused with what it needs."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import polaris
from polaris import NotSupportedError
from tests.support.networks import conv
from tests.support.tflite_builder import assert_matches, by_golden, by_litert, by_micro
from tests.support.tflite_cases import CASES, Draw
from tests.support.tflite_cases.state import assign, subgraph


def check(ctx, d, inputs=None, judge=None):
    model, inputs = d.finish(), inputs or d.samples()
    expected = (judge or d.judge)(model, inputs)
    assert_matches(ctx.load_model(model)(*inputs), expected)
    assert_matches(by_golden(model, inputs), expected)


def refusal(d):
    with pytest.raises(NotSupportedError) as caught:
        polaris.compile(d.finish(), "m64")
    assert "damaged" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"])
@pytest.mark.parametrize("seed", range(4))
def test_a_zero_point_on_int8_weights_is_refused_just_where_the_judge_ignores_it(m16, name, seed):
    d = Draw(name, "int8", seed)
    CASES[name, "int8"](d)
    inputs = d.samples()
    without = by_micro(d.finish(), inputs)
    d.graph.tensors[d.graph.operators[0].inputs[1]].quantization.zeroPoint[:] = -13
    if np.array_equal(without, by_micro(d.finish(), inputs)):
        assert f"{name} with int8 weights whose zero point is not 0" in refusal(d)
    else:
        check(m16, d, inputs)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize(
    ("scale", "ratio"), [(7.84e-9, 1), (1e-7, 1), (3e-7, 1), (0.002, 250), (0.002, 520), (0.002, 9000)]
)
def test_hard_swish_at_extreme_scales(m16, dtype, scale, ratio):
    d = Draw("HARD_SWISH", dtype, 0)
    x = d.fed(np.arange(256).astype(dtype), scale, 60)
    d.op(d.name, [x], d.tensor(x.shape, dtype, scale * ratio, 60))
    check(m16, d)


@pytest.mark.parametrize("place", range(3))
def test_an_empty_part_of_a_concatenation(m16, place):
    d = Draw("CONCATENATION", "int8", 0)
    parts = [d.input([1, 6], np.int8, 0.1), d.input([1, 3], np.int8, 0.1)]
    parts.insert(place, d.constant(np.zeros((1, 0), np.int8), 0.1))
    d.op(d.name, parts, d.like(parts[0], [1, 9]), "Concatenation", axis=1)
    check(m16, d)


@pytest.mark.parametrize("marked", [True, False], ids=["marked throughout", "marked on the input alone"])
def test_free_height_and_width(m16, marked):
    d = Draw("free", "int8", 0)
    x = d.input([1, 1, 1, 3], *d.type(), signature=[-1, -1, -1, 3])
    y = conv(d, x, 4, stride=2)
    d.graph.tensors[y.index].shapeSignature = [-1, -1, -1, 4] if marked else None
    shape = d.op("SHAPE", [x], d.tensor([4], np.int32), "Shape", outType=2)
    size = d.op("SLICE", [shape, d.constant([1]), d.constant([2])], d.tensor([2], np.int32))
    d.op("RESIZE_BILINEAR", [y, size], d.like(y), "ResizeBilinear", halfPixelCenters=True)
    for shape in ([1, 12, 12, 3], [1, 5, 9, 3]):
        check(m16, d, [d.values(shape)], by_litert)


def test_a_shape_that_the_converter_did_not_know(m16):
    d = Draw("placeholder", "int8", 0)
    x = d.input([1, 4, 5, 3], *d.type())
    d.op("RELU", [d.op("RELU", [x], d.like(x, [1, 1, 1, 1]))], d.like(x, []))
    check(m16, d, judge=by_litert)


def test_a_signature_names_tensors_in_another_order_than_the_graph(m16):
    d = Draw("names", "int8", 0)
    right, left = (d.input([1, 4], np.int8, 1.0) for _ in "rl")
    total, difference = (d.op(name.upper(), [left, right], d.like(left), name) for name in ("Add", "Sub"))
    inputs = [schema.TensorMapT("left", left.index), schema.TensorMapT("right", right.index)]
    outputs = [schema.TensorMapT("difference", difference.index), schema.TensorMapT("total", total.index)]
    d.model.signatureDefs = [schema.SignatureDefT(inputs, outputs, "serving_default")]
    net = m16.load_model(d.finish(total, difference))
    results = net(left=[9, 8, 7, 6], right=[1, 2, 3, 4])
    named = {info.name: result.tolist() for info, result in zip(net.outputs, results, strict=True)}
    assert named == {"total": [[10] * 4], "difference": [[8, 6, 4, 2]]}


@pytest.mark.parametrize(
    ("name", "needs"),
    [
        ("ethos-u", "compiled for an Ethos-U"),
        ("edgetpu-custom-op", "Edge TPU"),
        ("FlexErf", "custom operator"),
    ],
)
def test_a_custom_operator_may_read_tensors_that_have_no_value(name, needs):
    d = Draw("custom", "int8", 0)
    x = d.input([1, 4], *d.type())
    d.op(name, [x, d.tensor([4096], np.uint8)], d.like(x), custom=b"\1")
    assert name in refusal(d) and needs in refusal(d)


@pytest.mark.parametrize("kind", ["STRING", "FLOAT64", "COMPLEX64", "UINT32", "BFLOAT16", "VARIANT"])
def test_a_type_that_the_device_lacks_is_named(kind):
    d = Draw("type", "float32", 0)
    x = d.input([2, 2], np.float32)
    d.op("RESHAPE", [x, d.constant([4])], d.like(x, [4]))
    for at in (0, -1):
        d.graph.tensors[at].type = getattr(schema.TensorType, kind)
    assert f"RESHAPE on {kind.lower()}" in refusal(d)


def test_an_operator_that_is_newer_than_the_schema_is_given_by_its_number():
    d = Draw("new", "float32", 0)
    x = d.input([4], np.float32)
    d.op("GELU", [x], d.like(x))
    d.model.operatorCodes[0].builtinCode = 999
    assert "BUILTIN_999" in refusal(d)


def test_a_size_that_depends_on_data_is_refused():
    d = Draw("size", "float32", 0)
    x, size = d.input([1, 2, 2, 1], np.float32), d.input([2], np.int32, name="size")
    d.op("RESIZE_BILINEAR", [x, size], d.like(x, [1, 1, 1, 1]), "ResizeBilinear")
    assert "('size') is not known when compiling" in refusal(d)


@pytest.mark.parametrize("cause", ["changes state", "computed indices"])
def test_a_branch_that_must_not_run_unless_it_is_taken_is_refused(cause):
    d = Draw("IF", "int32", 0)
    x = d.input([2], np.int32)
    with subgraph(d) as (index, outputs):
        given = d.input([2], np.int32)
        if cause == "changes state":
            assign(d, "kept", given)
        outputs.append(d.op("GATHER", [d.constant([5, 6]), given], d.like(x), "Gather"))
    d.op("IF", [d.input([], bool), x], d.like(x), "If", thenSubgraphIndex=index, elseSubgraphIndex=index)
    assert cause in refusal(d)
