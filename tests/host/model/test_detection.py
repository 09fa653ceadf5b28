"""The operator that ends on the host, among a model's other operators and outputs."""

import pytest

import polaris
from polaris import InvalidError, NotSupportedError
from tests.support.detector import NAME, detector
from tests.support.tflite_builder import assert_matches, by_micro


@pytest.mark.parametrize("regular", [False, True])
def test_outputs_keep_their_order_and_tied_scores_the_judges(m16, regular):
    d, scores, (boxes, classes, best, count) = detector(use_regular_nms=regular)
    model, inputs = d.finish(best, boxes, scores, count, classes), d.samples()
    expected = by_micro(model, inputs)
    assert len(set(expected[0].flat)) < expected[3][0] == 5
    net = m16.load_model(polaris.compile(model, "m16").to_bytes())
    assert_matches(net(*inputs), expected)
    assert net.report.host_ops == ["DEQUANTIZE", "DEQUANTIZE", NAME]
    assert net.executable.tail.positions == (1, 4, 0, 3)


def test_a_cut_before_it_leaves_nothing_on_the_host(m16):
    d, scores, _ = detector()
    net = m16.load_model(d.finish(), outputs=[scores.index])
    net(*d.samples())
    assert net.report.host_ops == []


def test_its_shapes_come_from_its_options():
    d, _, outputs = detector()
    for ref in outputs:
        d.graph.tensors[ref.index].shape = []
    assert [info.shape for info in polaris.read_model(d.finish()).outputs] == [ref.shape for ref in outputs]


def test_it_must_come_last():
    d, _, (boxes, *_) = detector()
    d.op("RELU", [boxes], d.like(boxes))
    with pytest.raises(NotSupportedError, match=f"{NAME} anywhere but once, at the model's end"):
        polaris.compile(d.finish(), "m64")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"custom": b"\7\7\7"}, "lacks the option"),
        ({"num_classes": 7}, "do not fit 7 classes"),
        ({"max_detections": -1}, "counts"),
        ({"y_scale": 0.0}, "scales"),
        ({"nms_iou_threshold": float("nan")}, "nms_iou_threshold"),
    ],
)
def test_bad_options_are_named(changes, cause):
    with pytest.raises(InvalidError, match=f"{NAME}.*{cause}"):
        polaris.compile(detector(**changes)[0].finish(), "m64")
