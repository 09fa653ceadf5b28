"""What the operators at a model's edges say about its inputs and outputs."""

import math
from collections.abc import Sequence

from polaris import Quant, Source
from polaris.frontends.interface import OperatorEntry, TensorEntry, Translation
from polaris.frontends.tflite import TFLiteFile
from polaris.ir.operators import ReadState

Key = str | int
"""A tensor, as `outputs=` takes it."""

_QUANTIZING = ("QUANTIZE", "QuantizeLinear")
_CHOOSING = ("ARG_MAX", "ARG_MIN", "ArgMax", "ArgMin")
_KEEPING = (
    "RESHAPE",
    "SQUEEZE",
    "EXPAND_DIMS",
    "CAST",
    "Reshape",
    "Squeeze",
    "Unsqueeze",
    "Cast",
    "Identity",
)
_DETECTING = "TFLite_Detection_PostProcess"


def edge_keys(source: Source) -> tuple[list[Key], list[Key]]:
    """Of the inputs and of the outputs. TFLite's names may be empty or alike, and ONNX's may not."""
    if isinstance(source.file, TFLiteFile):
        subgraph = source.file.subgraph(source.signature, source.cut)
        return [x.index for x in subgraph.inputs], [x.index for x in subgraph.outputs]
    outputs = source.file.outputs(source.signature, source.cut)
    return [x.name for x in source.inputs], [x.name for x in outputs]


def among(key: Key, entries: Sequence[TensorEntry]) -> bool:
    return any(key in (entry.index, entry.info.name) for entry in entries)


def has_state(translation: Translation) -> bool:
    return any(isinstance(node.operator, ReadState) for node in translation.graph.nodes)


def quantizations_after(source: Source) -> list[Quant | None]:
    """For each input, what it is quantized to at once, if it is."""
    quantizing = [op for op in source.operators() if op.operator in _QUANTIZING]
    return [
        next((op.outputs[0].info.quant for op in quantizing if among(key, op.inputs[:1])), None)
        for key in edge_keys(source)[0]
    ]


def choices_of_first_output(source: Source) -> int | None:
    """If the first output holds the index of a largest score, among how many. With a free axis, None too."""
    op = _producer(operators := source.operators(), edge_keys(source)[1][0])
    while op and op.operator in _KEEPING:
        op = _producer(operators, op.inputs[0].index)
    if op is None or op.operator not in _CHOOSING:
        return None
    scores, chosen = op.inputs[0].info.shape, op.outputs[0].info.shape
    return None if None in scores + chosen else math.prod(scores) // math.prod(chosen)


def detector_outputs(source: Source) -> list[int] | None:
    """Which outputs are a detector's boxes, classes, scores and count, if it has all four."""
    keys = edge_keys(source)[1]
    for op in source.operators():
        if op.operator == _DETECTING and all(entry.index in keys for entry in op.outputs):
            return [keys.index(entry.index) for entry in op.outputs]
    return None


def _producer(operators: Sequence[OperatorEntry], key: Key) -> OperatorEntry | None:
    return next((op for op in operators if among(key, op.outputs)), None)
