"""A model that ends in TFLite's operator for detection."""

import numpy as np
from flatbuffers import flexbuffers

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
