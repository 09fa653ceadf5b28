"""Sequences of tensors."""

import numpy as np

from polaris_sim.golden.onnx.registry import ON_TENSORS, Apply, models
from polaris_sim.golden.onnx.tensors import Tensor


@models(ON_TENSORS, "SplitToSequence")
def split_to_sequence(
    apply: Apply, x: Tensor, split: Tensor | None = None, axis: int = 0, keepdims: int = 1
) -> Tensor:
    places = np.arange(x.array.shape[axis])
    if split is None:
        picks = list(places[:, None] if keepdims else places)
    else:
        picks = np.split(
            places, split.array.cumsum()[:-1] if split.array.ndim else places[:: split.array.item()][1:]
        )
    items = [apply("Gather", x, Tensor(np.asarray(pick), is_constant=True), axis=axis) for pick in picks]
    return Tensor(np.zeros(0), items=items)


@models(ON_TENSORS, "SequenceAt")
def sequence_at(apply: Apply, sequence: Tensor, position: Tensor) -> Tensor:
    return sequence.items[position.array.item()]
