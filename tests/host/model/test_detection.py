"""The operator that ends on the host, among a model's other operators and outputs."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

import polaris
from polaris import InvalidError, NotSupportedError
from tests.support.tflite_builder import assert_matches, by_micro
from tests.support.tflite_cases import Draw

NAME = "TFLite_Detection_PostProcess"
OPTIONS = {
    **{"num_classes": 2, "max_detections": 5, "max_classes_per_detection": 1},
    **{"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5, "detections_per_class": 4},
    **{"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0},
}


def detector(custom=None, **changes):
    """As an int8 SSD ends. Gives the builder, the scores as stored, and the operator's outputs."""
    d = Draw(NAME, "int8", 0)
    encodings, logits = d.input([1, 60, 4], np.int8, 0.03), d.input([1, 60, 3], np.int8, 0.2)
    scores = d.op("LOGISTIC", [logits], d.tensor(logits.shape, np.int8, 1 / 256, -128))
    anchors = d.constant(d.random.integers(20, 120, [60, 4], np.int8), 1 / 128)
    reals = [d.op("DEQUANTIZE", [x], d.tensor(x.shape, np.float32)) for x in (encodings, scores, anchors)]
    outputs = [d.tensor(shape, np.float32) for shape in ([1, 5, 4], [1, 5], [1, 5], [1])]
    return d, scores, d.op(NAME, reals, outputs, custom=custom or flexbuffers.Dumps(OPTIONS | changes))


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
