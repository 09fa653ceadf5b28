"""What the host does at a model's edges: arrays into the bytes of its inputs, and its outputs back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris.executable import Executable
from polaris.model.arguments import require_near_range


@dataclass(frozen=True, eq=False)
class Feed:
    """One call's inputs, ready to go up."""

    executable: Executable
    data: bytearray
    """The whole of the region INPUTS."""


def pack(executable: Executable, arrays: Sequence[NDArray[Any]]) -> Feed:
    """`arrays` are in their `stored_form`."""
    compiled, data = executable.compiled, bytearray(executable.image.input_bytes)
    for info, quant, slot, array in zip(
        compiled.inputs, compiled.input_quants, compiled.image.inputs, arrays, strict=True
    ):
        if quant:
            require_near_range(info.name, array, quant)
        stored = slot.conversion.of_array(array) if slot.conversion else array
        np.ndarray(slot.shape, slot.dtype, data, slot.offset)[...] = stored.reshape(slot.shape)
    return Feed(executable, data)


def unpack(executable: Executable, data: bytearray) -> list[NDArray[Any]]:
    """The model's outputs, from the whole of the region OUTPUTS."""
    results = []
    for slot in executable.image.outputs:
        stored = np.ndarray(slot.shape, slot.dtype, data, slot.offset)
        results.append(slot.conversion.of_array(stored) if slot.conversion else stored)
    if executable.tail:
        results = executable.tail(results)
    return [
        np.array(result, info.dtype).reshape(info.shape)
        for result, info in zip(results, executable.outputs, strict=True)
    ]
