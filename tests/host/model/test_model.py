"""Loading a model, calling it, and its report."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import polaris
from polaris import InvalidError, Quant, TensorInfo
from tests.support.networks import DIGIT_SAMPLES, DIGITS, chain, difference, identity
from tests.support.tflite_builder import assert_matches, by_micro, micro

IMAGES = np.load(DIGIT_SAMPLES)["input_0"]
STORED = np.rint(IMAGES[:, None] * 255 - 128).astype(np.int8)


def test_inputs_and_outputs_are_described(m64):
    net = m64.load_model(DIGITS)
    assert net.inputs == [TensorInfo("image", (1, 8, 8, 1), np.dtype(np.int8), Quant(1 / 255, -128))]
    assert net.outputs == [TensorInfo("scores", (1, 10), np.dtype(np.int8), Quant(1 / 256, -128))]


@pytest.mark.parametrize("source", [DIGITS, str(DIGITS), DIGITS.read_bytes()], ids=["path", "text", "bytes"])
def test_a_model_is_a_path_or_bytes(m64, source):
    assert_matches(m64.load_model(source)(STORED[0]), by_micro(DIGITS.read_bytes(), [STORED[0]]))


def test_floats_are_quantized_and_integers_are_stored(m64):
    net = m64.load_model(identity([1, 4], scale=0.5, zero=3))
    assert net([0.0, 0.25, -1.0, 1e9])[0].tolist() == [[3, 4, 1, 127]]
    assert net(np.array([[0, 127, -128, 5]], ">i8"))[0].tolist() == [[0, 127, -128, 5]]


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ([np.full(4, 200)], "from -128 to 127, but the array holds 200"),
        ([np.zeros(5)], r"must have the shape \(1, 4\), not \(5,\)"),
        ([np.full(4, np.nan)], "NaN"),
        ([["a"] * 4], "real numbers"),
        ([[[1], [1, 2]]], "must be an array"),
        ([], "takes 1 input"),
    ],
)
def test_a_bad_input_is_refused_and_the_model_stays_usable(m64, inputs, cause):
    net = m64.load_model(identity([1, 4]))
    with pytest.raises(InvalidError, match=cause):
        net(*inputs)
    assert net([1, 2, 3, 4])[0].tolist() == [[1, 2, 3, 4]]


def test_inputs_come_in_the_order_of_the_file(m64):
    assert m64.load_model(difference())([5, 6, 7, 8], [1, 1, 2, 2])[0].tolist() == [[4, 5, 5, 6]]


def test_outputs_cut_the_graph(m64):
    net, judge = m64.load_model(DIGITS, outputs=["conv2", 3]), micro(DIGITS.read_bytes(), [STORED[0]])
    assert_matches(net(STORED[0]), [judge.GetTensor(index, 0)["tensor_data"] for index in (6, 3)])
    assert [layer.name for layer in net.report.layers] == ["conv1", "conv2"]


@pytest.mark.parametrize("outputs", [["nowhere"], [99], [-1], [], "conv1", [1.5]])
def test_bad_outputs_are_refused(m64, outputs):
    with pytest.raises(InvalidError, match="outputs"):
        m64.load_model(DIGITS, outputs=outputs)


def test_the_report_is_the_rise_of_the_counters(each_ctx):
    net = each_ctx.load_model(DIGITS)
    with pytest.raises(InvalidError, match="until it has been called"):
        _ = net.report
    for image in STORED[:2]:
        before = each_ctx.counters()
        net(image)
        rise, report = each_ctx.counters() - before, net.report
        for name in ("cycles", "bytes_read", "bytes_written"):
            assert (
                getattr(report, name) == getattr(rise, name) == sum(getattr(x, name) for x in report.layers)
            )
        assert sum(layer.busy_cycles["matrix"] for layer in report.layers) == rise.matrix_cycles
    assert report.macs == 36 * 16 * 9 + 9 * 32 * 64 + 4 * 32 * 128 + 10 * 128
    assert report.utilization == report.macs / report.cycles / each_ctx.config.macs
    assert all(layer.utilization <= 1 for layer in report.layers)
    assert [layer.bound for layer in report.layers[-2:]] == ["none", "vector"]


def test_a_second_inference_uploads_only_its_input(m64, monkeypatch):
    net, transport, sizes = m64.load_model(DIGITS), m64._runtime._device.transport, []
    net(STORED[0])
    write = transport.write_memory
    monkeypatch.setattr(
        transport, "write_memory", lambda at, data: (sizes.append(data.nbytes), write(at, data))
    )
    assert net(STORED[7])[0].argmax() == 7
    assert sizes == [64]


def test_progress_rises_to_one(m16, frequent_looks):
    told = []
    m16.load_model(chain(150))(np.zeros((4, 4, 4)), progress=told.append)
    assert len(told) > 1
    assert told == sorted(told)
    assert told[-1] == 1


def test_threads_share_models_and_other_work(m64):
    nets = [m64.load_model(DIGITS) for _ in range(2)]

    def read(digit):
        assert (m64.tensor([digit]) + 1).numpy() == digit + 1
        return nets[digit % 2](STORED[digit])[0].argmax()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, range(10), timeout=120)) == list(range(10))


def test_memory_goes_with_the_last_reference():
    with polaris.create_context("sim:m64?memory=65536") as ctx:
        for digit in range(10):
            assert ctx.load_model(DIGITS)(STORED[digit])[0].argmax() == digit
        gc.collect()
        assert ctx.malloc(65536)


def test_a_model_outlives_its_context_harmlessly():
    with polaris.create_context("sim:m64") as ctx:
        net = ctx.load_model(DIGITS)
    with pytest.raises(InvalidError, match="closed"):
        net(STORED[0])


def test_slow_and_stalling_memory_changes_only_the_cycles(m64):
    net = m64.load_model(DIGITS)
    with polaris.create_context("sim:m64?latency=300&stall=0.4&seed=5") as ctx:
        slow = ctx.load_model(DIGITS)
        assert_matches(slow(STORED[3]), net(STORED[3]))
    assert slow.report.cycles > net.report.cycles
