"""`TFLite_Detection_PostProcess`, the one operator on the host: it decodes boxes, and drops overlaps."""

import contextlib
import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from flatbuffers import flexbuffers
from numpy.typing import NDArray

from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.tflite.subgraph import Operator, Subgraph, Tensor

NAME = "TFLite_Detection_PostProcess"
MAX_DETECTIONS = 1 << 16

_Array = NDArray[Any]
_DEFAULTS = {"detections_per_class": 100, "use_regular_nms": False, "max_classes_per_detection": 1}


def host_operator(subgraph: Subgraph) -> Operator | None:
    """The operator, if the subgraph has just one and nothing reads its results."""
    found = [op for op in subgraph.operators if op.name == NAME]
    is_last = len(found) == 1 and all(
        set(found[0].outputs).isdisjoint(op.inputs) for op in subgraph.operators
    )
    return (
        found[0]
        if is_last and len(found[0].outputs) == 4 and len(list(filter(None, found[0].inputs))) == 3
        else None
    )


def result_shapes(subgraph: Subgraph) -> dict[Tensor, tuple[int, ...]]:
    """Those of the operator's outputs, which files often leave out. Bad options are reported later."""
    if op := host_operator(subgraph):
        with contextlib.suppress(InvalidError, NotSupportedError):
            return dict(zip(op.outputs, Suppression.of(op).shapes, strict=True))
    return {}


@dataclass(frozen=True)
class Suppression:
    """The operator's options. Of boxes that overlap by more than `max_overlap`, only the best is kept."""

    classes: int
    max_boxes: int
    classes_per_box: int
    boxes_per_class: int | None
    """For the *regular* kind, which takes each class alone. The *fast* kind takes all at once."""
    min_score: float
    max_overlap: float
    scales: tuple[float, ...]
    """What a box's y, x, height and width were multiplied by."""

    @staticmethod
    def of(op: Operator) -> "Suppression":
        def option(key: str) -> Any:
            try:
                value = flexbuffers.GetRoot(op.custom_options or b"").AsMap[key]
                if math.isnan(number := value.AsFloat if value.IsFloat else value.AsInt):
                    raise ValueError
                return number
            except (KeyError, IndexError, ValueError, TypeError, struct.error):
                if key in _DEFAULTS:
                    return _DEFAULTS[key]
                raise InvalidError(f"it lacks the option {key}") from None

        counts = [
            option(key)
            for key in ("num_classes", "max_detections", "max_classes_per_detection", "detections_per_class")
        ]
        scales, overlap = tuple(option(f"{axis}_scale") for axis in "yxhw"), option("nms_iou_threshold")
        if not all(1 <= count < 1 << 31 for count in counts) or not all(scales) or not 0 < overlap <= 1:
            raise InvalidError(f"it has the counts {counts}, the scales {scales} and an overlap of {overlap}")
        classes, max_boxes, per_box, per_class = map(int, counts)
        if max_boxes * per_box > MAX_DETECTIONS:
            raise NotSupportedError(f"with over {MAX_DETECTIONS:,} detections")
        regular = min(per_class, max_boxes) if option("use_regular_nms") else None
        return Suppression(
            classes, max_boxes, per_box, regular, option("nms_score_threshold"), overlap, scales
        )

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Of the boxes, classes, scores and count."""
        rows = self.max_boxes * self.classes_per_box
        return [(1, rows, 4), (1, rows), (1, rows), (1,)]

    def check(self, encodings: Sequence[int], scores: Sequence[int], anchors: Sequence[int]) -> None:
        """Takes the shapes of the inputs."""
        count = anchors[0] if anchors else 0
        fits = (
            len(encodings) == 3
            and encodings[:2] == (1, count)
            and encodings[2] >= 4
            and anchors == (count, 4)
        )
        if not fits or scores not in [(1, count, self.classes), (1, count, self.classes + 1)]:
            raise InvalidError(
                f"boxes of shape {encodings}, scores of {scores} and anchors of {anchors} "
                f"do not fit {self.classes} classes"
            )

    @np.errstate(all="ignore")
    def __call__(self, encodings: _Array, scores: _Array, anchors: _Array) -> list[_Array]:
        """Equal scores keep the order of their classes and anchors. Rows past the count are zero."""
        corners, scores = self._decoded(encodings[0], anchors), scores[0, :, -self.classes :]
        if self.boxes_per_class is None:
            kept = self._survivors(corners, scores.max(1), self.max_boxes)
            labels = np.argsort(-scores[kept], 1, kind="stable")[:, : self.classes_per_box]
            rows = np.arange(len(kept))[:, None] * self.classes_per_box + np.arange(labels.shape[1])
            picked = kept[:, None]
        else:
            each = [self._survivors(corners, column, self.boxes_per_class) for column in scores.T]
            picked, labels = np.concatenate(each), np.repeat(np.arange(self.classes), list(map(len, each)))
            best = np.argsort(-scores[picked, labels], kind="stable")[: self.max_boxes]
            picked, labels, rows = picked[best], labels[best], np.arange(len(best))
        results = [np.zeros(shape, np.float32) for shape in self.shapes]
        for result, values in zip(results, (corners[picked], labels, scores[picked, labels]), strict=False):
            result[0, rows] = values
        results[3][0] = len(rows)
        return results

    def _decoded(self, encodings: _Array, anchors: _Array) -> _Array:
        """Each box's top, left, bottom and right."""
        offsets, anchors = encodings[:, :4].astype(np.float64) / self.scales, anchors.astype(np.float64)
        centres = (offsets[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(np.float32)
        reaches = (0.5 * np.exp(offsets[:, 2:]) * anchors[:, 2:]).astype(np.float32)
        return np.hstack([centres - reaches, centres + reaches])

    def _survivors(self, corners: _Array, scores: _Array, most: int) -> _Array:
        """The best box, then the best that does not overlap it too much, and so on."""
        waiting = np.flatnonzero(scores >= np.float32(self.min_score))
        waiting, kept = waiting[np.argsort(-scores[waiting], kind="stable")], []
        while waiting.size and len(kept) < most:
            kept.append(waiting[0])
            boxes = corners[waiting]
            areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
            sides = np.minimum(boxes[:, 2:], boxes[0, 2:]) - np.maximum(boxes[:, :2], boxes[0, :2])
            shared = sides.clip(0).prod(1)
            overlaps = shared / (areas[0] + areas - shared) > np.float32(self.max_overlap)
            waiting = waiting[1:][~overlaps[1:]]
        return np.array(kept, np.intp)


@dataclass(frozen=True, eq=False)
class Detection:
    """A `HostTail`."""

    op: Operator
    suppression: Suppression
    given: Sequence[Tensor]
    """What the device gives: the operator's inputs, and the model's other outputs."""
    constants: Mapping[Tensor, _Array]
    """Those that it need not give."""
    outputs: Sequence[Tensor]
    name: str = NAME

    @property
    def cut(self) -> list[int]:
        return [tensor.index for tensor in self.given]

    @property
    def positions(self) -> tuple[int | None, ...]:
        """Where the boxes, classes, scores and count are among the model's outputs."""
        return tuple(self.outputs.index(x) if x in self.outputs else None for x in self.op.outputs)

    def __call__(self, results: Sequence[_Array]) -> list[_Array]:
        values = {**self.constants, **dict(zip(self.given, results, strict=True))}
        reals = [x.quant.dequantize(values[x]) if x.is_quantized else values[x] for x in self.op.inputs if x]
        values.update(zip(self.op.outputs, self.suppression(*reals), strict=True))
        return [values[tensor] for tensor in self.outputs]
