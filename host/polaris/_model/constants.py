"""Folds arithmetic on shapes and other constants, which converters leave in models with a free batch size."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris._errors import InvalidError
from polaris._model.graph import Operator

_MAX_ELEMENTS = 4096
"""Arithmetic on more than this is not about shapes, and is left to the device."""

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "ADD": lambda _, a, b: a + b,
    "SUB": lambda _, a, b: a - b,
    "MUL": lambda _, a, b: a * b,
    "FLOOR_DIV": lambda _, a, b: a // b,
    "FLOOR_MOD": lambda _, a, b: a % b,
    "MINIMUM": lambda _, a, b: np.minimum(a, b),
    "MAXIMUM": lambda _, a, b: np.maximum(a, b),
    "CAST": lambda _, x: x,
    "PACK": lambda options, *parts: np.stack(parts, options.get("axis", 0)),
    "CONCATENATION": lambda options, *parts: np.concatenate(parts, options.get("axis", 0)),
    "GATHER": lambda options, x, indices: np.take(x, indices, options.get("axis", 0)),
    "REDUCE_PROD": lambda options, x, axes: x.prod(
        tuple(axes.flat), keepdims=options.get("keep_dims", False)
    ),
}


def evaluate(op: Operator) -> NDArray[Any] | None:
    """The operator's output, if it is about shapes or the storage of weights, and is known beforehand."""
    if op.name == "SHAPE":
        return np.array(op.operands(1)[0].shape)
    arrays = [x.data for x in op.inputs if x.data is not None and x.dtype.kind != "V"]
    if not arrays or len(arrays) != len(op.inputs):
        return None
    try:
        if op.name == "DEQUANTIZE":
            return _dequantized(op)
        if op.name in _ARITHMETIC and _is_about_shapes(op):
            with np.errstate(all="ignore"):
                return np.asarray(_ARITHMETIC[op.name](op.options, *arrays))
    except (ValueError, TypeError, IndexError) as error:
        raise InvalidError(f"its constant inputs do not fit it: {error}") from error
    return None


def _is_about_shapes(op: Operator) -> bool:
    return not op.options.get("fused_activation_function") and all(
        x.size <= _MAX_ELEMENTS and x.dtype.kind in "if" and not x.is_quantized
        for x in op.inputs + op.outputs
    )


def _dequantized(op: Operator) -> NDArray[Any]:
    (x,) = op.inputs
    if not x.is_quantized:
        return x.constant()
    along = [-1 if axis == x.scale_axis else 1 for axis in range(len(x.shape))]
    with np.errstate(all="ignore"):
        return (x.constant() - x.zero_points.reshape(along)).astype(np.float32) * x.scales.reshape(along)
