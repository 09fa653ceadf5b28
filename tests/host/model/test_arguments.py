"""How a model is given its inputs: by name, in other types, and in shapes of the caller's choice."""

import sys

import numpy as np
import pytest

import polaris
from polaris import InvalidError, Quant
from polaris.model import variants
from tests.support.networks import difference, identity, two_signatures
from tests.support.tflite_builder import Builder


@pytest.mark.parametrize(("stored", "given"), [(np.int8, np.uint8), (np.uint8, np.int8)])
def test_the_other_8_bit_type_is_refused_with_a_conversion_that_works(m16, stored, given):
    net, x = m16.load_model(identity([1, 3], stored)), np.array([0, 10, 100], given)
    with pytest.raises(InvalidError, match=rf"stores {np.dtype(stored)}.*is {x.dtype}") as refusal:
        net(x)
    conversion = str(refusal.value).partition("pixels with ")[2].partition(", or")[0]
    offset = np.iinfo(stored).min - np.iinfo(given).min
    assert net(eval(conversion))[0].tolist() == [[offset, offset + 10, offset + 100]]


def quantizing():
    b = Builder()
    b.op("QUANTIZE", [b.input([1, 4], np.float32, name="x")], b.tensor([1, 4], np.int8, 1 / 255, -128))
    return b.finish()


@pytest.mark.parametrize(
    "model", [identity([1, 4], scale=1 / 255, zero=-128), quantizing()], ids=["int8", "float"]
)
@pytest.mark.parametrize("config", ["m16", "m64"])
def test_floats_that_mostly_lie_far_outside_the_range_are_refused(context, config, model):
    net = context(f"sim:{config}").load_model(model)
    for values in ([0.0, 30.0, 128.0, 255.0], [0.5, -1.1, -1.1, -np.inf]):
        with pytest.raises(InvalidError, match="'x' spans the range 0 to 1, but most"):
            net(values)
    assert net([0.0, 1.0, 255.0, -255.0])[0].tolist() == [[-128, 127, 127, -128]]
    assert net([1.9, 1.9, -0.9, -0.9])[0].tolist() == [[127, 127, -128, -128]]


def test_a_quantized_tensor_means_its_real_values(m16, m64):
    values = [[1.0, -2.0, 3.0, 0.0]]
    quantized, plain = m16.load_model(identity([1, 4])), m64.load_model(identity([1, 4], np.float32))
    for quant in (Quant(0.5, 3), Quant(0.25, 100, np.uint8), Quant([1, 0.5, 0.25, 1], 0, np.int16, axis=1)):
        x = m16.tensor(np.float32(values), quant)
        for given in (x, [x[0]]):
            assert quantized(given)[0].tolist() == [[5, -1, 9, 3]]
            assert plain(given)[0].tolist() == values
    assert quantized(m16.tensor(np.int8([1, 2, 3, 4])))[0].tolist() == [[1, 2, 3, 4]]


def test_an_int64_that_the_device_cannot_hold_is_refused(m16):
    b = Builder()
    x = b.input([2], np.int64, name="ids")
    b.op("RESHAPE", [x], b.like(x, [1, 2]))
    net = m16.load_model(b.finish())
    (y,) = net([-(1 << 31), 7])
    assert (y.tolist(), y.dtype) == ([[-(1 << 31), 7]], np.int64)
    with pytest.raises(InvalidError, match="'ids' is int64, held on the device as int32"):
        net([1 << 31, 0])


def test_inputs_by_name(m16):
    net, left, right = m16.load_model(difference()), [5, 6, 7, 8], [1, 1, 2, 2]
    assert net(right=right, left=left)[0].tolist() == net(left, right=right)[0].tolist() == [[4, 5, 5, 6]]
    misuses = {
        "'left' is given twice": lambda: net(left, left=left),
        "no input 'middle'; it has 'left', 'right'": lambda: net(left, middle=right),
        r"takes 2 inputs \('left', 'right'\), not 1": lambda: net(right=right),
        "progress must be a function": lambda: net(left, right, progress=True),
    }
    for cause, misuse in misuses.items():
        with pytest.raises(InvalidError, match=cause):
            misuse()


@pytest.mark.parametrize("name", ["self", "progress", "serving_default_x:0"])
def test_any_name_will_do(m16, name):
    assert m16.load_model(identity([1, 2], name=name))(**{name: [1, 2]})[0].tolist() == [[1, 2]]


