"""An operator's types and options, in the form that the golden models take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris.frontends.tflite import Operator, Tensor
from polaris_sim.golden.quantized import Clamp, Type, clamp_range


def type_of(tensor: Tensor | None) -> Type:
    assert tensor is not None
    return Type(tensor.scales.squeeze(), tensor.zero_points[0], tensor.dtype)


def ends(op: Operator) -> tuple[Type, Type]:
    """The types of the first input and the output."""
    return type_of(op.inputs[0]), type_of(op.outputs[0])


def is_quantized(op: Operator) -> bool:
    """Whether its first input is."""
    return op.inputs[0] is not None and op.inputs[0].is_quantized


def on(*type_names: str) -> Any:
    """A `when` for operators whose first input has one of those types."""
    return lambda op: op.inputs[0].type_name in type_names


def activation(op: Operator) -> Clamp:
    return [None, (0, None), (-1, 1), (0, 6)][op.options.get("fused_activation_function", 0)]


def activated(op: Operator, x: NDArray) -> NDArray:
    """Stored values, after the operator's own activation."""
    out, bounds = op.outputs[0], activation(op)
    if out.is_quantized and out.dtype.itemsize < 4:
        return np.clip(x, *clamp_range(type_of(out), bounds))
    return np.clip(x, *bounds) if bounds else x


def walk(op: Operator) -> dict[str, Any]:
    stride = op.options["stride_h"], op.options["stride_w"]
    return {"stride": stride, "padding": ["same", "valid"][op.options["padding"]]}
