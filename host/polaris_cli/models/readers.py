"""Says what a model's outputs mean: a classifier's best classes, or a detector's boxes."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris import InvalidError, Source, TensorInfo
from polaris_cli.frame import InputError
from polaris_cli.inputs.stack import blamed_on
from polaris_cli.models import metadata, structure, text
from polaris_cli.models.labels import Labels

Outputs = Sequence[NDArray[Any]]
Finding = dict[str, Any]
"""A class's `index`, `label` and `score`. A detector's also has a `box`."""

_TOP_CLASSES = 5
_SIDES = ("top", "left", "bottom", "right")


class Classifier:
    """Takes the first output as a score for each class, or as the number of the best class."""

    JSON_KEY = "top"

    def __init__(self, source: Source, output: TensorInfo, label_file: Path | None) -> None:
        self._quant, size = output.quant, math.prod(output.shape)
        choices = structure.choices_of_first_output(source)
        self.has_scores = not choices and not (size == 1 and output.dtype.kind == "i" and not output.quant)
        self.classes = size if self.has_scores else choices
        """None if the model does not tell."""
        self.description = f"the output {output.name!r} of shape {output.shape} " + (
            f"has {size:,} scores" if self.has_scores else f"picks one of {choices or 0:,} classes"
        )
        self.picks_one = size == max(output.shape, default=1) > 1 if self.has_scores else size == 1
        """Whether the output can be taken for one class a sample."""
        if label_file and not self.has_scores and size > 1:
            raise InputError(f"--labels names one class a sample, but {self.description}, {size:,} times")
        if label_file:
            with blamed_on(label_file):
                self.labels = self._checked(label_file.read_bytes())
            return
        self.labels = Labels({})
        if self.picks_one and (data := metadata.labels(source, 0)):
            with suppress(InvalidError):
                self.labels = self._checked(data)

    def ranking(self, outputs: Outputs, count: int) -> list[int]:
        """The best classes first."""
        if not self.has_scores:
            return [outputs[0].item()]
        return np.argsort(-self._scores(outputs), kind="stable")[:count].tolist()

    def findings(self, outputs: Outputs, count: int | None) -> list[Finding]:
        scores = self._scores(outputs)
        return [
            _finding(self.labels, index, scores[index] if self.has_scores else math.nan)
            for index in self.ranking(outputs, count or _TOP_CLASSES)
        ]

    def _scores(self, outputs: Outputs) -> NDArray[np.float64]:
        scores = (self._quant.dequantize(outputs[0]) if self._quant else outputs[0]).ravel()
        if self.has_scores and scores.size != self.classes:
            raise InputError(f"{self.description}, but a sample of another shape gives {scores.size:,}")
        return scores.astype(np.float64)

    def _checked(self, data: bytes) -> Labels:
        labels = Labels.read(data, self.classes)
        if self.classes not in (None, labels.count):
            hint = "; the model may have a background class first" if self.classes == labels.count + 1 else ""
            raise InvalidError(f"it has {labels.count:,} labels, but {self.description}{hint}")
        return labels


class Detector:
    JSON_KEY = "boxes"

    def __init__(self, source: Source, positions: Sequence[int], label_file: Path | None) -> None:
        self._positions, self.labels = positions, Labels({})
        if label_file:
            with blamed_on(label_file):
                self.labels = Labels.read(label_file.read_bytes(), None)
        elif data := metadata.labels(source, positions[1]):
            with suppress(InvalidError):
                self.labels = Labels.read(data, None)

    def findings(self, outputs: Outputs, count: int | None) -> list[Finding]:
        boxes, classes, scores, found = (outputs[position] for position in self._positions)
        rows = zip(boxes.reshape(-1, 4).tolist(), classes.ravel().tolist(), scores.ravel(), strict=True)
        return [
            _finding(self.labels, int(index), score) | {"box": dict(zip(_SIDES, box, strict=True))}
            for box, index, score in rows
        ][: int(found.item())][:count]


def reader_of(source: Source, first_output: TensorInfo, label_file: Path | None) -> Classifier | Detector:
    if positions := structure.detector_outputs(source):
        return Detector(source, positions, label_file)
    return Classifier(source, first_output, label_file)


def describe(findings: Sequence[Finding]) -> str:
    rows = [
        [
            "",
            "" if finding["score"] is None else f"{finding['score']:.4f}",
            finding["label"],
            ", ".join(f"{side} {at:.3f}" for side, at in finding.get("box", {}).items()),
        ]
        for finding in findings
    ]
    return text.table("<><<", rows) if rows else "  no boxes"


def _finding(labels: Labels, index: int, score: float) -> Finding:
    return {"index": index, "label": labels[index], "score": float(score) if math.isfinite(score) else None}