def test_the_first_signature_runs_unless_another_is_named(m16):
    model = two_signatures()
    assert polaris.read_model(model).signatures == ["double", "square"]
    net = m16.load_model(model)
    assert (net.inputs[0].name, net.outputs[0].name) == ("value", "result")
    assert net(value=[3, 5])[0].tolist() == net(**{"serving_x:0": [3, 5]})[0].tolist() == [[6, 10]]
    saved = polaris.compile(model, "m64", signature="square").to_bytes()
    assert m16.load_model(saved)([3, 5])[0].tolist() == [[9, 25]]
    assert m16.load_model(saved, signature="double")([3, 5])[0].tolist() == [[6, 10]]
    with pytest.raises(InvalidError, match="'double' or 'square', not 'cube'"):
        m16.load_model(model, signature="cube")


def doubling():
    """Of any batch size and length."""
    b = Builder()
    x = b.input([1, 1, 2], np.int8, 1.0, name="x", signature=[-1, -1, 2])
    b.op("ADD", [x, x], b.like(x, signature=[-1, -1, 2]), "Add")
    return b.finish()


def rows(count):
    return np.arange(2 * count).reshape(1, count, 2) % 60


def test_a_free_axis_is_compiled_once_for_each_size(m16, monkeypatch):
    compiled = []
    monkeypatch.setattr(variants, "compile", lambda *a, **k: compiled.append(k) or polaris.compile(*a, **k))
    net = m16.load_model(doubling())
    for count in [*range(1, 8)] * 2:
        assert net(rows(count)[0])[0].tolist() == (2 * rows(count)).tolist()
        assert net.report.layers[0].shape == net.executable.outputs[0].shape == (1, count, 2)
    assert len(compiled) == 7
    assert net.inputs[0].shape == net.outputs[0].shape == (1, None, 2)
    assert [y.shape[1] for (y,) in net.map(rows(count) for count in (2, 2, 9, 2))] == [2, 2, 9, 2]
    for shape in [(1, 0, 2), (2, 3, 2), (1, 3, 3)]:
        with pytest.raises(InvalidError, match=r"must have the shape \(1, None, 2\)"):
            net(np.zeros(shape, np.int8))


def test_shapes_make_room_for_each_other_and_one_too_large_harms_none():
    with polaris.create_context("sim:m16?memory=65536") as ctx:
        net = ctx.load_model(doubling())
        for count in (9000, 9001, 9000):
            assert net(rows(count))[0].tolist() == (2 * rows(count)).tolist()
        with pytest.raises(polaris.OutOfMemoryError, match="too large"):
            net(rows(20_000))
        assert net(rows(2))[0].tolist() == (2 * rows(2)).tolist()


def test_compile_needs_the_shapes_and_says_so(m16):
    with pytest.raises(InvalidError, match=r"'x' is \(1, None, 2\).*shapes=\{'x': \(1, 16, 2\)\}"):
        polaris.compile(doubling())
    net = m16.load_model(polaris.compile(doubling(), shapes={"x": (2, 3, 2)}).to_bytes())
    assert net.inputs[0].shape == net(np.ones((2, 3, 2), int))[0].shape == (2, 3, 2)
    refusals = [
        ({"y": (1, 3, 2)}, "no input 'y'"),
        ({"x": (1, 3, 3)}, "cannot be"),
        ([1, 3, 2], "dictionary"),
    ]
    for shapes, cause in refusals:
        with pytest.raises(InvalidError, match=cause):
            m16.load_model(doubling(), shapes=shapes)


@pytest.mark.parametrize("channels", [32, 8], ids=["far too large", "with no room for commands"])
def test_a_tiny_file_with_a_huge_input_is_refused_before_it_is_planned(m16, channels):
    b = Builder()
    x = b.input([1, 4096, 4096, channels], np.int8, 1.0)
    b.op("ADD", [x, x], b.like(x), "Add")
    model, calls = b.finish(), []
    sys.setprofile(lambda *_: calls.append(None))
    try:
        with pytest.raises(polaris.OutOfMemoryError, match=f"at least {2 * channels << 24:,}"[:-4]):
            m16.load_model(model)
    finally:
        sys.setprofile(None)
    assert len(calls) < 500_000
