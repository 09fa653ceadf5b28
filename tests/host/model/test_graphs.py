"""Graphs of several operators: what is folded and fused, and what converters really write."""

import numpy as np
import pytest

from tests.support.networks import chain, conv
from tests.support.tflite_builder import assert_matches, by_golden, by_litert
from tests.support.tflite_cases import VALID, Draw


def run(ctx, d, *outputs, judge=None):
    """Checks the model against its judge, and returns the kinds of its layers."""
    model, inputs = d.finish(*outputs), [d.values(ref.shape, ref.dtype) for ref in d.inputs]
    net = ctx.load_model(model)
    assert_matches(net(*inputs), (judge or d.judge)(model, inputs))
    return [layer.operator for layer in net.report.layers]


def image(dtype="int8", shape=(1, 9, 8, 5), seed=0):
    d = Draw("graph", dtype, seed)
    return d, d.input(shape, *d.type())


def pad(d, x, widths):
    return d.op("PAD", [x, d.constant(widths)], d.like(x, np.sum(widths, 1) + x.shape))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float32"])
def test_pad_folds_into_a_convolution(m64, dtype):
    d, x = image(dtype)
    conv(d, pad(d, x, [[0, 0], [0, 1], [4, 1], [0, 0]]), 6, padding=VALID, stride=2)
    assert run(m64, d) == ["CONV_2D"]


def test_pad_with_other_readers_stays_for_them(m64):
    d, x = image()
    padded = pad(d, x, [[0, 0], [1, 1], [1, 1], [0, 0]])
    outputs = conv(d, padded, 3), d.op("RELU", [padded], d.like(padded))
    assert run(m64, d, *outputs) == ["PAD", "CONV_2D", "RELU"]


def test_pad_of_channels_is_not_folded(m64):
    d, x = image()
    conv(d, pad(d, x, [[0, 0], [1, 0], [0, 0], [1, 2]]), 3)
    assert run(m64, d) == ["PAD", "CONV_2D"]


def test_tables_fuse_into_a_convolution(each_ctx):
    d, x = image()
    y = conv(d, x, 7)
    y = d.op("LEAKY_RELU", [y], d.like(y), "LeakyRelu", alpha=0.1)
    d.op("HARD_SWISH", [y], d.like(y))
    assert run(each_ctx, d) == ["CONV_2D+LEAKY_RELU+HARD_SWISH"]


def test_an_output_is_not_fused_away(m64):
    d, x = image()
    y = conv(d, x, 7)
    assert run(m64, d, d.op("RELU", [y], d.like(y)), y, y, x) == ["CONV_2D", "RELU"]


def test_uint8_edges_cost_no_layer_of_their_own(m64):
    d = Draw("edges", "int8", 0)
    x = d.input([1, 6, 6, 3], np.uint8, 0.02, 130)
    y = conv(d, d.op("QUANTIZE", [x], d.tensor(x.shape, np.int8, 0.02, 2)), 4)
    d.op("QUANTIZE", [y], d.tensor(y.shape, np.uint8, y.scale, y.zero + 128))
    assert run(m64, d, judge=by_litert) == ["CONV_2D+QUANTIZE"]


def test_float_edges_go_to_the_host_only_without_float_lanes(each_ctx):
    d = Draw("edges", "int8", 1)
    x = d.input([1, 6, 6, 3], np.float32)
    y = conv(d, d.op("QUANTIZE", [x], d.tensor(x.shape, np.int8, 0.05, 2)), 4)
    early = d.op("DEQUANTIZE", [y], d.tensor(y.shape, np.float32))
    model, inputs = d.finish(conv(d, y, 2), early), [d.values(x.shape, x.dtype)]
    net = each_ctx.load_model(model)
    assert_matches(net(*inputs), d.judge(model, inputs))
    assert net.report.host_ops == ([] if each_ctx.config.float_lanes else ["QUANTIZE", "DEQUANTIZE"])


def test_shape_arithmetic_of_a_free_batch_size_is_folded(m64):
    d = Draw("flatten", "int8", 0)
    x = d.input([1, 3, 4, 2], *d.type(), signature=[-1, 3, 4, 2])
    shape = d.op("SHAPE", [x], d.tensor([4], np.int32), "Shape", outType=2)
    limits = [d.constant([value]) for value in (0, 1, 1)]
    batch = d.op("STRIDED_SLICE", [shape, *limits], d.tensor([], np.int32), "StridedSlice", shrinkAxisMask=1)
    width = d.op("MUL", [d.constant(6), d.constant(4)], d.tensor([], np.int32), "Mul")
    flat = d.op("PACK", [batch, width], d.tensor([2], np.int32), "Pack", valuesCount=2)
    d.op("RESHAPE", [x, flat], d.like(x, [1, 24], signature=[-1, 24]))
    assert run(m64, d, judge=by_litert) == ["RESHAPE"]


