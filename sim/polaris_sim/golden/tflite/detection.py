"""`TFLite_Detection_PostProcess`, box by box."""

from typing import Any

import numpy as np
from flatbuffers import flexbuffers
from numpy.typing import NDArray

from polaris.frontends.tflite import Operator
from polaris_sim.golden.quantized import dequantize
from polaris_sim.golden.tflite.options import type_of
from polaris_sim.golden.tflite.registry import models


def _overlaps(box: NDArray, others: NDArray) -> NDArray:
    """Intersection over union."""
    top, left, bottom, right = others.T
    height = np.maximum(np.minimum(bottom, box[2]) - np.maximum(top, box[0]), 0)
    width = np.maximum(np.minimum(right, box[3]) - np.maximum(left, box[1]), 0)
    both = (box[2] - box[0]) * (box[3] - box[1]) + (bottom - top) * (right - left)
    return height * width / (both - height * width)


def _best_first(scores: list[float]) -> list[int]:
    return sorted(range(len(scores)), key=lambda at: -scores[at])


@models("TFLite_Detection_PostProcess")
def detection(op: Operator, *inputs: NDArray) -> list[NDArray]:
    stored: Any = flexbuffers.Loads(op.custom_options)
    options = {"detections_per_class": 100, "max_classes_per_detection": 1, **stored}
    (encodings,), (scores,), anchors = (
        x if x.dtype.kind == "f" else dequantize(x, type_of(tensor))
        for tensor, x in zip(op.inputs, inputs, strict=True)
    )
    scores = scores[:, scores.shape[1] - options["num_classes"] :]
    most, per_box = options["max_detections"], options["max_classes_per_detection"]

    boxes = np.empty((len(anchors), 4), np.float32)
    for at, (place, size) in enumerate(("yh", "xw")):
        shift, growth = (encodings[:, column].astype(float) for column in (at, at + 2))
        centre = np.float32(shift / options[f"{place}_scale"] * anchors[:, at + 2] + anchors[:, at])
        half = np.float32(np.exp(growth / options[f"{size}_scale"]) / 2 * anchors[:, at + 2])
        boxes[:, at], boxes[:, at + 2] = centre - half, centre + half

    def suppress(merits: NDArray, limit: int) -> list[int]:
        kept: list[int] = []
        for at in _best_first(merits.tolist()):
            if len(kept) == limit or merits[at] < np.float32(options["nms_score_threshold"]):
                break
            if not (_overlaps(boxes[at], boxes[kept]) > np.float32(options["nms_iou_threshold"])).any():
                kept.append(at)
        return kept

    if options.get("use_regular_nms"):
        limit = options["detections_per_class"]
        pairs = [
            (at, label) for label, column in enumerate(scores.T) for at in suppress(column, min(limit, most))
        ]
        found = dict(enumerate(pairs[at] for at in _best_first([scores[pair] for pair in pairs])[:most]))
        count = len(found)
    else:
        count = len(kept := suppress(scores.max(1), most))
        found = {
            row * per_box + rank: (at, label)
            for row, at in enumerate(kept)
            for rank, label in enumerate(_best_first(scores[at].tolist())[:per_box])
        }
    table = np.zeros((1, most * per_box, 6))
    for row, (at, label) in found.items():
        table[0, row] = [*boxes[at], label, scores[at, label]]
    return [table[..., :4], table[..., 4], table[..., 5], np.array([count])]