def test_float16_weights_are_widened_once(m64):
    d, x = image("float32", (2, 7))
    w = d.op("DEQUANTIZE", [d.constant(d.values([3, 7], np.float16))], d.tensor([3, 7], np.float32))
    d.op("FULLY_CONNECTED", [x, w, None], d.tensor([2, 3], np.float32), "FullyConnected")
    assert run(m64, d, judge=by_litert) == ["FULLY_CONNECTED"]


def test_fully_connected_flattens_an_image(m64):
    d, x = image(shape=(1, 3, 2, 5))
    w, bias, result = d.weights(x, [9, 30], 0, 30, True)
    d.op("FULLY_CONNECTED", [x, w, bias], d.tensor([1, 9], *result), "FullyConnected")
    assert run(m64, d) == ["FULLY_CONNECTED"]


@pytest.mark.parametrize(("most_commands", "saved_traces"), [(None, [4]), (100, [3, 1])])
def test_more_layers_than_the_trace_holds(m16, monkeypatch, most_commands, saved_traces):
    if most_commands:
        monkeypatch.setattr("polaris.compiler.codegen.program._MAX_COMMANDS", most_commands)
    model, x = chain(150), np.arange(-32, 32, dtype=np.int8).reshape(1, 4, 4, 4)
    net = m16.load_model(model)
    assert [job.saved_traces for job in net.executable.image.jobs] == saved_traces
    assert_matches(net(x), by_golden(model, [x]))
    cycles = [layer.cycles for layer in net.report.layers]
    assert len(cycles) == 150
    assert min(cycles) >= 16 * 4 * 4 / m16.config.macs
    assert sum(cycles) == net.report.cycles
    # The layers are alike, so one that got an earlier user's share of its entry would stand out.
    assert np.median(cycles[:30]) == pytest.approx(np.median(cycles[-30:]), rel=0.1)
    matrix_cycles = [layer.busy_cycles["matrix"] for layer in net.report.layers]
    assert max(matrix_cycles) < 1.5 * min(matrix_cycles)


def test_a_layer_that_starts_beside_another_is_not_credited_with_its_cycles(m64):
    d, x = image(shape=(1, 24, 24, 8))
    x = conv(d, x, 8, 1)
    halves = d.op("ADD", [x, x], d.like(x), "Add"), conv(d, x, 8, 5)
    d.op("MAXIMUM", halves, d.like(x))
    net = m64.load_model(d.finish())
    net(d.values(x.shape))
    _, add, convolution, _ = net.report.layers
    assert add.busy_cycles["matrix"] > add.cycles / 2 or convolution.busy_cycles["vector"] > add.cycles
    assert (add.bound, convolution.bound) == ("vector", "matrix")
    assert 0.5 < convolution.utilization <= 1


def _grow(d, tensors):
    """Adds one random operator, which reads any of the earlier tensors."""
    x = tensors[d.int(max(len(tensors) - 4, 0), len(tensors) - 1)]
    peers = [other for other in tensors if other.shape == x.shape]
    match d.int(0, 7):
        case 0 | 1:
            return [conv(d, x, [4, 8, 13][d.int(0, 2)], d.int(1, 3))]
        case 2:
            return [
                d.op(
                    "ADD", [x, peers[d.int(0, len(peers) - 1)]], d.tensor(x.shape, *d.type(x.scale, 2)), "Add"
                )
            ]
        case 3:
            return [d.op("RELU", [x], d.like(x))]
        case 4:
            return [d.op("RESHAPE", [x], d.like(x, [x.shape[axis] for axis in (0, 2, 1, 3)]))]
        case 5 if x.shape[axis := d.int(1, 3)] % 2 == 0:
            halves = [d.like(x, [n // (1 + (at == axis)) for at, n in enumerate(x.shape)]) for _ in "ab"]
            return d.op("SPLIT", [d.constant(axis), x], halves, "Split", numSplits=2)
        case 6 if x.shape[3] < 20:
            y, other = d.like(x, [*x.shape[:3], 2 * x.shape[3]]), d.op("RELU6", [x], d.like(x))
            return [d.op("CONCATENATION", [other, x], y, "Concatenation", axis=3)]
    return [pad(d, x, [[0, 0], [d.int(0, 1), 0], [0, d.int(0, 2)], [0, 0]])]


@pytest.mark.parametrize(
    ("seed", "side"),
    [
        *((seed, 8) for seed in range(6)),
        (6, 40),
        *(pytest.param(seed, [6, 24, 64][seed % 3], marks=pytest.mark.long) for seed in range(7, 40)),
    ],
)
def test_random_graphs_keep_their_tensors_apart(each_ctx, seed, side):
    d, x = image(shape=(1, side, side, 4), seed=seed)
    tensors = [x]
    for _ in range(14):
        tensors += _grow(d, tensors)
    assert run(each_ctx, d, *tensors[-3:], tensors[d.int(1, 8)])
